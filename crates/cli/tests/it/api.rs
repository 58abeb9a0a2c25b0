//! The HTTP API: its document, its tokens, TLS, and what it refuses.

use railsight_model::{Collective, Severity};
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::support::cluster::{Cluster, Home};
use crate::support::process::run;
use crate::support::{assert_mentions, http, wait_for};

#[test]
fn the_committed_openapi_document_is_the_one_served() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
    let served = Cluster::start("").get("openapi.json");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(
        served == committed,
        "docs/openapi.json is out of date; run this test with UPDATE_DOCS=1"
    );

    for reference in served.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(served.pointer(pointer).is_some(), "{pointer} is not defined");
    }
    let words = |schema: &str| served["components"]["schemas"][schema]["enum"].clone();
    assert_eq!(words("Severity"), json!(Severity::ALL));
    assert_eq!(words("Collective"), json!(Collective::ALL));
}

#[test]
fn every_route_admits_only_the_tokens_that_its_tag_names() {
    let cluster = Cluster::start("");
    let document = cluster.get("openapi.json");
    let tokens = [
        ("read", cluster.token("read-token")),
        ("agent", cluster.token("agent-token")),
        ("admin", cluster.token("token")),
    ];
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let status = |token| http::request(&cluster.address, &route, token, b"{}").unwrap().0;
            if status(None) != 401 {
                open.push(route.clone());
                continue;
            }
            assert_eq!(status(Some("wrong")), 401, "{route}");
            for (role, token) in &tokens {
                let allowed = *role == "admin" || operation["tags"][0] == *role;
                assert_eq!(
                    ![401, 403].contains(&status(Some(token))),
                    allowed,
                    "{route} with the {role} token"
                );
            }
        }
    }
    assert_eq!(open, ["GET /healthz"]);
}

#[test]
fn a_bad_request_is_refused_by_its_field_and_stores_nothing() {
    let cluster = Cluster::start("");
    let send = |route: &str, body: &[u8]| {
        http::request(&cluster.address, route, Some(&cluster.token("token")), body).unwrap()
    };
    let good =
        json!({"protocol": 1, "node": "n1", "boot_id": "1", "uptime_ms": 0, "inventory": {}});
    let nic = json!({"name": "eth0", "state": "up"});
    for (key, value, blamed) in [
        ("node", json!("a\u{1b}[2J"), "node: "),
        ("uptime_ms", json!(-1), "uptime_ms: "),
        (
            "reports",
            json!([{"sequence": 1, "uptime_ms": 0, "results": [{"path": "xyz"}]}]),
            "reports[0].results[0].path: ",
        ),
        ("inventory", json!({"nics": [nic, nic]}), "eth0 is listed twice"),
    ] {
        let mut body = good.clone();
        body[key] = value;
        let (status, answer) = send("POST /api/v1/sync", body.to_string().as_bytes());
        assert_eq!(status, 400, "{answer}");
        assert_mentions(&answer, &[blamed]);
    }
    assert_eq!(send("POST /api/v1/sync", b"\xff\xfe").0, 400);
    assert_eq!(
        send("POST /api/v1/sync", &vec![b' '; (4 << 20) + 1]),
        (413, r#"{"error":"the body is larger than 4MiB"}"#.into())
    );
    for (route, status) in [
        ("GET /api/v1/events?since=soon", 400),
        ("GET /api/v1/paths?limit=100001", 400),
        ("GET /api/v2", 404),
        ("DELETE /healthz", 405),
    ] {
        let (got, answer) = send(route, b"");
        assert!(got == status && answer.starts_with("{\"error\":"), "{route}: {got} {answer}");
    }
    assert_eq!(cluster.get("status")["hosts"], json!([]));

    let extreme = json!({"sequence": u64::MAX, "uptime_ms": u64::MAX, "results": []});
    let mut body = good;
    body["reports"] = json!([{"sequence": 1, "uptime_ms": 0}, extreme]);
    body["uptime_ms"] = json!(u64::MAX);
    assert_eq!(send("POST /api/v1/sync", body.to_string().as_bytes()).0, 200);
    assert_eq!(cluster.stored_sequences("n1"), [[1, u64::MAX]]);
}

#[test]
fn a_manager_s_events_join_the_timeline_in_the_order_that_they_happened() {
    let cluster = Cluster::start("");
    let send = |events: Value| {
        let (body, token) =
            (json!({"node": "sm1", "events": events}), cluster.token("agent-token"));
        http::request(
            &cluster.address,
            "POST /api/v1/events",
            Some(&token),
            body.to_string().as_bytes(),
        )
        .unwrap()
    };
    let up = json!({"kind": "subnet_up", "summary": "SUBNET UP"});
    for (events, blamed) in [
        (json!([up, {"kind": "operator", "summary": "n1 is retired"}]), "events[1].kind: "),
        (json!([{"kind": "routing", "summary": "a".repeat(1001)}]), "events[0].summary: "),
        (json!([{"kind": "routing", "summary": "a", "age_ms": -1}]), "events[0].age_ms: "),
        (json!(vec![&up; 501]), "more than 500"),
    ] {
        let (status, answer) = send(events);
        assert_eq!(status, 400, "{answer}");
        assert_mentions(&answer, &[blamed]);
    }
    let lost = json!({"kind": "link_lost", "summary": "leaf\u{1b}[2J", "age_ms": 60_000});
    assert_eq!(send(json!([up, lost])), (200, r#"{"stored":2}"#.into()));
    let stored = cluster.get("events?node=sm1");
    let stored =
        stored["events"].as_array().unwrap().iter().map(|e| json!([e["kind"], e["summary"]]));
    assert_eq!(
        Value::from_iter(stored),
        json!([["link_lost", r"leaf\u{1b}[2J"], ["subnet_up", "SUBNET UP"]])
    );
}

#[test]
fn udp_figures_are_labelled_and_promtool_has_no_remark() {
    let cluster = Cluster::start("--strategy none");
    let agents = [cluster.agent("n1", "--label 'region=a\"b\\'"), cluster.agent("n2", "")];
    cluster.wait_until_measured(2);
    let page = agents[0].metrics();
    assert!(!page.0.contains("unifabric"), "UDP must not pass for RDMA");
    let path = [("target_node", "n2"), ("transport", "udp"), ("operation", "echo")];
    assert!(page.sum("railsight_probe_round_trip_seconds_count", &path) >= 20.0);
    let statistic = |name| page.sum("railsight_path_round_trip_seconds", &[("statistic", name)]);
    assert!(
        0.0 < statistic("p50")
            && statistic("p50") <= statistic("p99")
            && statistic("p99") <= statistic("max")
    );

    let servers = cluster.page();
    assert_eq!(servers.sum("railsight_server_info", &[("strategy", "pairwise")]), 1.0);
    assert_eq!(servers.sum("railsight_class_paths", &[("transport", "udp")]), 1.0);
    assert_eq!([page.promtool_remarks(), servers.promtool_remarks()].concat(), [""; 0]);
    assert_eq!(http::get(&agents[0].address, "/healthz", None), "ok\n");
}

#[test]
fn tls_works_with_the_certificate_that_the_manual_makes() {
    let home = Home::new();
    let manual = include_str!("../../../../docs/security.md");
    let recipe = manual
        .split("```sh\n")
        .find(|block| block.starts_with("openssl"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert_eq!(
        run(&mut home.script(&recipe.replace("DNS:head.example.net", "IP:127.0.0.1"))).code,
        Some(0)
    );
    let mut cluster = Cluster::start_in(home, "--tls-cert server.pem --tls-key server.key");
    assert_could_not_run(&cluster.run("status"), &["http or https"]);

    let _stalled_client = std::net::TcpStream::connect(&cluster.address).unwrap();
    cluster.address = format!("https://{}", cluster.address);
    assert_could_not_run(&cluster.run("status"), &["cannot trust the server", "--ca-file"]);
    let _agent = cluster.agent("n1", "--ca-file server.pem");
    wait_for(
        "the agent",
        || cluster.json("status --ca-file server.pem"),
        |status| status["hosts"][0]["node"] == "n1",
    );
    let curl = format!("curl -sS --noproxy '*' --cacert server.pem {}/healthz", cluster.address);
    assert_eq!(run(&mut cluster.script(&curl)).stdout, "ok\n");
    assert_could_not_run(
        &cluster.run("server --listen :0 --tls-cert server.pem --tls-key server.pem"),
        &["cannot set up TLS with server.pem"],
    );
}

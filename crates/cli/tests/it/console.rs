//! The console, in headless Chromium.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, Home, address_in, list};
use crate::support::metrics::Page;
use crate::support::process::{Daemon, run};
use crate::support::{assert_mentions, browser, http, wait_for};

#[track_caller]
fn in_chromium(script: &str, arguments: [&str; 2]) -> String {
    let outcome = run(browser::script(script).args(arguments));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    outcome.stdout
}

/// The text of every kind of page and export, by its URL.
#[track_caller]
fn crawl(address: &str, token: &str) -> Value {
    let found = in_chromium("crawl.test.js", [&format!("http://{address}"), token]);
    serde_json::from_str(&found).unwrap()
}

fn texts(found: &Value) -> impl Iterator<Item = (&str, &str)> {
    found.as_object().unwrap().iter().map(|(url, text)| (url.as_str(), text.as_str().unwrap()))
}

#[test]
fn chromium_walks_from_the_overview_to_the_planted_faults_and_every_link_leads_somewhere() {
    let home = Home::new();
    let demo = Daemon::start(&mut home.railsight("demo --listen 127.0.0.1:0"));
    let (link, data) = (demo.line_after("console  "), demo.line_after("data     "));
    let data = data.split(' ').next().unwrap();
    in_chromium("walk.test.js", [&link, data]);

    let token = std::fs::read_to_string(format!("{data}/read-token")).unwrap();
    let found = crawl(&address_in(&link), token.trim());
    let section = |url: &str| url.split(['/', '?']).nth(1).unwrap().to_owned();
    let sections = BTreeSet::from_iter(texts(&found["pages"]).map(|(url, _)| section(url)));
    let all = " bandwidth congestion findings hosts latency link paths search switch timeline topology traffic";
    assert_eq!(Vec::from_iter(sections).join(" "), all);
    let is_marked = |line: &str| line.ends_with(",Simulated") || line.ends_with(",true");
    assert!(texts(&found["exports"]).all(|(_, csv)| csv.lines().all(is_marked)));
    assert!(texts(&found["exports"]).count() > 30);
}

#[test]
fn a_server_without_hosts_says_what_to_do_on_each_page() {
    let cluster = Cluster::start("");
    let found = crawl(&cluster.address, &cluster.token("token"));
    for (page, advice) in [
        ("/", "railsight agent --server"),
        ("/topology", "Start railsight agent"),
        ("/topology/subnets", "umad"),
        ("/latency", "Start railsight agent"),
        ("/bandwidth", "railsight bench"),
        ("/congestion", "[[switches]]"),
        ("/traffic", "--flow-listen"),
        ("/search?q=1", "Try part of"),
    ] {
        assert_mentions(found["pages"][page].as_str().unwrap(), &[advice]);
    }
}

#[test]
fn what_was_not_measured_is_not_shown_as_healthy() {
    let cluster = Cluster::start("");
    let _agents = cluster.udp_agents(2);
    let token = cluster.token("token");
    let sample = json!({
        "src_node": "r1", "dst_node": "r2", "collective": "rdma_write",
        "size_bytes": 65536, "busbw_gb_per_s": 0.5, "latency_us": 131,
    });
    let (route, sample) = ("POST /api/v1/bench/samples", sample.to_string());
    assert_eq!(
        http::request(&cluster.address, route, Some(&token), sample.as_bytes()).unwrap().0,
        200
    );
    for (page, said) in [
        ("/", "2 hosts probed by UDP only"),
        ("/", "2 hosts</b></a> without a fresh bandwidth figure"),
        ("/latency", "They say nothing about RDMA"),
        ("/bandwidth", r#"<a class="tu "#),
        ("/search?q=r", r#"href="/hosts/r1""#),
    ] {
        assert_mentions(&http::get(&cluster.address, page, Some(&token)), &[said]);
    }
    let congestion = http::get(&cluster.address, "/congestion", Some(&token));
    assert!(congestion.contains("[[switches]]") && !congestion.contains("Nowhere"));
}

/// Markup, a formula, a terminal's escape, a direction override, and what ends a field or a label.
const HOSTILE: &str = "=1+1\"'><marquee onfocus=alert(1)>,\\\n\u{1b}[2J\u{202e}";

fn join_with_hostile_text(cluster: &Cluster, number: u8, state: &str) {
    let interface = format!("@{HOSTILE}");
    let neighbour = json!({
        "interface": interface, "switch": HOSTILE, "chassis_id": HOSTILE,
        "port": format!("{HOSTILE}{number}"), "description": HOSTILE,
    });
    let nic = json!({
        "name": "<marquee>", "network": "gpu", "state": state, "interface": interface,
        "addresses": [{"ip": format!("198.51.100.{number}/24"), "interface": interface}],
        "neighbours": [neighbour],
    });
    let inventory = json!({
        "agent_version": HOSTILE, "labels": {"region": HOSTILE}, "nics": [nic],
        "contact": {"addresses": [format!("198.51.100.{number}")], "probe_port": 20000},
        "problems": [{"cause": HOSTILE, "cure": HOSTILE}],
    });
    let sync = json!({
        "protocol": 1, "node": format!("-n{number}"), "boot_id": "000000000000b007",
        "uptime_ms": 2500, "inventory": inventory, "reports": [],
    });
    let port = json!({"name": format!("{HOSTILE}{number}"), "is_up": true});
    let telemetry = json!({"device": {"switch": HOSTILE}, "ports": [port]});
    for (route, body) in [("sync", sync), ("telemetry", telemetry)] {
        let (route, token) = (format!("POST /api/v1/{route}"), cluster.token("agent-token"));
        let answer =
            http::request(&cluster.address, &route, Some(&token), body.to_string().as_bytes());
        assert!(matches!(answer, Ok((200, _))), "{answer:?}");
    }
}

#[test]
fn text_from_the_network_stays_text_in_pages_exports_metrics_and_the_terminal() {
    let cluster = Cluster::start("");
    for (number, state) in [(1, "up"), (2, "up"), (2, "down")] {
        join_with_hostile_text(&cluster, number, state);
    }
    let is_down = |finding: &Value| finding["kind"] == "nic_down";
    wait_for(
        "nic_down",
        || cluster.get("findings"),
        |it| list(&it["findings"]).iter().any(is_down),
    );
    let is_harmless = |text: &str| !text.contains(['\u{1b}', '\u{202e}']);
    let spelt_out = r"<marquee onfocus=alert(1)>,\\n\u{1b}[2J\u{202e}";

    let found = crawl(&cluster.address, &cluster.token("token"));
    assert!(texts(&found["pages"]).chain(texts(&found["exports"])).all(|it| is_harmless(it.1)));
    for page in ["/hosts/", "/switch?", "/link?", "/findings/", "/topology"] {
        let mut pages = texts(&found["pages"]).filter(|(url, _)| url.starts_with(page));
        assert!(pages.any(|(_, text)| text.contains(spelt_out)), "{page}");
    }
    let mut fields = Vec::new();
    for (_, csv) in texts(&found["exports"]) {
        let read = "import csv, json, sys; print(json.dumps(list(csv.reader(open('x', encoding='utf-8-sig', newline='')))))";
        cluster.home.write("x", csv);
        let rows = run(&mut cluster.script(&format!("python3 -c \"{read}\""))).stdout;
        let rows: Vec<Vec<String>> = serde_json::from_str(&rows).unwrap();
        assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{csv}");
        fields.extend(rows.concat());
    }
    assert!(fields.iter().all(|field| !field.starts_with(['=', '+', '-', '@'])));
    assert!(fields.contains(&"'-n1".into()) && fields.iter().any(|it| it.starts_with("'=1+1\"")));

    let metrics = http::get(&cluster.address, "/metrics", Some(&cluster.token("read-token")));
    assert!(Page(metrics.clone()).sum("railsight_finding_info", &[("kind", "nic_down")]) == 1.0);
    cluster.home.write("metrics", &metrics);
    let checked = run(&mut cluster.script("promtool check metrics < metrics"));
    assert!(metrics.contains("marquee") && checked.code == Some(0), "{checked:?}");
    for command in ["status", "findings", "events", "inventory -- -n2", "paths", "congestion --all"]
    {
        let printed = cluster.run(command).stdout;
        assert!(is_harmless(&printed) && printed.contains("marquee"), "{command}: {printed}");
    }
    assert!(is_harmless(&cluster.server.log()));
}

#[test]
fn only_a_signed_in_admin_changes_anything_and_a_session_opens_no_api() {
    let cluster = Cluster::start("");
    join_with_hostile_text(&cluster, 1, "up");
    wait_for("a finding", || cluster.get("findings"), |it| !list(&it["findings"]).is_empty());
    let curl = |arguments: &str, path: &str| {
        let curl = "curl -s --noproxy '*' -o page -w '%{http_code} %{redirect_url}'";
        let said =
            run(&mut cluster
                .script(&format!("{curl} {arguments} 'http://{}{path}'", cluster.address)));
        said.stdout.replace(&format!("http://{}", cluster.address), "").trim().to_owned()
    };
    let page = || std::fs::read_to_string(cluster.home.path().join("page")).unwrap();
    assert_eq!(curl("", "/topology?csv=hosts"), "303 /sign-in?next=%2Ftopology%3Fcsv%3Dhosts");
    assert_eq!(curl("-H 'Authorization: Bearer wrong'", "/"), "401");
    assert_eq!(curl("", "/sign-in?ticket=9999999999-00"), "401");
    assert_eq!(curl("--data-urlencode token@data/agent-token", "/sign-in"), "401");
    for name in ["token", "read-token"] {
        let form = format!("-c {name}.jar -d next=//x.example --data-urlencode token@data/{name}");
        assert_eq!(curl(&form, "/sign-in"), "303 /");
        assert_eq!(curl(&format!("-b {name}.jar"), "/api/v1/status"), "401");
    }
    assert_eq!(curl("-b token.jar", "/findings/F1"), "200");
    let key = page().split_once(r#"name="key" value=""#).unwrap().1[..64].to_owned();
    let acknowledge = |arguments: &str| curl(arguments, "/findings/F1/acknowledge");
    assert_eq!(acknowledge("-b token.jar -d key=guess"), "403");
    assert_eq!(acknowledge(&format!("-b read-token.jar -d key={key}")), "403");
    assert_eq!(cluster.get("findings")["findings"][0]["acknowledged"], Value::Null);
    assert_eq!(acknowledge(&format!("-b token.jar -d key={key} -d note=Kim")), "303 /findings/F1");
    assert_mentions(&cluster.run("findings").stdout, &["acknowledged at", ": Kim"]);

    for (path, status, said) in [
        ("/findings/F99", "404", "there is no finding F99"),
        ("/hosts/nobody", "404", "no host named nobody"),
        ("/timeline?since=soon", "400", "since: `soon` is not a duration"),
        ("/timeline?until=-009999-01-03T00:00Z&since=3000d", "200", "Nothing of that kind"),
        ("/bandwidth/gate?count=0", "200", "count: must be from 1"),
        ("/findings?csv=%0Aother", "404", "this page has no table"),
        ("/findings?sort=open.99.up&more=open", "200", "agent setup"),
    ] {
        assert_eq!(curl("-b read-token.jar", path), status, "{path}");
        assert_mentions(&page().replace("<code>", "`").replace("</code>", "`"), &[said]);
    }

    let mut cluster = cluster;
    cluster.server.kill();
    cluster.start_server_again();
    assert_eq!(cluster.get("findings")["findings"][0]["acknowledged"]["note"], "Kim");
    assert_eq!(cluster.json("acknowledge F1 --undo")["acknowledged"], Value::Null);
}

//! Findings on their way to Debian's Alertmanager, and to webhooks.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, Home, list};
use crate::support::process::{Daemon, run};
use crate::support::webhook::{Request, Webhook};
use crate::support::{assert_mentions, http, wait_for};

const PASSWORD: &str = "open sesame";
const PASSWORD_BCRYPT: &str = "$2b$04$LgaDTplWYVpbCU8KRTmNb.ReK5/.irde4pcUDNuMy0d2mxucGZUAq";

/// With TLS and a password.
struct Alertmanager {
    url: String,
    home: Home,
    _process: Daemon,
}

impl Alertmanager {
    fn start() -> Self {
        let home = Home::new();
        home.write("routes.yml", "{route: {receiver: none}, receivers: [{name: none}]}");
        let tls = "tls_server_config: {cert_file: cert.pem, key_file: key.pem}";
        home.write("web.yml", format!("{tls}\nbasic_auth_users: {{rail: '{PASSWORD_BCRYPT}'}}"));
        let process = Daemon::start(&mut home.script(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=alerts \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
                 -keyout key.pem -out cert.pem
             exec prometheus-alertmanager --config.file routes.yml --web.config.file web.yml \
                 --storage.path data --web.listen-address 127.0.0.1:0 --cluster.listen-address=",
        ));
        let url = format!("https://{}", process.line_after(r#""Listening on" address="#));
        Self { url, home, _process: process }
    }

    #[track_caller]
    fn wait_for_alerts(&self, count: usize) -> Vec<Value> {
        let curl = format!("curl -sf --cacert cert.pem -u 'rail:{PASSWORD}' {}", self.url);
        let firing = || run(&mut self.home.script(&format!("{curl}/api/v2/alerts"))).stdout;
        let firing = || serde_json::from_str::<Vec<Value>>(&firing()).ok();
        wait_for("alerts", firing, |alerts| alerts.as_ref().map(Vec::len) == Some(count)).unwrap()
    }
}

/// A pair's latest run tells its mesh, and a fall from `direct` to `hub-relay` is a finding.
fn measure(cluster: &Cluster, [src, dst]: [&str; 2], meshes: &[&str]) {
    for mesh in meshes {
        let sample = json!({
            "src_node": src, "dst_node": dst, "collective": "all_reduce", "mesh": mesh,
            "size_bytes": 16 << 20, "busbw_gb_per_s": 10, "latency_us": 900,
        });
        let (token, body) = (cluster.token("agent-token"), sample.to_string());
        let answer = http::request(
            &cluster.address,
            "POST /api/v1/bench/samples",
            Some(&token),
            body.as_bytes(),
        );
        assert!(matches!(answer, Ok((200..300, _))), "{answer:?}");
    }
}

#[track_caller]
fn wait_for_metric(cluster: &Cluster, name: &str, receiver: &str, accept: fn(f64) -> bool) {
    let series = || cluster.page().select(name, &[("receiver", receiver)]);
    wait_for(name, series, |all| all.iter().any(|series| accept(series.value)));
}

#[test]
fn an_alert_fires_in_alertmanager_until_its_finding_is_silenced_or_resolved() {
    let (alertmanager, home) = (Alertmanager::start(), Home::new());
    let (url, authority) = (&alertmanager.url, alertmanager.home.path().join("cert.pem"));
    let password = home.write("password", "an old one\n");
    let config = format!(
        "notifications = {{ external_url = 'https://head/', labels = {{ cluster = 'east' }} }}
         [[receivers]]
         kind = 'alertmanager'
         name = 'pager'
         url = '{url}'
         username = 'rail'
         password_file = 'password'
         ca_file = {authority:?}"
    );
    home.write("config.toml", config);
    let mut cluster =
        Cluster::start_in(home, &format!("--config config.toml --alertmanager {url}"));
    cluster.server.line_after("401 Unauthorized. Check the token or password");
    // The flag's receiver has no authority to trust it by.
    cluster.server.line_after("invalid peer certificate");
    std::fs::write(password, PASSWORD).unwrap();

    measure(&cluster, ["a", "b"], &["direct", "hub-relay"]);
    let alert = alertmanager.wait_for_alerts(1).remove(0);
    let labels = json!({
        "alertname": "RailsightFinding", "id": "F1", "kind": "relay_fallback",
        "severity": "warning", "node": "a,b", "subject": "a ↔ b", "cluster": "east",
    });
    assert_eq!(alert["labels"], labels);
    assert_eq!(alert["generatorURL"], "https://head/findings/F1");
    assert_eq!(alert["annotations"]["summary"], cluster.get("findings")["findings"][0]["summary"]);

    for (command, firing) in [("silence F1", 0), ("unsilence F1", 1)] {
        assert_eq!(cluster.run(command).code, Some(0));
        alertmanager.wait_for_alerts(firing);
    }
    let renewed_at = || alertmanager.wait_for_alerts(1)[0]["endsAt"].to_string();
    let before = renewed_at();
    cluster.server.kill();
    cluster.start_server_again();
    wait_for("a resend", renewed_at, |at| *at > before);
    measure(&cluster, ["a", "b"], &["direct"]);
    alertmanager.wait_for_alerts(0);
    assert_eq!(cluster.findings_ever(), ["relay_fallback"]);
}

#[test]
fn a_webhook_that_fails_gets_everything_in_order_across_a_crash_and_holds_up_no_other() {
    let (failing, sound) = (Webhook::answering("503 Later"), Webhook::answering("204 Fine"));
    let (elsewhere, picky) = (Webhook::answering("200 OK"), Webhook::answering("200 OK"));
    let moved = Webhook::answering(&format!("307 Moved\r\nLocation: {}", elsewhere.url));
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::new();
    home.write("url", format!("{}/hunter2?key=hunter2\n", failing.url));
    home.write("token", "hunter2-token\n");
    let config = format!(
        "receivers = [
             {{ kind = 'webhook', name = 'mute', url = 'http://{}' }},
             {{ kind = 'webhook', name = 'failing', url_file = 'url', token_file = 'token' }},
             {{ kind = 'webhook', name = 'sound', url = '{}' }},
             {{ kind = 'webhook', min_severity = 'critical', url = '{}' }},
         ]",
        mute.local_addr().unwrap(),
        sound.url,
        picky.url,
    );
    home.write("config.toml", config);
    let mut cluster =
        Cluster::start_in(home, &format!("--config config.toml --webhook {}", moved.url));
    let briefly = |requests: Vec<Request>| {
        let brief = |body: Value| format!("{} {}", body["event"], body["finding"]["id"]);
        Vec::from_iter(requests.into_iter().map(|it| brief(it.body).replace('"', "")))
    };

    measure(&cluster, ["a", "b"], &["direct", "hub-relay"]);
    let first = wait_for("a delivery", || sound.taken(), |all| all.len() == 1).remove(0).body;
    assert_eq!(first["finding"], cluster.get("findings")["findings"][0]);
    assert_eq!(first["text"], "WARNING F1: a ↔ b has fallen back from direct to hub-relay");
    assert_eq!(first["simulated"], false);
    measure(&cluster, ["a", "b"], &["direct"]);
    wait_for_metric(&cluster, "railsight_notification_failures_total", "failing", |it| it >= 2.0);
    wait_for_metric(&cluster, "railsight_notifications_waiting", "failing", |it| it == 2.0);
    wait_for_metric(&cluster, "railsight_notifications_delivered_total", "sound", |it| it == 2.0);
    let remarks = cluster.page().promtool_remarks();
    assert!(remarks.iter().all(|it| it.starts_with("fabric_nccl_latency_us")), "{remarks:?}");
    cluster.server.line_after("redirects are not followed");
    let said = cluster.server.log() + &cluster.page().0;
    assert_mentions(&said, &["cannot notify failing at http://127"]);
    assert!(!said.contains("hunter2"), "{said}");

    cluster.server.kill();
    failing.answer("200 OK");
    cluster.start_server_again();
    measure(&cluster, ["c", "d"], &["direct", "hub-relay"]);
    let all = ["opened F1", "resolved F1", "opened F2"];
    wait_for("the backlog", || briefly(failing.taken()), |taken| *taken == all);
    let (tried, taken) = (failing.requests().remove(0), failing.taken().remove(0));
    assert_eq!(tried.body, taken.body);
    let key = format!("idempotency-key: {}", taken.body["delivery_id"].as_str().unwrap());
    assert_mentions(&taken.head, &["post /hunter2?key=hunter2 ", "bearer hunter2-token", &key]);

    // The crash may have come between the last delivery and the note of it.
    let mut taken =
        wait_for("F2", || sound.taken(), |it| briefly(it.clone()).contains(&all[2].into()));
    taken.dedup_by_key(|request| request.body["delivery_id"].clone());
    assert_eq!(briefly(taken), all);
    assert_eq!((elsewhere.requests().len(), picky.requests().len()), (0, 0));
}

#[test]
fn the_demo_marks_its_open_findings_as_simulated_and_uses_no_proxy() {
    let [webhook, alertmanager, proxy] = ["200 OK"; 3].map(Webhook::answering);
    let (home, to) = (Home::new(), format!("{} --alertmanager {}", webhook.url, alertmanager.url));
    let mut demo = home.railsight(&format!("demo --nodes 4 --listen 127.0.0.1:0 --webhook {to}"));
    let _demo = Daemon::start(demo.env("http_proxy", &proxy.url).env("ALL_PROXY", &proxy.url));
    for Request { body, .. } in wait_for("six findings", || webhook.taken(), |all| all.len() >= 6) {
        assert_eq!((&body["finding"]["state"], &body["simulated"]), (&json!("open"), &json!(true)));
        assert!(body["text"].as_str().unwrap().starts_with("SIMULATED "), "{body}");
    }
    let alerts =
        || Vec::from_iter(alertmanager.taken().iter().flat_map(|it| list(&it.body).to_vec()));
    let alerts = wait_for("six alerts", alerts, |all| all.len() >= 6);
    assert!(alerts.iter().all(|alert| alert["labels"]["simulated"] == "true"), "{alerts:?}");
    assert_eq!(proxy.requests().len(), 0);
}

#[test]
fn a_bad_receiver_is_refused_without_its_url_being_repeated() {
    let home = Home::new();
    home.write("empty", "");
    let hook = "kind = 'webhook'\nurl = 'https://127.0.0.1:9/hunter2'";
    for (receiver, complaint) in [
        ("kind = 'webhook'\nurl = 'ftp://head/hunter2'".into(), "starting with http://"),
        ("kind = 'webhook'\nurl = http://head/hunter2".into(), "line 3 (`url`)"),
        ("kind = 'webhook'".into(), "either `url` or `url_file`"),
        (format!("{hook}\nusername = 'me'"), "`username` and `password_file`"),
        (format!("{hook}\ntoken_file = 'absent'"), "cannot read token_file"),
        (format!("{hook}\ntoken_file = 'empty'"), "must hold one line"),
        (format!("{hook}\nca_file = 'empty'"), "holds no PEM certificate"),
        (format!("{hook}\nmin_severity = 'dire'"), "dire"),
        (format!("{hook}\n[[receivers]]\n{hook}"), "receiver 2 (webhook): it repeats"),
        (format!("{hook}\n[notifications]\nlabels.kind = 'x'"), "a label that railsight sets"),
        (format!("{hook}\n[notifications]\nexternal_url = 'http://a:hunter2@head'"), "its login"),
    ] {
        home.write("config.toml", format!("[[receivers]]\n{receiver}"));
        let outcome = run(&mut home.railsight("check-config config.toml"));
        assert_eq!(outcome.code, Some(2), "{receiver}");
        assert_mentions(&outcome.stderr, &[complaint]);
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
}

//! Several servers on one PostgreSQL.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::matrix::sample;
use crate::support::cluster::{Cluster, Home, list};
use crate::support::postgres::{Postgres, psql};
use crate::support::process::run;
use crate::support::webhook::Webhook;
use crate::support::{assert_mentions, http, wait_for};

const TAKEOVER: Duration = Duration::from_secs(15);

fn status_of(server: &Cluster, route: &str) -> Option<u16> {
    let answer = http::request(&server.address, route, Some(&server.token("read-token")), b"");
    answer.ok().map(|(status, _)| status)
}

pub(crate) fn wait_until_serving(server: &Cluster) {
    wait_for("a leader", || status_of(server, "GET /api/v1/status"), |&it| it == Some(200));
}

/// Samples, each of a pair of its own, sent to every replica as fast as they are answered.
struct Load {
    /// Who sent the sample, and when.
    acknowledged: Arc<Mutex<Vec<(String, Instant)>>>,
    stop: Arc<AtomicBool>,
    senders: Vec<JoinHandle<()>>,
}

impl Load {
    fn on(replicas: &[Cluster]) -> Self {
        let mut load = Self { acknowledged: Arc::default(), stop: Arc::default(), senders: vec![] };
        for (number, replica) in replicas.iter().enumerate() {
            let (address, token) = (replica.address.clone(), replica.token("agent-token"));
            let (acknowledged, stop) = (load.acknowledged.clone(), load.stop.clone());
            load.senders.push(std::thread::spawn(move || {
                for count in (0..).take_while(|_| !stop.load(Relaxed)) {
                    let (src, sent_at) = (format!("r{number}-{count}"), Instant::now());
                    let body = sample(&src, "sink", 90.0, Value::Null).to_string();
                    let route = "POST /api/v1/bench/samples";
                    match http::request(&address, route, Some(&token), body.as_bytes()) {
                        Ok((200, _)) => acknowledged.lock().unwrap().push((src, sent_at)),
                        _ => std::thread::sleep(Duration::from_millis(50)),
                    }
                    std::thread::sleep(Duration::from_millis(20));
                }
            }));
        }
        load
    }

    /// Until some samples that were sent from now on are acknowledged.
    #[track_caller]
    fn wait_for_service(&self, after: &str) {
        let began = Instant::now();
        let since = || self.acknowledged.lock().unwrap().iter().filter(|it| it.1 > began).count();
        wait_for("a sample to be stored", since, |&count| count > 0);
        println!("samples are stored {:.1?} after {after}", began.elapsed());
        assert!(began.elapsed() < TAKEOVER, "{:?} after {after}", began.elapsed());
        wait_for("more samples", since, |&count| count >= 20);
    }

    #[track_caller]
    fn assert_all_stored(self, server: &Cluster) {
        self.stop.store(true, Relaxed);
        self.senders.into_iter().for_each(|sender| sender.join().unwrap());
        // Another replica may have been the one that stored them.
        wait_until_serving(server);
        let matrix = server.get("bench/matrix?limit=100000");
        let ends = list(&matrix["cells"]).iter().flat_map(|it| [&it["src_node"], &it["dst_node"]]);
        let stored: BTreeSet<_> = ends.filter_map(Value::as_str).collect();
        let mut lost = self.acknowledged.lock().unwrap();
        lost.retain(|(src, _)| !stored.contains(src.as_str()));
        assert_eq!(*lost, []);
    }
}

#[test]
fn a_killed_leader_and_a_frozen_one_are_replaced_and_nothing_is_lost_or_doubled() {
    let (postgres, hook) = (Postgres::shared(), Webhook::answering("200 OK"));
    let arguments = format!("--database {} --webhook {}", postgres.new_database(""), hook.url);
    let mut replicas = Vec::from([(); 3].map(|()| Cluster::start(&arguments)));
    assert_mentions(&replicas[0].server.log(), &["leading as http://127.0.0.1:"]);
    assert_mentions(
        &replicas[2].server.log(),
        &[&format!("following http://{}", replicas[0].address)],
    );
    assert_eq!(replicas[0].token("token"), replicas[2].token("token"));
    for mesh in ["direct", "hub-relay"] {
        replicas[1].add(sample("a", "b", 10.0, json!({"mesh": mesh})));
    }
    wait_for("a notification", || hook.taken(), |taken| !taken.is_empty());
    let findings = replicas[2].findings_ever();
    assert_eq!(findings.len(), 1);

    let load = Load::on(&replicas);
    load.wait_for_service("the start");
    replicas.remove(0).server.kill();
    load.wait_for_service("kill -9");

    replicas.sort_by_key(|replica| !replica.server.log().contains("leading as"));
    let [frozen, last] = &mut replicas[..] else { panic!("two are left") };
    frozen.server.signal(Signal::SIGSTOP);
    load.wait_for_service("SIGSTOP");
    frozen.server.signal(Signal::SIGCONT);
    frozen.server.line_after("no longer leads");
    frozen.server.line_after(&format!("following http://{}", last.address));
    load.wait_for_service("SIGCONT");

    last.server.signal(Signal::SIGTERM);
    assert_eq!(last.server.exit_code(), Some(0));
    load.wait_for_service("SIGTERM");
    load.assert_all_stored(frozen);
    assert_eq!(frozen.findings_ever(), findings);
    let deliveries = hook.taken().into_iter().map(|it| it.body["delivery_id"].to_string());
    assert_eq!(BTreeSet::from_iter(deliveries).len(), 1);
    let events = frozen.run("events").stdout;
    assert_eq!(
        (events.matches(" leads").count(), events.matches("finding_opened").count()),
        (4, 1)
    );
    assert!(!frozen.server.log().contains(postgres.password()));
}

#[test]
fn agents_behind_a_follower_lose_nothing_when_postgresql_crashes() {
    let mut postgres = Postgres::start(&[]);
    let tls = format!("sslmode=verify-full&sslrootcert={}", postgres.certificate);
    let replicas =
        [(); 2].map(|()| Cluster::start(&format!("--database '{}?{tls}'", postgres.url)));
    let (follower, agents) = (&replicas[1], replicas[1].udp_agents(2));
    let load = Load::on(&replicas);
    load.wait_for_service("the start");

    postgres.crash_and_restart();
    load.wait_for_service("PostgreSQL's restart");
    load.assert_all_stored(follower);
    let acknowledged = "railsight_agent_acknowledged_sequence";
    let before = agents[0].metrics().sum(acknowledged, &[]);
    let acknowledged = agents[0].wait_for_sum(acknowledged, &[], before + 2.0);
    let stored = follower.stored_sequences("n1").concat();
    assert!(
        stored.len() as f64 >= acknowledged && stored.iter().copied().eq(1..=stored.len() as u64)
    );
    assert_eq!(follower.findings_ever(), [""; 0]);

    drop(postgres);
    for replica in &replicas {
        let curl = format!("curl -si --noproxy '*' {}/api/v1/status", replica.address);
        let answer = || run(&mut replica.script(&curl)).stdout;
        let answer = wait_for("a refusal", answer, |it| it.contains("no server leads"));
        assert_mentions(&answer, &["503 Service Unavailable", "retry-after: 1"]);
        assert_eq!(http::get(&replica.address, "/healthz", None), "ok\n");
    }
}

#[test]
fn over_tls_a_follower_serves_the_console_and_trusts_only_the_leaders_certificate() {
    let url = Postgres::shared().new_database("");
    let [leader, follower] = [(); 2].map(|()| {
        let home = Home::new();
        let mut make = home.script(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=railsight \
             -addext subjectAltName=DNS:railsight.test -keyout key.pem -out cert.pem",
        );
        assert_eq!(run(&mut make).code, Some(0));
        home.write("railsight.toml", format!("[server]\ndatabase = {url:?}"));
        Cluster::start_in(home, "--config railsight.toml --tls-cert cert.pem --tls-key key.pem")
    });
    let curl = |rest: &str| {
        let script = format!("curl -sik --noproxy '*' https://{}{rest}", follower.address);
        run(&mut follower.script(&script)).stdout
    };
    let reader = "-H \"Authorization: Bearer $(cat data/read-token)\"";
    assert_mentions(&curl("/metrics"), &["401 Unauthorized"]);
    assert_mentions(&curl(&format!("/metrics {reader}")), &["200 OK", "railsight_server_info"]);
    let cookie = format!("set-cookie: railsight-{}=", follower.address.split_once(':').unwrap().1);
    assert_mentions(&curl("/sign-in -c jar -d token=$(cat data/token)"), &["303", &cookie]);
    assert_mentions(&curl("/ -b jar"), &["200 OK", "text/html"]);

    let card = json!({"url": format!("https://{}", leader.address), "certificate": "another"});
    psql(&url, &format!("UPDATE leader SET card = '{card}'"));
    wait_for("a refusal", || curl(&format!("/metrics {reader}")), |it| it.contains("503 Service"));
    follower.server.line_after("does not have the leader's certificate");
}

#[test]
fn replicas_with_one_peer_url_send_no_request_in_a_circle() {
    let url = Postgres::shared().new_database("");
    let [_leader, follower] = [(); 2].map(|()| Cluster::start(&format!("--database {url}")));
    let card = json!({"url": format!("http://{}", follower.address)});
    psql(&url, &format!("UPDATE leader SET card = '{card}'"));
    wait_for("a refusal", || follower.run("status"), |it| it.stderr.contains("--peer-url"));
}

#[test]
fn a_database_that_cannot_be_used_is_named_without_its_password_and_left_alone() {
    let (postgres, home) = (Postgres::shared(), Home::new());
    let url = postgres.new_database("");
    let refused = |url: &str, flags: &str, phrases: &[&str]| {
        let mut server = home.railsight(&format!("server --listen 127.0.0.1:0 {flags}"));
        let outcome = run(server.env("RAILSIGHT_DATABASE", url).env("RAILSIGHT_LOG", "trace"));
        assert_could_not_run(&outcome, phrases);
        assert!(!outcome.stderr.contains(postgres.password()), "{}", outcome.stderr);
    };
    refused(
        &url.replace('@', "x@"),
        "",
        &["postgres://railsight@127.0.0.1:", "authentication failed"],
    );
    refused(&format!("{url}x"), "", &["does not exist"]);
    refused(&format!("{url}?sslmode=verify-full"), "", &["certificate"]);
    refused(&url.replace("postgres:", "mysql:"), "", &["does not start with postgres://"]);
    refused(&url, "--peer-url https://127.0.0.1:1", &["must start with http://"]);

    // A follower of an older release finds out when its turn comes.
    let [mut leader, mut follower] = [(); 2].map(|()| Cluster::start(&format!("--database {url}")));
    psql(&url, "INSERT INTO migrations VALUES (999)");
    leader.server.kill();
    assert_eq!(follower.server.exit_code(), Some(2));
    assert_mentions(&follower.server.log(), &["schema 999"]);

    let contents = || psql(&url, "SELECT * FROM events, singletons, leader");
    let before = contents();
    refused(&url, "", &["schema 999", "left as it is"]);
    psql(&url, "DELETE FROM migrations WHERE version = 999; INSERT INTO hosts VALUES ('a', '{')");
    refused(&url, "", &["damaged record"]);
    psql(&url, "DROP TABLE notices");
    refused(&url, "", &["is damaged", "notices", "railsight restore"]);
    assert_eq!(contents(), before);
}

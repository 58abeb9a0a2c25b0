//! A server that is sent more than it can hold, or than it is to keep.

use std::io::{Read, Write};
use std::net::TcpStream;

use railsight_api::MAX_BODY_BYTES;
use serde_json::json;

use crate::support::cluster::{Cluster, Home};
use crate::support::{assert_mentions, wait_for};

/// Sends the head of a sync request.
fn begin(cluster: &Cluster, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(&cluster.address).unwrap();
    let token = cluster.token("agent-token");
    let head = format!("Authorization: Bearer {token}\r\nContent-Length: {length}");
    write!(stream, "POST /api/v1/sync HTTP/1.0\r\n{head}\r\n\r\n").unwrap();
    stream
}

/// The whole answer to some empty reports of the host `made-up`.
fn report(cluster: &Cluster, sequences: impl IntoIterator<Item = u64>) -> String {
    let report = |sequence| json!({"sequence": sequence, "uptime_ms": 0});
    let reports: Vec<_> = sequences.into_iter().map(report).collect();
    let body = json!({
        "protocol": 1, "node": "made-up", "boot_id": "1", "uptime_ms": 0, "inventory": {},
        "reports": reports,
    });
    let (mut stream, mut answer) = (begin(cluster, body.to_string().len()), String::new());
    stream.write_all(body.to_string().as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

/// Backlogs that are still on their way, as from agents behind a slow link. They come in all sizes,
/// so that no room is left.
fn backlogs(cluster: &Cluster) -> impl Iterator<Item = TcpStream> {
    let sizes = [MAX_BODY_BYTES; 12].into_iter().chain((7..22).rev().map(|power| 1 << power));
    sizes.map(|size| begin(cluster, size))
}

#[test]
fn overload_is_refused_while_people_are_served_and_nothing_acknowledged_is_lost() {
    let mut cluster = Cluster::start("");
    let mut acknowledged = 0;
    let mut report_next = || {
        let answer = report(&cluster, [acknowledged + 1]);
        acknowledged += u64::from(answer.starts_with("HTTP/1.0 200"));
        answer
    };
    assert_mentions(&report_next(), &["200 OK", r#""acknowledged":1"#]);

    let mut load = Vec::new();
    let add_more = || {
        load.extend(backlogs(&cluster));
        report_next()
    };
    let refusal = wait_for("a refusal", add_more, |answer| !answer.contains("200 OK"));
    assert_mentions(&refusal, &["429 Too Many Requests", "retry-after: 5", "Try again"]);
    assert_eq!(cluster.json("gate n1,n2")["verdict"], "refuse");
    let metrics = cluster.page().0;
    let refused = metrics.split_once("\nrailsight_requests_refused_total ").unwrap().1;
    assert!(!refused.starts_with('0'));

    drop(load);
    wait_for("room", &mut report_next, |answer| answer.contains("200 OK"));
    cluster.server.kill();
    cluster.start_server_again();
    assert_eq!(cluster.stored_sequences("made-up"), [Vec::from_iter(1..=acknowledged)]);
}

#[test]
fn an_agent_that_is_turned_away_waits_loses_no_probe_and_is_not_called_silent() {
    let home = Home::new();
    home.write("railsight.toml", "[findings]\nsilent_after = \"4s\"");
    let cluster = Cluster::start_in(home, "--config railsight.toml");
    let agent = cluster.agent("n1", "--transport udp");
    agent.wait_for_sum("railsight_agent_acknowledged_sequence", &[], 1.0);

    let mut load = Vec::new();
    let add_more = || {
        load.extend(backlogs(&cluster));
        agent.process.log()
    };
    wait_for("a refusal", add_more, |log| log.contains("Try again in 5s"));
    drop(load);
    let sent = agent.metrics().sum("railsight_probes_sent_total", &[]);
    let acknowledged = agent.metrics().sum("railsight_agent_acknowledged_sequence", &[]);
    agent.wait_for_sum("railsight_agent_acknowledged_sequence", &[], acknowledged + 2.0);

    let stored: railsight_api::ReportList =
        serde_json::from_value(cluster.get("hosts/n1/reports")).unwrap();
    let gaps = stored.reports.windows(2).map(|two| two[1].measured_at - two[0].measured_at);
    assert!(gaps.map(|gap| gap.get_seconds()).max() >= Some(4), "it came back too soon");
    let results = stored.reports.iter().flat_map(|report| &report.results);
    let probes: u64 = results.map(|result| result.answered() + u64::from(result.lost)).sum();
    assert!(probes as f64 >= sent, "{probes} stored, {sent} sent");
    assert!(stored.reports.iter().zip(1..).all(|(report, next)| report.sequence == next));
    assert_eq!(cluster.findings_ever(), [""; 0]);
    cluster.server.line_after("overloaded: turned away");
}

#[test]
fn reports_are_forgotten_by_their_size_and_by_their_age() {
    let with_retention = |setting: &str| {
        let home = Home::new();
        home.write("railsight.toml", format!("[retention]\n{setting}"));
        let cluster = Cluster::start_in(home, "--config railsight.toml");
        assert_mentions(&report(&cluster, 1..=900), &[r#""acknowledged":900"#]);
        cluster
    };
    let (by_size, by_age) =
        (with_retention("reports_size = \"1KiB\""), with_retention("reports = \"1s\""));
    let stored = |cluster: &Cluster| cluster.stored_sequences("made-up").concat();
    let kept = wait_for("the oldest to go", || stored(&by_size), |kept| kept.len() < 100);
    assert!(kept.len() > 10 && kept.last() == Some(&900), "{kept:?}");
    wait_for("all to go", || stored(&by_age), Vec::is_empty);
}

//! `inspect` on what switches print.

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::cluster::{Home, list};
use crate::support::places::corpus;
use crate::support::process::run;

/// The exit status with each finding's severity, kind and port; and the whole report.
fn inspected(source: &str) -> (String, Value) {
    let outcome = run(&mut Home::new().script(&format!("{source} | $R inspect --json -")));
    let report = outcome.json();
    let findings = list(&report["findings"]).iter();
    let briefly =
        |it: &Value| format!(" {} {} {}", it["severity"], it["kind"], it["subject"]["port"]);
    let verdict = outcome.code.unwrap().to_string() + &findings.map(briefly).collect::<String>();
    (verdict.replace('"', ""), report)
}

fn verdict(readings: &[String]) -> String {
    inspected(&format!("printf '{}'", readings.concat())).0
}

fn watchdog(status: &str, storms: u8) -> String {
    format!("admin@leaf1:~$ show pfcwd stats\nEthernet8:3 {status} {storms}/0 0/0 0/0\n")
}

fn drops(queue: &str, packets: u8) -> String {
    format!("admin@leaf1:~$ show queue counters | grep UC\nEthernet8 {queue} 9 900 {packets} 0\n")
}

#[test]
fn a_storm_is_a_warning_if_it_lasts_or_came_between_two_readings() {
    let quiet = |storms| watchdog("operational", storms);
    assert_eq!(verdict(&[quiet(0)]), "0");
    assert_eq!(verdict(&[quiet(2), quiet(2)]), "0 info watchdog_fired Ethernet8");
    assert_eq!(verdict(&[quiet(2), quiet(3)]), "1 warning watchdog_fired Ethernet8");
    assert_eq!(verdict(&[watchdog("stormed", 1)]), "1 warning watchdog_fired Ethernet8");
}

#[test]
fn drops_are_a_warning_only_if_they_rise_on_a_lossless_priority() {
    let twice = |queue| verdict(&[watchdog("operational", 0), drops(queue, 5), drops(queue, 7)]);
    assert_eq!(verdict(&[drops("UC3", 5)]), "0 info packet_discards Ethernet8");
    assert_eq!(twice("UC0"), "0 info packet_discards Ethernet8");
    assert_eq!(twice("UC3"), "1 warning packet_discards Ethernet8");
}

#[test]
fn people_get_tables_with_the_rises() {
    let reading = |pauses| {
        format!(
            "leaf2# show interface priority-flow-control\nEth1/1 On On (8) {pauses} 0\nEth1/2 On Off 0 0\n"
        )
    };
    let script = format!("printf '{}{}' | $R inspect -", reading(10), reading(35));
    let shown = run(&mut Home::new().script(&script)).stdout;
    assert_mentions(
        &shown.split_whitespace().collect::<Vec<_>>().join(" "),
        &[
            "leaf2 Eth1/1 on on 3",
            "leaf2 Eth1/1 pause_received 35 25",
            "leaf2 Eth1/1 has been paused",
            "leaf2 Eth1/2 has PFC set to on, but not in operation",
        ],
    );
}

#[test]
fn the_corpus_reads_as_expected() {
    let Some(corpus) = corpus() else { return };
    let (cumulus, nxos) = ("cumulus-nv-roce-counters.txt", "nxos-pfc-detail.json");
    for (file, pointer, expected) in [
        (cumulus, "/ports/0/readings/ecn_marked", json!(693_777_677_344_u64)),
        (cumulus, "/ports/0/readings/tx_drops", json!(663_060_754_115_u64)),
        (nxos, "/summary/ports", json!(5)),
        (nxos, "/summary/readings", json!({"pause_received": 12, "pause_sent": 7})),
        ("sonic-gnmi-pfcwd.json", "/ports/0/queues/4/watchdog", json!("operational")),
        ("sonic-show-queue-wredcounters.txt", "/summary/queues", json!(20)),
    ] {
        let (verdict, report) = inspected(&format!("cat {:?}", corpus.join("switch").join(file)));
        assert!(verdict.starts_with('0'), "{file}: {verdict}");
        assert_eq!(report.pointer(pointer), Some(&expected), "{file}");
    }
}

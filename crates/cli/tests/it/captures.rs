//! `inspect` on captures. railsight-capture's own tests hold the figures against tshark.

#[path = "../../../capture/tests/it/forge/mod.rs"]
#[expect(dead_code, reason = "railsight-capture's tests use the rest")]
mod forge;

use forge::files::{USUAL, pcap};
use forge::{BACK, SEQUENCE_NAK, THERE, WRITE_ONLY, answer, data, mixed, paced};
use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::cluster::Home;
use crate::support::places::corpus;
use crate::support::process::{Outcome, run};

#[track_caller]
fn ends_with(code: i32, home: &Home, script: &str) -> Outcome {
    let outcome = run(&mut home.script(script));
    assert_eq!(outcome.code, Some(code), "{outcome:?}");
    outcome
}

fn home_with_captures() -> Home {
    let (home, frames) = (Home::new(), mixed::rounds().take(30).flatten().collect::<Vec<_>>());
    home.write("mixed.pcap", pcap(&frames));
    home.write("mixed.pcapng", USUAL.pcapng(&frames));
    home
}

#[test]
fn a_healthy_capture_reads_alike_from_a_file_a_pipe_and_wiresharks_tools() {
    let home = home_with_captures();
    assert_mentions(
        &ends_with(0, &home, "$R inspect mixed.pcap").stdout,
        &[
            "RC Write First",
            "RDMAP Read Request",
            "fd00::b QP 0x101",
            "leaf1",
            "ipfix",
            "100 Gb/s, assumed",
        ],
    );
    let report = |script| {
        let mut report = ends_with(0, &home, script).json();
        (report["findings"], report["container"]) = Default::default();
        report
    };
    let direct = report("$R inspect --json mixed.pcap");
    let bth = json!({"6": 30, "7": 60, "8": 30, "12": 30, "13": 30, "15": 30, "17": 30, "129": 5});
    assert_eq!(direct["format"], "capture");
    assert_eq!(
        direct["summary"],
        json!({"packets": 343, "bth_opcodes": bth, "rdmap_opcodes": {"0": 30, "1": 30}})
    );
    for script in [
        "cat mixed.pcapng | $R inspect --json -",
        "editcap -F pcapng --capture-comment hello mixed.pcap - | $R inspect --json -",
        "editcap -F nsecpcap mixed.pcap - | $R inspect --json /dev/stdin",
        "editcap -F modpcap mixed.pcap - | $R inspect --json -",
    ] {
        assert_eq!(report(script)["connections"][1], direct["connections"][1], "{script}");
        assert_eq!(report(script)["summary"], direct["summary"], "{script}");
    }
}

#[test]
fn loss_and_a_cut_off_file_are_warnings() {
    let (home, write) = (home_with_captures(), |psn| THERE.roce(&data(WRITE_ONLY, 0x22, psn, 64)));
    let frames =
        [write(1), write(2), BACK.roce(&answer(SEQUENCE_NAK, 0x11, 1)), write(1), write(2)];
    home.write("lossy.pcap", pcap(&paced(10, frames)));
    let finding = &ends_with(1, &home, "$R inspect --json lossy.pcap").json()["findings"][0];
    assert_eq!(
        json!([finding["kind"], finding["subject"]]),
        json!(["retransmissions", {"type": "traffic", "scope": "conversation", "name": "10.0.0.1 -> 10.0.0.2"}])
    );
    assert_mentions(
        &ends_with(1, &home, "head -c 3000 mixed.pcap | $R inspect -").stdout,
        &["2 packets", "RC Write Middle", "standard input is incomplete", "cut off"],
    );
}

#[test]
fn a_compressed_capture_is_refused_with_the_way_to_read_it() {
    let home = home_with_captures();
    let refusal = ends_with(2, &home, "gzip mixed.pcap; $R inspect mixed.pcap.gz").stderr;
    assert_mentions(&refusal, &["mixed.pcap.gz is compressed", "gzip -dc"]);
    ends_with(0, &home, "gzip -dc mixed.pcap.gz | $R inspect -");
}

#[test]
fn a_name_from_the_wire_stays_text() {
    let home = Home::new();
    let frames = [THERE.lldp("leaf\x1b[2J", false, 8), BACK.lldp("gpu\u{202e}1", false, 4)];
    home.write("lldp.pcap", pcap(&paced(10, frames)));
    let shown = ends_with(1, &home, "$R inspect lldp.pcap").stdout;
    assert!(shown.contains("leaf") && !shown.contains(['\x1b', '\u{202e}']), "{shown}");
}

#[test]
fn the_corpus_has_the_counts_that_are_expected_of_it() {
    let Some(corpus) = corpus() else { return };
    let expected = std::fs::read(corpus.join("expected.json")).unwrap();
    let (expected, home): (Value, _) = (serde_json::from_slice(&expected).unwrap(), Home::new());
    let captures = expected.as_object().unwrap().iter().filter(|(name, _)| name.ends_with(".pcap"));
    for (name, expected) in captures {
        let mut inspect = home.railsight("inspect --json -- \"$FILE\"");
        let summary = &run(inspect.env("FILE", corpus.join(name))).json()["summary"];
        let decimal = |(opcode, count): (&String, &Value)| {
            let hex = opcode.strip_prefix("0x").map(|hex| u8::from_str_radix(hex, 16).unwrap());
            (hex.map_or(opcode.clone(), |opcode| opcode.to_string()), count.clone())
        };
        let [bth, rdmap]: [Value; 2] = ["bth_opcodes", "rdmap_opcodes"]
            .map(|key| expected[key].as_object().into_iter().flatten().map(decimal).collect());
        let counts =
            json!({"packets": expected["packets"], "bth_opcodes": bth, "rdmap_opcodes": rdmap});
        assert_eq!(summary, &counts, "{name}");
    }
}

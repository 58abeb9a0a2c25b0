//! `inspect` on InfiniBand's files.

use std::fs;

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::cluster::{Home, list};
use crate::support::places::{corpus, recording};
use crate::support::process::{Outcome, run};

fn fixture(name: &str) -> String {
    recording(&format!("ib/{name}"))
}

fn inspect(flags: &str, content: impl AsRef<[u8]>) -> Outcome {
    let home = Home::new();
    home.write("file", content);
    run(&mut home.railsight(&format!("inspect {flags} file")))
}

/// The report, and the kinds of its warnings and worse, with which the exit status must agree.
#[track_caller]
fn report(content: impl AsRef<[u8]>) -> (Value, Vec<String>) {
    let outcome = inspect("--json", content);
    let report = outcome.json();
    let alarms = list(&report["findings"]).iter().filter(|finding| finding["severity"] != "info");
    let kinds: Vec<String> =
        alarms.map(|finding| finding["kind"].as_str().unwrap().into()).collect();
    assert_eq!(outcome.code, Some((!kinds.is_empty()).into()), "{outcome:?}");
    (report, kinds)
}

#[track_caller]
fn assert_alarms(text: &str, kinds: &[&str]) {
    let (report, found) = report(text);
    assert_eq!(found, kinds, "{report:#}");
}

#[test]
fn each_format_is_named_and_gets_the_checks_that_apply() {
    let files: [(_, _, &[&str]); 9] = [
        ("ibnetdiscover.txt", "ibnetdiscover", &[]),
        ("dump_fts.txt", "dump_fts", &[]),
        ("iblinkinfo.txt", "iblinkinfo", &["link_degraded"]),
        ("iblinkinfo-line.txt", "iblinkinfo", &["link_degraded"]),
        ("iblinkinfo-no-manager.txt", "iblinkinfo", &["no_master_sm", "link_degraded"]),
        ("ibstat.txt", "ibstat", &[]),
        ("sminfo.txt", "sminfo", &[]),
        ("opensm.conf", "opensm.conf", &[]),
        ("partitions.conf", "partitions.conf", &[]),
    ];
    for (name, format, kinds) in files {
        let (report, found) = report(fixture(name));
        assert!(report["format"] == format && found == kinds, "{name}: {report:#}");
    }
    let text = inspect("", fixture("iblinkinfo.txt")).stdout;
    assert_mentions(&text, &["3 switches, 4 adapters and 8 links", "host00003[1]", "leaf0001[2]"]);
}

#[test]
fn a_total_is_no_rate_but_a_saturated_counter_is_flagged() {
    for name in ["perfquery.txt", "ibqueryerrors.txt"] {
        let text = fixture(name).replace("Could be 12X", "");
        assert_alarms(&text, &["counter_saturated"]);
        assert_alarms(&text.replace("65535", "65000"), &[]);
    }
}

#[test]
fn a_port_without_a_link_is_a_fault_only_if_it_was_needed() {
    let up = fixture("ibstat.txt");
    let lost = up.replace("Active", "Down").replace("LinkUp", "Polling");
    let unused = lost.replace("lid: 1", "lid: 0");
    assert_alarms(&format!("{up}{lost}"), &["nic_down"]);
    assert_alarms(&format!("{up}{unused}"), &[]);
    assert_alarms(&unused, &["nic_down"]);
    assert_alarms(&unused.replace("Polling", "Disabled"), &[]);
    assert_alarms(&unused.replace("layer: IB", "layer: Ethernet"), &[]);
    let waiting = up.replace("Active", "Initializing");
    assert_alarms(&waiting, &["link_not_active"]);
    assert_alarms(&waiting.replace("lid: 1", "lid: 0"), &["no_master_sm"]);
}

#[test]
fn sminfo_must_show_one_master() {
    let master = fixture("sminfo.txt");
    let other = master.replace("0x2", "0x3");
    let standby = other.replace("priority 0 state 3", "priority 9 state 2");
    assert_alarms("sminfo: iberror: failed: query\n", &["no_master_sm"]);
    assert_alarms(&master.replace("state 3", "state 1"), &["no_master_sm"]);
    assert_alarms(&format!("{master}{other}"), &["two_master_sms"]);
    assert_alarms(&format!("{master}{standby}"), &["sm_priority"]);
    assert_alarms(&standby, &[]);
}

#[test]
fn a_cut_file_gets_a_warning_and_a_bad_one_its_own_error() {
    let whole = fixture("ibnetdiscover.txt");
    assert_alarms(&whole[..whole.len() / 2], &["file_incomplete"]);
    let rules = "Default=0x7fff : ALL=full;\n";
    assert_alarms(&format!("Here it is:\n{rules}Thanks, Al\n"), &[]);
    assert_alarms(&format!("{rules}red=0x"), &["file_incomplete"]);
    for (text, error) in [
        ("sm_priority 99\n", "opensm.conf: line 1: `sm_priority` takes"),
        ("\nDefault=0x7fff : ALL=fill ;\n", "partitions.conf: line 2: `fill`"),
        ("sminfo: sm lid 3 sm gu", "sminfo: line 1"),
    ] {
        let outcome = inspect("", text);
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        assert_mentions(&outcome.stderr, &[error]);
    }
}

#[test]
fn keys_are_never_shown() {
    let conf = "m_key 0x5ec2e7\nsm_key 0x5ec2e7\npriority 15\n".to_owned();
    assert_alarms(&conf, &["config_mistake"]);
    let damaged = fixture("ibdiagnet2.db_csv").replace(",1,1,2,19,19", "");
    for (text, flags) in [(&conf, ""), (&conf, "--json"), (&damaged, ""), (&damaged, "--json")] {
        let outcome = inspect(flags, text);
        assert!(
            outcome.code == Some(1) && !format!("{outcome:?}").contains("5ec2e7"),
            "{outcome:?}"
        );
    }
}

#[test]
fn other_people_s_files_give_the_expected_facts() {
    let Some(corpus) = corpus() else { return };
    let expected = fs::read(corpus.join("expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let files = expected.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("ib/"));
    for (name, facts) in files {
        let (report, _) = report(fs::read(corpus.join(name)).unwrap());
        let (format, summary) = (report["format"].as_str().unwrap(), &report["summary"]);
        let pairs: &[_] = match format {
            "ibnetdiscover" => &[
                ("/switches", "/switches"),
                ("/links", "/links"),
                (
                    "/adapters",
                    if name.contains("ports") {
                        "/channel_adapter_ports"
                    } else {
                        "/channel_adapters"
                    },
                ),
            ],
            "iblinkinfo" => &[("/ports_up", "/port_lines_up"), ("/ports_down", "/port_lines_down")],
            "ibdiagnet2.db_csv" => &[("/rows", "/rows")],
            "dump_fts" => &[("/entries", "/entries")],
            "ibqueryerrors" => &[
                ("/nodes", "/nodes"),
                ("/ports", "/port_rows"),
                ("/aggregates", "/aggregate_rows"),
            ],
            "perfquery" => &[
                ("/ports/0/counters/transmit_data", "/ports/0/PortXmitData"),
                ("/ports/1/counters/transmit_wait", "/ports/1/PortXmitWait"),
            ],
            "ibstat" => &[
                ("/adapters", "/adapters"),
                ("/ports_active", "/ports_active"),
                ("/ports_down", "/ports_down"),
            ],
            "sminfo" => &[("/managers/0/lid", "/lid"), ("/managers/0/priority", "/priority")],
            "opensm.conf" => &[("/routing_engine", "/routing_engine")],
            _ => {
                assert_eq!(
                    json!(list(&summary["partitions"]).len()),
                    facts["definitions"],
                    "{name}"
                );
                &[]
            }
        };
        for (ours, theirs) in pairs {
            assert_eq!(
                summary.pointer(ours),
                Some(facts.pointer(theirs).unwrap()),
                "{name} {ours}"
            );
        }
    }
}

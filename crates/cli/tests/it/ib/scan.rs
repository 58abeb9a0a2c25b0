//! The read-only commands on a fabric that OpenSM manages.

use std::collections::BTreeSet;

use serde_json::Value;

use super::SMALL;
use crate::support::ibsim::{Ibsim, field, wait_for_up};
use crate::support::process::run;
use crate::support::{assert_mentions, wait_for};

fn json(fabric: &Ibsim, command: &str) -> Value {
    serde_json::from_str(&fabric.tool(&format!("railsight ib {command} --json"))).unwrap()
}

/// The nodes' records, whose order differs.
fn records(topology: &str) -> BTreeSet<&str> {
    topology.split("\n\n").map(str::trim).filter(|record| record.starts_with("vendid")).collect()
}

#[test]
fn discovery_equals_ibnetdiscovers_and_ibsim_loads_it() {
    let shape = "--radix 8 --hosts 64 --levels 3 --remove-links 6";
    let fabric = Ibsim::fat_tree(shape);
    fabric.opensm_once("host00007", "--lmc 1");
    let (ours, theirs) = (fabric.tool("railsight ib discover"), fabric.tool("ibnetdiscover"));
    assert!(records(&theirs).len() > 64);
    assert_eq!(records(&ours), records(&theirs));

    let links = json(&fabric, "links");
    let copy = Ibsim::edited(shape, "", |_| ours);
    let cables = |links: &Value| -> Vec<_> {
        let ends = links["links"].as_array().unwrap().iter().map(|link| &link["ends"]);
        ends.map(|ends| [0, 1].map(|n| (ends[n]["node_guid"].clone(), ends[n]["port"].clone())))
            .collect()
    };
    assert_eq!(cables(&json(&copy, "links")), cables(&links));
}

#[test]
fn a_trace_has_the_hops_of_ibtracert_and_the_counters_of_perfquery() {
    let counters = [
        ("SymbolErrorCounter", "symbol_errors", 777),
        ("LinkErrorRecoveryCounter", "link_recoveries", 2),
        ("LinkDownedCounter", "link_downed", 255),
        ("PortRcvErrors", "receive_errors", 404),
        ("PortRcvRemotePhysicalErrors", "remote_physical_errors", 505),
        ("PortRcvSwitchRelayErrors", "switch_relay_errors", 606),
        ("PortXmitDiscards", "transmit_discards", 707),
        ("PortXmitConstraintErrors", "transmit_constraint_errors", 8),
        ("PortRcvConstraintErrors", "receive_constraint_errors", 9),
        ("LocalLinkIntegrityErrors", "link_integrity_errors", 10),
        ("ExcessiveBufferOverrunErrors", "buffer_overruns", 11),
        ("VL15Dropped", "vl15_dropped", 1212),
        ("PortXmitWait", "transmit_wait", 131_313),
    ];
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.opensm_once("host00000", "");
    let trace = || json(&fabric, "trace host00001 host00014");
    let before = trace();
    let (from, to) = (&before["from"]["lid"], &before["lid"]);
    let theirs = fabric.tool(&format!("ibtracert {from} {to}"));
    let exits = theirs.lines().filter_map(|line| line.strip_prefix('[')?.split_once(']'));
    let hops = before["hops"].as_array().unwrap();
    let ours: Vec<_> = hops.iter().map(|hop| hop["from"]["port"].to_string()).collect();
    assert_eq!(ours, exits.map(|(port, _)| port).collect::<Vec<_>>());

    // No MAD of ours crosses the cable of the first host, apart from those for that host.
    let end = &hops[0]["to"];
    let set = |what: &str, value: u64| {
        fabric.console(&format!("PerformanceSet {}[{}] {what}={value}", end["name"], end["port"]));
    };
    set("PortCountersExtended.PortRcvData", 1 << 40);
    for (name, _, value) in counters {
        set(&format!("PortCounters.{name}"), value);
    }
    let perfquery =
        |flags| fabric.tool(&format!("perfquery {flags} {} {}", end["lid"], end["port"]));
    wait_for("the last counter", || perfquery(""), |text| text.contains("131313"));
    let (after, theirs) = (trace(), perfquery(""));
    let end = &after["hops"][0]["to"];
    for (name, ours, value) in counters {
        assert_eq!(field(&theirs, name), value.to_string());
        assert_eq!(end["counters"][ours], value, "{ours}");
    }
    assert_eq!(end["saturated"], serde_json::json!(["link_downed"]));
    let later: u64 = field(&perfquery("-x"), "PortRcvData").parse().unwrap();
    assert!((1 << 40..=later).contains(&end["counters"]["receive_data"].as_u64().unwrap()));
    let text = fabric.tool(&format!("railsight ib trace {from} {to}"));
    assert_mentions(&text, &["symbol_errors 777", "link_downed 255+", "arrives after 4 hops"]);
}

#[test]
fn a_trace_says_where_a_route_breaks_live_and_from_files() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.opensm_once("host00000", "");
    let trace = json(&fabric, "trace host00001 host00014");
    let exit = &trace["hops"][2]["from"];
    let (name, port) = (exit["name"].as_str().unwrap(), &exit["port"]);
    fabric.write("tables", &fabric.tool("dump_fts"));
    fabric.console(&format!("Unlink \"{name}\"[{port}]"));
    let links = || json(&fabric, "links")["links"].as_array().unwrap().len();
    wait_for("the link to go", links, |&links| links == 31);
    fabric.write("topology", &fabric.tool("ibnetdiscover"));
    for source in ["", "--topology topology --tables tables"] {
        let line = format!("railsight ib trace host00001 host00014 {source}");
        let outcome = run(&mut fabric.command("", &line));
        assert_eq!(outcome.code, Some(1), "{outcome:#?}");
        assert_mentions(&outcome.stdout, &[&format!("by {name}[{port}], which has no link")]);
    }
}

#[test]
fn lists_show_hosts_switches_and_managers_by_their_mapped_names() {
    let fabric = Ibsim::fat_tree(SMALL);
    let master = fabric.opensm("spine0001", "-p 7");
    wait_for_up(&master, 1);
    let managers = json(&fabric, "managers");
    let manager = &managers["managers"][0];
    assert!(manager["kind"] == "switch" && manager["state"] == "master", "{managers:#}");
    assert!(manager["priority"] == 7 && managers["managers"][1].is_null(), "{managers:#}");

    let guid = manager["node_guid"].as_str().unwrap().trim_start_matches("0x");
    fabric.write("names", &format!("# Core\n0x{guid} \"core, rack 9\"\n"));
    for list in ["managers", "switches", "links"] {
        let text = fabric.tool(&format!("railsight ib {list} --node-name-map names"));
        assert!(text.contains("core, rack 9") && !text.contains("spine0001"), "{text}");
    }
    let hosts = json(&fabric, "hosts");
    assert_eq!(hosts["hosts"].as_array().unwrap().len(), 16);
    let host = &hosts["hosts"][5];
    assert!(host["peer"]["name"] == "leaf0001" && host["state"] == "active", "{host:#}");
}

#[test]
fn a_silent_node_and_a_cut_off_file_are_reported() {
    let fabric = Ibsim::fat_tree(SMALL);
    let whole = fabric.tool("ibnetdiscover");
    fabric.write("cut", &whole[..whole.len() / 2]);
    let outcome = run(&mut fabric.command("", "railsight ib switches --topology cut"));
    assert_mentions(&outcome.stderr, &["warning: cut is incomplete"]);

    fabric.console(r#"Error "host00009"[1] 100"#);
    let discover = || run(&mut fabric.command("", "railsight ib discover"));
    wait_for("a dead end", || discover().code, |&code| code == Some(1));
    assert_mentions(&discover().stderr, &["cabled to leaf0002[2]", "does not answer"]);
}

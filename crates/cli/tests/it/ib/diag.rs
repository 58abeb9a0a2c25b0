//! `ib diag` and `ib what-if` on fabrics that OpenSM manages.

use serde_json::{Value, json};

use super::SMALL;
use crate::support::ibsim::{Ibsim, wait_for_up};
use crate::support::process::{Daemon, run};
use crate::support::{assert_mentions, wait_for};

fn managed(fabric: &Ibsim, flags: &str) -> Daemon {
    let manager = fabric.opensm("host00001", flags);
    wait_for_up(&manager, 1);
    manager
}

/// The exit code and the report.
#[track_caller]
fn ib(fabric: &Ibsim, line: &str) -> (i32, Value) {
    let outcome = run(&mut fabric.command("", &format!("railsight --json ib {line}")));
    (outcome.code.unwrap(), outcome.json())
}

fn alarms(report: &Value) -> Vec<&Value> {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().filter(|finding| finding["severity"] != "info").collect()
}

fn kinds(report: &Value) -> Vec<&str> {
    alarms(report).iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_alarms((code, report): (i32, Value), expected: &[&str], phrases: &[&str]) {
    assert_eq!(kinds(&report), expected, "{report:#}");
    assert_eq!(code, i32::from(!expected.is_empty()));
    assert_mentions(&json!(alarms(&report)).to_string(), phrases);
}

fn diag(fabric: &Ibsim, flags: &str) -> (i32, Value) {
    ib(fabric, &format!("diag --interval 10ms {flags}"))
}

/// ibsim takes console commands in its own time, and so perhaps in the middle of a scan.
#[track_caller]
fn wait_for_alarms(fabric: &Ibsim, flags: &str, expected: &[&str], phrases: &[&str]) {
    let is_it = |(_, report): &(i32, Value)| {
        let said = json!(alarms(report)).to_string();
        kinds(report) == expected && phrases.iter().all(|phrase| said.contains(phrase))
    };
    let what = format!("{expected:?} with {phrases:?}");
    assert_alarms(wait_for(&what, || diag(fabric, flags), is_it), expected, phrases);
}

#[test]
fn healthy_fabrics_give_no_warning_live_or_from_files() {
    for (shape, engine) in [
        (SMALL, "minhop"),
        ("--radix 8 --hosts 32 --rails 4", "ftree"),
        ("--radix 8 --hosts 64 --levels 3", "ftree"),
    ] {
        let fabric = Ibsim::fat_tree(shape);
        let manager = fabric.opensm("leaf0001", &format!("-R {engine}"));
        wait_for_up(&manager, 1);
        let (code, report) = diag(&fabric, "");
        assert_eq!(report["findings"][0]["kind"], "no_standby_sm", "{report:#}");
        assert_eq!((code, &report["unchecked"]), (0, &json!([])), "{report:#}");
        fabric.write("topology", &fabric.tool("ibnetdiscover"));
        fabric.write("tables", &fabric.tool("dump_fts"));
        assert_alarms(diag(&fabric, "--topology topology --tables tables"), &[], &[]);
        let text = fabric.tool("railsight ib diag --topology topology");
        assert_mentions(&text, &["No findings", "Not checked", "routes: needs"]);
    }
}

#[test]
fn a_narrow_or_slow_cable_is_found_and_can_be_left_out() {
    for rate in ["1xHDR", "4xEDR", "4xQDR"] {
        let slow = |net: String| {
            [r#""host00005"[1]"#, r#""leaf0001"[2]"#].iter().fold(net, |net, end| {
                net.replace(&format!("{end} # lid 0 4xHDR"), &format!("{end} # lid 0 {rate}"))
            })
        };
        let fabric = Ibsim::edited(SMALL, "", slow);
        let _manager = managed(&fabric, "");
        let summary = format!("leaf0001[2] ↔ host00005[1] runs at {rate} instead of 4xHDR");
        assert_alarms(diag(&fabric, "--save-known known"), &["link_degraded"], &[&summary]);
        let (code, report) = diag(&fabric, "--known known");
        assert_eq!((code, &report["findings"], &report["known"]), (0, &json!([]), &json!(2)));
    }
}

#[test]
fn errors_are_found_while_they_rise_and_when_their_counter_is_full() {
    let fabric = Ibsim::fat_tree(SMALL);
    let _manager = managed(&fabric, "");
    let set = |errors: u32| {
        let counter = "PortCounters.SymbolErrorCounter";
        fabric.console(&format!(r#"PerformanceSet "leaf0002"[6] {counter}={errors}"#));
    };
    let mut errors = 0;
    let seen = std::thread::scope(|scope| {
        let scan = scope.spawn(|| ib(&fabric, "diag --interval 2s"));
        let add_errors = || {
            errors += 20;
            set(errors);
        };
        wait_for("the scan", add_errors, |()| scan.is_finished());
        scan.join().unwrap()
    });
    assert_alarms(seen, &["symbol_errors"], &["leaf0002[6] ↔ spine0000[6]"]);
    wait_for_alarms(&fabric, "", &[], &[]);
    set(65535);
    wait_for_alarms(&fabric, "", &["counter_saturated"], &["leaf0002[6]"]);
}

#[test]
fn no_manager_is_one_finding_and_equal_priorities_another() {
    let fabric = Ibsim::fat_tree(SMALL);
    assert_alarms(diag(&fabric, ""), &["no_master_sm"], &["32 links not active"]);
    let _master = managed(&fabric, "");
    let _standby = fabric.opensm("host00009", "");
    wait_for_alarms(&fabric, "", &["sm_priority"], &["equal priorities", "host00009"]);
}

#[test]
fn minhop_on_a_ring_is_a_credit_loop_and_on_three_levels_unbalanced() {
    for (shape, kind) in [
        ("--radix 8 --hosts 24 --ring", "credit_loop"),
        ("--radix 8 --hosts 64 --levels 3", "routes_unbalanced"),
    ] {
        let fabric = Ibsim::fat_tree(shape);
        let _manager = managed(&fabric, "-R minhop");
        assert_alarms(diag(&fabric, ""), &[kind], &[]);
    }
}

#[test]
fn a_cable_that_nobody_routes_round_leaves_pairs_unreachable() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.opensm_once("host00001", "");
    fabric.console(r#"Unlink "leaf0002"[6]"#);
    wait_for_alarms(
        &fabric,
        "",
        &["no_master_sm", "unreachable"],
        &["leaf0002 sends it to port 6"],
    );
    let pairs = format!("{} of 240 pairs", fabric.check_routes()["unreachable_pairs"]);
    assert_mentions(&diag(&fabric, "").1.to_string(), &[&pairs]);
}

#[test]
fn a_lost_cable_shows_against_a_baseline() {
    let fabric = Ibsim::fat_tree(SMALL);
    let _manager = managed(&fabric, "");
    fabric.write("saved", &fabric.tool("ibnetdiscover"));
    assert_alarms(diag(&fabric, "--baseline saved"), &[], &[]);
    fabric.console(r#"Unlink "leaf0002"[6]"#);
    let lost = ["leaf0002[6] ↔ spine0000[6] is down"];
    wait_for_alarms(&fabric, "--baseline saved", &["topology_changed"], &lost);
}

#[test]
fn a_silent_switch_or_cable_is_one_finding_which_a_baseline_names() {
    let fabric = Ibsim::fat_tree(SMALL);
    let _manager = managed(&fabric, "-s 0");
    fabric.write("saved", &fabric.tool("ibnetdiscover"));
    fabric.console(r#"Error "leaf0003" 100"#);
    wait_for_alarms(&fabric, "", &["node_unresponsive"], &["spine0000[7]", "spine0001[8]"]);
    let named = ["leaf0003 does not answer"];
    assert_alarms(diag(&fabric, "--baseline saved"), &["node_unresponsive"], &named);
    fabric.console(r#"Error "leaf0003" 0"#);
    fabric.console(r#"Error "leaf0003"[5] 100"#);
    let dead = "leaf0003[5] ↔ spine0000[7] is up, but nothing";
    wait_for_alarms(&fabric, "--baseline saved", &["node_unresponsive"], &[dead]);
}

#[test]
fn a_duplicate_guid_names_both_places() {
    let twin =
        |net: String| net.replace("caguid=0x200000000100012\n", "caguid=0x200000000100004\n");
    let fabric = Ibsim::edited(SMALL, "-I", twin);
    let (_, report) = diag(&fabric, "");
    assert_eq!(kinds(&report), ["duplicate_guid", "no_master_sm"], "{report:#}");
    assert_mentions(&alarms(&report)[0].to_string(), &["leaf0000[3]", "leaf0002[2]"]);
}

#[test]
fn a_partition_beside_a_full_default_one_isolates_nothing() {
    let fabric = Ibsim::fat_tree(SMALL);
    let tenant = "red=0x2, defmember=full : 0x200000000100005, 0x200000000100007;";
    fabric.write("partitions", &format!("Default=0x7fff : ALL=full;\n{tenant}\n"));
    let _manager = managed(&fabric, "-P partitions");
    let seen = diag(&fabric, "");
    assert_eq!(seen.1["partitions"][0]["full"], json!(["host00002[1]", "host00003[1]"]));
    assert_alarms(seen, &["partition_mistake"], &["isolate nothing"]);
    assert_alarms(diag(&fabric, "--partitions partitions"), &["partition_mistake"], &["on line 2"]);
}

#[test]
fn the_manager_s_files_are_checked_and_held_against_the_fabric() {
    let fabric = Ibsim::fat_tree(SMALL);
    let tenant = "red=0x2 : 0x200000000100005=both, 0x200000000100007, 0xdead, SELF=full;";
    let rules = format!("Default=0x7fff : ALL, SELF=full;\n{tenant}\n");
    fabric.write("rules", &rules);
    let _manager = managed(&fabric, "-P rules");
    let seen = diag(&fabric, "--partitions rules");
    assert_mentions(&seen.1.to_string(), &["lacks 1 member", "dead in red"]);
    assert_alarms(seen, &[], &[]);

    let edited = |text: &str| {
        fabric.write("edited", text);
        diag(&fabric, "--partitions edited")
    };
    let (mistake, unread) = (["partition_mistake"], "host00004[1] (at leaf0001[1]) lacks 0x0002");
    assert_alarms(edited(&rules.replace("0xdead", "0x200000000100009")), &mistake, &[unread]);
    let of_node = "is host00004, whose ports are 0x0200000000100009";
    assert_alarms(edited(&rules.replace("0xdead", "0x200000000100008")), &mistake, &[of_node]);
    assert_alarms(edited(&rules[..60]), &["file_incomplete"], &["line 2"]);
    fabric.write("options", "lmc 0\npriority 15\n");
    assert_alarms(diag(&fabric, "--config options"), &["config_mistake"], &["sm_priority"]);
}

#[test]
fn two_masters_are_one_finding() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.write("options", "ignore_other_sm TRUE\n");
    let _first = managed(&fabric, "-F options -s 0");
    let second = fabric.opensm("host00009", "-F options -s 0");
    wait_for_up(&second, 1);
    wait_for_alarms(&fabric, "", &["two_master_sms"], &["host00001", "host00009"]);
}

#[test]
fn a_full_counter_and_a_shared_lid_are_one_finding_each() {
    let fabric = Ibsim::fat_tree(SMALL);
    let _manager = managed(&fabric, "-s 0");
    fabric.console(r#"PerformanceSet "host00005"[1] PortCounters.LinkDownedCounter=255"#);
    wait_for_alarms(&fabric, "", &["counter_saturated"], &["host00005[1]: 255 link failures"]);
    fabric.console(r#"PerformanceSet "host00005"[1] PortCounters.LinkDownedCounter=0"#);
    fabric.console(r#"Baselid "host00006"[1] 1"#);
    wait_for_alarms(&fabric, "", &["bad_lid"], &["host00001[1]", "host00006[1]"]);
}

#[test]
fn a_host_on_the_wrong_rail_is_one_finding() {
    let swap = |net: String| {
        let [one, other] = [r#""host00002-r1""#, r#""host00002-r3""#];
        net.replace(one, "\0").replace(other, one).replace('\0', other)
    };
    let fabric = Ibsim::edited("--radix 8 --hosts 32 --rails 4", "", swap);
    let manager = fabric.opensm("leaf0001", "");
    wait_for_up(&manager, 1);
    assert_alarms(diag(&fabric, ""), &["rail_miscabled"], &["leaf0001[3] ↔ host00002-r3"]);
}

#[test]
fn what_if_starts_from_the_real_tables_or_from_a_file_without_lids() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.write("bare", &fabric.tool("ibnetdiscover"));
    fabric.opensm_once("host00001", "-R ftree");
    for (source, is_real) in [("", true), ("--topology bare", false)] {
        let (code, report) = ib(&fabric, &format!("what-if {source} --remove spine0001"));
        let loads = ["before", "after"].map(|when| report[when]["worst_link_load"].clone());
        assert_eq!((code, json!(loads)), (0, json!([12, 24])), "{report:#}");
        assert_eq!(report["from_real_tables"], is_real);
        let (code, report) =
            ib(&fabric, &format!("what-if {source} --remove leaf0001:2 spine0001"));
        assert_eq!((code, &report["cut_off"]), (1, &json!(["host00005[1]"])));
    }
    let unknown = run(&mut fabric.command("", "railsight ib what-if --remove spine001"));
    assert_eq!(unknown.code, Some(2));
    assert_mentions(&unknown.stderr, &["no switch `spine001`", "spine0001"]);
}

//! One manager on a fabric of its own.

use nix::sys::signal::Signal;

use super::{SMALL, assert_sound, lids};
use crate::support::cluster::Cluster;
use crate::support::ibsim::{Ibsim, field, wait_for_up};
use crate::support::process::{Daemon, run, sh};
use crate::support::{assert_mentions, wait_for};

#[test]
fn intact_trees_come_up_without_shift_contention() {
    for shape in [
        "--radix 12 --hosts 72",
        "--radix 8 --hosts 64 --levels 3",
        "--radix 8 --hosts 32 --rails 4",
    ] {
        let fabric = Ibsim::fat_tree(shape);
        let outcome = fabric.sm_once("leaf0001", "");
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
        assert_mentions(&outcome.stderr, &["routed by ftree", "SUBNET UP"]);
        assert_eq!(assert_sound(&fabric)["shift_contention"]["worst"], 1, "{shape}");
    }
}

#[test]
fn auto_makes_no_credit_loop_on_a_ring_where_minhop_does_and_says_so() {
    let fabric = Ibsim::fat_tree("--radix 8 --hosts 24 --ring");
    let outcome = fabric.sm_once("host00000", "--routing-engine minhop");
    assert_eq!(outcome.code, Some(1), "{outcome:#?}");
    assert_mentions(&outcome.stderr, &["credit loop"]);
    assert_eq!(fabric.check_routes()["credit_loop"], true);
    assert_eq!(fabric.sm_once("host00000", "").code, Some(0));
    assert_sound(&fabric);
}

#[test]
fn a_lost_link_is_repaired_and_used_again_when_it_returns() {
    let fabric = Ibsim::fat_tree(SMALL);
    let mut manager = fabric.sm("host00005", "--hold-down 300ms --listen 127.0.0.1:0");
    wait_for_up(&manager, 1);
    let tables = fabric.tool("dump_fts -n");
    assert_mentions(&fabric.tool("sminfo"), &["0x20000000010000b", "SMINFO_MASTER"]);
    assert_mentions(&fabric.tool("ibtracert 1 16"), &["host00015"]);

    let before = fabric.mads();
    fabric.console(r#"Unlink "leaf0002"[6]"#);
    wait_for_up(&manager, 2);
    // A discovery alone takes 147.
    assert!(fabric.mads() - before < 100, "{}", fabric.mads() - before);
    assert_eq!(assert_sound(&fabric)["links"], 30);
    fabric.console(r#"ReLink "leaf0002"[6]"#);
    wait_for_up(&manager, 3);
    assert_eq!(fabric.tool("dump_fts -n"), tables);
    assert_mentions(&manager.log(), &["link lost: ", "leaf0002[6]", "link back in use"]);

    let address = manager.line_after("metrics on http://");
    let metrics = sh(&format!("curl -sS http://{address}"));
    assert_mentions(&metrics, &[r#"state="master"} 1"#, "railsight_sm_routes_moved_total"]);
    manager.signal(Signal::SIGTERM);
    assert_eq!(manager.exit_code(), Some(0));
}

#[test]
fn what_it_does_appears_among_a_servers_events() {
    let (cluster, fabric) = (Cluster::start(""), Ibsim::fat_tree(SMALL));
    let mut command =
        fabric.command("host00000", &format!("railsight sm --server http://{}", cluster.address));
    let manager = Daemon::start(command.env("RAILSIGHT_TOKEN", cluster.token("agent-token")));
    wait_for_up(&manager, 1);
    fabric.console(r#"Unlink "leaf0001"[5]"#);
    let events = || cluster.json("events").to_string();
    wait_for("the events", events, |events| {
        events.contains("link_lost")
            && events.contains("leaf0001[5]")
            && events.matches("subnet_up").count() == 2
    });
}

#[test]
fn a_dead_node_and_a_duplicate_guid_are_reported_and_the_rest_comes_up() {
    let twin =
        |net: String| net.replace("caguid=0x200000000100012\n", "caguid=0x200000000100004\n");
    let fabric = Ibsim::edited(SMALL, "-I", twin);
    fabric.console(r#"Error "host00014"[1] 100"#);
    wait_for(
        "the fault",
        || run(&mut fabric.command("", "smpquery -D nodeinfo 0,1,5,7,3")).code,
        |code| *code != Some(0),
    );
    let outcome = fabric.sm_once("host00000", "");
    assert_eq!(outcome.code, Some(1), "{outcome:#?}");
    let problems = [
        "behind leaf0003[3]",
        "does not answer",
        "duplicate GUID, 0x0200000000100005",
        "14 adapter ports",
    ];
    assert_mentions(&outcome.stderr, &problems);
    assert_mentions(&fabric.tool("ibtracert 1 14"), &["host00015"]);
}

#[test]
fn lids_come_from_opensms_cache_and_survive_a_power_cut() {
    let first = Ibsim::fat_tree(SMALL);
    first.write("opensm/guid2lid", "0x0200000000100007 0x0064 0x0067\n\n");
    assert_eq!(first.sm_once("host00000", "--lmc 2").code, Some(0));
    assert_eq!(lids(&first)["0x0200000000100007"], 100);
    assert_mentions(&first.tool("ibtracert 4 103"), &["host00003"]);

    let second = Ibsim::fat_tree(SMALL);
    second.write("host00009/guid2lid", &first.read("host00000/guid2lid"));
    assert_eq!(second.sm_once("host00009", "--lmc 2").code, Some(0));
    assert_eq!(lids(&second), lids(&first));
}

#[test]
fn partitions_are_reloaded_on_sighup_and_a_bad_file_changes_nothing() {
    let fabric = Ibsim::fat_tree(SMALL);
    let tenant =
        "Default=0x7fff, ipoib: ALL=limited, SELF=full;\ntenant=0x0123: 0x0200000000100003=full;\n";
    fabric.write("partitions.conf", tenant);
    let manager = fabric.sm("host00000", "--partitions partitions.conf");
    wait_for_up(&manager, 1);
    let tables =
        || ["0,1,2", "0,1 2"].map(|port| fabric.tool(&format!("smpquery -D pkeys {port}")));
    tables().iter().for_each(|table| assert_mentions(table, &["0x7fff 0x8123 0x0000"]));

    let before = tables();
    fabric.write("partitions.conf", &tenant.replace("03=full", "03=fill"));
    manager.signal(Signal::SIGHUP);
    assert_mentions(&manager.line_after("line 2"), &["fill"]);
    assert_eq!(tables(), before);

    fabric.write("partitions.conf", &tenant.replace("0x0123", "0x0456"));
    manager.signal(Signal::SIGHUP);
    wait_for_up(&manager, 2);
    tables().iter().for_each(|table| assert_mentions(table, &["0x7fff 0x0000 0x8456"]));
}

#[test]
fn opensm_conf_sets_the_fabric_and_what_is_ignored_is_listed() {
    let fabric = Ibsim::fat_tree(SMALL);
    let options = "subnet_prefix 0xfec0000000000007\npacket_life_time 0x0c\nleaf_head_of_queue_lifetime 0x0a\n\
                   max_op_vls 2\nqos TRUE\nqos_sl2vl 0,1,1,0,15,15,15,15,15,15,15,15,15,15,15,15\n\
                   qos_vlarb_high 1:200\nqos_vlarb_low 0:64\nperfmgr TRUE\n";
    fabric.write("opensm.conf", options);
    let outcome = fabric.sm_once("host00000", "--config opensm.conf");
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");
    assert_mentions(&outcome.stderr, &["ignor", "perfmgr"]);
    let (host, leaf) =
        (fabric.tool("smpquery -D portinfo 0,1,3 1"), fabric.tool("smpquery -D portinfo 0,1 3"));
    assert_eq!(
        [field(&host, "GidPrefix"), field(&host, "OperVLs")],
        ["0xfec0000000000007", "VL0-1"]
    );
    assert_eq!(field(&leaf, "HoqLife"), "10");
    assert_eq!(field(&fabric.tool("smpquery -D switchinfo 0,1"), "LifeTime"), "12");
    assert_eq!(fabric.tool("smpquery -D sl2vl 0,1 6").matches("| 0| 1| 1| 0|15|").count(), 9);
    assert_mentions(&fabric.tool("smpquery -D vlarb 0,1 6"), &["|0x40|", "|0xC8|"]);
}

#[test]
fn a_dry_run_prints_its_writes_and_leaves_the_fabric_down() {
    let fabric = Ibsim::fat_tree(SMALL);
    let printed = fabric.tool("railsight sm --dry-run");
    assert_mentions(
        &printed,
        &["host00003[1]: state Initialize -> Active, LID 0 -> 4", "LinearForwardingTable"],
    );
    assert!(!fabric.tool("iblinkinfo").contains("Active"));
    assert!(lids(&fabric).values().all(|&lid| lid == 0));
}

#[test]
fn opensm_loads_the_tables_of_ib_route() {
    let fabric = Ibsim::fat_tree("--radix 12 --hosts 72 --remove-links 5");
    fabric.opensm_once("host00000", "");
    let by_opensm = assert_sound(&fabric);
    fabric.tool("railsight ib route --topology topology --output ours");
    fabric.opensm_once("host00000", "-R file -U ours");
    let by_us = assert_sound(&fabric);
    let busiest = |verdict: &serde_json::Value| verdict["routes_per_link"]["max"].as_u64();
    assert!(busiest(&by_us) < busiest(&by_opensm), "{by_us:#} against {by_opensm:#}");

    let entries = |dump: &str| {
        let by_switch = dump.split("Unicast lids").skip(1).map(|table| {
            let routes = table
                .lines()
                .filter(|line| line.starts_with("0x"))
                .map(|line| line[..10].to_owned());
            (table.split_once("guid").unwrap().1[..20].to_owned(), routes.collect::<Vec<_>>())
        });
        by_switch.collect::<std::collections::BTreeMap<_, _>>()
    };
    assert_eq!(entries(&fabric.read("tables")), entries(&fabric.read("ours")));
}

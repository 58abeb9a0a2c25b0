//! Two managers, with OpenSM in either role.

use nix::sys::signal::Signal;

use super::{SMALL, assert_sound, lids};
use crate::support::ibsim::{Ibsim, wait_for_up};
use crate::support::process::run;
use crate::support::{assert_mentions, wait_for};

/// Directed routes from the first host to the next two.
const SECOND: &str = "0,1,2";
const THIRD: &str = "0,1,3";
const EAGER: &str = "sminfo_polling_timeout 300\npolling_retry_number 3\n";

#[track_caller]
fn wait_for_state(fabric: &Ibsim, route: &str, state: &str) {
    let ask = || run(&mut fabric.command("", &format!("sminfo -D {route}"))).stdout;
    wait_for(state, ask, |answer| answer.contains(state));
}

#[test]
fn our_standby_follows_a_killed_master_of_either_kind_and_changes_no_route() {
    for theirs in [false, true] {
        let fabric = Ibsim::fat_tree(SMALL);
        let mut master = if theirs {
            fabric.opensm("host00001", "-p 9")
        } else {
            fabric.sm("host00001", "--priority 9")
        };
        wait_for_up(&master, 1);
        let standby = fabric.sm("host00002", "--priority 3");
        wait_for_state(&fabric, THIRD, "SMINFO_STANDBY");
        let (before, tables) = (lids(&fabric), fabric.tool("dump_fts -n"));
        master.kill();
        wait_for_up(&standby, 1);
        assert_mentions(&standby.log(), &["has ended"]);
        assert_mentions(&fabric.tool("sminfo"), &["0x200000000100005", "SMINFO_MASTER"]);
        assert_eq!((lids(&fabric), fabric.tool("dump_fts -n")), (before, tables));
    }
}

#[test]
fn opensm_stands_by_for_us_and_follows() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.write("opensm.conf", EAGER);
    let mut master = fabric.sm("host00001", "--priority 9");
    wait_for_up(&master, 1);
    let standby = fabric.opensm("host00002", "-p 3 -F opensm.conf");
    master.line_after("priority 3) is standby");
    let before = lids(&fabric);
    assert!(!standby.log().contains("MASTER"));
    master.signal(Signal::SIGTERM);
    assert_eq!(master.exit_code(), Some(0));
    wait_for_up(&standby, 1);
    assert_eq!(lids(&fabric), before);
}

#[test]
fn the_subnet_is_handed_to_the_higher_priority_in_both_directions() {
    let fabric = Ibsim::fat_tree(SMALL);
    let mut low = fabric.opensm("host00001", "-p 1");
    wait_for_up(&low, 1);
    let ours = fabric.sm("host00002", "--priority 5");
    wait_for_up(&ours, 1);
    wait_for_state(&fabric, SECOND, "SMINFO_STANDBY");
    assert_mentions(&fabric.tool("sminfo"), &["0x200000000100005", "SMINFO_MASTER"]);
    low.kill();

    let high = fabric.opensm("host00009", "-p 14");
    ours.line_after("handed over to");
    wait_for_state(&fabric, THIRD, "SMINFO_STANDBY");
    wait_for_up(&high, 1);
    assert_mentions(&fabric.tool("sminfo"), &["0x200000000100013", "SMINFO_MASTER"]);
}

#[test]
fn a_refused_takeover_leaves_opensm_master() {
    let fabric = Ibsim::fat_tree("--radix 24 --hosts 288");
    fabric.write("keys", "Default=0x7fff: ALL=full; a=5: ALL=full;");
    let master = fabric.opensm("host00200", "-p 1 -P keys");
    wait_for_up(&master, 1);
    for _ in 0..8 {
        assert_eq!(fabric.sm_once("host00001", "--priority 9").code, Some(2));
    }
    assert_mentions(&fabric.tool("sminfo"), &["SMINFO_MASTER"]);
    assert!(!master.log().contains("STANDBY"), "{}", master.log());
}

#[test]
fn without_a_priority_it_stays_out_although_its_guid_is_lower() {
    let fabric = Ibsim::fat_tree(SMALL);
    let master = fabric.opensm("host00002", "");
    wait_for_up(&master, 1);
    let once = fabric.sm_once("host00001", "");
    assert_eq!(once.code, Some(1), "{once:#?}");
    let bystander = fabric.sm("host00001", "");
    assert_mentions(&bystander.line_after("NOT ACTIVE"), &["host00002", "--priority"]);
    wait_for_state(&fabric, SECOND, "SMINFO_NOTACT");
    assert_mentions(&fabric.tool("sminfo"), &["0x200000000100005", "SMINFO_MASTER"]);
}

#[test]
fn of_two_masters_after_a_partition_the_higher_stays_whichever_is_opensm() {
    for (ours, theirs, winner) in [(9, 3, "0x200000000100003"), (3, 9, "0x200000000100011")] {
        let fabric = Ibsim::fat_tree(SMALL);
        let uplinks = |verb: &str| {
            (5..=8).for_each(|port| fabric.console(&format!(r#"{verb} "leaf0000"[{port}]"#)))
        };
        uplinks("Unlink");
        wait_for("the partition", || lids(&fabric).len(), |&ports| ports == 5);
        let (ours, theirs) = (
            fabric.sm("host00001", &format!("--priority {ours}")),
            fabric.opensm("host00008", &format!("-p {theirs}")),
        );
        wait_for_up(&ours, 1);
        wait_for_up(&theirs, 1);
        uplinks("ReLink");
        let settled = || {
            (
                run(&mut fabric.command("host00012", "sminfo")).stdout,
                run(&mut fabric.command("", "sminfo")).stdout,
                fabric.tool("iblinkinfo"),
            )
        };
        wait_for("one master", settled, |(far, near, links)| {
            far.contains(winner)
                && near.contains(winner)
                && !links.contains("Initialize")
                && !links.contains("Armed")
        });
        assert_sound(&fabric);
    }
}

//! Two machines with no flags but the server's address, whose addresses change under them.

use std::process::Command;

use serde_json::Value;

use crate::support::cluster::{Home, list};
use crate::support::process::{Daemon, run, sh};
use crate::support::{vm, wait_for};

#[test]
fn probes_follow_gids_through_a_vlan_and_ipv6() {
    vm::inside("-n 2 -r 2", || {
        let (home, node) = (Home::new(), vm::node().unwrap());
        let _running = Daemon::start(&mut railsight(
            &home,
            if node == 1 { "up --listen 0.0.0.0" } else { "agent" },
        ));
        wait_for_rail_1(&home, node, "", "10.77.1.");

        // The new GID is made before the old one goes, so it has another index.
        sh(&format!(
            "ip link add link n{node}r1 name n{node}r1.7 up type vlan id 7
             ip address add 10.78.7.{node}/24 dev n{node}r1.7; ip -4 address flush dev n{node}r1"
        ));
        wait_for_rail_1(&home, node, ".7", "10.78.7.");

        sh(&format!(
            "ip address add fd77::{node}/64 dev n{node}r1 nodad; ip link delete n{node}r1.7"
        ));
        wait_for_rail_1(&home, node, "", "fd77::");

        super::umad::long_messages_pass_through_the_kernel_both_ways(node);
    });
}

fn railsight(home: &Home, arguments: &str) -> Command {
    let mut command = home.railsight(arguments);
    command.env("RAILSIGHT_TOKEN", "shared-secret").env("RAILSIGHT_SERVER", "10.77.0.1");
    command
}

/// Until this node's probes to the other's rail 1 are answered at an address with `prefix`.
fn wait_for_rail_1(home: &Home, node: usize, vlan: &str, prefix: &str) {
    let peer = 3 - node;
    let is_ours = |path: &&Value| {
        path["target_interface"] == format!("n{peer}r1{vlan}")
            && path["target_ip"] == format!("{prefix}{peer}")
            && path["source_ip"] == format!("{prefix}{node}")
            && path["transport"] == "roce_v2"
            && path["state"] == "ok"
    };
    let measured_at = || {
        let paths: Value =
            serde_json::from_str(&run(&mut railsight(home, "paths --json")).stdout).ok()?;
        list(&paths["paths"]).iter().find(is_ours)?["measured_at"]
            .as_str()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    // The first result may still be from the old address.
    let first = wait_for(prefix, measured_at, Option::is_some).unwrap();
    wait_for("later results", measured_at, |&at| {
        at > Some(first + std::time::Duration::from_secs(4))
    });
    sh(&format!("barrier '{prefix}'"));
}

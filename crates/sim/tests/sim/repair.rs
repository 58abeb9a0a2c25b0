//! Keeping a running subnet right.

use std::time::Duration;

use railsight_model::Lid;
use railsight_model::ib::PortId;
use railsight_sim::shapes::{self, Dice};
use railsight_subnet::manager::{Brief, Order};
use railsight_wire::mad::{Address, AttributeId, DirectedRoute, Mad, MadPort, Method};

use crate::support::{Lab, seconds, small_tree, three_levels};

/// Fails the test if any single write leaves a forwarding loop or a credit loop behind.
fn forbid_loops(lab: &Lab) {
    lab.on_table_write(|hardware, write| {
        assert_eq!(write.lids().find_map(|lid| hardware.forwarding_loop(lid)), None);
        let verification =
            railsight_routing::verify(&hardware.topology(), &hardware.tables()).unwrap();
        assert_eq!(verification.credit_loop, None);
    });
}

fn routes(lab: &Lab, hosts: usize) -> Vec<Vec<PortId>> {
    let pairs = (0..hosts).flat_map(|from| (0..hosts).map(move |to| (from, to)));
    pairs.map(|(from, to)| lab.trace(lab.host(from), lab.lid(lab.host(to))).unwrap()).collect()
}

#[test]
fn a_lost_link_is_repaired_at_once_without_rediscovery_and_only_its_routes_move() {
    let lab = Lab::new(three_levels());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let (before, near) = (routes(&lab, 36), lab.port("leaf0007", 5));
    let ends = [near, lab.plan[near].peer().unwrap()];
    forbid_loops(&lab);
    lab.reset_counts();
    assert!(manager.after(|| lab.unlink(near)) < Duration::from_millis(50));
    lab.assert_sound(lab.plan.links().count() - 1);
    assert_eq!(lab.counts().of(Method::GET, AttributeId::NODE_INFO), 0);
    for (old, new) in before.iter().zip(routes(&lab, 36)) {
        assert_eq!(
            *old != new,
            old.iter().any(|port| ends.contains(port)),
            "{old:?} became {new:?}"
        );
    }
}

#[test]
fn a_light_sweep_finds_what_no_trap_told() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    lab.change_faults(|faults| faults.suppress_traps = true);
    assert!(manager.after(|| lab.unlink(lab.port("leaf0002", 6))) < seconds(11));
    lab.assert_sound(lab.plan.links().count() - 1);
}

#[test]
fn a_quiet_subnet_is_only_asked_and_never_written() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    lab.run_for(seconds(1));
    lab.reset_counts();
    lab.run_for(seconds(100));
    assert_eq!((lab.counts().sets(), manager.ups()), (0, 1));
    assert!(lab.counts().total() < 400, "{:?}", lab.counts().smps);
}

#[test]
fn a_link_that_returns_is_used_again_after_its_hold_down() {
    let lab = Lab::new(three_levels());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let (before, link) = (routes(&lab, 36), lab.port("leaf0004", 6));
    forbid_loops(&lab);
    manager.after(|| lab.unlink(link));
    let wait = manager.after(|| lab.relink(link));
    assert!((seconds(5)..seconds(6)).contains(&wait), "{wait:?}");
    lab.assert_whole();
    assert_eq!(routes(&lab, 36), before);
}

#[test]
fn a_flapping_link_is_kept_out_and_costs_no_more_writes() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let link = lab.port("leaf0001", 7);
    manager.after(|| lab.unlink(link));
    lab.reset_counts();
    for _ in 0..3 {
        lab.relink(link);
        lab.run_for(seconds(3));
        lab.unlink(link);
        lab.run_for(seconds(1));
    }
    assert_eq!(lab.counts().of(Method::SET, AttributeId::LINEAR_FORWARDING), 0);
    let wait = manager.after(|| lab.relink(link));
    assert!((seconds(40)..seconds(42)).contains(&wait), "{wait:?}");
    manager.assert_told("is flapping (4 falls lately)");
    lab.assert_whole();
}

#[test]
fn a_bounce_too_quick_to_see_still_restarts_the_hold() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let link = lab.port("leaf0001", 7);
    manager.after(|| lab.unlink(link));
    lab.relink(link);
    lab.run_for(seconds(4));
    lab.unlink(link);
    assert!(manager.after(|| lab.relink(link)) >= seconds(10));
}

#[test]
fn a_cable_that_loses_everything_costs_only_itself() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    manager.after(|| lab.unlink(lab.port("leaf0000", 6)));
    let cable = lab.port("leaf0000", 5);
    manager.after(|| lab.change_faults(|faults| faults.link_loss = [(cable, 1.0)].into()));
    manager.assert_told("behind leaf0000[5]");
    assert!(!manager.log().contains("out of reach"));
    assert_eq!((manager.status().switches, manager.status().links), (6, 30));
    assert!(routes(&lab, 16).iter().flatten().all(|&port| port != cable));
}

/// Sets an attribute of `host00001` or its leaf behind the manager's back.
fn meddle(lab: &Lab, route: &[u8], attribute: AttributeId, contents: [u8; 64]) {
    let mut smp = Mad::directed(&DirectedRoute::new(route).unwrap(), Method::SET, attribute);
    let mut port = lab.attach(lab.host(1));
    port.request(Address::DIRECTED, smp.set_attribute(&contents), seconds(1)).unwrap();
    assert!(port.receive(lab.now() + seconds(1)).unwrap().is_some());
}

#[test]
fn a_lid_that_somebody_changes_is_put_back_and_a_table_on_request() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let (lids, tables) = (lab.lids(), lab.tables());
    let renumbered = *lab.port_info(lab.host(1)).unchanged().set_lid(Lid(99));
    manager.after(|| meddle(&lab, &[], AttributeId::PORT_INFO, renumbered.0));
    manager.assert_told("somebody has changed the LID");
    assert_eq!(lab.lids(), lids);

    meddle(&lab, &[1], AttributeId::LINEAR_FORWARDING, [255; 64]);
    assert!(lab.tables() != tables);
    manager.after(|| manager.order(Order::Recheck));
    lab.assert_whole();
}

#[test]
fn a_bounce_of_our_own_link_is_noticed_without_sweeps() {
    let (lab, mut brief) = (Lab::new(small_tree()), Brief::default());
    brief.settings.sweep_interval = None;
    let manager = lab.bring_up(lab.host(0), brief);
    lab.unlink(lab.host(0));
    assert!(manager.after(|| lab.relink(lab.host(0))) < seconds(2));
    lab.assert_whole();
}

#[test]
fn a_held_link_is_used_when_nothing_else_is_left() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    manager.after(|| (5..=7).for_each(|number| lab.unlink(lab.port("leaf0002", number))));
    lab.relink(lab.port("leaf0002", 5));
    lab.wait_for("the hold", || manager.status().held_links == 1);
    lab.reset_counts();
    assert!(manager.after(|| lab.unlink(lab.port("leaf0002", 8))) < seconds(1));
    lab.assert_sound(lab.plan.links().count() - 3);
    assert!(lab.counts().reregistrations.is_empty());
}

#[test]
fn a_host_that_reboots_is_back_at_once_with_its_lid_and_no_route_is_written() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let lids = lab.lids();
    lab.reset_counts();
    manager.after(|| lab.remove(lab.host(9).node));
    assert!(manager.after(|| lab.power_cycle(lab.host(9).node)) < seconds(1));
    assert_eq!(lab.lids(), lids);
    assert_eq!(lab.counts().of(Method::SET, AttributeId::LINEAR_FORWARDING), 0);
    lab.assert_whole();
}

#[test]
fn hosts_that_swap_cables_keep_their_lids() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let lids = lab.lids();
    lab.connect(lab.host(5), lab.port("leaf0003", 1));
    lab.connect(lab.host(12), lab.port("leaf0001", 2));
    lab.run_for(seconds(1));
    assert_eq!((lab.lids(), manager.status().problems), (lids, 0));
    lab.assert_whole();
}

#[test]
fn a_switch_that_fails_or_restarts_unseen_gets_its_tables_again() {
    for name in ["spine0004", "leaf0005", "core0001"] {
        let lab = Lab::new(three_levels());
        let manager = lab.bring_up(lab.host(0), Brief::default());
        let (lids, switch) = (lab.lids(), lab.node(name));
        manager.after(|| lab.remove(switch));
        lab.assert_sound(lab.plan.links().count() - lab.plan[switch].cables().count());
        for _ in 0..2 {
            lab.power_cycle(switch);
            lab.run_for(seconds(30));
            lab.assert_whole();
            assert_eq!(lab.lids(), lids);
        }
    }
}

#[test]
fn a_switch_that_falls_silent_is_routed_around() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let spine = lab.node("spine0000");
    manager.after(|| lab.set_deaf(spine, true));
    manager.assert_told("spine0000[0] does not answer");
    assert_eq!((manager.status().switches, manager.status().adapter_ports), (5, 16));
    assert!(routes(&lab, 16).iter().flatten().all(|port| port.node != spine));
    lab.set_deaf(spine, false);
    lab.wait_for("its return", || {
        manager.status().links == lab.plan.links().count() && manager.status().is_up
    });
    assert_eq!(manager.status().problems, 0);
    lab.assert_whole();
}

#[test]
fn a_manager_whose_own_cable_is_pulled_waits_and_takes_up_its_work() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    lab.unlink(lab.host(0));
    lab.run_for(seconds(20));
    manager.assert_told("the local port's link is down");
    assert!(!manager.status().is_up);
    manager.after(|| lab.relink(lab.host(0)));
    lab.assert_whole();
}

#[test]
fn a_new_name_is_noticed() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    lab.describe(lab.host(3).node, "gpu\x1b[2J17");
    lab.run_for(seconds(1));
    manager.after(|| lab.unlink(lab.host(3)));
    manager.assert_told("gpu\\u{1b}[2J17[1]");
}

#[test]
fn any_run_of_failures_and_returns_ends_with_the_subnet_whole() {
    for seed in 0..24 {
        let plan = if seed % 2 == 0 { three_levels() } else { shapes::irregular(seed, 8, 8, 12) };
        let (lab, mut dice) = (Lab::seeded(plan, seed), Dice::new(seed));
        let manager = lab.bring_up(lab.host(0), Brief::default());
        let (lids, links): (_, Vec<_>) =
            (lab.lids(), lab.plan.links().map(|(near, _)| near).collect());
        lab.on_table_write(|hardware, write| {
            assert_eq!(write.lids().find_map(|lid| hardware.forwarding_loop(lid)), None)
        });
        lab.change_faults(|faults| {
            (faults.loss, faults.reordering) = (0.02 * (seed % 3) as f64, 0.2)
        });
        let mut pulled = Vec::new();
        for _ in 0..40 {
            let port = links[dice.below(links.len())];
            match dice.below(8) {
                0 if port.node != lab.host(0).node => lab.power_cycle(port.node),
                1..=3 if !pulled.is_empty() => {
                    lab.relink(pulled.swap_remove(dice.below(pulled.len())))
                }
                _ if !pulled.contains(&port) => {
                    lab.unlink(port);
                    pulled.push(port);
                }
                _ => {}
            }
            // From the middle of a pass to well after it.
            lab.run_for(Duration::from_micros(50 << dice.below(17)));
        }
        pulled.into_iter().for_each(|port| lab.relink(port));
        lab.change_faults(|faults| faults.loss = 0.0);
        lab.run_for(seconds(200));
        lab.assert_whole();
        assert_eq!((lab.lids(), manager.status().problems), (lids, 0), "seed {seed}");
    }
}

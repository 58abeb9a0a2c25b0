use railsight_model::ib::{Engine, PortNumber};
use railsight_sim::shapes::{self, Dice};

use crate::subnet::*;

#[test]
fn a_lost_link_moves_only_broken_routes_and_its_return_moves_them_back() {
    for seed in 0..24 {
        let topology = [tree(8, 32, 2), tree(12, 24, 2), tree(6, 27, 3)][seed as usize % 3].clone();
        let mut subnet = Subnet::routed(topology, Engine::Auto);
        let intact = subnet.tables.clone();
        let mut lost = Vec::new();
        for round in 0..2 {
            lost.extend(shapes::remove_links(&mut subnet.topology, 1, 2 * seed + round));
            assert_eq!(
                (subnet.valid_routes_moved(), subnet.judge().detours()),
                (0, 0),
                "seed {seed}"
            );
        }
        for (near, far) in lost {
            subnet.topology.connect(near, far);
            subnet.update();
        }
        assert!(subnet.tables == intact, "seed {seed}");
    }
}

#[test]
fn links_that_were_missing_from_the_start_restore_contention_one() {
    for seed in 0..12 {
        let mut topology =
            [tree(8, 32, 2), tree(12, 24, 2), tree(6, 27, 3)][seed as usize % 3].clone();
        let lost = shapes::remove_links(&mut topology, 3, seed);
        let mut subnet = Subnet::routed(topology, Engine::Auto);
        for (near, far) in lost {
            subnet.topology.connect(near, far);
            subnet.update();
            let loads = subnet.judge().routes_per_link();
            assert!(loads.contains_key(&near) || loads.contains_key(&far), "seed {seed}");
        }
        assert_eq!(subnet.judge().shift_contention(), 1, "seed {seed}");
    }
}

#[test]
fn any_sequence_of_losses_and_returns_is_safe_at_every_step() {
    for seed in 0..72 {
        let engine = [Engine::Auto, Engine::Updn, Engine::Ftree][seed as usize / 6 % 3];
        let mut subnet = Subnet::routed(any_fabric(seed), engine);
        let (mut dice, mut lost) = (Dice::new(seed), Vec::new());
        for _ in 0..8 {
            let (topology, luck) = (&mut subnet.topology, dice.below(1000) as u64);
            if dice.below(5) < 3 {
                lost.extend(shapes::remove_links(topology, 1 + dice.below(3), luck));
            }
            dice.shuffle(&mut lost);
            for (near, far) in lost.drain(..dice.below(3).min(lost.len())) {
                topology.connect(near, far);
            }
            if dice.below(4) == 0 {
                let hosts = subnet.judge().hosts();
                let (host, ..) = hosts[dice.below(hosts.len())];
                let seat = subnet.topology.disconnect(host).unwrap();
                lost.push((host, seat));
            }
            if dice.below(6) == 0 {
                let switches: Vec<_> = subnet.topology.switches().map(|(id, _)| id).collect();
                subnet.reboot(switches[dice.below(switches.len())]);
            }
            subnet.update();
            assert_eq!(writes(&subnet.update()), 0, "seed {seed}");
        }
        let update = subnet.router.reroute(&subnet.topology).unwrap();
        subnet.apply(&update);
    }
}

#[test]
fn swapped_cables_are_followed() {
    for seed in 0..36 {
        let mut subnet = Subnet::routed(any_fabric(seed), Engine::Auto);
        let lost = shapes::remove_links(&mut subnet.topology, 2, seed);
        subnet.topology.connect(lost[0].0, lost[1].1);
        subnet.topology.connect(lost[1].0, lost[0].1);
        subnet.update();
    }
}

#[test]
fn a_switch_that_returns_blank_gets_its_routes_back() {
    for name in ["leaf0000", "leaf0005", "spine0000", "spine0004", "core0001"] {
        let mut subnet = Subnet::routed(tree(6, 27, 3), Engine::Auto);
        let (whole, intact) = (subnet.topology.clone(), subnet.tables.clone());
        let switch = named(&whole, name);
        for (number, far) in whole[switch].cables() {
            subnet.topology.disconnect(switch.port(number));
            subnet.topology[far].lids = None;
        }
        subnet.topology[switch.port(PortNumber::MANAGEMENT)].lids = None;
        assert_eq!(subnet.valid_routes_moved(), 0, "{name}");
        subnet.topology = whole;
        subnet.reboot(switch);
        subnet.update();
        assert!(subnet.tables == intact, "{name}");
    }
}

#[test]
fn a_reboot_rewrites_only_that_switch() {
    let mut subnet = Subnet::routed(tree(8, 64, 3), Engine::Auto);
    for name in ["leaf0003", "spine0002", "core0000"] {
        let switch = named(&subnet.topology, name);
        subnet.reboot(switch);
        let written: Vec<_> =
            subnet.update().waves.concat().iter().map(|w| (w.switch, w.block)).collect();
        assert_eq!(written, [(switch, 0), (switch, 1)]);
    }
}

#[test]
fn an_adapter_leaves_and_returns_without_a_write_even_across_a_repair() {
    let mut subnet = Subnet::routed(tree(8, 32, 2), Engine::Auto);
    let host = port(&subnet.topology, "host00008", 1);
    let seat = subnet.topology.disconnect(host).unwrap();
    let lids = subnet.topology[host].lids.take();
    assert_eq!(writes(&subnet.update()), 0);

    subnet.topology.disconnect(port(&subnet.topology, "leaf0002", 5));
    subnet.update();
    subnet.topology.connect(host, seat);
    subnet.topology[host].lids = lids;
    assert_eq!(writes(&subnet.update()), 0);
}

#[test]
fn adapters_that_come_late_or_change_places_fit_the_pattern() {
    let mut topology = tree(8, 32, 2);
    let [a, b] = ["host00001", "host00022"].map(|name| port(&topology, name, 1));
    let seats = [a, b].map(|host| topology.disconnect(host).unwrap());
    let mut subnet = Subnet::routed(topology, Engine::Auto);
    subnet.topology.connect(a, seats[1]);
    subnet.topology.connect(b, seats[0]);
    assert_eq!(subnet.valid_routes_moved(), 0);
    subnet.topology.connect(a, seats[0]);
    subnet.topology.connect(b, seats[1]);
    subnet.update();
    assert_eq!(subnet.judge().shift_contention(), 1);
}

#[test]
fn lids_that_change_owners_are_rerouted() {
    for seed in 0..12 {
        let mut subnet = Subnet::routed(any_fabric(seed), Engine::Auto);
        let ports: Vec<_> = subnet.topology.addressed().collect();
        let mut lids: Vec<_> = ports.iter().map(|&(_, lids)| lids).collect();
        Dice::new(seed).shuffle(&mut lids);
        for ((port, _), lids) in ports.into_iter().zip(lids) {
            subnet.topology[port].lids = Some(lids);
        }
        subnet.update();
    }
}

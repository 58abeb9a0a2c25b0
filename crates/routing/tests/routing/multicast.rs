use std::collections::{BTreeMap, BTreeSet};

use railsight_model::ib::{Engine, NodeId, PortId, PortNumber};
use railsight_routing::PortSet;
use railsight_sim::shapes::{self, Dice};

use crate::judge::has_cycle;
use crate::subnet::*;

fn tree_ports(subnet: &Subnet, members: &[(PortId, bool)], spread: usize) -> BTreeSet<PortId> {
    let sets = subnet.router.multicast_tree(&subnet.topology, members, spread).into_iter();
    let ports = |(switch, set): (NodeId, PortSet)| {
        (0..=254).map(PortNumber).filter(move |&n| set.contains(n)).map(move |n| switch.port(n))
    };
    sets.flat_map(ports).collect()
}

#[test]
fn each_receiver_gets_one_copy_and_no_credit_loop_forms_with_unicast() {
    for seed in 0..48 {
        let mut topology = any_fabric(seed);
        shapes::remove_links(&mut topology, seed as usize / 12, seed);
        let (subnet, mut dice) = (Subnet::routed(topology, Engine::Ftree), Dice::new(seed));
        let (topology, judge) = (&subnet.topology, subnet.judge());
        let mut members: Vec<_> =
            topology.addressed().map(|(port, _)| (port, dice.below(4) > 0)).collect();
        members.retain(|_| dice.below(2) == 0);
        let ports = tree_ports(&subnet, &members, dice.below(100));
        let mut turns = judge.turns(judge.adapter_routes());
        for &(sender, _) in &members {
            let mut copies = BTreeMap::new();
            let mut pending = vec![topology[sender].peer().unwrap_or(sender)];
            while let Some(entered) = pending.pop() {
                for &out in ports.iter().filter(|&&out| out.node == entered.node && out != entered)
                {
                    turns.extend(topology[entered].peer().map(|from| (from, out)));
                    match topology[out].peer() {
                        Some(far) if topology[far.node].is_switch() => pending.push(far),
                        far => *copies.entry(far.unwrap_or(out)).or_insert(0) += 1,
                    }
                }
                assert!(pending.len() < 1000, "seed {seed}: the tree has a cycle");
            }
            let part = judge.distances(judge.switch_of(sender).unwrap());
            let near = |port| port != sender && part.contains_key(&judge.switch_of(port).unwrap());
            let receivers = members.iter().filter(|&&(port, receives)| receives && near(port));
            assert_eq!(copies, receivers.map(|&(port, _)| (port, 1)).collect(), "seed {seed}");
        }
        assert!(!has_cycle(turns), "seed {seed}");
    }
}

#[test]
fn a_member_that_joins_adds_only_its_branch() {
    let subnet = Subnet::routed(tree(8, 64, 3), Engine::Auto);
    let mut members: Vec<_> =
        subnet.judge().hosts().into_iter().map(|(port, ..)| (port, true)).collect();
    Dice::new(3).shuffle(&mut members);
    for count in 1..members.len() {
        let [before, after] = [count, count + 1].map(|n| tree_ports(&subnet, &members[..n], 5));
        assert!(before.is_subset(&after) && after.len() - before.len() <= 9);
    }
}

#[test]
fn groups_are_spread_over_the_spines() {
    let subnet = Subnet::routed(tree(8, 32, 2), Engine::Auto);
    let members: Vec<_> =
        subnet.judge().hosts().into_iter().map(|(port, ..)| (port, true)).collect();
    let trees: BTreeSet<_> = (0..4).map(|spread| tree_ports(&subnet, &members, spread)).collect();
    assert_eq!(trees.len(), 4);
    assert!(trees.iter().all(|ports| ports.len() == 32 + 2 * 8));
}

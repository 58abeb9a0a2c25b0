//! Keeps the multicast forwarding tables in step with the groups' trees.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber};
use railsight_routing::PortSet;
use railsight_wire::mad::{AttributeId, MulticastBlock};

use super::forwarding;
use crate::Subnet;
use crate::exchange::Exchange;
use crate::smp::{Fault, Smp};

pub(super) type Tree = Vec<(NodeId, PortSet)>;

/// Where one SMP writes: 32 groups by 16 ports of a switch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    switch: NodeId,
    block: u16,
    position: u8,
}

#[derive(Default)]
struct Contents {
    wanted: MulticastBlock,
    /// `None` while it holds whatever another manager left there.
    written: Option<MulticastBlock>,
}

#[derive(Default)]
pub(super) struct Multicast {
    trees: BTreeMap<Lid, Tree>,
    /// The blocks that are in use, which are ours on every switch.
    blocks: BTreeSet<u16>,
    places: BTreeMap<Place, Contents>,
    stale: BTreeSet<Place>,
}

fn places(subnet: &Subnet, switch: NodeId, block: u16) -> impl Iterator<Item = Place> + use<> {
    let first_lid = usize::from(block) * MulticastBlock::LIDS;
    let has_block = first_lid < subnet[switch].switch.multicast_cap().into();
    let last = subnet.topology[switch].port_count() / MulticastBlock::PORTS as u8;
    (0..=last).filter(move |_| has_block).map(move |position| Place { switch, block, position })
}

impl Multicast {
    /// The groups whose trees use one of `ports`.
    pub(super) fn groups_through(&self, ports: &BTreeSet<PortId>) -> Vec<Lid> {
        let is_hit = |&(switch, set): &(NodeId, PortSet)| {
            let mut own =
                ports.range(switch.port(PortNumber(0))..=switch.port(PortNumber::NO_ROUTE));
            own.any(|port| set.contains(port.number))
        };
        self.trees
            .iter()
            .filter(|(_, tree)| tree.iter().any(is_hit))
            .map(|(&group, _)| group)
            .collect()
    }

    pub(super) fn set_tree(&mut self, subnet: &Subnet, group: Lid, tree: Tree) {
        let Some(index) = group.0.checked_sub(Lid::FIRST_MULTICAST.0) else { return };
        let (block, entry) =
            (index / MulticastBlock::LIDS as u16, usize::from(index) % MulticastBlock::LIDS);
        if !tree.is_empty() && self.blocks.insert(block) {
            subnet.switches().for_each(|switch| self.distrust(subnet, switch.node, block));
        }
        let old = self.trees.remove(&group).unwrap_or_default();
        let emptied = old.into_iter().map(|(switch, _)| (switch, PortSet::default()));
        for (switch, ports) in emptied.chain(tree.iter().copied()) {
            for place in places(subnet, switch, block) {
                let contents = self.places.entry(place).or_default();
                contents.wanted.0[entry] = ports.mask(place.position.into());
                if contents.written == Some(contents.wanted) {
                    self.stale.remove(&place);
                } else {
                    self.stale.insert(place);
                }
            }
        }
        if !tree.is_empty() {
            self.trees.insert(group, tree);
        }
    }

    /// For a switch that has just arrived, and may hold anything.
    pub(super) fn distrust_switch(&mut self, subnet: &Subnet, switch: NodeId) {
        self.blocks.clone().into_iter().for_each(|block| self.distrust(subnet, switch, block));
    }

    /// Stops trying to write to `switch`, until one of its groups next changes.
    pub(super) fn give_up_on(&mut self, switch: NodeId) {
        self.stale.retain(|place| place.switch != switch);
    }

    fn distrust(&mut self, subnet: &Subnet, switch: NodeId, block: u16) {
        for place in places(subnet, switch, block) {
            self.places.entry(place).or_default().written = None;
            self.stale.insert(place);
        }
    }

    /// Writes what differs. An old tree and a new one together can form a loop, so cuts come first.
    pub(super) fn write(
        &mut self,
        exchange: &mut Exchange,
        subnet: &mut Subnet,
    ) -> io::Result<Vec<Fault>> {
        self.stale.retain(|place| subnet.reaches(place.switch.port(PortNumber::MANAGEMENT)));
        if self.stale.is_empty() {
            return Ok(Vec::new());
        }
        let mut faults = self.write_stale(exchange, subnet, |Contents { wanted, written }| {
            let kept =
                |entry: usize| written.map_or(0, |written| written.0[entry] & wanted.0[entry]);
            MulticastBlock(std::array::from_fn(kept))
        })?;
        if faults.is_empty() {
            faults = self.write_stale(exchange, subnet, |contents| contents.wanted)?;
        }
        self.stale.retain(|place| self.places[place].written != Some(self.places[place].wanted));
        faults.extend(self.raise_tops(exchange, subnet)?);
        Ok(faults)
    }

    fn write_stale(
        &mut self,
        exchange: &mut Exchange,
        subnet: &mut Subnet,
        next: impl Fn(&Contents) -> MulticastBlock,
    ) -> io::Result<Vec<Fault>> {
        let mut steps = Vec::new();
        for &place in &self.stale {
            let Some(contents) = self.places.get_mut(&place) else { continue };
            let block = next(contents);
            // Until the reply comes, nobody knows what it holds.
            if contents.written != Some(block) {
                contents.written = None;
                steps.push((place.switch.port(PortNumber::MANAGEMENT), (place, block)));
            }
        }
        exchange.each(
            subnet,
            steps,
            |_, _, &(place, block)| {
                let modifier = MulticastBlock::modifier(place.block.into(), place.position.into());
                Smp::set(AttributeId::MULTICAST_FORWARDING, modifier, block.into())
            },
            |_, _, (place, block), _| {
                self.places.get_mut(&place)?.written = Some(block);
                None
            },
        )
    }

    /// A switch whose MulticastFDBTop is not zero drops the groups above it.
    fn raise_tops(&self, exchange: &mut Exchange, subnet: &mut Subnet) -> io::Result<Vec<Fault>> {
        let Some(&needed) = self.trees.keys().next_back() else { return Ok(Vec::new()) };
        let raised = subnet.switches().filter_map(|switch| {
            let mut info = subnet[switch.node].switch;
            let is_low = info.multicast_top() != Lid(0) && info.multicast_top() < needed;
            is_low.then(|| (switch, *info.set_multicast_top(needed).set_port_state_changed(false)))
        });
        let steps = raised.collect();
        forwarding::set_switch_info(exchange, subnet, steps)
    }
}

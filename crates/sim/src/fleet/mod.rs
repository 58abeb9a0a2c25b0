//! Whole clusters as their agents see them: probes, traces, sweeps, counters and flows, with noise and faults.
//!
//! Time is a `Duration` since the start, and the caller's to keep. A fault is planted for a span of
//! it, and shows only in what an agent could have measured.

mod design;
mod faults;
mod inventory;
mod jobs;
mod naming;
mod passage;
mod prober;
mod routes;
mod sflow;
mod sweeps;
mod telemetry;
#[cfg(test)]
mod tests;
mod traces;
mod wiring;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use railsight_model::{NicId, NicName, NodeName};

pub use self::design::{Design, DesignError, Ethernet, Medium, Noise, Pods, Rails, Tree};
use self::faults::Planted;
pub use self::faults::{Direction, Fault, Harm, Part};
pub use self::prober::Prober;
pub use self::sflow::Samplers;
use self::wiring::{Cable, End, Plane, Seat, Switch};
use crate::dice::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostIndex(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NicIndex(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SwitchIndex(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CableIndex(u32);

pub struct Fabric {
    design: Design,
    seed: u64,
    names: Vec<NodeName>,
    hosts: HashMap<NodeName, HostIndex>,
    /// Every host has the same NICs.
    nic_names: Vec<NicName>,
    /// Rail by rail.
    seats: Vec<Seat>,
    planes: Vec<Plane>,
    switches: Vec<Switch>,
    cables: Vec<Cable>,
    faults: Vec<Planted>,
    /// By NIC. It is for benchmarks, and changes nothing that is measured.
    packets_sent: Vec<AtomicU64>,
}

impl Fabric {
    pub fn new(design: Design, seed: u64) -> Result<Self, DesignError> {
        design.check()?;
        let digits = design.hosts.to_string().len().max(3);
        let name = |number| NodeName::lossy(&format!("gpu{number:0digits$}"));
        let names: Vec<_> = (1..=design.hosts).map(name).collect();
        let hosts = names.iter().cloned().zip((0..).map(HostIndex)).collect();
        let (nic_names, seats, planes, switches, cables, faults, packets_sent) = Default::default();
        let mut fabric = Self {
            design,
            seed,
            names,
            hosts,
            nic_names,
            seats,
            planes,
            switches,
            cables,
            faults,
            packets_sent,
        };
        fabric.wire();
        fabric.route_subnets()?;
        fabric.packets_sent.resize_with(fabric.seats.len(), AtomicU64::default);
        Ok(fabric)
    }

    pub fn design(&self) -> &Design {
        &self.design
    }

    pub fn hosts(&self) -> impl Iterator<Item = HostIndex> + use<> {
        (0..self.design.hosts).map(HostIndex)
    }

    pub fn name(&self, host: HostIndex) -> &NodeName {
        &self.names[host.0]
    }

    /// Rails count on through the design's networks.
    pub fn nic(&self, host: HostIndex, rail: usize) -> NicIndex {
        NicIndex((rail * self.design.hosts + host.0) as u32)
    }

    pub fn nics(&self) -> impl Iterator<Item = NicIndex> + use<> {
        (0..self.seats.len() as u32).map(NicIndex)
    }

    pub fn nics_of(&self, host: HostIndex) -> impl Iterator<Item = NicIndex> {
        (0..self.nic_names.len()).map(move |rail| self.nic(host, rail))
    }

    pub fn host_of(&self, nic: NicIndex) -> HostIndex {
        HostIndex(nic.0 as usize % self.design.hosts)
    }

    pub fn nic_id(&self, nic: NicIndex) -> NicId {
        let node = self.name(self.host_of(nic)).clone();
        NicId { node, nic: self.nic_names[self.rail_of(nic)].clone() }
    }

    pub fn leaf_of(&self, nic: NicIndex) -> SwitchIndex {
        self[nic].leaf
    }

    pub fn switches(&self) -> impl Iterator<Item = SwitchIndex> + use<> {
        (0..self.switches.len() as u32).map(SwitchIndex)
    }

    pub fn is_leaf(&self, switch: SwitchIndex) -> bool {
        self[switch].is_leaf
    }

    /// The cables between switches.
    pub fn trunks(&self) -> impl Iterator<Item = CableIndex> {
        let all = (0..self.cables.len() as u32).map(CableIndex);
        all.filter(|&cable| self[cable].lower.switch().is_some())
    }

    /// The switches at a trunk's ends.
    pub fn switches_on(&self, cable: CableIndex) -> impl Iterator<Item = SwitchIndex> + use<> {
        self[cable].ends().into_iter().filter_map(End::switch)
    }

    /// The cables that lead from `switch` to the tier above.
    pub fn uplinks(&self, switch: SwitchIndex) -> impl Iterator<Item = CableIndex> {
        self[switch].ports[self[switch].first_uplink..].iter().flatten().copied()
    }

    /// All that each NIC has sent: its probes, traces and soundings, and its answers to others'.
    pub fn packets_sent(&self) -> Vec<u64> {
        self.packets_sent.iter().map(|sent| sent.load(Ordering::Relaxed)).collect()
    }

    fn count_packets(&self, nic: NicIndex, packets: u64) {
        self.packets_sent[nic.0 as usize].fetch_add(packets, Ordering::Relaxed);
    }

    fn rail_of(&self, nic: NicIndex) -> usize {
        nic.0 as usize / self.design.hosts
    }

    fn find_nic(&self, id: &NicId) -> Option<NicIndex> {
        let rail = self.nic_names.iter().position(|name| *name == id.nic)?;
        Some(self.nic(*self.hosts.get(&id.node)?, rail))
    }

    fn rails_at(&self, switch: SwitchIndex) -> &Rails {
        &self.design.networks[self.planes[self[switch].plane].network]
    }

    fn medium_of(&self, nic: NicIndex) -> &Medium {
        &self.rails_at(self[nic].leaf).medium
    }

    /// Dice that the seed and these two fix, for what must come out alike whoever asks.
    pub fn dice(&self, a: u64, b: u64) -> Dice {
        Dice::new(Dice::new(Dice::new(self.seed).bits() ^ a).bits() ^ b)
    }
}

macro_rules! index {
    ($index:ty, $field:ident, $output:ty) => {
        impl std::ops::Index<$index> for Fabric {
            type Output = $output;

            fn index(&self, index: $index) -> &$output {
                &self.$field[index.0 as usize]
            }
        }
    };
}

index!(NicIndex, seats, Seat);
index!(SwitchIndex, switches, Switch);
index!(CableIndex, cables, Cable);

//! Devices, the cables between them, and routes.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use super::queues::{Port, Thresholds};
use super::reports::Reading;
use super::{Design, Fabric, Gap, STEP_US, watchdog};
use crate::dice::Dice;

pub(super) struct Node {
    pub name: String,
    pub is_host: bool,
    pub address: Ipv4Addr,
    pub ports: Vec<usize>,
    /// The way from a NIC into its host's memory. It is a port with no cable.
    pub bus: Option<usize>,
    pub salt: u64,
    pub hashes_badly: bool,
    pub next_poll: u64,
    pub gaps: Vec<Gap>,
    pub reading: Reading,
}

impl Fabric {
    pub(super) fn wire(&mut self) {
        let Design { pods, leaves, spines, cores, hosts, cables, .. } = self.design;
        let Design { host_gbit_per_s, uplink_gbit_per_s, .. } = self.design;
        assert!(pods == 1 || cores > 0, "pods need cores to join them");
        assert!(pods * leaves < 255 && hosts < 255, "the addresses do not go that far");
        let all_leaves = self.add_switches("leaf", pods * leaves);
        let all_spines = self.add_switches("spine", pods * spines);
        let all_cores = self.add_switches("core", spines * cores);
        for (index, &leaf) in all_leaves.iter().enumerate() {
            for place in 1..=hosts {
                let address = Ipv4Addr::new(10, 0, index as u8 + 1, place as u8);
                let host = self.add_node(format!("gpu{:02}", index * hosts + place), address);
                self.nodes[host].is_host = true;
                self.cable(leaf, host, host_gbit_per_s);
                self.nodes[host].bus = Some(self.add_port(host, "bus".into(), host_gbit_per_s));
            }
        }
        let mut pairs = Vec::new();
        for (index, &leaf) in all_leaves.iter().enumerate() {
            let above = &all_spines[index / leaves * spines..][..spines];
            pairs.extend(above.iter().map(|&spine| (leaf, spine)));
        }
        for (index, &spine) in all_spines.iter().enumerate() {
            let above = &all_cores[index % spines * cores..][..cores];
            pairs.extend(above.iter().map(|&core| (spine, core)));
        }
        for (lower, upper) in pairs {
            (0..cables).for_each(|_| self.cable(lower, upper, uplink_gbit_per_s));
        }
        self.mend();
    }

    fn add_switches(&mut self, tier: &str, count: usize) -> Vec<usize> {
        let add = |number| {
            let address = Ipv4Addr::from_bits(0x0aff_0001 + self.nodes.len() as u32);
            self.add_node(format!("{tier}{number}"), address)
        };
        (1..=count).map(add).collect()
    }

    fn add_node(&mut self, name: String, address: Ipv4Addr) -> usize {
        self.nodes.push(Node {
            name,
            is_host: false,
            address,
            ports: Vec::new(),
            bus: None,
            salt: self.dice.below(usize::MAX) as u64,
            hashes_badly: false,
            next_poll: 1 + self.dice.below(watchdog::POLL_STEPS as usize) as u64,
            gaps: Vec::new(),
            reading: Reading::default(),
        });
        self.nodes.len() - 1
    }

    fn add_port(&mut self, node: usize, name: String, gbit_per_s: f64) -> usize {
        let index = self.ports.len();
        let capacity = gbit_per_s * 125.0 * STEP_US;
        // A frame stops the peer for at most 65,535 quanta of 64 bytes.
        let refresh_steps = (65_535.0 * 64.0 / capacity * self.design.refresh_share) as u32;
        let (thresholds, lanes) = (Thresholds::default(), Default::default());
        let peer = index;
        self.ports.push(Port {
            node,
            name,
            peer,
            gbit_per_s,
            capacity,
            refresh_steps,
            thresholds,
            lanes,
        });
        index
    }

    fn cable(&mut self, one: usize, other: usize, gbit_per_s: f64) {
        let [near, far] = [one, other].map(|node| {
            let number = self.nodes[node].ports.len() + 1;
            let stem = if self.nodes[node].is_host { "ens" } else { "Ethernet1/" };
            let port = self.add_port(node, format!("{stem}{number}"), gbit_per_s);
            self.nodes[node].ports.push(port);
            port
        });
        (self.ports[near].peer, self.ports[far].peer) = (far, near);
    }

    /// The ports by which a flow leaves each device, on shortest paths from one stop to the next.
    pub(super) fn route(&self, stops: &[usize], tuple: u64) -> Vec<usize> {
        let (mut path, mut here) = (Vec::new(), stops[0]);
        for &stop in &stops[1..] {
            let distances = self.distances_to(stop);
            while here != stop {
                let Node { ports, salt, hashes_badly, .. } = &self.nodes[here];
                let is_nearer = |&port: &usize| distances[self.beyond(port)] < distances[here];
                let choices: Vec<_> = ports.iter().copied().filter(is_nearer).collect();
                let hashed = if *hashes_badly { *salt } else { tuple ^ salt };
                let port = choices[Dice::new(hashed).below(choices.len())];
                path.push(port);
                here = self.beyond(port);
            }
        }
        path
    }

    fn beyond(&self, port: usize) -> usize {
        self.ports[self.ports[port].peer].node
    }

    fn distances_to(&self, goal: usize) -> Vec<usize> {
        let mut distances = vec![usize::MAX; self.nodes.len()];
        distances[goal] = 0;
        let mut queue = VecDeque::from([goal]);
        while let Some(node) = queue.pop_front() {
            for next in self.nodes[node].ports.iter().map(|&port| self.beyond(port)) {
                if distances[next] == usize::MAX {
                    distances[next] = distances[node] + 1;
                    queue.push_back(next);
                }
            }
        }
        distances
    }
}

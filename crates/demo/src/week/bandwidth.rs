//! A month of nightly NCCL runs. In the last of them, one host has become slow.

use std::time::Duration;

use jiff::Timestamp;
use railsight_api::Sample;
use railsight_model::{Bandwidth, Collective, Mesh, Micros, Site, Tag};
use railsight_sim::fleet::{Fabric, HostIndex};

const NIGHTS: usize = 30;
const SIZES: [u64; 8] =
    [1 << 10, 16 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 128 << 20, 512 << 20];
/// Two hosts with eight GPUs and eight 400 Gb/s rails each.
const RANKS: u32 = 16;
const DIRECT: Speed = Speed { peak_gb_per_s: 370.0, start_up_us: 45.0 };
const RELAYED: Speed = Speed { peak_gb_per_s: 2.8, start_up_us: 900.0 };
const SPREAD: f64 = 0.04;
/// Until an upgrade this many nights ago, every pair reached only this share of what it does now.
const UPGRADE: (usize, f64) = (17, 0.93);
const SLOW_HOST: usize = 27;
/// As with a NIC whose PCIe link has lost half of its lanes.
const SLOW_SHARE: f64 = 0.5;
/// Every night, each host with a past runs with this many of those after it.
const PEERS: usize = 2;
/// Its other pairs run once: last night, but for a few that are now stale or uncharacterized.
const STALE_NIGHT: usize = 3;
const FORGOTTEN_NIGHT: usize = 12;
/// These also run through a hub, before they run directly: a pair's latest run tells its mesh.
const RELAYED_PAIRS: [[usize; 2]; 4] = [[0, 1], [0, 2], [1, 2], [2, 3]];
const RUN_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
struct Speed {
    peak_gb_per_s: f64,
    start_up_us: f64,
}

pub(super) struct Night {
    pub ago: Duration,
    number: usize,
}

/// The earliest first.
pub(super) fn nights() -> impl Iterator<Item = Night> {
    let night = |number| Night { ago: Duration::from_hours(5 + 24 * number as u64), number };
    (0..NIGHTS).rev().map(night)
}

impl Night {
    pub(super) fn samples(
        &self,
        fabric: &Fabric,
        veterans: usize,
        week_ends: Timestamp,
    ) -> Vec<Sample> {
        let mut dice = fabric.dice(self.number as u64, 0);
        // The server cannot tell the model of a host that has not joined yet.
        let gpu_model = Site::of(&fabric.inventory(HostIndex(0), Duration::ZERO)).gpu_model;
        let level = if self.number > UPGRADE.0 { UPGRADE.1 } else { 1.0 };
        let relayed = RELAYED_PAIRS.map(|pair| (pair, Mesh::HubRelay, 0));
        let direct = self.pairs(fabric, veterans).map(|(pair, round)| (pair, Mesh::Direct, round));
        let mut samples = Vec::new();
        for (pair, mesh, round) in relayed.into_iter().chain(direct) {
            let is_slow = self.number == 0 && pair.contains(&(SLOW_HOST % veterans));
            let (speed, share) = match mesh {
                Mesh::Direct => (DIRECT, if is_slow { SLOW_SHARE } else { level }),
                _ => (RELAYED, 1.0),
            };
            let peak_gb_per_s = speed.peak_gb_per_s * share * (1.0 - SPREAD * dice.share());
            let [src, dst] = pair.map(|host| fabric.name(HostIndex(host)).clone());
            let run = Sample {
                timestamp: Some(week_ends - self.ago + RUN_TIME * round as u32),
                mesh: Some(mesh),
                ranks: Some(RANKS),
                tool: Some(Tag::lossy("simulated")),
                src_gpu_model: gpu_model.clone(),
                dst_gpu_model: gpu_model.clone(),
                ..Sample::new(src, dst, Collective::AllReduce)
            };
            samples.extend(SIZES.map(|size| at_size(&run, size, Speed { peak_gb_per_s, ..speed })));
        }
        samples
    }

    /// Each with its round, from 1. Hosts without a past get a neighbour, and a host of another leaf.
    fn pairs(&self, fabric: &Fabric, veterans: usize) -> impl Iterator<Item = ([usize; 2], usize)> {
        let only_night = |a: usize, b: usize| match (5 * a + b) % 17 {
            4 => STALE_NIGHT,
            11 => FORGOTTEN_NIGHT,
            _ => 0,
        };
        let old = (0..veterans).flat_map(move |a| (a + 1..veterans).map(move |b| ([a, b], b - a)));
        let old = old.filter(move |&([a, b], _)| b - a <= PEERS || only_night(a, b) == self.number);
        let per_leaf = fabric.design().networks[0].tree.hosts_per_leaf;
        let newcomers = (veterans..fabric.design().hosts).filter(|_| self.number == 0);
        old.chain(newcomers.flat_map(move |b| [([b - 1, b], 1), ([b - per_leaf, b], 2)]))
    }
}

fn at_size(run: &Sample, size: u64, speed: Speed) -> Sample {
    let moved = size as f64 * run.collective.bus_factor(RANKS);
    let micros = speed.start_up_us + moved / speed.peak_gb_per_s / 1e3;
    Sample {
        size_bytes: Some(size),
        busbw_gb_per_s: Some(Bandwidth(moved / micros / 1e3)),
        latency_us: Some(Micros(micros)),
        ..run.clone()
    }
}

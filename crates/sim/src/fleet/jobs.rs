//! What jobs do to an Ethernet fabric: each cable's load, marks and pauses, and the flows behind them.

use std::time::Duration;

use railsight_model::FlowLabel;

use super::faults::Planted;
use super::inventory::RATE_GBIT_PER_S;
use super::routes::{Lane, Route};
use super::wiring::End;
use super::{Fabric, Harm, HostIndex, NicIndex, Part};

const LINE_BYTES_PER_S: f64 = RATE_GBIT_PER_S * 125e6;
/// Of every cable, in a design without jobs.
const EVEN_LOAD: f64 = 0.2;
/// Each job has the hosts of two leaves, and the next of these shares of their NICs' rate.
const JOB_LOADS: [f64; 7] = [0.52, 0.28, 0.42, 0.12, 0.55, 0.35, 0.04];
/// How far a cable strays from its job's load, and that from its mean as time goes by.
const SCATTER: f64 = 0.15;
const SWING: f64 = 0.15;
const SWING_S_PER_RADIAN: f64 = 50.0;
/// Queues begin to mark from this load, and this much more of their packets for each share of it.
const MARKS_FROM_LOAD: f64 = 0.45;
const MARKS_PER_LOAD: f64 = 0.1;
const MARKS_BEFORE_A_SLOW_NIC: f64 = 0.25;
const QUEUE_BYTES_PER_MARKED_SHARE: f64 = 4e6;
const FEEDERS: usize = 4;
/// A slow NIC's pauses at each cable from its own, as a share of those. Buffers take up the rest.
const PAUSES_UPSTREAM: [f64; 4] = [1.0, 0.45, 0.3, 0.15];
/// Flows are made up for no more hosts than this, spread over the cluster.
const MAX_SENDERS: usize = 32;
/// TCP ports, and the Gbit/s that a client sends to each: NVMe, NFS, Lustre, HTTPS and PyTorch.
const TCP_SERVICES: [(u16, f64); 5] =
    [(4420, 24.0), (2049, 12.0), (988, 18.0), (443, 4.0), (29500, 2.0)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Service {
    Roce,
    Tcp { port: u16 },
}

pub(super) struct Flow {
    pub ends: [NicIndex; 2],
    pub service: Service,
    pub route: Route,
    pub bytes_per_s: f64,
}

impl Fabric {
    /// The job whose traffic the lane carries most of.
    fn job_on(&self, lane: Lane) -> usize {
        let switch = match self[lane.cable].lower {
            End::Nic(nic) => self[nic].leaf,
            End::Port(socket) => socket.switch,
        };
        (switch.0 - self.planes[self[switch].plane].switches.start) as usize / 2
    }

    /// Over time, as a share of its rate.
    fn mean_load(&self, lane: Lane) -> f64 {
        if !self.design.has_jobs {
            return EVEN_LOAD;
        }
        let luck = self.dice(lane.cable.0.into(), u64::MAX - 4 - u64::from(lane.is_up)).share();
        JOB_LOADS[self.job_on(lane) % JOB_LOADS.len()] * (1.0 + SCATTER * (2.0 * luck - 1.0))
    }

    fn swing_angle(&self, lane: Lane, now: Duration) -> f64 {
        now.as_secs_f64() / SWING_S_PER_RADIAN + self.job_on(lane) as f64
    }

    fn bytes_per_s(&self, lane: Lane, now: Duration) -> f64 {
        LINE_BYTES_PER_S * self.mean_load(lane) * (1.0 + SWING * self.swing_angle(lane, now).sin())
    }

    /// Since the start.
    pub(super) fn bytes_carried(&self, lane: Lane, now: Duration) -> f64 {
        let swing = if self.design.has_jobs { SWING * SWING_S_PER_RADIAN } else { 0.0 };
        let seconds = now.as_secs_f64() + swing * (1.0 - self.swing_angle(lane, now).cos());
        LINE_BYTES_PER_S * self.mean_load(lane) * seconds
    }

    fn marks_by_load(&self, lane: Lane) -> f64 {
        let is_from_switch = self.tail(lane).switch().is_some();
        let excess = if is_from_switch { self.mean_load(lane) - MARKS_FROM_LOAD } else { 0.0 };
        excess.max(0.0) * MARKS_PER_LOAD
    }

    /// The times at which the NIC that the lane leads to has been slow.
    fn slow_spells(&self, lane: Lane) -> impl Iterator<Item = &Planted> {
        let pauses = move |it: &&Planted| !lane.is_up && matches!(it.fault.harm, Harm::Pausing(_));
        self.history_of(lane.cable).filter(pauses)
    }

    /// Of the packets that enter the lane now.
    pub(super) fn marked_share(&self, lane: Lane, now: Duration) -> f64 {
        let is_slow = self.slow_spells(lane).any(|spell| spell.during.contains(&now));
        self.marks_by_load(lane) + if is_slow { MARKS_BEFORE_A_SLOW_NIC } else { 0.0 }
    }

    /// Since the start.
    pub(super) fn bytes_marked(&self, lane: Lane, now: Duration) -> f64 {
        let carried_in = |spell: &Planted| {
            let start = spell.during.start;
            self.bytes_carried(lane, start + spell.age(now)) - self.bytes_carried(lane, start)
        };
        self.marks_by_load(lane) * self.bytes_carried(lane, now)
            + MARKS_BEFORE_A_SLOW_NIC * self.slow_spells(lane).map(carried_in).sum::<f64>()
    }

    /// What waits to enter the lane, and for how many nanoseconds.
    pub(super) fn queue(&self, lane: Lane, now: Duration) -> (f64, f64) {
        let bytes = self.marked_share(lane, now) * QUEUE_BYTES_PER_MARKED_SHARE;
        (bytes, bytes / LINE_BYTES_PER_S * 1e9)
    }

    /// Since the start, in microseconds.
    pub(super) fn time_paused(&self, lane: Lane, now: Duration) -> f64 {
        let paused = |planted: &Planted| match (planted.fault.part, planted.fault.harm) {
            (Part::Nic(nic), Harm::Pausing(share)) => {
                share * self.pauses_reaching(lane, nic) * planted.age(now).as_secs_f64() * 1e6
            }
            _ => 0.0,
        };
        self.faults.iter().map(paused).sum()
    }

    /// As a share of those that the `slow` NIC sends. They go back along the flows that feed it.
    fn pauses_reaching(&self, lane: Lane, slow: NicIndex) -> f64 {
        if lane == (Lane { cable: self[slow].cable, is_up: false }) {
            return PAUSES_UPSTREAM[0];
        }
        let is_near = self[self[lane.cable].upper.switch].plane == self[self[slow].leaf].plane;
        if !(self.design.has_jobs && is_near) {
            return 0.0;
        }
        let share = |feeder| {
            let route = self.route([feeder, slow], FlowLabel::nth(1), 0)?;
            PAUSES_UPSTREAM.get(route.lanes().iter().rev().position(|&it| it == lane)?).copied()
        };
        self.feeders(slow).filter_map(share).fold(0.0, f64::max)
    }

    /// The NICs at the same place under the next few leaves.
    fn feeders(&self, nic: NicIndex) -> impl Iterator<Item = NicIndex> {
        let (hosts, per_leaf) =
            (self.design.hosts, self.rails_at(self[nic].leaf).tree.hosts_per_leaf);
        let distances = (per_leaf..hosts).step_by(per_leaf).take(FEEDERS);
        distances.map(move |distance| {
            self.nic(HostIndex((self.host_of(nic).0 + distance) % hosts), self.rail_of(nic))
        })
    }

    /// A job's ring goes to and fro between its two leaves.
    fn next_in_ring(&self, nic: NicIndex) -> NicIndex {
        let per_leaf = self.rails_at(self[nic].leaf).tree.hosts_per_leaf;
        let (group, place) = (self.host_of(nic).0 / per_leaf, self.host_of(nic).0 % per_leaf);
        let next = (group ^ 1) * per_leaf + (place + group % 2) % per_leaf;
        self.nic(HostIndex(next % self.design.hosts), self.rail_of(nic))
    }

    /// Some of those that cross watched switches now, and all that feed a slow NIC.
    pub(super) fn flows(&self, now: Duration) -> Vec<Flow> {
        let is_watched = |nic: &NicIndex| self.is_watched(self[*nic].leaf);
        let slow = Vec::from_iter(self.faults_at(now).filter_map(|it| match (it.part, it.harm) {
            (Part::Nic(nic), Harm::Pausing(_)) => Some(nic),
            _ => None,
        }));
        let rate_at =
            |nic: NicIndex, is_up| self.bytes_per_s(Lane { cable: self[nic].cable, is_up }, now);
        let mut flows = Vec::new();
        let mut add = |ends: [NicIndex; 2], service, bytes_per_s| {
            let label = FlowLabel::nth(if service == Service::Roce { 1 } else { 2 });
            let route = self.route(ends, label, 0).filter(|_| ends.iter().all(is_watched));
            flows.extend(route.map(|route| Flow { ends, service, route, bytes_per_s }));
        };
        for &nic in &slow {
            let each = rate_at(nic, false) / self.feeders(nic).count() as f64;
            self.feeders(nic).for_each(|feeder| add([feeder, nic], Service::Roce, each));
        }
        let senders = self.hosts().step_by(self.design.hosts.div_ceil(MAX_SENDERS));
        for (number, host) in senders.enumerate() {
            for nic in self.nics_of(host).filter(|&nic| !slow.contains(&self.next_in_ring(nic))) {
                add([nic, self.next_in_ring(nic)], Service::Roce, rate_at(nic, true));
            }
            // Each service is on one of the last hosts, and on a rail of its own.
            let service = number % TCP_SERVICES.len();
            let (port, gbit_per_s) = TCP_SERVICES[service];
            let server = HostIndex(self.design.hosts - 1 - service % self.design.hosts);
            let ends = [host, server].map(|it| self.nic(it, service % self.nic_names.len()));
            let eagerness = 0.5 + self.dice(host.0 as u64, port.into()).share();
            add(ends, Service::Tcp { port }, gbit_per_s * 125e6 * eagerness);
        }
        flows
    }
}

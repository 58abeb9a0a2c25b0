//! Traffic from one host to another.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use railsight_ethernet::Priority;
use railsight_wire::packet::ROCE_V2_PORT;

use super::clock::SAMPLE_STEPS;
use super::dcqcn::Dcqcn;
use super::meter::Meter;
use super::{CLASSES, Fabric, ROCE, steps};

#[derive(Clone, Debug)]
pub struct Flow {
    pub from: String,
    pub to: String,
    pub class: Priority,
    /// What it would send if nothing held it back, as a share of the sender's link.
    pub demand: f64,
    source_port: Option<u16>,
    via: Vec<String>,
    /// The length of one and the period, in steps.
    bursts: Option<(u64, u64)>,
}

impl Flow {
    /// RoCE, at all times, as fast as it can.
    pub fn new(from: &str, to: &str) -> Self {
        assert_ne!(from, to, "a flow needs two hosts");
        let (from, to, via) = (from.into(), to.into(), Vec::new());
        Self { from, to, class: ROCE, demand: 1.0, source_port: None, via, bursts: None }
    }

    pub fn at(self, demand: f64) -> Self {
        Self { demand, ..self }
    }

    pub fn in_class(self, class: Priority) -> Self {
        Self { class, ..self }
    }

    /// The first begins when the flow is started. Each begins at full speed.
    pub fn in_bursts(self, length: Duration, period: Duration) -> Self {
        assert!(steps(length) > 0 && length < period, "a burst must fit into its period");
        Self { bursts: Some((steps(length), steps(period))), ..self }
    }

    /// The UDP source port, which picks its path. Otherwise the seed picks one.
    pub fn from_port(self, port: u16) -> Self {
        Self { source_port: Some(port), ..self }
    }

    pub(super) fn via(self, via: Vec<String>) -> Self {
        Self { via, ..self }
    }

    pub(super) fn is_detoured(&self) -> bool {
        !self.via.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowId(pub usize);

/// A flow as it stands now. Bytes are counted from its start.
#[derive(Clone, Debug)]
pub struct FlowReport {
    pub flow: Flow,
    pub source: SocketAddr,
    pub destination: SocketAddr,
    /// Each device that it leaves, and by which port.
    pub path: Vec<(String, String)>,
    pub sent_bytes: f64,
    pub delivered_bytes: f64,
    pub dropped_bytes: f64,
    pub queued_bytes: f64,
    /// What DCQCN allows it, as a share of the sender's link.
    pub allowance: f64,
}

/// A flow's bytes in one queue.
pub(super) struct Hop {
    pub egress: usize,
    /// The port that they came in by, whose buffer they count against.
    pub ingress: usize,
    pub bytes: f64,
    pub marked_bytes: f64,
}

pub(super) struct Stream {
    pub flow: Flow,
    pub lane: usize,
    /// The port of the sender's NIC.
    pub origin: usize,
    /// What it offers that port in this step.
    pub offer: f64,
    /// The switches' queues, and last the receiver's.
    pub hops: Vec<Hop>,
    pub dcqcn: Dcqcn,
    pub is_sending: bool,
    pub is_stopped: bool,
    started_at: u64,
    pub sent: Meter,
    pub delivered: Meter,
    pub dropped: Meter,
}

impl Stream {
    pub(super) fn is_due(&self, now: u64) -> bool {
        let is_within = |(length, period)| (now - self.started_at) % period < length;
        !self.is_stopped && self.flow.bursts.is_none_or(is_within)
    }

    /// When it next starts or stops, unless it does so too often for a sample to miss it.
    pub(super) fn next_edge(&self, now: u64) -> Option<u64> {
        let (length, period) = self.flow.bursts?;
        let phase = (now - self.started_at) % period;
        let edge = now - phase + if phase < length { length } else { period };
        (period > SAMPLE_STEPS && !self.is_stopped).then_some(edge)
    }

    pub(super) fn meters(&mut self) -> [&mut Meter; 3] {
        [&mut self.sent, &mut self.delivered, &mut self.dropped]
    }
}

impl Fabric {
    pub fn start(&mut self, mut flow: Flow) -> FlowId {
        flow.source_port.get_or_insert_with(|| 0xc000 | self.dice.below(0x4000) as u16);
        let lane = CLASSES.iter().position(|&class| class == flow.class);
        self.streams.push(Stream {
            lane: lane.expect("the classes are ROCE, STORAGE and LOSSY"),
            origin: self.nodes[self.node(&flow.from)].ports[0],
            offer: 0.0,
            hops: Vec::new(),
            dcqcn: Dcqcn::new(),
            is_sending: false,
            is_stopped: false,
            started_at: self.clock.now,
            sent: Meter::default(),
            delivered: Meter::default(),
            dropped: Meter::default(),
            flow,
        });
        self.lay_route(self.streams.len() - 1);
        self.clock.note_change();
        FlowId(self.streams.len() - 1)
    }

    pub fn stop(&mut self, flow: FlowId) {
        self.streams[flow.0].is_stopped = true;
        self.clock.note_change();
    }

    /// In the order in which they were started.
    pub fn flows(&self) -> Vec<FlowReport> {
        let report = |stream: &Stream| {
            let (source, destination) = self.ends(&stream.flow);
            FlowReport {
                flow: stream.flow.clone(),
                source,
                destination,
                path: self.path(&stream.flow),
                sent_bytes: stream.sent.total,
                delivered_bytes: stream.delivered.total,
                dropped_bytes: stream.dropped.total,
                queued_bytes: stream.hops.iter().map(|hop| hop.bytes).sum(),
                allowance: stream.dcqcn.rate,
            }
        };
        self.streams.iter().map(report).collect()
    }

    /// Each device that `flow` would leave, and by which port.
    pub fn path(&self, flow: &Flow) -> Vec<(String, String)> {
        self.exits(flow).into_iter().map(|port| self.label(port)).collect()
    }

    fn ends(&self, flow: &Flow) -> (SocketAddr, SocketAddr) {
        let address = |name| IpAddr::from(self.nodes[self.node(name)].address);
        let source = SocketAddr::new(address(&flow.from), flow.source_port.unwrap_or_default());
        (source, SocketAddr::new(address(&flow.to), ROCE_V2_PORT))
    }

    fn exits(&self, flow: &Flow) -> Vec<usize> {
        let names = [&flow.from].into_iter().chain(&flow.via).chain([&flow.to]);
        let stops: Vec<_> = names.map(|name| self.node(name)).collect();
        let hosts = (stops[0] << 16 | stops[stops.len() - 1]) as u64;
        self.route(&stops, hosts << 16 | u64::from(flow.source_port.unwrap_or_default()))
    }

    /// If the route has changed, what is queued on the old one is lost.
    pub(super) fn lay_route(&mut self, index: usize) {
        let Stream { flow, lane, .. } = &self.streams[index];
        let (lane, mut exits) = (*lane, self.exits(flow));
        exits.extend(self.nodes[self.node(&flow.to)].bus);
        let stream = &mut self.streams[index];
        if stream.hops.iter().map(|hop| &hop.egress).eq(&exits[1..]) {
            return;
        }
        for Hop { egress, ingress, bytes, .. } in stream.hops.drain(..) {
            self.ports[egress].lanes[lane].depth -= bytes;
            self.ports[ingress].lanes[lane].held -= bytes;
            stream.dropped.add(bytes);
        }
        for (&before, &egress) in exits.iter().zip(&exits[1..]) {
            let ingress = self.ports[before].peer;
            stream.hops.push(Hop { egress, ingress, bytes: 0.0, marked_bytes: 0.0 });
            for port in [before, ingress, egress] {
                self.ports[port].lanes[lane].is_used = true;
            }
        }
    }
}

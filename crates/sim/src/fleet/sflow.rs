//! The switches' sFlow version 5: samples of the jobs' packets, taken as they leave each port.

use std::collections::BTreeMap;
use std::time::Duration;

use railsight_model::TrafficClass;
use railsight_wire::packet::ROCE_V2_PORT;

use super::inventory::RDMA_MTU_BYTES;
use super::jobs::{Flow, Service};
use super::routes::Lane;
use super::wiring::{End, Socket};
use super::{Fabric, SwitchIndex};
use crate::dice::Dice;
use crate::ethernet::{LOSSY, ROCE};

/// One packet in this many: a few each second of a flow that fills half a port.
const SAMPLING: u32 = 1 << 20;
/// They fit in an Ethernet frame of the usual size.
const SAMPLES_IN_A_DATAGRAM: usize = 8;
const FORWARDING_NANOS: f64 = 800.0;

const FLOW_SAMPLE: u32 = 1;
const SAMPLED_HEADER: u32 = 1;
const EGRESS_QUEUE: u32 = 1036;
const TRANSIT_DELAY: u32 = 1039;
const QUEUE_DEPTH: u32 = 1040;

const ETHERNET_HEADER_BYTES: u16 = 14;
const TCP_PACKET_BYTES: u16 = 1500;
/// With the headers of IP, UDP and InfiniBand's transport, and its checksum.
const ROCE_PACKET_BYTES: u16 = RDMA_MTU_BYTES as u16 + 44;
const RDMA_WRITE_MIDDLE: u8 = 7;
const CONGESTION_EXPERIENCED: u8 = 0b11;

/// The sFlow agents of all watched switches.
pub struct Samplers {
    dice: Dice,
    datagrams_sent: BTreeMap<SwitchIndex, u32>,
    samples_taken: BTreeMap<(SwitchIndex, usize), u32>,
}

/// A packet, as one switch sends it on.
struct Sighting<'a> {
    flow: &'a Flow,
    input: Socket,
    output: Socket,
    lane: Lane,
    ttl: u8,
    is_marked: bool,
}

impl Samplers {
    pub fn new(seed: u64) -> Self {
        let (datagrams_sent, samples_taken) = Default::default();
        Self { dice: Dice::new(seed), datagrams_sent, samples_taken }
    }

    /// What the switches export of the `span` that ends `now`.
    pub fn datagrams(&mut self, fabric: &Fabric, span: Duration, now: Duration) -> Vec<Vec<u8>> {
        let mut samples = BTreeMap::<SwitchIndex, Vec<_>>::new();
        for flow in &fabric.flows(now) {
            let packets = flow.bytes_per_s * span.as_secs_f64() / f64::from(packet_bytes(flow));
            let mut unmarked_share = 1.0;
            for (lanes, ttl) in flow.route.lanes().windows(2).zip((0..64).rev()) {
                let lane = lanes[1];
                let (End::Port(input), End::Port(output)) =
                    (fabric.head(lanes[0]), fabric.tail(lane))
                else {
                    continue;
                };
                unmarked_share *= 1.0 - fabric.marked_share(lane, now);
                for _ in 0..(packets / f64::from(SAMPLING) + self.dice.share()) as usize {
                    let is_marked = !self.dice.chance(unmarked_share);
                    let seen = Sighting { flow, input, output, lane, ttl, is_marked };
                    samples.entry(output.switch).or_default().push(self.sample(fabric, &seen, now));
                }
            }
        }
        let mut datagrams = Vec::new();
        for (switch, samples) in samples {
            let (agent, uptime_ms) = (fabric.loopback_address(switch), now.as_millis() as u32);
            for samples in samples.chunks(SAMPLES_IN_A_DATAGRAM) {
                let sequence = count(self.datagrams_sent.entry(switch).or_default());
                let head = [5, 1, agent.to_bits(), 0, sequence, uptime_ms, samples.len() as u32];
                datagrams.push([words(&head), samples.concat()].concat());
            }
        }
        datagrams
    }

    fn sample(&mut self, fabric: &Fabric, seen: &Sighting, now: Duration) -> Vec<u8> {
        let Sighting { flow, input, output, lane, .. } = *seen;
        let (class, (depth, wait)) = match flow.service {
            Service::Roce => (ROCE, fabric.queue(lane, now)),
            Service::Tcp { .. } => (LOSSY, (0.0, 0.0)),
        };
        let luck = 0.5 + self.dice.share();
        let frame_bytes = packet_bytes(flow) + ETHERNET_HEADER_BYTES;
        let header = [words(&[1, frame_bytes.into(), 0]), opaque(&headers(fabric, seen))].concat();
        let records = [
            tagged(SAMPLED_HEADER, &header),
            tagged(EGRESS_QUEUE, &words(&[class.get().into()])),
            tagged(TRANSIT_DELAY, &words(&[(FORWARDING_NANOS + wait * luck) as u32])),
            tagged(QUEUE_DEPTH, &words(&[(depth * luck) as u32])),
        ];
        let sequence = count(self.samples_taken.entry((output.switch, output.number)).or_default());
        let (pool, [input, output]) =
            (sequence.wrapping_mul(SAMPLING), [input, output].map(|it| it.number as u32));
        let head = [sequence, output, SAMPLING, pool, 0, input, output, records.len() as u32];
        tagged(FLOW_SAMPLE, &[words(&head), records.concat()].concat())
    }
}

fn count(counter: &mut u32) -> u32 {
    *counter = counter.wrapping_add(1);
    *counter
}

fn packet_bytes(flow: &Flow) -> u16 {
    if flow.service == Service::Roce { ROCE_PACKET_BYTES } else { TCP_PACKET_BYTES }
}

/// From Ethernet's to the transport's. Checksums are left at zero.
fn headers(fabric: &Fabric, &Sighting { flow, ttl, is_marked, .. }: &Sighting) -> Vec<u8> {
    let length = packet_bytes(flow);
    let source_port = 0xc000 | flow.route.flow as u16;
    let ports = |destination: u16| u32::from(source_port) << 16 | u32::from(destination);
    let (protocol, class, transport) = match flow.service {
        Service::Roce => {
            let mark = if is_marked { CONGESTION_EXPERIENCED } else { 0 };
            let queue_pair = 0x100 + (flow.route.flow >> 54) as u32;
            let opcode_and_pkey = u32::from(RDMA_WRITE_MIDDLE) << 24 | 0xffff;
            let udp_length = u32::from(length - 20) << 16;
            let transport = [ports(ROCE_V2_PORT), udp_length, opcode_and_pkey, queue_pair, 0];
            (17, TrafficClass::CONVENTIONAL_LOSSLESS.0 | mark, transport)
        }
        // Five words of header, ACK, and the largest window.
        Service::Tcp { port } => (6, 0, [ports(port), 1, 1, 0x5010_ffff, 0]),
    };
    let [source, destination] = flow.ends.map(|nic| fabric.addressing(nic).0.to_bits());
    let ethernet = [2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0x08, 0x00];
    let ip = [
        u32::from_be_bytes([0x45, class, 0, 0]) | u32::from(length),
        0x4000,
        u32::from_be_bytes([ttl, protocol, 0, 0]),
        source,
        destination,
    ];
    [&ethernet[..], &words(&ip), &words(&transport)].concat()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn opaque(body: &[u8]) -> Vec<u8> {
    let mut bytes = [&words(&[body.len() as u32]), body].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn tagged(kind: u32, body: &[u8]) -> Vec<u8> {
    [words(&[kind]), opaque(body)].concat()
}

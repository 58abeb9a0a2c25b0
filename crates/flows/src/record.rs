//! What an exporter says of some packets, whichever protocol it said it in.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use railsight_model::vocabulary;

vocabulary! {
    pub enum Export {
        Sflow = "sflow",
        Ipfix = "ipfix",
        NetflowV9 = "netflow_v9",
    }
}

vocabulary! {
    pub enum DropReason {
        /// A full buffer, WRED or a shaper.
        Congestion = "congestion",
        /// A bad checksum or header, or too large a packet.
        Damaged = "damaged",
        NoRoute = "no_route",
        Unknown = "unknown",
        /// The device meant to, as by an access list. That is no fault of the fabric.
        Filtered = "filtered",
    }
}

/// IP's number for what it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Protocol(pub u8);

impl Protocol {
    pub const TCP: Self = Self(6);
    pub const UDP: Self = Self(17);
    /// RoCE v1 has no IP. This is the "next header" of its GRH, whose GIDs stand in for addresses.
    pub const ROCE_V1: Self = Self(0x1b);
    pub(crate) const SCTP: Self = Self(132);

    fn has_ports(self) -> bool {
        matches!(self, Self::TCP | Self::UDP | Self::SCTP)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::TCP => "tcp",
            Self::UDP => "udp",
            Self::SCTP => "sctp",
            Self::ROCE_V1 => "roce-v1",
            Self(1) => "icmp",
            Self(47) => "gre",
            Self(50) => "esp",
            Self(58) => "icmpv6",
            Self(number) => return write!(f, "ip-{number}"),
        })
    }
}

/// A 5-tuple, in one direction. The ports are 0 if the protocol has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flow {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub protocol: Protocol,
    pub source_port: u16,
    pub destination_port: u16,
}

impl Flow {
    /// Exporters put other things, such as ICMP's type, where a protocol has no ports.
    pub fn new(protocol: Protocol, source: (IpAddr, u16), destination: (IpAddr, u16)) -> Self {
        let port = |port| if protocol.has_ports() { port } else { 0 };
        Self {
            source: source.0.to_canonical(),
            destination: destination.0.to_canonical(),
            protocol,
            source_port: port(source.1),
            destination_port: port(destination.1),
        }
    }

    pub(crate) fn reversed(self) -> Self {
        let Self { source, destination, protocol, source_port, destination_port } = self;
        Self::new(protocol, (destination, destination_port), (source, source_port))
    }
}

/// `udp 10.0.0.1:49152 > 10.0.0.2:4791`.
impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |address: IpAddr, port| match self.protocol.has_ports() {
            true => SocketAddr::new(address, port).to_string(),
            false => address.to_string(),
        };
        let source = end(self.source, self.source_port);
        write!(f, "{} {source} > {}", self.protocol, end(self.destination, self.destination_port))
    }
}

/// One sampled packet, one dropped packet, or one flow record.
///
/// All counts are scaled by the sampling rate. None is what the exporter does not tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// sFlow's agent address, else where the datagram came from.
    pub exporter: IpAddr,
    pub export: Export,
    pub flow: Flow,
    /// The destination's.
    pub queue_pair: Option<u32>,
    /// An ifIndex.
    pub input: Option<u32>,
    pub output: Option<u32>,
    pub queue: Option<u32>,
    /// Whether it was seen on its way out of the device.
    pub is_egress: bool,
    pub hop_limit: Option<u8>,
    /// By the collector's clock.
    pub start: Timestamp,
    pub end: Timestamp,
    /// One packet in so many was looked at.
    pub sampling: f64,
    /// Those that were dropped are not among these.
    pub packets: u64,
    pub bytes: u64,
    /// None also if the packets are not ECN-capable, and so cannot be marked.
    pub marked_packets: Option<u64>,
    pub is_cnp: bool,
    /// Of all its packets together.
    pub tcp_flags: Option<u8>,
    pub dropped_packets: Option<u64>,
    pub drop_reason: DropReason,
    pub latency_ns: Option<u64>,
    /// The depth of the queue that it met.
    pub queue_bytes: Option<u64>,
    pub burst_bytes: Option<u64>,
}

impl Record {
    /// No packets yet, and nothing else known.
    pub fn new(exporter: IpAddr, export: Export, flow: Flow, at: Timestamp) -> Self {
        Self {
            exporter,
            export,
            flow,
            queue_pair: None,
            input: None,
            output: None,
            queue: None,
            is_egress: false,
            hop_limit: None,
            start: at,
            end: at,
            sampling: 1.0,
            packets: 0,
            bytes: 0,
            marked_packets: None,
            is_cnp: false,
            tcp_flags: None,
            dropped_packets: None,
            drop_reason: DropReason::Unknown,
            latency_ns: None,
            queue_bytes: None,
            burst_bytes: None,
        }
    }

    pub(crate) fn scaled(&self, count: u64) -> u64 {
        (count as f64 * self.sampling).round() as u64
    }

    /// Its packets did not get through after all.
    pub(crate) fn drop_all(&mut self, reason: DropReason) {
        (self.dropped_packets, self.drop_reason) = (Some(self.packets), reason);
        (self.packets, self.bytes, self.marked_packets) = (0, 0, None);
    }
}

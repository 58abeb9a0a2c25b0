//! What a capture holds. These types are the JSON of `railsight inspect`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::ops::Add;

use jiff::Timestamp;
use railsight_ethernet::{Dcbx, Ets, Priorities, Priority};
use railsight_flows::Export;
use railsight_model::{Bandwidth, Micros, Transport};
use railsight_wire::packet::{Mac, Nak};
use serde::{Serialize, Serializer};

use crate::{Address, Container};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub summary: Summary,
    pub container: Container,
    pub started_at: Option<Timestamp>,
    pub duration_us: Option<Micros>,
    /// Packets by their innermost protocol.
    pub protocols: BTreeMap<&'static str, u64>,
    /// The busiest first.
    pub connections: Vec<Connection>,
    pub pauses: Vec<Pauser>,
    pub neighbours: Vec<Neighbour>,
    pub flow_exports: Vec<Exporter>,
    pub omissions: Omissions,
}

/// Of the file as it is, with any copies that a mirror made.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub packets: u64,
    pub bth_opcodes: BTreeMap<u8, u64>,
    /// DDP segments, each counted once however TCP carried it.
    pub rdmap_opcodes: BTreeMap<u8, u64>,
}

/// What could not be analysed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Omissions {
    /// Why the file was not read to its end.
    pub damage: Option<String>,
    /// Packets, by what is wrong with them.
    pub malformed: BTreeMap<&'static str, u64>,
    /// Packets that were cut inside a header.
    pub cut_short: u64,
    /// Packets, by the number of their link type.
    pub unknown_link_types: BTreeMap<u16, u64>,
    /// Packets, by the table that had no room for them.
    pub overflowed: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Connection {
    pub transport: Transport,
    /// Two, or one where the other is not in the capture or cannot be told from others.
    pub directions: Vec<Direction>,
}

impl Connection {
    pub fn bytes(&self) -> u64 {
        self.directions.iter().map(|direction| direction.bytes).sum()
    }

    /// Each direction, with the one that answers it.
    pub(crate) fn sides(&self) -> impl Iterator<Item = (&Direction, Option<&Direction>)> {
        let other = |side: usize| self.directions.get(1 - side);
        self.directions.iter().enumerate().map(move |(side, direction)| (direction, other(side)))
    }
}

/// All counts are of what `source` sent.
#[derive(Clone, Debug, Serialize)]
pub struct Direction {
    pub source: Address,
    pub destination: Address,
    pub source_port: Option<u16>,
    pub destination_port: Option<u16>,
    pub source_qp: Option<u32>,
    pub destination_qp: Option<u32>,
    pub dscp: Option<u8>,
    pub packets: u64,
    /// Of whole frames, as they were on the wire.
    pub bytes: u64,
    /// Requests, Read responses, and TCP segments with a payload.
    pub data_packets: u64,
    /// A mirror's, which the other figures leave out.
    pub copies: u64,
    pub throughput_gb_per_s: Option<Bandwidth>,
    /// In the fullest 100 µs.
    pub peak_gb_per_s: Option<Bandwidth>,
    pub microbursts: Option<u64>,
    pub ce_packets: u64,
    pub ce_ratio: f64,
    pub cnps: u64,
    pub naks: Naks,
    pub retransmissions: u64,
    pub out_of_order: u64,
    /// From its packets to their acknowledgements, where the capture was taken.
    pub ack_latency: Option<railsight_model::Summary>,
    /// Of MPA. None where no CRC could be checked.
    pub crc_errors: Option<u64>,
    /// What `source` did that ended the connection.
    pub failure: Option<String>,
    /// Whether the failure is that nobody answered.
    #[serde(skip)]
    pub is_unanswered: bool,
    #[serde(skip)]
    pub sender: Option<Mac>,
}

impl Direction {
    /// `10.0.0.1 QP 0x1b`, or `10.0.0.1 port 4210` for iWARP.
    pub fn ends(&self) -> [String; 2] {
        let is_tcp = self.destination_qp.is_none();
        let end = |address, qp, port: Option<u16>| match (qp, port) {
            (Some(qp), _) => format!("{address} QP {qp:#x}"),
            (None, Some(port)) if is_tcp => format!("{address} port {port}"),
            _ => format!("{address}"),
        };
        [
            end(self.source, self.source_qp, self.source_port),
            end(self.destination, self.destination_qp, self.destination_port),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Naks {
    pub sequence: u64,
    pub receiver_not_ready: u64,
    pub invalid_request: u64,
    pub remote_access: u64,
    pub remote_operation: u64,
}

impl Naks {
    pub fn total(self) -> u64 {
        let fatal = self.invalid_request + self.remote_access + self.remote_operation;
        self.sequence + self.receiver_not_ready + fatal
    }

    pub(crate) fn count(&mut self, nak: Nak) {
        *match nak {
            Nak::Sequence => &mut self.sequence,
            Nak::ReceiverNotReady => &mut self.receiver_not_ready,
            Nak::InvalidRequest | Nak::InvalidRdRequest => &mut self.invalid_request,
            Nak::RemoteAccess => &mut self.remote_access,
            Nak::RemoteOperation => &mut self.remote_operation,
        } += 1;
    }
}

impl Add for Naks {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sequence: self.sequence + other.sequence,
            receiver_not_ready: self.receiver_not_ready + other.receiver_not_ready,
            invalid_request: self.invalid_request + other.invalid_request,
            remote_access: self.remote_access + other.remote_access,
            remote_operation: self.remote_operation + other.remote_operation,
        }
    }
}

/// The pause frames of one port, for one priority or for the whole link.
#[derive(Clone, Debug, Serialize)]
pub struct Pauser {
    #[serde(serialize_with = "as_text")]
    pub sender: Mac,
    pub priority: Option<Priority>,
    pub frames: u64,
    /// The frames that ended a pause.
    pub resumes: u64,
    pub paused_us: Option<Micros>,
    /// Of the capture's duration.
    pub paused_ratio: Option<f64>,
    /// The longest that it kept renewing one pause.
    pub longest_renewed_us: Option<Micros>,
    pub link_gbit_per_s: f64,
    pub is_link_speed_assumed: bool,
}

/// A port, as its latest LLDP frame describes it.
#[derive(Clone, Debug, Serialize)]
pub struct Neighbour {
    #[serde(serialize_with = "as_text")]
    pub sender: Mac,
    pub system: String,
    pub port: String,
    pub frames: u64,
    pub pfc: Option<Priorities>,
    pub ets: Option<Ets>,
    pub dcbx: Option<Dcbx>,
    pub dscp_to_priority: BTreeMap<u8, Priority>,
    pub mtu_bytes: Option<u32>,
    /// The capture's interface.
    #[serde(skip)]
    pub interface: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exporter {
    pub source: IpAddr,
    pub protocol: Export,
    pub datagrams: u64,
    pub flow_records: u64,
}

fn as_text<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

//! What is said after the handshake. Unknown keys are ignored, since a peer may be a release ahead.

use railsight_model::{
    FlowLabel, Gid, Inventory, JobId, Lid, NicName, Route, ServiceLevel, TrafficClass, Way,
};
use railsight_verbs::RemoteMemory;
use railsight_verbs::cm::Ticket;
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::trace::BackOrder;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Describe,
    /// Replaces the queue pair that this connection had before.
    Connect(Offer),
    /// From here on, this connection steers the job's stream.
    Stream(JobId),
    /// From here on, it carries the job's data.
    Lane(JobId),
    /// Answered once the trace is complete.
    TraceBack(BackOrder),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// The responder's.
    pub nic: NicName,
    pub route: Route,
    /// The responder sets these too, so that acknowledgements keep to one route and one priority.
    pub flow_label: FlowLabel,
    pub traffic_class: TrafficClass,
    pub service_level: ServiceLevel,
    /// The prober's. None on iWARP, where rdma_cm makes the introductions.
    pub end: Option<End>,
}

/// One end of an InfiniBand or RoCE connection.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct End {
    pub queue_pair: u32,
    pub first_psn: u32,
    pub lid: Lid,
    pub gid: Gid,
    pub mtu_bytes: u32,
    /// The port takes only packets with a global route header, as virtual functions often do.
    pub requires_grh: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Inventory(Box<Inventory>),
    Connected {
        end: End,
        memory: Memory,
    },
    /// Connect with rdma_cm to this port, and show the ticket.
    Listening {
        port: u16,
        ticket: Ticket,
        memory: Memory,
    },
    /// The server has announced that stream.
    Expected,
    Traced(Way),
    Refused(Fault),
}

/// The responder's scratch page, or a stream's sink.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Memory {
    address: u64,
    key: u32,
}

impl From<RemoteMemory> for Memory {
    fn from(RemoteMemory { address, key }: RemoteMemory) -> Self {
        Self { address, key }
    }
}

impl From<Memory> for RemoteMemory {
    fn from(Memory { address, key }: Memory) -> Self {
        Self { address, key }
    }
}

//! An InfiniBand subnet: its graph, its forwarding tables, and what its operator asks of its manager.

mod lids;
mod link;
mod partition;
mod qos;
mod settings;
mod tables;
mod topology;

pub use lids::{LidBook, LidRange, Lmc};
pub use link::{LinkRate, LinkSpeed, LinkWidth, Mtu, RateCode};
pub use partition::{Member, Membership, MulticastGroup, Partition, Partitions, Who};
pub use qos::{LaneShare, PortQos, Qos, SlToVl, VirtualLane};
pub use settings::{Engine, Key, Lifetime, Priority, SmSettings, SmState};
pub use tables::{Block, Table, Tables};
pub use topology::{Node, NodeId, NodeKind, Port, PortId, PortNumber, Topology};

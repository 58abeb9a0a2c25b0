//! InfiniBand management datagrams (IBA volume 1, chapters 13 to 15).

mod attributes;
mod directed;
mod layout;
mod message;
mod notice;
mod performance;
mod port;
mod port_info;
pub mod sa;

pub use attributes::{ArbitrationBlock, MulticastBlock, PkeyBlock, SlToVlTable};
pub use attributes::{NodeDescription, NodeInfo, SmControl, SmInfo, SwitchInfo};
pub use directed::DirectedRoute;
pub use layout::Field;
pub use message::{Attribute, AttributeId, Class, Mad, Method, Status, TransactionId};
pub use notice::{Notice, TrapNumber};
pub use performance::{CounterSet, PerformanceData, PerformanceOffer};
pub use port::{Address, Arrival, MadPort};
pub use port_info::{Capabilities, PhysicalState, PortInfo, PortState};

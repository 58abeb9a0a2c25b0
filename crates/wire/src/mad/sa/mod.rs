//! Subnet administration (IBA chapter 15): its headers, and the records that it carries.

mod clients;
mod header;
mod inventory;
mod record;
mod traffic;

pub use clients::{ClassPortInfo, InformInfo, InformRecord, Report, ServiceRecord};
pub use header::HEADER_BYTES;
pub use inventory::{ForwardingRecord, GuidRecord, LinkRecord, NodeRecord, PkeyRecord};
pub use inventory::{PortInfoRecord, SmInfoRecord, SwitchInfoRecord};
pub use record::{Components, Pattern, Record};
pub use traffic::{JoinState, MemberRecord, PathRecord, Selector};

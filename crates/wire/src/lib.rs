//! Packet formats.
pub mod lldp;

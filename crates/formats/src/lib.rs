//! Other tools' text formats.
pub mod exposition;
pub mod hostlist;
pub mod lldpd;
pub mod tailscale;

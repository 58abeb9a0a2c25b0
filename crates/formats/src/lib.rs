//! Other tools' text formats.
pub mod lldpd;

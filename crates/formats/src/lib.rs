//! Other tools' text formats.
pub mod exposition;
pub mod lldpd;

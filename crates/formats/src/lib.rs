//! Other tools' text formats.
pub mod exposition;
pub mod hostlist;
pub mod lldpd;
mod loose_json;
pub mod nccl_tests;
pub mod perftest;
mod sweep;
pub mod tailscale;
mod transcript;

pub use transcript::MAX_RUNS;

//! Other tools' text formats.
pub mod exposition;
pub mod forwarding_tables;
pub mod guid2lid;
pub mod guid_list;
pub mod hostlist;
pub mod ibnetdiscover;
pub mod lldpd;
mod loose_json;
pub mod nccl_tests;
pub mod node_name_map;
mod number;
pub mod opensm_conf;
pub mod partitions;
pub mod perftest;
mod remark;
mod sweep;
pub mod tailscale;
mod transcript;

pub use remark::Remark;
pub use transcript::MAX_RUNS;

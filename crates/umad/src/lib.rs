//! The kernel's interface to InfiniBand management datagrams.
//!
//! It needs no library, and runs unchanged under `ibsim-run`, whose preloaded library stands in for
//! the kernel. Where the two differ, the comments call that library the preload.

mod abi;
mod agents;
mod choice;
mod descriptor;
mod device;
mod sysfs;

pub use choice::{NoPort, Wish, choose};
pub use device::Umad;
pub use sysfs::{LinkLayer, LocalPort, ports};

//! Times NCCL's collectives as nccl-tests does, and asks NVML what the GPUs are doing.
//!
//! CUDA's driver, NCCL and NVML are loaded at run time, so a host without them gets an [`Error`]
//! and not a program that fails to start. A collective cannot be interrupted: keep the [`Runner`]
//! in a process that can be killed.

#![allow(unsafe_code)]

mod communicator;
mod device;
mod error;
mod id;
mod measure;
mod nvml;
mod pace;
mod pattern;
mod runner;
mod shape;
mod sys;
mod team;

use std::path::Path;

pub use error::Error;
pub use id::CommunicatorId;
pub use nvml::{Load, gpus, loads};
pub use runner::{Progress, Runner, Sweep};

/// Whether NCCL loads, from `path` or else from wherever the dynamic loader finds it. It is
/// unloaded again, and no GPU is touched.
pub fn find_library(path: Option<&Path>) -> Result<(), Error> {
    sys::Nccl::find(path).map(drop)
}

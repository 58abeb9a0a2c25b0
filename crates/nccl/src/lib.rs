//! NCCL and NVML, loaded at run time.

#![allow(unsafe_code)]

mod error;
mod nvml;
#[expect(dead_code)]
mod sys;

use std::path::Path;

pub use error::Error;
pub use nvml::{Load, gpus, loads};

/// Whether NCCL loads, from `path` or else from wherever the dynamic loader finds it.
pub fn find_library(path: Option<&Path>) -> Result<(), Error> {
    sys::Nccl::open(path.map_or("libnccl.so.2".as_ref(), Path::as_os_str)).map(drop)
}

//! A safe, blocking interface to the part of libibverbs and librdmacm that measuring needs.
//!
//! Both libraries are loaded at run time, so a host without them gets an [`Error`] and not a
//! program that fails to start. Open a [`Device`], make a [`QueuePair`] at each end, connect the
//! two by hand or through [`cm`], and [probe](QueuePair::probe) or [write in bulk](BulkWriter).

#![allow(unsafe_code)]

mod bulk;
pub mod cm;
mod completion;
mod connection;
mod context;
mod device;
mod error;
mod memory;
mod node;
mod owned;
mod port;
mod probe;
mod queue_pair;
mod sys;
mod timing;
mod wait;

pub use bulk::BulkWriter;
pub use connection::{Connection, GlobalRoute};
pub use device::Device;
pub use error::{Error, ErrorKind};
pub use memory::{Buffer, RemoteMemory};
pub use port::{Mtu, PortStatus};
pub use probe::{ProbeError, Verb};
pub use queue_pair::{QueuePair, Role};
pub use timing::{Clock, Sample};

const _: () = {
    const fn send<T: Send>() {}
    const fn share<T: Send + Sync>() {}
    share::<Buffer>();
    share::<Device>();
    share::<Error>();
    send::<BulkWriter>();
    send::<QueuePair>();
    send::<cm::Listener>();
    send::<cm::Request>();
};

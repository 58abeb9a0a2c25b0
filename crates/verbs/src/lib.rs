//! A safe, blocking interface to the part of libibverbs and librdmacm that probing needs.
//!
//! Both libraries are loaded at run time, so a host without them gets an [`Error`] and not a
//! program that fails to start. Open a [`Device`], make a [`QueuePair`] at each end, connect the
//! two by hand or through [`cm`], and [probe](QueuePair::probe).

#![allow(unsafe_code)]

pub mod cm;
mod completion;
mod connection;
mod context;
mod device;
mod error;
mod node;
mod owned;
mod port;
mod probe;
mod queue_pair;
mod scratch;
mod sys;
mod timing;
mod wait;

pub use connection::{Connection, GlobalRoute};
pub use device::Device;
pub use error::{Error, ErrorKind};
pub use port::{Mtu, PortStatus};
pub use probe::{ProbeError, Verb};
pub use queue_pair::{QueuePair, Role};
pub use scratch::{RemoteMemory, SCRATCH_BYTES};
pub use timing::{Clock, Sample};

const _: () = {
    const fn send<T: Send>() {}
    const fn share<T: Send + Sync>() {}
    share::<Device>();
    share::<Error>();
    send::<QueuePair>();
    send::<cm::Listener>();
    send::<cm::Request>();
};

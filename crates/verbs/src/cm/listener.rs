//! The passive side of a connection.

use std::ffi::c_int;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::{Id, Ticket};
use crate::sys::*;
use crate::{Device, Error, QueuePair, Role};

const BACKLOG: c_int = 256;

pub struct Listener {
    id: Id,
}

impl Listener {
    /// Listens on one address of `device`; a wildcard will not do.
    pub fn bind(
        device: &Arc<Device>,
        address: SocketAddr,
        traffic_class: u8,
    ) -> Result<Self, Error> {
        let id = Id::bind(device, address, traffic_class)?;
        // SAFETY: we own the identifier.
        id.check("rdma_listen", unsafe { (id.channel.library.rdma_listen)(id.as_ptr(), BACKLOG) })?;
        Ok(Self { id })
    }

    /// None if nobody asks to connect within `timeout`; an error once the device has been removed.
    pub fn next_request(&mut self, timeout: Duration) -> Result<Option<Request>, Error> {
        let (channel, call) = (&self.id.channel, "rdma_get_cm_event");
        let start = Instant::now();
        while let Some(event) = channel.next_event(timeout.saturating_sub(start.elapsed()))? {
            match event.kind {
                RDMA_CM_EVENT_CONNECT_REQUEST => {
                    // SAFETY: a request brings a new identifier on the listener's channel.
                    let id = unsafe { Id::adopt(event.id, channel.clone()) };
                    return Ok(Some(Request { id, ticket: event.ticket }));
                }
                RDMA_CM_EVENT_DEVICE_REMOVAL => {
                    return Err(channel
                        .device
                        .error(call, io::Error::from_raw_os_error(libc::ENODEV)));
                }
                // The comings and goings of accepted pairs, which need nothing from us.
                _ => {}
            }
        }
        // A removal may be waiting for us to close the device before it tells rdma_cm.
        channel.device.require_usable(call).map(|()| None)
    }
}

/// A peer that wants to connect. Dropping it rejects the peer.
pub struct Request {
    id: Id,
    ticket: Option<Ticket>,
}

impl Request {
    /// None if the peer sent too little to be one.
    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket
    }

    /// The responder may outlive the listener, and be dropped on any thread.
    pub fn accept(self) -> Result<QueuePair, Error> {
        let id = self.id;
        let (mut pair, mut parameters) = id.queue_pair(Role::Responder)?;
        // SAFETY: we own the identifier, and `parameters` is valid for the call.
        id.check("rdma_accept", unsafe {
            (id.channel.library.rdma_accept)(id.as_ptr(), &mut parameters)
        })?;
        pair.cm_id = Some(id);
        Ok(pair)
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.id.channel.device.name).finish()
    }
}

impl fmt::Debug for Request {
    /// Leaves out the ticket, which is a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.id.channel.device.name).finish()
    }
}

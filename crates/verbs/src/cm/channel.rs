//! The channel on which rdma_cm reports what became of its identifiers.

use std::ffi::{c_int, c_uint};
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, ptr};

use super::{TICKET_BYTES, Ticket};
use crate::error::check;
use crate::sys::*;
use crate::{Device, Error, ErrorKind, wait};

const NODE: &str = "/dev/infiniband/rdma_cm";

pub(super) struct Channel {
    channel: *mut rdma_event_channel,
    pub(super) library: &'static Cm,
    pub(super) device: Arc<Device>,
}

// SAFETY: a channel is a file descriptor, and librdmacm locks the state of its identifiers.
unsafe impl Send for Channel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Channel {}

/// A copy of an event that has been acknowledged, so that nobody waits for it.
pub(super) struct Event {
    pub(super) kind: c_uint,
    /// Zero, or a negated `errno`.
    pub(super) status: c_int,
    /// For a connection request, a new identifier that the receiver must destroy.
    pub(super) id: *mut rdma_cm_id,
    pub(super) ticket: Option<Ticket>,
}

impl Channel {
    pub(super) fn open(device: &Arc<Device>) -> Result<Arc<Self>, Error> {
        let call = "rdma_create_event_channel";
        let error = |kind, cause: &str| Error::new(kind, call, &device.name, cause);
        device.require_usable(call)?;
        if !device.context.is_iwarp() {
            return Err(error(ErrorKind::Unsupported, "it is not an iWARP device"));
        }
        let library = Cm::load(&device.name)?;
        // The library would wait seconds for the node to appear, and then lose the cause.
        File::options().read(true).write(true).open(NODE).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                error(ErrorKind::NoProvider, &format!("{NODE}, of module rdma_ucm, is missing"))
            }
            _ => error(ErrorKind::of(&cause), &format!("{NODE}: {cause}")),
        })?;
        // SAFETY: the call has no preconditions.
        let channel = unsafe { (library.rdma_create_event_channel)() };
        if channel.is_null() {
            return Err(device.error(call, io::Error::last_os_error()));
        }
        let channel = Self { channel, library, device: device.clone() };
        wait::set_nonblocking(channel.fd()).map_err(|cause| device.error(call, cause))?;
        Ok(Arc::new(channel))
    }

    pub(super) fn as_ptr(&self) -> *mut rdma_event_channel {
        self.channel
    }

    /// The next event, or None if there is none within `timeout`.
    pub(super) fn next_event(&self, timeout: Duration) -> Result<Option<Event>, Error> {
        let failed = |cause| self.device.error("rdma_get_cm_event", cause);
        let start = Instant::now();
        while wait::readable(self.fd(), timeout.saturating_sub(start.elapsed())).map_err(failed)? {
            match self.take_event() {
                // Another thread has destroyed the identifier, and its event with it.
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                event => return event.map(Some).map_err(failed),
            }
        }
        Ok(None)
    }

    fn take_event(&self) -> io::Result<Event> {
        let mut event = ptr::null_mut();
        // SAFETY: the channel is open, and the event and its data are valid until acknowledged.
        unsafe {
            check((self.library.rdma_get_cm_event)(self.channel, &mut event))?;
            let rdma_cm_event { event: kind, status, id, ref conn, .. } = *event;
            // Transports may pad private data.
            let has_ticket = usize::from(conn.private_data_len) >= TICKET_BYTES;
            let ticket = has_ticket.then(|| conn.private_data.cast::<Ticket>().read());
            (self.library.rdma_ack_cm_event)(event);
            Ok(Event { kind, status, id, ticket })
        }
    }

    fn fd(&self) -> c_int {
        // SAFETY: the channel is open.
        unsafe { (*self.channel).fd }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: we own the channel, and each of its identifiers held a reference to it.
        unsafe { (self.library.rdma_destroy_event_channel)(self.channel) };
    }
}

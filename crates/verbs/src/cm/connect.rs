//! The active side of a connection.

use std::ffi::{c_int, c_uint};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use socket2::SockAddr;

use super::alarm::Alarm;
use super::channel::Event;
use super::{Id, TICKET_BYTES, Ticket};
use crate::error::check;
use crate::sys::*;
use crate::{Device, Error, ErrorKind, QueuePair, Role};

/// Connects a prober or a writer from `source`, an address of `device`, to the listener at
/// `target`. Dropping the pair disconnects it.
///
/// To keep to `timeout` it installs a handler for SIGURG that does nothing.
pub fn connect(
    device: &Arc<Device>,
    role: Role,
    source: IpAddr,
    target: SocketAddr,
    traffic_class: u8,
    ticket: Ticket,
    timeout: Duration,
) -> Result<QueuePair, Error> {
    let start = Instant::now();
    // Starting from the target keeps the scope of a link-local address.
    let mut local = target;
    local.set_ip(source);
    local.set_port(0);
    let attempt = Attempt { id: Id::bind(device, local, traffic_class)?, start, timeout };
    attempt.resolve(target)?;
    let (mut pair, parameters) = attempt.id.queue_pair(role)?;
    attempt.request(parameters, &ticket)?;
    let established = attempt.expect("rdma_connect", RDMA_CM_EVENT_ESTABLISHED);
    pair.cm_id = Some(attempt.id);
    match established {
        Ok(()) => Ok(pair),
        Err(error) => {
            if error.kind == ErrorKind::Timeout {
                // The kernel cannot cancel a request: destroying it waits for the answer, or for
                // the driver to give up. Without a thread, the closure is dropped and we wait here.
                drop(thread::Builder::new().name("cm-abandon".into()).spawn(move || drop(pair)));
            }
            Err(error)
        }
    }
}

struct Attempt {
    id: Id,
    start: Instant,
    timeout: Duration,
}

impl Attempt {
    fn resolve(&self, target: SocketAddr) -> Result<(), Error> {
        let (library, id) = (self.id.channel.library, self.id.as_ptr());
        let target = SockAddr::from(target);
        // If the neighbour answers before the kernel has begun to wait, it notices only when
        // its time is up. Giving it half of ours leaves the rest for connecting.
        let millis = || c_int::try_from(self.left().as_millis() / 2).unwrap_or(c_int::MAX).max(1);
        // SAFETY: we own the identifier, which is bound, and `target` is copied by the call.
        self.id.check("rdma_resolve_addr", unsafe {
            (library.rdma_resolve_addr)(id, ptr::null(), target.as_ptr().cast(), millis())
        })?;
        self.expect("rdma_resolve_addr", RDMA_CM_EVENT_ADDR_RESOLVED).map_err(Error::unresolved)?;
        // SAFETY: we own the identifier.
        let result = unsafe { (library.rdma_resolve_route)(id, millis()) };
        self.id.check("rdma_resolve_route", result)?;
        self.expect("rdma_resolve_route", RDMA_CM_EVENT_ROUTE_RESOLVED)
    }

    fn request(&self, mut parameters: rdma_conn_param, ticket: &Ticket) -> Result<(), Error> {
        parameters.private_data = ticket.as_ptr().cast();
        parameters.private_data_len = TICKET_BYTES as u8;
        let channel = &self.id.channel;
        // siw opens its TCP connection inside this call, which under loss takes minutes to fail.
        let requested = Alarm::after(self.left()).and_then(|_alarm| {
            // SAFETY: we own the identifier, and the ticket is copied by the call.
            check(unsafe { (channel.library.rdma_connect)(self.id.as_ptr(), &mut parameters) })
        });
        requested.map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => self.timed_out("rdma_connect"),
            _ => channel.device.error("rdma_connect", cause),
        })
    }

    fn expect(&self, call: &'static str, wanted: c_uint) -> Result<(), Error> {
        match self.id.channel.next_event(self.left())? {
            Some(event) if event.kind == wanted => Ok(()),
            Some(event) => Err(self.id.channel.device.error(call, failure(&event))),
            None => Err(self.timed_out(call)),
        }
    }

    fn timed_out(&self, call: &'static str) -> Error {
        self.id.channel.device.error(call, io::Error::from_raw_os_error(libc::ETIMEDOUT))
    }

    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }
}

/// The cause of an event other than the one that was due.
fn failure(event: &Event) -> io::Error {
    io::Error::from_raw_os_error(match (event.kind, event.status) {
        (RDMA_CM_EVENT_REJECTED, _) => libc::ECONNREFUSED,
        (RDMA_CM_EVENT_DEVICE_REMOVAL, _) => libc::ENODEV,
        (RDMA_CM_EVENT_ADDR_ERROR | RDMA_CM_EVENT_ROUTE_ERROR, _) => libc::EHOSTUNREACH,
        (_, status @ ..0) => status.saturating_neg(),
        (RDMA_CM_EVENT_UNREACHABLE, _) => libc::EHOSTUNREACH,
        _ => libc::ECONNABORTED,
    })
}

//! The active end's completion queue, and how to wait on it.

use std::ffi::{CStr, c_int, c_uint};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{hint, io, ptr};

use crate::error::{check, provided};
use crate::owned::Owned;
use crate::sys::*;
use crate::{Clock, Device, Error, wait};

/// Covers a healthy path on hardware, where waking a thread takes longer than the round trip.
const SPIN: Duration = Duration::from_micros(50);
/// A timeout is waited out in parts, so that a stall of this host uses up only one of them.
const SLICES: u32 = 4;

pub(crate) struct Completion {
    pub(crate) status: c_uint,
    /// In ticks of the NIC's clock.
    pub(crate) timestamp: Option<u64>,
}

pub(crate) fn status_words(device: &Device, status: c_uint) -> String {
    // SAFETY: the result is a static string, even for an unknown status.
    let words = unsafe { CStr::from_ptr((device.verbs.ibv_wc_status_str)(status)) };
    format!("{} (status {status})", words.to_string_lossy())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interface {
    Classic,
    Extended,
    Timestamped,
}

pub(crate) struct CompletionQueue {
    queue: Owned<ibv_cq>,
    channel: Channel,
    interface: Interface,
    /// An event has been asked for and not yet taken. Never asking twice keeps stale ones to one.
    armed: bool,
    device: Arc<Device>,
}

impl CompletionQueue {
    pub(crate) fn new(device: &Arc<Device>, depth: u32) -> Result<Self, Error> {
        let channel = Channel::new(device)?;
        let extended = |interface| Some((channel.create_extended(interface, depth)?, interface));
        let stamped = device.clock.and_then(|_| extended(Interface::Timestamped));
        let (queue, interface) = match stamped.or_else(|| extended(Interface::Extended)) {
            Some(created) => created,
            None => (channel.create_classic(depth)?, Interface::Classic),
        };
        Ok(Self { queue, channel, interface, armed: false, device: device.clone() })
    }

    pub(crate) fn as_ptr(&self) -> *mut ibv_cq {
        self.queue.as_ptr()
    }

    /// The next completion and how the host came to see it, or None after `timeout`.
    pub(crate) fn wait(&mut self, timeout: Duration) -> io::Result<Option<(Completion, Clock)>> {
        let start = Instant::now();
        while start.elapsed() < SPIN {
            if let Some(completion) = self.poll()? {
                return Ok(Some((completion, Clock::Polled)));
            }
            hint::spin_loop();
        }
        let (mut clock, mut slices) = (Clock::Polled, SLICES);
        while slices > 0 {
            // A completion that came just before arming raises no event, so look again.
            self.arm()?;
            if let Some(completion) = self.poll()? {
                return Ok(Some((completion, clock)));
            }
            clock = Clock::Woken;
            if wait::readable(self.channel.fd(), timeout / SLICES)? {
                self.take_event()?;
            } else {
                slices -= 1;
            }
            if let Some(completion) = self.poll()? {
                return Ok(Some((completion, clock)));
            }
        }
        Ok(None)
    }

    pub(crate) fn poll(&mut self) -> io::Result<Option<Completion>> {
        match self.interface {
            Interface::Classic => self.poll_classic(),
            Interface::Extended | Interface::Timestamped => self.poll_extended(),
        }
    }

    fn poll_classic(&mut self) -> io::Result<Option<Completion>> {
        let mut entry = ibv_wc::default();
        // SAFETY: the queue is of this context, and `entry` has room for one completion.
        let count = unsafe {
            provided((*self.device.context.as_ptr()).poll_cq)?(self.as_ptr(), 1, &mut entry)
        };
        match count {
            ..0 => Err(io::Error::other("the completion queue cannot be polled")),
            0 => Ok(None),
            1.. => Ok(Some(Completion { status: entry.status, timestamp: None })),
        }
    }

    fn poll_extended(&mut self) -> io::Result<Option<Completion>> {
        let queue: *mut ibv_cq_ex = self.as_ptr().cast();
        // SAFETY: the queue was created extended. Its entry is read between a successful start and
        // the end of a poll, and the timestamp only if it was asked for and the entry has one.
        unsafe {
            let (start, end) = (provided((*queue).start_poll)?, provided((*queue).end_poll)?);
            match start(queue, &mut ibv_poll_cq_attr::default()) {
                libc::ENOENT => return Ok(None),
                result => check(result)?,
            }
            let status = (*queue).status;
            let stamped = self.interface == Interface::Timestamped && status == IBV_WC_SUCCESS;
            let timestamp = (*queue).read_completion_ts.filter(|_| stamped).map(|read| read(queue));
            end(queue);
            Ok(Some(Completion { status, timestamp }))
        }
    }

    fn arm(&mut self) -> io::Result<()> {
        if !self.armed {
            // SAFETY: the queue is of this context.
            check(unsafe {
                provided((*self.device.context.as_ptr()).req_notify_cq)?(self.as_ptr(), 0)
            })?;
            self.armed = true;
        }
        Ok(())
    }

    /// Acknowledges it at once, since destroying the queue waits for that.
    fn take_event(&mut self) -> io::Result<()> {
        let verbs = self.device.verbs;
        let (mut queue, mut context) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is open, and on success `queue` is the one queue that it serves.
        unsafe {
            check((verbs.ibv_get_cq_event)(self.channel.channel, &mut queue, &mut context))?;
            (verbs.ibv_ack_cq_events)(queue, 1);
        }
        self.armed = false;
        Ok(())
    }
}

/// The file descriptor on which a completion queue wakes us.
struct Channel {
    channel: *mut ibv_comp_channel,
    device: Arc<Device>,
}

// SAFETY: a completion channel does not belong to a thread.
unsafe impl Send for Channel {}

impl Channel {
    fn new(device: &Arc<Device>) -> Result<Self, Error> {
        let failed = |cause| device.error("ibv_create_comp_channel", cause);
        // SAFETY: the context is open.
        let channel = unsafe { (device.verbs.ibv_create_comp_channel)(device.context.as_ptr()) };
        if channel.is_null() {
            return Err(failed(io::Error::last_os_error()));
        }
        let channel = Self { channel, device: device.clone() };
        wait::set_nonblocking(channel.fd()).map_err(failed)?;
        Ok(channel)
    }

    fn fd(&self) -> c_int {
        // SAFETY: the channel is open.
        unsafe { (*self.channel).fd }
    }

    fn create_extended(&self, interface: Interface, depth: u32) -> Option<Owned<ibv_cq>> {
        let Device { context, verbs, .. } = &*self.device;
        let stamped = interface == Interface::Timestamped;
        let mut attributes = ibv_cq_init_attr_ex {
            cqe: depth,
            channel: self.channel,
            wc_flags: if stamped { IBV_WC_EX_WITH_COMPLETION_TIMESTAMP } else { 0 },
            ..Default::default()
        };
        // SAFETY: the context is open and extended, and `CompletionQueue` drops its queue first.
        unsafe {
            let queue = (*context.extended()?).create_cq_ex?(context.as_ptr(), &mut attributes);
            Owned::new(queue.cast(), verbs.ibv_destroy_cq).ok()
        }
    }

    fn create_classic(&self, depth: u32) -> Result<Owned<ibv_cq>, Error> {
        let Device { context, verbs, .. } = &*self.device;
        let (context, depth) = (context.as_ptr(), depth as c_int);
        // SAFETY: the context is open, and `CompletionQueue` drops its queue first.
        unsafe {
            let queue = (verbs.ibv_create_cq)(context, depth, ptr::null_mut(), self.channel, 0);
            Owned::new(queue, verbs.ibv_destroy_cq)
                .map_err(|cause| self.device.pinning_error("ibv_create_cq", cause))
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: we own the channel. After hardware is removed its queue cannot be destroyed, and
        // the library then leaves the channel as it is, for good: its descriptor is ours to close.
        unsafe {
            if (self.device.verbs.ibv_destroy_comp_channel)(self.channel) == libc::EBUSY {
                libc::close(self.fd());
            }
        }
    }
}

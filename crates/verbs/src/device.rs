//! An open RDMA device.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io, ptr};

use crate::context::Context;
use crate::error::check;
use crate::memory::{Region, SCRATCH_BYTES};
use crate::node::Node;
use crate::owned::Owned;
use crate::sys::*;
use crate::timing::NicClock;
use crate::{Error, ErrorKind, PortStatus, RemoteMemory, cm};

/// A context, a protection domain and the scratch page, which holds nothing, for probes to move.
pub struct Device {
    /// Responders never post, but every queue pair must name a completion queue.
    pub(crate) responder_queue: Owned<ibv_cq>,
    pub(crate) scratch: Region,
    pub(crate) domain: Owned<ibv_pd>,
    pub(crate) context: Context,
    /// Set if the device can stamp completions.
    pub(crate) clock: Option<NicClock>,
    pub(crate) verbs: &'static Verbs,
    pub(crate) name: String,
    node: Node,
    failed: AtomicBool,
}

impl Device {
    pub fn open(name: &str) -> Result<Arc<Self>, Error> {
        let node = Node::find(Path::new("/"), name)?;
        let verbs = Verbs::load(name)?;
        let context = Context::open(verbs, name)?;
        let failed = |call| move |cause| Error::pinning(call, name, cause);
        // SAFETY: the context outlives the domain, as a local and as a field.
        let domain =
            unsafe { Owned::new((verbs.ibv_alloc_pd)(context.as_ptr()), verbs.ibv_dealloc_pd) }
                .map_err(failed("ibv_alloc_pd"))?;
        // SAFETY: the domain outlives the page, likewise.
        let scratch = unsafe { Region::register(verbs, &domain, SCRATCH_BYTES, Region::OPEN) }
            .map_err(failed("ibv_reg_mr"))?;
        // SAFETY: the context outlives the queue, likewise.
        let responder_queue = unsafe {
            let queue =
                (verbs.ibv_create_cq)(context.as_ptr(), 1, ptr::null_mut(), ptr::null_mut(), 0);
            Owned::new(queue, verbs.ibv_destroy_cq).map_err(failed("ibv_create_cq"))?
        };
        let (clock, name, failed) = (context.clock(), name.into(), AtomicBool::new(false));
        Ok(Arc::new(Self {
            responder_queue,
            scratch,
            domain,
            context,
            clock,
            verbs,
            name,
            node,
            failed,
        }))
    }

    pub fn scratch(&self) -> RemoteMemory {
        self.scratch.remote()
    }

    pub fn port(&self, port: u8) -> Result<PortStatus, Error> {
        let mut attributes = ibv_port_attr::default();
        // SAFETY: the context is open, and `attributes` covers all that this call writes.
        check(unsafe { (self.verbs.ibv_query_port)(self.context.as_ptr(), port, &mut attributes) })
            .map_err(|cause| self.error("ibv_query_port", cause))?;
        Ok(PortStatus::new(&attributes))
    }

    /// False once the device has failed or the kernel has begun to remove it. Drop it then, with
    /// all that was made from it: rxe and siw wait for that. Its name may come back.
    pub fn is_usable(&self) -> bool {
        let mut event = ibv_async_event::default();
        // SAFETY: the context is open and does not block, and each event is acknowledged at once.
        unsafe {
            while (self.verbs.ibv_get_async_event)(self.context.as_ptr(), &mut event) == 0 {
                self.failed.fetch_or(event.event_type == IBV_EVENT_DEVICE_FATAL, Ordering::Relaxed);
                (self.verbs.ibv_ack_async_event)(&mut event);
            }
        }
        !self.failed.load(Ordering::Relaxed) && self.node.exists()
    }

    /// Calls fail in many ways during a removal, so that cause outranks `errno`.
    pub(crate) fn error(&self, call: &'static str, cause: io::Error) -> Error {
        self.require_usable(call).err().unwrap_or_else(|| Error::os(call, &self.name, cause))
    }

    pub(crate) fn pinning_error(&self, call: &'static str, cause: io::Error) -> Error {
        self.require_usable(call).err().unwrap_or_else(|| Error::pinning(call, &self.name, cause))
    }

    pub(crate) fn require_usable(&self, call: &'static str) -> Result<(), Error> {
        if self.is_usable() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::NoDevice, call, &self.name, "the device has been removed"))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if !self.node.exists() {
            cm::close_removed_devices();
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name).finish()
    }
}

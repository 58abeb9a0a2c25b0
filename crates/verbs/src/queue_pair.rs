//! A reliably connected queue pair: one end of a path.

use std::ffi::c_uint;
use std::sync::Arc;
use std::{fmt, io};

use crate::completion::CompletionQueue;
use crate::connection::Transition;
use crate::error::check;
use crate::owned::Owned;
use crate::sys::*;
use crate::{BulkWriter, Connection, Device, Error, ErrorKind, cm};

/// Data that travels in the request saves the NIC a read over PCIe. Intel's X722 takes no more.
const INLINE_BYTES: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Posts probes, and grants its peer no access, as far as the device can enforce that: siw
    /// checks only the key, and irdma on iWARP cannot tell a write from the answer to a read.
    Prober,
    /// Posts through a [`BulkWriter`], and unlike a prober resends what is lost. Grants no more.
    Writer,
    /// Never posts, and lets its peer write and read the scratch page and any sink.
    Responder,
}

impl Role {
    /// Of the send queue, and of the completion queue: a failure reports every request.
    fn depth(self) -> u32 {
        // A prober has one request outstanding, but some drivers free its slot after reporting it.
        let least = 4;
        // On iWARP every batch of writes ends in a read.
        least + if self == Self::Writer { 2 * BulkWriter::DEPTH } else { 0 }
    }

    pub(crate) fn remote_access(self) -> c_uint {
        match self {
            Self::Prober | Self::Writer => 0,
            Self::Responder => IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
        }
    }
}

/// May be dropped at any time, even with a probe outstanding.
pub struct QueuePair {
    pub(crate) pair: Owned<ibv_qp>,
    /// Set if rdma_cm made the connection.
    pub(crate) cm_id: Option<cm::Id>,
    /// None for a responder.
    pub(crate) completions: Option<CompletionQueue>,
    pub(crate) role: Role,
    pub(crate) inline_bytes: u32,
    /// A probe has failed, and its completion could yet be taken for that of the next.
    pub(crate) failed: bool,
    pub(crate) device: Arc<Device>,
}

impl QueuePair {
    pub fn new(device: &Arc<Device>, role: Role) -> Result<Self, Error> {
        device.require_usable("ibv_create_qp")?;
        let completions = (role != Role::Responder)
            .then(|| CompletionQueue::new(device, role.depth()))
            .transpose()?;
        let queue =
            completions.as_ref().map_or(device.responder_queue.as_ptr(), CompletionQueue::as_ptr);
        let create = |max_inline_data| {
            let mut attributes = ibv_qp_init_attr {
                send_cq: queue,
                recv_cq: queue,
                max_send_wr: role.depth(),
                max_recv_wr: 1,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data,
                qp_type: IBV_QPT_RC,
                ..Default::default()
            };
            // SAFETY: the domain and the queue are held by fields that are dropped after the pair.
            let pair = unsafe {
                let pair = (device.verbs.ibv_create_qp)(device.domain.as_ptr(), &mut attributes);
                Owned::new(pair, device.verbs.ibv_destroy_qp)?
            };
            io::Result::Ok((pair, attributes.max_inline_data))
        };
        // No query tells how much inline data a device takes, if any.
        let (pair, inline_bytes) = create(INLINE_BYTES)
            .or_else(|_| create(0))
            .map_err(|cause| device.pinning_error("ibv_create_qp", cause))?;
        Ok(Self {
            pair,
            cm_id: None,
            completions,
            role,
            inline_bytes,
            failed: false,
            device: device.clone(),
        })
    }

    pub fn number(&self) -> u32 {
        // SAFETY: we own the pair.
        unsafe { (*self.pair.as_ptr()).qp_num }
    }

    /// Takes the pair through INIT and RTR to RTS. On RoCE this blocks while the kernel resolves
    /// the next hop, and gives [`ErrorKind::NoRoute`] if it cannot.
    pub fn connect(&mut self, to: &Connection) -> Result<(), Error> {
        if self.device.context.is_iwarp() {
            let cause = "iWARP connects only through rdma_cm";
            return Err(Error::new(
                ErrorKind::Unsupported,
                "ibv_modify_qp",
                &self.device.name,
                cause,
            ));
        }
        self.modify(to.init(self.role))?;
        self.modify(to.ready_to_receive()).map_err(Error::unresolved)?;
        self.modify(to.ready_to_send(self.role))
    }

    pub(crate) fn modify(&mut self, step: Transition) -> Result<(), Error> {
        let Transition { call, mut attributes, mask } = step;
        // SAFETY: we own the pair, and `attributes` is valid for the call.
        check(unsafe {
            (self.device.verbs.ibv_modify_qp)(self.pair.as_ptr(), &mut attributes, mask)
        })
        .map_err(|cause| self.device.error(call, cause))
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        if let Some(id) = &self.cm_id {
            id.disconnect();
        }
    }
}

impl fmt::Debug for QueuePair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("QueuePair").field(&self.device.name).field(&self.number()).finish()
    }
}

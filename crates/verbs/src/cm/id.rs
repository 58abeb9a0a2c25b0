//! An rdma_cm identifier: the counterpart of a socket.

use std::ffi::c_int;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{iter, ptr};

use socket2::SockAddr;

use super::channel::Channel;
use crate::connection::Transition;
use crate::error::check;
use crate::sys::*;
use crate::{Device, Error, ErrorKind, QueuePair, Role};

pub(crate) struct Id {
    id: *mut rdma_cm_id,
    pub(super) channel: Arc<Channel>,
}

// SAFETY: an identifier does not belong to a thread.
unsafe impl Send for Id {}

impl Id {
    /// A new identifier, on a channel of its own, bound to an address of `device`.
    pub(super) fn bind(
        device: &Arc<Device>,
        address: SocketAddr,
        mut traffic_class: u8,
    ) -> Result<Self, Error> {
        let channel = Channel::open(device)?;
        let (library, mut raw) = (channel.library, ptr::null_mut());
        // SAFETY: the channel is open, and on success the identifier is new and of that channel.
        let id = unsafe {
            check((library.rdma_create_id)(
                channel.as_ptr(),
                &mut raw,
                ptr::null_mut(),
                RDMA_PS_TCP,
            ))
            .map_err(|cause| device.error("rdma_create_id", cause))?;
            Self::adopt(raw, channel)
        };
        let value = (&raw mut traffic_class).cast();
        // SAFETY: this option is one byte.
        id.check("rdma_set_option", unsafe {
            (library.rdma_set_option)(raw, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, value, 1)
        })?;

        let call = "rdma_bind_addr";
        let foreign = || {
            let cause = format!("{} is not one of its addresses", address.ip());
            Error::new(ErrorKind::NoRoute, call, &device.name, cause)
        };
        let local = SockAddr::from(address);
        // SAFETY: `local` is a socket address, and is copied by the call.
        match check(unsafe { (library.rdma_bind_addr)(raw, local.as_ptr().cast()) }) {
            Ok(()) if id.is_on(device) => Ok(id),
            Err(cause)
                if !matches!(cause.raw_os_error(), Some(libc::EADDRNOTAVAIL | libc::ENODEV)) =>
            {
                Err(device.error(call, cause))
            }
            _ => Err(device.require_usable(call).err().unwrap_or_else(foreign)),
        }
    }

    /// # Safety
    ///
    /// `id` is an identifier of `channel` that nothing else owns.
    pub(super) unsafe fn adopt(id: *mut rdma_cm_id, channel: Arc<Channel>) -> Self {
        Self { id, channel }
    }

    pub(super) fn as_ptr(&self) -> *mut rdma_cm_id {
        self.id
    }

    pub(super) fn check(&self, call: &'static str, result: c_int) -> Result<(), Error> {
        check(result).map_err(|cause| self.channel.device.error(call, cause))
    }

    /// Makes a queue pair that is ready to connect through this identifier, and its parameters.
    pub(super) fn queue_pair(&self, role: Role) -> Result<(QueuePair, rdma_conn_param), Error> {
        let mut pair = QueuePair::new(&self.channel.device, role)?;
        let mut init = Transition {
            call: "ibv_modify_qp to INIT",
            attributes: ibv_qp_attr { qp_state: IBV_QPS_INIT, ..Default::default() },
            mask: 0,
        };
        // SAFETY: we own the identifier, and the other two are valid for writing.
        self.check("rdma_init_qp_attr", unsafe {
            (self.channel.library.rdma_init_qp_attr)(self.id, &mut init.attributes, &mut init.mask)
        })?;
        // The answer to an iWARP read arrives as a write does, and irdma has one switch for both.
        // Local write is the least that turns it on.
        init.attributes.qp_access_flags = role.remote_access() | IBV_ACCESS_LOCAL_WRITE;
        pair.modify(init)?;
        let parameters = rdma_conn_param {
            responder_resources: 1,
            initiator_depth: 1,
            qp_num: pair.number(),
            ..Default::default()
        };
        Ok((pair, parameters))
    }

    /// Whether the peer has hung up. Only for the active end, whose channel serves nothing else.
    pub(crate) fn was_disconnected(&self) -> bool {
        iter::from_fn(|| self.channel.next_event(Duration::ZERO).ok()?)
            .any(|event| event.kind == RDMA_CM_EVENT_DISCONNECTED)
    }

    /// Fails harmlessly if there is no connection.
    pub(crate) fn disconnect(&self) {
        // SAFETY: we own the identifier.
        unsafe { (self.channel.library.rdma_disconnect)(self.id) };
    }

    /// A queue pair's number would name some other pair on any other device.
    fn is_on(&self, device: &Device) -> bool {
        // SAFETY: we own the identifier, which keeps its context open if it has one.
        unsafe {
            let context = (*self.id).verbs;
            !context.is_null() && (*context).device == device.context.device()
        }
    }
}

impl Drop for Id {
    fn drop(&mut self) {
        // SAFETY: we own the identifier, its channel is open, and no event stays unacknowledged.
        unsafe { (self.channel.library.rdma_destroy_id)(self.id) };
    }
}

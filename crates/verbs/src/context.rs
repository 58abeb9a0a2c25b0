//! A verbs context, and the operations that the C header reaches through it inline.

use std::ffi::CStr;
use std::mem::offset_of;
use std::{io, ptr, slice};

use crate::owned::Owned;
use crate::sys::*;
use crate::timing::NicClock;
use crate::{Error, ErrorKind, wait};

pub(crate) struct Context(Owned<ibv_context>);

impl Context {
    pub(crate) fn open(verbs: &Verbs, name: &str) -> Result<Self, Error> {
        let mut count = 0;
        // SAFETY: `count` is valid for writing.
        let list = unsafe { (verbs.ibv_get_device_list)(&mut count) };
        if list.is_null() {
            return Err(Error::os("ibv_get_device_list", name, io::Error::last_os_error()));
        }
        // SAFETY: the list holds `count` devices with terminated names, and is not used after it
        // is freed. An open context keeps its own reference to its device.
        let opened = unsafe {
            let opened = slice::from_raw_parts(list, usize::try_from(count).unwrap_or(0))
                .iter()
                .find(|&&device| CStr::from_ptr((*device).name.as_ptr()).to_str() == Ok(name))
                .map(|&device| Owned::new((verbs.ibv_open_device)(device), verbs.ibv_close_device));
            (verbs.ibv_free_device_list)(list);
            opened
        };
        let call = "ibv_open_device";
        let no_driver =
            || Error::new(ErrorKind::NoProvider, call, name, "libibverbs has no driver for it");
        let context =
            opened.ok_or_else(no_driver)?.map_err(|cause| Error::pinning(call, name, cause))?;
        // SAFETY: the context is open.
        wait::set_nonblocking(unsafe { (*context.as_ptr()).async_fd })
            .map_err(|cause| Error::os(call, name, cause))?;
        Ok(Self(context))
    }

    pub(crate) fn as_ptr(&self) -> *mut ibv_context {
        self.0.as_ptr()
    }

    /// The same for every context of one device, and another once the device has been re-created.
    pub(crate) fn device(&self) -> *mut ibv_device {
        // SAFETY: the context is open.
        unsafe { (*self.as_ptr()).device }
    }

    pub(crate) fn is_iwarp(&self) -> bool {
        // SAFETY: an open context keeps its device alive.
        unsafe { (*self.device()).transport_type == IBV_TRANSPORT_IWARP }
    }

    /// The header's `verbs_get_ctx_op`: None if the provider is too old to have our operations.
    pub(crate) fn extended(&self) -> Option<*const verbs_context> {
        let context = self.as_ptr();
        let extended: *const verbs_context =
            context.wrapping_byte_sub(offset_of!(verbs_context, context)).cast();
        // SAFETY: the marker says that `sz` lies before the context, and `sz` how much else does.
        let present = unsafe {
            (*context).abi_compat.addr() == usize::MAX
                && (*extended).sz >= size_of::<verbs_context>()
        };
        present.then_some(extended)
    }

    /// The clock that stamps completions, if there is one and we can read it too.
    pub(crate) fn clock(&self) -> Option<NicClock> {
        let mut device = ibv_device_attr_ex::default();
        // SAFETY: the context is open and extended, and the provider is told the size of `device`.
        let result = unsafe {
            let query = (*self.extended()?).query_device_ex?;
            query(self.as_ptr(), ptr::null(), &mut device, size_of_val(&device))
        };
        NicClock::new(device.hca_core_clock, device.completion_timestamp_mask)
            .filter(|_| result == 0 && self.read_clock().is_some())
    }

    /// The NIC's clock now, in its own ticks.
    pub(crate) fn read_clock(&self) -> Option<u64> {
        let mut values =
            ibv_values_ex { comp_mask: IBV_VALUES_MASK_RAW_CLOCK, ..Default::default() };
        // SAFETY: the context is open and extended, and `values` is valid for writing.
        let result = unsafe { (*self.extended()?).query_rt_values?(self.as_ptr(), &mut values) };
        // Despite the type, mlx4 and mlx5 put all 64 bits of the tick count in `tv_nsec`.
        let libc::timespec { tv_sec, tv_nsec } = values.raw_clock;
        (result == 0).then_some(tv_sec.wrapping_mul(1_000_000_000).wrapping_add(tv_nsec) as u64)
    }
}

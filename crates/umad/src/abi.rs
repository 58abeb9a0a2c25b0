//! What `<rdma/ib_user_mad.h>` declares. `tests/abi.rs` compares the two.

use std::ffi::c_ulong;

const MAGIC: u32 = 0x1b;
pub(crate) const REGISTER_AGENT: libc::Ioctl = libc::_IOWR::<Registration>(MAGIC, 1);
pub(crate) const UNREGISTER_AGENT: libc::Ioctl = libc::_IOW::<u32>(MAGIC, 2);
pub(crate) const ENABLE_PKEY: libc::Ioctl = libc::_IO(MAGIC, 3);

/// `ib_user_mad_reg_req`.
#[derive(Default)]
#[repr(C, packed(4))]
pub(crate) struct Registration {
    pub(crate) id: u32,
    pub(crate) method_mask: [c_ulong; 128 / c_ulong::BITS as usize],
    pub(crate) qpn: u8,
    pub(crate) mgmt_class: u8,
    pub(crate) mgmt_class_version: u8,
    pub(crate) oui: [u8; 3],
    pub(crate) rmpp_version: u8,
}

/// `ib_user_mad_hdr`, which goes before each MAD. Its big-endian fields are arrays here.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Header {
    pub(crate) id: u32,
    pub(crate) status: u32,
    pub(crate) timeout_ms: u32,
    pub(crate) retries: u32,
    pub(crate) length: u32,
    pub(crate) qpn: [u8; 4],
    pub(crate) qkey: [u8; 4],
    pub(crate) lid: [u8; 2],
    pub(crate) sl: u8,
    pub(crate) path_bits: u8,
    pub(crate) global: GlobalRoute,
    pub(crate) pkey_index: u16,
    pub(crate) reserved: [u8; 6],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct GlobalRoute {
    pub(crate) grh_present: u8,
    pub(crate) gid_index: u8,
    pub(crate) hop_limit: u8,
    pub(crate) traffic_class: u8,
    pub(crate) gid: [u8; 16],
    pub(crate) flow_label: [u8; 4],
}

#[expect(unsafe_code)]
impl Header {
    pub(crate) const BYTES: usize = size_of::<Self>();
    /// `ib_user_mad_hdr_old` ends before the P_Key index.
    pub(crate) const OLD_BYTES: usize = std::mem::offset_of!(Self, pkey_index);

    /// From a header of either size.
    pub(crate) fn from_bytes(header: &[u8]) -> Self {
        let mut bytes = [0; Self::BYTES];
        bytes[..header.len()].copy_from_slice(header);
        // SAFETY: the fields are integers, for which any bytes are valid.
        unsafe { std::mem::transmute(bytes) }
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::BYTES] {
        // SAFETY: the fields are integers, with no padding between or after them.
        unsafe { std::mem::transmute(self) }
    }
}

//! The only memory that peers can reach.

use std::ffi::c_void;
use std::{io, ptr};

use crate::owned::Owned;
use crate::sys::*;

pub const SCRATCH_BYTES: usize = 4096;

/// What a peer needs to write to and read from a scratch page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteMemory {
    pub address: u64,
    pub key: u32,
}

/// A registered page that holds nothing. It is a mapping of its own and Rust never looks at it, so
/// any number of NICs and peers may change it at once.
pub(crate) struct Scratch {
    region: Owned<ibv_mr>,
    _page: Owned<c_void>,
}

impl Scratch {
    /// # Safety
    ///
    /// `domain` outlives the result.
    pub(crate) unsafe fn register(verbs: &Verbs, domain: &Owned<ibv_pd>) -> io::Result<Self> {
        let page = map_page()?;
        let access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
        // SAFETY: the page is that long, and is dropped after the region.
        let region = unsafe {
            let region = (verbs.ibv_reg_mr)(domain.as_ptr(), page.as_ptr(), SCRATCH_BYTES, access);
            Owned::new(region, verbs.ibv_dereg_mr)?
        };
        Ok(Self { region, _page: page })
    }

    pub(crate) fn remote(&self) -> RemoteMemory {
        RemoteMemory { address: self.region().addr as u64, key: self.region().rkey }
    }

    /// The first `bytes` of the page, if it has that many.
    pub(crate) fn local(&self, bytes: u32) -> Option<ibv_sge> {
        let region = self.region();
        let fits = (1..=SCRATCH_BYTES).contains(&(bytes as usize));
        fits.then_some(ibv_sge { addr: region.addr as u64, length: bytes, lkey: region.lkey })
    }

    fn region(&self) -> &ibv_mr {
        // SAFETY: we own the region, and it does not change after registration.
        unsafe { &*self.region.as_ptr() }
    }
}

fn map_page() -> io::Result<Owned<c_void>> {
    unsafe extern "C" fn unmap(page: *mut c_void) -> libc::c_int {
        // SAFETY: `Owned` calls this once, with the mapping made below.
        unsafe { libc::munmap(page, SCRATCH_BYTES) }
    }

    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping overlaps nothing, and has no other owner.
    unsafe {
        match libc::mmap(ptr::null_mut(), SCRATCH_BYTES, protection, flags, -1, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            page => Owned::new(page, unmap),
        }
    }
}

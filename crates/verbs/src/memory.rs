//! Registered memory: the scratch page of probes, and the buffers of bandwidth tests.

use std::ffi::{c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, io, ptr, slice};

use crate::owned::Owned;
use crate::sys::*;
use crate::{Device, Error};

pub(crate) const SCRATCH_BYTES: usize = 4096;
const WORD_BYTES: usize = size_of::<u64>();

/// What a peer needs to write to and read from a scratch page or a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteMemory {
    pub address: u64,
    pub key: u32,
}

/// Memory that stays locked until it is dropped. It starts as zeros.
pub struct Buffer {
    pub(crate) region: Region,
    device: Arc<Device>,
}

impl Buffer {
    /// To write from. No key opens it to a peer.
    pub fn source(device: &Arc<Device>, bytes: u32) -> Result<Self, Error> {
        Self::new(device, bytes, IBV_ACCESS_LOCAL_WRITE)
    }

    /// For a peer to write to.
    pub fn sink(device: &Arc<Device>, bytes: u32) -> Result<Self, Error> {
        Self::new(device, bytes, Region::OPEN)
    }

    fn new(device: &Arc<Device>, bytes: u32, access: c_uint) -> Result<Self, Error> {
        // SAFETY: the device holds the domain, and is dropped after the region.
        let region =
            unsafe { Region::register(device.verbs, &device.domain, bytes as usize, access) }
                .map_err(|cause| device.pinning_error("ibv_reg_mr", cause))?;
        Ok(Self { region, device: device.clone() })
    }

    pub fn remote(&self) -> RemoteMemory {
        self.region.remote()
    }

    /// Overwrites its first `bytes`, rounded up to a word.
    pub fn fill(&self, bytes: u32, content: impl Iterator<Item = u64>) {
        self.region.mapping.fill(bytes as usize, content);
    }

    /// Whether its first `bytes` are those of `content`.
    pub fn holds(&self, bytes: u32, content: impl Iterator<Item = u64>) -> bool {
        self.region.mapping.holds(bytes as usize, content)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&self.device.name).field(&self.region.mapping.bytes).finish()
    }
}

pub(crate) struct Region {
    registration: Owned<ibv_mr>,
    mapping: Mapping,
}

impl Region {
    /// Whoever has the key may write and read.
    pub(crate) const OPEN: c_uint =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

    /// # Safety
    ///
    /// `domain` outlives the result.
    pub(crate) unsafe fn register(
        verbs: &Verbs,
        domain: &Owned<ibv_pd>,
        bytes: usize,
        access: c_uint,
    ) -> io::Result<Self> {
        let mapping = Mapping::new(bytes)?;
        // SAFETY: the mapping is that long, and is dropped after the registration.
        let registration = unsafe {
            let registration = (verbs.ibv_reg_mr)(domain.as_ptr(), mapping.start, bytes, access);
            Owned::new(registration, verbs.ibv_dereg_mr)?
        };
        Ok(Self { registration, mapping })
    }

    pub(crate) fn remote(&self) -> RemoteMemory {
        RemoteMemory { address: self.registration().addr as u64, key: self.registration().rkey }
    }

    /// Its first `bytes`, if it has that many.
    pub(crate) fn local(&self, bytes: u32) -> Option<ibv_sge> {
        let &ibv_mr { addr, lkey, .. } = self.registration();
        let fits = (1..=self.mapping.bytes).contains(&(bytes as usize));
        fits.then_some(ibv_sge { addr: addr as u64, length: bytes, lkey })
    }

    fn registration(&self) -> &ibv_mr {
        // SAFETY: we own the registration, which never changes.
        unsafe { &*self.registration.as_ptr() }
    }
}

/// Pages of their own, which Rust touches only as atomics, so any number of NICs and peers may
/// change them at once.
struct Mapping {
    start: *mut c_void,
    bytes: usize,
}

// SAFETY: a mapping does not belong to a thread.
unsafe impl Send for Mapping {}
// SAFETY: every access is atomic.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(bytes: usize) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // On older kernels, a write after a fork would move us off the pages that the NIC has.
        // SAFETY: the range is our mapping, which no child uses.
        unsafe { libc::madvise(start, bytes, libc::MADV_DONTFORK) };
        Ok(Self { start, bytes })
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping consists of whole pages, which are aligned and initialised.
        unsafe { slice::from_raw_parts(self.start.cast(), self.bytes.div_ceil(WORD_BYTES)) }
    }

    fn fill(&self, bytes: usize, content: impl Iterator<Item = u64>) {
        for (word, value) in self.words().iter().zip(content).take(bytes.div_ceil(WORD_BYTES)) {
            word.store(value, Ordering::Relaxed);
        }
    }

    fn holds(&self, bytes: usize, content: impl Iterator<Item = u64>) -> bool {
        let found = self.words().iter().map(|word| word.load(Ordering::Relaxed));
        let mut pairs = found.zip(content);
        let (whole, rest) = (bytes / WORD_BYTES, bytes % WORD_BYTES);
        let same_start = |(a, b): (u64, u64)| a.to_ne_bytes()[..rest] == b.to_ne_bytes()[..rest];
        pairs.by_ref().take(whole).filter(|(a, b)| a == b).count() == whole
            && (rest == 0 || pairs.next().is_some_and(same_start))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: we own the mapping.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_compared_up_to_the_byte() {
        let words = |text: &[u8; 24]| {
            text.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect::<Vec<_>>()
        };
        let [written, other] =
            [b"twenty-one bytes here...", b"twenty-one BYTES here..."].map(words);
        let mapping = Mapping::new(21).unwrap();
        mapping.fill(21, written.iter().copied());
        assert!(mapping.holds(21, written.iter().copied()));
        assert!(!mapping.holds(32, written.iter().copied().cycle()), "it is shorter than that");
        for bytes in 1..=21 {
            assert_eq!(mapping.holds(bytes, other.iter().copied()), bytes <= 11, "{bytes}");
        }
    }
}

//! What is sent: noise that both ends can work out, and that no tunnel can compress.

use railsight_model::{ByteSize, Failure, JobId};

use crate::fault::Fault;

/// SplitMix64. Each job and size has its own, so what an earlier one left behind does not pass.
pub(super) fn words(job: JobId, size: u32) -> impl Iterator<Item = u64> {
    let seed = mix(job.0) ^ mix(size.into());
    (1_u64..).map(move |index| mix(seed.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15))))
}

fn mix(mut word: u64) -> u64 {
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// The same noise as an endless stream of bytes, which repeats so that it stays in the cache.
pub(super) struct Tape(Vec<u8>);

impl Tape {
    /// A prime, so that a page or a segment in the wrong place does not fit there.
    pub(super) const PERIOD: usize = 262_139;

    pub(super) fn new(job: JobId, size: u32) -> Self {
        let once: Vec<_> = words(job, size).flat_map(u64::to_le_bytes).take(Self::PERIOD).collect();
        Self(once.repeat(2))
    }

    /// `length` is at most [`Self::PERIOD`].
    pub(super) fn at(&self, position: u64, length: usize) -> &[u8] {
        &self.0[(position % Self::PERIOD as u64) as usize..][..length]
    }
}

pub(super) fn corrupted(size: u32) -> Fault {
    let detail = format!(
        "messages of {} did not arrive as they were sent. Look in `dmesg` on both hosts for PCIe, IOMMU or memory errors.",
        ByteSize(size.into())
    );
    Fault::new(Failure::Other, detail)
}

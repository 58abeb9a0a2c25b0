//! One timed RDMA operation.

use std::ffi::c_uint;
use std::ptr;
use std::time::{Duration, Instant};

use crate::completion::status_words;
use crate::error::{check, provided};
use crate::memory::SCRATCH_BYTES;
use crate::sys::*;
use crate::{Device, QueuePair, RemoteMemory, Sample, cm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// On iWARP a write completes once it is queued, and so measures nothing.
    Write,
    Read,
}

/// After any of these the queue pair is of no more use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeError {
    #[error("the probe was not answered in time")]
    Timeout,
    #[error("the peer refused access to its memory")]
    RemoteAccess,
    #[error("the connection has been closed or has failed")]
    Flushed,
    #[error("{0}")]
    Other(String),
}

impl QueuePair {
    /// Moves `bytes` between the two scratch pages, once and with no retransmission, and times it.
    pub fn probe(
        &mut self,
        verb: Verb,
        bytes: u32,
        remote: RemoteMemory,
        timeout: Duration,
    ) -> Result<Sample, ProbeError> {
        if self.failed {
            return Err(ProbeError::Flushed);
        }
        self.measure(verb, bytes, remote, timeout).inspect_err(|_| self.failed = true)
    }

    fn measure(
        &mut self,
        verb: Verb,
        bytes: u32,
        remote: RemoteMemory,
        timeout: Duration,
    ) -> Result<Sample, ProbeError> {
        let device = &*self.device;
        let failed = |call| move |cause| ProbeError::Other(device.error(call, cause).to_string());
        let Some(completions) = &mut self.completions else {
            return Err(ProbeError::Other("a responder cannot probe".into()));
        };
        let mut local = device.scratch.local(bytes).ok_or_else(|| {
            ProbeError::Other(format!("a probe has 1 to {SCRATCH_BYTES} bytes, not {bytes}"))
        })?;
        let (opcode, inline) = match verb {
            Verb::Write if bytes <= self.inline_bytes => (IBV_WR_RDMA_WRITE, IBV_SEND_INLINE),
            Verb::Write => (IBV_WR_RDMA_WRITE, 0),
            Verb::Read => (IBV_WR_RDMA_READ, 0),
        };
        let mut request = ibv_send_wr {
            sg_list: &mut local,
            num_sge: 1,
            opcode,
            send_flags: IBV_SEND_SIGNALED | inline,
            remote_addr: remote.address,
            rkey: remote.key,
            ..Default::default()
        };
        // SAFETY: the context is open.
        let post = provided(unsafe { (*device.context.as_ptr()).post_send })
            .map_err(failed("ibv_post_send"))?;

        // Reading the NIC's clock crosses PCIe: that time bounds its result, but is not the host's.
        let began = Instant::now();
        let posted_ticks = device.clock.and_then(|_| device.context.read_clock());
        let posted = Instant::now();
        // SAFETY: the request is copied by the call, and names only the scratch page, which
        // outlives the pair.
        check(unsafe { post(self.pair.as_ptr(), &mut request, &mut ptr::null_mut()) })
            .map_err(failed("ibv_post_send"))?;
        let waited = completions.wait(timeout);
        let ended = Instant::now();

        let Some((completion, clock)) = waited.map_err(failed("ibv_poll_cq"))? else {
            // siw never completes a request on a closed connection, but no packet was lost.
            let closed = self.cm_id.as_ref().is_some_and(cm::Id::was_disconnected);
            return Err(if closed { ProbeError::Flushed } else { ProbeError::Timeout });
        };
        check_status(device, completion.status)?;
        let by_nic = || device.clock?.sample(posted_ticks?, completion.timestamp?, ended - began);
        Ok(by_nic().unwrap_or(Sample { round_trip: ended - posted, clock }))
    }
}

fn check_status(device: &Device, status: c_uint) -> Result<(), ProbeError> {
    match status {
        IBV_WC_SUCCESS => Ok(()),
        IBV_WC_RETRY_EXC_ERR => Err(ProbeError::Timeout),
        IBV_WC_REM_ACCESS_ERR => Err(ProbeError::RemoteAccess),
        IBV_WC_WR_FLUSH_ERR => Err(ProbeError::Flushed),
        _ => {
            let (name, words) = (&device.name, status_words(device, status));
            Err(ProbeError::Other(format!("a probe failed on {name}: {words}")))
        }
    }
}

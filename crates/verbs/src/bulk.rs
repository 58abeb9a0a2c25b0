//! RDMA Writes, many at a time.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, ptr};

use crate::completion::status_words;
use crate::error::{check, provided};
use crate::sys::*;
use crate::{Buffer, Error, ErrorKind, QueuePair, RemoteMemory, Role, cm};

const CALL: &str = "RDMA Write";

/// Writes the start of one buffer to the start of another, over and over, with one completion for
/// each batch. It may be dropped at any time, and after an error is of no more use.
#[derive(Debug)]
pub struct BulkWriter {
    pair: QueuePair,
    source: Buffer,
    sink: RemoteMemory,
    /// How many messages each batch under way has, oldest first.
    batches: VecDeque<u32>,
}

impl BulkWriter {
    /// The most messages that may be under way.
    pub const DEPTH: u32 = 256;

    /// `pair` is a connected [`Role::Writer`] on the device of `source`.
    pub fn new(pair: QueuePair, source: Buffer, sink: RemoteMemory) -> Self {
        Self { pair, source, sink, batches: VecDeque::new() }
    }

    pub fn source(&self) -> &Buffer {
        &self.source
    }

    /// Queues one batch of `count` messages of `bytes` each.
    pub fn post(&mut self, count: u32, bytes: u32) -> Result<(), Error> {
        let device = &*self.pair.device;
        let room = Self::DEPTH - self.batches.iter().sum::<u32>();
        let fits = self.pair.role == Role::Writer && (1..=room).contains(&count);
        let (true, Some(mut message), Some(mut one_byte)) =
            (fits, self.source.region.local(bytes), device.scratch.local(1))
        else {
            let cause = format!("there is no room for {count} messages of {bytes} bytes");
            return Err(Error::new(ErrorKind::Other, CALL, &device.name, cause));
        };
        let request = |opcode, sg_list: *mut ibv_sge| ibv_send_wr {
            sg_list,
            num_sge: 1,
            opcode,
            remote_addr: self.sink.address,
            rkey: self.sink.key,
            ..Default::default()
        };
        let mut requests: Vec<_> =
            (0..count).map(|_| request(IBV_WR_RDMA_WRITE, &raw mut message)).collect();
        if device.context.is_iwarp() {
            // An iWARP write completes once TCP has taken it. A read is answered only after all
            // earlier writes have been placed.
            requests.push(request(IBV_WR_RDMA_READ, &raw mut one_byte));
        }
        let (first, last) = (requests.as_mut_ptr(), requests.len() - 1);
        // SAFETY: the context is open and the indexes are within `requests`, which the call copies.
        // They name only the source and the scratch page, and both outlive the pair.
        let posted = unsafe {
            (0..last).for_each(|at| (*first.add(at)).next = first.add(at + 1));
            (*first.add(last)).send_flags = IBV_SEND_SIGNALED;
            provided((*device.context.as_ptr()).post_send)
                .and_then(|post| check(post(self.pair.pair.as_ptr(), first, &mut ptr::null_mut())))
        };
        posted.map_err(|cause| device.error("ibv_post_send", cause))?;
        self.batches.push_back(count);
        Ok(())
    }

    /// How many more messages the peer has received. Waits up to `timeout` for there to be any.
    pub fn arrivals(&mut self, timeout: Duration) -> Result<u32, Error> {
        let QueuePair { completions, cm_id, device, .. } = &mut self.pair;
        let Some(completions) = completions else { return Ok(0) };
        let unpolled = |cause| device.error("ibv_poll_cq", cause);
        let mut next = completions.wait(timeout).map_err(unpolled)?.map(|(first, _)| first);
        if next.is_none() {
            device.require_usable(CALL)?;
            // siw never completes a request on a closed connection.
            if cm_id.as_ref().is_some_and(cm::Id::was_disconnected) {
                return Err(device.error(CALL, io::Error::from_raw_os_error(libc::ECONNRESET)));
            }
        }
        let mut arrived = 0;
        while let Some(completion) = next {
            let kind = match completion.status {
                IBV_WC_SUCCESS => {
                    arrived += self.batches.pop_front().unwrap_or(0);
                    next = completions.poll().map_err(unpolled)?;
                    continue;
                }
                IBV_WC_RETRY_EXC_ERR => ErrorKind::Timeout,
                _ => ErrorKind::Other,
            };
            let cause = status_words(device, completion.status);
            return Err(Error::new(kind, CALL, &device.name, cause));
        }
        Ok(arrived)
    }
}

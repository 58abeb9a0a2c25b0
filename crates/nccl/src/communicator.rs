//! This process's ranks of one communicator, all driven from one thread.

use std::ffi::c_int;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use railsight_model::Collective;

use crate::device::{Buffer, Device};
use crate::shape::{ROOT, Shape};
use crate::sys::*;
use crate::{CommunicatorId, Error};

/// A wait spins for this long, as nccl-tests does throughout. After that a nap adds under 1%.
const SPIN: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(100);

/// What one rank sends from and receives into.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    pub(crate) send: Buffer,
    pub(crate) receive: Buffer,
}

/// Dropping it releases nothing, since that may hang after a failure. See [`Self::close`].
pub(crate) struct Communicator<'a> {
    nccl: &'a Nccl,
    pub(crate) devices: &'a mut [Device],
    /// One for each device.
    handles: Vec<ncclComm_t>,
    pub(crate) first_rank: usize,
}

impl<'a> Communicator<'a> {
    /// Returns once all `ranks` have joined.
    pub(crate) fn join(
        nccl: &'a Nccl,
        devices: &'a mut [Device],
        id: &CommunicatorId,
        first_rank: usize,
        ranks: usize,
    ) -> Result<Self, Error> {
        let id = ncclUniqueId { internal: id.0 };
        let mut handles = vec![ptr::null_mut(); devices.len()];
        nccl.group("ncclCommInitRank", || {
            for ((device, handle), rank) in devices.iter().zip(&mut handles).zip(first_rank..) {
                device.select()?;
                // SAFETY: `handle` stays valid for writing until the group ends.
                unsafe {
                    call!(nccl, ncclCommInitRank(handle, ranks as c_int, id, rank as c_int))?
                };
            }
            Ok(())
        })?;
        // The log now names the network, but NCCL 2.13 leaves it in C's buffer for stdout.
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(ptr::null_mut()) };
        Ok(Self { nccl, devices, handles, first_rank })
    }

    /// For each rank, two buffers of `len` elements.
    pub(crate) fn allocate(&self, len: usize) -> Result<Vec<Buffers>, Error> {
        let both = |device: &Device| {
            Ok(Buffers { send: device.allocate(len)?, receive: device.allocate(len)? })
        };
        self.devices.iter().map(both).collect()
    }

    pub(crate) fn free(&self, buffers: Vec<Buffers>) -> Result<(), Error> {
        self.devices.iter().zip(buffers).try_for_each(|(device, buffers)| {
            device.free(buffers.send)?;
            device.free(buffers.receive)
        })
    }

    /// Puts one operation on every rank's stream, `offset` elements into its buffers.
    pub(crate) fn start(
        &self,
        shape: Shape,
        buffers: &[Buffers],
        offset: usize,
    ) -> Result<(), Error> {
        self.nccl.group(shape.collective.as_str(), || {
            buffers.iter().enumerate().try_for_each(|(local, buffers)| {
                let send = buffers.send.slice(offset, shape.sent());
                let receive = buffers.receive.slice(offset, shape.received());
                self.start_rank(local, shape, send, receive)
            })
        })
    }

    fn start_rank(
        &self,
        local: usize,
        shape: Shape,
        send: Buffer,
        receive: Buffer,
    ) -> Result<(), Error> {
        let (nccl, comm, stream) = (self.nccl, self.handles[local], self.devices[local].stream);
        let Shape { collective, ranks, count } = shape;
        let (rank, float) = (self.first_rank + local, ncclFloat32);
        let exchange = |part: usize, to: usize, from: usize| {
            let [send, receive] =
                [send, receive].map(|all| all.slice(part * count, count).pointer());
            // SAFETY: both hold `count` floats on this rank's GPU.
            unsafe {
                call!(nccl, ncclSend(send, count, float, to as c_int, comm, stream))?;
                call!(nccl, ncclRecv(receive, count, float, from as c_int, comm, stream))
            }
        };
        let (send, receive) = (send.pointer(), receive.pointer());
        // SAFETY: both are on this rank's GPU, and as long as the shape says that NCCL needs.
        unsafe {
            match collective {
                Collective::AllReduce => {
                    call!(nccl, ncclAllReduce(send, receive, count, float, ncclSum, comm, stream))
                }
                Collective::ReduceScatter => {
                    call!(
                        nccl,
                        ncclReduceScatter(send, receive, count, float, ncclSum, comm, stream)
                    )
                }
                Collective::AllGather => {
                    call!(nccl, ncclAllGather(send, receive, count, float, comm, stream))
                }
                Collective::Broadcast => {
                    call!(
                        nccl,
                        ncclBroadcast(send, receive, count, float, ROOT as c_int, comm, stream)
                    )
                }
                Collective::AllToAll => (0..ranks).try_for_each(|peer| exchange(peer, peer, peer)),
                Collective::SendRecv => exchange(0, (rank + 1) % ranks, (rank + ranks - 1) % ranks),
                other => Err(Error::Invalid(format!("NCCL has no call for {other}"))),
            }
        }
    }

    /// Waits for every stream. A network failure never ends a stream, so NCCL is asked meanwhile.
    pub(crate) fn finish(&self) -> Result<(), Error> {
        let start = Instant::now();
        for device in self.devices.iter() {
            while !device.is_idle()? {
                for &handle in &self.handles {
                    let mut status = ncclSuccess;
                    // SAFETY: the communicator is open, and `status` is valid for writing.
                    unsafe { call!(self.nccl, ncclCommGetAsyncError(handle, &mut status))? };
                    self.nccl.check("a transfer", status)?;
                }
                if start.elapsed() < SPIN { thread::yield_now() } else { thread::sleep(NAP) }
            }
        }
        Ok(())
    }

    pub(crate) fn close(self) -> Result<(), Error> {
        // SAFETY: each is open, and is used no more.
        self.handles
            .iter()
            .try_for_each(|&handle| unsafe { call!(self.nccl, ncclCommDestroy(handle)) })
    }
}

impl Nccl {
    /// From `path`, or else from wherever the dynamic loader finds it.
    pub(crate) fn find(path: Option<&Path>) -> Result<Self, Error> {
        Self::open(path.map_or("libnccl.so.2".as_ref(), Path::as_os_str))
    }

    pub(crate) fn unique_id(&self) -> Result<CommunicatorId, Error> {
        let mut id = ncclUniqueId::default();
        // SAFETY: `id` is valid for writing.
        unsafe { call!(self, ncclGetUniqueId(&mut id))? };
        Ok(CommunicatorId(id.internal))
    }

    /// NCCL acts on grouped calls together at the end, so that one rank's does not block the next.
    fn group(
        &self,
        name: &'static str,
        calls: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        // SAFETY: neither takes an argument, and they come as a pair on one thread.
        unsafe {
            call!(self, ncclGroupStart())?;
            calls().and(self.check(name, (self.ncclGroupEnd)()))
        }
    }

    fn check(&self, call: &'static str, status: ncclResult_t) -> Result<(), Error> {
        if status == ncclSuccess {
            return Ok(());
        }
        // SAFETY: both return strings that NCCL keeps. The last error is that of the whole process.
        let (kind, warning) = unsafe {
            (
                c_text((self.ncclGetErrorString)(status)),
                c_text((self.ncclGetLastError)(ptr::null_mut())),
            )
        };
        // What follows in brackets is advice to turn on the warning that we already have.
        let kind = kind.split(" (").next().unwrap_or_default();
        let cause = match warning.trim() {
            "" => kind.into(),
            warning => format!("{kind}: {warning}"),
        };
        Err(Error::Call { call, cause })
    }
}

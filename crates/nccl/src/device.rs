//! One GPU, its stream and its memory.
//!
//! Nothing here is released on drop. Releasing waits for the GPU, which after a failure may be for
//! ever, so it is left to the end of the process.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use crate::Error;
use crate::pattern::CHECKED_ELEMENTS;
use crate::shape::ELEMENT_BYTES;
use crate::sys::*;

/// Floats in a GPU's memory.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    address: CUdeviceptr,
    len: usize,
}

impl Buffer {
    pub(crate) fn len(self) -> usize {
        self.len
    }

    pub(crate) fn slice(self, start: usize, len: usize) -> Self {
        assert!(start + len <= self.len, "{start} + {len} is beyond a buffer of {}", self.len);
        Self { address: self.address + (start * ELEMENT_BYTES) as CUdeviceptr, len }
    }

    pub(crate) fn pointer(self) -> *mut c_void {
        self.address as *mut c_void
    }

    fn bytes(self) -> usize {
        self.len * ELEMENT_BYTES
    }
}

pub(crate) struct Device {
    cuda: &'static Cuda,
    context: CUcontext,
    pub(crate) stream: CUstream,
    /// Pinned host memory for [`CHECKED_ELEMENTS`], through which all copies pass.
    staging: *mut f32,
}

impl Device {
    /// The first `count` GPUs that CUDA shows this process.
    pub(crate) fn open_first(count: usize) -> Result<Vec<Self>, Error> {
        let cuda: &Cuda = Box::leak(Box::new(Cuda::open("libcuda.so.1".as_ref())?));
        // SAFETY: it takes no pointer.
        unsafe { call!(cuda, cuInit(0))? };
        (0..count).map(|ordinal| Self::open(cuda, ordinal as c_int)).collect()
    }

    fn open(cuda: &'static Cuda, ordinal: c_int) -> Result<Self, Error> {
        let mut device = 0;
        let [mut context, mut stream, mut staging] = [ptr::null_mut(); 3];
        // SAFETY: each pointer is valid for writing, and each handle comes from the call before.
        unsafe {
            call!(cuda, cuDeviceGet(&mut device, ordinal))?;
            // NCCL uses CUDA's runtime, which works in the primary context.
            call!(cuda, cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(cuda, cuCtxSetCurrent(context))?;
            call!(cuda, cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING))?;
            call!(cuda, cuMemAllocHost_v2(&mut staging, CHECKED_ELEMENTS * ELEMENT_BYTES))?;
        }
        Ok(Self { cuda, context, stream, staging: staging.cast() })
    }

    /// Makes this the GPU that the thread's next calls to CUDA and NCCL are about.
    pub(crate) fn select(&self) -> Result<(), Error> {
        // SAFETY: the context is never released.
        unsafe { call!(self.cuda, cuCtxSetCurrent(self.context)) }
    }

    pub(crate) fn free_bytes(&self) -> Result<usize, Error> {
        self.select()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: both are valid for writing.
        unsafe { call!(self.cuda, cuMemGetInfo_v2(&mut free, &mut total))? };
        Ok(free)
    }

    pub(crate) fn allocate(&self, len: usize) -> Result<Buffer, Error> {
        self.select()?;
        let mut buffer = Buffer { address: 0, len };
        // SAFETY: the address is valid for writing.
        unsafe { call!(self.cuda, cuMemAlloc_v2(&mut buffer.address, len * ELEMENT_BYTES))? };
        Ok(buffer)
    }

    pub(crate) fn free(&self, buffer: Buffer) -> Result<(), Error> {
        self.select()?;
        // SAFETY: the driver checks the address, and the host never reads through it.
        unsafe { call!(self.cuda, cuMemFree_v2(buffer.address)) }
    }

    /// Whether all that was put on the stream is done.
    pub(crate) fn is_idle(&self) -> Result<bool, Error> {
        self.select()?;
        // SAFETY: the stream is never destroyed.
        match unsafe { (self.cuda.cuStreamQuery)(self.stream) } {
            CUDA_ERROR_NOT_READY => Ok(false),
            status => self.cuda.check("cuStreamQuery", status).map(|()| true),
        }
    }

    /// Is done before whatever is put on the stream next.
    pub(crate) fn clear(&self, buffer: Buffer) -> Result<(), Error> {
        self.select()?;
        // SAFETY: it touches only the GPU's memory.
        unsafe { call!(self.cuda, cuMemsetD32Async(buffer.address, 0, buffer.len, self.stream)) }
    }

    /// Repeats `values` to the end of `buffer`. Only the first copy crosses the PCIe bus.
    pub(crate) fn fill(&mut self, buffer: Buffer, values: &[f32]) -> Result<(), Error> {
        assert!((1..=CHECKED_ELEMENTS).contains(&values.len()));
        self.select()?;
        let (cuda, stream, staging) = (self.cuda, self.stream, self.staging);
        let mut filled = buffer.slice(0, values.len().min(buffer.len));
        // SAFETY: the staging area has room for `values`, and the GPU is done with it on return.
        unsafe {
            staging.copy_from_nonoverlapping(values.as_ptr(), filled.len);
            call!(
                cuda,
                cuMemcpyHtoDAsync_v2(buffer.address, staging.cast(), filled.bytes(), stream)
            )?;
            while filled.len < buffer.len {
                let next = buffer.slice(filled.len, filled.len.min(buffer.len - filled.len));
                call!(
                    cuda,
                    cuMemcpyDtoDAsync_v2(next.address, buffer.address, next.bytes(), stream)
                )?;
                filled.len += next.len;
            }
            call!(cuda, cuStreamSynchronize(stream))
        }
    }

    /// The `windows` of `buffer`, end to end.
    pub(crate) fn read(
        &mut self,
        buffer: Buffer,
        windows: &[Range<usize>],
    ) -> Result<&[f32], Error> {
        assert!(windows.iter().map(Range::len).sum::<usize>() <= CHECKED_ELEMENTS);
        self.select()?;
        let (cuda, stream) = (self.cuda, self.stream);
        let mut len = 0;
        // SAFETY: the staging area has room for the windows, and the GPU has written them all
        // before they are lent out.
        unsafe {
            for window in windows {
                let (from, to) = (buffer.slice(window.start, window.len()), self.staging.add(len));
                call!(cuda, cuMemcpyDtoHAsync_v2(to.cast(), from.address, from.bytes(), stream))?;
                len += from.len;
            }
            call!(cuda, cuStreamSynchronize(stream))?;
            Ok(slice::from_raw_parts(self.staging, len))
        }
    }
}

impl Cuda {
    fn check(&self, call: &'static str, status: CUresult) -> Result<(), Error> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: it sets `text` to a constant string, or to null for a status it does not know.
        let text = unsafe {
            (self.cuGetErrorString)(status, &mut text);
            c_text(text)
        };
        let cause = format!("{text} (CUDA error {status})");
        Err(Error::Call { call: call.trim_end_matches("_v2"), cause })
    }
}

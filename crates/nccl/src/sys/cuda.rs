//! From `cuda.h`: the driver's interface, which needs no CUDA toolkit on the host.

#![allow(clippy::upper_case_acronyms)]

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};

types! {
    CUresult = c_uint;
    CUdevice = c_int;
    CUdeviceptr = c_ulonglong;
    CUcontext = *mut c_void;
    CUstream = *mut c_void;
}

constants! {
    CUDA_SUCCESS: CUresult = 0;
    CUDA_ERROR_NOT_READY: CUresult = 600;
    CU_STREAM_NON_BLOCKING: c_uint = 1;
}

library! {
    Cuda {
        fn cuInit(c_uint) -> CUresult;
        fn cuGetErrorString(CUresult, *mut *const c_char) -> CUresult;
        fn cuDeviceGet(*mut CUdevice, c_int) -> CUresult;
        fn cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice) -> CUresult;
        fn cuCtxSetCurrent(CUcontext) -> CUresult;
        fn cuStreamCreate(*mut CUstream, c_uint) -> CUresult;
        fn cuStreamQuery(CUstream) -> CUresult;
        fn cuStreamSynchronize(CUstream) -> CUresult;
        fn cuMemGetInfo_v2(*mut usize, *mut usize) -> CUresult;
        fn cuMemAlloc_v2(*mut CUdeviceptr, usize) -> CUresult;
        fn cuMemFree_v2(CUdeviceptr) -> CUresult;
        fn cuMemAllocHost_v2(*mut *mut c_void, usize) -> CUresult;
        fn cuMemsetD32Async(CUdeviceptr, c_uint, usize, CUstream) -> CUresult;
        fn cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream) -> CUresult;
        fn cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream) -> CUresult;
        fn cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream) -> CUresult;
    }
}

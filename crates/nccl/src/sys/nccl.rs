//! From `nccl.h`. Every release since 2.13 has these functions.

use std::ffi::{c_char, c_int, c_uint, c_void};

types! {
    ncclResult_t = c_uint;
    ncclDataType_t = c_uint;
    ncclRedOp_t = c_uint;
    ncclComm_t = *mut c_void;
    cudaStream_t = *mut c_void;
}

constants! {
    ncclSuccess: ncclResult_t = 0;
    ncclFloat32: ncclDataType_t = 7;
    ncclSum: ncclRedOp_t = 0;
    NCCL_UNIQUE_ID_BYTES: usize = 128;
}

structures! {
    ncclUniqueId {
        internal: [u8; NCCL_UNIQUE_ID_BYTES],
    }
}

library! {
    Nccl {
        fn ncclGetErrorString(ncclResult_t) -> *const c_char;
        fn ncclGetLastError(ncclComm_t) -> *const c_char;
        fn ncclGetUniqueId(*mut ncclUniqueId) -> ncclResult_t;
        fn ncclCommInitRank(*mut ncclComm_t, c_int, ncclUniqueId, c_int) -> ncclResult_t;
        fn ncclCommGetAsyncError(ncclComm_t, *mut ncclResult_t) -> ncclResult_t;
        fn ncclCommDestroy(ncclComm_t) -> ncclResult_t;
        fn ncclGroupStart() -> ncclResult_t;
        fn ncclGroupEnd() -> ncclResult_t;
        fn ncclAllReduce(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
        fn ncclReduceScatter(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
        fn ncclAllGather(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
        fn ncclBroadcast(
            *const c_void, *mut c_void, usize, ncclDataType_t, c_int, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
        fn ncclSend(
            *const c_void, usize, ncclDataType_t, c_int, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
        fn ncclRecv(
            *mut c_void, usize, ncclDataType_t, c_int, ncclComm_t, cudaStream_t
        ) -> ncclResult_t;
    }
}

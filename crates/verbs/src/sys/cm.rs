//! From `rdma/rdma_cma.h`.

use std::ffi::{c_int, c_uint, c_void};

use super::verbs::ibv_context;

constants! {
    RDMA_PS_TCP: c_uint = 0x0106;
    RDMA_OPTION_ID: c_int = 0;
    RDMA_OPTION_ID_TOS: c_int = 0;

    RDMA_CM_EVENT_ADDR_RESOLVED: c_uint = 0;
    RDMA_CM_EVENT_ADDR_ERROR: c_uint = 1;
    RDMA_CM_EVENT_ROUTE_RESOLVED: c_uint = 2;
    RDMA_CM_EVENT_ROUTE_ERROR: c_uint = 3;
    RDMA_CM_EVENT_CONNECT_REQUEST: c_uint = 4;
    RDMA_CM_EVENT_UNREACHABLE: c_uint = 7;
    RDMA_CM_EVENT_REJECTED: c_uint = 8;
    RDMA_CM_EVENT_ESTABLISHED: c_uint = 9;
    RDMA_CM_EVENT_DISCONNECTED: c_uint = 10;
    RDMA_CM_EVENT_DEVICE_REMOVAL: c_uint = 11;
}

structures! {
    whole rdma_event_channel {
        fd: c_int,
    }

    head rdma_cm_id {
        verbs: *mut ibv_context,
    }

    whole rdma_conn_param {
        private_data: *const c_void,
        private_data_len: u8,
        responder_resources: u8,
        initiator_depth: u8,
        _up_to_srq: [u8; 4],
        qp_num: u32,
    }

    head rdma_cm_event {
        id: *mut rdma_cm_id,
        _listen_id: usize,
        event: c_uint,
        status: c_int,
        conn as "param.conn": rdma_conn_param,
    }
}

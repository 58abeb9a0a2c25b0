//! From `infiniband/verbs.h`.

use std::ffi::{c_char, c_int, c_uint, c_void};

constants! {
    IBV_TRANSPORT_IWARP: c_int = 1;
    IBV_EVENT_DEVICE_FATAL: c_uint = 8;
    IBV_PORT_ACTIVE: c_uint = 4;
    IBV_QPF_GRH_REQUIRED: u8 = 1;
    IBV_LINK_LAYER_ETHERNET: u8 = 2;
    IBV_MTU_256: c_uint = 1;
    IBV_MTU_4096: c_uint = 5;
    IBV_VALUES_MASK_RAW_CLOCK: u32 = 1;

    IBV_ACCESS_LOCAL_WRITE: c_uint = 1 << 0;
    IBV_ACCESS_REMOTE_WRITE: c_uint = 1 << 1;
    IBV_ACCESS_REMOTE_READ: c_uint = 1 << 2;

    IBV_QPT_RC: c_uint = 2;
    IBV_QPS_INIT: c_uint = 1;
    IBV_QPS_RTR: c_uint = 2;
    IBV_QPS_RTS: c_uint = 3;

    IBV_QP_STATE: c_int = 1 << 0;
    IBV_QP_ACCESS_FLAGS: c_int = 1 << 3;
    IBV_QP_PKEY_INDEX: c_int = 1 << 4;
    IBV_QP_PORT: c_int = 1 << 5;
    IBV_QP_AV: c_int = 1 << 7;
    IBV_QP_PATH_MTU: c_int = 1 << 8;
    IBV_QP_TIMEOUT: c_int = 1 << 9;
    IBV_QP_RETRY_CNT: c_int = 1 << 10;
    IBV_QP_RNR_RETRY: c_int = 1 << 11;
    IBV_QP_RQ_PSN: c_int = 1 << 12;
    IBV_QP_MAX_QP_RD_ATOMIC: c_int = 1 << 13;
    IBV_QP_MIN_RNR_TIMER: c_int = 1 << 15;
    IBV_QP_SQ_PSN: c_int = 1 << 16;
    IBV_QP_MAX_DEST_RD_ATOMIC: c_int = 1 << 17;
    IBV_QP_DEST_QPN: c_int = 1 << 20;

    IBV_WR_RDMA_WRITE: c_uint = 0;
    IBV_WR_RDMA_READ: c_uint = 4;
    IBV_SEND_SIGNALED: c_uint = 1 << 1;
    IBV_SEND_INLINE: c_uint = 1 << 3;

    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP: u64 = 1 << 7;
    IBV_WC_SUCCESS: c_uint = 0;
    IBV_WC_WR_FLUSH_ERR: c_uint = 5;
    IBV_WC_REM_ACCESS_ERR: c_uint = 10;
    IBV_WC_RETRY_EXC_ERR: c_uint = 12;
}

pub(crate) type ibv_pd = c_void;
pub(crate) type ibv_cq = c_void;

structures! {
    head ibv_device {
        _ops: [usize; 2],
        _node_type: c_int,
        transport_type: c_int,
        name: [c_char; 64],
    }

    whole ibv_context {
        device: *mut ibv_device,
        _ops_before_poll_cq: [usize; 11],
        poll_cq as "ops.poll_cq":
            Option<unsafe extern "C" fn(*mut ibv_cq, c_int, *mut ibv_wc) -> c_int>,
        req_notify_cq as "ops.req_notify_cq":
            Option<unsafe extern "C" fn(*mut ibv_cq, c_int) -> c_int>,
        _ops_before_post_send: [usize; 12],
        post_send as "ops.post_send": Option<
            unsafe extern "C" fn(*mut ibv_qp, *mut ibv_send_wr, *mut *mut ibv_send_wr) -> c_int,
        >,
        _ops_after_post_send: [usize; 6],
        _cmd_fd: c_int,
        async_fd: c_int,
        _num_comp_vectors: c_int,
        _mutex: libc::pthread_mutex_t,
        abi_compat: *mut c_void,
    }

    /// The extended operations, which lie before the context in memory.
    tail verbs_context {
        query_rt_values:
            Option<unsafe extern "C" fn(*mut ibv_context, *mut ibv_values_ex) -> c_int>,
        create_cq_ex: Option<
            unsafe extern "C" fn(*mut ibv_context, *mut ibv_cq_init_attr_ex) -> *mut ibv_cq_ex,
        >,
        _priv: usize,
        query_device_ex: Option<
            unsafe extern "C" fn(
                *mut ibv_context,
                *const c_void,
                *mut ibv_device_attr_ex,
                usize,
            ) -> c_int,
        >,
        _older_ops: [usize; 11],
        sz: usize,
        context: ibv_context,
    }

    /// Providers are told its size, and write no further.
    head ibv_device_attr_ex {
        _up_to_odp_caps: [u64; 33],
        completion_timestamp_mask: u64,
        hca_core_clock: u64,
        _up_to_phys_port_cnt_ex: [u64; 15],
    }

    whole ibv_values_ex {
        comp_mask: u32,
        raw_clock: libc::timespec,
    }

    whole ibv_async_event {
        _element: usize,
        event_type: c_uint,
    }

    /// Covers what the exported `ibv_query_port` fills in; later members need another call.
    head ibv_port_attr {
        state: c_uint,
        _max_mtu: c_uint,
        active_mtu: c_uint,
        _up_to_pkey_tbl_len: [u16; 11],
        lid: u16,
        _up_to_phys_state: [u8; 10],
        link_layer: u8,
        flags: u8,
        _port_cap_flags2: u16,
    }

    whole ibv_mr {
        _context_and_pd: [usize; 2],
        addr: *mut c_void,
        _length: usize,
        _handle: u32,
        lkey: u32,
        rkey: u32,
    }

    whole ibv_comp_channel {
        _context: usize,
        fd: c_int,
        _refcnt: c_int,
    }

    head ibv_cq_init_attr_ex {
        cqe: u32,
        _cq_context: usize,
        channel: *mut ibv_comp_channel,
        _comp_vector: u32,
        wc_flags: u64,
        _comp_mask_and_flags: [u32; 2],
        _parent_domain: usize,
    }

    /// Starts as an `ibv_cq` does, and may be passed as one.
    head ibv_cq_ex {
        _up_to_cqe: [usize; 4],
        _mutex: libc::pthread_mutex_t,
        _cond: libc::pthread_cond_t,
        _up_to_comp_mask: [u32; 3],
        status: c_uint,
        _wr_id: u64,
        start_poll: Option<unsafe extern "C" fn(*mut ibv_cq_ex, *mut ibv_poll_cq_attr) -> c_int>,
        _next_poll: usize,
        end_poll: Option<unsafe extern "C" fn(*mut ibv_cq_ex)>,
        _other_readers: [usize; 10],
        read_completion_ts: Option<unsafe extern "C" fn(*mut ibv_cq_ex) -> u64>,
    }

    whole ibv_poll_cq_attr {
        _comp_mask: u32,
    }

    whole ibv_wc {
        _wr_id: u64,
        status: c_uint,
        _rest: [u32; 9],
    }

    head ibv_qp {
        _up_to_srq: [usize; 6],
        _handle: u32,
        qp_num: u32,
    }

    whole ibv_qp_init_attr {
        _qp_context: usize,
        send_cq: *mut ibv_cq,
        recv_cq: *mut ibv_cq,
        _srq: usize,
        max_send_wr as "cap.max_send_wr": u32,
        max_recv_wr as "cap.max_recv_wr": u32,
        max_send_sge as "cap.max_send_sge": u32,
        max_recv_sge as "cap.max_recv_sge": u32,
        max_inline_data as "cap.max_inline_data": u32,
        qp_type: c_uint,
        _sq_sig_all: c_int,
    }

    #[repr(align(8))]
    whole ibv_global_route {
        dgid: [u8; 16],
        flow_label: u32,
        sgid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
    }

    whole ibv_ah_attr {
        grh: ibv_global_route,
        dlid: u16,
        sl: u8,
        _src_path_bits: u8,
        _static_rate: u8,
        is_global: u8,
        port_num: u8,
    }

    whole ibv_qp_attr {
        qp_state: c_uint,
        _cur_qp_state: c_uint,
        path_mtu: c_uint,
        _path_mig_state: c_uint,
        _qkey: u32,
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32,
        qp_access_flags: c_uint,
        _cap: [u32; 5],
        ah_attr: ibv_ah_attr,
        _alt_ah_attr: ibv_ah_attr,
        pkey_index: u16,
        _up_to_sq_draining: [u8; 4],
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        _alt_port_and_timeout: [u8; 2],
        _rate_limit: u32,
    }

    whole ibv_sge {
        addr: u64,
        length: u32,
        lkey: u32,
    }

    whole ibv_send_wr {
        _wr_id: u64,
        next: *mut ibv_send_wr,
        sg_list: *mut ibv_sge,
        num_sge: c_int,
        opcode: c_uint,
        send_flags: c_uint,
        _imm_data: u32,
        remote_addr as "wr.rdma.remote_addr": u64,
        rkey as "wr.rdma.rkey": u32,
        _other_opcodes: [u64; 9],
    }
}

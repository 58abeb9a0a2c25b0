//! The attributes that connect an RC queue pair to its peer on InfiniBand and RoCE.

use std::ffi::c_int;
use std::net::Ipv6Addr;

use crate::sys::*;
use crate::{Mtu, Role};

const HOP_LIMIT: u8 = 64;
const PSN_BITS: u32 = (1 << 24) - 1;
const FLOW_LABEL_BITS: u32 = (1 << 20) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection {
    pub port: u8,
    pub pkey_index: u16,
    /// The same at both ends.
    pub mtu: Mtu,
    /// Only the low 24 bits of a packet sequence number count.
    pub local_psn: u32,
    pub remote_psn: u32,
    pub remote_number: u32,
    pub remote_lid: u16,
    pub service_level: u8,
    pub global: Option<GlobalRoute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalRoute {
    pub gid_index: u8,
    pub remote_gid: Ipv6Addr,
    /// 20 bits. On RoCE v2 it chooses the UDP source port, and with it the ECMP path.
    pub flow_label: u32,
    pub traffic_class: u8,
}

/// One step through the queue pair's states: its attributes, and the mask of those that are set.
pub(crate) struct Transition {
    pub(crate) call: &'static str,
    pub(crate) attributes: ibv_qp_attr,
    pub(crate) mask: c_int,
}

impl Connection {
    pub(crate) fn init(&self, role: Role) -> Transition {
        Transition {
            call: "ibv_modify_qp to INIT",
            attributes: ibv_qp_attr {
                qp_state: IBV_QPS_INIT,
                pkey_index: self.pkey_index,
                port_num: self.port,
                qp_access_flags: role.remote_access(),
                ..Default::default()
            },
            mask: IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        }
    }

    pub(crate) fn ready_to_receive(&self) -> Transition {
        Transition {
            call: "ibv_modify_qp to RTR",
            attributes: ibv_qp_attr {
                qp_state: IBV_QPS_RTR,
                ah_attr: self.address(),
                path_mtu: self.mtu.code(),
                dest_qp_num: self.remote_number,
                rq_psn: self.remote_psn & PSN_BITS,
                max_dest_rd_atomic: 1,
                // Required, though only a Send could meet it.
                min_rnr_timer: 0,
                ..Default::default()
            },
            mask: IBV_QP_STATE
                | IBV_QP_AV
                | IBV_QP_PATH_MTU
                | IBV_QP_DEST_QPN
                | IBV_QP_RQ_PSN
                | IBV_QP_MAX_DEST_RD_ATOMIC
                | IBV_QP_MIN_RNR_TIMER,
        }
    }

    pub(crate) fn ready_to_send(&self, role: Role) -> Transition {
        let (retry_cnt, timeout) = match role {
            // perftest's defaults. The timer runs for 4.096 µs × 2¹⁴, or 67 ms.
            Role::Writer => (7, 14),
            // A retransmission would hide a loss as a slow round trip. No timer either: rxe leaves
            // it running after a completion, and with no retries left it would fail a later,
            // healthy probe. The deadline is kept on the host.
            Role::Prober | Role::Responder => (0, 0),
        };
        Transition {
            call: "ibv_modify_qp to RTS",
            attributes: ibv_qp_attr {
                qp_state: IBV_QPS_RTS,
                sq_psn: self.local_psn & PSN_BITS,
                max_rd_atomic: 1,
                retry_cnt,
                rnr_retry: 0,
                timeout,
                ..Default::default()
            },
            mask: IBV_QP_STATE
                | IBV_QP_SQ_PSN
                | IBV_QP_MAX_QP_RD_ATOMIC
                | IBV_QP_RETRY_CNT
                | IBV_QP_RNR_RETRY
                | IBV_QP_TIMEOUT,
        }
    }

    fn address(&self) -> ibv_ah_attr {
        let grh = self.global.map(|route| ibv_global_route {
            dgid: route.remote_gid.octets(),
            flow_label: route.flow_label & FLOW_LABEL_BITS,
            sgid_index: route.gid_index,
            hop_limit: HOP_LIMIT,
            traffic_class: route.traffic_class,
        });
        ibv_ah_attr {
            is_global: grh.is_some().into(),
            grh: grh.unwrap_or_default(),
            dlid: self.remote_lid,
            sl: self.service_level,
            port_num: self.port,
            ..Default::default()
        }
    }
}

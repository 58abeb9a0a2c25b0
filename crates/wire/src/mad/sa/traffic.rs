//! The records that tell a port how to send: to another port, or to a multicast group.

use railsight_model::ib::Lifetime;
use railsight_model::{Gid, Lid, Pkey};

use super::record::record;
use crate::mad::layout::attribute;
use crate::mad::message::code;

code!(
    /// How a request's MTU, rate or lifetime is meant. A response always says exactly.
    Selector(u8) {
        ABOVE = 0,
        BELOW = 1,
        EXACTLY = 2,
        /// The largest MTU, the highest rate or the shortest lifetime.
        BEST = 3,
    }
);

attribute! {
    pub struct PathRecord[64] {
        service_id, set_service_id: u64 = 0, 64;
        destination, set_destination: Gid = 64, 128;
        source, set_source: Gid = 192, 128;
        destination_lid, set_destination_lid: Lid = 320, 16;
        source_lid, set_source_lid: Lid = 336, 16;
        is_raw, set_raw: bool = 352, 1;
        flow_label, set_flow_label: u32 = 356, 20;
        hop_limit, set_hop_limit: u8 = 376, 8;
        traffic_class, set_traffic_class: u8 = 384, 8;
        /// The same parameters serve the way back. In a request, false means either.
        is_reversible, set_reversible: bool = 392, 1;
        /// NumbPath: the most paths wanted between each two ports.
        path_count, set_path_count: u8 = 393, 7;
        pkey, set_pkey: Pkey = 400, 16;
        qos_class, set_qos_class: u16 = 416, 12;
        service_level, set_service_level: u8 = 428, 4;
        mtu_selector, set_mtu_selector: Selector = 432, 2;
        mtu, set_mtu: u8 = 434, 6;
        rate_selector, set_rate_selector: Selector = 440, 2;
        rate, set_rate: u8 = 442, 6;
        lifetime_selector, set_lifetime_selector: Selector = 448, 2;
        lifetime, set_lifetime: Lifetime = 450, 6;
        /// Lower is better.
        preference, set_preference: u8 = 456, 8;
    }
}
record! {
    PathRecord = 0x35,
    [32, 32, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1, 7, 16, 12, 4, 2, 6, 2, 6, 2, 6, 8],
    SERVICE_ID_HIGH = 0, SERVICE_ID_LOW = 1, DESTINATION = 2, SOURCE = 3, DESTINATION_LID = 4,
    SOURCE_LID = 5, TRAFFIC_CLASS = 10, REVERSIBLE = 11, PATH_COUNT = 12, PKEY = 13, QOS_CLASS = 14,
    SERVICE_LEVEL = 15, MTU_SELECTOR = 16, MTU = 17, RATE_SELECTOR = 18, RATE = 19,
    LIFETIME_SELECTOR = 20, LIFETIME = 21, PREFERENCE = 22,
}

code!(
    /// A port may be in a group in several ways at once.
    JoinState(u8) {
        NONE = 0,
        FULL = 1,
        /// Sends and receives, but does not keep the group alive.
        NON_MEMBER = 2,
        SEND_ONLY = 4,
        SEND_ONLY_FULL = 8,
    }
);

impl JoinState {
    pub fn receives(self) -> bool {
        self.0 & (Self::FULL.0 | Self::NON_MEMBER.0) != 0
    }

    /// Whether it creates a group, and keeps it alive.
    pub fn is_full(self) -> bool {
        self.0 & (Self::FULL.0 | Self::SEND_ONLY_FULL.0) != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

attribute! {
    /// MCMemberRecord: a multicast group, and one port's part in it.
    pub struct MemberRecord[56] {
        mgid, set_mgid: Gid = 0, 128;
        port, set_port: Gid = 128, 128;
        q_key, set_q_key: u32 = 256, 32;
        mlid, set_mlid: Lid = 288, 16;
        mtu_selector, set_mtu_selector: Selector = 304, 2;
        mtu, set_mtu: u8 = 306, 6;
        traffic_class, set_traffic_class: u8 = 312, 8;
        pkey, set_pkey: Pkey = 320, 16;
        rate_selector, set_rate_selector: Selector = 336, 2;
        rate, set_rate: u8 = 338, 6;
        lifetime_selector, set_lifetime_selector: Selector = 344, 2;
        lifetime, set_lifetime: Lifetime = 346, 6;
        service_level, set_service_level: u8 = 352, 4;
        flow_label, set_flow_label: u32 = 356, 20;
        hop_limit, set_hop_limit: u8 = 376, 8;
        scope, set_scope: u8 = 384, 4;
        join_state, set_join_state: JoinState = 388, 4;
        /// Another port made the join.
        is_proxy, set_proxy: bool = 392, 1;
    }
}
record! {
    MemberRecord = 0x38, [128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1],
    MGID = 0, PORT = 1, Q_KEY = 2, MLID = 3, MTU_SELECTOR = 4, MTU = 5, TRAFFIC_CLASS = 6, PKEY = 7,
    RATE_SELECTOR = 8, RATE = 9, LIFETIME_SELECTOR = 10, LIFETIME = 11, SERVICE_LEVEL = 12,
    FLOW_LABEL = 13, HOP_LIMIT = 14, SCOPE = 15, JOIN_STATE = 16, PROXY = 17,
}

//! What clients learn of the administrator, register with it, and are told by it.

use railsight_model::ib::Lifetime;
use railsight_model::{Gid, Lid, Pkey};

use super::record::{embedded, record};
use crate::mad::layout::attribute;
use crate::mad::{Notice, TrapNumber};

attribute! {
    pub struct ClassPortInfo[72] {
        base_version, set_base_version: u8 = 0, 8;
        class_version, set_class_version: u8 = 8, 8;
        capabilities, set_capabilities: u16 = 16, 16;
        second_capabilities, set_second_capabilities: u32 = 32, 27;
        response_time, set_response_time: Lifetime = 59, 5;
    }
}
record!(ClassPortInfo = 0x01, []);

impl ClassPortInfo {
    pub const MULTICAST: u16 = 1 << 9;
    pub const MATCHES_CAPABILITIES: u16 = 1 << 13;
    // The rest are second capabilities.
    pub const MULTICAST_TOP: u32 = 1 << 3;
    pub const EXTENDED_SPEEDS: u32 = 1 << 7;
    pub const MATCHES_SECOND_CAPABILITIES: u32 = 1 << 10;
    pub const SEND_ONLY_FULL_MEMBERS: u32 = 1 << 12;
}

attribute! {
    /// After the key come a name of 64 bytes, and 64 bytes of the service's own.
    pub struct ServiceRecord[176] {
        id, set_id: u64 = 0, 64;
        port, set_port: Gid = 64, 128;
        pkey, set_pkey: Pkey = 192, 16;
        /// The seconds that are left.
        lease, set_lease: u32 = 224, 32;
    }
}
record! {
    ServiceRecord = 0x31,
    [
        64, 128, 16, 16, 32, 128, 512, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16, 16, 16, 16,
        16, 16, 16, 16, 32, 32, 32, 32, 64, 64,
    ],
    SERVICE_ID = 0, PORT = 1, PKEY = 2, LEASE = 4, KEY = 5,
}

impl ServiceRecord {
    /// As a lease.
    pub const FOR_EVER: u32 = u32::MAX;

    /// Not among the fields above, so that `Debug` does not show it.
    pub fn key(&self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[32 + index])
    }

    pub fn set_key(&mut self, key: [u8; 16]) -> &mut Self {
        self.0[32..48].copy_from_slice(&key);
        self
    }
}

attribute! {
    /// A subscription to notices. All ones in a field, or a GID of zero, match any notice.
    pub struct InformInfo[40] {
        /// Takes the place of the LIDs.
        gid, set_gid: Gid = 0, 128;
        first_lid, set_first_lid: Lid = 128, 16;
        /// Zero if there is only the first.
        last_lid, set_last_lid: Lid = 144, 16;
        is_generic, set_generic: u8 = 176, 8;
        /// 1 to subscribe, 0 to end a subscription.
        subscribe, set_subscribe: u8 = 184, 8;
        severity, set_severity: u16 = 192, 16;
        number, set_number: TrapNumber = 208, 16;
        queue_pair, set_queue_pair: u32 = 224, 24;
        /// How long the subscriber may take to answer a report.
        response_time, set_response_time: Lifetime = 251, 5;
        producer, set_producer: u32 = 264, 24;
    }
}
record!(InformInfo = 0x03, []);

impl InformInfo {
    /// A subscription to the generic notices with `number`, whoever issues them.
    pub fn to(number: TrapNumber) -> Self {
        let mut info = Self::default();
        info.set_first_lid(Lid::PERMISSIVE).set_generic(1).set_subscribe(1);
        *info.set_severity(0xffff).set_number(number).set_producer(0xff_ffff)
    }
}

attribute! {
    /// InformInfoRecord.
    pub struct InformRecord[64] {
        subscriber, set_subscriber: Gid = 0, 128;
        /// Tells one subscriber's records apart.
        index, set_index: u16 = 128, 16;
    }
}
embedded!(InformRecord { info, set_info: InformInfo = 24..60; });
record! {
    InformRecord = 0xf3, [128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24],
    SUBSCRIBER = 0,
}

attribute! {
    /// A notice as the administrator passes it on.
    pub struct Report[80] {
        issuer, set_issuer: Gid = 512, 128;
    }
}
embedded!(Report { notice, set_notice: Notice = 0..64; });
record!(Report = 0x02, []);

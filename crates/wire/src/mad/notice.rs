//! What a trap or a report tells.

use railsight_model::ib::PortNumber;
use railsight_model::{Gid, Lid};

use super::Capabilities;
use super::layout::attribute;
use super::message::code;

code!(TrapNumber(u16) {
    PORT_JOINED = 64,
    PORT_LEFT = 65,
    GROUP_CREATED = 66,
    GROUP_DELETED = 67,
    LINK_STATE_CHANGED = 128,
    LINK_INTEGRITY = 129,
    BUFFER_OVERRUN = 130,
    FLOW_CONTROL_WATCHDOG = 131,
    /// A port's capabilities, such as IsSM, or its node's description.
    LOCAL_CHANGE = 144,
    SYSTEM_GUID_CHANGED = 145,
    BAD_M_KEY = 256,
    BAD_PKEY = 257,
    BAD_Q_KEY = 258,
    BAD_PKEY_AT_SWITCH = 259,
});

attribute! {
    /// The fields after the issuer overlap: each belongs to the traps that its comment names.
    pub struct Notice[64] {
        is_generic, set_generic: bool = 0, 1;
        /// 0 fatal, 1 urgent, 2 security, 3 subnet management, 4 informational.
        severity, set_severity: u8 = 1, 7;
        /// A node type, or 4 for a class manager. The vendor's id if the notice is not generic.
        producer, set_producer: u32 = 8, 24;
        number, set_number: TrapNumber = 32, 16;
        issuer, set_issuer: Lid = 48, 16;
        /// 64 to 67.
        gid, set_gid: Gid = 128, 128;
        /// 128.
        switch, set_switch: Lid = 80, 16;
        /// 129 to 131, 144, 145 and 256 to 259.
        lid, set_lid: Lid = 96, 16;
        /// 129 to 131.
        port, set_port: PortNumber = 112, 8;
        /// 144: one of the flags after the capabilities is set.
        has_other_changes, set_other_changes: bool = 127, 1;
        /// 144.
        capabilities, set_capabilities: Capabilities = 128, 32;
        /// 144.
        sm_priority_changed, set_sm_priority_changed: bool = 172, 1;
    }
}

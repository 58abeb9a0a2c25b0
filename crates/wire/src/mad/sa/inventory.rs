//! The records that repeat what subnet management has read from the devices (IBA 15.2.5).

use railsight_model::ib::PortNumber;
use railsight_model::{Guid, Lid};

use super::record::{embedded, record};
use crate::mad::layout::attribute;
use crate::mad::{Attribute, NodeDescription, NodeInfo, PortInfo, SmInfo, SwitchInfo};

attribute! {
    /// One for each port that has a LID.
    pub struct NodeRecord[112] {
        lid, set_lid: Lid = 0, 16;
    }
}
embedded!(NodeRecord {
    info, set_info: NodeInfo = 4..44;
    description, set_description: NodeDescription = 44..108;
});
record! {
    NodeRecord = 0x11, [16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512],
    LID = 0, NODE_TYPE = 4, PORT_GUID = 8, DESCRIPTION = 14,
}

attribute! {
    pub struct PortInfoRecord[72] {
        /// On a switch, that of the management port.
        lid, set_lid: Lid = 0, 16;
        port, set_port: PortNumber = 16, 8;
    }
}
embedded!(PortInfoRecord { info, set_info: PortInfo = 4..68; });
record! {
    PortInfoRecord = 0x12,
    [
        16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, 4, 4, 4, 4, 2, 3, 3, 4, 4, 4, 4, 4, 4, 8, 8,
        8, 4, 4, 3, 5, 4, 1, 1, 1, 1, 16, 16, 16, 8, 1, 2, 5, 3, 5, 4, 4, 16, 8, 24, 16, 4, 4, 3, 5,
    ],
    LID = 0, OPTIONS = 2, M_KEY = 3, CAPABILITIES = 7, SECOND_CAPABILITIES = 53,
}

impl PortInfoRecord {
    /// In the modifier: a port matches if it has the capabilities asked for, whatever others it has.
    pub const HAS_CAPABILITIES: u32 = 1 << 31;
    pub const HAS_SECOND_CAPABILITIES: u32 = 1 << 30;
}

attribute! {
    pub struct SwitchInfoRecord[24] {
        lid, set_lid: Lid = 0, 16;
    }
}
embedded!(SwitchInfoRecord { info, set_info: SwitchInfo = 4..24; });
record! {
    SwitchInfoRecord = 0x14,
    [16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, 11, 16],
    LID = 0,
}

attribute! {
    /// LinearForwardingTableRecord.
    pub struct ForwardingRecord[72] {
        lid, set_lid: Lid = 0, 16;
        block, set_block: u16 = 16, 16;
    }
}
record!(ForwardingRecord = 0x15, [16, 16, 32, 512], LID = 0);

impl ForwardingRecord {
    pub fn set_ports(&mut self, ports: &Attribute) -> &mut Self {
        self.0[8..].copy_from_slice(ports);
        self
    }
}

attribute! {
    pub struct SmInfoRecord[32] {
        lid, set_lid: Lid = 0, 16;
    }
}
embedded!(SmInfoRecord { info, set_info: SmInfo = 4..25; });
record!(SmInfoRecord = 0x18, [16, 16, 64, 64, 32, 4, 4], LID = 0);

attribute! {
    /// One for each direction of a cable.
    pub struct LinkRecord[8] {
        from_lid, set_from_lid: Lid = 0, 16;
        from_port, set_from_port: PortNumber = 16, 8;
        to_port, set_to_port: PortNumber = 24, 8;
        to_lid, set_to_lid: Lid = 32, 16;
    }
}
record!(LinkRecord = 0x20, [16, 8, 8, 16], FROM_LID = 0, TO_LID = 3);

attribute! {
    /// GUIDInfoRecord.
    pub struct GuidRecord[72] {
        lid, set_lid: Lid = 0, 16;
        block, set_block: u8 = 16, 8;
        /// Of eight. In block 0, the port's own.
        first_guid, set_first_guid: Guid = 64, 64;
    }
}
record!(GuidRecord = 0x30, [16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64], LID = 0);

attribute! {
    /// P_KeyTableRecord.
    pub struct PkeyRecord[72] {
        lid, set_lid: Lid = 0, 16;
        block, set_block: u16 = 16, 16;
        port, set_port: PortNumber = 32, 8;
    }
}
record!(PkeyRecord = 0x33, [16, 16, 8, 24, 512], LID = 0);

impl PkeyRecord {
    pub fn set_keys(&mut self, keys: &Attribute) -> &mut Self {
        self.0[8..].copy_from_slice(keys);
        self
    }
}

//! The attributes of subnet management, apart from PortInfo and Notice (IBA 14.2.5).

use railsight_model::ib::{Key, LaneShare, Lifetime, NodeKind, PortNumber, Priority};
use railsight_model::ib::{SlToVl, SmState, VirtualLane};
use railsight_model::{Guid, Lid, Pkey};

use super::layout::attribute;
use super::message::code;
use super::{Attribute, Field};

attribute! {
    pub struct NodeInfo[64] {
        base_version, set_base_version: u8 = 0, 8;
        class_version, set_class_version: u8 = 8, 8;
        node_type, set_node_type: u8 = 16, 8;
        port_count, set_port_count: u8 = 24, 8;
        system_guid, set_system_guid: Guid = 32, 64;
        node_guid, set_node_guid: Guid = 96, 64;
        port_guid, set_port_guid: Guid = 160, 64;
        /// The size of the P_Key table of an adapter's port or a management port.
        partition_cap, set_partition_cap: u16 = 224, 16;
        device_id, set_device_id: u16 = 240, 16;
        revision, set_revision: u32 = 256, 32;
        /// The port by which the SMP came in.
        local_port, set_local_port: PortNumber = 288, 8;
        vendor_id, set_vendor_id: u32 = 296, 24;
    }
}

impl NodeInfo {
    /// In the order of their codes, from 1.
    const KINDS: [NodeKind; 3] = [NodeKind::Adapter, NodeKind::Switch, NodeKind::Router];

    pub fn kind(&self) -> Option<NodeKind> {
        Self::KINDS.get(usize::from(self.node_type()).checked_sub(1)?).copied()
    }

    pub fn set_kind(&mut self, kind: NodeKind) -> &mut Self {
        self.set_node_type(Self::KINDS.iter().take_while(|&&other| other != kind).count() as u8 + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeDescription(pub Attribute);

impl NodeDescription {
    pub fn new(text: &str) -> Self {
        Self(std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0)))
    }

    pub fn text(&self) -> String {
        let before_padding = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(before_padding).into_owned()
    }
}

attribute! {
    pub struct SwitchInfo[64] {
        /// The number of LIDs that its forwarding table has room for.
        linear_cap, set_linear_cap: u16 = 0, 16;
        multicast_cap, set_multicast_cap: u16 = 32, 16;
        /// Packets for higher LIDs are dropped.
        linear_top, set_linear_top: Lid = 48, 16;
        lifetime, set_lifetime: Lifetime = 88, 5;
        /// A link has gone up or down. Setting it clears it.
        port_state_changed, set_port_state_changed: bool = 93, 1;
        /// One SMP can set the SL-to-VL tables of all ports.
        optimised_sl_to_vl, set_optimised_sl_to_vl: bool = 95, 1;
        /// The size of the P_Key table of each port that takes a cable.
        enforcement_cap, set_enforcement_cap: u16 = 112, 16;
        can_enforce_inbound, set_can_enforce_inbound: bool = 128, 1;
        can_enforce_outbound, set_can_enforce_outbound: bool = 129, 1;
        enhanced_port_0, set_enhanced_port_0: bool = 132, 1;
        multicast_top, set_multicast_top: Lid = 144, 16;
    }
}

attribute! {
    pub struct SmInfo[64] {
        guid, set_guid: Guid = 0, 64;
        sm_key, set_sm_key: Key = 64, 64;
        /// Rises for as long as the manager works.
        activity, set_activity: u32 = 128, 32;
        priority, set_priority: Priority = 160, 4;
        state, set_state: SmState = 164, 4;
    }
}

code!(
    /// The modifier of a Set of SMInfo.
    SmControl(u32) {
        HANDOVER = 1,
        ACKNOWLEDGE = 2,
        DISABLE = 3,
        STANDBY = 4,
        DISCOVER = 5,
    }
);

impl Field for Priority {
    fn from_bits(bits: u128) -> Self {
        Self::new(bits as u8).unwrap_or_default()
    }

    fn to_bits(self) -> u128 {
        self.get().into()
    }
}

impl Field for SmState {
    fn from_bits(bits: u128) -> Self {
        Self::ALL.get(bits as usize).copied().unwrap_or(Self::NotActive)
    }

    fn to_bits(self) -> u128 {
        self as u128
    }
}

/// Converts between an attribute and the array of equal entries that it is.
macro_rules! table {
    ($name:ident, $bits:literal, $from_bits:expr, $to_bits:expr) => {
        impl From<Attribute> for $name {
            fn from(bytes: Attribute) -> Self {
                Self(std::array::from_fn(|n| $from_bits(u16::read(&bytes, n * $bits, $bits))))
            }
        }

        impl From<$name> for Attribute {
            fn from(table: $name) -> Self {
                let mut bytes = [0; 64];
                for (n, entry) in table.0.into_iter().enumerate() {
                    u16::write($to_bits(entry), &mut bytes, n * $bits, $bits);
                }
                bytes
            }
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PkeyBlock(pub [Pkey; Self::KEYS]);
table!(PkeyBlock, 16, Pkey, |key: Pkey| key.0);

impl PkeyBlock {
    pub const KEYS: usize = 32;

    /// Block number `block` of a table whose places after `keys` are free.
    pub fn of(keys: &[Pkey], block: usize) -> Self {
        Self(std::array::from_fn(|n| keys.get(block * Self::KEYS + n).copied().unwrap_or(Pkey(0))))
    }

    /// An adapter ignores `port`, and answers for the one by which the SMP came in.
    pub fn modifier(port: PortNumber, block: usize) -> u32 {
        u32::from(port.0) << 16 | block as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlToVlTable(pub SlToVl);
table!(SlToVlTable, 4, |lane| VirtualLane(lane as u8), |lane: VirtualLane| lane.0.into());

impl SlToVlTable {
    /// In a modifier, on a switch with [`SwitchInfo::optimised_sl_to_vl`].
    pub const ALL_INPUTS: u32 = 1 << 17;

    /// A switch has a table for each pair of ports. An adapter ignores both.
    pub fn modifier(input: PortNumber, output: PortNumber) -> u32 {
        u32::from(input.0) << 8 | u32::from(output.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArbitrationBlock(pub [LaneShare; Self::ENTRIES]);
table!(
    ArbitrationBlock,
    16,
    |bits: u16| LaneShare { lane: VirtualLane((bits >> 8) as u8 & 0xf), weight: bits as u8 },
    |share: LaneShare| u16::from_be_bytes([share.lane.0, share.weight])
);

impl ArbitrationBlock {
    pub const ENTRIES: usize = 32;

    /// Each of the two tables has blocks 0 and 1.
    pub fn modifier(port: PortNumber, high: bool, block: usize) -> u32 {
        (1 + 2 * u32::from(high) + block as u32) << 16 | u32::from(port.0)
    }
}

/// For each of 32 multicast LIDs, a mask of 16 ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MulticastBlock(pub [u16; Self::LIDS]);
table!(MulticastBlock, 16, |mask| mask, |mask| mask);

impl MulticastBlock {
    pub const LIDS: usize = 32;
    pub const PORTS: usize = 16;

    /// The block's ports begin at 16 × `position`.
    pub fn modifier(block: usize, position: usize) -> u32 {
        (position as u32) << 28 | block as u32
    }
}

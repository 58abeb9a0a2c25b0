//! Which virtual lane each service level takes, and each lane's share of a link.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtualLane(pub u8);

impl VirtualLane {
    /// The lane of SMPs. Data that is mapped to it is dropped.
    pub const MANAGEMENT: Self = Self(15);
}

/// The lane of each of the 16 service levels.
pub type SlToVl = [VirtualLane; 16];

/// An entry of an arbitration table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneShare {
    pub lane: VirtualLane,
    /// How many units of 64 bytes the lane may send in its turn.
    pub weight: u8,
}

/// The settings of one kind of port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortQos {
    /// The most data lanes to use, 1 to 15.
    pub max_lanes: u8,
    /// How much the high table may send before the low one has a turn; 255 for no limit.
    pub high_limit: u8,
    pub high: Vec<LaneShare>,
    pub low: Vec<LaneShare>,
    pub sl_to_vl: SlToVl,
}

impl Default for PortQos {
    /// A lane for each service level, all with the same weight: the defaults in opensm(8).
    fn default() -> Self {
        let table = |served: fn(u8) -> bool| {
            let share = |n| LaneShare { lane: VirtualLane(n), weight: 4 * u8::from(served(n)) };
            (0..15).map(share).collect()
        };
        Self {
            max_lanes: 15,
            high_limit: 0,
            high: table(|lane| lane == 0),
            low: table(|lane| lane != 0),
            sl_to_vl: std::array::from_fn(|sl| VirtualLane(if sl < 15 { sl as u8 } else { 7 })),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Qos {
    pub adapter: PortQos,
    pub switch: PortQos,
    /// An enhanced management port.
    pub switch_port_0: PortQos,
    pub router: PortQos,
}

//! What a node stores, and what that is at power-on.

use std::collections::BTreeMap;
use std::time::Duration;

use railsight_model::ib::{Counter, LinkRate, LinkSpeed, LinkWidth, Mtu, Node, PortNumber};
use railsight_model::ib::{SlToVl, Table};
use railsight_model::{Lid, Pkey};
use railsight_wire::mad::{ArbitrationBlock, Capabilities, Mad, MulticastBlock, PhysicalState};
use railsight_wire::mad::{PortInfo, PortState, SwitchInfo, TrapNumber};

use super::Performance;
use crate::dice::Dice;

/// How one model of device differs from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// How many SMPs can wait for its agent. Any more are dropped.
    pub vl15_depth: usize,
    /// The size of the P_Key table of an adapter's port or a management port.
    pub partition_cap: u16,
    /// The size of the P_Key tables of a switch's other ports. With none, it enforces nothing.
    pub enforcement_cap: u16,
    pub linear_cap: u16,
    pub multicast_cap: u16,
    pub optimised_sl_to_vl: bool,
    /// Makes it NVIDIA's, with adaptive routing on or off.
    pub adaptive_routing: Option<bool>,
    pub performance: Performance,
}

impl Default for Features {
    fn default() -> Self {
        Self {
            vl15_depth: 4,
            partition_cap: 128,
            enforcement_cap: 32,
            linear_cap: Lid::FIRST_MULTICAST.0,
            multicast_cap: 1024,
            optimised_sl_to_vl: false,
            adaptive_routing: None,
            performance: Performance::Extended,
        }
    }
}

pub(super) struct Device {
    pub(super) features: Features,
    pub(super) is_powered: bool,
    pub(super) is_deaf: bool,
    /// When its agent will have served the SMPs that wait.
    pub(super) busy_until: Duration,
    /// By number.
    pub(super) ports: Vec<Registers>,
    /// Only the fields that can be written.
    pub(super) switch: SwitchInfo,
    /// As much of the memory as has been looked at.
    pub(super) linear: Table,
    /// By block and position.
    pub(super) multicast: BTreeMap<(usize, usize), MulticastBlock>,
}

impl Device {
    pub(super) fn new(node: &Node) -> Self {
        let port = |number| Registers::new(node, PortNumber(number));
        Self {
            features: Features::default(),
            is_powered: true,
            is_deaf: false,
            busy_until: Duration::ZERO,
            ports: (0..=node.port_count()).map(port).collect(),
            switch: SwitchInfo::default(),
            linear: Table::default(),
            multicast: BTreeMap::new(),
        }
    }

    /// Forgets all but what it is capable of.
    pub(super) fn reset(&mut self, node: &Node) {
        let old = std::mem::replace(self, Self::new(node));
        self.features = old.features;
        for (port, old) in self.ports.iter_mut().zip(old.ports) {
            port.info.set_mtu_cap(old.info.mtu_cap()).set_vl_cap(old.info.vl_cap());
        }
    }

    /// Makes the linear table reach `top`. What has never been written is garbage.
    pub(super) fn uncover(&mut self, top: Lid, dice: &mut Dice) {
        let known = self.linear.entries().len();
        self.linear.grow_to(top);
        let fresh = &mut self.linear.entries_mut()[known..];
        fresh.fill_with(|| dice.below(self.ports.len()) as u8);
    }
}

pub(super) struct Registers {
    pub(super) info: PortInfo,
    /// The rest of the table is empty.
    pub(super) pkeys: Vec<Pkey>,
    /// For packets that leave here, by the port at which they came in. The rest map all to lane 0.
    pub(super) sl_to_vl: Vec<SlToVl>,
    /// The low table, then the high one.
    pub(super) arbitration: [ArbitrationBlock; 2],
    /// When the M_Key stops being protected, unless its owner shows up.
    pub(super) lease_end: Option<Duration>,
    /// Not yet repressed.
    pub(super) traps: BTreeMap<TrapNumber, Mad>,
    /// The rest are zero.
    pub(super) counters: BTreeMap<Counter, u64>,
}

impl Registers {
    /// Entries in each arbitration table.
    pub(super) const ARBITRATION_CAP: u8 = 8;
    const EIGHT_LANES: u8 = 4;

    fn new(node: &Node, number: PortNumber) -> Self {
        let mut info = PortInfo::default();
        info.set_state(PortState::DOWN).set_physical_state(PhysicalState::POLLING);
        info.set_link_down_default(PhysicalState::POLLING.0);
        info.set_mtu_cap(Mtu::LARGEST.code()).set_neighbour_mtu(Mtu::SMALLEST.code());
        info.set_vl_cap(Self::EIGHT_LANES).set_operational_vls(1);
        info.set_arbitration_low_cap(Self::ARBITRATION_CAP);
        info.set_arbitration_high_cap(Self::ARBITRATION_CAP);
        show_rate(&mut info, node.port(number).and_then(|port| port.rate));
        // It can do no better than the rate that it has at first.
        let up_to = |bit: u8| (bit << 1).saturating_sub(1);
        let (widths, speeds) = (info.width_active() | 1, up_to(info.speed_active()));
        let extended = up_to(info.extended_speed_active());
        info.set_widths_supported(widths).set_widths_enabled(widths);
        info.set_speeds_supported(speeds).set_speeds_enabled(speeds);
        info.set_extended_speeds_supported(extended).set_extended_speeds_enabled(extended);

        let is_management = number == PortNumber::MANAGEMENT;
        if is_management || !node.is_switch() {
            let own = if is_management {
                Capabilities::MULTICAST_TOP
            } else {
                Capabilities::CLIENT_REREGISTER
            };
            let all = [
                Capabilities::SL_MAPPING,
                Capabilities::EXTENDED_SPEEDS,
                Capabilities::SECOND_MASK,
                own,
            ];
            info.set_capabilities(Capabilities(all.iter().fold(0, |mask, one| mask | one.0)));
            // The speeds from XDR on.
            info.set_second_capabilities(0b11 << 11).set_subnet_prefix(0xfe80 << 48);
        }
        if is_management {
            let state =
                if node.enhanced_port_0 { PortState::INITIALIZE } else { PortState::ACTIVE };
            info.set_state(state).set_physical_state(PhysicalState::LINK_UP);
        }
        Self {
            info,
            pkeys: vec![Pkey::DEFAULT.full()],
            sl_to_vl: Vec::new(),
            arbitration: [[0; 64].into(); 2],
            lease_end: None,
            traps: BTreeMap::new(),
            counters: BTreeMap::new(),
        }
    }

    pub(super) fn pkey(&self, index: usize) -> Pkey {
        self.pkeys.get(index).copied().unwrap_or(Pkey(0))
    }

    pub(super) fn lanes_from(&self, input: PortNumber) -> SlToVl {
        self.sl_to_vl.get(input.index()).copied().unwrap_or_default()
    }

    pub(super) fn answers_to(&self, lid: Lid) -> bool {
        self.info.lids().is_some_and(|lids| lids.contains(lid))
    }
}

/// A link whose rate is not given is 4xHDR.
pub(super) fn show_rate(info: &mut PortInfo, rate: Option<LinkRate>) {
    let rate = rate.unwrap_or(LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Hdr });
    info.set_width_active(match rate.width {
        LinkWidth::X1 => 1,
        LinkWidth::X4 => 2,
        LinkWidth::X8 => 4,
        LinkWidth::X12 => 8,
        LinkWidth::X2 => 16,
    });
    let (speed, extended, second) = match rate.speed {
        LinkSpeed::Sdr => (1, 0, 0),
        LinkSpeed::Ddr => (2, 0, 0),
        LinkSpeed::Qdr | LinkSpeed::Fdr10 => (4, 0, 0),
        LinkSpeed::Fdr => (4, 1, 0),
        LinkSpeed::Edr => (4, 2, 0),
        LinkSpeed::Hdr => (4, 4, 0),
        LinkSpeed::Ndr => (4, 8, 0),
        LinkSpeed::Xdr => (4, 8, 1 << 5),
    };
    info.set_speed_active(speed).set_extended_speed_active(extended);
    info.set_second_extended_speeds(second);
}

//! What a Set of PortInfo may change (IBA 14.2.5.6). One that is refused changes nothing.

use railsight_model::Lid;
use railsight_model::ib::{PortId, PortNumber};
use railsight_wire::mad::{Capabilities, PhysicalState, PortInfo, PortState};

use super::Hardware;
use super::world::World;

const SLEEP: PhysicalState = PhysicalState(1);

impl World {
    /// `None` if a value is invalid.
    pub(super) fn set_port_info(
        &mut self,
        port: PortId,
        set: &PortInfo,
        modifier: u32,
    ) -> Option<()> {
        let hardware = &mut self.hardware;
        let mut info = hardware.port_info(port);
        if hardware.is_end_port(port) {
            set_addresses(&mut info, set, hardware.is_base_port_0(port))?;
        } else {
            let can_enforce = hardware.pkey_cap(port) > 0;
            info.set_enforces_inbound(can_enforce && set.enforces_inbound());
            info.set_enforces_outbound(can_enforce && set.enforces_outbound());
            info.set_vl_stall_count(set.vl_stall_count());
            info.set_head_of_queue_lifetime(set.head_of_queue_lifetime());
        }
        let mut retrains = false;
        if !hardware.is_base_port_0(port) {
            set_link(&mut info, set, modifier & PortInfo::KNOWS_EXTENDED_SPEEDS != 0)?;
            retrains = hardware.set_states(port, &mut info, set)?;
        }
        hardware.devices[port].info = info;
        if set.client_reregister() && info.capabilities().has(Capabilities::CLIENT_REREGISTER) {
            *self.counts.reregistrations.entry(port).or_default() += 1;
        }
        if retrains {
            self.retrain(port);
        }
        Some(())
    }
}

impl Hardware {
    /// Returns whether the link must train again.
    fn set_states(&self, port: PortId, info: &mut PortInfo, set: &PortInfo) -> Option<bool> {
        let has_cable = port.number != PortNumber::MANAGEMENT;
        let far_is_ready =
            self.neighbour(port).is_none_or(|far| self.port_info(far).state() >= PortState::ARMED);
        match (info.state(), set.state(), set.physical_state()) {
            (_, PortState::UNCHANGED, PhysicalState::UNCHANGED) => {}
            (PortState::INITIALIZE, PortState::ARMED, PhysicalState::UNCHANGED) => {
                info.set_state(PortState::ARMED);
            }
            (PortState::ARMED, PortState::ACTIVE, PhysicalState::UNCHANGED) if far_is_ready => {
                info.set_state(PortState::ACTIVE);
            }
            (_, PortState::DOWN, PhysicalState::UNCHANGED) if has_cable => return Some(true),
            (_, PortState::DOWN, PhysicalState::UNCHANGED) => {
                info.set_state(PortState::INITIALIZE);
            }
            (
                _,
                PortState::UNCHANGED | PortState::DOWN,
                wanted @ (SLEEP | PhysicalState::POLLING | PhysicalState::DISABLED),
            ) if has_cable => {
                info.set_physical_state(wanted);
                return Some(true);
            }
            _ => return None,
        }
        Some(false)
    }
}

/// The fields of a port that has LIDs.
fn set_addresses(info: &mut PortInfo, set: &PortInfo, is_base_port_0: bool) -> Option<()> {
    let stays_unset = |old, new| old == Lid(0) && new == Lid(0);
    let is_valid = (set.lids().is_some() || stays_unset(info.lid(), set.lid()))
        && (set.master_lid().is_unicast() || stays_unset(info.master_lid(), set.master_lid()))
        && (set.lmc() == 0 || !is_base_port_0);
    info.set_lid(set.lid()).set_lmc(set.lmc()).set_subnet_prefix(set.subnet_prefix());
    info.set_master_lid(set.master_lid()).set_master_sl(set.master_sl());
    info.set_m_key(set.m_key()).set_m_key_protection(set.m_key_protection());
    info.set_m_key_lease_period(set.m_key_lease_period()).set_subnet_timeout(set.subnet_timeout());
    if set.m_key_violations() == 0 {
        info.set_m_key_violations(0);
    }
    is_valid.then_some(())
}

/// The fields of a port that has a link.
fn set_link(info: &mut PortInfo, set: &PortInfo, knows_extended_speeds: bool) -> Option<()> {
    let old = *info;
    info.set_widths_enabled(enabled(
        set.widths_enabled(),
        old.widths_enabled(),
        old.widths_supported(),
        255,
    )?);
    info.set_speeds_enabled(enabled(
        set.speeds_enabled(),
        old.speeds_enabled(),
        old.speeds_supported(),
        15,
    )?);
    if knows_extended_speeds {
        const NONE: u8 = 30;
        info.set_extended_speeds_enabled(match set.extended_speeds_enabled() {
            NONE => 0,
            wanted => {
                enabled(wanted, old.extended_speeds_enabled(), old.extended_speeds_supported(), 31)?
            }
        });
    }
    let up_to = |wanted, old, most| match wanted {
        0 => Some(old),
        _ => (wanted <= most).then_some(wanted),
    };
    info.set_link_down_default(up_to(set.link_down_default(), old.link_down_default(), 2)?);
    info.set_operational_vls(up_to(set.operational_vls(), old.operational_vls(), old.vl_cap())?);
    info.set_neighbour_mtu(set.neighbour_mtu()).set_vl_high_limit(set.vl_high_limit());
    info.set_local_phy_errors(set.local_phy_errors()).set_overrun_errors(set.overrun_errors());
    (1..=old.mtu_cap()).contains(&set.neighbour_mtu()).then_some(())
}

/// A mask of widths or speeds, in which `all` stands for those that are supported.
fn enabled(wanted: u8, old: u8, supported: u8, all: u8) -> Option<u8> {
    match wanted {
        0 => Some(old),
        _ if wanted == all => Some(supported),
        _ => (wanted & !supported == 0).then_some(wanted),
    }
}

//! PortInfo: addresses, keys, link parameters, and the steps from Initialize to Active.

use std::io;

use railsight_model::Lid;
use railsight_model::ib::{PortId, SmSettings};
use railsight_wire::mad::{Attribute, AttributeId, Capabilities, PortInfo, PortState};
use rustc_hash::FxHashMap;

use crate::Subnet;
use crate::exchange::Exchange;
use crate::smp::{Fault, Smp};

/// Whether `port` goes through Armed and Active. A basic management port does not.
fn has_states(subnet: &Subnet, port: PortId) -> bool {
    port.number.0 != 0 || subnet.topology[port.node].enhanced_port_0
}

pub(super) fn is_active(subnet: &Subnet, port: PortId) -> bool {
    !has_states(subnet, port) || subnet[port].info.state() >= PortState::ACTIVE
}

/// What to write to `port` to have it set up and at least armed.
fn wanted(subnet: &Subnet, settings: &SmSettings, port: PortId) -> PortInfo {
    let present = &subnet[port].info;
    let mut info = present.unchanged();
    if let Some(lids) = subnet.topology[port].lids {
        let master = subnet.topology[subnet.local].lids.map_or(Lid(0), |lids| lids.base());
        info.set_lid(lids.base()).set_lmc(lids.lmc().get());
        info.set_master_lid(master).set_master_sl(settings.sm_sl);
        info.set_subnet_prefix(settings.subnet_prefix).set_subnet_timeout(settings.subnet_timeout);
        info.set_m_key(settings.m_key).set_m_key_lease_period(settings.m_key_lease_period);
        info.set_m_key_protection(settings.m_key_protection_level);
        // Our administrator knows nothing yet of the groups and services that this port had.
        // A port without the capability ignores the bit.
        info.set_client_reregister(settings.client_reregister && has_states(subnet, port));
    }
    if !has_states(subnet, port) {
        return info;
    }
    let far = subnet.topology[port].peer().unwrap_or(port);
    if present.state() == PortState::INITIALIZE {
        // Neither can change under a link that carries data.
        info.set_neighbour_mtu(present.largest_mtu().min(subnet[far].info.largest_mtu()).code());
        info.set_operational_vls(agreed_vls(subnet, settings, port, far));
        info.set_state(PortState::ARMED);
    }
    info.set_local_phy_errors(settings.local_phy_errors_threshold);
    info.set_overrun_errors(settings.overrun_errors_threshold);
    if let Some(qos) = subnet.qos(settings, port) {
        info.set_vl_high_limit(qos.high_limit);
    }
    if !subnet.is_end_port(port) {
        let (switch, faces_host) =
            (&subnet[port.node].switch, !subnet.topology[far.node].is_switch());
        let (lifetime, stalls) = match faces_host {
            true => (settings.leaf_head_of_queue_lifetime, settings.leaf_vl_stall_count),
            false => (settings.head_of_queue_lifetime, settings.vl_stall_count),
        };
        info.set_head_of_queue_lifetime(lifetime).set_vl_stall_count(stalls);
        let enforces = faces_host && switch.enforcement_cap() > 0;
        info.set_enforces_inbound(
            enforces && settings.enforce_inbound && switch.can_enforce_inbound(),
        );
        info.set_enforces_outbound(
            enforces && settings.enforce_outbound && switch.can_enforce_outbound(),
        );
    }
    info
}

/// The most lanes that both ends and the settings allow, coded as PortInfo has it.
fn agreed_vls(subnet: &Subnet, settings: &SmSettings, near: PortId, far: PortId) -> u8 {
    if subnet[far].info.state() > PortState::INITIALIZE {
        return subnet[far].info.operational_vls().min(subnet[near].info.vl_cap());
    }
    let allows = |port: PortId, code: u8| {
        let most = subnet.qos(settings, port).map_or(u8::MAX, |qos| qos.max_lanes);
        code <= subnet[port].info.vl_cap() && PortInfo::lanes(code) <= most
    };
    (1..=settings.max_op_vls).rfind(|&code| allows(near, code) && allows(far, code)).unwrap_or(1)
}

/// Sets up and arms the ports that have their P_Keys.
pub(super) fn arm(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    ports: &[PortId],
) -> io::Result<Vec<Fault>> {
    let contents = |subnet: &Subnet, port| wanted(subnet, settings, port);
    let difference = |subnet: &Subnet, port: PortId| -> Attribute {
        let (wanted, present) = (contents(subnet, port), subnet[port].info.unchanged());
        std::array::from_fn(|index| wanted.0[index] ^ present.0[index])
    };
    let is_due = |&port: &PortId| subnet[port].done.pkeys && !subnet[port].done.port_info;
    let mut due: Vec<_> = ports.iter().copied().filter(is_due).collect();
    due.sort_unstable();
    // A switch may acknowledge a field that it does not have, and then seems to need it for ever.
    // One port of each goes first, and shows which differences no Set will remove.
    let mut faults = Vec::new();
    let mut incurable = FxHashMap::default();
    for is_trial in [true, false] {
        due.retain(|&port| {
            let known =
                incurable.get(&port.node).filter(|_| port.number.0 != 0).unwrap_or(&[0; 64]);
            let is_right =
                difference(subnet, port).iter().zip(known).all(|(bits, known)| bits & !known == 0);
            subnet[port].done.port_info |= is_right;
            !subnet[port].done.port_info
        });
        let trials = due.chunk_by(|a, b| a.node == b.node).filter(|ports| ports.len() > 2);
        let batch = if is_trial { trials.map(|ports| ports[1]).collect() } else { due.clone() };
        faults = set(exchange, subnet, &batch, contents)?;
        let tried = batch.iter().filter(|&&port| is_trial && subnet[port].done.port_info);
        incurable.extend(tried.map(|&port| (port.node, difference(subnet, port))));
    }
    Ok(faults)
}

/// Activates the ports that are ready at both ends of their link.
pub(super) fn activate(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    ports: &[PortId],
) -> io::Result<Vec<Fault>> {
    let is_ready = |port: PortId| subnet[port].done.port_info && subnet[port].done.qos;
    let is_due = |&port: &PortId| {
        !is_active(subnet, port)
            && is_ready(port)
            && subnet.topology[port].peer().is_none_or(is_ready)
    };
    let due: Vec<_> = ports.iter().copied().filter(is_due).collect();
    set(exchange, subnet, &due, |subnet, port| {
        *wanted(subnet, settings, port).set_client_reregister(false).set_state(PortState::ACTIVE)
    })
}

fn set(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    ports: &[PortId],
    contents: impl Fn(&Subnet, PortId) -> PortInfo,
) -> io::Result<Vec<Fault>> {
    let request = |subnet: &Subnet, port: PortId, (): &()| {
        let is_fast = subnet.end_info(port).capabilities().has(Capabilities::EXTENDED_SPEEDS);
        let flag = if is_fast { PortInfo::KNOWS_EXTENDED_SPEEDS } else { 0 };
        Smp::set(AttributeId::PORT_INFO, flag | u32::from(port.number.0), contents(subnet, port).0)
    };
    let mut faults = exchange.each(
        subnet,
        ports.iter().map(|&port| (port, ())),
        request,
        |subnet, port, (), reply| {
            // The reply need not show the new state yet. If the link has just fallen, a trap will say so.
            let state = contents(subnet, port).state().max(subnet[port].info.state());
            subnet[port].info = *PortInfo(reply).set_state(state);
            subnet[port].done.port_info = true;
            None
        },
    )?;
    // A step that was taken, but whose reply was lost, is refused when it is repeated.
    let refused = faults.iter().filter(|fault| fault.refusal.is_some());
    let doubts: Vec<_> =
        refused.map(|fault| (fault.port, contents(subnet, fault.port).state())).collect();
    let mut taken = Vec::new();
    exchange.each(
        subnet,
        doubts,
        |_, port, _| Smp::port_info(port),
        |subnet, port, asked, reply| {
            if asked != PortState::UNCHANGED && PortInfo(reply).state() >= asked {
                (subnet[port].info, subnet[port].done.port_info) = (PortInfo(reply), true);
                taken.push(port);
            }
            None
        },
    )?;
    taken.sort_unstable();
    faults.retain(|fault| taken.binary_search(&fault.port).is_err());
    Ok(faults)
}

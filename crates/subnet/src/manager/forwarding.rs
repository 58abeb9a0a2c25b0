//! Reads and writes linear forwarding tables.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber, SmSettings, Table};
use railsight_routing::{Router, Write};
use railsight_wire::mad::{AttributeId, PortState, SwitchInfo};

use crate::Subnet;
use crate::exchange::Exchange;
use crate::read::{self, top};
use crate::smp::{Fault, Smp};

fn management(switch: NodeId) -> PortId {
    switch.port(PortNumber::MANAGEMENT)
}

/// Takes the tables of those `switches` out of force that have no active link. Such a switch has
/// restarted, and whatever it seems to hold must not meet traffic.
pub(super) fn void_idle(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    switches: &BTreeSet<NodeId>,
) -> io::Result<Vec<Fault>> {
    let is_idle = |&&switch: &&NodeId| {
        subnet.ports_of(switch).skip(1).all(|port| subnet[port].info.state() < PortState::ACTIVE)
    };
    let idle =
        switches.iter().filter(is_idle).filter(|&&switch| top(&subnet[switch].switch).is_some());
    let voided = |&switch: &NodeId| {
        (
            management(switch),
            *subnet[switch].switch.clone().set_linear_top(Lid(0)).set_port_state_changed(false),
        )
    };
    let steps = idle.map(voided).collect();
    set_switch_info(exchange, subnet, steps)
}

/// Tells `router` what the switches in `unknown` hold, and removes those that answered.
pub(super) fn read(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    router: &mut Router,
    unknown: &mut BTreeSet<NodeId>,
) -> io::Result<Vec<Fault>> {
    let (tables, faults) = read::tables(exchange, subnet, unknown.iter().copied())?;
    *unknown = faults.iter().map(|fault| fault.port.node).collect();
    for (switch, table) in tables {
        if table != *router.tables().of(switch) {
            router.found(switch, table);
        }
    }
    Ok(faults)
}

/// Writes wave after wave. On a fault it stops, and adds the switches that are left behind to `unknown`.
pub(super) fn write(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    waves: &[Vec<Write>],
    unknown: &mut BTreeSet<NodeId>,
) -> io::Result<Vec<Fault>> {
    // Above its top a table holds anything, so the top rises only once those blocks are written.
    let mut held_back = BTreeMap::new();
    for (number, wave) in waves.iter().enumerate() {
        let is_above = |write: &&Write| {
            let last = (usize::from(write.block) + 1) * Table::BLOCK_LIDS - 1;
            top(&subnet[write.switch].switch).is_none_or(|top| top.index() < last)
        };
        held_back.extend(wave.iter().filter(is_above).map(|write| (write.switch, number)));
    }
    for number in 0..waves.len().max(1) {
        let mut faults = exchange.each(
            subnet,
            waves.get(number).into_iter().flatten().map(|write| (management(write.switch), write)),
            |_, _, write| Smp::set(AttributeId::LINEAR_FORWARDING, write.block.into(), write.ports),
            |_, _, _, _| None,
        )?;
        if faults.is_empty() {
            held_back.retain(|_, last_wave| *last_wave > number);
            faults = set_switches(exchange, subnet, settings, |switch| {
                !held_back.contains_key(&switch)
            })?;
        }
        if !faults.is_empty() {
            unknown.extend(faults.iter().map(|fault| fault.port.node));
            unknown.extend(waves.iter().skip(number + 1).flatten().map(|write| write.switch));
            // Blocks above the top cannot be read back, so those that were written are written again.
            let needed = subnet.topology.top_lid();
            let behind =
                subnet.switches().filter(|switch| top(&subnet[switch.node].switch) < Some(needed));
            unknown.extend(behind.map(|switch| switch.node));
            return Ok(faults);
        }
    }
    Ok(Vec::new())
}

/// Sets the lifetime and the top of the table, where they differ.
fn set_switches(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    is_ready: impl Fn(NodeId) -> bool,
) -> io::Result<Vec<Fault>> {
    let needed = subnet.topology.top_lid();
    let difference = |switch: PortId| {
        let present = *subnet[switch.node].switch.clone().set_port_state_changed(false);
        let mut wanted = present;
        // The top never falls: a port that is away keeps its routes.
        wanted.set_linear_top(needed.max(top(&present).unwrap_or(needed)));
        wanted.set_lifetime(settings.switch_lifetime);
        (wanted != present).then_some((switch, wanted))
    };
    let steps: Vec<_> =
        subnet.switches().filter(|switch| is_ready(switch.node)).filter_map(difference).collect();
    set_switch_info(exchange, subnet, steps)
}

pub(super) fn set_switch_info(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    steps: Vec<(PortId, SwitchInfo)>,
) -> io::Result<Vec<Fault>> {
    exchange.each(
        subnet,
        steps,
        |_, _, info| Smp::set(AttributeId::SWITCH_INFO, 0, info.0),
        |subnet, switch, _, reply| {
            subnet[switch.node].switch = SwitchInfo(reply);
            None
        },
    )
}

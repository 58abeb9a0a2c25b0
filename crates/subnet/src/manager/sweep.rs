//! The light sweep: one SMP asks each switch whether any of its links has changed.

use std::collections::BTreeSet;
use std::io;

use railsight_model::ib::PortId;
use railsight_wire::mad::{AttributeId, PortState, SwitchInfo};

use crate::Subnet;
use crate::discovery::{Changes, Step, explore};
use crate::exchange::Exchange;
use crate::smp::Smp;

/// Reads the ports of the switches that report a change, and follows whatever is new.
///
/// `follows_discovery` spares the ports that are about to be set up, which will show any change.
pub(super) fn light(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    changes: &mut Changes,
    follows_discovery: bool,
) -> io::Result<()> {
    explore(exchange, subnet, changes, vec![(subnet.local, Step::Port)])?;
    let mut asked = BTreeSet::new();
    // Nearest first: a lost link is seen from this side before any SMP is sent across it.
    while let Some(level) = nearest(subnet, |switch| !asked.contains(&switch)) {
        asked.extend(level.iter().copied());
        let changed = ask(exchange, subnet, changes, &level)?;
        changes.stirred.extend(changed.iter().map(|switch| switch.node));
        let ports = changed.iter().flat_map(|switch| subnet.ports_of(switch.node));
        let is_spared =
            |port: PortId| follows_discovery && subnet[port].info.state() == PortState::INITIALIZE;
        let steps = ports.filter(|&port| !is_spared(port)).map(|port| (port, Step::Port)).collect();
        explore(exchange, subnet, changes, steps)?;
    }
    Ok(())
}

fn nearest(subnet: &Subnet, is_wanted: impl Fn(PortId) -> bool) -> Option<Vec<PortId>> {
    let wanted = || subnet.switches().filter(|&switch| is_wanted(switch));
    let hops = |switch| subnet.route_to(switch).map(|route| route.hops());
    let fewest = wanted().map(hops).min()?;
    Some(wanted().filter(|&switch| hops(switch) == fewest).collect())
}

/// Returns the switches that report a change. Their flag is cleared before their ports are read, so
/// that no later change is missed.
fn ask(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    changes: &mut Changes,
    switches: &[PortId],
) -> io::Result<Vec<PortId>> {
    let mut changed = Vec::new();
    let faults = exchange.each(
        subnet,
        switches.iter().map(|&switch| (switch, None)),
        |_, _, clearing: &Option<SwitchInfo>| match clearing {
            Some(info) => Smp::set(AttributeId::SWITCH_INFO, 0, info.0),
            None => Smp::get(AttributeId::SWITCH_INFO, 0),
        },
        |subnet, switch, clearing, reply| {
            let (device, info) = (&mut subnet[switch.node], SwitchInfo(reply));
            (device.switch, device.is_mute) = (info, false);
            let is_news = clearing.is_none() && info.port_state_changed();
            changed.extend(is_news.then_some(switch));
            is_news.then_some(Some(info))
        },
    )?;
    if !faults.is_empty() {
        faults.iter().for_each(|fault| subnet[fault.port.node].is_mute = fault.refusal.is_none());
        subnet.retrace();
        changes.faults.extend(faults);
    }
    Ok(changed)
}

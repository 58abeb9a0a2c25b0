//! The events that lie between two inventories of a host.

use std::collections::BTreeSet;

use jiff::Timestamp;
use railsight_model::{Event, EventKind, Inventory, LinkState, Nic, NodeName, text};

use crate::history::downs_between;

/// `same_run`: both came from one run of the agent, so their counters can be compared.
pub fn inventory_events(
    node: &NodeName,
    before: &Inventory,
    after: &Inventory,
    same_run: bool,
    at: Timestamp,
) -> Vec<Event> {
    let mut events = Vec::new();
    for nic in after.nics.iter().filter(|nic| nic.network.is_some()) {
        let changes = match before.nic(&nic.name) {
            Some(old) => link_changes(old, nic, same_run)
                .into_iter()
                .chain(attribute_changes(old, nic))
                .collect(),
            None => vec![(EventKind::NicAdded, format!("appeared ({})", nic.technology().title()))],
        };
        let event =
            |(kind, what)| Event::on_host(at, kind, node, format!("{node} {} {what}", nic.label()));
        events.extend(changes.into_iter().map(event));
    }
    events
}

fn link_changes(old: &Nic, new: &Nic, same_run: bool) -> Option<(EventKind, String)> {
    let downs = if same_run { downs_between(old, new) } else { 0 };
    Some(match (old.state, new.state) {
        (LinkState::Missing, LinkState::Missing) => return None,
        (_, LinkState::Missing) => (EventKind::NicRemoved, "disappeared".into()),
        (LinkState::Missing, state) => (EventKind::NicAdded, format!("is back, and {state}")),
        (LinkState::Up, LinkState::Up) if downs > 0 => (
            EventKind::LinkDown,
            format!("went down and came back, {}", text::count(downs, "time")),
        ),
        (old, new) if old == new => return None,
        (_, LinkState::Up) => (EventKind::LinkUp, "came up".into()),
        (LinkState::Up, _) => (EventKind::LinkDown, "went down".into()),
        _ => return None,
    })
}

fn attribute_changes<'a>(
    old: &'a Nic,
    new: &'a Nic,
) -> impl Iterator<Item = (EventKind, String)> + 'a {
    type Describe = fn(&Nic) -> Option<String>;
    let attributes: [(EventKind, &str, Describe); 5] = [
        (EventKind::RateChanged, "rate", |nic| Some(format!("{} Gb/s", nic.rate_gbit_per_s?))),
        (EventKind::MtuChanged, "MTU", |nic| Some(nic.mtu_bytes?.to_string())),
        (EventKind::FirmwareChanged, "firmware", |nic| nic.rdma.as_ref()?.firmware.clone()),
        (EventKind::AddressChanged, "address", |nic| {
            let routable: BTreeSet<_> =
                nic.addresses.iter().filter(|a| !a.is_link_local()).map(|a| a.ip).collect();
            Some(if routable.is_empty() { "none".into() } else { text::list(routable) })
        }),
        (EventKind::CablingChanged, "neighbour", |nic| {
            let ports = nic
                .neighbours
                .iter()
                .map(|n| format!("{} port {}", n.switch.as_ref().unwrap_or(&n.chassis_id), n.port));
            Some(text::list(ports)).filter(|ports| !ports.is_empty())
        }),
    ];
    attributes.into_iter().filter_map(move |(kind, name, describe)| {
        let (was, is) = (describe(old)?, describe(new)?);
        (was != is).then(|| (kind, format!("changed its {name} from {was} to {is}")))
    })
}

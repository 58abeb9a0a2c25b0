//! Takes switches and cables away on paper, and mends the routes as `railsight sm` would.

mod removal;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use railsight_model::Lid;
use railsight_model::ib::{LidRange, Lmc, PortId, PortNumber, Tables, Topology};
use railsight_routing::{Options, RouteError, Router, verify};
use serde::Serialize;

use super::routes::hop;
use super::wording::grouped;
use super::{identity, names};
pub use removal::{Removal, RemovalError};

#[derive(Debug, Serialize)]
pub struct Outcome {
    /// The hosts' ports that are no longer joined to the largest part of the subnet.
    pub cut_off: Vec<String>,
    /// Otherwise `before` is that of our own routes.
    pub from_real_tables: bool,
    pub before: Routes,
    pub after: Routes,
    /// Table entries that had a route and get another.
    pub routes_moved: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Routes {
    /// Ordered pairs of adapters' ports that are cabled to a switch.
    pub pairs: u64,
    pub unreachable_pairs: u64,
    /// The most pairs that one direction of a link between switches carries.
    pub worst_link_load: u32,
    pub worst_link: Option<String>,
    /// The links of one loop.
    pub credit_loop: Option<Vec<String>>,
}

/// Starts from `tables`, or failing those from our own routes.
pub fn what_if(
    topology: &Topology,
    tables: Option<&Tables>,
    removals: &[Removal],
) -> Result<Outcome, RouteError> {
    let (mut topology, mut router) = (topology.clone(), Router::new(Options::default()));
    let mut warnings = Vec::new();
    // No manager has run on a subnet without LIDs, so its tables are empty.
    let tables = tables.filter(|_| topology.addressed().next().is_some());
    if let Some(tables) = tables {
        topology.switches().for_each(|(id, _)| router.found(id, tables.of(id).clone()));
    } else {
        warnings.extend(number(&mut topology));
        router.update(&topology)?;
    }
    let (before, joined) = (judge(&topology, router.tables())?, largest_part(&topology));
    removals.iter().for_each(|&removal| remove(&mut topology, removal));
    let update = router.update(&topology)?;
    warnings.extend(update.warnings.into_iter().chain(update.notes));
    let still_joined = largest_part(&topology);
    let mut cut_off: Vec<_> =
        joined.difference(&still_joined).map(|&port| topology.port_name(port)).collect();
    cut_off.sort();
    let after = judge(&topology, router.tables())?;
    Ok(Outcome {
        cut_off,
        from_real_tables: tables.is_some(),
        before,
        after,
        routes_moved: update.moved,
        warnings,
    })
}

/// Gives out new LIDs, unless every port has its own. Warns if there are too few.
fn number(topology: &mut Topology) -> Option<String> {
    let ports = identity::end_ports(topology);
    let all_have = ports.iter().all(|&port| topology[port].lids.is_some());
    if all_have && identity::shared_lids(topology).is_empty() {
        return None;
    }
    let holders: Vec<_> = topology.addressed().map(|(port, _)| port).collect();
    holders.into_iter().for_each(|port| topology[port].lids = None);
    let most = Lid::LAST_UNICAST;
    for (&port, lid) in ports.iter().zip(1..=most.0) {
        topology[port].lids = LidRange::new(Lid(lid), Lmc::ZERO);
    }
    (ports.len() > most.index())
        .then(|| format!("Only {most} of the {} ports can have a LID and routes.", ports.len()))
}

fn remove(topology: &mut Topology, removal: Removal) {
    let ports = match removal {
        Removal::Cable(port) => vec![port],
        Removal::Switch(switch) => {
            topology[switch.port(PortNumber::MANAGEMENT)].lids = None;
            topology[switch].cables().map(|(number, _)| switch.port(number)).collect()
        }
    };
    for port in ports {
        if let Some(far) = topology.disconnect(port) {
            topology[far].lids = None;
        }
    }
}

/// The hosts' ports on the connected switches that have most of them. Adapters forward nothing.
fn largest_part(topology: &Topology) -> BTreeSet<PortId> {
    let (mut seen, mut hosts) = (vec![false; topology.node_count()], Vec::new());
    for (first, _) in topology.switches() {
        let mut pending = vec![first];
        while let Some(switch) = pending.pop() {
            if std::mem::replace(&mut seen[switch.index()], true) {
                continue;
            }
            for (_, far) in topology[switch].cables() {
                match &topology[far.node] {
                    node if node.is_switch() => pending.push(far.node),
                    node if names::is_aggregation_node(node) => {}
                    _ => hosts.push((first, far)),
                }
            }
        }
    }
    let largest = grouped(hosts).into_values().min_by_key(|ports| Reverse(ports.len()));
    largest.into_iter().flatten().collect()
}

fn judge(topology: &Topology, tables: &Tables) -> Result<Routes, RouteError> {
    let verified = verify(topology, tables)?;
    let worst = verified.routes_per_link.iter().min_by_key(|&&(_, routes)| Reverse(routes));
    let hops = |ports: Vec<PortId>| ports.into_iter().map(|port| hop(topology, port)).collect();
    Ok(Routes {
        pairs: verified.pairs,
        unreachable_pairs: verified.unreachable_pairs,
        worst_link_load: worst.map_or(0, |&(_, routes)| routes),
        worst_link: worst.map(|&(port, _)| hop(topology, port)),
        credit_loop: verified.credit_loop.map(hops),
    })
}

//! Which hosts take part in a pass, and with which test.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use railsight_api::LeftOut;
use railsight_model::{Collective, Host, NcclRunner, NodeName, Site};

use super::recipe::Recipe;
use crate::fleet::Fleet;

/// A host that is measured by itself gets at least, and at most, so many peers.
const PEERS_OF_ONE: (usize, usize) = (3, 6);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Method {
    Nccl(NcclRunner),
    Rdma,
    Tcp,
}

/// Hosts that run the same test, and so can be paired.
pub(super) struct Cohort {
    pub method: Method,
    /// By site, then by leaf group.
    pub hosts: Vec<NodeName>,
}

fn method(host: &Host, recipe: &Recipe) -> Result<Method, String> {
    let abilities = host.inventory.bench.as_ref().ok_or(
        "its agent runs no bandwidth tests: runner.enabled is false, or it is too old or simulated",
    )?;
    if recipe.scheduled && !abilities.reserves {
        return Err("its agent has no runner.reserve hook, and scheduled load needs one".into());
    }
    let nccl = || match (abilities.nccl, &abilities.nccl_problem) {
        (Some(runner), _) => Ok(Method::Nccl(runner)),
        (None, Some(problem)) => Err(problem.clone()),
        (None, None) => Err(format!(
            "it has no GPUs, and so cannot run NCCL; it can run --collective {}",
            if host.has_rdma() { Collective::RdmaWrite } else { Collective::TcpStream }
        )),
    };
    match recipe.asked.first() {
        Some(Collective::TcpStream) => Ok(Method::Tcp),
        Some(Collective::RdmaWrite) if host.has_rdma() => Ok(Method::Rdma),
        Some(Collective::RdmaWrite) => Err("it has no RDMA port that is up".into()),
        Some(_) => nccl(),
        None if abilities.nccl.is_some() || abilities.nccl_problem.is_some() => nccl(),
        None => Ok(if host.has_rdma() { Method::Rdma } else { Method::Tcp }),
    }
}

/// Every cohort has at least two hosts.
pub(super) fn form(
    fleet: &Fleet,
    nodes: &[NodeName],
    recipe: &Recipe,
    now: Timestamp,
) -> (Vec<Cohort>, Vec<LeftOut>) {
    let mut left_out = Vec::new();
    let mut members: BTreeMap<Method, Vec<&Host>> = BTreeMap::new();
    for node in nodes {
        match fleet.available_host(node, now).and_then(|host| Ok((method(host, recipe)?, host))) {
            Ok((method, host)) => members.entry(method).or_default().push(host),
            Err(reason) => left_out.push(LeftOut { node: node.clone(), reason }),
        }
    }
    // Hosts that are all unlike still have a stream in common.
    if recipe.asked.is_empty()
        && members.len() > 1
        && members.values().all(|hosts| hosts.len() == 1)
    {
        let hosts: Vec<_> = members.into_values().flatten().collect();
        let method =
            if hosts.iter().all(|host| host.has_rdma()) { Method::Rdma } else { Method::Tcp };
        members = BTreeMap::from([(method, hosts)]);
    }

    let mut cohorts = Vec::new();
    for (method, mut hosts) in members {
        if let [alone] = hosts[..] {
            left_out.push(LeftOut {
                node: alone.name.clone(),
                reason: "no other host is there to run the same test".into(),
            });
            continue;
        }
        hosts.sort_by_cached_key(|host| {
            (Site::of(&host.inventory), fleet.layout().group_of.get(&host.name), &host.name)
        });
        cohorts.push(Cohort {
            method,
            hosts: hosts.into_iter().map(|host| host.name.clone()).collect(),
        });
    }
    (cohorts, left_out)
}

/// `node` and the hosts to measure it with: those that it has figures with, then those of its site.
pub(super) fn with_peers(
    fleet: &Fleet,
    node: &NodeName,
    recipe: &Recipe,
    now: Timestamp,
) -> Vec<NodeName> {
    let able = |node| {
        let host = fleet.available_host(node, now).ok()?;
        Some((method(host, recipe).ok()?, Site::of(&host.inventory)))
    };
    let Some((own_method, own_site)) = able(node) else { return vec![node.clone()] };
    let matrix = fleet.outlook(now).matrix;
    let own = matrix.index(node);
    let partners = matrix.pairs().filter_map(|([a, b], _)| {
        if Some(a) == own { Some(b) } else { (Some(b) == own).then_some(a) }
    });
    let known: BTreeSet<_> = partners.map(|partner| matrix.name(partner)).collect();

    let rank = |peer| {
        let (_, site) = able(peer).filter(|(method, _)| *method == own_method && peer != node)?;
        Some((!known.contains(peer), site != own_site, peer))
    };
    let mut peers: Vec<_> = fleet.hosts_in_service().filter_map(rank).collect();
    peers.sort();
    peers.truncate(known.len().clamp(PEERS_OF_ONE.0, PEERS_OF_ONE.1));
    [node].into_iter().chain(peers.into_iter().map(|(.., peer)| peer)).cloned().collect()
}

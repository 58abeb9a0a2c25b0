//! Traffic that has quietly taken a slower way: through a relay, or over sockets.

use std::collections::BTreeMap;

use railsight_model::{
    Evidence, FindingKind, Host, Mesh, NodeName, Period, Requirement, Site, Subject, text,
};

use super::{BandwidthSuspicions, HostFacts, pair_subject, warning};
use crate::Topic;
use crate::bandwidth::matrix::sorted;
use crate::bandwidth::{Outlook, Pair, Question, Series};

type Ends<'a> = [&'a NodeName; 2];

pub(super) fn check_relays(outlook: &Outlook, hosts: &HostFacts, found: &mut BandwidthSuspicions) {
    let Outlook { matrix, meshes, .. } = *outlook;
    let question = Question::new(outlook, &Requirement::default());
    let mut fallen: BTreeMap<Ends, Evidence> = BTreeMap::new();
    for (ends, pair) in
        matrix.pairs().filter(|(_, pair)| pair.last_measured(Mesh::Direct).is_some())
    {
        let ends @ [a, b] = sorted(ends.map(|end| matrix.name(end)));
        let by_runs = || {
            pair.last_measured(Mesh::HubRelay).filter(|&at| question.is_known(at))?;
            Some(pair.latest_mesh())
        };
        if meshes.between(a, b).or_else(by_runs) == Some(Mesh::HubRelay) {
            fallen.insert(ends, format!("{a} ↔ {b}: {}", both_ways(outlook, pair)).into());
        }
    }
    for (a, b) in hosts.been_direct.iter().flat_map(|&(a, peers)| peers.iter().map(move |b| (a, b)))
    {
        if meshes.between(a, b) == Some(Mesh::HubRelay) {
            fallen.entry([a, b]).or_insert_with(|| {
                format!("{a} ↔ {b}: the overlay had a direct path, and now relays").into()
            });
        }
    }

    let action = |whose: String| {
        format!(
            "Check the overlay's endpoints for {whose} with `wg show` or `tailscale ping`, and the NAT and firewall rules for its UDP port."
        )
    };
    for (culprit, evidence) in culprits(outlook, fallen) {
        let (topic, subject, summary, whose) = match culprit {
            Culprit::Host(node) => (
                Topic::HostRelay(node.clone()),
                Subject::Host { node: node.clone() },
                format!(
                    "{node} has fallen back from direct to hub-relay with {}",
                    text::count(evidence.len(), "peer")
                ),
                node.to_string(),
            ),
            Culprit::Pair(ends @ [a, b]) => (
                Topic::PairRelay(a.clone(), b.clone()),
                pair_subject(ends),
                format!("{a} ↔ {b} has fallen back from direct to hub-relay"),
                format!("{a} and {b}"),
            ),
        };
        found.suspect(topic, || {
            warning(FindingKind::RelayFallback, subject, summary, evidence, action(whose))
        });
    }
}

fn both_ways(outlook: &Outlook, pair: &Pair) -> String {
    let over = |mesh| {
        let latest = pair
            .series
            .iter()
            .filter(|series| series.kind.mesh == mesh)
            .max_by_key(|series| series.latest_at);
        latest.map_or_else(
            || format!("{mesh} is not measured yet"),
            |series| format!("{mesh} {}", briefly(outlook, series)),
        )
    };
    format!("{}; {}", over(Mesh::Direct), over(Mesh::HubRelay))
}

/// `41.2 GB/s in all_reduce, 3h ago`.
fn briefly(outlook: &Outlook, series: &Series) -> String {
    let busbw = series.slice_for(None).or(series.slices.last()).map(|slice| slice.latest.busbw);
    let age = Period::between(series.latest_at, outlook.now);
    format!("{} in {}, {age} ago", busbw.unwrap_or_default(), series.kind.collective)
}

pub(super) fn check_sockets(outlook: &Outlook, hosts: &HostFacts, found: &mut BandwidthSuspicions) {
    let matrix = outlook.matrix;
    let question = Question::new(outlook, &Requirement::default());
    let mut fallen = BTreeMap::new();
    for (ends, pair) in matrix.pairs() {
        let told = || {
            pair.series.iter().filter(|series| {
                series.kind.collective.is_nccl() && series.kind.transport.is_some()
            })
        };
        let latest = told().max_by_key(|series| (series.latest_at, !uses_sockets(series)));
        let Some(latest) =
            latest.filter(|latest| uses_sockets(latest) && question.is_known(latest.latest_at))
        else {
            continue;
        };
        let names @ [a, b] = sorted(ends.map(|end| matrix.name(end)));
        // Between sites, or through a relay, sockets are all there is.
        let [here, there]: [&Site; 2] = ends.map(|end| matrix.site(end));
        let agents: Vec<_> =
            names.iter().filter_map(|&name| hosts.fabric.hosts.get(name)).collect();
        let has_rdma = if agents.is_empty() {
            told().any(|series| !uses_sockets(series))
        } else {
            agents.into_iter().all(Host::has_rdma)
        };
        if has_rdma && here.is_beside(there) && latest.kind.mesh == Mesh::Direct {
            fallen.insert(
                names,
                format!("{a} ↔ {b} over sockets: {}", briefly(outlook, latest)).into(),
            );
        }
    }

    for (culprit, evidence) in culprits(outlook, fallen) {
        let (topic, subject, whose) = match culprit {
            Culprit::Host(node) => (
                Topic::HostSockets(node.clone()),
                Subject::Host { node: node.clone() },
                format!("on {node}"),
            ),
            Culprit::Pair(ends @ [a, b]) => (
                Topic::PairSockets(a.clone(), b.clone()),
                pair_subject(ends),
                format!("between {a} and {b}"),
            ),
        };
        found.suspect(topic, || {
            warning(
                FindingKind::NcclSocketFallback,
                subject,
                format!("NCCL fell back to sockets {whose}, where there is RDMA"),
                evidence,
                "Run with NCCL_DEBUG=INFO and read its NET/IB lines. Check NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET, and that libibverbs, its provider and /dev/infiniband are there for the process.".into(),
            )
        });
    }
}

fn uses_sockets(series: &Series) -> bool {
    let transport = series.kind.transport.as_ref().map(|tag| tag.as_str().to_ascii_lowercase());
    transport.is_some_and(|transport| transport.contains("socket") || transport == "tcp")
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Culprit<'a> {
    Host(&'a NodeName),
    Pair(Ends<'a>),
}

/// Puts each pair under the end that has the trouble with more peers, if one has.
fn culprits<'a>(
    outlook: &Outlook,
    mut pairs: BTreeMap<Ends<'a>, Evidence>,
) -> BTreeMap<Culprit<'a>, Vec<Evidence>> {
    pairs.retain(|ends, _| ends.iter().all(|&end| !outlook.out_of_service.contains(end)));
    let mut peers: BTreeMap<&NodeName, usize> = BTreeMap::new();
    pairs.keys().flatten().for_each(|end| *peers.entry(end).or_default() += 1);
    let mut culprits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (ends @ [a, b], evidence) in pairs {
        let culprit = match peers[a].cmp(&peers[b]) {
            std::cmp::Ordering::Greater => Culprit::Host(a),
            std::cmp::Ordering::Less => Culprit::Host(b),
            std::cmp::Ordering::Equal => Culprit::Pair(ends),
        };
        culprits.entry(culprit).or_default().push(evidence);
    }
    culprits
}

//! One measurement against another host's agent, from a process that is no agent itself.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use railsight_api::{AssignedPath, Secret, Target};
use railsight_model::{
    Contact, Failure, FlowLabel, Inventory, LinkState, Network, Nic, NicId, NicName, NodeName,
    Operation, Path, PathKind,
};
use railsight_model::{ProbeSettings, Problem, Route, Summary, Timing, Transport, text};
use serde::Serialize;
use tokio::task::{JoinSet, block_in_place};

use crate::fault::Fault;
use crate::peer::{Answer, Key, Request, dial};
use crate::rdma::{self, Rdma};
use crate::round::Round;
use crate::survey::{look_once, no_rdma};
use crate::{Settings, TransportChoice, udp};

pub struct Ping {
    pub contact: Contact,
    /// If this is the address of one of the host's RDMA ports, only that port is probed.
    pub asked_for: Option<IpAddr>,
    /// The cluster's probe key, or the token that the agent itself was given.
    pub key: Secret,
    pub probes: ProbeSettings,
    /// Our own name, NICs and transport.
    pub settings: Settings,
}

#[derive(Debug, Serialize)]
pub struct PingResult {
    pub node: NodeName,
    /// Why UDP was used, if it was not asked for.
    pub note: Option<String>,
    pub paths: Vec<PingPath>,
}

#[derive(Debug, Serialize)]
pub struct PingPath {
    pub source: String,
    pub target: String,
    #[serde(flatten)]
    pub route: Route,
    pub sent: u64,
    pub lost: u32,
    pub failure: Option<Failure>,
    pub detail: Option<String>,
    pub timing: Option<Timing>,
    pub round_trips: BTreeMap<Operation, Summary>,
}

impl Ping {
    pub async fn run(mut self) -> Result<PingResult, Problem> {
        self.probes.large = false;
        crate::raise_limits();
        let key = Key::new(&self.key);
        let (mut channel, node) = dial(&self.contact, None, &key).await.map_err(explain)?;
        let Answer::Inventory(theirs) = channel.ask(&Request::Describe).await.map_err(explain)?
        else {
            return Err(explain(Fault::new(
                Failure::Protocol,
                "the agent did not describe itself",
            )));
        };
        let peer = channel.peer;
        let over_rdma = match self.settings.transport {
            TransportChoice::Udp => None,
            _ => Some(self.over_rdma(&node, &theirs, peer, &key).await),
        };
        let (note, paths) = match over_rdma {
            Some(Ok(paths)) => (None, paths),
            Some(Err(problem)) if self.settings.transport == TransportChoice::Rdma => {
                return Err(problem);
            }
            fallen_back => (
                fallen_back.and_then(Result::err).map(|problem| problem.cause),
                vec![self.over_udp(&node, peer, &key)],
            ),
        };
        Ok(PingResult { node, note, paths })
    }

    /// Each of the peer's ports, from the local port that suits it best.
    async fn over_rdma(
        &self,
        node: &NodeName,
        theirs: &Inventory,
        peer: SocketAddr,
        key: &Key,
    ) -> Result<Vec<PingPath>, Problem> {
        let rdma = Arc::new(Rdma::new(&self.settings));
        let ours = Arc::new(block_in_place(|| self.usable_ports(&rdma))?);
        let mut targets: Vec<_> =
            theirs.nics.iter().filter(|nic| nic.network.is_some() && nic.rdma.is_some()).collect();
        let is_asked_for = |nic: &&Nic| {
            nic.addresses.iter().any(|address| Some(address.ip.addr()) == self.asked_for)
        };
        if targets.iter().any(is_asked_for) {
            targets.retain(is_asked_for);
        }

        let mut probing = JoinSet::new();
        for target in targets {
            let routes = ours
                .iter()
                .filter(|nic| nic.network.is_some())
                .filter_map(|nic| Some((nic, Route::between(nic, target, &self.probes)?)));
            let Some((source, route)) =
                routes.max_by_key(|(nic, route)| affinity(nic, target, route))
            else {
                continue;
            };
            let assigned = self.assigned(
                source.name.clone(),
                NicId { node: node.clone(), nic: target.name.clone() },
                route,
                peer,
            );
            let mut prober = rdma::Prober::new(rdma.clone(), assigned.clone(), self.probes.clone());
            let (ours, key, names) =
                (ours.clone(), key.clone(), (source.label().to_owned(), target.label().to_owned()));
            probing.spawn(async move {
                outcome(names, &assigned.path, &prober.round(&ours, &key).await)
            });
        }
        let mut paths = probing.join_all().await;
        paths.sort_by(|a, b| a.target.cmp(&b.target));
        if paths.is_empty() {
            let cause = format!(
                "{node} has no RDMA port that shares a technology and an address family with one here"
            );
            return Err(Problem::new(
                cause,
                "Compare `railsight inventory` on both hosts, or use --transport udp.",
            ));
        }
        Ok(paths)
    }

    fn usable_ports(&self, rdma: &Rdma) -> Result<Vec<Nic>, Problem> {
        let mut nics = look_once(&self.settings.selection);
        let tried: Vec<_> = nics
            .iter_mut()
            .filter(|nic| nic.network.is_some())
            .map(|nic| rdma.try_out(nic))
            .collect();
        if tried.iter().any(Result::is_ok) {
            return Ok(nics);
        }
        Err(tried
            .into_iter()
            .find_map(Result::err)
            .unwrap_or_else(|| no_rdma(&self.settings.selection, &nics)))
    }

    fn over_udp(&self, node: &NodeName, peer: SocketAddr, key: &Key) -> PingPath {
        let route = Route {
            transport: Transport::Udp,
            source_ip: None,
            target_ip: Some(peer.ip()),
            pkey: None,
        };
        let any = NicName::lossy("any");
        let paths =
            [self.assigned(any.clone(), NicId { node: node.clone(), nic: any }, route, peer)];
        let mut prober = udp::Prober::new(Arc::default());
        let round = block_in_place(|| prober.round(&paths, &self.probes, &[], key))
            .pop()
            .unwrap_or_default();
        outcome((self.settings.node.to_string(), peer.ip().to_string()), &paths[0].path, &round)
    }

    fn assigned(
        &self,
        nic: NicName,
        target: NicId,
        route: Route,
        peer: SocketAddr,
    ) -> AssignedPath {
        let source = NicId { node: self.settings.node.clone(), nic };
        let contact = Contact { addresses: vec![peer.ip()], probe_port: peer.port() };
        AssignedPath {
            path: Path::new(
                source,
                target,
                FlowLabel::FIRST,
                PathKind::SameLeafSameRail,
                Network::Gpu,
                route,
            ),
            target: Target { contact, ..Target::default() },
        }
    }
}

/// Greater for the local port more likely to be on the target's rail.
fn affinity(ours: &Nic, theirs: &Nic, route: &Route) -> impl Ord + use<> {
    let same_subnet = ours.addresses.iter().any(|address| {
        !address.is_link_local() && route.target_ip.is_some_and(|ip| address.ip.contains(&ip))
    });
    let guid = |nic: &Nic| nic.rdma.as_ref().and_then(|rdma| rdma.node_guid);
    (
        same_subnet,
        guid(ours) != guid(theirs),
        ours.label() == theirs.label(),
        ours.state == LinkState::Up,
    )
}

fn outcome((source, target): (String, String), path: &Path, round: &Round) -> PingPath {
    let result = round.result(path.id);
    PingPath {
        source,
        target,
        route: path.route,
        sent: result.answered() + u64::from(result.lost),
        lost: result.lost,
        failure: result.failure,
        detail: round.fault.as_ref().map(|fault| fault.detail.clone()),
        timing: result.timing,
        round_trips: result
            .round_trips
            .iter()
            .filter_map(|(&operation, histogram)| Some((operation, histogram.summary()?)))
            .collect(),
    }
}

fn explain(fault: Fault) -> Problem {
    let cure = match fault.failure {
        Failure::Authentication => {
            "Name that agent's server with --server and give its agent or admin token; with no server running, give the token that the agent was started with."
        }
        _ => {
            "Check that `railsight agent` runs there, and that TCP gets through to its probe port."
        }
    };
    Problem::new(text::printable(&fault.to_string()), cure)
}

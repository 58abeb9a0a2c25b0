//! Judges any tables, whoever made them.

use std::fmt;

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber, Tables, Topology};

use crate::error::RouteError;
use crate::graph::{Graph, Switch, Target};
use crate::trace::Trace;
use crate::traffic::Traffic;

/// A pair is two adapter or router ports that have LIDs and are cabled to switches, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verification {
    pub pairs: u64,
    /// Those in which some LID of the second cannot be reached from the first.
    pub unreachable_pairs: u64,
    /// At most [`Self::EXAMPLES`], each with another destination.
    pub unreachable_examples: Vec<Unreachable>,
    /// The output ports of one loop in the order of travel, with all traffic on one virtual lane.
    pub credit_loop: Option<Vec<PortId>>,
    /// For each port that leads to another switch, the pairs whose route to the base LID leaves by it.
    pub routes_per_link: Vec<(PortId, u32)>,
}

impl Verification {
    pub const EXAMPLES: usize = 10;

    pub fn is_sound(&self) -> bool {
        self.unreachable_pairs == 0 && self.credit_loop.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreachable {
    pub from: PortId,
    pub to: PortId,
    pub lid: Lid,
    /// Where the route goes wrong.
    pub switch: NodeId,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoRoute,
    /// The port has no cable, or leads to another adapter or to the switch itself.
    WrongPort(PortNumber),
    /// The port leads to a switch that the packet has passed.
    ForwardingLoop(PortNumber),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRoute => write!(f, "has no route"),
            Self::WrongPort(port) => {
                write!(f, "sends it to port {port}, which does not lead there")
            }
            Self::ForwardingLoop(port) => write!(f, "sends it round a loop, by port {port}"),
        }
    }
}

/// Fails only if there are more than [`crate::MAX_SWITCHES`] switches.
pub fn verify(topology: &Topology, tables: &Tables) -> Result<Verification, RouteError> {
    let graph = &Graph::new(topology)?;
    let adapters: u64 = graph.adapters.iter().copied().map(u64::from).sum();
    let mut found =
        Verification { pairs: adapters * adapters.saturating_sub(1), ..Default::default() };
    let (mut trace, mut traffic) = (Trace::new(graph), Traffic::new(graph));
    let mut ports: Vec<_> =
        graph.targets.chunk_by(|a, b| (a.switch, a.port) == (b.switch, b.port)).collect();
    ports.retain(|targets| targets[0].is_adapter());
    ports.sort_by_key(|targets| targets[0].lid);
    for targets in ports {
        let mut cut_off = Vec::new();
        for target in targets {
            trace.follow(graph, tables, target);
            match target.offset() {
                0 => traffic.add(graph, &trace),
                _ => traffic.add_turns_only(graph, &trace),
            }
            if trace.arriving.len() < graph.switches.len() {
                if cut_off.is_empty() && found.unreachable_examples.len() < Verification::EXAMPLES {
                    found
                        .unreachable_examples
                        .extend(example(graph, topology, tables, &trace, target));
                }
                cut_off.extend(graph.sources().filter(|&source| !trace.arrives(source)));
            }
        }
        cut_off.sort_unstable();
        cut_off.dedup();
        let others = |source| graph.adapters[source] - u32::from(source == targets[0].switch);
        found.unreachable_pairs += cut_off.into_iter().map(others).map(u64::from).sum::<u64>();
    }
    let cycle = traffic.turns.sort(graph).err();
    found.credit_loop =
        cycle.map(|links| links.into_iter().map(|link| graph.port_id(link)).collect());
    let links = graph.switches.iter().flat_map(|&switch| &graph.links[switch]);
    found.routes_per_link = links.map(|&link| (graph.port_id(link), traffic.load[link])).collect();
    Ok(found)
}

fn example(
    graph: &Graph,
    topology: &Topology,
    tables: &Tables,
    trace: &Trace,
    target: &Target,
) -> Option<Unreachable> {
    let adapter = |seat: &Target| topology[graph.nodes[seat.switch].port(seat.port)].peer();
    let source = graph.targets.iter().find(|source| {
        let is_other = (source.switch, source.port) != (target.switch, target.port);
        source.is_adapter() && is_other && !trace.arrives(source.switch)
    })?;
    let (mut at, mut passed) = (source.switch, graph.per_switch(false));
    let fault = loop {
        passed[at] = true;
        match (graph.entry(tables, at, target.lid), trace.next[at]) {
            (PortNumber::NO_ROUTE, _) => break Fault::NoRoute,
            (port, Switch::NOWHERE) => break Fault::WrongPort(port),
            (port, next) if passed[next] => break Fault::ForwardingLoop(port),
            (_, next) => at = next,
        }
    };
    let (from, to) = (adapter(source)?, adapter(target)?);
    Some(Unreachable { from, to, lid: target.lid, switch: graph.nodes[at], fault })
}

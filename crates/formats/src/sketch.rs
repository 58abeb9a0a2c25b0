//! Makes a [`Snapshot`] of a file that tells of ports one by one, and not always of their nodes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use railsight_model::ib::{CounterSweep, Counters, LidRange, LinkRate, Lmc, Node, NodeId};
use railsight_model::ib::{NodeKind, PortId, PortNumber, PortStatus, Snapshot, Topology};
use railsight_model::{Guid, Lid};

use crate::Remark;
use crate::cabling::Cabling;
use crate::ibnetdiscover::{MAX_NODES, MAX_PORTS};

/// That of a node whose GUID the file does not give.
pub const UNKNOWN_GUID: Guid = Guid(0);
/// A node of unstated kind that has a higher port is taken for a switch.
pub(crate) const LAST_ADAPTER_PORT: PortNumber = PortNumber(2);

#[derive(Default)]
pub(crate) struct Sketch {
    nodes: Vec<NodeSketch>,
    by_name: HashMap<String, NodeId>,
    by_port_guid: HashMap<Guid, NodeId>,
    /// Each with its line.
    cables: Vec<(PortId, PortId, usize)>,
}

#[derive(Default)]
pub(crate) struct NodeSketch {
    pub kind: Option<NodeKind>,
    pub guid: Option<Guid>,
    pub description: String,
    pub port_count: u8,
    ports: BTreeMap<PortNumber, PortSketch>,
}

#[derive(Default)]
pub(crate) struct PortSketch {
    /// A switch's GUID and LID may be given with any of its ports.
    pub guid: Option<Guid>,
    pub lid: Option<Lid>,
    pub lmc: Lmc,
    pub rate: Option<LinkRate>,
    pub status: PortStatus,
    pub counters: Option<Counters>,
}

impl Sketch {
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(crate) fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The node that the reader knows by `name`, which is new if need be.
    pub(crate) fn named(&mut self, name: String, line: usize) -> Result<NodeId, Remark> {
        let next = NodeId(self.nodes.len() as u32);
        let id = *self.by_name.entry(name).or_insert(next);
        if id.index() == MAX_NODES {
            return Err(Remark::at(line, format!("a subnet has at most {MAX_NODES} nodes")));
        } else if id == next {
            self.nodes.push(NodeSketch::default());
        }
        Ok(id)
    }

    /// A port by its GUID, which all ports of a switch share. An adapter's two ports have one
    /// description, and GUIDs that count up with their numbers.
    pub(crate) fn with_guid(
        &mut self,
        guid: Guid,
        number: PortNumber,
        description: &str,
        line: usize,
    ) -> Result<PortId, Remark> {
        let id = match self.by_port_guid.get(&guid) {
            Some(&id) => id,
            None if (1..=LAST_ADAPTER_PORT.0).contains(&number.0) => {
                let base = guid.0.wrapping_sub(number.0.into());
                self.named(format!("{description} above {base:x}"), line)?
            }
            None => self.named(guid.to_string(), line)?,
        };
        self.by_port_guid.insert(guid, id);
        if self.node(id).description.is_empty() {
            self.node(id).description = description.into();
        }
        self.port(id.port(number)).guid = Some(guid);
        Ok(id.port(number))
    }

    pub(crate) fn node(&mut self, id: NodeId) -> &mut NodeSketch {
        &mut self.nodes[id.index()]
    }

    /// Its number must not be over [`Node::MAX_PORTS`].
    pub(crate) fn port(&mut self, id: PortId) -> &mut PortSketch {
        self.node(id.node).ports.entry(id.number).or_default()
    }

    pub(crate) fn cable(&mut self, near: PortId, far: PortId, line: usize) {
        self.port(near);
        self.port(far);
        self.cables.push((near, far, line));
    }

    /// Counters make one sweep. Fails if the file contradicts itself about a cable.
    pub(crate) fn finish(self) -> Result<Snapshot, Remark> {
        if self.nodes.iter().map(|node| usize::from(node.last_port())).sum::<usize>() > MAX_PORTS {
            return Err(Remark::general(format!("there are over {MAX_PORTS} ports")));
        }
        let (mut snapshot, mut sweep) = (Snapshot::default(), CounterSweep::new());
        for node in self.nodes {
            let id = snapshot.topology.add(node.node());
            for (number, port) in node.ports {
                let (at, topology) = (id.port(number), &mut snapshot.topology);
                topology[at].rate = port.rate;
                let end = topology.end_port(at);
                let end = &mut topology[end];
                end.guid = end.guid.or(port.guid);
                end.lids = end.lids.or_else(|| port.lids());
                sweep.extend(port.counters.map(|counters| (at, (Duration::ZERO, counters))));
                if port.status != PortStatus::default() {
                    snapshot.ports.insert(at, port.status);
                }
            }
        }
        connect(&mut snapshot.topology, &self.cables)?;
        snapshot.sweeps.extend((!sweep.is_empty()).then_some(sweep));
        Ok(snapshot)
    }
}

fn connect(topology: &mut Topology, cables: &[(PortId, PortId, usize)]) -> Result<(), Remark> {
    let mut cabling = Cabling::default();
    for &(near, far, line) in cables {
        cabling.connect(topology, near, far, line)?;
        topology[near].rate = topology[near].rate.or(topology[far].rate);
        topology[far].rate = topology[far].rate.or(topology[near].rate);
    }
    Ok(())
}

impl NodeSketch {
    fn last_port(&self) -> u8 {
        self.ports.keys().next_back().map_or(0, |port| port.0).max(self.port_count)
    }

    fn node(&self) -> Node {
        let guid = self.guid.or_else(|| self.ports.values().find_map(|port| port.guid));
        let kind = self.kind.unwrap_or_else(|| self.likely_kind());
        let mut node = Node::new(guid.unwrap_or(UNKNOWN_GUID), kind, self.last_port());
        node.description.clone_from(&self.description);
        node
    }

    fn likely_kind(&self) -> NodeKind {
        let address = |n| self.ports.get(&PortNumber(n)).map(|port| (port.guid, port.lid));
        let is_switch = self.last_port() > LAST_ADAPTER_PORT.0
            || address(0).is_some()
            || address(1).is_some() && address(1) == address(2);
        if is_switch { NodeKind::Switch } else { NodeKind::Adapter }
    }
}

impl PortSketch {
    fn lids(&self) -> Option<LidRange> {
        LidRange::new(self.lid?, self.lmc).or(LidRange::new(self.lid?, Lmc::ZERO))
    }
}

pub(crate) fn port_number(word: &str) -> Option<PortNumber> {
    crate::number::decimal(word).filter(|&number| number <= Node::MAX_PORTS).map(PortNumber)
}

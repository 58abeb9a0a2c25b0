//! Gathers what the lines say about each node, and makes a topology of it.
//!
//! Every cable is told from both ends, so one lost line loses nothing.

use std::collections::{BTreeMap, HashMap};

use railsight_model::ib::{LidRange, LinkRate, Lmc, Node, NodeId, NodeKind};
use railsight_model::ib::{PortNumber, Topology};
use railsight_model::text::{count, excerpt, list};
use railsight_model::{Guid, Lid};

use super::Reading;
use crate::Remark;
use crate::cabling::Cabling;
use crate::remark::Warnings;

/// As many as there are unicast LIDs.
pub(crate) const MAX_NODES: usize = Lid::LAST_UNICAST.0 as usize;
pub(crate) const MAX_PORTS: usize = 2_000_000;
const WHY: &str = "the file is cut off or edited";

#[derive(Default)]
pub(super) struct Draft {
    nodes: Vec<NodeDraft>,
    by_name: HashMap<String, usize>,
    cables: Vec<Cable>,
    pub origin: Option<Origin>,
    pub warnings: Warnings,
}

#[derive(Default)]
pub(super) struct NodeDraft {
    name: String,
    /// Where it is first named.
    line: usize,
    /// Its place among the nodes that have a record.
    pub rank: Option<usize>,
    pub identity: Option<(NodeKind, Guid)>,
    pub description: Option<String>,
    pub port_count: Option<u8>,
    pub system_guid: Option<Guid>,
    pub vendor_id: u32,
    pub device_id: u16,
    pub enhanced_port_0: bool,
    pub ports: BTreeMap<PortNumber, PortDraft>,
}

#[derive(Default)]
pub(super) struct PortDraft {
    pub guid: Option<Guid>,
    /// With the line that gives it.
    lid: Option<(Lid, usize)>,
    pub lmc: Lmc,
    /// Whether the port has a line of its own.
    is_listed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct End {
    pub node: usize,
    pub port: PortNumber,
}

/// Where discovery began.
pub(super) struct Origin {
    pub line: usize,
    pub node: Guid,
    pub port: Guid,
}

struct Cable {
    line: usize,
    near: End,
    far: End,
    rate: Option<LinkRate>,
}

impl Draft {
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The index of the node that the file calls `name`.
    pub(super) fn name(&mut self, name: &str, line: usize) -> Result<usize, Remark> {
        if let Some(&index) = self.by_name.get(name) {
            return Ok(index);
        }
        if self.nodes.len() == MAX_NODES {
            return Err(Remark::at(line, format!("a subnet has at most {MAX_NODES} nodes")));
        }
        self.by_name.insert(name.into(), self.nodes.len());
        self.nodes.push(NodeDraft { name: name.into(), line, ..NodeDraft::default() });
        Ok(self.nodes.len() - 1)
    }

    pub(super) fn node(&mut self, index: usize) -> &mut NodeDraft {
        &mut self.nodes[index]
    }

    /// The port that holds the GUID and LIDs of `end`.
    pub(super) fn address(&mut self, end: End) -> &mut PortDraft {
        let node = &mut self.nodes[end.node];
        let is_switch = matches!(node.identity, Some((NodeKind::Switch, _)));
        node.ports.entry(if is_switch { PortNumber::MANAGEMENT } else { end.port }).or_default()
    }

    /// LID 0 is that of a port which no manager has reached.
    pub(super) fn set_lid(&mut self, end: End, lid: Option<Lid>, line: usize) {
        let Some(lid) = lid.filter(|lid| lid.0 != 0) else { return };
        let (known, first) = *self.address(end).lid.get_or_insert((lid, line));
        if known != lid {
            let cause =
                format_args!("LID {lid} is ignored: line {first} gives that port LID {known}");
            self.warnings.at(line, cause);
        }
    }

    pub(super) fn cable(&mut self, near: End, far: End, rate: Option<LinkRate>, line: usize) {
        self.nodes[near.node].ports.entry(near.port).or_default().is_listed = true;
        self.nodes[far.node].ports.entry(far.port).or_default();
        self.cables.push(Cable { line, near, far, rate });
    }

    pub(super) fn finish(mut self) -> Result<Reading, Remark> {
        let mut topology = Topology::default();
        let ids = self.add_nodes(&mut topology)?;
        self.add_cables(&mut topology, &ids)?;
        self.note_gaps();
        let unlisted = self.nodes.iter().zip(&ids).filter(|(node, _)| node.rank.is_none());
        let unlisted = unlisted.filter_map(|(_, &id)| id).collect();
        let origin = self.origin.and_then(|Origin { line, node, port }| {
            let Some(id) = topology.find(node) else {
                self.warnings.at(line, format_args!("there is no record of 0x{node}: {WHY}"));
                return None;
            };
            let mut ports = topology[id].port_numbers().map(|number| id.port(number));
            ports.find(|&candidate| topology[candidate].guid == Some(port))
        });
        Ok(Reading { topology, origin, unlisted, warnings: self.warnings.into_vec() })
    }

    /// Adds them in the order of their records, and gives the id of each draft.
    fn add_nodes(&mut self, topology: &mut Topology) -> Result<Vec<Option<NodeId>>, Remark> {
        let mut order: Vec<_> = self.nodes.iter().enumerate().collect();
        order.sort_by_key(|(_, draft)| draft.rank.unwrap_or(usize::MAX));
        let (mut ids, mut ports, mut owners) = (vec![None; order.len()], 0, HashMap::new());
        for (index, draft) in order {
            let Some(node) = draft.node()? else { continue };
            ports += usize::from(node.port_count());
            if ports > MAX_PORTS {
                return Err(Remark::at(draft.line, format!("there are over {MAX_PORTS} ports")));
            }
            if topology.find(node.guid).is_some() {
                self.warnings.at(draft.line, format_args!("two nodes have GUID 0x{}", node.guid));
            }
            let id = topology.add(node);
            ids[index] = Some(id);
            for (&number, port) in &draft.ports {
                topology[id.port(number)].guid = port.guid;
                let Some((lid, line)) = port.lid else { continue };
                let lids = LidRange::new(lid, port.lmc).or_else(|| {
                    let cause =
                        format_args!("no port can have LID {lid} and LMC {}", port.lmc.get());
                    self.warnings.at(line, cause);
                    LidRange::new(lid, Lmc::ZERO)
                });
                topology[id.port(number)].lids = lids;
                let claim = |lid| Some((lid, owners.insert(lid, line)?));
                if let Some((lid, other)) =
                    lids.and_then(|lids| lids.iter().filter_map(claim).min())
                {
                    self.warnings
                        .at(line, format_args!("line {other} gives LID {lid} to another port"));
                }
            }
        }
        Ok(ids)
    }

    fn add_cables(&self, topology: &mut Topology, ids: &[Option<NodeId>]) -> Result<(), Remark> {
        let port = |end: End| Some(ids[end.node]?.port(end.port));
        let mut cabling = Cabling::default();
        for cable in &self.cables {
            let (Some(near), Some(far)) = (port(cable.near), port(cable.far)) else { continue };
            cabling.connect(topology, near, far, cable.line)?;
            // Ends that disagree were read at different times, and the slower shows the fault.
            let rates = cable.rate.into_iter().chain(topology[near].rate);
            let slower = rates.min_by_key(|rate| rate.megabits());
            (topology[near].rate, topology[far].rate) = (slower, slower);
        }
        Ok(())
    }

    fn note_gaps(&mut self) {
        let label = |node: &NodeDraft| excerpt(node.description.as_ref().unwrap_or(&node.name));
        let unlisted: Vec<_> = self.nodes.iter().filter(|node| node.rank.is_none()).collect();
        if let Some(first) = unlisted.first() {
            let names = list(unlisted.iter().map(|node| label(node)));
            self.warnings.at(first.line, format_args!("there is no record of {names}: {WHY}"));
        }
        let mut one_sided = self.cables.iter().filter(|cable| {
            let far = &self.nodes[cable.far.node];
            far.rank.is_some() && !far.ports.get(&cable.far.port).is_some_and(|port| port.is_listed)
        });
        if let Some(first) = one_sided.next() {
            let cables = count(1 + one_sided.count(), "cable");
            self.warnings.at(first.line, format_args!("only one end lists {cables}: {WHY}"));
        }
    }
}

impl NodeDraft {
    /// `None` if the file does not even tell what kind of node it is.
    fn node(&self) -> Result<Option<Node>, Remark> {
        let Some((kind, guid)) = self.identity else { return Ok(None) };
        let highest = self.ports.keys().next_back().map_or(0, |port| port.0);
        if let Some(count) = self.port_count.filter(|&count| count < highest) {
            let name = excerpt(&self.name);
            let cause =
                format!("`{name}` has a cable in port {highest}, but its last port is {count}");
            return Err(Remark::at(self.line, cause));
        }
        let mut node = Node::new(guid, kind, self.port_count.unwrap_or(highest));
        node.description = self.description.clone().unwrap_or_default();
        node.system_guid = self.system_guid.unwrap_or(guid);
        (node.vendor_id, node.device_id) = (self.vendor_id, self.device_id);
        node.enhanced_port_0 = self.enhanced_port_0;
        Ok(Some(node))
    }
}

/// The number of a port that takes a cable.
pub(super) fn port_number(word: &str) -> Option<PortNumber> {
    crate::number::decimal(word.trim())
        .filter(|n| (1..=Node::MAX_PORTS).contains(n))
        .map(PortNumber)
}

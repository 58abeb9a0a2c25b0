//! Keeps a subnet's tables right while its topology changes.

use railsight_model::Guid;
use railsight_model::ib::{Block, Engine, NodeId, PortId, PortNumber, Table, Tables, Topology};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub engine: Engine,
    /// The top switches. The engines find them if none of these is in the subnet.
    pub roots: Vec<Guid>,
}

/// The engine in effect, which is never `auto`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub engine: Engine,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub switch: NodeId,
    pub block: u16,
    pub ports: Block,
}

/// How to get from the tables that the switches hold to the new ones.
#[derive(Clone, Debug, Default)]
pub struct Update {
    /// Each wave must be complete before the next begins. Its writes may land in any order.
    pub waves: Vec<Vec<Write>>,
    /// The entries that had a route and now have another.
    pub moved: usize,
    /// What an operator should know of these tables, in sentences.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    #[error("the new tables failed verification: {0}")]
    Unsound(String),
}

/// Some of a switch's ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortSet([u16; 16]);

impl PortSet {
    pub fn insert(&mut self, port: PortNumber) {
        self.0[port.index() / 16] |= 1 << (port.0 % 16);
    }

    /// Ports `16 × position` and up, as a multicast forwarding table holds them.
    pub fn mask(&self, position: usize) -> u16 {
        self.0[position]
    }
}

pub struct Router {
    options: Options,
    tables: Tables,
}

impl Router {
    pub fn new(options: Options) -> Self {
        Self { options, tables: Tables::default() }
    }

    /// Tells what a switch holds now. Blocks past the end of `table` are unknown, and will be written.
    pub fn found(&mut self, switch: NodeId, table: Table) {
        *self.tables.of_mut(switch) = table;
    }

    /// Routes every LID in `topology`, keeping the routes that are still valid.
    pub fn update(&mut self, _topology: &Topology) -> Result<Update, RouteError> {
        unimplemented!("{:?}", self.options)
    }

    /// Like [`Self::update`], but arrives at the engine's own tables whatever is there now.
    pub fn reroute(&mut self, _topology: &Topology) -> Result<Update, RouteError> {
        unimplemented!()
    }

    /// The tables once the last update is written.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// `None` before the first update.
    pub fn choice(&self) -> Option<&Choice> {
        unimplemented!()
    }

    /// The ports by which each switch passes on a group's packets. `spread` picks among equal trees.
    ///
    /// A member is an adapter's port or a switch's management port, and `true` if it receives.
    pub fn multicast_tree(
        &self,
        _topology: &Topology,
        _members: &[(PortId, bool)],
        _spread: usize,
    ) -> Vec<(NodeId, PortSet)> {
        unimplemented!()
    }
}

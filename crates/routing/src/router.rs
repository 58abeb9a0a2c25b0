//! Keeps a subnet's tables right while its topology changes.

use railsight_model::ib::{Engine, NodeId, PortId, Table, Tables, Topology};
use railsight_model::{Lid, text};
use rustc_hash::FxHashSet;

use crate::engine::{Choice, Options, Plan};
use crate::error::RouteError;
use crate::graph::{Graph, Link};
use crate::home::Home;
use crate::multicast::{self, PortSet};
use crate::repair::{Change, Repair};
use crate::traffic::Traffic;
use crate::waves::{Transition, Write};

/// How to get from the tables that the switches hold to the new ones.
#[derive(Clone, Debug, Default)]
pub struct Update {
    /// Each wave must be complete before the next begins. Its writes may land in any order.
    pub waves: Vec<Vec<Write>>,
    /// The entries that had a route and now have another.
    pub moved: usize,
    /// What an operator should know of these tables, in sentences.
    pub warnings: Vec<String>,
    /// Likewise, of the way there.
    pub notes: Vec<String>,
}

/// What the last update left.
struct Routed {
    graph: Graph,
    plan: Plan,
    traffic: Traffic,
    home: Home,
    /// Those that hold for as long as the tables do.
    warnings: Vec<String>,
}

/// New tables that reach every LID, not yet checked for credit loops.
struct Draft {
    graph: Graph,
    plan: Plan,
    tables: Tables,
    traffic: Traffic,
    /// `None` if these tables are to be the home.
    home: Option<Home>,
    notes: Vec<String>,
}

pub struct Router {
    options: Options,
    tables: Tables,
    routed: Option<Routed>,
    /// The switches whose tables were given since the last update.
    found: FxHashSet<NodeId>,
}

impl Router {
    pub fn new(options: Options) -> Self {
        Self { options, tables: Tables::default(), routed: None, found: FxHashSet::default() }
    }

    /// Tells what a switch holds now. Blocks past the end of `table` are unknown, and will be written.
    pub fn found(&mut self, switch: NodeId, table: Table) {
        *self.tables.of_mut(switch) = table;
        self.found.insert(switch);
    }

    /// Routes every LID in `topology`, keeping the routes that are still valid.
    pub fn update(&mut self, topology: &Topology) -> Result<Update, RouteError> {
        let mut graph = checked_graph(topology)?;
        let nodes = || graph.switches.iter().map(|&switch| graph.nodes[switch]);
        let is_takeover = nodes().all(|node| self.found.contains(&node));
        let is_empty =
            |node| self.tables.of(node).blocks().iter().all(|b| *b == Table::EMPTY_BLOCK);
        if nodes().all(is_empty) {
            return self.route_afresh(graph, topology);
        }
        let before =
            self.routed.take().filter(|before| !is_takeover && graph.extends(&before.graph));
        let Some(before) = before else {
            let draft = self.adopt(graph, topology)?;
            return self.install(draft, topology);
        };
        graph.keep_departed(&before.graph);
        let change = Change::between(&before.graph, &graph);
        if change.is_none() && self.found.is_empty() {
            let warnings = self.routed.insert(before).warnings.clone();
            return Ok(Update { warnings, ..Update::default() });
        }
        let draft = self.repair(before, graph, &change, topology)?;
        self.install(draft, topology)
    }

    /// Like [`Self::update`], but arrives at the engine's own tables whatever is there now.
    pub fn reroute(&mut self, topology: &Topology) -> Result<Update, RouteError> {
        self.route_afresh(checked_graph(topology)?, topology)
    }

    /// The tables once the last update is written.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// `None` before the first update.
    pub fn choice(&self) -> Option<&Choice> {
        self.routed.as_ref().map(|routed| &routed.plan.choice)
    }

    /// The ports by which each switch passes on a group's packets, over the cables of the last
    /// update. `spread` picks among equal trees.
    ///
    /// A member is an adapter's port or a switch's management port, and `true` if it receives.
    pub fn multicast_tree(
        &self,
        topology: &Topology,
        members: &[(PortId, bool)],
        spread: usize,
    ) -> Vec<(NodeId, PortSet)> {
        let Some(Routed { graph, plan, .. }) = &self.routed else { return Vec::new() };
        multicast::tree(graph, plan, topology, members, spread)
    }

    fn may_loop(&self) -> bool {
        self.options.engine == Engine::Minhop
    }

    fn route_afresh(&mut self, graph: Graph, topology: &Topology) -> Result<Update, RouteError> {
        self.routed = None;
        let plan = Plan::new(&graph, topology, &self.options, None);
        let (mut tables, traffic, complete) = plan.route(&graph);
        if !complete {
            return Err(unreachable());
        }
        for (node, _) in topology.switches() {
            // Blocks that are no longer needed are cleared, and a switch that is away keeps what it has.
            let (held, table) = (self.tables.of(node), tables.of_mut(node));
            match held.entries().len().checked_sub(1) {
                Some(_) if table.blocks().is_empty() => table.clone_from(held),
                Some(top) => table.grow_to(Lid(top as u16)),
                None => {}
            }
        }
        self.install(
            Draft { graph, plan, tables, traffic, home: None, notes: Vec::new() },
            topology,
        )
    }

    /// Starts from tables of which nothing is known but what they hold.
    fn adopt(&self, graph: Graph, topology: &Topology) -> Result<Draft, RouteError> {
        let plan = Plan::new(&graph, topology, &self.options, None);
        let pattern = Home::new(&graph, &plan, plan.pattern(&graph));
        let repair = Repair { graph: &graph, plan: &plan, held: &self.tables };
        let traffic = Traffic::new(&graph);
        let kept =
            repair.keeping_valid_routes(&pattern, traffic, &graph.targets, &[], self.may_loop());
        drop(pattern);
        self.draft(graph, plan, kept, None)
    }

    fn repair(
        &self,
        before: Routed,
        graph: Graph,
        change: &Change,
        topology: &Topology,
    ) -> Result<Draft, RouteError> {
        let Routed { graph: old_graph, plan, mut traffic, mut home, .. } = before;
        let plan = Plan::new(&graph, topology, &self.options, Some(plan.into_precedent()));
        home.learn(&graph, &plan, change.links_gained);
        if !change.only_cables {
            home.complete(&graph, &plan.pattern(&graph));
        }
        let recalled = change.recalled(&graph, &self.tables, &home);
        let suspects = if change.only_cables && self.found.is_empty() {
            let suspects = change.suspects(&graph, &self.tables, &recalled);
            traffic.withdraw(&old_graph, &self.tables, &suspects);
            suspects
        } else {
            traffic = Traffic::new(&graph);
            graph.targets.clone()
        };
        let repair = Repair { graph: &graph, plan: &plan, held: &self.tables };
        let kept =
            repair.keeping_valid_routes(&home, traffic, &suspects, &recalled, self.may_loop());
        let mut draft = self.draft(graph, plan, kept, Some(home))?;
        if let (Some(home), false) = (&mut draft.home, change.only_cables) {
            home.complete(&draft.graph, &draft.tables);
        }
        Ok(draft)
    }

    /// Takes the tables that `kept` every valid route, or failing those moves valid routes too.
    fn draft(
        &self,
        graph: Graph,
        mut plan: Plan,
        kept: Option<(Tables, Traffic)>,
        home: Option<Home>,
    ) -> Result<Draft, RouteError> {
        let mut notes = Vec::new();
        let replace = || {
            plan.rule_out_loops(&graph);
            notes.push(
                "Routes that worked are replaced, since keeping them all makes a credit loop."
                    .into(),
            );
            Repair { graph: &graph, plan: &plan, held: &self.tables }.keeping_to_the_order()
        };
        let (tables, traffic) = kept.or_else(replace).ok_or_else(unreachable)?;
        Ok(Draft { graph, plan, tables, traffic, home, notes })
    }

    /// Checks a draft for credit loops, and makes it the present tables.
    fn install(&mut self, draft: Draft, topology: &Topology) -> Result<Update, RouteError> {
        let Draft { graph, plan, tables, mut traffic, home, mut notes } = draft;
        debug_assert!(traffic.is_that_of(&graph, &tables));
        let transition = Transition::new(&graph, &self.tables, &tables);
        let is_seamless = transition.is_seamless(&mut traffic.turns);
        let mut warnings = Vec::from_iter(parts_warning(&graph, topology));
        let cycle = if is_seamless { None } else { traffic.turns.sort(&graph).err() };
        if let Some(cycle) = &cycle {
            let name = |&link: &Link| topology.port_name(graph.port_id(link));
            let ports = cycle.iter().map(name).collect::<Vec<_>>().join(" → ");
            if !self.may_loop() {
                return Err(RouteError::Unsound(format!("they have a credit loop: {ports}")));
            }
            warnings
                .push(format!("These routes can deadlock: minhop makes the credit loop {ports}."));
        }
        let drain = !is_seamless && cycle.is_none();
        if drain {
            let note = "The routes that move are down while they are written, since old and new together could deadlock.";
            notes.push(note.into());
        }
        let (waves, moved) = transition.waves(drain);

        self.tables = tables;
        self.found.clear();
        let home = home.unwrap_or_else(|| Home::new(&graph, &plan, self.tables.clone()));
        self.routed = Some(Routed { graph, plan, traffic, home, warnings: warnings.clone() });
        Ok(Update { waves, moved, warnings, notes })
    }
}

fn unreachable() -> RouteError {
    RouteError::Unsound("some LID cannot be reached".into())
}

fn checked_graph(topology: &Topology) -> Result<Graph, RouteError> {
    let mut owners = vec![None; topology.top_lid().index() + 1];
    for (port, range) in topology.addressed() {
        for lid in range.iter() {
            if let Some(first) = owners[lid.index()].replace(port) {
                let (first, second) = (topology.port_name(first), topology.port_name(port));
                return Err(RouteError::DuplicateLid { lid, first, second });
            }
        }
    }
    Graph::new(topology)
}

fn parts_warning(graph: &Graph, topology: &Topology) -> Option<String> {
    let firsts = graph.switches.iter().filter(|&&switch| graph.part[switch] == switch);
    let names: Vec<_> = firsts.map(|&switch| topology[graph.nodes[switch]].name()).collect();
    (names.len() > 1).then(|| {
        let (count, names) = (names.len(), text::list(names));
        format!("The subnet is in {count} parts that no cable joins, and each is routed alone: those of {names}.")
    })
}

//! From the tables that the switches hold to tables that fit the topology, moving little.

use railsight_model::ib::{PortNumber, Tables};

use crate::engine::Plan;
use crate::graph::{Graph, Link, Switch, Target};
use crate::home::Home;
use crate::mend::Mender;
use crate::traffic::Traffic;
use crate::waves;

/// How one graph differs from the one before.
pub(crate) struct Change {
    /// The ports whose cable is another, or none.
    links: Vec<Link>,
    pub links_gained: bool,
    /// LIDs that are new, back, or somewhere else.
    arrivals: Vec<Target>,
    /// The same switches reach the same LIDs, so only routes through `links` can have broken.
    pub only_cables: bool,
}

impl Change {
    pub(crate) fn between(before: &Graph, graph: &Graph) -> Self {
        let mut links: Vec<_> = (0..graph.ends.len()).map(Link::new).collect();
        links.retain(|&link| before.ends.get(link.index()) != Some(&graph.ends[link]));
        let mut owners = vec![None; before.top_lid().max(graph.top_lid()).index() + 1];
        for target in &before.targets {
            owners[target.lid.index()] = Some(target);
        }
        let mut arrivals = graph.targets.clone();
        arrivals.retain(|target| owners[target.lid.index()] != Some(target));
        Self {
            links_gained: links.iter().any(|&link| graph.far(link) != Switch::NOWHERE),
            only_cables: arrivals.is_empty()
                && before.targets.len() == graph.targets.len()
                && before.part == graph.part,
            links,
            arrivals,
        }
    }

    pub(crate) fn is_none(&self) -> bool {
        self.only_cables && self.links.is_empty()
    }

    /// The LIDs whose routes may go home.
    pub(crate) fn recalled(&self, graph: &Graph, tables: &Tables, home: &Home) -> Vec<Target> {
        if self.links_gained {
            waves::differing(graph, tables, &home.tables, |_| true)
        } else {
            self.arrivals.clone()
        }
    }

    /// The LIDs that are sent through a port that changed, and those `recalled`.
    pub(crate) fn suspects(
        &self,
        graph: &Graph,
        tables: &Tables,
        recalled: &[Target],
    ) -> Vec<Target> {
        let mut suspect = vec![false; graph.top_lid().index() + 1];
        for port in self.links.iter().map(|&link| graph.port_id(link)) {
            for (suspect, &entry) in suspect.iter_mut().zip(tables.of(port.node).entries()) {
                *suspect |= entry == port.number.0;
            }
        }
        for target in recalled {
            suspect[target.lid.index()] = true;
        }
        graph.targets.iter().copied().filter(|target| suspect[target.lid.index()]).collect()
    }
}

pub(crate) struct Repair<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    pub held: &'a Tables,
}

impl Repair<'_> {
    /// Keeps every route that arrives, except those `recalled`. `traffic` has all but the `suspects`.
    ///
    /// Unless it `may_loop`, it fails if the routes that stay have a credit loop, or leave no way
    /// to mend the others without one.
    pub(crate) fn keeping_valid_routes(
        &self,
        home: &Home,
        mut traffic: Traffic,
        suspects: &[Target],
        recalled: &[Target],
        may_loop: bool,
    ) -> Option<(Tables, Traffic)> {
        let mut tables = self.draft(suspects);
        home.recall(self.graph, self.plan, &mut tables, recalled);
        let broken = traffic.survey(self.graph, &tables, suspects);
        let guard = if may_loop { None } else { Some(traffic.turns.sort(self.graph).ok()?) };
        let mender = Mender::new(self.graph, &self.plan.paths, &mut traffic);
        let mender = mender.guarded(guard).preferring(&home.tables, self.held);
        mender.mend(&mut tables, &broken).then_some((tables, traffic))
    }

    /// Keeps the routes that the engine could have made itself, which leaves no credit loop.
    pub(crate) fn keeping_to_the_order(&self) -> Option<(Tables, Traffic)> {
        let Self { graph, plan, .. } = *self;
        let mut tables = self.draft(&graph.targets);
        for &switch in &graph.switches {
            for target in graph.targets.iter().filter(|target| target.is_adapter()) {
                let link = graph.link(switch, graph.entry(&tables, switch, target.lid));
                let is_cabled = graph.far(link) != Switch::NOWHERE;
                if is_cabled && !plan.paths.leads(link, target.switch) {
                    graph.set(&mut tables, switch, target.lid, PortNumber::NO_ROUTE);
                }
            }
        }
        let mut traffic = Traffic::new(graph);
        let broken = traffic.survey(graph, &tables, &graph.targets);
        let mender = Mender::new(graph, &plan.paths, &mut traffic);
        mender.mend(&mut tables, &broken).then_some((tables, traffic))
    }

    /// What the switches hold, with the last hop to each of `targets` put right.
    fn draft(&self, targets: &[Target]) -> Tables {
        let mut tables = self.held.clone();
        self.graph.grow(&mut tables);
        for target in targets {
            self.graph.set(&mut tables, target.switch, target.lid, target.port);
        }
        tables
    }
}

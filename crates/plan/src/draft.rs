//! A plan in the making: which NIC probes which, before flow labels multiply the pairs into paths.

use std::collections::BTreeMap;

use railsight_model::{FlowLabel, Network, Path, Plan, ProbeSettings, Route};

use crate::domain::{self, Domain};
use crate::endpoint::Endpoint;
use crate::tally::group_by;

pub(crate) struct Draft<'a> {
    endpoints: &'a [Endpoint<'a>],
    probes: &'a ProbeSettings,
    /// By the indices of source and target, which is the order of a plan.
    routes: BTreeMap<(usize, usize), Route>,
    has_path: Vec<bool>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(endpoints: &'a [Endpoint<'a>], probes: &'a ProbeSettings) -> Self {
        Self { endpoints, probes, routes: BTreeMap::new(), has_path: vec![false; endpoints.len()] }
    }

    /// The domains of each rail.
    pub(crate) fn rails(&self) -> Vec<Vec<Domain<'a>>> {
        let rails = group_by(self.endpoints, |endpoint| (endpoint.network, endpoint.rail));
        rails.values().map(|rail| domain::split(rail, self.probes)).collect()
    }

    /// The domains of each leaf group's GPU NICs, across all its rails.
    pub(crate) fn groups(&self) -> Vec<Vec<Domain<'a>>> {
        let gpu = self.endpoints.iter().filter(|endpoint| endpoint.network == Network::Gpu);
        let groups = group_by(gpu, |endpoint| endpoint.group);
        groups.values().map(|group| domain::split(group, self.probes)).collect()
    }

    /// Whether either of the two is in no path yet.
    pub(crate) fn is_either_idle(&self, a: &Endpoint, b: &Endpoint) -> bool {
        !self.has_path[a.index] || !self.has_path[b.index]
    }

    /// Has `source` probe `target` if it is on another host and in reach, and says whether it is.
    pub(crate) fn connect(&mut self, source: &Endpoint, target: &Endpoint) -> bool {
        source.host != target.host && self.add(source, target)
    }

    /// Lets a host without peers show at least that its NICs and its agent work.
    pub(crate) fn loop_back_lone_hosts(&mut self) {
        for nics in self.endpoints.chunk_by(|a, b| a.host == b.host) {
            if !nics.iter().any(|nic| self.has_path[nic.index]) {
                for nic in nics {
                    self.add(nic, nic);
                }
            }
        }
    }

    fn add(&mut self, source: &Endpoint, target: &Endpoint) -> bool {
        let Some(route) = Route::between(source.nic, target.nic, self.probes) else { return false };
        self.routes.insert((source.index, target.index), route);
        self.has_path[source.index] = true;
        self.has_path[target.index] = true;
        true
    }

    /// `labels` gives each pair's flow labels, in ascending order.
    pub(crate) fn into_plan(
        self,
        labels: impl Fn(&Endpoint, &Endpoint, &Route) -> Vec<FlowLabel>,
    ) -> Plan {
        let mut paths = Vec::with_capacity(self.routes.len());
        for ((source, target), route) in self.routes {
            let (source, target) = (&self.endpoints[source], &self.endpoints[target]);
            let kind = source.kind_of_path_to(target);
            paths.extend(labels(source, target, &route).into_iter().map(|label| {
                Path::new(source.id.clone(), target.id.clone(), label, kind, source.network, route)
            }));
        }
        Plan { paths }
    }
}

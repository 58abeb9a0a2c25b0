//! What the console may ask of a running server, and tell it.
//!
//! The methods that are not `async` may compute for a tenth of a second in a large fleet, and so
//! belong on a thread that may block.

mod cabling;
mod orders;
mod past;
mod usage;

use std::sync::Arc;

use jiff::Timestamp;
use railsight_api::{
    Cell, Congestion, CongestionQuery, Coverage, GateRequest, History, HistoryQuery, HostDetail,
    MatrixQuery, MatrixView, PathList, PathStatus, PlaceRequest, PortLoad, Secret, Status,
    SubnetDetail, TrafficQuery, TrafficView,
};
use railsight_model::ib::SubnetId;
use railsight_model::{
    Collective, Finding, FindingId, Freshness, GateReport, LeafGroup, Nic, NodeName, Path, PathId,
    Placement, Retest, RunKind, Subject,
};

pub use self::cabling::{Cable, CableEnd, Cabling, Partition};
pub(crate) use self::past::periods;
pub use self::usage::{Strain, Usage};
use crate::Role;
use crate::ethernet::DeviceLoad;
use crate::fleet::{Day, PathFigure, Refusal, SizeFigure};
use crate::keeper::Handle;
use crate::podium::Podium;
use crate::tokens::Tokens;
use crate::traffic::Collector;

#[derive(Clone)]
pub struct Desk {
    pub(crate) handle: Handle,
    pub(crate) podium: Arc<Podium>,
    pub(crate) collector: Arc<Collector>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) has_tls: bool,
}

impl Desk {
    pub fn now(&self) -> Timestamp {
        self.handle.now()
    }

    pub fn is_simulated(&self) -> bool {
        self.handle.fleet().policy().is_simulated
    }

    pub fn has_tls(&self) -> bool {
        self.has_tls
    }

    pub fn token(&self, role: Role) -> &Secret {
        self.tokens.of(role)
    }

    pub fn allows(&self, token: &str, role: Role) -> bool {
        self.tokens.allows(token, role).is_ok()
    }

    pub fn status(&self) -> Status {
        self.handle.fleet().status(self.now())
    }

    /// Open and silenced ones, worst first.
    pub fn findings(&self) -> Vec<Finding> {
        self.handle.fleet().findings()
    }

    pub fn retest(&self, id: FindingId) -> Option<Retest> {
        self.handle.fleet().retest(id).ok()
    }

    pub fn coverage(&self, limit: usize) -> Coverage {
        self.handle.fleet().coverage(limit, self.now())
    }

    pub fn host(&self, node: &NodeName) -> Result<HostDetail, Refusal> {
        self.handle.fleet().host_detail(node, self.now())
    }

    pub fn groups(&self) -> Vec<LeafGroup> {
        self.handle.fleet().layout().groups.values().cloned().collect()
    }

    pub fn nics(&self, is_wanted: impl Fn(&Nic) -> bool) -> Vec<(NodeName, Nic)> {
        let fleet = self.handle.fleet();
        let nics = fleet.present_hosts().flat_map(|host| {
            let wanted = host.inventory.nics.iter().filter(|nic| is_wanted(nic));
            wanted.map(|nic| (host.name.clone(), nic.clone()))
        });
        nics.collect()
    }

    pub fn path(&self, id: PathId) -> Option<PathStatus> {
        self.handle.fleet().path(id, self.now())
    }

    /// Those that end at `subject` or are known to cross it, worst first.
    pub fn paths_of(&self, subject: &Subject, limit: usize) -> PathList {
        self.handle.fleet().paths_of(subject, limit, self.now())
    }

    pub fn path_figure(&self, id: PathId) -> Option<PathFigure> {
        self.handle.fleet().path_figure(id, self.now())
    }

    pub fn path_figures(&self, is_wanted: impl FnMut(&Path) -> bool) -> Vec<PathFigure> {
        self.handle.fleet().path_figures(is_wanted, self.now())
    }

    pub fn subnet(&self, id: SubnetId) -> Result<SubnetDetail, Refusal> {
        self.handle.fleet().subnet_detail(id, self.now())
    }

    pub fn congestion(&self, query: &CongestionQuery, limit: usize) -> Result<Congestion, Refusal> {
        let ethernet = &self.handle.ethernet;
        ethernet.picture().congestion(query, limit, ethernet.switches(self.now()))
    }

    pub fn device_loads(&self, query: &CongestionQuery) -> Arc<[DeviceLoad]> {
        self.handle.ethernet.picture().device_loads(query)
    }

    pub fn ports_busy_in(&self, class: u8, query: &CongestionQuery, limit: usize) -> Vec<PortLoad> {
        self.handle.ethernet.picture().ports_busy_in(class, query, limit)
    }

    /// Whether any Ethernet port does, so that a lack of pauses means something.
    pub fn counts_pauses(&self) -> bool {
        self.handle.ethernet.picture().scene.ports.iter().any(usage::counts_pauses)
    }

    pub fn traffic(&self, query: &TrafficQuery, limit: usize) -> Result<TrafficView, Refusal> {
        self.collector.view(query, limit)
    }

    pub fn matrix(&self, query: &MatrixQuery) -> Result<MatrixView, Refusal> {
        self.handle.fleet().matrix(query, usize::MAX, self.now())
    }

    /// Every kind of bandwidth test that has a figure.
    pub fn run_kinds(&self) -> Vec<RunKind> {
        self.handle.fleet().outlook(self.now()).matrix.kinds().cloned().collect()
    }

    /// Those that bandwidth figures name. They need no agent.
    pub fn benched_hosts(&self) -> Vec<NodeName> {
        let fleet = self.handle.fleet();
        let matrix = fleet.outlook(self.now()).matrix;
        matrix.nodes().map(|node| matrix.name(node).clone()).collect()
    }

    pub fn last_run(&self) -> Option<(Timestamp, Freshness)> {
        self.handle.fleet().last_run(self.now())
    }

    pub fn hosts_without_fresh_run(&self) -> usize {
        self.handle.fleet().hosts_without_fresh_run(self.now())
    }

    pub fn runs(&self, query: &HistoryQuery) -> History {
        self.handle.fleet().history(query, usize::MAX, self.now())
    }

    /// The latest figure at each size, for the pair and the kind of run of each cell.
    pub fn sizes<'a>(&self, cells: impl Iterator<Item = &'a Cell>) -> Vec<Vec<SizeFigure>> {
        let fleet = self.handle.fleet();
        cells.map(|cell| fleet.sizes(cell, self.now())).collect()
    }

    /// Day by day, over the direct runs of the pairs that `is_wanted`.
    pub fn trend(
        &self,
        collective: Collective,
        size_bytes: Option<u64>,
        is_wanted: impl Fn([&NodeName; 2], &RunKind) -> bool,
    ) -> Vec<Day> {
        self.handle.fleet().trend(collective, size_bytes, is_wanted, self.now())
    }

    pub fn gate(&self, request: &GateRequest) -> Result<GateReport, Refusal> {
        self.handle.fleet().gate(request, self.now())
    }

    pub fn place(&self, request: &PlaceRequest) -> Result<Placement, Refusal> {
        self.handle.fleet().place(request, self.now())
    }
}

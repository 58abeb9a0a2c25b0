//! What passes between the manager and the process that runs it.

use std::io;
use std::time::Duration;

use railsight_model::Guid;
use railsight_model::ib::{Engine, LidBook, Partitions, PortNumber, Priority, SmSettings, SmState};

#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub settings: SmSettings,
    pub partitions: Partitions,
    pub lids: LidBook,
    pub mode: Mode,
    /// Take a running subnet even if that changes what its jobs rely on.
    pub force: bool,
    /// On first becoming master, replace valid routes by the engine's own.
    pub reroute: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Watch,
    /// End as soon as the subnet is up.
    Once,
    /// Write nothing, and end by telling what would have been written.
    DryRun,
}

/// Called on the manager's thread, so nothing here may block for long.
pub trait Operator {
    /// Asked ten times a second, except in the middle of a sweep.
    fn next_order(&mut self) -> Option<Order>;

    fn tell(&mut self, news: News);

    /// The book has changed. Its new LIDs reach the fabric only after this returns.
    fn keep_lids(&mut self, lids: &LidBook);

    fn publish(&mut self, status: &Status);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Stop,
    Repartition(Partitions),
    /// Read everything again, and put right what somebody else has changed.
    Recheck,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub kind: NewsKind,
    /// Safe to print.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewsKind {
    /// For the log alone.
    Progress,
    /// This manager, or another, has changed its state.
    Role,
    /// The text begins with `SUBNET UP`.
    SubnetUp,
    Routing,
    LinkLost,
    LinkReturned,
    Repartitioned,
    /// Something that an operator should look into.
    Problem,
}

/// Counts are of what can be reached. Totals run from the start of the process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// `None` until the local port has answered.
    pub state: Option<SmState>,
    pub priority: Priority,
    /// This manager is master, and has nothing left to configure.
    pub is_up: bool,
    pub engine: Option<Engine>,
    pub switches: usize,
    pub adapter_ports: usize,
    pub links: usize,
    /// Links that have returned and are not yet trusted.
    pub held_links: usize,
    pub standby_managers: usize,
    /// Dead nodes, duplicate GUIDs, and the like.
    pub problems: usize,
    /// From noticing the last change to `SUBNET UP`.
    pub last_configuration: Option<Duration>,
    pub smps_total: u64,
    pub smp_timeouts_total: u64,
    pub traps_total: u64,
    pub light_sweeps_total: u64,
    pub configurations_total: u64,
    pub routes_moved_total: u64,
    pub sa_queries_total: u64,
    /// Queries that came faster than they could be answered.
    pub sa_dropped_total: u64,
}

/// Something that a dry run would have written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intent {
    /// Safe to print, like `change`.
    pub node: String,
    pub guid: Guid,
    pub port: Option<PortNumber>,
    pub change: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Stopped,
    /// Of [`Mode::Once`].
    Up {
        problems: usize,
    },
    /// Of [`Mode::Once`]: another manager is in charge, as the sentence explains.
    LeftToAnother(String),
    /// `objections` are the reasons why a real run would have stopped short of writing.
    DryRun {
        intents: Vec<Intent>,
        objections: Vec<String>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Port(#[from] io::Error),
    #[error("{0}")]
    Unable(String),
    #[error("refusing to take over a running subnet: {}. --force takes it anyway", .0.join("; "))]
    Refused(Vec<String>),
}

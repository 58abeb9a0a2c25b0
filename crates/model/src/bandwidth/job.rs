//! What two agents are told to measure, and what they bring back.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Collective, Contact, JobId, NicName, NodeName, Outcome, Period, Point, RailName, Route, Tag,
    vocabulary,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Gpu {
    pub model: String,
    pub uuid: String,
    /// As sysfs writes it: `0000:18:00.0`.
    pub pci_address: String,
}

vocabulary! {
    pub enum NcclRunner {
        /// The agent calls the library.
        Own = "own",
        /// The agent starts nccl-tests or rccl-tests with the site's command.
        Launched = "launched",
    }
}

/// Which load an agent will put on its host. Any agent that has this can run streams.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct BenchAbilities {
    pub nccl: Option<NcclRunner>,
    /// Why a host with GPUs cannot run NCCL.
    pub nccl_problem: Option<String>,
    /// It has a hook that reserves the host, and so takes part in scheduled passes.
    pub reserves: bool,
}

/// One communicator, or one stream in one direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: JobId,
    /// Holds rank 0, runs the launch command, or sends the stream.
    pub lead: JobEnd,
    pub follower: JobEnd,
    pub test: Test,
    /// None: whole nodes.
    pub rail: Option<RailName>,
    /// Ascending.
    pub sizes_bytes: Vec<u64>,
    /// For the run itself, after both ends are ready.
    pub deadline: Period,
    /// Nobody asked for it, so each agent must reserve its host first.
    pub scheduled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobEnd {
    pub node: NodeName,
    pub contact: Contact,
    /// Its NIC on the job's rail.
    pub nic: Option<NicName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Nccl {
        runner: NcclRunner,
        collectives: Vec<Collective>,
        /// The lead has the lower ranks.
        ranks_per_node: u32,
    },
    Stream(Stream),
}

/// RDMA Writes over an RDMA route; TCP between the addresses of a UDP one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stream {
    pub route: Route,
    /// How long each size is sent for…
    pub dwell: Period,
    /// …unless this much has been sent first, warm-up included.
    pub max_bytes_per_size: u64,
}

impl Stream {
    pub fn collective(&self) -> Collective {
        if self.route.transport.is_rdma() { Collective::RdmaWrite } else { Collective::TcpStream }
    }
}

impl Job {
    /// Untimed NCCL operations at each size: one to warm up, and one whose result is checked.
    pub const UNTIMED_OPERATIONS: u32 = 2;

    /// The most NCCL operations that are timed at one size. Byte budgets rely on it.
    pub fn timed_operations(size_bytes: u64) -> u32 {
        ((1 << 30) / size_bytes.max(1)).clamp(5, 20) as u32
    }

    /// Otherwise the follower only stands by until the lead is done.
    pub fn both_ends_run(&self) -> bool {
        matches!(self.test, Test::Nccl { runner: NcclRunner::Own, .. })
    }
}

/// How a job ended at one end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct JobResult {
    pub outcome: Outcome,
    /// Why it did not succeed: a clause, perhaps followed by a cure.
    pub detail: Option<String>,
    pub ranks: Option<u32>,
    pub transport: Option<Tag>,
    pub tool: Option<Tag>,
    /// One for each collective that was begun. A failure happened in the last.
    pub curves: Vec<Curve>,
}

impl JobResult {
    pub fn ended(outcome: Outcome, detail: impl ToString) -> Self {
        Self { outcome, detail: Some(detail.to_string()), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Curve {
    pub collective: Collective,
    pub points: Vec<Point>,
}

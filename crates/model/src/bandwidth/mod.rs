//! Bandwidth: the [`Job`] that two agents are given, and the [`Run`]s that the server keeps.

mod collective;
mod gate;
mod job;
mod rate;
mod run;

pub use collective::Collective;
pub use gate::{Exclusion, GateReport, GateVerdict, PairCounts, Placement, Reason, ReasonKind};
pub use gate::{Requirement, WeakestPair};
pub use job::{BenchAbilities, Curve, Gpu, Job, JobEnd, JobResult, NcclRunner, Stream, Test};
pub use rate::Bandwidth;
pub use run::{Freshness, Mesh, Outcome, Point, Run, RunKind, Site};

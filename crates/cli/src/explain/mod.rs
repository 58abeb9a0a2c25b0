//! From a symptom to its cause and back: `explain`, `retest` and `coverage`.

mod coverage;
mod job;
mod retest;
mod scheduler;
mod slurm;

pub(crate) use self::coverage::{CoverageArgs, coverage};
pub(crate) use self::job::{ExplainArgs, explain};
pub(crate) use self::retest::{RetestArgs, retest};

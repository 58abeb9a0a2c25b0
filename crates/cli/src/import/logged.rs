//! A run of either tool, in the terms that samples use.

use railsight_formats::perftest::{Measure, Verb};
use railsight_formats::{nccl_tests, perftest};
use railsight_model::{Collective, Point, Tag};

#[derive(Default)]
pub(super) struct Logged {
    pub tool: &'static str,
    pub is_nccl: bool,
    pub collective: Option<Collective>,
    pub ranks: Option<u32>,
    pub hosts: Vec<String>,
    pub gpu_model: Option<Tag>,
    pub transport: Option<Tag>,
    pub points: Vec<Point>,
    pub failure: Option<String>,
    /// Why it tells nothing of the bandwidth between two hosts.
    pub unfit: Option<&'static str>,
}

impl From<nccl_tests::Run> for Logged {
    fn from(run: nccl_tests::Run) -> Self {
        Self {
            unfit: run
                .is_single_rank()
                .then_some("it had one rank, so it says nothing about a fabric"),
            points: run.points(),
            ranks: run.ranks_per_group(),
            tool: run.tool,
            is_nccl: true,
            collective: run.collective,
            hosts: run.hosts,
            gpu_model: run.gpu_model.as_deref().map(Tag::lossy),
            transport: run.network.as_deref().map(Tag::lossy),
            failure: run.failure,
        }
    }
}

impl From<perftest::Run> for Logged {
    fn from(run: perftest::Run) -> Self {
        let unfit = if run.test.measure == Some(Measure::Latency) {
            Some("it measures latency, not bandwidth")
        } else if run.test.bidirectional {
            Some("it sums both directions, and a sample is of one")
        } else {
            (run.test.verb == Some(Verb::Atomic)).then_some("atomics measure the NIC, not the path")
        };
        Self {
            unfit,
            points: run.points(),
            tool: "perftest",
            collective: run.test.verb.and_then(Verb::collective),
            transport: run.transport.map(Tag::lossy),
            failure: run.failure,
            ..Self::default()
        }
    }
}

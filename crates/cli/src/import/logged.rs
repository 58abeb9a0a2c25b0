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
    /// Those that were garbled, or whose figures cannot be true.
    pub bad_rows: usize,
    pub failure: Option<String>,
    /// Why it tells nothing of the bandwidth between two hosts.
    pub unfit: Option<&'static str>,
}

impl From<nccl_tests::Run> for Logged {
    fn from(run: nccl_tests::Run) -> Self {
        let points = run.points();
        let sizes = run.rows.iter().filter(|row| !row.wrong).map(|row| row.size_bytes);
        Self {
            bad_rows: run.broken_rows + count_missing(sizes, &points),
            unfit: run
                .is_single_rank()
                .then_some("it had one rank, so it says nothing about a fabric"),
            points,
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
            Some("it sends both ways at once, and a sample is of one way")
        } else {
            (run.test.verb == Some(Verb::Atomic)).then_some("atomics measure the NIC, not the path")
        };
        let points = run.points();
        Self {
            unfit,
            bad_rows: count_missing(run.rows.iter().map(|row| row.size_bytes), &points),
            points,
            tool: "perftest",
            collective: run.test.verb.and_then(Verb::collective),
            transport: run.transport.map(Tag::lossy),
            failure: run.failure,
            ..Self::default()
        }
    }
}

/// Sweeps of many ranks begin with rows of size 0, which nobody will miss.
fn count_missing(sizes: impl Iterator<Item = u64>, points: &[Point]) -> usize {
    let is_missing =
        |size: &u64| points.binary_search_by_key(size, |point| point.size_bytes).is_err();
    sizes.filter(|&size| size > 0).filter(is_missing).count()
}

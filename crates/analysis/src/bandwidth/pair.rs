//! All that was ever measured between two hosts.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Bandwidth, Mesh, Micros, Outcome, Point, Run, RunKind};

use super::class::quantile;
use super::{NodeIndex, Question};

/// The tool of runs that had the whole bisection loaded. They are shown, but judge nothing.
pub const BISECTION_TOOL: &str = "railsight-bisection";

/// Undated samples of one request are dated nanoseconds apart.
pub(super) const SAME_REQUEST: Duration = Duration::from_micros(100);
/// So many runs in a row make a level.
pub(super) const SUSTAINED: usize = 3;
/// Older ones are let go.
const MAX_READINGS_A_SLICE: usize = 2000;
const MAX_MISHAPS: usize = 64;
/// A sweep whose last operation took this long was cut short by the path.
const CRAWL: Micros = Micros(500_000.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub at: Timestamp,
    pub busbw: Bandwidth,
    pub algbw: Option<Bandwidth>,
    pub latency: Micros,
}

/// One size of one kind of run, over time.
#[derive(Debug)]
pub struct Slice {
    pub size_bytes: u64,
    /// Apart from the rest, since nearly every question wants only this.
    pub latest: Reading,
    /// Oldest first.
    earlier: Vec<Reading>,
    past_level: OnceLock<Option<Bandwidth>>,
}

impl Slice {
    /// Oldest first.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Reading> {
        self.earlier.iter().chain([&self.latest])
    }

    /// The best level that it kept up before its latest few runs: of the eighths of its history, the
    /// highest median. So neither a fluke nor a long fault becomes the norm.
    pub(super) fn past_level(&self) -> Option<Bandwidth> {
        let past = self.earlier.get(..self.earlier.len().checked_sub(SUSTAINED - 1)?)?;
        *self.past_level.get_or_init(|| {
            let mut past: Vec<_> = past.iter().map(|reading| reading.busbw).collect();
            // Odd, so that the median is one that most runs reached.
            let stretch = SUSTAINED.max(past.len() / 8) | 1;
            past.chunks_exact_mut(stretch)
                .filter_map(|runs| quantile(runs, 0.5))
                .reduce(Bandwidth::max)
        })
    }

    fn holds(&self, at: Timestamp) -> bool {
        self.latest.at == at || self.earlier.binary_search_by_key(&at, |old| old.at).is_ok()
    }

    /// Returns by how many readings the slice has grown.
    fn record(&mut self, mut reading: Reading) -> usize {
        if self.holds(reading.at) {
            return 0;
        }
        self.past_level.take();
        if reading.at > self.latest.at {
            std::mem::swap(&mut reading, &mut self.latest);
        }
        self.earlier.insert(self.earlier.partition_point(|old| old.at < reading.at), reading);
        if self.earlier.len() < MAX_READINGS_A_SLICE {
            return 1;
        }
        self.earlier.remove(0);
        0
    }
}

/// The runs of one kind, in one direction.
#[derive(Debug)]
pub struct Series {
    pub kind: Arc<RunKind>,
    /// The source, then the destination.
    pub ends: [NodeIndex; 2],
    /// Smallest first, and never empty.
    pub slices: Vec<Slice>,
    pub latest_at: Timestamp,
    /// The size at which the latest run gave up, because the path crawled.
    pub(super) cut_short_at: Option<u64>,
    /// Where the usual size was last seen among the slices, which spares most questions a search.
    usual: usize,
}

impl Series {
    fn record(&mut self, at: Timestamp, points: &[Point]) -> usize {
        if at >= self.latest_at {
            self.latest_at = at;
            self.cut_short_at =
                points.last().filter(|last| last.latency_us >= CRAWL).map(|last| last.size_bytes);
        }
        if self.slices.is_empty() {
            self.slices.reserve_exact(points.len());
        }
        let record = |point: &Point| {
            let latest = Reading {
                at,
                busbw: point.busbw_gb_per_s,
                algbw: point.algbw_gb_per_s,
                latency: point.latency_us,
            };
            match self.position(point.size_bytes) {
                Ok(index) => self.slices[index].record(latest),
                Err(index) => {
                    let slice = Slice {
                        size_bytes: point.size_bytes,
                        latest,
                        earlier: Vec::new(),
                        past_level: OnceLock::new(),
                    };
                    self.slices.insert(index, slice);
                    1
                }
            }
        };
        let added = points.iter().map(record).sum();
        self.usual = self.position(Question::USUAL_SIZE).unwrap_or_default();
        added
    }

    pub(super) fn position(&self, size_bytes: u64) -> Result<usize, usize> {
        if self.slices.get(self.usual).is_some_and(|slice| slice.size_bytes == size_bytes) {
            return Ok(self.usual);
        }
        self.slices.binary_search_by_key(&size_bytes, |slice| slice.size_bytes)
    }

    /// Whether its figures count for floors, findings and the gate.
    pub fn judges(&self) -> bool {
        judges(&self.kind)
    }
}

pub(super) fn judges(kind: &RunKind) -> bool {
    kind.tool.as_ref().is_none_or(|tool| tool.as_str() != BISECTION_TOOL)
}

/// A run that failed or was skipped.
#[derive(Debug)]
pub struct Mishap {
    pub kind: Arc<RunKind>,
    pub ends: [NodeIndex; 2],
    pub at: Timestamp,
    pub outcome: Outcome,
    pub detail: Option<String>,
}

#[derive(Debug, Default)]
pub struct Pair {
    pub series: Vec<Series>,
    /// Oldest first.
    pub mishaps: Vec<Mishap>,
}

impl Pair {
    /// Returns how many readings were new.
    pub(super) fn record(&mut self, ends: [NodeIndex; 2], kind: Arc<RunKind>, run: Run) -> usize {
        if run.outcome != Outcome::Success && !self.holds_mishap(ends, &run) {
            let Run { at, outcome, .. } = run;
            let mishap = Mishap { kind: kind.clone(), ends, at, outcome, detail: run.detail };
            self.mishaps.insert(self.mishaps.partition_point(|old| old.at <= at), mishap);
            if self.mishaps.len() > MAX_MISHAPS {
                // Skips go first: many of them must not push out a failure that still stands.
                let skip = self.mishaps.iter().position(|old| old.outcome == Outcome::Skipped);
                self.mishaps.remove(skip.unwrap_or(0));
            }
        }
        if run.points.is_empty() {
            return 0;
        }
        let index = self.find(ends, &kind).unwrap_or_else(|| {
            let (slices, latest_at) = (Vec::new(), run.at);
            self.series.reserve_exact(1);
            self.series.push(Series {
                kind,
                ends,
                slices,
                latest_at,
                cut_short_at: None,
                usual: 0,
            });
            self.series.len() - 1
        });
        self.series[index].record(run.at, &run.points)
    }

    pub(super) fn find(&self, ends: [NodeIndex; 2], kind: &RunKind) -> Option<usize> {
        self.series.iter().position(|series| series.ends == ends && *series.kind == *kind)
    }

    /// Whether it has every part of `run` already.
    pub(super) fn holds(&self, ends: [NodeIndex; 2], run: &Run) -> bool {
        let series = self.find(ends, &run.kind).map(|index| &self.series[index]);
        let holds_point = |point: &Point| {
            series.is_some_and(|series| {
                series.position(point.size_bytes).is_ok_and(|at| series.slices[at].holds(run.at))
            })
        };
        run.points.iter().all(holds_point)
            && (run.outcome == Outcome::Success || self.holds_mishap(ends, run))
    }

    fn holds_mishap(&self, ends: [NodeIndex; 2], run: &Run) -> bool {
        self.mishaps.iter().any(|old| {
            (old.at, old.ends, old.outcome) == (run.at, ends, run.outcome) && *old.kind == run.kind
        })
    }

    /// Returns how many readings are left.
    pub(super) fn forget_before(&mut self, time: Timestamp) -> usize {
        let mut left = 0;
        self.mishaps.retain(|mishap| mishap.at >= time);
        self.series.retain_mut(|series| {
            series.slices.retain(|slice| slice.latest.at >= time);
            for slice in &mut series.slices {
                if slice.earlier.drain(..slice.earlier.partition_point(|old| old.at < time)).len()
                    > 0
                {
                    slice.past_level.take();
                }
                left += slice.earlier.len() + 1;
            }
            !series.slices.is_empty()
        });
        left
    }

    pub(super) fn last_measured(&self, mesh: Mesh) -> Option<Timestamp> {
        let over_it = self.series.iter().filter(|series| series.kind.mesh == mesh);
        over_it.map(|series| series.latest_at).max()
    }

    /// The mesh of the latest run. Of two that came together, `direct`.
    pub(super) fn latest_mesh(&self) -> Mesh {
        let Some(relayed) = self.last_measured(Mesh::HubRelay) else { return Mesh::Direct };
        match self.last_measured(Mesh::Direct) {
            Some(direct) if relayed <= direct + SAME_REQUEST => Mesh::Direct,
            _ => Mesh::HubRelay,
        }
    }
}

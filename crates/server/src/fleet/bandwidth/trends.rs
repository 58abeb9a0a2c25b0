//! The matrix along its other two axes: message size, and time.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use railsight_analysis::bandwidth::Family;
use railsight_api::Cell;
use railsight_model::{Bandwidth, Collective, Freshness, Mesh, NodeName, RunKind};

use crate::fleet::Fleet;

const SECONDS_PER_DAY: i64 = 86_400;

/// A series' latest figure at one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizeFigure {
    pub size_bytes: u64,
    pub busbw: Bandwidth,
    pub at: Timestamp,
    pub freshness: Freshness,
}

/// The runs of one day, by UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Day {
    /// Of its last run.
    pub at: Timestamp,
    pub runs: usize,
    pub median: Bandwidth,
    pub lowest: Bandwidth,
}

impl Fleet {
    /// The last that succeeded.
    pub(crate) fn last_run(&self, now: Timestamp) -> Option<(Timestamp, Freshness)> {
        let outlook = self.outlook(now);
        let at = Family::ALL.iter().filter_map(|&it| outlook.matrix.last_success(it)).max()?;
        Some((at, outlook.rules.freshness(at, now)))
    }

    /// How many hosts in service are in no pair with a fresh figure.
    pub(crate) fn hosts_without_fresh_run(&self, now: Timestamp) -> usize {
        let outlook = self.outlook(now);
        let series = outlook.matrix.pairs().flat_map(|(_, pair)| &pair.series);
        let fresh =
            series.filter(|it| outlook.rules.freshness(it.latest_at, now) == Freshness::Fresh);
        let measured: HashSet<_> = fresh.flat_map(|series| series.ends).collect();
        let is_measured =
            |node| outlook.matrix.index(node).is_some_and(|it| measured.contains(&it));
        self.fabric.hosts.keys().filter(|node| !is_measured(node)).count()
    }

    pub(crate) fn sizes(&self, cell: &Cell, now: Timestamp) -> Vec<SizeFigure> {
        let outlook = self.outlook(now);
        let matrix = outlook.matrix;
        let ends = matrix.index(&cell.src_node).zip(matrix.index(&cell.dst_node)).map(Into::into);
        let series = ends.and_then(|ends| matrix.pair(ends)).into_iter().flat_map(|it| &it.series);
        let series = series.filter(|it| Some(it.ends) == ends && *it.kind == cell.kind);
        let figures = series.flat_map(|series| &series.slices).map(|slice| SizeFigure {
            size_bytes: slice.size_bytes,
            busbw: slice.latest.busbw,
            at: slice.latest.at,
            freshness: outlook.rules.freshness(slice.latest.at, now),
        });
        figures.collect()
    }

    pub(crate) fn trend(
        &self,
        collective: Collective,
        size_bytes: Option<u64>,
        is_wanted: impl Fn([&NodeName; 2], &RunKind) -> bool,
        now: Timestamp,
    ) -> Vec<Day> {
        let matrix = self.outlook(now).matrix;
        let series = matrix.pairs().flat_map(|(_, pair)| &pair.series).filter(|series| {
            (series.kind.collective, series.kind.mesh) == (collective, Mesh::Direct)
                && is_wanted(series.ends.map(|end| matrix.name(end)), &series.kind)
        });
        let mut days = BTreeMap::<_, (Timestamp, Vec<_>)>::new();
        for reading in series.filter_map(|it| it.slice_for(size_bytes)).flat_map(|it| it.history())
        {
            let day = reading.at.as_second().div_euclid(SECONDS_PER_DAY);
            let (at, figures) = days.entry(day).or_default();
            *at = reading.at.max(*at);
            figures.push(reading.busbw);
        }
        let day = |(at, mut figures): (_, Vec<Bandwidth>)| {
            figures.sort_by(|a, b| a.0.total_cmp(&b.0));
            Day { at, runs: figures.len(), median: figures[figures.len() / 2], lowest: figures[0] }
        };
        days.into_values().map(day).collect()
    }
}

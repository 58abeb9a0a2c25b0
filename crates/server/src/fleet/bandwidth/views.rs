//! The matrix as the API shows it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use railsight_analysis::bandwidth::{
    Calibration, Class, Floor, NodeIndex, Question, Scope, Survey,
};
use railsight_api::{
    Cell, ClassFloor, FloorList, FloorQuery, History, HistoryQuery, MatrixQuery, MatrixView,
};
use railsight_model::{Collective, Outcome, Point, Requirement, Run, RunKind};

use super::expand;
use crate::fleet::{Fleet, Refusal};

impl Fleet {
    pub(crate) fn matrix(
        &self,
        query: &MatrixQuery,
        limit: usize,
        now: Timestamp,
    ) -> Result<MatrixView, Refusal> {
        let (outlook, size_bytes) = (self.outlook(now), query.size.map(|size| size.0));
        let (matrix, nodes) = (outlook.matrix, expand("nodes", query.nodes.as_slice())?);
        let named: HashSet<_> = nodes.iter().filter_map(|node| matrix.index(node)).collect();
        let is_wanted = |ends: &[NodeIndex; 2]| {
            ends.iter().filter(|end| named.contains(end)).count() >= nodes.len().min(2)
        };
        let calibrations = self.calibrations(query.collective, size_bytes, now);
        let classes: HashMap<_, _> = calibrations.iter().map(|it| (&it.class, it)).collect();

        let mut cells = Vec::new();
        for series in
            matrix.pairs().filter(|(ends, _)| is_wanted(ends)).flat_map(|(_, pair)| &pair.series)
        {
            let slice = series
                .slice_for(size_bytes)
                .or(series.slices.last().filter(|_| size_bytes.is_none()));
            let Some(slice) = slice
                .filter(|_| query.collective.is_none_or(|wanted| wanted == series.kind.collective))
            else {
                continue;
            };
            let [src_node, dst_node] = series.ends.map(|end| matrix.name(end).clone());
            let class = classes.get(&Class::of(matrix, series, slice)).filter(|_| series.judges());
            cells.push(Cell {
                src_node,
                dst_node,
                kind: RunKind::clone(&series.kind),
                size_bytes: slice.size_bytes,
                busbw_gb_per_s: slice.latest.busbw,
                algbw_gb_per_s: slice.latest.algbw,
                latency_us: slice.latest.latency,
                measured_at: slice.latest.at,
                freshness: outlook.rules.freshness(slice.latest.at, now),
                usual_gb_per_s: class.and_then(|class| class.usual),
                floor_gb_per_s: class.and_then(|class| class.floor).map(Floor::get),
            });
        }
        let is_fine =
            |cell: &Cell| cell.floor_gb_per_s.is_none_or(|floor| cell.busbw_gb_per_s >= floor);
        cells.sort_by(|a, b| {
            (is_fine(a), &a.src_node, &a.dst_node, &a.kind).cmp(&(
                is_fine(b),
                &b.src_node,
                &b.dst_node,
                &b.kind,
            ))
        });
        let total = cells.len();
        cells.truncate(limit);
        Ok(MatrixView { total, cells })
    }

    pub(crate) fn floors(&self, query: &FloorQuery, now: Timestamp) -> FloorList {
        let mut calibrations =
            self.calibrations(query.collective, query.size.map(|size| size.0), now);
        calibrations.sort_by(|a, b| a.class.cmp(&b.class));
        let row = |Calibration { class, pairs, median, usual, floor }| ClassFloor {
            collective: class.collective,
            size_bytes: class.size_bytes,
            sites: class.sites,
            mesh: class.mesh,
            ranks: class.ranks,
            per_rail: class.per_rail,
            pairs,
            median_gb_per_s: median,
            usual_gb_per_s: usual,
            floor_gb_per_s: floor.map(Floor::get),
            configured: matches!(floor, Some(Floor::Configured(_))),
        };
        FloorList { classes: calibrations.into_iter().map(row).collect() }
    }

    fn calibrations(
        &self,
        wanted: Option<Collective>,
        size_bytes: Option<u64>,
        now: Timestamp,
    ) -> Vec<Calibration> {
        let outlook = self.outlook(now);
        let kinds = outlook
            .matrix
            .kinds()
            .filter(|kind| wanted.is_none_or(|wanted| wanted == kind.collective));
        let tests: BTreeSet<_> = kinds.map(|kind| (kind.collective, kind.rail.is_some())).collect();
        let calibrate = |(collective, per_rail)| {
            let mut question = Question::new(
                &outlook,
                &Requirement { collective, size_bytes, ..Requirement::default() },
            );
            question.scope = if per_rail { Scope::Rails } else { Scope::WholeNodes };
            Survey::new(outlook, question).calibrations().cloned().collect::<Vec<_>>()
        };
        tests.into_iter().flat_map(calibrate).collect()
    }

    pub(crate) fn history(&self, query: &HistoryQuery, limit: usize, now: Timestamp) -> History {
        let matrix = self.outlook(now).matrix;
        let ends = matrix.index(&query.src_node).zip(matrix.index(&query.dst_node));
        let Some(pair) = ends.and_then(|ends| matrix.pair(ends.into())) else {
            return History { runs: Vec::new() };
        };
        let run = |(at, ends, kind): &(Timestamp, [NodeIndex; 2], &RunKind)| {
            let [src_node, dst_node] = ends.map(|end| matrix.name(end).clone());
            let [src_site, dst_site] = ends.map(|end| matrix.site(end).clone());
            let (kind, at, outcome) = (RunKind::clone(kind), *at, Outcome::Success);
            Run {
                src_node,
                dst_node,
                src_site,
                dst_site,
                kind,
                at,
                outcome,
                detail: None,
                points: Vec::new(),
            }
        };
        let mut runs = BTreeMap::new();
        for series in &pair.series {
            for (slice, reading) in series
                .slices
                .iter()
                .flat_map(|slice| slice.history().map(move |reading| (slice, reading)))
            {
                runs.entry((reading.at, series.ends, &*series.kind))
                    .or_insert_with_key(run)
                    .points
                    .push(Point {
                        size_bytes: slice.size_bytes,
                        busbw_gb_per_s: reading.busbw,
                        algbw_gb_per_s: reading.algbw,
                        latency_us: reading.latency,
                    });
            }
        }
        for mishap in &pair.mishaps {
            let run = runs.entry((mishap.at, mishap.ends, &*mishap.kind)).or_insert_with_key(run);
            (run.outcome, run.detail) = (mishap.outcome, mishap.detail.clone());
        }
        let since = query.since.map_or(Timestamp::MIN, |since| now - since.0);
        let is_wanted = |run: &Run| {
            run.at >= since && query.collective.is_none_or(|wanted| wanted == run.kind.collective)
        };
        let mut runs: Vec<_> = runs.into_values().rev().filter(is_wanted).take(limit).collect();
        runs.reverse();
        History { runs }
    }
}

//! New runs of the test that showed a host or a pair to be slow.

use jiff::Timestamp;
use railsight_model::{
    Bandwidth, Collective, Diagnosis, FindingKind, NodeName, RetestState, Subject, text,
};

use super::{Court, Ruling, by_assessment, waiting};
use crate::Entry;
use crate::bandwidth::{Matrix, Pair, Series};

/// The test to repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct BandwidthTest {
    pub nodes: Vec<NodeName>,
    pub collective: Collective,
    pub per_rail: bool,
}

impl BandwidthTest {
    /// None unless the finding is about the bandwidth of a host or a pair.
    pub fn of(diagnosis: &Diagnosis, matrix: &Matrix) -> Option<Self> {
        use FindingKind::*;
        let is_of_runs = matches!(
            diagnosis.kind,
            SlowNode
                | SlowPair
                | BandwidthRegression
                | RelayFallback
                | NcclSocketFallback
                | BenchFailureRate
        );
        let nodes: Vec<_> = diagnosis.subject.nodes().into_iter().cloned().collect();
        if !is_of_runs || nodes.is_empty() {
            return None;
        }
        let quoted = diagnosis.evidence.iter().find_map(|fact| fact.busbw_gb_per_s);
        let is_quoted = |series: &Series| {
            let mut readings = series.slices.iter().flat_map(|slice| slice.history());
            quoted.is_some_and(|quoted| readings.any(|it| (it.busbw.0 - quoted.0).abs() < 1e-9))
        };
        let series = pairs(&nodes, matrix).flat_map(|pair| &pair.series).filter(|it| it.judges());
        let succeeded = series.map(|series| (is_quoted(series), series.latest_at, &series.kind));
        let mishaps = pairs(&nodes, matrix).flat_map(|pair| &pair.mishaps);
        let failed = mishaps.map(|it| (diagnosis.kind == BenchFailureRate, it.at, &it.kind));
        let kind = succeeded.chain(failed).max_by_key(|&(is_meant, at, _)| (is_meant, at));
        let (collective, per_rail) =
            kind.map(|(.., kind)| (kind.collective, kind.rail.is_some())).unwrap_or_default();
        Some(Self { nodes, collective, per_rail })
    }
}

/// Those of a host, or the one between two.
fn pairs<'a>(nodes: &[NodeName], matrix: &'a Matrix) -> impl Iterator<Item = &'a Pair> + use<'a> {
    let wanted: Vec<_> = nodes.iter().map(|node| matrix.index(node)).collect();
    let pairs = matrix.pairs().filter(move |(ends, _)| {
        wanted.iter().all(|node| node.is_some_and(|node| ends.contains(&node)))
    });
    pairs.map(|(_, pair)| pair)
}

#[derive(Clone, Default)]
pub(super) struct Runs {
    test: Option<BandwidthTest>,
    /// None while a pass runs, or is about to.
    pub pass_notes: Option<Vec<String>>,
}

impl Runs {
    pub(super) fn rule(
        &mut self,
        entry: &Entry,
        since: Timestamp,
        has_pass: bool,
        court: &Court,
    ) -> Ruling {
        let (diagnosis, matrix) = (&entry.finding.diagnosis, court.outlook.matrix);
        self.test = self.test.take().or_else(|| BandwidthTest::of(diagnosis, matrix));
        let Some(BandwidthTest { nodes, collective, .. }) = &self.test else {
            let text = "it rests on the runs of many hosts. Run `railsight bench`, and it resolves if they are good";
            return (RetestState::Unknown, text.into());
        };
        let Some(notes) = self.pass_notes.as_ref().filter(|_| court.is_matrix_judged) else {
            return waiting(format!("running {collective} on {}", text::list(nodes)));
        };
        let mishaps = pairs(nodes, matrix).flat_map(|pair| &pair.mishaps);
        let mut failures = mishaps.filter(|it| it.at > since && it.outcome.is_failure());
        if let Some(failure) = failures.next() {
            let [a, b] = failure.ends.map(|end| matrix.name(end));
            let detail = failure.detail.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            let is_the_fault = diagnosis.kind == FindingKind::BenchFailureRate;
            let state = if is_the_fault { RetestState::Faulty } else { RetestState::Unknown };
            return (state, format!("a new run of {a} ↔ {b} ended in {}{detail}", failure.outcome));
        }

        let figures = fresh_figures(&diagnosis.subject, *collective, since, court);
        let Some(best) = figures.iter().copied().reduce(Bandwidth::max) else {
            let why = notes.iter().map(|note| format!("; {note}")).collect::<String>();
            return match has_pass {
                true => (RetestState::Unknown, format!("the pass measured nothing{why}")),
                false => waiting(format!(
                    "waiting for a new {collective} run to be posted or imported{why}"
                )),
            };
        };
        let wanted = diagnosis.evidence.iter().find_map(|fact| fact.expected_gb_per_s);
        let share = match diagnosis.kind {
            FindingKind::BandwidthRegression => court.outlook.rules.regression_ratio,
            _ => 1.0,
        };
        let floor = wanted.map(|wanted| Bandwidth(wanted.0 * share));
        let against =
            floor.map(|floor| format!(", against a floor of {floor}")).unwrap_or_default();
        let runs = text::count(figures.len(), "new run");
        let summary = format!("{best} at best in {runs} of {collective}{against}");
        if floor.is_some_and(|floor| best < floor) {
            return (RetestState::Faulty, summary);
        }
        by_assessment(entry, court, summary)
    }
}

/// For a NIC, only the runs on its rail.
fn fresh_figures(
    subject: &Subject,
    collective: Collective,
    since: Timestamp,
    court: &Court,
) -> Vec<Bandwidth> {
    let nodes: Vec<_> = subject.nodes().into_iter().cloned().collect();
    let rail = match subject {
        Subject::Nic(port) => court.world.layout.rails.get(&port.id()),
        _ => None,
    };
    let series = pairs(&nodes, court.outlook.matrix).flat_map(|pair| &pair.series);
    let alike = series.filter(|series| {
        series.kind.collective == collective
            && series.judges()
            && rail.is_none_or(|rail| series.kind.rail.as_ref() == Some(rail))
    });
    let latest = alike.filter_map(|series| Some(series.slice_for(None)?.latest));
    latest.filter(|reading| reading.at > since).map(|reading| reading.busbw).collect()
}

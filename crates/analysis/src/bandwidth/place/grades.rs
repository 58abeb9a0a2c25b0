//! Every pair of the candidates, measured or inferred, as one small number.

use railsight_model::Bandwidth;

use super::clique::Graph;
use crate::bandwidth::NodeIndex;
use crate::bandwidth::gate::Judge;
use crate::bandwidth::inference::Inference;

/// The pair would not pass the gate. Higher grades are bandwidths, in steps of 0.1%.
pub(super) const FAILS: u16 = 0;
const STEPS_PER_E: f64 = 1000.0;
/// One byte a second.
const SLOWEST: f64 = 1e-9;

fn grade(busbw: Bandwidth) -> u16 {
    ((busbw.0 / SLOWEST).max(1.0).ln() * STEPS_PER_E).round() as u16 + 1
}

pub(super) fn bandwidth(grade: u16) -> Bandwidth {
    Bandwidth((f64::from(grade.saturating_sub(1)) / STEPS_PER_E).exp() * SLOWEST)
}

/// The grade that is `share` of the bandwidth of `grade`.
pub(super) fn scaled(grade: u16, share: f64) -> u16 {
    self::grade(Bandwidth(bandwidth(grade).0 * share))
}

/// Copies a square's lower triangle to its upper. Block by block, since a whole column would miss
/// the cache at every cell.
fn mirror(cells: &mut [u16], side: usize) {
    const BLOCK: usize = 32;
    for first in (0..side).step_by(BLOCK) {
        for row in first..side {
            for column in first..row.min(first + BLOCK) {
                cells[column * side + row] = cells[row * side + column];
            }
        }
    }
}

pub(super) struct Grades {
    hosts: usize,
    cells: Vec<u16>,
}

impl Grades {
    pub(super) fn new(judge: &Judge, inference: &Inference, hosts: &[NodeIndex]) -> Self {
        let mut places = vec![None; judge.survey.outlook.matrix.nodes().len()];
        hosts.iter().enumerate().for_each(|(place, host)| places[host.get()] = Some(place));
        let mut cells = vec![FAILS; hosts.len() * hosts.len()];
        let mut set = |ends: [NodeIndex; 2], grade| {
            if let [Some(a), Some(b)] = ends.map(|end| places[end.get()]) {
                cells[a.max(b) * hosts.len() + a.min(b)] = grade;
            }
        };

        let links = &inference.links;
        let link_grades: Vec<_> = links.iter().map(|link| grade(link.busbw)).collect();
        let mut bars = vec![None; links.len()];
        inference.chains(hosts, |ends, chain| {
            let Some(estimate) = inference.estimate(ends, chain) else { return };
            let bar = *bars[estimate.typical]
                .get_or_insert_with(|| judge.bar(inference.figure(estimate.typical)));
            if links[estimate.limit].busbw >= bar {
                set(ends, link_grades[estimate.limit]);
            }
        });
        for edge in &judge.survey.edges {
            set(edge.ends, judge.passing(edge).map_or(FAILS, grade));
        }
        mirror(&mut cells, hosts.len());
        Self { hosts: hosts.len(), cells }
    }

    pub(super) fn hosts(&self) -> usize {
        self.hosts
    }

    pub(super) fn row(&self, host: usize) -> &[u16] {
        &self.cells[host * self.hosts..][..self.hosts]
    }

    /// The grades that some pair has, ascending, without [`FAILS`].
    pub(super) fn distinct(&self) -> Vec<u16> {
        let mut seen = vec![false; 1 << 16];
        self.cells.iter().for_each(|&cell| seen[usize::from(cell)] = true);
        (FAILS + 1..=u16::MAX).filter(|&grade| seen[usize::from(grade)]).collect()
    }

    pub(super) fn weakest(&self, set: &[usize]) -> u16 {
        let pairs =
            set.iter().enumerate().flat_map(|(at, &a)| set[..at].iter().map(move |&b| (a, b)));
        pairs.map(|(a, b)| self.row(a)[b]).min().unwrap_or(u16::MAX)
    }

    pub(super) fn graph(&self, least: u16) -> Graph {
        Graph::new((0..self.hosts).map(|host| self.row(host)), least)
    }
}

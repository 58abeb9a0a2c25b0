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

/// Gives both cells of each pair in a square the greater of their values. Tile by tile, and through
/// a copy, since going down a column would miss the cache at every cell.
fn mirror(cells: &mut [u16], side: usize) {
    const TILE: usize = 64;
    let mut turned = [[FAILS; TILE]; TILE];
    let spans = || (0..side).step_by(TILE).map(|first| first..side.min(first + TILE));
    for (rows, columns) in spans().flat_map(|rows| spans().map(move |it| (rows.clone(), it))) {
        for (x, column) in columns.clone().enumerate() {
            let across = &cells[column * side..][rows.clone()];
            turned.iter_mut().zip(across).for_each(|(row, &cell)| row[x] = cell);
        }
        for (row, turned) in rows.zip(&turned) {
            let own = &mut cells[row * side..][columns.clone()];
            own.iter_mut().zip(turned).for_each(|(cell, &other)| *cell = other.max(*cell));
        }
    }
}

pub(super) struct Grades {
    hosts: usize,
    cells: Vec<u16>,
    /// Each host's best measured pair, whose other end need not be a candidate.
    pub alone: Vec<u16>,
}

impl Grades {
    pub(super) fn new(judge: &Judge, inference: &Inference, hosts: &[NodeIndex]) -> Self {
        let mut places = vec![None; judge.survey.outlook.matrix.nodes().len()];
        hosts.iter().enumerate().for_each(|(place, host)| places[host.get()] = Some(place));
        let mut cells = vec![FAILS; hosts.len() * hosts.len()];
        let mut set = |ends: [NodeIndex; 2], grade| {
            if let [Some(a), Some(b)] = ends.map(|end| places[end.get()]) {
                cells[a * hosts.len() + b] = grade;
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
        let mut alone = vec![FAILS; hosts.len()];
        for edge in &judge.survey.edges {
            let ([a, b], grade) = (edge.ends, judge.passing(edge).map_or(FAILS, grade));
            set([a, b], grade);
            set([b, a], grade);
            for host in [a, b].into_iter().filter_map(|end| places[end.get()]) {
                alone[host] = grade.max(alone[host]);
            }
        }
        mirror(&mut cells, hosts.len());
        Self { hosts: hosts.len(), cells, alone }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirroring_reaches_every_cell_of_a_square_with_ragged_tiles() {
        const SIDE: usize = 150;
        let value = |row: usize, column: usize| (row * 7919 + column * 104_729) as u16;
        let square = |cell: &dyn Fn(usize, usize) -> u16| {
            Vec::from_iter((0..SIDE * SIDE).map(|at| cell(at / SIDE, at % SIDE)))
        };
        let mut cells = square(&value);
        mirror(&mut cells, SIDE);
        assert!(cells == square(&|a, b| value(a, b).max(value(b, a))));
    }
}

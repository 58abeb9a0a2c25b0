//! The whole matrix as one question sees it: where each pair stands, and each class's floor.

use jiff::Timestamp;
use railsight_model::{Bandwidth, ByteSize, Mesh, NodeName, Period};

use super::class::{Calibrations, Census, ClassKey};
use super::{Calibration, Family, Figure, Mishap, NodeIndex, Outlook, Pair, Question};

#[derive(Clone, Copy, Debug)]
pub enum Standing<'a> {
    Fresh(Figure<'a>),
    Stale(Figure<'a>),
    Failed(&'a Mishap),
    /// It has been measured, but has no figure for the mesh that joins it now.
    Rerouted(Mesh),
}

/// A pair that has been measured.
#[derive(Clone, Copy, Debug)]
pub struct Edge<'a> {
    pub ends: [NodeIndex; 2],
    pub standing: Standing<'a>,
    pub(super) pair: &'a Pair,
    /// Of its figure. Without one, zero.
    pub(super) gist: Gist,
}

/// What the loops over all pairs need of a figure, copied so that they chase no pointers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gist {
    pub busbw: Bandwidth,
    pub at_nanos: i64,
    class: u32,
}

impl Gist {
    fn new(figure: Figure, class: usize) -> Self {
        Self {
            busbw: figure.busbw(),
            at_nanos: figure.at().as_nanosecond() as i64,
            class: class as u32,
        }
    }
}

impl<'a> Edge<'a> {
    /// Fresh or stale.
    pub fn figure(&self) -> Option<Figure<'a>> {
        match self.standing {
            Standing::Fresh(figure) | Standing::Stale(figure) => Some(figure),
            Standing::Failed(_) | Standing::Rerouted(_) => None,
        }
    }
}

pub struct Survey<'a> {
    pub edges: Vec<Edge<'a>>,
    pub(super) outlook: Outlook<'a>,
    pub(super) question: Question,
    doubted_since: Vec<Option<Timestamp>>,
    calibrations: Calibrations,
}

impl<'a> Survey<'a> {
    pub fn new(outlook: Outlook<'a>, question: Question) -> Self {
        Self::of_pairs(outlook, question, outlook.matrix.pairs())
    }

    /// `pairs` must be in the matrix's order, and hold all that the question is about.
    pub(super) fn of_pairs(
        outlook: Outlook<'a>,
        question: Question,
        pairs: impl Iterator<Item = ([NodeIndex; 2], &'a Pair)>,
    ) -> Self {
        let matrix = outlook.matrix;
        let in_service: Vec<_> = matrix
            .nodes()
            .map(|node| !outlook.out_of_service.contains(matrix.name(node)))
            .collect();
        let family = Family::of(question.collective);
        let doubted_since: Vec<_> =
            matrix.nodes().map(|node| outlook.doubts.get(&(family, node)).copied()).collect();
        let (mut census, mut forgotten) = (Census::default(), Vec::new());
        let edge = |(ends, pair): ([NodeIndex; 2], &'a Pair)| {
            let seen = outlook.meshes.between(matrix.name(ends[0]), matrix.name(ends[1]));
            let mesh = seen.unwrap_or_else(|| pair.latest_mesh());
            let since = ends
                .iter()
                .filter_map(|end| doubted_since[end.get()])
                .max()
                .unwrap_or(Timestamp::MIN);
            let Some(standing) = standing(pair, &question, mesh, since) else {
                let last = pair.figures(&question, mesh).max_by_key(|figure| figure.at());
                forgotten.extend(last.map(|figure| (ends, pair, figure)));
                return None;
            };
            let mut edge = Edge { ends, standing, pair, gist: Gist::default() };
            if let Some(figure) = edge.figure() {
                edge.gist = Gist::new(figure, census.count(matrix, figure));
            }
            Some(edge)
        };
        let mut edges = Vec::with_capacity(pairs.size_hint().0);
        edges.extend(
            pairs.filter(|(ends, _)| ends.iter().all(|end| in_service[end.get()])).filter_map(edge),
        );
        let calibrations = census.calibrate(&outlook, &question);
        let mut survey = Self { edges, outlook, question, doubted_since, calibrations };
        survey.recall_the_bad(forgotten);
        survey
    }

    /// A pair that was too slow when it was last measured, however long ago, is not to be inferred good.
    fn recall_the_bad(&mut self, forgotten: Vec<([NodeIndex; 2], &'a Pair, Figure<'a>)>) {
        let known = self.edges.len();
        for (ends, pair, figure) in forgotten {
            let floor = self.question.min_busbw.or_else(|| self.floor(figure));
            if floor.is_some_and(|floor| figure.busbw() < floor)
                && !self.question.is_known(figure.at())
                && let Some(class) = self.calibrations.place(self.class_key(figure))
            {
                self.edges.push(Edge {
                    ends,
                    standing: Standing::Stale(figure),
                    pair,
                    gist: Gist::new(figure, class),
                });
            }
        }
        if self.edges.len() > known {
            self.edges.sort_by_key(|edge| edge.ends);
        }
    }

    pub fn calibrations(&self) -> impl Iterator<Item = &Calibration> {
        self.calibrations.all.iter()
    }

    pub(super) fn is_in_doubt(&self, node: NodeIndex) -> bool {
        self.doubted_since[node.get()].is_some()
    }

    /// Of an edge that has a figure.
    pub(super) fn calibration_of(&self, edge: &Edge) -> &Calibration {
        &self.calibrations.all[edge.gist.class as usize]
    }

    /// The lesser index first.
    pub(super) fn edge(&self, ends: [NodeIndex; 2]) -> Option<&Edge<'a>> {
        self.edges.get(self.edges.binary_search_by_key(&ends, |edge| edge.ends).ok()?)
    }

    pub(super) fn class_key(&self, figure: Figure) -> ClassKey {
        ClassKey::of(self.outlook.matrix, figure)
    }

    pub(super) fn calibration(&self, figure: Figure) -> Option<&Calibration> {
        self.calibrations.get(self.class_key(figure))
    }

    pub fn floor(&self, figure: Figure) -> Option<Bandwidth> {
        Some(self.calibration(figure)?.floor?.get())
    }

    pub fn is_slow(&self, figure: Figure) -> bool {
        self.floor(figure).is_some_and(|floor| figure.busbw() < floor)
    }

    pub(super) fn names(&self, ends: [NodeIndex; 2]) -> [&'a NodeName; 2] {
        ends.map(|end| self.outlook.matrix.name(end))
    }

    /// `a ↔ b`.
    pub(super) fn label(&self, ends: [NodeIndex; 2]) -> String {
        let [a, b] = self.names(ends);
        format!("{a} ↔ {b}")
    }

    pub(super) fn age(&self, at: Timestamp) -> Period {
        Period::between(at, self.outlook.now)
    }

    /// `a ↔ b: 41.2 GB/s (all_reduce, 16MiB, 3h ago)`.
    pub(super) fn describe(&self, figure: Figure) -> String {
        let (kind, [src, dst]) = (&figure.series.kind, self.names(figure.series.ends));
        let arrow = if kind.collective.is_one_way() { '→' } else { '↔' };
        let rail = kind.rail.as_ref().map(|rail| format!(", rail {rail}")).unwrap_or_default();
        let relay = if kind.mesh == Mesh::HubRelay { ", hub-relay" } else { "" };
        format!(
            "{src} {arrow} {dst}: {} ({}, {}{rail}{relay}, {} ago)",
            figure.busbw(),
            kind.collective,
            ByteSize(figure.slice.size_bytes),
            self.age(figure.at())
        )
    }
}

fn standing<'a>(
    pair: &'a Pair,
    question: &Question,
    mesh: Mesh,
    since: Timestamp,
) -> Option<Standing<'a>> {
    if let Some(mishap) = pair.standing_failure(question) {
        return Some(Standing::Failed(mishap));
    }
    Some(match pair.figure(question, mesh, since) {
        Some(figure) if figure.at() >= question.fresh_since => Standing::Fresh(figure),
        Some(figure) => Standing::Stale(figure),
        None => {
            let other = if mesh == Mesh::Direct { Mesh::HubRelay } else { Mesh::Direct };
            // Whatever test showed it to be relayed, direct pairs say nothing of it.
            let is_relayed = mesh == Mesh::HubRelay
                && pair.last_measured(mesh).is_some_and(|at| question.is_known(at));
            (is_relayed || pair.figure(question, other, since).is_some())
                .then_some(Standing::Rerouted(mesh))?
        }
    })
}

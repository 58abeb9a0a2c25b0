//! Whether every pair of some hosts meets a requirement.

mod absence;
mod judge;

use std::hash::Hash;

use railsight_model::{
    Bandwidth, GateReport, GateVerdict, Mesh, NodeName, PairCounts, Reason, ReasonKind,
    Requirement, WeakestPair, text,
};
use rustc_hash::FxHashMap;

pub(super) use self::absence::explain_absence;
pub(super) use self::judge::Judge;
use super::inference::Estimate;
use super::matrix::sorted;
use super::{Figure, NodeIndex, Outlook, Pair, Question, Standing, Survey};

const MAX_REASONS: usize = 1000;

/// `nodes` holds no name twice. `obstacles` are the reasons that do not come from bandwidth.
pub fn gate(
    outlook: Outlook,
    nodes: &[NodeName],
    requirement: &Requirement,
    obstacles: Vec<Reason>,
) -> GateReport {
    let survey = Survey::new(outlook, Question::new(&outlook, requirement));
    Gate::new(&Judge::new(&survey, requirement), obstacles).decide(nodes)
}

/// Pairs that share one fate, and one of them.
#[derive(Clone, Copy)]
struct Crowd {
    pairs: usize,
    example: [NodeIndex; 2],
}

fn join<K: Eq + Hash>(crowds: &mut FxHashMap<K, Crowd>, key: K, example: [NodeIndex; 2]) {
    crowds.entry(key).or_insert(Crowd { pairs: 0, example }).pairs += 1;
}

fn in_order<K: Ord + Copy>(
    crowds: FxHashMap<K, Crowd>,
) -> impl DoubleEndedIterator<Item = (K, Crowd)> {
    let mut crowds = Vec::from_iter(crowds);
    crowds.sort_by_key(|&(key, _)| key);
    crowds.into_iter()
}

pub(super) struct Gate<'j, 'a> {
    judge: &'j Judge<'a>,
    counts: PairCounts,
    reasons: Vec<Reason>,
    reasons_omitted: usize,
    /// Its figure, the figure whose class it is in, and its ends if the figure is inferred.
    weakest: Option<(Figure<'a>, Figure<'a>, Option<[NodeIndex; 2]>)>,
    without_floor: usize,
    without_relay_figure: usize,
    against_class_relay: usize,
}

impl<'j, 'a> Gate<'j, 'a> {
    pub(super) fn new(judge: &'j Judge<'a>, reasons: Vec<Reason>) -> Self {
        Self {
            judge,
            counts: PairCounts::default(),
            reasons,
            reasons_omitted: 0,
            weakest: None,
            without_floor: 0,
            without_relay_figure: 0,
            against_class_relay: 0,
        }
    }

    pub(super) fn decide(mut self, nodes: &[NodeName]) -> GateReport {
        let survey = self.judge.survey;
        let members: Vec<_> =
            nodes.iter().filter_map(|node| survey.outlook.matrix.index(node)).collect();
        let measured_with = self.judge_measured(&members);
        self.counts.total = nodes.len() * nodes.len().saturating_sub(1) / 2;
        if self.counts.measured < self.counts.total {
            self.judge_the_rest(nodes, members, &measured_with);
        }

        self.counts.unknown = self.counts.total - self.counts.measured - self.counts.inferred;
        let passes = self.reasons.is_empty() && self.counts.unknown == 0;
        self.reasons.sort_by_key(|reason| reason.kind);
        GateReport {
            verdict: if passes { GateVerdict::Pass } else { GateVerdict::Refuse },
            nodes: nodes.to_vec(),
            collective: survey.question.collective,
            weakest: self.weakest(),
            pairs: self.counts,
            notes: self.notes(),
            reasons: self.reasons,
            reasons_omitted: self.reasons_omitted,
        }
    }

    /// Returns, for each host, the members that it has been measured with, sorted.
    fn judge_measured(&mut self, members: &[NodeIndex]) -> Vec<Vec<NodeIndex>> {
        let survey = self.judge.survey;
        let mut is_member = vec![false; survey.outlook.matrix.nodes().len()];
        members.iter().for_each(|member| is_member[member.get()] = true);
        let mut measured_with = vec![Vec::new(); is_member.len()];
        for edge in
            survey.edges.iter().filter(|edge| edge.ends.iter().all(|end| is_member[end.get()]))
        {
            // The edges come sorted, and so these lists do.
            let [a, b] = edge.ends;
            measured_with[a.get()].push(b);
            measured_with[b.get()].push(a);
            self.counts.measured += usize::from(matches!(edge.standing, Standing::Fresh(_)));
            if let Some(figure) = edge.figure() {
                self.weigh(edge.gist.busbw, figure, figure, None);
                self.note_what_is_unchecked(self.judge.floor_of(edge), figure, Some(edge.pair), 1);
            }
            if self.judge.passing(edge).is_some() {
                continue;
            }
            if self.reasons.len() < MAX_REASONS {
                self.object(self.judge.objections(edge));
            } else {
                self.reasons_omitted += 1;
            }
        }
        measured_with
    }

    fn judge_the_rest(
        &mut self,
        nodes: &[NodeName],
        mut members: Vec<NodeIndex>,
        measured_with: &[Vec<NodeIndex>],
    ) {
        let survey = self.judge.survey;
        let Outlook { matrix, out_of_service, .. } = survey.outlook;
        let inference = self.judge.inference();
        let is_linked = |index| inference.best_link(index).is_some();
        // A host whose only pairs were objected to just now needs no second reason.
        let is_absent = |node: &&NodeName| {
            let is_explained =
                |index: NodeIndex| is_linked(index) || !measured_with[index.get()].is_empty();
            !out_of_service.contains(*node) && !matrix.index(node).is_some_and(is_explained)
        };
        let absent: Vec<_> = nodes.iter().filter(is_absent).collect();
        self.object(explain_absence(survey, &absent));

        members.retain(|&member| is_linked(member));
        self.judge_inferred(&members, measured_with);
    }

    fn judge_inferred(&mut self, members: &[NodeIndex], measured_with: &[Vec<NodeIndex>]) {
        let (survey, inference) = (self.judge.survey, self.judge.inference());
        let matrix = survey.outlook.matrix;
        let (mut estimates, mut without_example) = (FxHashMap::default(), FxHashMap::default());
        let groups = inference.chains(members, |ends @ [a, b], chain| {
            if measured_with[a.get()].binary_search(&b).is_ok() {
                return;
            }
            match inference.estimate(ends, chain) {
                Some(estimate) => join(&mut estimates, estimate, ends),
                None => {
                    let sites = sorted(ends.map(|end| matrix.site_index(end)));
                    join(&mut without_example, (sites, inference.mesh(ends)), ends);
                }
            }
        });
        in_order(estimates)
            .rev()
            .for_each(|(estimate, crowd)| self.judge_estimate(estimate, crowd));

        for ((sites, mesh), Crowd { pairs, example }) in in_order(without_example) {
            let [a, b] = sites.map(|site| matrix.site_at(site));
            let mesh = mesh.map(|mesh| format!("{mesh} ")).unwrap_or_default();
            let text = format!(
                "{} unknown: never measured, and no {mesh}pair between {a} and {b} has a fresh figure to infer from",
                self.subject(pairs, example)
            );
            self.object([Reason::new(ReasonKind::Unmeasured, survey.names(example), text)]);
        }
        if let [first, second, ..] = &groups[..] {
            let group = |group: &Vec<_>| {
                format!("({})", text::list(group.iter().map(|&node| matrix.name(node))))
            };
            let text = format!(
                "the pairs between {} groups are unknown: never measured, and no chain of fresh figures joins them to infer from: {}",
                groups.len(),
                text::list(groups.iter().map(group))
            );
            self.object([Reason::new(
                ReasonKind::Unlinked,
                survey.names([first[0], second[0]]),
                text,
            )]);
        }
    }

    fn judge_estimate(&mut self, estimate: Estimate, Crowd { pairs, example }: Crowd) {
        let (judge, inference) = (self.judge, self.judge.inference());
        let (limit, like) = (inference.figure(estimate.limit), inference.figure(estimate.typical));
        self.counts.inferred += pairs;
        self.weigh(limit.busbw(), limit, like, Some(example));
        self.note_what_is_unchecked(judge.floor(like), like, None, pairs);
        for shortfall in judge.shortfalls(limit.busbw(), like, None) {
            let (kind, rest) = judge.explain(shortfall, limit.busbw(), like);
            let text = format!(
                "{} not measured, and inferred from {}, which {rest}",
                self.subject(pairs, example),
                judge.survey.describe(limit)
            );
            self.object([Reason::new(kind, judge.survey.names(example), text)]);
        }
    }

    /// `a ↔ b is`, or `a ↔ b and 7 more pairs are`.
    fn subject(&self, pairs: usize, example: [NodeIndex; 2]) -> String {
        let example = self.judge.survey.label(sorted(example));
        match pairs - 1 {
            0 => format!("{example} is"),
            more => format!("{example} and {} are", text::count(more, "more pair")),
        }
    }

    fn object(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        self.reasons.extend(reasons);
        self.reasons_omitted += self.reasons.len().saturating_sub(MAX_REASONS);
        self.reasons.truncate(MAX_REASONS);
    }

    /// Of equals the first stays, and so a measured pair.
    fn weigh(
        &mut self,
        busbw: Bandwidth,
        figure: Figure<'a>,
        like: Figure<'a>,
        inferred_for: Option<[NodeIndex; 2]>,
    ) {
        if self.weakest.is_none_or(|(weakest, ..)| busbw < weakest.busbw()) {
            self.weakest = Some((figure, like, inferred_for));
        }
    }

    fn note_what_is_unchecked(
        &mut self,
        floor: Option<Bandwidth>,
        like: Figure,
        pair: Option<&Pair>,
        pairs: usize,
    ) {
        if floor.is_none() {
            self.without_floor += pairs;
        }
        if self.judge.requirement.min_direct_ratio.is_some()
            && like.series.kind.mesh == Mesh::Direct
        {
            match self.judge.relay_figure(like, pair) {
                None => self.without_relay_figure += pairs,
                Some((_, false)) => self.against_class_relay += pairs,
                Some((_, true)) => {}
            }
        }
    }

    fn weakest(&self) -> Option<WeakestPair> {
        let (survey, (figure, like, inferred_for)) = (self.judge.survey, self.weakest?);
        let [src_node, dst_node] = survey.names(inferred_for.map_or(figure.series.ends, sorted));
        let source = |ends| {
            let chain = self.judge.inference().chain(sorted(ends));
            let between = chain.iter().skip(1).take(chain.len().saturating_sub(2));
            format!(
                "a chain of measured pairs through {}, the ends' latest figures, and their class; the least of these is {}",
                text::list(between.map(|&node| survey.outlook.matrix.name(node))),
                survey.describe(figure)
            )
        };

        Some(WeakestPair {
            src_node: src_node.clone(),
            dst_node: dst_node.clone(),
            busbw_gb_per_s: figure.busbw(),
            floor_gb_per_s: self.judge.floor(like),
            size_bytes: figure.slice.size_bytes,
            mesh: like.series.kind.mesh,
            rail: figure.series.kind.rail.clone(),
            measured_at: figure.at(),
            age_s: survey.outlook.now.duration_since(figure.at()).as_secs().max(0).unsigned_abs(),
            inferred_from: inferred_for.map(source),
        })
    }

    fn notes(&self) -> Vec<String> {
        let notes = [
            (
                self.counts.inferred,
                "not measured, but inferred from the chains of fresh figures that join them, their ends' latest figures and their class's median",
            ),
            (
                self.without_floor,
                "held to no floor: none was given, and the class has too few figures to calibrate one",
            ),
            (
                self.against_class_relay,
                "held against the class's relay figure, for lack of the pair's own",
            ),
            (
                self.without_relay_figure,
                "not checked for the direct-to-relay ratio: there is no relay figure for the pair or its class",
            ),
        ];
        let note =
            |(pairs, what)| (pairs > 0).then(|| format!("{} {what}", text::count(pairs, "pair")));
        notes.into_iter().filter_map(note).collect()
    }
}

//! What the matrix shows to be wrong.

mod fallback;
mod pipeline;
mod regression;
mod slow;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use railsight_model::{
    Bandwidth, Collective, Diagnosis, Evidence, Fabric, FindingKind, Layout, NodeName, RailName,
    Requirement, Severity, Subject,
};

use super::{Doubts, Family, Figure, Matrix, NodeIndex, Outlook, Pair, Question, Scope, Survey};
use crate::Topic;

/// More findings of one kind than this would tell nobody more.
const MAX_OF_A_KIND: usize = 100;
const MAX_EVIDENCE: usize = 8;
/// Trouble with one peer may be the peer's fault, or that of a cable between switches.
const WITNESSES: usize = 2;

/// What the agents add to the matrix.
pub struct HostFacts<'a> {
    pub fabric: &'a Fabric,
    pub layout: &'a Layout,
    /// For each host, those of greater name that an overlay has ever joined it to directly.
    pub been_direct: Vec<(&'a NodeName, &'a BTreeSet<NodeName>)>,
}

/// Walking the matrix is costly, so the result is kept from one review to the next.
#[derive(Debug, Default)]
pub struct BandwidthSuspicions {
    pub(crate) diagnoses: BTreeMap<Topic, Diagnosis>,
    pub doubts: Doubts,
}

impl BandwidthSuspicions {
    pub fn new(outlook: Outlook, hosts: &HostFacts) -> Self {
        let (mut found, none) = (Self::default(), Doubts::new());
        let outlook = Outlook { doubts: &none, ..outlook };
        fallback::check_relays(&outlook, hosts, &mut found);
        fallback::check_sockets(&outlook, hosts, &mut found);
        for ((collective, rail), pairs) in pairs_by_test(outlook.matrix) {
            let mut question =
                Question::new(&outlook, &Requirement { collective, ..Requirement::default() });
            question.scope = rail.cloned().map_or(Scope::WholeNodes, Scope::Rail);
            // No figure is below zero, so none that is uncharacterized is recalled.
            question.min_busbw = Some(Bandwidth(0.0));
            let survey = Survey::of_pairs(outlook, question, pairs.into_iter());
            slow::check_hosts(&survey, hosts, &mut found);
            regression::check(&survey, &mut found);
            slow::check_pairs(&survey, &mut found);
            pipeline::check_hosts(&survey, &mut found);
        }
        pipeline::check(&outlook, &mut found);
        found.fold();
        found
    }

    /// The first suspicion about a topic stands, so checks run from the surest to the vaguest.
    fn suspect(&mut self, topic: Topic, diagnosis: impl FnOnce() -> Diagnosis) {
        self.diagnoses.entry(topic).or_insert_with(diagnosis);
    }

    /// `evidence` has the times of the runs that speak against the host.
    fn doubt(
        &mut self,
        survey: &Survey,
        host: NodeIndex,
        evidence: impl Iterator<Item = Timestamp>,
    ) {
        let Some(since) = evidence.min() else { return };
        let doubt =
            self.doubts.entry((Family::of(survey.question.collective), host)).or_insert(since);
        *doubt = since.min(*doubt);
    }

    /// One cause, one finding: a pair's slowness goes under a finding that explains it.
    fn fold(&mut self) {
        let topics: BTreeSet<_> = self.diagnoses.keys().cloned().collect();
        let is_explained = |topic: &Topic| {
            let causes = match topic.clone() {
                Topic::HostBandwidth(node) => vec![Topic::HostSockets(node)],
                Topic::PairBandwidth(a, b) => vec![
                    Topic::HostBandwidth(a.clone()),
                    Topic::HostBandwidth(b.clone()),
                    Topic::HostSockets(a.clone()),
                    Topic::HostSockets(b.clone()),
                    Topic::PairSockets(a, b),
                ],
                _ => Vec::new(),
            };
            causes.iter().any(|cause| topics.contains(cause))
        };
        let mut told: BTreeMap<FindingKind, usize> = BTreeMap::new();
        self.diagnoses.retain(|topic, diagnosis| {
            let of_its_kind = told.entry(diagnosis.kind).or_default();
            let stays = !is_explained(topic) && *of_its_kind < MAX_OF_A_KIND;
            *of_its_kind += usize::from(stays);
            stays
        });
    }
}

type Pairs<'a> = Vec<([NodeIndex; 2], &'a Pair)>;

/// For each collective over whole nodes, or on one rail, the pairs that have run it.
fn pairs_by_test(matrix: &Matrix) -> BTreeMap<(Collective, Option<&RailName>), Pairs<'_>> {
    let mut tests: BTreeMap<_, Pairs> = BTreeMap::new();
    for (ends, pair) in matrix.pairs() {
        let measured = pair.series.iter().map(|series| &series.kind);
        for kind in measured.chain(pair.mishaps.iter().map(|mishap| &mishap.kind)) {
            let pairs = tests.entry((kind.collective, kind.rail.as_ref())).or_default();
            if pairs.last().is_none_or(|(last, _)| *last != ends) {
                pairs.push((ends, pair));
            }
        }
    }
    tests
}

/// None of these is critical: a slow host still serves a job whose floor it meets.
fn warning(
    kind: FindingKind,
    subject: Subject,
    summary: String,
    evidence: impl IntoIterator<Item = Evidence>,
    action: String,
) -> Diagnosis {
    let evidence = evidence.into_iter().take(MAX_EVIDENCE).collect();
    Diagnosis { kind, severity: Severity::Warning, subject, summary, evidence, action }
}

fn pair_subject(nodes: [&NodeName; 2]) -> Subject {
    Subject::Pair { nodes: nodes.into_iter().cloned().collect() }
}

fn measured(survey: &Survey, figure: Figure, expected: Option<Bandwidth>) -> Evidence {
    Evidence {
        busbw_gb_per_s: Some(figure.busbw()),
        expected_gb_per_s: expected,
        ..survey.describe(figure).into()
    }
}

/// The command that measures `nodes` again as `survey` saw them.
fn retest(survey: &Survey, nodes: &str) -> String {
    let question = &survey.question;
    let per_rail = if question.collective.is_nccl() && question.scope != Scope::WholeNodes {
        " --per-rail"
    } else {
        ""
    };
    format!("`railsight bench {nodes} --collective {}{per_rail}`", question.collective)
}

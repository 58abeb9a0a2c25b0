//! Choosing hosts for a job, and saying why each of the others was left.

mod clique;
mod grades;
mod search;

use railsight_model::{
    Exclusion, GroupName, NodeName, Placement, Reason, ReasonKind, Requirement, text,
};

use self::grades::{FAILS, Grades, bandwidth};
use super::gate::{Gate, Judge, explain_absence};
use super::inference::Inference;
use super::matrix::sorted;
use super::{NodeIndex, Outlook, Question, Survey};

pub struct Candidate<'a> {
    pub node: &'a NodeName,
    pub group: Option<&'a GroupName>,
    /// What rules it out, apart from bandwidth.
    pub obstacle: Option<Reason>,
}

/// The set passes the [`gate`](super::gate()). `nodelist` is left for the caller to fill in.
pub fn place(
    outlook: Outlook,
    candidates: Vec<Candidate>,
    count: usize,
    requirement: &Requirement,
) -> Placement {
    let survey = Survey::new(outlook, Question::new(&outlook, requirement));
    let judge = Judge::new(&survey, requirement);
    let inference = judge.inference();
    let (matrix, offered) = (outlook.matrix, candidates.len());

    let (mut hosts, mut groups, mut absent, mut excluded) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Candidate { node, group, obstacle } in candidates {
        match (obstacle, matrix.index(node).filter(|&index| inference.best_link(index).is_some())) {
            (Some(reason), _) => excluded.push(exclusion(node, reason)),
            (None, None) => absent.push(node),
            (None, Some(index)) => {
                hosts.push(index);
                groups.push(group);
            }
        }
    }
    let reasons = explain_absence(&survey, &absent);
    excluded.extend(absent.into_iter().zip(reasons).map(|(node, reason)| exclusion(node, reason)));

    let grades = Grades::new(&judge, inference, &hosts);
    let mut set = search::best_set(&grades, &groups, count).unwrap_or_default();
    set.sort();
    let outcome = Outcome {
        judge: &judge,
        inference,
        grades: &grades,
        hosts: &hosts,
        set: &set,
        is_for_one: count == 1,
        weakest: grades.weakest(&set),
    };
    let left = (0..hosts.len()).filter(|host| set.binary_search(host).is_err());
    excluded.extend(left.map(|host| exclusion(matrix.name(hosts[host]), outcome.why_left(host))));
    excluded.sort_by(|a, b| (a.kind, &a.node).cmp(&(b.kind, &b.node)));

    let nodes: Vec<_> = set.iter().map(|&host| matrix.name(hosts[host]).clone()).collect();
    let mut spanned: Vec<_> = set.iter().filter_map(|&host| groups[host]).collect();
    spanned.sort();
    spanned.dedup();
    let shortfall = set.is_empty().then(|| {
        format!(
            "no set of {} passes the gate: of {}, at most {} were found to pass together",
            text::count(count, "host"),
            text::count(offered, "candidate"),
            search::most_that_pass(&grades, count)
        )
    });
    Placement {
        gate: (nodes.len() > 1).then(|| Gate::new(&judge, Vec::new()).decide(&nodes)),
        nodes,
        nodelist: String::new(),
        shortfall,
        leaf_groups: spanned.len(),
        excluded,
    }
}

fn exclusion(node: &NodeName, reason: Reason) -> Exclusion {
    Exclusion { node: node.clone(), kind: reason.kind, reason: reason.text }
}

/// Hosts are places in `hosts` here.
struct Outcome<'a> {
    judge: &'a Judge<'a>,
    inference: &'a Inference<'a>,
    grades: &'a Grades,
    hosts: &'a [NodeIndex],
    set: &'a [usize],
    is_for_one: bool,
    weakest: u16,
}

impl Outcome<'_> {
    fn why_left(&self, host: usize) -> Reason {
        let (survey, row, index) = (self.judge.survey, self.grades.row(host), self.hosts[host]);
        let objection = |ends| self.judge.objections(survey.edge(ends)?).into_iter().next();
        let about_host = |kind, text| Reason::new(kind, [], text);

        // If its best pair will not do, the host itself is to blame.
        let best = self.inference.best_link(index).map(|link| link.ends);
        let passes_with_none = match self.is_for_one {
            true => self.grades.alone[host] == FAILS,
            false => row.iter().all(|&grade| grade == FAILS),
        };
        if let Some(reason) = best.and_then(objection).filter(|_| passes_with_none) {
            return Reason { text: format!("even its best pair, {}", reason.text), ..reason };
        }
        if self.is_for_one {
            return about_host(ReasonKind::NotBest, "its best pair is no faster".into());
        }
        let Some(&worst) = self.set.iter().min_by_key(|&&member| row[member]) else {
            let passing = row.iter().filter(|&&grade| grade != FAILS).count();
            return about_host(
                ReasonKind::NotBest,
                format!("it passes with {}", text::count(passing, "other candidate")),
            );
        };
        let partner = survey.outlook.matrix.name(self.hosts[worst]);
        match row[worst] {
            FAILS => {
                let mut failing = self.set.iter().filter(|&&member| row[member] == FAILS);
                let measured =
                    failing.find_map(|&member| objection(sorted([index, self.hosts[member]])));
                measured.unwrap_or_else(|| {
                    let text = format!("it was not measured with {partner}, and no figure that passes can be inferred");
                    about_host(ReasonKind::Unmeasured, text)
                })
            }
            grade if grade < self.weakest => about_host(
                ReasonKind::NotBest,
                format!("it would bring the set down to {}, with {partner}", bandwidth(grade)),
            ),
            _ => about_host(ReasonKind::NotBest, "it is as good, but the set is full".into()),
        }
    }
}

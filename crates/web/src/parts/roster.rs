//! The hosts in the order of their leaf groups, and how a heatmap's axis folds them.

use std::collections::HashMap;
use std::ops::Range;

use railsight_model::{LeafGroup, NodeName, text};
use railsight_server::Refusal;

/// An axis has no more rows or columns.
const MAX_BINS: usize = 32;

pub(crate) struct Roster {
    /// Each with the number of its group.
    hosts: Vec<(usize, NodeName)>,
    places: HashMap<NodeName, usize>,
}

/// A run of hosts.
pub(crate) type Span = Range<usize>;

impl Roster {
    /// Those in no group come last, as one more.
    pub(crate) fn new<'a>(groups: &[LeafGroup], hosts: impl Iterator<Item = &'a NodeName>) -> Self {
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|it| {
            it.nodes.iter().map(|it| text::natural_key(it.as_str())).min()
        });
        let members = groups.iter().enumerate();
        let group_of: HashMap<_, _> =
            members.flat_map(|(at, it)| it.nodes.iter().map(move |node| (node, at))).collect();
        let hosts: HashMap<_, _> =
            hosts.map(|node| (node, group_of.get(node).copied().unwrap_or(usize::MAX))).collect();
        let mut hosts =
            Vec::from_iter(hosts.into_iter().map(|(node, group)| (group, node.clone())));
        hosts.sort_by_cached_key(|(group, node)| {
            (*group, text::natural_key(node.as_str()), node.clone())
        });
        let places = hosts.iter().enumerate().map(|(at, (_, node))| (node.clone(), at)).collect();
        Self { hosts, places }
    }

    pub(crate) fn all(&self) -> Span {
        0..self.hosts.len()
    }

    pub(crate) fn place(&self, node: &NodeName) -> Option<usize> {
        self.places.get(node).copied()
    }

    pub(crate) fn host(&self, place: usize) -> &NodeName {
        &self.hosts[place].1
    }

    /// From `FIRST~LAST` or `HOST`. Without either, all of them.
    pub(crate) fn span(&self, asked: Option<&str>) -> Result<Span, Refusal> {
        let Some(asked) = asked else { return Ok(self.all()) };
        let place = |name: &str| {
            name.parse().ok().and_then(|node| self.place(&node)).ok_or_else(|| {
                Refusal::NotFound(format!("this heatmap has no host `{}`", text::excerpt(name)))
            })
        };
        let (first, last) = asked.split_once('~').unwrap_or((asked, asked));
        let (first, last) = (place(first)?, place(last)?);
        Ok(first.min(last)..first.max(last) + 1)
    }

    /// The reverse of [`Self::span`].
    pub(crate) fn parameter(&self, span: &Span) -> String {
        match span.len() {
            1 => self.host(span.start).to_string(),
            _ => format!("{}~{}", self.host(span.start), self.host(span.end - 1)),
        }
    }

    pub(crate) fn label(&self, span: &Span) -> String {
        from_to(self.host(span.start).as_str(), self.host(span.end - 1).as_str())
    }

    /// Into groups, or runs of groups; if it has one group or up to `unfolded` hosts, into hosts.
    pub(crate) fn split(&self, span: &Span, unfolded: usize) -> Vec<Span> {
        let is_first = |&at: &usize| at == span.start || self.hosts[at].0 != self.hosts[at - 1].0;
        let mut starts = Vec::from_iter(span.clone().filter(is_first));
        let mut most = MAX_BINS;
        if starts.len() == 1 || span.len() <= unfolded {
            (starts, most) = (span.clone().collect(), 2 * MAX_BINS);
        }
        let starts =
            Vec::from_iter(starts.chunks(starts.len().div_ceil(most).max(1)).map(|it| it[0]));
        let ends = starts.iter().skip(1).chain([&span.end]);
        starts.iter().zip(ends).map(|(&start, &end)| start..end).collect()
    }
}

/// `gpu001–032` for `gpu001` and `gpu032`.
pub(crate) fn from_to(first: &str, last: &str) -> String {
    let stem = first.trim_end_matches(|c: char| c.is_ascii_digit());
    match last.strip_prefix(stem).filter(|rest| rest.parse::<u64>().is_ok()) {
        _ if first == last => first.into(),
        Some(number) => format!("{first}–{number}"),
        None => format!("{first} … {last}"),
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::GroupName;

    use super::*;

    fn roster(groups: usize, size: usize, strays: usize) -> Roster {
        let name = |number: usize| NodeName::lossy(&format!("h{number}"));
        let group = |at: usize| LeafGroup {
            name: GroupName::lossy(&format!("g{at}")),
            switches: Vec::new(),
            nodes: (at * size..(at + 1) * size).map(name).collect(),
        };
        let hosts = Vec::from_iter((0..groups * size + strays).map(name));
        Roster::new(&Vec::from_iter((0..groups).rev().map(group)), hosts.iter())
    }

    #[test]
    fn any_fleet_opens_into_single_hosts_in_a_few_steps_and_loses_none() {
        for roster in [roster(128, 32, 0), roster(1, 4096, 0), roster(3, 5, 200), roster(0, 0, 1)] {
            let mut spans = vec![roster.all()];
            for _ in 0..3 {
                let splits = Vec::from_iter(spans.iter().map(|span| roster.split(span, 0)));
                assert!(splits.iter().all(|bins| bins.len() <= 64));
                spans = splits.concat();
            }
            assert!(spans.into_iter().eq(roster.all().map(|at| at..at + 1)));
        }
    }

    #[test]
    fn a_span_reads_back_from_its_url() {
        let roster = roster(3, 4, 0);
        let second = roster.split(&roster.all(), 0).remove(1);
        assert_eq!(roster.label(&second), "h4–7");
        assert_eq!(roster.span(Some(&roster.parameter(&second))), Ok(second));
        assert!(roster.span(Some("h1~nobody")).is_err());
    }
}

//! The best set: by its weakest pair, then by how few leaf groups it spans.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use railsight_model::GroupName;

use super::grades::{FAILS, Grades, scaled};

/// A set whose weakest pair has this share of the best one's is as good: runs vary by that much.
const AS_GOOD: f64 = 0.95;

/// The last of `0..end` for which `attempt` succeeds, given that it does up to some point.
fn last_success<T>(end: usize, mut attempt: impl FnMut(usize) -> Option<T>) -> Option<T> {
    let (mut low, mut high, mut best) = (0, end, None);
    while low < high {
        let middle = low.midpoint(high);
        match attempt(middle) {
            Some(found) => (low, best) = (middle + 1, Some(found)),
            None => high = middle,
        }
    }
    best
}

/// `groups` has each host's leaf group.
pub(super) fn best_set(
    grades: &Grades,
    groups: &[Option<&GroupName>],
    count: usize,
) -> Option<Vec<usize>> {
    if count == 1 {
        let passing = (0..grades.hosts()).filter(|&host| grades.alone[host] != FAILS);
        return Some(vec![passing.min_by_key(|&host| Reverse(grades.alone[host]))?]);
    }
    let levels = grades.distinct();
    let fastest = last_success(levels.len(), |level| {
        grades.graph(levels[level]).clique(0..grades.hosts(), count)
    })?;
    let span = |set: &[usize]| {
        let places: BTreeSet<_> = set.iter().map(|&host| groups[host].ok_or(host)).collect();
        places.len()
    };
    let compact = most_compact(grades, groups, count, scaled(grades.weakest(&fastest), AS_GOOD));
    Some(compact.filter(|compact| span(compact) < span(&fastest)).unwrap_or(fastest))
}

fn most_compact(
    grades: &Grades,
    groups: &[Option<&GroupName>],
    count: usize,
    least: u16,
) -> Option<Vec<usize>> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (host, &group) in groups.iter().enumerate() {
        if grades.row(host).iter().filter(|&&grade| grade >= least).count() + 1 >= count {
            members.entry(group.ok_or(host)).or_default().push(host);
        }
    }
    let mut members: Vec<_> = members.into_values().collect();
    members.sort_by_key(|hosts| Reverse(hosts.len()));
    members.first().filter(|largest| largest.len() > 1)?;

    let graph = grades.graph(least);
    let roomy = members.iter().take_while(|hosts| hosts.len() >= count);
    let within_one = roomy.filter_map(|hosts| graph.clique(hosts.iter().copied(), count));
    within_one.min_by_key(|set| Reverse(grades.weakest(set))).or_else(|| {
        last_success(members.len(), |left_out| {
            graph.clique(members[..members.len() - left_out].iter().flatten().copied(), count)
        })
    })
}

/// The size of the largest set that was found to pass, below `count`.
pub(super) fn most_that_pass(grades: &Grades, count: usize) -> usize {
    let graph = grades.graph(FAILS + 1);
    let found = last_success(count, |size| graph.clique(0..grades.hosts(), size).map(|_| size));
    found.filter(|&size| size > 1).unwrap_or(0)
}

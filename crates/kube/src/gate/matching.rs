//! Giving each share of a gang a Node of its own, where not every share fits every Node.

use std::collections::HashSet;

/// One of `nodes` for each set of `fitting`, if that can be done. Earlier shares get earlier Nodes.
pub(super) fn assign<'a>(fitting: &[&HashSet<&str>], nodes: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut holders = vec![None; nodes.len()];
    for share in 0..fitting.len() {
        seat(share, fitting, nodes, &mut holders, &mut vec![false; nodes.len()]).then_some(())?;
    }
    let mut seats: Vec<_> = holders.iter().zip(nodes).filter(|(it, _)| it.is_some()).collect();
    seats.sort();
    Some(seats.into_iter().map(|(_, &node)| node).collect())
}

/// Takes a free Node, or one whose holder can move.
fn seat(
    share: usize,
    fitting: &[&HashSet<&str>],
    nodes: &[&str],
    holders: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let fits = |node: usize| fitting[share].contains(nodes[node]);
    let free = (0..nodes.len()).find(|&node| holders[node].is_none() && fits(node));
    let node = free.or_else(|| {
        (0..nodes.len()).filter(|&node| fits(node)).find(|&node| {
            !std::mem::replace(&mut tried[node], true)
                && holders[node].is_some_and(|other| seat(other, fitting, nodes, holders, tried))
        })
    });
    node.inspect(|&node| holders[node] = Some(share)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_with_a_choice_makes_way_for_one_without() {
        let (any, only_a) = (HashSet::from(["a", "b", "c"]), HashSet::from(["a"]));
        let nodes = ["a", "b", "c"];
        assert_eq!(assign(&[&any, &any], &nodes).unwrap(), ["a", "b"]);
        assert_eq!(assign(&[&any, &any, &only_a], &nodes).unwrap(), ["c", "b", "a"]);
        assert_eq!(assign(&[&only_a, &any, &only_a], &nodes), None);
    }
}

//! Finding rails that nobody has declared.
//!
//! Every NIC starts as a strand of its own, and strands are joined on ever weaker evidence: a
//! shared subnet, the interface's name, the device's name, and last their order within the host.
//! A host has one NIC on a rail, so only a subnet can join strands that run through the same hosts.

use std::collections::HashSet;

use super::member::{Member, SubnetKind, Subnets};
use crate::tally::{group_by, most_common};

/// NICs that are known to be on one rail.
type Strand<'a> = Vec<Member<'a>>;

pub(super) fn rails<'a>(members: Vec<Member<'a>>, subnets: &Subnets) -> Vec<Strand<'a>> {
    let mut strands: Vec<_> = members.into_iter().map(|member| vec![member]).collect();
    for kind in SubnetKind::ALL {
        strands = join_alike(strands, |m| subnets.telling(kind, m), |alike| vec![alike.concat()]);
    }
    strands = join_alike(strands, |member| Some(member.nic.label()), splice);
    strands = join_alike(strands, |member| Some(&member.nic.name), splice);
    splice(strands)
}

/// Hands `join` each set of strands whose members mostly have the same `clue`.
fn join_alike<'a, K: Ord>(
    strands: Vec<Strand<'a>>,
    clue: impl Fn(&Member<'a>) -> Option<K>,
    join: impl Fn(Vec<Strand<'a>>) -> Vec<Strand<'a>>,
) -> Vec<Strand<'a>> {
    let usual = |strand: &Strand<'a>| most_common(strand.iter().filter_map(&clue)).map(|(k, _)| k);
    group_by(strands, usual)
        .into_iter()
        .flat_map(
            |(clue, alike)| if clue.is_some() && alike.len() > 1 { join(alike) } else { alike },
        )
        .collect()
}

/// Adds each strand, in order of position, to the first rail that its hosts are not on yet.
fn splice(mut strands: Vec<Strand>) -> Vec<Strand> {
    // Lone NICs come last and fill the gaps: one odd name shifts every position in its host.
    strands.sort_by_cached_key(|strand| (strand.len() == 1, usual_position(strand)));
    let mut rails: Vec<(Strand, HashSet<usize>)> = Vec::new();
    for strand in strands {
        let hosts: HashSet<_> = strand.iter().map(|member| member.host_index).collect();
        match rails.iter_mut().find(|(_, on_rail)| are_apart(&hosts, on_rail)) {
            Some((rail, on_rail)) => {
                rail.extend(strand);
                on_rail.extend(hosts);
            }
            None => rails.push((strand, hosts)),
        }
    }
    rails.into_iter().map(|(rail, _)| rail).collect()
}

pub(super) fn usual_position(strand: &[Member]) -> usize {
    most_common(strand.iter().map(|member| member.position)).map_or(0, |(position, _)| position)
}

/// Allows for the odd host that a wrong cable has put in another leaf's subnet.
fn are_apart(a: &HashSet<usize>, b: &HashSet<usize>) -> bool {
    4 * a.intersection(b).count() <= a.len().min(b.len())
}

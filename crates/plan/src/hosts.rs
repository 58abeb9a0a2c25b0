//! Ways to pair hosts, and their NICs.

use crate::domain::Domain;
use crate::endpoint::Endpoint;

/// The NICs that one host has among those being paired. On one rail there is usually just one.
pub(crate) type HostNics<'s, 'a> = &'s [&'a Endpoint<'a>];

/// A source and a target.
pub(crate) type Pair<'a> = (&'a Endpoint<'a>, &'a Endpoint<'a>);

pub(crate) fn by_host<'s, 'a>(endpoints: &'s [&'a Endpoint<'a>]) -> Vec<HostNics<'s, 'a>> {
    endpoints.chunk_by(|a, b| a.host == b.host).collect()
}

/// Pairs two lists in order, going round the shorter one until the longer is used up.
pub(crate) fn zip_round<T: Copy>(a: &[T], b: &[T]) -> impl Iterator<Item = (T, T)> {
    a.iter().copied().cycle().zip(b.iter().copied().cycle()).take(a.len().max(b.len()))
}

/// Each item with its successor on a ring, then with the one after that, and so on for `reach`.
///
/// An item that joins or leaves changes only the pairs that span its place.
pub(crate) fn ring<T>(items: &[T], reach: usize) -> impl Iterator<Item = (&T, &T)> {
    let steps = (1..items.len()).take(reach);
    steps.flat_map(move |step| items.iter().zip(items[step..].iter().chain(items)))
}

/// Unifabric's pairs of hosts: 0-1, 2-3 and so on, and the first with an odd one out.
pub(crate) fn neighbours<'a>(endpoints: &[&'a Endpoint<'a>]) -> Vec<Pair<'a>> {
    let hosts = by_host(endpoints);
    let pairs = hosts.chunks(2).filter_map(|pair| match *pair {
        [earlier, later] => Some((earlier, later)),
        [last] if hosts.len() > 1 => Some((hosts[0], last)),
        _ => None,
    });
    pairs.flat_map(|(earlier, later)| zip_round(earlier, later)).collect()
}

/// Each limited member of a partition with full members on `count` other hosts.
///
/// Consistent hashing spreads them, however the two kinds are named, and moves few at a time.
pub(crate) fn limited_with_full<'a>(domain: &Domain<'a>, count: usize) -> Vec<Pair<'a>> {
    if domain.limited.is_empty() {
        return Vec::new();
    }
    let mut full = by_host(&domain.members);
    full.sort_by_cached_key(|nics| nics[0].fingerprint());
    let mut pairs = Vec::new();
    for limited in by_host(&domain.limited) {
        let place = limited[0].fingerprint();
        let (before, after) = full.split_at(full.partition_point(|f| f[0].fingerprint() < place));
        let others = after.iter().chain(before).filter(|full| full[0].host != limited[0].host);
        pairs.extend(others.take(count).flat_map(|full| zip_round(limited, full)));
    }
    pairs
}

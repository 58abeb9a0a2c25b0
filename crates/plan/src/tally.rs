//! Sorting things into heaps, and counting them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The items that have each key, in the order in which they came.
pub(crate) fn group_by<K: Ord, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut heaps = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        heaps.entry(key(&item)).or_default().push(item);
    }
    heaps
}

/// How often each value occurs.
pub(crate) fn counts<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
}

/// The least of the values that occur most often, and how often that is.
pub(crate) fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    counts(values).into_iter().min_by_key(|&(_, count)| Reverse(count))
}

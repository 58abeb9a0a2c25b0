//! Finding hosts that all get on with each other.
//!
//! That is a clique, so the search is exhaustive only while it is cheap: for a few dozen hosts, or
//! for any number among which bad pairs are rare.

use std::cmp::Reverse;

/// Word operations that one search may spend on going back on its choices.
const EFFORT: usize = 4_000_000;

#[derive(Clone)]
struct Set(Vec<u64>);

impl Set {
    fn contains(&self, member: usize) -> bool {
        self.0[member / 64] >> (member % 64) & 1 == 1
    }

    fn flip(&mut self, member: usize) {
        self.0[member / 64] ^= 1 << (member % 64);
    }

    fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = u64> {
        self.0.iter().zip(&other.0).map(|(a, b)| a & b)
    }
}

fn count(words: impl Iterator<Item = u64>) -> usize {
    words.map(|word| word.count_ones() as usize).sum()
}

/// For each host, those that it gets on with.
pub(super) struct Graph(Vec<Set>);

impl Graph {
    /// Joins the hosts whose cell is at least `least`. The diagonal must be lower.
    pub(super) fn new<'a>(rows: impl Iterator<Item = &'a [u16]>, least: u16) -> Self {
        let word = |cells: &[u16]| {
            cells.iter().rfold(0, |word, &cell| word << 1 | u64::from(cell >= least))
        };
        Self(rows.map(|row| Set(row.chunks(64).map(word).collect())).collect())
    }

    pub(super) fn clique(
        &self,
        among: impl IntoIterator<Item = usize>,
        size: usize,
    ) -> Option<Vec<usize>> {
        let mut order: Vec<_> = among.into_iter().collect();
        let mut open = Set(vec![0; self.0.len().div_ceil(64)]);
        order.iter().for_each(|&host| open.flip(host));
        let friends = |host: usize, open: &Set| count(self.0[host].common(open));
        loop {
            let before = order.len();
            order.retain(|&host| {
                let has_enough = friends(host, &open) + 1 >= size;
                if !has_enough {
                    open.flip(host);
                }
                has_enough
            });
            if order.len() + before / 64 >= before {
                break;
            }
        }
        order.sort_by_cached_key(|&host| Reverse(friends(host, &open)));

        // For each host chosen: its place in the order, and who was still open beside it.
        let mut chosen: Vec<(usize, Set)> = Vec::new();
        let (mut next, mut effort) = (0, 0);
        while chosen.len() < size {
            let may_suffice = chosen.len() + count(open.0.iter().copied()) >= size;
            let pick =
                may_suffice.then(|| (next..order.len()).find(|&at| open.contains(order[at])));
            if let Some(Some(at)) = pick {
                open.flip(order[at]);
                let narrowed = Set(open.common(&self.0[order[at]]).collect());
                chosen.push((at, std::mem::replace(&mut open, narrowed)));
                (next, effort) = (at + 1, effort + at - next);
            } else {
                effort += 3 * open.0.len() + 16;
                (next, open) = chosen.pop().filter(|_| effort < EFFORT)?;
            }
        }
        Some(chosen.into_iter().map(|(at, _)| order[at]).collect())
    }
}

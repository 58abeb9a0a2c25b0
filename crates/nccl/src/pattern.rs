//! The values that ranks send, and whether they arrived.
//!
//! Each rank sends a sawtooth of whole numbers, whose sums are exact in any order. Its phase is
//! that rank's own and moves on in every round, so data from the wrong rank, place or operation
//! shows. No value is zero, so neither does a part go missing unseen.

use std::ops::Range;

use crate::shape::Shape;

/// The most of one rank's result that is read back: 4 MiB.
pub(crate) const CHECKED_ELEMENTS: usize = 1 << 20;
/// Any more, and a sum might not fit in a float's 24 bits.
pub(crate) const MAX_RANKS: usize = (1 << f32::MANTISSA_DIGITS) / PERIOD;
/// A prime, so that no chunk or channel of NCCL's is a whole number of periods.
const PERIOD: usize = 8191;
const WINDOWS: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pattern {
    round: usize,
}

impl Pattern {
    pub(crate) fn next(self) -> Self {
        Self { round: self.round + 1 }
    }

    /// What `rank` sends, over and over.
    pub(crate) fn period(self, rank: usize) -> Vec<f32> {
        self.values(rank, 0).take(PERIOD).collect()
    }

    fn values(self, rank: usize, from: usize) -> impl Iterator<Item = f32> {
        let phase = (rank * 61 + self.round * 1009 + from) % PERIOD;
        (phase..PERIOD).chain((0..PERIOD).cycle()).map(|step| f32::from(step as u16 + 1))
    }

    /// Whether `values`, which are the [`windows`] of what `rank` received, are right.
    pub(crate) fn arrived(self, shape: Shape, rank: usize, mut values: &[f32]) -> bool {
        let parts = 0..shape.received() / shape.count;
        let periods: Vec<_> = parts.map(|part| self.expected_period(shape, rank, part)).collect();
        for Range { mut start, end } in windows(shape.received()) {
            while start < end {
                let (part, within) = (start / shape.count, start % shape.count);
                let expected = &periods[part][within % PERIOD..];
                let run = expected.len().min(shape.count - within).min(end - start);
                if values.split_off(..run) != Some(&expected[..run]) {
                    return false;
                }
                start += run;
            }
        }
        true
    }

    fn expected_period(self, shape: Shape, rank: usize, part: usize) -> Vec<f32> {
        let (senders, from) = shape.origin(rank, part);
        let mut sums = vec![0.0; shape.count.min(PERIOD)];
        for sender in senders {
            sums.iter_mut().zip(self.values(sender, from)).for_each(|(sum, value)| *sum += value);
        }
        sums
    }
}

/// What is checked of a result of `len` elements: all of it, or as much as may be, evenly spread
/// from the first element to the last. To read back more would take longer than the collective.
pub(crate) fn windows(len: usize) -> Vec<Range<usize>> {
    let (count, width) =
        if len <= CHECKED_ELEMENTS { (1, len) } else { (WINDOWS, CHECKED_ELEMENTS / WINDOWS) };
    let starts = (0..count).map(|window| (len - width) * window / (WINDOWS - 1));
    starts.map(|start| start..start + width).collect()
}

#[cfg(test)]
mod tests {
    use railsight_model::Collective;

    use super::*;

    const RANKS: usize = 4;

    fn sent(pattern: Pattern, rank: usize, len: usize) -> Vec<f32> {
        pattern.period(rank).into_iter().cycle().take(len).collect()
    }

    fn sum(pattern: Pattern, senders: &[usize], len: usize) -> Vec<f32> {
        let all: Vec<_> = senders.iter().map(|&rank| sent(pattern, rank, len)).collect();
        (0..len).map(|index| all.iter().map(|values| values[index]).sum()).collect()
    }

    fn passes(pattern: Pattern, shape: Shape, result: &[f32]) -> bool {
        let read = windows(result.len()).into_iter().flat_map(|window| &result[window]);
        pattern.arrived(shape, 1, &read.copied().collect::<Vec<_>>())
    }

    #[test]
    fn a_sum_that_is_stale_shifted_or_of_the_wrong_ranks_is_caught() {
        let (old, pattern) = (Pattern::default(), Pattern::default().next());
        for len in [2, 70_000, 2 * CHECKED_ELEMENTS] {
            let shape = Shape { collective: Collective::AllReduce, ranks: RANKS, count: len };
            let right = sum(pattern, &[0, 1, 2, 3], len);
            assert!(passes(pattern, shape, &right));

            let [mut shifted, mut last_wrong] = [right.clone(), right];
            shifted.rotate_left(len.next_power_of_two() / 2);
            last_wrong[len - 1] = f32::NAN;
            let stale = sum(old, &[0, 1, 2, 3], len);
            let (short, doubled) =
                (sum(pattern, &[0, 1, 2], len), sum(pattern, &[0, 1, 2, 2], len));
            for wrong in [shifted, last_wrong, stale, short, doubled] {
                assert!(!passes(pattern, shape, &wrong), "{len}");
            }
        }
    }

    #[test]
    fn parts_in_the_wrong_order_or_meant_for_another_rank_are_caught() {
        let pattern = Pattern::default();
        for count in [4, 9000, CHECKED_ELEMENTS / 2] {
            let shape = Shape { collective: Collective::AllToAll, ranks: RANKS, count };
            let result = |senders: [usize; RANKS], receiver: usize| {
                let part = |sender| {
                    sent(pattern, sender, (receiver + 1) * count).split_off(receiver * count)
                };
                senders.map(part).concat()
            };
            assert!(passes(pattern, shape, &result([0, 1, 2, 3], 1)));
            assert!(!passes(pattern, shape, &result([0, 2, 1, 3], 1)));
            assert!(!passes(pattern, shape, &result([0, 1, 2, 3], 2)));
        }
    }
}

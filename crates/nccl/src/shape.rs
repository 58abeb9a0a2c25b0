//! How many elements a collective moves, and from where to where. The counts and rates are those
//! of nccl-tests with its default type, `float`.

use std::ops::Range;

use railsight_model::{Bandwidth, Collective, Micros, Point};

pub(crate) const ELEMENT_BYTES: usize = size_of::<f32>();
/// The rank that broadcasts.
pub(crate) const ROOT: usize = 0;
/// A message that is split among the ranks is cut down to give each a multiple of 16 bytes.
const PART_ALIGNMENT: usize = 16 / ELEMENT_BYTES;

/// One collective at one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) collective: Collective,
    pub(crate) ranks: usize,
    /// As NCCL is told it: the elements of one rank's part where the message is split, else all.
    pub(crate) count: usize,
}

impl Shape {
    /// None for a size that comes to no elements.
    pub(crate) fn new(collective: Collective, ranks: usize, size_bytes: u64) -> Option<Self> {
        let elements = size_bytes as usize / ELEMENT_BYTES;
        let count = match collective {
            Collective::AllGather | Collective::ReduceScatter | Collective::AllToAll => {
                elements / ranks / PART_ALIGNMENT * PART_ALIGNMENT
            }
            _ => elements,
        };
        (count > 0).then_some(Self { collective, ranks, count })
    }

    /// The elements that each rank puts in.
    pub(crate) fn sent(self) -> usize {
        match self.collective {
            Collective::ReduceScatter | Collective::AllToAll => self.count * self.ranks,
            _ => self.count,
        }
    }

    /// The elements that each rank gets out.
    pub(crate) fn received(self) -> usize {
        match self.collective {
            Collective::AllGather | Collective::AllToAll => self.count * self.ranks,
            _ => self.count,
        }
    }

    pub(crate) fn elements(self) -> usize {
        self.sent().max(self.received())
    }

    pub(crate) fn size_bytes(self) -> u64 {
        (self.elements() * ELEMENT_BYTES) as u64
    }

    /// The `part`th `count` elements that `rank` receives are the sum of what these ranks send,
    /// from this element on.
    pub(crate) fn origin(self, rank: usize, part: usize) -> (Range<usize>, usize) {
        let only = |sender| sender..sender + 1;
        match self.collective {
            Collective::ReduceScatter => (0..self.ranks, rank * self.count),
            Collective::AllGather => (only(part), 0),
            Collective::AllToAll => (only(part), rank * self.count),
            Collective::Broadcast => (only(ROOT), 0),
            Collective::SendRecv => (only((rank + self.ranks - 1) % self.ranks), 0),
            _ => (0..self.ranks, 0),
        }
    }

    /// The figures for an operation that takes `seconds`.
    pub(crate) fn point(self, seconds: f64) -> Point {
        let algbw = self.size_bytes() as f64 / 1e9 / seconds;
        Point {
            size_bytes: self.size_bytes(),
            busbw_gb_per_s: Bandwidth(algbw * self.collective.bus_factor(self.ranks as u32)),
            algbw_gb_per_s: Some(Bandwidth(algbw)),
            latency_us: Micros(seconds * 1e6),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Collective::*;

    /// Rows that nccl-tests 2.19.6 printed on an H100.
    #[test]
    fn counts_and_rates_are_those_of_nccl_tests() {
        for (collective, ranks, size, time_us, row) in [
            (AllReduce, 2, 8, 4394.41, "2 0.00 0.00"),
            (AllReduce, 2, 33_554_432, 19105.6, "8388608 1.76 1.76"),
            (AllGather, 4, 16_777_216, 15605.2, "1048576 1.08 0.81"),
            (ReduceScatter, 4, 16_777_216, 16257.6, "1048576 1.03 0.77"),
            (AllToAll, 4, 4_194_304, 7257.85, "262144 0.58 0.43"),
        ] {
            let shape = Shape::new(collective, ranks, size).unwrap();
            let point = shape.point(time_us / 1e6);
            let (algbw, busbw) = (point.algbw_gb_per_s.unwrap().0, point.busbw_gb_per_s.0);
            assert_eq!(format!("{} {algbw:.2} {busbw:.2}", shape.count), row);
            assert_eq!(point.size_bytes, size);
        }
    }

    #[test]
    fn a_split_message_is_cut_down_to_aligned_parts() {
        let size =
            |collective, ranks, size| Shape::new(collective, ranks, size).map(Shape::size_bytes);
        assert_eq!(size(AllGather, 16, 128), None);
        assert_eq!(size(AllGather, 16, 256), Some(256));
        assert_eq!(size(AllToAll, 6, 1024), Some(960));
        assert_eq!(size(Broadcast, 6, 1023), Some(1020));
        assert_eq!(size(AllReduce, 2, 3), None);
    }
}

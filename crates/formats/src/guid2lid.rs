//! OpenSM's `guid2lid`: a port's GUID with its first and last LID, and a blank line after each.

use std::collections::BTreeMap;
use std::io::{self, Write};

use railsight_model::ib::{LidBook, LidRange, Lmc};
use railsight_model::text::excerpt;
use railsight_model::{Guid, Lid};

use crate::remark::Warnings;
use crate::{Remark, guid_list, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// No two ports share a LID.
    pub book: LidBook,
    pub warnings: Vec<Remark>,
}

/// A line that cannot be used is left out with a warning. Of two that clash, the first counts.
pub fn read(text: &str) -> Reading {
    let (mut book, mut warnings) = (LidBook::new(), Warnings::default());
    let mut taken = BTreeMap::<Lid, (LidRange, usize)>::new();
    for line in transcript::lines(text) {
        let content = transcript::unquoted(&line.text).split('#').next().unwrap_or_default();
        if content.is_empty() {
            continue;
        }
        let Some((guid, lids)) = entry(content) else {
            let found = excerpt(&transcript::single_spaced(content));
            let cause = format!("`{found}` is not a GUID and an aligned range of unicast LIDs");
            warnings.at(line.number, cause);
            continue;
        };
        let below = taken.range(..=lids.last()).next_back().map(|(_, &entry)| entry);
        match (book.get(&guid), below) {
            (Some(&known), _) if known == lids => {}
            (Some(_), _) => warnings.at(line.number, format_args!("0x{guid} already has a LID")),
            (None, Some((other, first))) if other.last() >= lids.base() => {
                let lid = lids.base().max(other.base());
                warnings
                    .at(line.number, format_args!("line {first} gives LID {lid} to another port"));
            }
            (None, _) => {
                book.insert(guid, lids);
                taken.insert(lids.base(), (lids, line.number));
            }
        }
    }
    Reading { book, warnings: warnings.into_vec() }
}

fn entry(line: &str) -> Option<(Guid, LidRange)> {
    let [guid, first, last] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (first, last) = (Lid(number::literal(first)?), Lid(number::literal(last)?));
    let mut ranges = (0..=Lmc::MAX.get()).filter_map(|bits| LidRange::new(first, Lmc::new(bits)?));
    Some((guid_list::guid(guid)?, ranges.find(|lids| lids.last() == last)?))
}

pub fn write(mut out: impl Write, book: &LidBook) -> io::Result<()> {
    book.iter().try_for_each(|(guid, lids)| {
        writeln!(out, "0x{guid} {:#06x} {:#06x}\n", lids.base().0, lids.last().0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opensm_s_file_is_written_back_as_it_was() {
        let text = "0x0200000000100001 0x0002 0x0003\n\n0x0200000000200000 0x0004 0x0004\n\n";
        let (read, mut written) = (read(text), Vec::new());
        write(&mut written, &read.book).unwrap();
        assert_eq!((String::from_utf8(written).unwrap(), read.warnings), (text.into(), vec![]));
    }

    #[test]
    fn bad_and_clashing_lines_are_left_out() {
        let read = read("0x1 4 7\n0x2 6 6\n0x1 8 8\n0x3 9 10\n0x4 0xc000 0xc000\n0x5 12\n0x6 3 3");
        assert_eq!(read.book.keys().collect::<Vec<_>>(), [&Guid(1), &Guid(6)]);
        assert_eq!(read.warnings.len(), 5);
        assert_eq!(read.warnings[0].to_string(), "line 2: line 1 gives LID 6 to another port");
    }
}

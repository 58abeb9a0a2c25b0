//! OpenSM's `root_guid_file`: a GUID at the start of each line, and `#` before a comment.

use std::collections::HashSet;

use railsight_model::Guid;
use railsight_model::text::excerpt;

use crate::remark::Warnings;
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// Each once, in the file's order.
    pub guids: Vec<Guid>,
    pub warnings: Vec<Remark>,
}

/// A line without a GUID is left out with a warning, as opensm(8) has it.
pub fn read(text: &str) -> Reading {
    let (mut guids, mut seen, mut warnings) = (Vec::new(), HashSet::new(), Warnings::default());
    for line in transcript::lines(text) {
        let content = transcript::unquoted(&line.text).split('#').next().unwrap_or_default();
        let Some(word) = content.split_whitespace().next() else { continue };
        match guid(word) {
            Some(guid) => guids.extend(seen.insert(guid).then_some(guid)),
            None => warnings.at(
                line.number,
                format_args!("`{}` is not a GUID such as 0x0002c90200493108", excerpt(word)),
            ),
        }
    }
    Reading { guids, warnings: warnings.into_vec() }
}

/// Hexadecimal after `0x`, or else decimal. With a leading zero it is most likely hexadecimal that
/// has lost its `0x`, which OpenSM would take for octal.
pub(crate) fn guid(word: &str) -> Option<Guid> {
    let is_ambiguous = word.starts_with('0') && number::hex_digits(word).is_none();
    number::literal(word).filter(|&guid| guid != 0 && !is_ambiguous).map(Guid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_repeats_are_dropped_and_other_lines_reported() {
        let read = read("# roots\n0x20 spine1\n\n 33#x\n0x20\nspine3\n0002000000200002\n");
        assert_eq!(read.guids, [Guid(0x20), Guid(33)]);
        assert_eq!(read.warnings.iter().map(|w| w.line).collect::<Vec<_>>(), [Some(6), Some(7)]);
    }
}

//! The lines of an InfiniBand tool's output, put together again after a terminal or mail broke them.

use crate::transcript;

pub(crate) struct Line {
    pub number: usize,
    pub text: String,
    /// The file ends here without a line ending.
    pub is_open: bool,
}

/// With `2>&1`, a warning lands wherever the output's buffer was last flushed, even within a word.
/// Mail programs curl the quotation marks.
pub(crate) fn mended(text: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut interrupted: Option<Line> = None;
    for next in transcript::lines(text) {
        let empty = || Line { number: next.number, text: String::new(), is_open: false };
        let mut line = interrupted.take().unwrap_or_else(empty);
        let part = if line.text.is_empty() { &next.text } else { transcript::unquoted(&next.text) };
        let before_warning = part.split_once("ibwarn: [").map(|(before, _)| before);
        line.text.push_str(before_warning.unwrap_or(part));
        if !line.text.is_ascii() {
            line.text =
                line.text.replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace('–', "-");
        }
        line.is_open = next.is_last && transcript::is_open(text);
        if before_warning.is_none() {
            lines.push(line);
        } else if line.text.contains(['"', '[', '=', '\'']) {
            interrupted = Some(line);
        }
    }
    lines.extend(interrupted);
    lines
}

/// What the first of `lines` says, completed from the next ones if mail has wrapped it.
pub(crate) fn unwrapped<T>(
    lines: &[Line],
    parse: impl Fn(&str) -> Option<T>,
    is_whole: impl Fn(&T) -> bool,
) -> Option<T> {
    const MAX_CONTINUATIONS: usize = 3;
    let (first, rest) = lines.split_first()?;
    let alone = parse(&first.text)?;
    if is_whole(&alone) {
        return Some(alone);
    }
    let mut joined = first.text.clone();
    let continuations = rest.iter().zip(first.number + 1..).take(MAX_CONTINUATIONS);
    let whole = continuations
        .take_while(|(line, number)| line.number == *number && parse(&line.text).is_none())
        .find_map(|(line, _)| {
            joined.extend([" ", transcript::unquoted(&line.text)]);
            parse(&joined).filter(&is_whole)
        });
    whole.or(Some(alone))
}

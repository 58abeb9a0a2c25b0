//! A tool's output as it reaches us: labelled by a launcher, coloured, and mixed with other output.
//!
//! Timestamps, quoting and other prefixes are too many to list, so readers look for what they know
//! anywhere in a line.

use std::borrow::Cow;

/// The rest of a longer line is ignored. A launcher's command line is the longest that matters.
const MAX_LINE_BYTES: usize = 16 << 10;
/// Web pages and chat put in the one, and a crashed writer's network file system the other.
const ODD_SPACES: [char; 2] = ['\u{a0}', '\0'];

pub(crate) struct Line<'a> {
    pub number: usize,
    /// The launcher's name for the process that wrote it. May be empty.
    pub source: &'a str,
    pub text: Cow<'a, str>,
    /// Only white space follows, so the file may have been cut here.
    pub is_last: bool,
}

/// The lines that are not blank.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut lines = numbered(text)
        .flat_map(|(number, line)| line.split('\r').map(move |part| (number, part)))
        .filter(|(_, line)| !line.trim().is_empty())
        .peekable();
    std::iter::from_fn(move || {
        let (number, line) = lines.next()?;
        let is_last = lines.peek().is_none();
        Some(Line { number, source: source(bounded(line)), text: cleaned(line), is_last })
    })
}

/// Whether `text` lacks its last line ending, and so may have been cut within that line.
pub(crate) fn is_open(text: &str) -> bool {
    !text.trim_end_matches([' ', '\t']).ends_with(['\n', '\r'])
}

/// Every line as it stands, counted from 1.
pub(crate) fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split('\n'))
}

pub(crate) fn cleaned(line: &str) -> Cow<'_, str> {
    without_tags(cleaned_in_full(bounded(line)))
}

/// Without colours and odd spaces, however long it is.
pub(crate) fn cleaned_in_full(line: &str) -> Cow<'_, str> {
    let mut text = Cow::from(line);
    if text.contains('\x1b') {
        text = without_colours(&text).into();
    }
    if text.contains(ODD_SPACES) {
        text = text.replace(ODD_SPACES, " ").into();
    }
    text
}

fn bounded(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// `line` without the marks that mail puts before a quotation.
pub(crate) fn unquoted(line: &str) -> &str {
    line.trim_start_matches(|c: char| c == '>' || c.is_whitespace())
}

/// Whether `line` begins with `$ `, `root@a:~# `, `bash-5.1$ ` or `[me@a ~]$ `.
pub(crate) fn is_prompt(line: &str) -> bool {
    line.find(['$', '#']).map(|end| &line[..end]).is_some_and(|prompt| {
        let names_user = prompt.contains('@') && !prompt.contains(['=', ';', '/']);
        let names_folder = prompt.contains('@') && !prompt.contains(['=', ';', ' ']);
        let names_shell = prompt.rsplit_once("sh-").is_some_and(|(_, version)| {
            !prompt.contains(' ') && version.contains('.') && version.parse::<f32>().is_ok()
        });
        line.starts_with('$') || names_user || names_folder || names_shell
    })
}

/// `words` with one space between each two.
pub(crate) fn single_spaced(words: &str) -> String {
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `[1,0]` from `mpirun --tag-output`, `0` from `srun --label`, a host from `pdsh`, or
/// `[pod/a/b]` from `kubectl logs --prefix`.
fn source(line: &str) -> &str {
    if let Some(tag) = mpirun_tag(line) {
        return line[tag].split('<').next().unwrap_or_default();
    }
    match line.split_whitespace().next().unwrap_or_default() {
        pod if pod.starts_with("[pod/") => pod,
        word => word.strip_suffix(':').filter(|label| !label.contains(':')).unwrap_or_default(),
    }
}

fn mpirun_tag(line: &str) -> Option<std::ops::Range<usize>> {
    const STREAM_BYTES: usize = "]<stdout>:".len();
    let stream = line.find("]<std")?;
    let end = stream + STREAM_BYTES;
    line.get(stream..end)?.ends_with(">:").then_some(line[..stream].rfind('[')?..end)
}

/// mpirun tags each write, and so also the middle of a row that is printed in parts.
fn without_tags(mut line: Cow<'_, str>) -> Cow<'_, str> {
    while let Some(tag) = mpirun_tag(&line) {
        line.to_mut().replace_range(tag, " ");
    }
    line
}

fn without_colours(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let first = parts.next();
    let after_sequence = parts.map(|part| match part.strip_prefix('[') {
        Some(sequence) => sequence.split_once(|c| ('@'..='~').contains(&c)).unwrap_or_default().1,
        None => part,
    });
    first.into_iter().chain(after_sequence).collect()
}

/// A tool's own words, fit to keep and to show.
pub(crate) fn quotation(words: &str) -> String {
    const MAX_BYTES: usize = 200;
    let words = single_spaced(words);
    railsight_model::text::printable(&words[..words.floor_char_boundary(MAX_BYTES)]).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_colours_are_removed_and_sources_kept() {
        let text = "[1,7]<stdout>:a[1,7]<stdout>:b\r\n\n 3: \x1b[1;32mc\x1b[0m\n12:00:01: d\n \n";
        let read: Vec<_> =
            lines(text).map(|l| (l.source, l.text.into_owned(), l.is_last)).collect();
        assert_eq!(
            read,
            [
                ("[1,7]", " a b".into(), false),
                ("3", " 3: c".into(), false),
                ("", "12:00:01: d".to_owned(), true)
            ]
        );
    }
}

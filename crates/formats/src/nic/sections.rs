//! A terminal's contents, cut up by host and by command.

use std::collections::{HashMap, HashSet};

use crate::{Remark, transcript};

const LINES_SEARCHED: usize = 20_000;
const MAX_LINES: usize = 2_000_000;

/// What one command printed on one host.
#[derive(Default)]
pub(super) struct Section {
    pub(super) host: Option<String>,
    /// The one that the command names.
    pub(super) interface: Option<String>,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Line {
    pub(super) number: usize,
    /// With one space between words.
    pub(super) text: String,
    /// The file ends here without a line ending, and so may have been cut.
    pub(super) is_open: bool,
}

/// The first lines, without commands. Every format shows itself early.
pub(super) fn opening(text: &str) -> Vec<String> {
    let lines = transcript::lines(text).take(LINES_SEARCHED).map(|line| tidy(&line.text));
    lines.filter(|line| !line.is_empty() && !is_command(line)).collect()
}

pub(super) fn split(text: &str, is_telltale: fn(&str) -> bool) -> Result<Vec<Section>, Remark> {
    // Many lines begin with a word and a colon. It is a host if the tool's own words follow.
    let is_label = |line: &transcript::Line| {
        line.source.starts_with(char::is_alphanumeric)
            && tidy(&line.text).split_once(": ").is_some_and(|(_, rest)| is_telltale(rest))
    };
    let lines = || transcript::lines(text).take(MAX_LINES + 1);
    let labels: HashSet<_> = lines().filter(is_label).map(|line| line.source).collect();
    let is_open = transcript::is_open(text);
    let (mut sections, mut by_label) = (vec![Section::default()], HashMap::new());
    let mut typed = 0;
    for (count, line) in lines().enumerate() {
        if count == MAX_LINES {
            return Err(Remark::general(format!("it has over {MAX_LINES} lines: split it")));
        }
        let whole = tidy(&line.text);
        let (index, text) = if labels.contains(line.source) {
            let index = by_label.entry(line.source).or_insert_with(|| {
                let (host, interface) =
                    (Some(line.source.into()), sections[typed].interface.clone());
                sections.push(Section { host, interface, lines: Vec::new() });
                sections.len() - 1
            });
            (*index, whole.split_once(": ").map_or("", |(_, rest)| rest).into())
        } else if is_command(&whole) {
            let (host, interface) = (host_in(&whole), interface_in(&whole));
            sections.push(Section { host, interface, lines: Vec::new() });
            (typed, by_label) = (sections.len() - 1, HashMap::new());
            continue;
        } else {
            (typed, whole)
        };
        if !text.is_empty() {
            let is_open = is_open && line.is_last;
            sections[index].lines.push(Line { number: line.number, text, is_open });
        }
    }
    sections.retain(|section| !section.lines.is_empty());
    Ok(sections)
}

/// What follows the words `key`, wherever they stand in `line`.
pub(super) fn after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let is_start = |&(at, _): &(usize, &str)| at == 0 || line[..at].ends_with(' ');
    let (at, _) = line.match_indices(key).find(is_start)?;
    Some(line[at + key.len()..].trim_start())
}

/// The first word of that.
pub(super) fn word_after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    after(line, key)?.split([' ', ',']).next().filter(|word| !word.is_empty())
}

fn tidy(line: &str) -> String {
    let line = line.replace("--More--", " ").replace('\x08', "");
    transcript::single_spaced(transcript::unquoted(&line))
}

fn is_command(line: &str) -> bool {
    transcript::is_prompt(line) || line.starts_with("# ") || interface_in(line).is_some()
}

/// In `root@gpu1:~#` or `[me@gpu1 ~]$`.
fn host_in(line: &str) -> Option<String> {
    let (_, rest) = line.split(['$', '#']).next()?.split_once('@')?;
    rest.split([':', ' ', ']']).next().filter(|host| is_name(host)).map(Into::into)
}

fn interface_in(line: &str) -> Option<String> {
    let mut words = line.split([' ', '|', ';', '\'', '"', '=']).filter(|word| !word.is_empty());
    let program = |word: &str| word.rsplit(['/', '#', '$']).next().unwrap_or_default().to_owned();
    let tool =
        words.by_ref().map(program).find(|it| ["ethtool", "mlnx_qos", "dcb"].contains(&&**it))?;
    let flags: &[&str] = match tool.as_str() {
        "ethtool" => &["-S", "--statistics"],
        "mlnx_qos" => &["-i", "--interface"],
        _ => &["dev"],
    };
    words.find(|word| flags.contains(word))?;
    words.next().filter(|name| is_name(name)).map(Into::into)
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

//! What `ibnetdiscover` prints, also with `--full`, `--grouping` or `--ports`, and ibsim's net files.

mod draft;
mod ports;
mod records;
mod syntax;
mod write;

use std::collections::HashSet;

use railsight_model::ib::{LinkRate, NodeId, NodeKind, PortId, Topology};

use self::draft::Draft;
pub use self::draft::{MAX_NODES, MAX_PORTS};
pub use self::write::write;
use crate::{Remark, transcript};

#[derive(Debug)]
pub struct Reading {
    /// Descriptions are single-spaced. `--ports` gives no adapter's GUID, so there each adapter
    /// port is a node of its own, with the port's GUID.
    pub topology: Topology,
    /// The port from which the fabric was discovered.
    pub origin: Option<PortId>,
    /// Nodes that have no record, and are known only as the far end of a cable.
    pub unlisted: Vec<NodeId>,
    pub warnings: Vec<Remark>,
}

impl Reading {
    /// How many different GUIDs of this kind the file lists.
    pub fn count(&self, kind: NodeKind) -> usize {
        let unlisted: HashSet<_> = self.unlisted.iter().collect();
        let listed =
            self.topology.nodes().filter(|(id, n)| n.kind == kind && !unlisted.contains(id));
        listed.map(|(_, node)| node.guid).collect::<HashSet<_>>().len()
    }
}

/// Fails if there is no node in `text`, or if it contradicts itself about a cable.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let lines = mended(text);
    let mut draft = Draft::default();
    records::read(&lines, &mut draft)?;
    if draft.is_empty() {
        draft = Draft::default();
        ports::read(&lines, &mut draft)?;
    }
    if draft.is_empty() {
        return Err(Remark::general(
            "there is no node in it: expected the output of ibnetdiscover",
        ));
    }
    draft.finish()
}

struct Line {
    number: usize,
    text: String,
    /// The file ends here without a line ending.
    is_open: bool,
}

/// With `2>&1`, a warning lands wherever the output's buffer was last flushed, even within a word.
/// Mail programs curl the quotation marks.
fn mended(text: &str) -> Vec<Line> {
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
        line.is_open = next.is_last && !text.trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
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
fn unwrapped<T>(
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

/// `4xHDR`.
fn rate(word: &str) -> Option<LinkRate> {
    let (width, speed) = word.split_at(word.find('x')? + 1);
    Some(LinkRate { width: width.parse().ok()?, speed: speed.parse().ok()? })
}

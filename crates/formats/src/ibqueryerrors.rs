//! What `ibqueryerrors` prints, also with `--data`, `--counters` or `--report-port`.
//!
//! ```text
//! Errors for 0x2c903006e29b0 "leaf1"
//!    GUID 0x2c903006e29b0 port ALL: [LinkDownedCounter == 8] [VL15Dropped == 5]
//!    GUID 0x2c903006e29b0 port 1: [LinkDownedCounter == 8]
//! ## Summary: 4 nodes checked, 1 bad nodes found
//! ```

use std::collections::HashSet;

use railsight_model::Guid;
use railsight_model::ib::{NodeId, NodeKind, PortId, Snapshot};
use railsight_model::text::count;

use crate::counter_names::{counter, likely_bits};
use crate::link_line::Link;
use crate::pasted::{Line, mended, unwrapped};
use crate::remark::Warnings;
use crate::sketch::{Sketch, port_number};
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// A counter that is not printed is unknown: it may be suppressed, or under its threshold.
    pub snapshot: Snapshot,
    /// How many nodes have counters in the file.
    pub nodes: usize,
    /// The lines for `port ALL`. They are sums, and not in the snapshot.
    pub aggregates: usize,
    pub ports_checked: Option<u32>,
    pub warnings: Vec<Remark>,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    figure(line, "nodes checked,").is_some() && line.contains("Summary:")
        || row(line).is_some_and(|(.., counters)| counters.contains("=="))
}

/// Fails if `text` has neither a port nor the summary, or contradicts itself about a cable.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let mut lines = mended(text);
    for line in &mut lines {
        line.text = transcript::single_spaced(transcript::unquoted(&line.text));
    }
    let mut reader = Reader::default();
    (0..lines.len()).try_for_each(|index| reader.line(&lines[index..]))?;
    reader.close_row();
    let Reader { sketch, nodes, aggregates, ports_checked, has_summary, mut warnings, .. } = reader;
    if !has_summary {
        if sketch.is_empty() && aggregates == 0 {
            return Err(Remark::general("there is no port in it: expected ibqueryerrors' output"));
        }
        let last = lines.last().map_or(1, |line| line.number);
        warnings.at(last, "there is no closing summary: the file is cut off or filtered");
    }
    let (snapshot, warnings) = (sketch.finish()?, warnings.into_vec());
    Ok(Reading { snapshot, nodes: nodes.len(), aggregates, ports_checked, warnings })
}

#[derive(Default)]
struct Reader {
    sketch: Sketch,
    /// From the heading above.
    node: Option<(Option<NodeKind>, String)>,
    /// The latest port, its line, and its counters' text, which mail may have wrapped.
    row: Option<(PortId, usize, String)>,
    nodes: HashSet<NodeId>,
    aggregates: usize,
    ports_checked: Option<u32>,
    has_summary: bool,
    warnings: Warnings,
}

impl Reader {
    fn line(&mut self, lines: &[Line]) -> Result<(), Remark> {
        let Some(Line { number, text, .. }) = lines.first() else { return Ok(()) };
        if let Some(node) = heading(text) {
            self.close_row();
            self.node = Some(node);
        } else if let Some((guid, port, counters)) = row(text) {
            self.close_row();
            self.open_row(*number, guid, port, counters)?;
        } else if let Some(link) = unwrapped(lines, Link::parse, |link| link.is_whole) {
            let Some(near) = self.close_row().filter(|port| port.number == link.near.port) else {
                return Ok(());
            };
            let far = link.far.as_ref().and_then(|far| {
                Some(self.sketch.with_guid(far.guid?, far.port, far.description.as_ref()?, *number))
            });
            link.draw(&mut self.sketch, near, far.transpose()?, *number);
        } else if text.contains("##") {
            self.close_row();
            self.has_summary |= figure(text, "nodes checked,").is_some();
            self.ports_checked = figure(text, "ports checked,").or(self.ports_checked);
            if let Some(failures @ 1..) = figure(text, "PMA query failures") {
                let failures = count(failures as usize, "request");
                self.warnings.at(*number, format_args!("{failures} for counters got no answer"));
            }
        } else if text.contains("GUID 0x") && text.contains("==") {
            self.close_row();
            self.warnings.at(*number, "this port is left out: its GUID or number is damaged");
        } else if let Some((.., counters)) = &mut self.row {
            counters.extend([" ", text]);
        }
        Ok(())
    }

    fn open_row(&mut self, line: usize, guid: Guid, port: &str, text: &str) -> Result<(), Remark> {
        let Some(number) = port_number(port) else {
            self.aggregates += 1;
            return Ok(());
        };
        let (kind, description) = self.node.clone().unwrap_or_default();
        let port = self.sketch.with_guid(guid, number, &description, line)?;
        self.sketch.node(port.node).kind = kind;
        self.nodes.insert(port.node);
        self.row = Some((port, line, text.into()));
        Ok(())
    }

    fn close_row(&mut self) -> Option<PortId> {
        let (port, line, text) = self.row.take()?;
        let counters = self.sketch.port(port).counters.get_or_insert_default();
        for (name, rest) in text.split('[').filter_map(|item| item.split_once("==")) {
            let Some(counter) = counter(name.trim()) else { continue };
            // Only what follows a number shows that it has all its digits.
            match rest.split_once([']', '(']).and_then(|(value, _)| number::decimal(value.trim())) {
                Some(value) => counters.set(counter, value, likely_bits(counter, value)),
                None => self.warnings.at(line, format_args!("{} has no whole value", name.trim())),
            }
        }
        Some(port)
    }
}

/// Under `Errors for`, only a switch has its GUID.
fn heading(line: &str) -> Option<(Option<NodeKind>, String)> {
    let (before, quoted) = line.split_once('"')?;
    let kind = match before.split_once("Errors for ") {
        Some((_, guid)) if guid.starts_with("0x") => Some(NodeKind::Switch),
        Some(_) => Some(NodeKind::Adapter),
        None if before.contains("Data Counters for ") => None,
        None => return None,
    };
    Some((kind, quoted.rsplit_once('"').map_or(quoted, |(inside, _)| inside).trim().into()))
}

/// The GUID, the port's number or `ALL`, and the counters.
fn row(line: &str) -> Option<(Guid, &str, &str)> {
    let (guid, rest) = line.split_once("GUID ")?.1.split_once(" port ")?;
    let (port, counters) = rest.split_once(':')?;
    let is_port = port == "ALL" || port_number(port).is_some();
    is_port.then_some((Guid(number::hex(guid)?), port, counters))
}

/// The number before `label`.
fn figure(line: &str, label: &str) -> Option<u32> {
    number::decimal(line.split_once(label)?.0.split_whitespace().next_back()?)
}

//! What `iblinkinfo` prints: a line for each port, under its node's heading or, with `--line`, alone.
//!
//! ```text
//! Switch: 0x506b4b0300820910 leaf1:
//!            2   17[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>   4    1[  ] "n02 HCA-1" ( )
//! ```

use std::collections::{HashMap, HashSet};

use railsight_model::ib::{NodeId, NodeKind, PortId, Snapshot};
use railsight_model::text::count;
use railsight_model::{Guid, Lid};

use crate::link_line::{End, Link};
use crate::pasted::{mended, unwrapped};
use crate::remark::Warnings;
use crate::sketch::{LAST_ADAPTER_PORT, Sketch};
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// An adapter has the GUID of its first port. Only a port that has a line has a stage.
    pub snapshot: Snapshot,
    pub warnings: Vec<Remark>,
}

struct Heading {
    kind: NodeKind,
    guid: Option<Guid>,
    description: String,
}

struct Row {
    line: usize,
    port: PortId,
    link: Link,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    Link::parse(line).is_some()
}

/// Fails if there is no port in `text`, or if it contradicts itself about a cable.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let (mut sketch, mut warnings) = (Sketch::default(), Warnings::default());
    let rows = rows(text, &mut sketch, &mut warnings)?;
    if rows.is_empty() {
        let general = || Remark::general("there is no port in it: expected iblinkinfo's output");
        return Err(warnings.into_vec().into_iter().next().unwrap_or_else(general));
    }
    let directory = Directory::new(&rows, &mut sketch);
    for Row { line, port, link } in &rows {
        let far = link.far.as_ref().map(|far| directory.find(far, &mut sketch, *line));
        link.draw(&mut sketch, *port, far.transpose()?.flatten(), *line);
    }
    let snapshot = sketch.finish()?;
    note_gaps(&rows, &snapshot, &mut warnings);
    Ok(Reading { snapshot, warnings: warnings.into_vec() })
}

fn rows(text: &str, sketch: &mut Sketch, warnings: &mut Warnings) -> Result<Vec<Row>, Remark> {
    let lines = mended(text);
    let (mut rows, mut above) = (Vec::new(), None);
    for (index, line) in lines.iter().enumerate() {
        let Some(link) = unwrapped(&lines[index..], Link::parse, |link| link.is_whole) else {
            if line.text.contains("==(") {
                warnings.at(line.number, "this port is left out: its LID or number is damaged");
            }
            above = heading(&line.text).or(above);
            continue;
        };
        if !link.is_whole {
            warnings.at(line.number, "this line is cut off");
        }
        let heading = above.as_ref().filter(|_| link.near.description.is_none());
        let guid = link.near.guid.or(heading.and_then(|heading| heading.guid));
        let description = link.near.description.as_ref().or(heading.map(|h| &h.description));
        let Some((guid, description)) = guid.zip(description) else {
            warnings.at(line.number, "this port is left out: no heading names its node");
            continue;
        };
        let port = sketch.with_guid(guid, link.near.port, description, line.number)?;
        sketch.node(port.node).kind = heading.map(|heading| heading.kind);
        rows.push(Row { line: line.number, port, link });
    }
    Ok(rows)
}

/// `Switch: 0x506b4b0300820910 leaf1:` or `CA: n02 HCA-1:`.
fn heading(line: &str) -> Option<Heading> {
    let line = transcript::single_spaced(line);
    let line = line.strip_suffix(':')?;
    let kinds =
        [("Switch", NodeKind::Switch), ("CA:", NodeKind::Adapter), ("Router:", NodeKind::Router)];
    let found = kinds.into_iter().filter_map(|(word, kind)| Some((line.find(word)?, word, kind)));
    let (at, word, kind) = found.min()?;
    let rest = line[at + word.len()..].trim_start_matches([':', ' ']);
    if kind != NodeKind::Switch {
        return Some(Heading { kind, guid: None, description: rest.into() });
    }
    let (guid, description) = rest.split_once(' ').unwrap_or((rest, ""));
    let guid = Guid(number::hex(number::hex_digits(guid)?)?);
    Some(Heading { kind, guid: Some(guid), description: description.into() })
}

/// The nodes that have lines, by all that names a far end without `--line`. `None` if several match.
struct Directory(HashMap<(Lid, String), Option<NodeId>>);

impl Directory {
    fn new(rows: &[Row], sketch: &mut Sketch) -> Self {
        let mut nodes = HashMap::new();
        for Row { port, link, .. } in rows {
            let name = (link.near.lid, sketch.node(port.node).description.clone());
            let known = nodes.entry(name).or_insert(Some(port.node));
            *known = known.filter(|&node| node == port.node);
        }
        Self(nodes)
    }

    fn find(&self, end: &End, sketch: &mut Sketch, line: usize) -> Result<Option<PortId>, Remark> {
        let description = end.description.clone().unwrap_or_default();
        if let Some(guid) = end.guid {
            return sketch.with_guid(guid, end.port, &description, line).map(Some);
        } else if let Some(node) = self.0.get(&(end.lid, description.clone())) {
            return Ok(node.map(|node| node.port(end.port)));
        }
        // Before a manager has given out LIDs, adapters of one description look alike.
        let is_anonymous = !end.lid.is_unicast() && end.port <= LAST_ADAPTER_PORT;
        let name = format!("{description} at {} {:?}", end.lid, is_anonymous.then_some(line));
        let node = sketch.named(name, line)?;
        sketch.node(node).description = description;
        Ok(Some(node.port(end.port)))
    }
}

fn note_gaps(rows: &[Row], snapshot: &Snapshot, warnings: &mut Warnings) {
    let listed: HashSet<_> = rows.iter().map(|row| row.port).collect();
    let peer = |row: &Row| snapshot.topology[row.port].peer();
    for row in rows.iter().filter(|row| row.link.far.is_some() && peer(row).is_none()) {
        let cause = "this cable is left out: several nodes match its far end (use `--line`)";
        warnings.at(row.line, cause);
    }
    let mut one_sided = rows.iter().filter(|row| peer(row).is_some_and(|p| !listed.contains(&p)));
    if let Some(first) = one_sided.next() {
        let cables = count(1 + one_sided.count(), "cable");
        let cause = format_args!("only one end lists {cables}: the file is cut off or filtered");
        warnings.at(first.line, cause);
    }
}

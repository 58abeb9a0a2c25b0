//! What `perfquery` prints, with or without `--extended`, for any number of ports.
//!
//! ```text
//! # Port extended counters: Lid 1719 port 1 (CapMask: 0x5300 CapMask2: 0x0000002)
//! PortXmitData:....................36298026860928
//! ```

use railsight_model::Lid;
use railsight_model::ib::{Counter, Counters, PortNumber, Snapshot};
use railsight_model::text::excerpt;

use crate::counter_names::{counter, likely_bits};
use crate::pasted::{Line, mended};
use crate::remark::Warnings;
use crate::sketch::Sketch;
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// In the file's order.
    pub queries: Vec<Query>,
    /// Nodes are named for their LIDs. Of several readings of a counter it has the last extended
    /// one, or else the last: the file does not say how far apart they are.
    pub snapshot: Snapshot,
    pub warnings: Vec<Remark>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Query {
    pub lid: Lid,
    /// `None` for the sum over a node's ports, which is not in the snapshot.
    pub port: Option<PortNumber>,
    pub is_extended: bool,
    pub counters: Counters,
}

struct Draft {
    line: usize,
    query: Query,
    /// Whether its last line so far is one that perfquery can end with.
    is_whole: bool,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    line.contains("# Port counters:")
        || line.contains("# Port extended counters:")
        || field(line).is_some_and(|(name, _)| name == "PortSelect")
}

/// Fails if no heading in `text` names a port.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let (mut drafts, mut is_open) = (Vec::<Draft>::new(), false);
    let mut warnings = Warnings::default();
    for line in mended(text) {
        let text = transcript::single_spaced(&line.text);
        if text.contains("# Port") || text.contains(" counters: ") {
            let query = heading(&text);
            is_open = query.is_some();
            if !is_open && is_telltale(&text) {
                warnings.at(line.number, "these counters are left out: no LID and port name them");
            }
            drafts.extend(query.map(|query| Draft { line: line.number, query, is_whole: false }));
        } else if let Some((draft, field)) = drafts.last_mut().filter(|_| is_open).zip(field(&text))
        {
            draft.add(field, &line, &mut warnings);
        }
    }
    if drafts.is_empty() {
        let cause = "no line such as `# Port counters: Lid 1 port 1` says whose counters it holds";
        return Err(Remark::general(cause));
    }
    for draft in drafts.iter().filter(|draft| !draft.is_whole) {
        warnings.at(draft.line, "this port's counters are cut off or filtered");
    }
    let snapshot = snapshot(&drafts)?;
    let queries = drafts.into_iter().map(|draft| draft.query).collect();
    Ok(Reading { queries, snapshot, warnings: warnings.into_vec() })
}

impl Draft {
    fn add(&mut self, (name, value): (&str, &str), line: &Line, warnings: &mut Warnings) {
        let (counter, query) = (counter(name), &mut self.query);
        self.is_whole = if query.is_extended {
            matches!(name, "PortMulticastRcvPkts" | "QP1Dropped")
        } else {
            matches!(counter, Some(Counter::ReceivePackets | Counter::TransmitWait))
        };
        // Where the file is cut, the last number may lack digits.
        let Some(counter) = counter.filter(|_| self.is_whole || !line.is_open) else { return };
        let Some(value) = number::decimal(value) else {
            let found = excerpt(value);
            return warnings.at(line.number, format_args!("`{found}` is not a value of {name}"));
        };
        if query.counters.get(counter).is_some() {
            return warnings.at(line.number, format_args!("this {name} has no heading of its own"));
        }
        let bits = if query.is_extended { u64::BITS } else { likely_bits(counter, value) };
        query.counters.set(counter, value, bits);
    }
}

fn heading(line: &str) -> Option<Query> {
    const ALL_PORTS: u8 = 255;
    let (kind, address) = line.split_once("Port ")?.1.split_once("counters:")?;
    let after = |label| address.split_once(label)?.1.split(' ').next();
    let port = number::decimal(after(" port ")?)?;
    Some(Query {
        lid: Lid(number::decimal(after(" Lid ").or_else(|| after(" dlid "))?.trim_matches(';'))?),
        port: (port != ALL_PORTS).then_some(PortNumber(port)),
        is_extended: kind == "extended ",
        counters: Counters::default(),
    })
}

/// `Name:....value`.
fn field(line: &str) -> Option<(&str, &str)> {
    let (head, value) = line.rsplit_once(':').filter(|(_, v)| v.starts_with(['.', '…']))?;
    let name = head.rsplit(|c: char| !c.is_ascii_alphanumeric()).next()?;
    Some((name, value.trim_start_matches(['.', '…']).trim()))
}

fn snapshot(drafts: &[Draft]) -> Result<Snapshot, Remark> {
    let mut drafts: Vec<_> = drafts.iter().collect();
    drafts.sort_by_key(|draft| draft.query.is_extended);
    let mut sketch = Sketch::default();
    for Draft { line, query, .. } in drafts {
        let Some(number) = query.port else { continue };
        let name = format!("LID {}", query.lid);
        let node = sketch.named(name.clone(), *line)?;
        sketch.node(node).description = name;
        let port = sketch.port(node.port(number));
        port.lid = Some(query.lid);
        let merged = port.counters.get_or_insert_default();
        for &counter in Counter::ALL {
            let Some(value) = query.counters.get(counter) else { continue };
            let is_stuck = !query.is_extended && query.counters.is_saturated(counter);
            merged.set(counter, value, if is_stuck { counter.basic_bits() } else { u64::BITS });
        }
    }
    sketch.finish()
}

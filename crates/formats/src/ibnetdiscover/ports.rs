//! The `--ports` form: a line for each port.
//!
//! ```text
//! CA 120 1 0x003048ffffcb285d 4x DDR - SW 2 7 0x000b8cffff004939 ( 'devel08 HCA-1' - 'leaf1' )
//! SW   2 5 0x000b8cffff004939 4x SDR                              'leaf1'
//! ```

use railsight_model::ib::{LinkRate, NodeKind, PortNumber};
use railsight_model::{Guid, Lid};

use super::draft::{Draft, End, port_number};
use super::{Line, unwrapped};
use crate::{Remark, number, transcript};

struct Row {
    near: Side,
    far: Option<Side>,
    rate: Option<LinkRate>,
    is_whole: bool,
}

struct Side {
    kind: NodeKind,
    lid: Lid,
    port: PortNumber,
    guid: Guid,
    description: Option<String>,
}

pub(super) fn read(lines: &[Line], draft: &mut Draft) -> Result<(), Remark> {
    for (index, line) in lines.iter().enumerate() {
        let Some(row) = unwrapped(&lines[index..], row, |row| row.is_whole) else { continue };
        if !row.is_whole {
            draft.warnings.at(line.number, "this line is cut off");
        }
        let near = end(draft, row.near, line.number)?;
        if let Some(far) = row.far {
            let far = end(draft, far, line.number)?;
            draft.cable(near, far, row.rate, line.number);
        }
    }
    Ok(())
}

pub(super) fn is_row(line: &str) -> bool {
    line.contains("0x") && row(line).is_some()
}

fn end(draft: &mut Draft, side: Side, line: usize) -> Result<End, Remark> {
    // The LID tells apart two nodes that have one GUID.
    let name = format!("{} 0x{} with LID {}", side.kind, side.guid, side.lid);
    let end = End { node: draft.name(&name, line)?, port: side.port };
    let node = draft.node(end.node);
    node.rank.get_or_insert(end.node);
    node.identity = Some((side.kind, side.guid));
    node.description = node.description.take().or(side.description);
    node.ports.entry(side.port).or_default();
    draft.address(end).guid = Some(side.guid);
    draft.set_lid(end, Some(side.lid), line);
    Ok(end)
}

fn row(line: &str) -> Option<Row> {
    let (head, quoted) = line.split_once('\'').unwrap_or((line, ""));
    let words: Vec<_> = head.split_whitespace().collect();
    let mut sides = words.windows(4).enumerate().filter_map(|(at, words)| Some((at, side(words)?)));
    let (start, mut near) = sides.next()?;
    // What is left of a wrapped line can begin with the far end.
    if words[..start].last() == Some(&"-") || words.get(start + 4) == Some(&"(") {
        return None;
    }
    let mut far = sides.next().map(|(_, far)| far);
    let rate = words.get(start + 4..start + 6).and_then(|words| super::rate(&words.concat()));

    let quoted = transcript::single_spaced(quoted);
    let is_whole = if let Some(far) = &mut far {
        let both = quoted.strip_suffix(')').and_then(|both| both.trim_end().strip_suffix('\''));
        let descriptions = both.and_then(|both| both.split_once("' - '"));
        (near.description, far.description) =
            descriptions.map(|(near, far)| (near.trim().into(), far.trim().into())).unzip();
        descriptions.is_some()
    } else {
        let is_cabled = words[start..].contains(&"-");
        near.description =
            quoted.strip_suffix('\'').filter(|_| !is_cabled).map(|d| d.trim().into());
        near.description.is_some()
    };
    Some(Row { near, far, rate, is_whole })
}

fn side(words: &[&str]) -> Option<Side> {
    let &[kind, lid, port, guid] = words else { return None };
    let kind = match kind.rsplit(|c: char| !c.is_ascii_alphabetic()).next()? {
        "CA" => NodeKind::Adapter,
        "SW" => NodeKind::Switch,
        "RT" => NodeKind::Router,
        _ => return None,
    };
    let guid = Guid(number::hex(number::hex_digits(guid).filter(|digits| digits.len() == 16)?)?);
    let (lid, port) = (Lid(number::decimal(lid)?), port_number(port)?);
    Some(Side { kind, lid, port, guid, description: None })
}

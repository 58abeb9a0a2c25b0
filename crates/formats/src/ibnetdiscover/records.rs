//! The ordinary form: a record for each node, with a line for each of its cables.

use railsight_model::ib::{Lmc, NodeKind, PortNumber};
use railsight_model::text::excerpt;
use railsight_model::{Guid, Lid};

use super::draft::{Draft, End, Origin};
use super::syntax::{self, Comment, Key, Socket, Statement};
use super::{Line, unwrapped};
use crate::Remark;

/// What the lines before a node say of it.
#[derive(Default)]
struct Preamble {
    vendor_id: u32,
    device_id: u16,
    system_guid: Option<Guid>,
    guid: Option<Guid>,
    port_guid: Option<Guid>,
}

#[derive(Clone, Copy)]
struct Record {
    node: usize,
    /// In a net file, an adapter whose ports' GUIDs are counted from its own, as ibsim does.
    counts_from: Option<Guid>,
}

pub(super) fn read(lines: &[Line], draft: &mut Draft) -> Result<(), Remark> {
    let (mut preamble, mut record) = (Preamble::default(), None);
    for (index, line) in lines.iter().enumerate() {
        let Some(statement) = unwrapped(&lines[index..], syntax::statement, Statement::is_whole)
        else {
            continue;
        };
        let (number, is_cut) = (line.number, line.is_open && !statement.is_whole());
        if is_cut {
            draft.warnings.at(number, "the file ends within this line");
        }
        match statement {
            Statement::Origin { node, port } => {
                draft.origin = Some(Origin { line: number, node, port })
            }
            Statement::Attribute { key, value, port_guid } => {
                record = None;
                preamble.set(key, value, port_guid);
            }
            Statement::Node { kind, port_count, name, comment } => {
                let preamble = std::mem::take(&mut preamble);
                record = Some(node(draft, number, &name, (kind, port_count), preamble, comment)?);
            }
            Statement::Cable { near, far_name, far, comment } => match record {
                Some(record) => cable(draft, number, record, near, (&far_name, far), comment)?,
                None => {
                    draft.warnings.at(number, "this cable is left out: no node's line is above it")
                }
            },
            Statement::Broken { is_node } => {
                record = record.filter(|_| !is_node);
                if !is_cut {
                    let found = excerpt(line.text.trim());
                    draft.warnings.at(number, format_args!("`{found}` is damaged, and left out"));
                }
            }
        }
    }
    Ok(())
}

impl Preamble {
    fn set(&mut self, key: Key, value: u64, port_guid: Option<Guid>) {
        match key {
            Key::Vendor => self.vendor_id = value.try_into().unwrap_or_default(),
            Key::Device => self.device_id = value.try_into().unwrap_or_default(),
            Key::System => self.system_guid = Some(Guid(value)),
            Key::Guid => (self.guid, self.port_guid) = (Some(Guid(value)), port_guid),
        }
    }
}

fn node(
    draft: &mut Draft,
    line: usize,
    name: &str,
    (kind, port_count): (NodeKind, u8),
    preamble: Preamble,
    comment: Comment,
) -> Result<Record, Remark> {
    let refusal = |cause| Remark::at(line, format!("`{}` {cause}", excerpt(name)));
    let named = syntax::identity(name);
    let guid = named.map(|(_, guid)| guid).or(preamble.guid);
    let guid =
        guid.ok_or_else(|| refusal("has no GUID: put `caguid=` or `switchguid=` above it"))?;
    let index = draft.name(name, line)?;
    let node = draft.node(index);
    if *node.identity.get_or_insert((kind, guid)) != (kind, guid) {
        return Err(refusal("is already the name of another node"));
    }
    node.rank.get_or_insert(line);
    node.port_count = Some(port_count);
    let label = named.is_none().then(|| name.into());
    node.description = comment.description.or(node.description.take()).or(label);
    (node.vendor_id, node.device_id) = (preamble.vendor_id, preamble.device_id);
    node.system_guid = preamble.system_guid;
    node.enhanced_port_0 = comment.is_enhanced;
    if kind == NodeKind::Switch {
        let end = End { node: index, port: PortNumber::MANAGEMENT };
        draft.address(end).guid = preamble.port_guid.or(Some(guid));
        own_lids(draft, end, comment.own, line);
    }
    let counts_from = (named.is_none() && kind != NodeKind::Switch).then_some(guid);
    Ok(Record { node: index, counts_from })
}

fn cable(
    draft: &mut Draft,
    line: usize,
    record: Record,
    near: Socket,
    (far_name, far): (&str, Socket),
    comment: Comment,
) -> Result<(), Remark> {
    let near_end = End { node: record.node, port: near.port };
    let counted = record.counts_from.map(|node| Guid(node.0.wrapping_add(near.port.0.into())));
    if let Some(guid) = near.guid.or(counted) {
        draft.address(near_end).guid = Some(guid);
    }
    own_lids(draft, near_end, comment.own, line);

    let far_end = End { node: draft.name(far_name, line)?, port: far.port };
    let peer = draft.node(far_end.node);
    peer.identity = peer.identity.or(syntax::identity(far_name));
    peer.description = peer.description.take().or(comment.description);
    if let Some((kind, guid)) = peer.identity {
        let port = draft.address(far_end);
        port.guid = port.guid.or(far.guid).or((kind == NodeKind::Switch).then_some(guid));
        draft.set_lid(far_end, comment.far_lid, line);
    }
    draft.cable(near_end, far_end, comment.rate, line);
    Ok(())
}

fn own_lids(draft: &mut Draft, end: End, own: Option<(Lid, Lmc)>, line: usize) {
    if let Some((lid, lmc)) = own {
        draft.address(end).lmc = lmc;
        draft.set_lid(end, Some(lid), line);
    }
}

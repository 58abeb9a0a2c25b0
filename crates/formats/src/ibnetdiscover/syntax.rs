//! The lines of a node's record.
//!
//! ```text
//! switchguid=0x2c903007b78b0(2c903007b78b0)
//! Switch 36 "S-0002c903007b78b0"  # "sw226" enhanced port 0 lid 19 lmc 0
//! [3] "H-e41d2d03005cf34c"[1](e41d2d03005cf34c)  # "host128 HCA-1" lid 3 4xFDR
//!
//! Ca 1 "H-e41d2d03005cf34c"  # "host128 HCA-1"
//! [1](e41d2d03005cf34c) "S-0002c903007b78b0"[3]  # lid 3 lmc 0 "sw226" lid 19 4xFDR
//! ```

use railsight_model::ib::{LinkRate, Lmc, Node, NodeKind, PortNumber};
use railsight_model::{Guid, Lid};

use super::draft::port_number;
use crate::{number, transcript};

pub(super) enum Statement {
    Origin {
        node: Guid,
        port: Guid,
    },
    /// `key=value` or `key=value(port GUID)`, before a node.
    Attribute {
        key: Key,
        value: u64,
        port_guid: Option<Guid>,
    },
    Node {
        kind: NodeKind,
        port_count: u8,
        name: String,
        comment: Comment,
    },
    Cable {
        near: Socket,
        far_name: String,
        far: Socket,
        comment: Comment,
    },
    /// Begins as a node or a cable does, and cannot be read.
    Broken {
        is_node: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Key {
    Vendor,
    Device,
    System,
    Guid,
}

pub(super) struct Socket {
    pub port: PortNumber,
    pub guid: Option<Guid>,
}

/// What follows `#`.
#[derive(Default)]
pub(super) struct Comment {
    pub description: Option<String>,
    pub own: Option<(Lid, Lmc)>,
    pub far_lid: Option<Lid>,
    pub rate: Option<LinkRate>,
    pub is_enhanced: bool,
}

impl Statement {
    /// Whether it has all that ibnetdiscover prints.
    pub(super) fn is_whole(&self) -> bool {
        match self {
            Self::Origin { .. } | Self::Attribute { .. } => true,
            Self::Node { kind: NodeKind::Switch, comment, .. } => comment.own.is_some(),
            Self::Node { comment, .. } => comment.description.is_some(),
            Self::Cable { comment, .. } => comment.rate.is_some(),
            Self::Broken { .. } => false,
        }
    }
}

/// Works outwards from the first quotation mark, so that no prefix matters.
pub(super) fn statement(line: &str) -> Option<Statement> {
    let line = transcript::unquoted(line);
    if line.starts_with('#') {
        return origin(line);
    }
    let Some((head, tail)) = line.split_once('"') else {
        return origin(line).or_else(|| attribute(line));
    };
    let named = tail.split_once('"').filter(|(name, _)| !name.contains('#'));
    if let Some((kind, port_count)) = node_head(head) {
        let node = named.zip(number::decimal(port_count).filter(|&count| count <= Node::MAX_PORTS));
        return Some(node.map_or(
            Statement::Broken { is_node: true },
            |((name, rest), port_count)| Statement::Node {
                kind,
                port_count,
                name: name.trim().into(),
                comment: comment(rest),
            },
        ));
    }
    let near = near_socket(head)?;
    let cable = || {
        let (name, rest) = named?;
        let far = socket(rest.split('#').next()?)?;
        let (near, far_name) = (socket(near)?, name.trim().into());
        Some(Statement::Cable { near, far_name, far, comment: comment(rest) })
    };
    Some(cable().unwrap_or(Statement::Broken { is_node: false }))
}

fn origin(line: &str) -> Option<Statement> {
    match line.split_once("Initiated")?.1.split_whitespace().collect::<Vec<_>>()[..] {
        ["from", "node", node, "port", port] => Some(Statement::Origin {
            node: Guid(number::hex(node)?),
            port: Guid(number::hex(port)?),
        }),
        _ => None,
    }
}

fn attribute(line: &str) -> Option<Statement> {
    let (key, value) = line.split('#').next()?.rsplit_once('=')?;
    let key = match last_word(key) {
        "vendid" => Key::Vendor,
        "devid" => Key::Device,
        "sysimgguid" => Key::System,
        "switchguid" | "caguid" | "hcaguid" | "rtguid" => Key::Guid,
        _ => return None,
    };
    let number = number::hex(value.split('(').next()?.trim())?;
    Some(Statement::Attribute { key, value: number, port_guid: bracketed_guid(value) })
}

fn last_word(text: &str) -> &str {
    text.trim_end().rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
}

/// `Switch 36`.
fn node_head(head: &str) -> Option<(NodeKind, &str)> {
    let head = head.trim_end();
    let (word, count) = head.split_at(head.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let kind = match last_word(word) {
        "Switch" => NodeKind::Switch,
        "Ca" | "Hca" => NodeKind::Adapter,
        "Rt" => NodeKind::Router,
        _ => return None,
    };
    (!count.is_empty()).then_some((kind, count))
}

/// The `[1]`, `[1](guid)` or `[13][ext 6]` that `head` ends with.
fn near_socket(head: &str) -> Option<&str> {
    let mut starts = head.rmatch_indices('[').map(|(start, _)| &head[start..]);
    let socket = starts.find(|socket| !socket.starts_with("[ext"))?.trim_end();
    let is_numbered = socket[1..].trim_start().starts_with(|c: char| c.is_ascii_digit());
    (is_numbered && socket.ends_with([']', ')'])).then_some(socket)
}

fn socket(text: &str) -> Option<Socket> {
    let (number, rest) = text.trim_start().strip_prefix('[')?.split_once(']')?;
    Some(Socket { port: port_number(number)?, guid: bracketed_guid(rest) })
}

fn bracketed_guid(text: &str) -> Option<Guid> {
    number::hex(text.split_once('(')?.1.split_once(')')?.0.trim()).map(Guid)
}

fn comment(rest: &str) -> Comment {
    let text = rest.split_once('#').unwrap_or_default().1;
    // A description may hold anything, quotation marks too.
    let (before, quoted) = text.split_once('"').unwrap_or((text, ""));
    let (description, after) = quoted.rsplit_once('"').unzip();
    let words: Vec<_> =
        [before, after.unwrap_or_default()].into_iter().flat_map(str::split_whitespace).collect();
    let own = words.windows(4).find_map(|words| match *words {
        ["lid", lid, "lmc", lmc] => {
            Some((Lid(number::decimal(lid)?), Lmc::new(number::decimal(lmc)?)?))
        }
        _ => None,
    });
    // Only a word after it shows that a number has all its digits.
    let far_lid = words.windows(3).find_map(|words| match *words {
        ["lid", lid, next] if description.is_some() && next != "lmc" => {
            number::decimal(lid).map(Lid)
        }
        _ => None,
    });
    Comment {
        description: description.map(transcript::single_spaced),
        own,
        far_lid,
        rate: words.iter().find_map(|word| super::rate(word)),
        is_enhanced: words.contains(&"enhanced"),
    }
}

/// The kind and GUID in a name such as `S-0002c903007b78b0`.
pub(super) fn identity(name: &str) -> Option<(NodeKind, Guid)> {
    let (letter, digits) = name.split_once('-').filter(|(_, digits)| digits.len() == 16)?;
    let kind = NodeKind::ALL.iter().find(|&&kind| letter_of(kind) == letter)?;
    Some((*kind, Guid(number::hex(digits)?)))
}

pub(super) fn letter_of(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::Adapter => "H",
        NodeKind::Switch => "S",
        NodeKind::Router => "R",
    }
}

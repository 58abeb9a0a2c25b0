//! What `ibnetdiscover` prints, also with `--full`, `--grouping` or `--ports`, and ibsim's net files.

mod draft;
mod ports;
mod records;
mod syntax;
mod write;

use std::collections::HashSet;

use railsight_model::ib::{LinkRate, NodeId, NodeKind, PortId, Topology};

use self::draft::Draft;
pub(crate) use self::draft::{MAX_NODES, MAX_PORTS};
pub use self::write::write;
use crate::Remark;
use crate::pasted::{Line, mended, unwrapped};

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

pub(crate) fn is_telltale(line: &str) -> bool {
    use syntax::Statement::{Cable, Node, Origin};
    matches!(syntax::statement(line), Some(Node { .. } | Cable { .. } | Origin { .. }))
        || ports::is_row(line)
}

/// `4xHDR`.
fn rate(word: &str) -> Option<LinkRate> {
    let (width, speed) = word.split_at(word.find('x')? + 1);
    Some(LinkRate { width: width.parse().ok()?, speed: speed.parse().ok()? })
}

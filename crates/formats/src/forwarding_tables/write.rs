//! Writes what `dump_fts` prints. OpenSM's `file` engine loads it, and follows each `portguid` to
//! whichever LID that port has by then.

use std::io::{self, Write};

use railsight_model::Lid;
use railsight_model::ib::{NodeKind, PortId, PortNumber, Tables, Topology};
use railsight_model::text::printable;

/// Where the port is in `0x0001 025`.
const PORT_COLUMN: usize = 7;
const PORT_DIGITS: usize = 3;

/// Writes each switch that has a table, in one piece, so `out` needs no buffer. Routes to LIDs
/// that no port has are left out.
pub fn write(mut out: impl Write, topology: &Topology, tables: &Tables) -> io::Result<()> {
    // Between switches, the line for a LID differs only in its port.
    let (lines, top) = (lines_by_lid(topology), topology.top_lid().0);
    let mut text = Vec::new();
    for (id, switch) in topology.switches().filter(|&(id, _)| !tables.of(id).blocks().is_empty()) {
        let lid = topology[id.port(PortNumber::MANAGEMENT)].lids.map_or(Lid(0), |lids| lids.base());
        let (guid, description) = (switch.guid, printable(&switch.description));
        text.clear();
        writeln!(
            text,
            "Unicast lids [0x0-{top:#x}] of switch Lid {lid} guid 0x{guid} ({description}):"
        )?;
        writeln!(text, "  Lid  Out   Destination\n       Port     Info ")?;
        let routes = lines.iter().zip(tables.of(id).entries());
        let mut count = 0;
        for (line, &port) in
            routes.filter(|&(line, &p)| !line.is_empty() && p != PortNumber::NO_ROUTE.0)
        {
            let column = text.len() + PORT_COLUMN;
            text.extend_from_slice(line.as_bytes());
            let digits = [port / 100, port / 10 % 10, port % 10].map(|digit| b'0' + digit);
            text[column..column + PORT_DIGITS].copy_from_slice(&digits);
            count += 1;
        }
        writeln!(text, "{count} valid lids dumped ")?;
        out.write_all(&text)?;
    }
    out.flush()
}

fn lines_by_lid(topology: &Topology) -> Vec<String> {
    let mut lines = vec![String::new(); topology.top_lid().index() + 1];
    for (port, lids) in topology.addressed() {
        for (path, lid) in (1..).zip(lids.iter()) {
            let destination = destination(topology, port, path, lids.lmc().lid_count());
            lines[lid.index()] = format!("{:#06x} 000 : ({destination})\n", lid.0);
        }
    }
    lines
}

fn destination(topology: &Topology, port: PortId, path: u16, paths: u16) -> String {
    let node = &topology[port.node];
    let Some(guid) = topology[port].guid else { return "unknown node and type".into() };
    let port = format!("portguid 0x{guid}: '{}'", printable(&node.description));
    if path > 1 {
        // dump_fts ends this line at the GUID, and then OpenSM does not follow it.
        return format!("path #{path} out of {paths}: {port}");
    }
    let kind = match node.kind {
        NodeKind::Adapter => "Channel Adapter",
        NodeKind::Switch => "Switch",
        NodeKind::Router => "Router",
    };
    format!("{kind} {port}")
}

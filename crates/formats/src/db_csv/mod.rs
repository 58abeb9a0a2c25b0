//! `ibdiagnet2.db_csv`: its nodes, ports, links, counters and managers. Columns are read by name.

mod sections;

use std::collections::BTreeMap;

use railsight_model::ib::{Ceiling, Counters, LinkRate, LinkSpeed, LinkWidth, Lmc, Manager, Node};
use railsight_model::ib::{NodeKind, PortId, PortNumber, Priority, SmState, Snapshot, Stage};
use railsight_model::{Guid, Lid};

use self::sections::{Row, Section};
use crate::counter_names::{counter, likely_bits};
use crate::remark::Warnings;
use crate::sketch::{Sketch, port_number};
use crate::{Remark, transcript};

#[derive(Debug)]
pub struct Reading {
    /// GUIDs that were made anonymous, and are no longer numbers, still tell nodes apart.
    pub snapshot: Snapshot,
    /// How many each section has.
    pub rows: BTreeMap<String, usize>,
    pub warnings: Vec<Remark>,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    let name = sections::marker(line, "START_");
    matches!(name, Some("NODES" | "PORTS" | "LINKS" | "SWITCHES" | "PM_INFO"))
}

/// Fails if there is no node in `text`, or if it contradicts itself about a cable.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let sections = sections::read(text);
    let named = |name| sections.iter().find(|section| section.name == name);
    let (mut sketch, mut warnings) = (Sketch::default(), Warnings::default());
    if let Some(again) = sections.iter().filter(|section| section.name == "NODES").nth(1) {
        return Err(Remark::at(again.line, "a second NODES section begins: give one run's file"));
    }
    if let Some(section) = named("NODES") {
        nodes(section, &mut sketch, &mut warnings)?;
    }
    if sketch.is_empty() {
        let cause = "it has no NODES section with rows of NodeDesc, NodeType and NodeGUID";
        return Err(Remark { line: named("NODES").map(|s| s.line), cause: cause.into() });
    }
    named("PORTS").inspect(|ports| ports.each(&mut warnings, |row| port(row, &mut sketch)));
    named("LINKS").inspect(|links| links.each(&mut warnings, |row| link(row, &mut sketch)));
    named("PM_INFO").inspect(|pm| pm.each(&mut warnings, |row| counters(pm, row, &mut sketch)));
    // Part of the list would pass for a subnet without a master or a standby.
    let managers = named("SM_INFO").filter(|section| section.is_closed && section.has("SmState"));
    let managers = managers.map(|section| {
        let mut found = Vec::new();
        section.each(&mut warnings, |row| manager(row, &mut sketch).map(|it| found.push(it)));
        found
    });

    for Section { line, name, .. } in sections.iter().filter(|section| !section.is_closed) {
        warnings.at(*line, format_args!("{name} has no END_ line: the file is cut off or edited"));
    }
    let mut warnings = warnings.into_vec();
    let missing = ["PORTS", "LINKS"].into_iter().filter(|name| named(name).is_none());
    warnings.extend(missing.map(|name| Remark::general(format!("there is no {name} section"))));
    let rows = sections.iter().map(|section| (section.name.clone(), section.row_count())).collect();
    Ok(Reading { snapshot: Snapshot { managers, ..sketch.finish()? }, rows, warnings })
}

fn nodes(section: &Section, sketch: &mut Sketch, warnings: &mut Warnings) -> Result<(), Remark> {
    let mut refusal = None;
    section.each(warnings, |row| {
        let kinds = [NodeKind::Adapter, NodeKind::Switch, NodeKind::Router];
        let kind = *kinds.get(row.number::<usize>("NodeType")?.checked_sub(1)?)?;
        let description = transcript::single_spaced(row.text("NodeDesc")?);
        let id = sketch.named(row.text("NodeGUID")?.to_ascii_lowercase(), row.line);
        let node = sketch.node(id.map_err(|remark| refusal.get_or_insert(remark)).ok()?);
        (node.kind, node.description) = (Some(kind), description);
        node.guid = row.number("NodeGUID").map(Guid);
        node.port_count = row.number("NumPorts").filter(|&n| n <= Node::MAX_PORTS).unwrap_or(0);
        Some(())
    });
    refusal.map_or(Ok(()), Err)
}

fn find(row: &Row, sketch: &Sketch, [node, port]: [&str; 2]) -> Option<PortId> {
    let node = sketch.find(&row.text(node)?.to_ascii_lowercase())?;
    Some(node.port(port_number(row.text(port)?)?))
}

fn port(row: &Row, sketch: &mut Sketch) -> Option<()> {
    const PHYSICALLY_DISABLED: u8 = 3;
    let id = find(row, sketch, ["NodeGuid", "PortNum"])?;
    let is_management = id.number == PortNumber::MANAGEMENT;
    let is_end_port = is_management || sketch.node(id.node).kind != Some(NodeKind::Switch);
    let port = sketch.port(id);
    port.status.stage = match row.number::<u8>("PortState") {
        Some(1) if row.number("PortPhyState") == Some(PHYSICALLY_DISABLED) => Some(Stage::Disabled),
        Some(1) => Some(Stage::Down),
        Some(2) => Some(Stage::Initialize),
        Some(3) => Some(Stage::Armed),
        Some(4) => Some(Stage::Active),
        _ => None,
    };
    let is_up = port.status.stage > Some(Stage::Down);
    if !is_management {
        port.status.supported = ceiling(row, ["LinkWidthSup", "LinkSpeedSup"]);
        port.status.enabled = ceiling(row, ["LinkWidthEn", "LinkSpeedEn"]);
        let active = ceiling(row, ["LinkWidthActv", "LinkSpeedActv"]).filter(|_| is_up);
        port.rate = active.and_then(|it| Some(LinkRate { width: it.widths[0]?, speed: it.speed }));
    }
    if is_management || is_end_port && is_up {
        port.guid = row.number("PortGuid").map(Guid);
        port.lid = row.number("LID").map(Lid);
        port.lmc = row.number("LMC").and_then(Lmc::new).unwrap_or_default();
        port.status.master_lid = row.number("MSMLID").map(Lid);
        port.status.subnet_prefix = row.number("GIDPrfx");
    }
    Some(())
}

/// Speeds are PortInfo's bits, with the extended ones in the second byte and Mellanox's in the third.
fn ceiling(row: &Row, [widths, speeds]: [&str; 2]) -> Option<Ceiling> {
    use LinkSpeed::{Ddr, Edr, Fdr, Fdr10, Hdr, Ndr, Qdr, Sdr};
    use LinkWidth::{X1, X2, X4, X8, X12};
    const WIDTHS: [(u32, LinkWidth); 5] = [(0, X1), (4, X2), (1, X4), (2, X8), (3, X12)];
    const SPEEDS: [(u32, LinkSpeed); 8] =
        [(11, Ndr), (10, Hdr), (9, Edr), (8, Fdr), (16, Fdr10), (2, Qdr), (1, Ddr), (0, Sdr)];
    let (widths, speeds) = (row.number::<u32>(widths)?, row.number::<u32>(speeds)?);
    // A speed that we do not know is faster than those that we do.
    let known = SPEEDS.iter().fold(0, |bits, (bit, _)| bits | 1 << bit);
    let fastest = SPEEDS.into_iter().find(|(bit, _)| speeds >> bit & 1 == 1);
    let (_, speed) = fastest.filter(|_| speeds & !known == 0)?;
    let mut widths = WIDTHS.into_iter().filter(|(bit, _)| widths >> bit & 1 == 1);
    Some(Ceiling { widths: std::array::from_fn(|_| widths.next().map(|(_, it)| it)), speed })
}

fn link(row: &Row, sketch: &mut Sketch) -> Option<()> {
    let end = |columns| find(row, sketch, columns).filter(|id| id.number != PortNumber::MANAGEMENT);
    let (near, far) = (end(["NodeGuid1", "PortNum1"])?, end(["NodeGuid2", "PortNum2"])?);
    sketch.cable(near, far, row.line);
    Some(())
}

fn counters(section: &Section, row: &Row, sketch: &mut Sketch) -> Option<()> {
    let id = find(row, sketch, ["NodeGUID", "PortNumber"])?;
    let (mut counters, mut extended) = (Counters::default(), Vec::new());
    for (name, cell) in section.columns.iter().zip(&row.cells) {
        // No 64-bit counter gets to the top: values there stand for one that the port lacks.
        let Some(value) = sections::value(cell).filter(|&value| value < u64::MAX - 1) else {
            continue;
        };
        let wide = name.strip_suffix("Extended").or(name.strip_suffix("Ext"));
        extended.extend(wide.and_then(counter).map(|counter| (counter, value)));
        if let Some(counter) = counter(name) {
            counters.set(counter, value, likely_bits(counter, value));
        }
    }
    extended.into_iter().for_each(|(counter, value)| counters.set(counter, value, u64::BITS));
    sketch.port(id).counters = Some(counters);
    Some(())
}

fn manager(row: &Row, sketch: &mut Sketch) -> Option<Manager> {
    let port = find(row, sketch, ["NodeGUID", "PortNumber"])?;
    sketch.port(port);
    let state = row.number::<usize>("SmState").and_then(|code| SmState::ALL.get(code).copied());
    Some(Manager { port, standing: state.zip(row.number("Priority").and_then(Priority::new)) })
}

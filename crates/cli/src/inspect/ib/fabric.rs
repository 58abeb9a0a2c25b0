//! Files that describe a subnet's cables or routes.

use std::collections::BTreeMap;

use railsight_formats::{Remark, db_csv, forwarding_tables, iblinkinfo, ibnetdiscover};
use railsight_model::ib::{NodeKind, PortNumber, Snapshot, Stage, Topology};
use railsight_model::text::{count, list};
use serde::Serialize;
use serde_json::json;

use super::{Contents, checked, incomplete};
use crate::output::count_switches;

#[derive(Serialize)]
struct Size {
    switches: usize,
    adapters: usize,
    links: usize,
}

impl Size {
    fn of(topology: &Topology) -> Self {
        let of_kind = |kind| topology.nodes().filter(|(_, node)| node.kind == kind).count();
        let links = topology.links().count();
        Self { switches: of_kind(NodeKind::Switch), adapters: of_kind(NodeKind::Adapter), links }
    }

    /// `2 switches, 4 adapters and 7 links (6 at 4xHDR, 1 at 1xHDR).`
    fn sentence(&self, topology: &Topology) -> String {
        let mut by_rate = BTreeMap::<_, usize>::new();
        for rate in topology.links().filter_map(|(near, _)| topology[near].rate) {
            *by_rate.entry((rate.speed, rate.width)).or_default() += 1;
        }
        let rates =
            by_rate.iter().rev().map(|((speed, width), n)| format!("{n} at {width}{speed}"));
        let rates = if by_rate.is_empty() { String::new() } else { format!(" ({})", list(rates)) };
        let [adapters, links] = [count(self.adapters, "adapter"), count(self.links, "link")];
        format!("{}, {adapters} and {links}{rates}.", count_switches(self.switches))
    }
}

pub(super) fn ibnetdiscover(file: &str, text: &str) -> Result<Contents, Remark> {
    let reading = ibnetdiscover::read(text)?;
    let [switches, adapters] = [NodeKind::Switch, NodeKind::Adapter].map(|k| reading.count(k));
    let size = Size { switches, adapters, links: reading.topology.links().count() };
    let snapshot =
        Snapshot { topology: reading.topology, origin: reading.origin, ..Snapshot::default() };
    Ok(Contents {
        paragraphs: vec![size.sentence(&snapshot.topology)],
        json: json!({ "summary": size }),
        diagnoses: checked(file, &snapshot, &reading.warnings),
    })
}

pub(super) fn iblinkinfo(file: &str, text: &str) -> Result<Contents, Remark> {
    let iblinkinfo::Reading { snapshot, warnings } = iblinkinfo::read(text)?;
    Ok(with_ports(file, &snapshot, &warnings))
}

pub(super) fn db_csv(file: &str, text: &str) -> Result<Contents, Remark> {
    let db_csv::Reading { snapshot, rows, warnings } = db_csv::read(text)?;
    let mut contents = with_ports(file, &snapshot, &warnings);
    let sections =
        list(rows.iter().map(|(name, &rows)| format!("{name} ({})", count(rows, "row"))));
    contents.paragraphs.push(format!("Sections: {sections}."));
    contents.json["summary"]["rows"] = json!(rows);
    Ok(contents)
}

fn with_ports(file: &str, snapshot: &Snapshot, warnings: &[Remark]) -> Contents {
    let size = Size::of(&snapshot.topology);
    let cabled = snapshot.ports.iter().filter(|(port, _)| port.number != PortNumber::MANAGEMENT);
    let stages = cabled.filter_map(|(_, status)| status.stage);
    let up = stages.clone().filter(|&stage| stage > Stage::Down).count();
    let down = stages.count() - up;
    let mut summary = json!(size);
    (summary["ports_up"], summary["ports_down"]) = (up.into(), down.into());
    let ports = format!("{} up and {down} down.", count(up, "port"));
    Contents {
        json: json!({ "summary": summary }),
        paragraphs: vec![format!("{} {ports}", size.sentence(&snapshot.topology))],
        diagnoses: checked(file, snapshot, warnings),
    }
}

pub(super) fn tables(file: &str, text: &str) -> Result<Contents, Remark> {
    let reading = forwarding_tables::read(text)?;
    let ports = reading.switches.iter().flat_map(|switch| switch.table.entries());
    let entries = ports.filter(|&&port| port != PortNumber::NO_ROUTE.0).count();
    let names = list(reading.switches.iter().map(|switch| format!("0x{}", switch.guid)));
    Ok(Contents {
        json: json!({ "summary": { "switches": reading.switches.len(), "entries": entries } }),
        paragraphs: vec![
            format!(
                "{} in {}: {names}.",
                count(entries, "route"),
                count_switches(reading.switches.len())
            ),
            "Routes are checked against cables: `railsight ib diag --topology FILE --tables FILE`."
                .into(),
        ],
        diagnoses: incomplete(file, &reading.warnings).into_iter().collect(),
    })
}

//! Files of counters. They hold totals, which are shown, and judged only where they have stuck.

use std::collections::BTreeMap;

use railsight_formats::{Remark, ibqueryerrors, perfquery};
use railsight_model::ib::{Counter, Counters};
use railsight_model::text::count;
use serde_json::json;

use super::{Contents, checked};
use crate::output::Table;

const TRAFFIC: [Counter; 4] = [
    Counter::TransmitData,
    Counter::ReceiveData,
    Counter::TransmitPackets,
    Counter::ReceivePackets,
];

fn known(counters: &Counters) -> BTreeMap<Counter, u64> {
    Counter::ALL.iter().filter_map(|&counter| Some((counter, counters.get(counter)?))).collect()
}

pub(super) fn perfquery(file: &str, text: &str) -> Result<Contents, Remark> {
    let perfquery::Reading { queries, snapshot, warnings } = perfquery::read(text)?;
    let entry = |query: &perfquery::Query| {
        json!({
            "lid": query.lid.0,
            "port": query.port.map(|port| port.0),
            "extended": query.is_extended,
            "counters": known(&query.counters),
        })
    };
    let named = queries.iter().map(|query| {
        let port = query.port.map_or("all".into(), |port| port.to_string());
        (format!("LID {}[{port}]", query.lid), &query.counters)
    });
    Ok(Contents {
        json: json!({ "summary": { "ports": queries.iter().map(entry).collect::<Vec<_>>() } }),
        paragraphs: vec![
            format!("{} of counters.", count(queries.len(), "reading")),
            totals(named),
        ],
        diagnoses: checked(file, &snapshot, &warnings),
    })
}

pub(super) fn ibqueryerrors(file: &str, text: &str) -> Result<Contents, Remark> {
    let ibqueryerrors::Reading { snapshot, nodes, aggregates, ports_checked, warnings } =
        ibqueryerrors::read(text)?;
    let named = snapshot.sweeps.iter().flatten();
    let named = named.map(|(&port, (_, counters))| (snapshot.topology.port_name(port), counters));
    let ports = named.clone().count();
    let among = ports_checked.map(|all| format!(", of {all} ports checked")).unwrap_or_default();
    Ok(Contents {
        json: json!({ "summary": {
            "nodes": nodes, "ports": ports, "aggregates": aggregates, "ports_checked": ports_checked,
        }}),
        paragraphs: vec![
            format!("Counters of {} on {}{among}.", count(ports, "port"), count(nodes, "node")),
            totals(named),
        ],
        diagnoses: checked(file, &snapshot, &warnings),
    })
}

fn totals<'a>(ports: impl Iterator<Item = (String, &'a Counters)>) -> String {
    let (mut table, mut is_empty) = (Table::new(&["PORT", "TOTALS"]), true);
    for (name, counters) in ports {
        let counted = known(counters).into_iter().filter(|(c, n)| *n > 0 && !TRAFFIC.contains(c));
        let total = |(counter, value)| {
            let mark = if counters.is_saturated(counter) { " (saturated)" } else { "" };
            format!("{counter} {value}{mark}")
        };
        let totals: Vec<_> = counted.map(total).collect();
        if !totals.is_empty() {
            table.row(&[&name, &totals.join(", ")]);
            is_empty = false;
        }
    }
    if is_empty {
        return "It shows no error above 0.".into();
    }
    format!(
        "{table}\n\nThese count from an unknown time, and may be old. \
         `railsight ib diag` on the fabric measures their rates."
    )
}

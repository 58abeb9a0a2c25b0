//! What switches print of their ports.

mod tables;
mod totals;

use std::cmp::Reverse;

use anyhow::Context;
use railsight_ethernet::{Metric, Readings};
use railsight_formats::switch::{self, DumpedPort};
use serde_json::{Map, Value, json};

use super::{Contents, incomplete};
use crate::input::Input;

/// A port of the file, with its series worked out.
struct Port {
    dumped: DumpedPort,
    totals: Readings,
    rises: Readings,
}

pub(super) fn inspect(input: &mut Input) -> anyhow::Result<Option<(&'static str, Contents)>> {
    let file = input.name.clone();
    let Some(dump) = switch::read(input.text()?) else { return Ok(None) };
    let switch::Dump { format, ports, warnings } = dump.with_context(|| file.clone())?;
    let ports = Vec::from_iter(ports.into_iter().map(Port::from));

    let mut diagnoses = Vec::from_iter(incomplete(&file, &warnings));
    diagnoses.extend(totals::check(&file, &ports));
    diagnoses.sort_by_key(|diagnosis| Reverse(diagnosis.severity));

    let json = json!({
        "summary": {"ports": ports.len(), "queues": queues(&ports), "readings": sums(&ports)},
        "ports": Vec::from_iter(ports.iter().map(Port::to_json)),
    });
    Ok(Some((format, Contents { json, paragraphs: tables::paragraphs(&ports), diagnoses })))
}

impl From<DumpedPort> for Port {
    fn from(dumped: DumpedPort) -> Self {
        Self { totals: dumped.readings(), rises: dumped.rises(), dumped }
    }
}

impl Port {
    /// `leaf1 swp1`, or as much of that as is known.
    fn name(&self) -> String {
        let DumpedPort { switch, name, .. } = &self.dumped;
        switch.as_ref().map_or_else(|| name.clone(), |switch| format!("{switch} {name}"))
    }

    fn total(&self, metric: Metric) -> Option<u64> {
        self.totals.get(&metric.of_port()).copied()
    }

    fn rise(&self, metric: Metric) -> Option<u64> {
        self.rises.get(&metric.of_port()).copied()
    }

    fn to_json(&self) -> Value {
        let port = &self.dumped;
        let queues = port.queues.iter().map(|(name, queue)| {
            (name.clone(), json!({"watchdog": queue.watchdog, "counters": queue.counters}))
        });
        json!({
            "switch": port.switch,
            "name": port.name,
            "pfc_mode": port.pfc_mode,
            "is_pfc_on": port.is_pfc_on,
            "settings": port.settings,
            "readings": self.totals,
            "rises": self.rises,
            "counters": port.counters,
            "queues": Map::from_iter(queues),
        })
    }
}

fn queues(ports: &[Port]) -> usize {
    ports.iter().map(|port| port.dumped.queues.len()).sum()
}

/// Each total, over all ports.
fn sums(ports: &[Port]) -> Readings {
    let mut sums = Readings::new();
    for (series, &value) in ports.iter().flat_map(|port| &port.totals) {
        if series.class.is_none() && !series.metric.is_level() {
            let sum = sums.entry(*series).or_default();
            *sum = sum.saturating_add(value);
        }
    }
    sums
}

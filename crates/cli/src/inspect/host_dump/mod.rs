//! What a host's tools print of its NICs.

mod tables;
mod totals;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use railsight_ethernet::{Device, DeviceReport, Observatory, Refused};
use railsight_formats::nic::{self, Counters, DumpedPort, UNNAMED_PORT};
use railsight_host::Sysfs;
use railsight_host::ethernet::{Reader, Reading};
use railsight_lossless::audit::audit;
use railsight_model::{Diagnosis, NodeName, Subject};
use serde_json::{Value, json};

use super::{Contents, incomplete};
use crate::input::Input;

/// Stands for a host that the file does not name.
const UNNAMED_HOST: &str = "HOST";

pub(super) fn inspect(input: &mut Input) -> anyhow::Result<Option<(&'static str, Contents)>> {
    let file = input.name.clone();
    let Some(dump) = nic::read(input.text()?) else { return Ok(None) };
    let nic::Dump { format, mut ports, trees, mut counts, warnings } =
        dump.with_context(|| file.clone())?;
    ports.extend(trees.into_iter().flat_map(ports_in_tree));

    let mut diagnoses = Vec::from_iter(incomplete(&file, &warnings));
    diagnoses.extend(audited(&ports).with_context(|| file.clone())?);
    diagnoses.extend(totals::check(&file, &ports));
    diagnoses.iter_mut().for_each(|diagnosis| blame_the_file_if_nameless(&file, diagnosis));
    diagnoses.sort_by_key(|diagnosis| Reverse(diagnosis.severity));

    counts.insert("ports", ports.len());
    counts.insert("counters", ports.iter().map(|port| port.counters.iter().count()).sum());
    let json = json!({"summary": counts, "ports": Vec::from_iter(ports.iter().map(to_json))});
    Ok(Some((format, Contents { json, paragraphs: tables::paragraphs(&ports), diagnoses })))
}

fn node(port: &DumpedPort) -> NodeName {
    NodeName::lossy(port.host.as_deref().unwrap_or(UNNAMED_HOST))
}

/// `gpu1 ens1`, or as much of that as is known.
fn name(port: &DumpedPort) -> String {
    let host = port.host.as_ref().map(|host| format!("{host} ")).unwrap_or_default();
    host + &port.report.name
}

fn ports_in_tree((host, files): (Option<String>, BTreeMap<String, String>)) -> Vec<DumpedPort> {
    let mut reader = Reader::of_sysfs(NodeName::lossy(UNNAMED_HOST), Sysfs::recorded(files));
    let Reading { report, counters } = reader.read(&[]);
    let dumped =
        |(report, counters)| DumpedPort { host: host.clone(), report, counters, earlier: None };
    report.ports.into_iter().zip(counters).map(dumped).collect()
}

/// The checks of `doctor`, as far as the file has their data.
fn audited(ports: &[DumpedPort]) -> anyhow::Result<Vec<Diagnosis>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    ports.iter().for_each(|port| hosts.entry(node(port)).or_default().push(port.report.clone()));
    let mut observatory = Observatory::new(Duration::ZERO);
    for (node, ports) in hosts {
        let recorded =
            observatory.record(DeviceReport::new(Device::Host(node), ports), Timestamp::UNIX_EPOCH);
        recorded.map_err(|Refused(limit)| anyhow!("{limit}: split it"))?;
    }
    Ok(audit(&observatory.scene()).findings)
}

fn blame_the_file_if_nameless(file: &str, diagnosis: &mut Diagnosis) {
    let is_nameless = match &diagnosis.subject {
        Subject::Nic(it) => {
            it.node.as_str() == UNNAMED_HOST && it.nic.as_str().starts_with(UNNAMED_PORT)
        }
        Subject::Host { node } => node.as_str() == UNNAMED_HOST,
        _ => false,
    };
    if is_nameless {
        diagnosis.subject = Subject::File { file: file.into() };
    }
}

fn to_json(port: &DumpedPort) -> Value {
    let report = &port.report;
    json!({
        "node": port.host,
        "name": report.name,
        "is_up": report.is_up,
        "rate_gbit_per_s": report.rate_gbit_per_s,
        "nic": report.nic,
        "neighbour": report.neighbour,
        "settings": report.settings,
        "advertised": report.advertised,
        "readings": report.readings,
        "counters": by_source(&port.counters),
    })
}

fn by_source(counters: &Counters) -> BTreeMap<&str, BTreeMap<&str, u64>> {
    let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (source, name, value) in counters.iter() {
        all.entry(source.as_str()).or_default().insert(name, value);
    }
    all
}

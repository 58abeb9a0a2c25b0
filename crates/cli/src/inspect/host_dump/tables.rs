//! What was read of the ports, for people.

use std::collections::BTreeMap;
use std::fmt::Display;

use railsight_ethernet::{Ets, Metric, PcieLink, PortReport, PortSettings, Priority, Scheduling};
use railsight_formats::nic::{DumpedPort, total};
use railsight_model::text::{count, excerpt};

use super::name;
use crate::inspect::cells::{by_priority, joined, table};
use crate::output::or_dash;

type Column<T> = (&'static str, fn(&T) -> Option<String>);

const FACTS: [Column<PortReport>; 11] = [
    ("DEVICE", |it| shown(it.nic.as_ref().map(|nic| &nic.name).filter(|n| n.as_str() != it.name))),
    ("KIND", |it| shown(it.nic.as_ref().map(|nic| nic.technology).filter(|it| it.is_rdma()))),
    ("LINK", |it| shown(it.is_up.map(|is_up| if is_up { "up" } else { "down" }))),
    (">RATE", |it| it.rate_gbit_per_s.map(|rate| format!("{rate} Gb/s"))),
    (">RDMA MTU", |it| shown(it.nic.as_ref()?.active_mtu_bytes)),
    ("GIDS", |it| joined(&it.nic.as_ref()?.gid_types, ",")),
    ("BOARD", |it| it.nic.as_ref()?.board.as_deref().map(excerpt)),
    ("FIRMWARE", |it| it.nic.as_ref()?.firmware.clone()),
    ("PCIE", |it| it.nic.as_ref()?.pcie.map(pcie)),
    ("NEIGHBOUR", |it| shown(it.neighbour.as_ref().map(|peer| &peer.device))),
    ("ITS PORT", |it| shown(it.neighbour.as_ref().map(|peer| &peer.port))),
];

const SETTINGS: [Column<PortSettings>; 9] = [
    ("MTU", |it| shown(it.mtu_bytes)),
    ("trust", |it| shown(it.trust)),
    ("DSCP to priority", |it| dscp_ranges(&it.dscp_to_priority)),
    ("PFC", |it| shown(it.pfc)),
    ("ECN", |it| shown(it.ecn)),
    ("ETS", |it| it.ets.as_ref().and_then(ets)),
    ("DCBX", |it| shown(it.dcbx)),
    ("storm prevention", |it| shown(it.watchdog.map(|is_on| if is_on { "on" } else { "off" }))),
    ("cable", |it| it.cable_metres.map(|metres| format!("{metres} m"))),
];

pub(super) fn paragraphs(ports: &[DumpedPort]) -> Vec<String> {
    let counters: usize = ports.iter().map(|port| port.counters.iter().count()).sum();
    let mut heading = count(ports.len(), "port");
    if counters > 0 {
        heading += &format!(", {}", count(counters, "counter"));
    }
    let parts = [Some(heading), facts(ports), settings(ports), totals(ports)];
    parts.into_iter().flatten().collect()
}

/// Without the columns that the file says nothing of.
fn facts(ports: &[DumpedPort]) -> Option<String> {
    let is_known = |(_, cell): &&Column<_>| ports.iter().any(|port| cell(&port.report).is_some());
    let columns: Vec<_> = FACTS.iter().filter(is_known).collect();
    let headings = Vec::from_iter(["PORT"].into_iter().chain(columns.iter().map(|it| it.0)));
    let rows = ports.iter().map(|port| {
        let cells = columns.iter().map(|(_, cell)| or_dash(cell(&port.report)));
        [name(port)].into_iter().chain(cells).collect()
    });
    table(&headings, rows.filter(|_| !columns.is_empty()))
}

fn settings(ports: &[DumpedPort]) -> Option<String> {
    let ends = ports.iter().flat_map(|port| {
        let far = port.report.advertised.as_ref().map(|it| (format!("{}'s peer", name(port)), it));
        [(name(port), &port.report.settings)].into_iter().chain(far)
    });
    let rows = ends.flat_map(|(end, settings)| {
        SETTINGS.iter().filter_map(move |(what, cell)| {
            Some(vec![end.clone(), what.to_string(), cell(settings)?])
        })
    });
    table(&["PORT", "SETTING", "VALUE"], rows)
}

fn totals(ports: &[DumpedPort]) -> Option<String> {
    let rows = ports.iter().flat_map(|port| {
        let readings = &port.report.readings;
        let of_metric = |metric: Metric| {
            let total = total(readings, metric)?;
            Some(vec![
                name(port),
                metric.to_string(),
                total.to_string(),
                by_priority(readings, metric),
            ])
        };
        let mut metrics: Vec<_> = readings.keys().map(|series| series.metric).collect();
        metrics.dedup();
        metrics.into_iter().filter_map(of_metric).collect::<Vec<_>>()
    });
    table(&["PORT", "SERIES", ">TOTAL", "BY PRIORITY"], rows)
}

fn shown(value: Option<impl Display>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn pcie(PcieLink { lanes, gigatransfers_per_s, .. }: PcieLink) -> String {
    match gigatransfers_per_s {
        0.0 => format!("x{lanes}"),
        speed => format!("x{lanes} at {speed} GT/s"),
    }
}

/// `0-7:0 26:3`.
fn dscp_ranges(map: &BTreeMap<u8, Priority>) -> Option<String> {
    let entries = Vec::from_iter(map);
    let runs = entries.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == *b.0);
    let range = |run: &[(&u8, &Priority)]| match run {
        [(first, priority), .., (last, _)] => Some(format!("{first}-{last}:{priority}")),
        _ => run.first().map(|(only, priority)| format!("{only}:{priority}")),
    };
    joined(runs.filter_map(range), " ")
}

/// Each class that is used, by its priorities: `0,1,2: 30%; 3: 70%; 6: strict`.
fn ets(ets: &Ets) -> Option<String> {
    let class = |(class, scheduling): (u8, &Scheduling)| {
        let members = (0..).zip(ets.traffic_class).filter(|&(_, of)| of == class);
        let members = joined(members.map(|(priority, _): (u8, _)| priority), ",")?;
        Some(match scheduling {
            Scheduling::Strict => format!("{members}: strict"),
            Scheduling::Share(percent) => format!("{members}: {percent}%"),
            Scheduling::Vendor => format!("{members}: vendor"),
        })
    };
    joined((0..).zip(&ets.scheduling).filter_map(class), "; ")
}

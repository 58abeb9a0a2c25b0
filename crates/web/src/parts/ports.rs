//! Tables of Ethernet ports' marks, pauses and drops.

use maud::{Markup, html};
use railsight_api::{DeviceType, Load, PortLoad};
use railsight_model::NodeName;

use super::table::{Cell, Table};
use super::unit::Unit;
use crate::href::Href;

fn device_href(port: &PortLoad) -> Href {
    match port.device_type {
        DeviceType::Host => Href::host(&NodeName::lossy(&port.device)),
        DeviceType::Switch => Href::switch(&port.device),
    }
}

fn cable_href(port: &PortLoad) -> Href {
    match port.device_type {
        DeviceType::Host => Href::host_cable(&NodeName::lossy(&port.device), &port.port),
        DeviceType::Switch => Href::switch_cable(&port.device, &port.port),
    }
}

/// A share of a link's rate, with a bar.
pub(crate) fn share(ratio: Option<f64>) -> Cell {
    Cell::number(Unit::Ratio, ratio).shown(|text| html! {
        (text) @if let Some(ratio) = ratio { meter value=(format!("{ratio:.2}")) aria-hidden="true" {} }
    })
}

/// Adds the columns that count congestion.
pub(crate) fn with_counts<'a, T: 'a>(table: Table<'a, T>, load: fn(&T) -> &Load) -> Table<'a, T> {
    let rate = |table: Table<'a, T>, title, rate: fn(&Load) -> Option<f64>| {
        table.number(title, Unit::PerSecond, move |row| rate(load(row)))
    };
    let table = rate(table, "ECN marks/s", |load| load.ecn_marks_per_s);
    let table = rate(table, "CE received/s", |load| load.ce_received_per_s);
    let table = rate(table, "PFC sent/s", |load| load.pauses_sent_per_s);
    let table = rate(table, "PFC received/s", |load| load.pauses_received_per_s);
    let table = rate(table, "Drops/s", |load| load.drops_per_s);
    rate(table, "CRC/s", |load| load.crc_errors_per_s)
}

/// A port, or one priority of it.
pub(crate) struct Row<'a> {
    port: &'a PortLoad,
    priority: Option<u8>,
    load: &'a Load,
}

pub(crate) fn whole(port: &PortLoad) -> Row<'_> {
    Row { port, priority: None, load: &port.load }
}

pub(crate) fn by_priority(port: &PortLoad) -> impl Iterator<Item = Row<'_>> {
    port.priorities.iter().map(move |it| Row { port, priority: Some(it.priority), load: &it.load })
}

impl Row<'_> {
    pub(crate) fn priority(&self) -> Option<u8> {
        self.priority
    }
}

pub(crate) fn table<'a>(title: &str, rows: impl Iterator<Item = Row<'a>>) -> Table<'a, Row<'a>> {
    let table = Table::new("ports", title, rows)
        .column("Device", |it| Cell::link(&it.port.device, device_href(it.port)))
        .column("Port", |it| Cell::link(&it.port.port, cable_href(it.port)))
        .column("Faces", |it| Cell::any(it.port.peer.as_ref()))
        .column("Class", |it| it.priority.map_or_else(|| Cell::text("all"), Cell::text))
        .figure("Out", Unit::Ratio, |it| share(it.load.transmit_ratio))
        .figure("In", Unit::Ratio, |it| share(it.load.receive_ratio));
    with_counts(table, |row| row.load).number("Peak queue", Unit::Bytes, |it| {
        Some(it.load.queue_peak_bytes.or(it.load.queue_bytes)? as f64)
    })
}

pub(crate) fn window_note(ports: &[PortLoad]) -> Markup {
    let window = ports.iter().map(|port| port.window_s).fold(0.0, f64::max);
    html! {
        "Over the last " (format!("{window:.0}"))
        " s, worst first. A dash is what the device does not count."
    }
}

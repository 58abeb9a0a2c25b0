//! What was read of the ports, for people.

use railsight_ethernet::Metric;
use railsight_model::text::count;

use super::{Port, queues};
use crate::inspect::cells::{by_priority, table};
use crate::output::or_dash;

pub(super) fn paragraphs(ports: &[Port]) -> Vec<String> {
    let heading = match queues(ports) {
        0 => count(ports.len(), "port"),
        queues => format!("{}, {}", count(ports.len(), "port"), count(queues, "queue")),
    };
    [Some(heading), pfc(ports), watchdog(ports), totals(ports)].into_iter().flatten().collect()
}

fn pfc(ports: &[Port]) -> Option<String> {
    let rows = ports.iter().filter_map(|port| {
        let state = port.dumped.is_pfc_on.map(|is_on| if is_on { "on" } else { "off" });
        let (mode, priorities) = (port.dumped.pfc_mode.clone()?, port.dumped.settings.pfc);
        Some(vec![port.name(), mode, or_dash(state), or_dash(priorities)])
    });
    table(&["PORT", "PFC MODE", "STATE", "PRIORITIES"], rows)
}

fn watchdog(ports: &[Port]) -> Option<String> {
    let rows = ports.iter().flat_map(|port| {
        let queues = port.dumped.queues.iter();
        queues.filter_map(|(name, it)| Some(vec![port.name(), name.clone(), it.watchdog.clone()?]))
    });
    table(&["PORT", "QUEUE", "WATCHDOG"], rows)
}

fn totals(ports: &[Port]) -> Option<String> {
    let has_rises = ports.iter().any(|port| !port.rises.is_empty());
    let rows = ports.iter().flat_map(|port| {
        let own = port.totals.iter().filter(|(series, _)| series.class.is_none());
        own.filter(|(series, _)| series.metric != Metric::WatchdogActive).map(|(series, total)| {
            let rise = has_rises.then(|| or_dash(port.rise(series.metric)));
            let cells = [port.name(), series.to_string(), total.to_string()];
            cells
                .into_iter()
                .chain(rise)
                .chain([by_priority(&port.totals, series.metric)])
                .collect()
        })
    });
    match has_rises {
        true => table(&["PORT", "SERIES", ">TOTAL", ">RISE", "BY PRIORITY"], rows),
        false => table(&["PORT", "SERIES", ">TOTAL", "BY PRIORITY"], rows),
    }
}

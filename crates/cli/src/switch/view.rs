//! A switch's ports, rates and settings, for people and as JSON.

use std::collections::BTreeMap;

use railsight_ethernet::{Metric, PortReport, PortSettings, PortState, Priority, Scene};
use railsight_ethernet::{Scheduling, Series};
use railsight_model::text::{count, list, percent, printable};
use serde_json::json;

use crate::output::{Table, or_dash, say, show};

pub(super) fn print(json: bool, scene: &Scene) -> serde_json::Result<()> {
    let Some(owner) = scene.ports.first().map(PortState::owner) else { return Ok(()) };
    let entry = |state: &PortState| {
        let mut port = json!(state.port());
        port["span_s"] = state.span.as_secs_f64().into();
        port["rates_per_s"] = json!(rates(state).collect::<BTreeMap<_, _>>());
        port["transmit_ratio"] = state.utilisation(Metric::TxBytes, None).into();
        port["receive_ratio"] = state.utilisation(Metric::RxBytes, None).into();
        port
    };
    let whole = json!({
        "switch": owner.device.name(),
        "vendor": owner.vendor,
        "aliases": owner.aliases,
        "addresses": owner.addresses,
        "ports": scene.ports.iter().map(entry).collect::<Vec<_>>(),
    });
    show(json, &whole, |_| {
        let others = owner.aliases.iter().filter(|&alias| alias != owner.device.name());
        let known_as = others.map(|alias| format!(", {}", printable(alias)));
        let ports = count(owner.ports.len(), "port");
        say!("{}{}: {ports}\n", owner.device, known_as.take(2).collect::<String>());
        say!("{}\n\n{}\n", ports_table(scene), rates_table(scene));
        say!("{}", settings_table(&owner.ports).unwrap_or("It tells no settings.".into()));
    })
}

fn rates(state: &PortState) -> impl Iterator<Item = (Series, f64)> {
    state
        .rises
        .keys()
        .filter_map(|&series| Some((series, state.rate(series.metric, series.class)?)))
}

fn ports_table(scene: &Scene) -> Table {
    let mut table = Table::new(&["PORT", "STATE", ">GBIT/S", ">TX", ">RX", "NEIGHBOUR"]);
    for state in &scene.ports {
        let port = state.port();
        let load = |bytes| or_dash(state.utilisation(bytes, None).map(percent));
        table.row(&[
            &port.name,
            &or_dash(port.is_up.map(|is_up| if is_up { "up" } else { "down" })),
            &or_dash(port.rate_gbit_per_s),
            &load(Metric::TxBytes),
            &load(Metric::RxBytes),
            &or_dash(port.neighbour.as_ref().map(|it| format!("{} {}", it.device, it.port))),
        ]);
    }
    table
}

fn rates_table(scene: &Scene) -> String {
    let (mut table, mut is_empty) = (Table::new(&["PORT", "CLASS", "RATES AND LEVELS"]), true);
    for state in &scene.ports {
        let rates = rates(state).filter(|&(_, rate)| rate > 0.0).map(|(series, rate)| {
            (series, format!("{rate:.decimals$}/s", decimals = usize::from(rate < 10.0)))
        });
        let levels = state.port().readings.iter().filter(|(it, n)| it.metric.is_level() && **n > 0);
        let levels = levels.map(|(&series, level)| (series, level.to_string()));
        for (class, figures) in by_class(rates.chain(levels)) {
            table.row(&[&state.port().name, &class, &figures]);
            is_empty = false;
        }
    }
    if is_empty { "No counter rose.".into() } else { table.to_string() }
}

/// The name of each class, or `all`, with its figures in one line.
fn by_class(
    figures: impl Iterator<Item = (Series, String)>,
) -> impl Iterator<Item = (String, String)> {
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    for (Series { metric, class }, figure) in figures {
        classes.entry(class).or_default().push(format!("{metric} {figure}"));
    }
    let name = |class: Option<Priority>| class.map_or("all".into(), |class| class.to_string());
    classes.into_iter().map(move |(class, figures)| (name(class), figures.join(", ")))
}

/// Ports that are set up alike share a paragraph. None if nothing is known.
fn settings_table(ports: &[PortReport]) -> Option<String> {
    let mut groups = Vec::<(&PortSettings, Vec<_>)>::new();
    for port in ports.iter().filter(|port| port.settings != PortSettings::default()) {
        match groups.iter_mut().find(|group| *group.0 == port.settings) {
            Some(group) => group.1.push(printable(&port.name)),
            None => groups.push((&port.settings, vec![printable(&port.name)])),
        }
    }
    let paragraph = |(settings, names): (_, Vec<_>)| {
        format!("Settings of {}:\n  {}", list(names), describe(settings).join("\n  "))
    };
    groups.into_iter().map(paragraph).reduce(|all, next| all + "\n" + &next)
}

fn describe(settings: &PortSettings) -> Vec<String> {
    fn said(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
        value.map(|value| format!("{name} {value}"))
    }
    let line =
        |parts: Vec<Option<String>>| parts.into_iter().flatten().reduce(|a, b| a + ", " + &b);
    let on = |flag: Option<bool>| flag.map(|flag| if flag { "on" } else { "off" });
    let of_port = line(vec![
        said("MTU", settings.mtu_bytes),
        said("trust", settings.trust),
        said("PFC", settings.pfc),
        said("ECN", settings.ecn),
        said("watchdog", on(settings.watchdog)),
        said("global pause", on(settings.global_pause)),
        said("DCBX", settings.dcbx),
        settings.cable_metres.map(|metres| format!("cable {metres} m")),
    ]);
    let of_class = |class: Priority| {
        let queue = settings.queues.get(&class).copied().unwrap_or_default();
        let points = settings.dscp_to_priority.iter().filter(|(_, to)| **to == class);
        let points = list(points.map(|(point, _)| point)).replace(", ", ",");
        let share = settings.ets.and_then(|ets| match ets.scheduling[usize::from(class.get())] {
            Scheduling::Strict => Some("strict".into()),
            Scheduling::Share(share) => Some(format!("share {share}%")),
            Scheduling::Vendor => None,
        });
        let bytes = |name, bytes: Option<u64>| bytes.map(|bytes| format!("{name} {bytes} B"));
        let parts = vec![
            said("DSCP", Some(points).filter(|points| !points.is_empty())),
            share,
            bytes("ECN from", queue.ecn_min_bytes),
            bytes("to", queue.ecn_max_bytes),
            queue.ecn_percent.map(|share| format!("at {share}%")),
            bytes("AFD", queue.afd_bytes),
            bytes("XOFF", queue.xoff_bytes),
            bytes("XON", queue.xon_bytes),
            bytes("headroom", queue.headroom_bytes),
        ];
        said(&format!("class {class}:"), line(parts))
    };
    of_port.into_iter().chain(Priority::all().filter_map(of_class)).collect()
}

//! `railsight congestion`: marks, pauses and drops on Ethernet ports, and where pauses start.

mod settings;

use std::fmt::Display;

use clap::Args;
use railsight_api::{Congestion, CongestionQuery, Load, PauseRoot, Pauses, PortLoad, SwitchState};
use railsight_model::text::{self, printable};
use railsight_model::{ByteSize, Severity};
use railsight_server::Role;

pub(crate) use self::settings::policy;
use crate::args::Global;
use crate::connect::client;
use crate::findings::print_diagnosis;
use crate::output::{Table, Verdict, count_switches, or_dash, say, show};

/// Of a tree of pauses. `--json` has the rest.
const PAUSES_SHOWN: usize = 20;

#[derive(Args)]
pub(crate) struct CongestionArgs {
    /// Show every port of this host or switch
    device: Option<String>,
    /// Show the ports without marks, pauses, drops or errors too
    #[arg(long)]
    all: bool,
    /// Show at most N ports, the worst first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

pub(crate) async fn run(global: &Global, args: CongestionArgs) -> anyhow::Result<Verdict> {
    let query = CongestionQuery { device: args.device, all: args.all, limit: Some(args.limit) };
    let congestion = client(global, Role::Reader)?.congestion(&query).await?;
    show(global.json, &congestion, |it| print(it, &query))?;
    let mut roots = congestion.roots.iter();
    Ok(Verdict::problem_if(roots.any(|root| root.diagnosis.severity >= Severity::Warning)))
}

fn print(
    Congestion { hosts, switches, roots, total, ports }: &Congestion,
    query: &CongestionQuery,
) {
    let (reporting, others): (Vec<_>, Vec<_>) =
        switches.iter().partition(|switch| switch.state == SwitchState::Reporting);
    say!("Counters from {} and {}.", text::count(*hosts, "host"), count_switches(reporting.len()));
    for switch in others {
        let why = switch.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        say!("{}", printable(&format!("{} is {}{why}", switch.name, switch.state)));
    }
    if switches.is_empty() {
        say!("To follow pauses through switches, add [[switches]] to the server's configuration.");
    }
    roots.iter().for_each(print_root);
    if !ports.is_empty() {
        say!("\n{}", table(ports));
    } else if *hosts + reporting.len() > 0 && !query.all {
        say!("\nNo port counts marks, pauses, drops or errors. --all lists them.");
    }
    if *total > ports.len() {
        say!("and {} more; --limit shows them", total - ports.len());
    }
}

fn print_root(PauseRoot { diagnosis, pauses, .. }: &PauseRoot) {
    print_diagnosis(diagnosis);
    if !pauses.is_empty() {
        say!("    The pauses spread like this:");
    }
    for Pauses { from, to, depth, frames_per_s, paused_ratio, .. } in depth_first(pauses) {
        let rate = frames_per_s.map(|rate| format!(", {}/s", brief(rate))).unwrap_or_default();
        let time = paused_ratio.map(|ratio| format!(", {} of the time", text::percent(ratio)));
        let line = format!("{from} pauses {to}{rate}{}", time.unwrap_or_default());
        say!("      {}{}", "  ".repeat(PAUSES_SHOWN.min(*depth)), printable(&line));
    }
    if pauses.len() > PAUSES_SHOWN {
        say!("      and {} more", pauses.len() - PAUSES_SHOWN);
    }
}

/// The first few, each followed by those that it causes.
fn depth_first(all: &[Pauses]) -> Vec<&Pauses> {
    let caused_by = |cause| {
        let shown = all.iter().enumerate().take(PAUSES_SHOWN);
        shown.filter(move |(_, pauses)| pauses.cause == cause).rev()
    };
    let (mut waiting, mut order): (Vec<_>, Vec<_>) = (caused_by(None).collect(), Vec::new());
    while let Some((place, pauses)) = waiting.pop() {
        order.push(pauses);
        waiting.extend(caused_by(Some(place)));
    }
    order
}

fn table(ports: &[PortLoad]) -> Table {
    let mut table = Table::new(&[
        "PORT",
        "PEER",
        "PRIORITY",
        ">TX",
        ">RX",
        ">MARKS/S",
        ">PAUSES OUT/S",
        ">PAUSES IN/S",
        ">DROPS/S",
        ">CRC/S",
        ">QUEUE",
        ">PEAK",
        ">WATCHDOG",
    ]);
    let mut row = |labels: [&str; 3], figures: &[String]| {
        let cells = labels.iter().map(|label| label as &dyn Display);
        table.row(&Vec::from_iter(cells.chain(figures.iter().map(|it| it as &dyn Display))));
    };
    for port in ports {
        let (name, whole) = (format!("{} {}", port.device, port.port), figures(&port.load));
        let peer = port.peer.as_ref().zip(port.peer_port.as_ref());
        let peer = or_dash(peer.map(|(device, port)| format!("{device} {port}")));
        let parts = port.priorities.iter().map(|it| (it.priority.to_string(), figures(&it.load)));
        match &Vec::from_iter(parts)[..] {
            [(only, part)] if part.iter().zip(&whole).all(|(a, b)| a == b || a == "-") => {
                row([&name, &peer, only], &whole);
            }
            parts => {
                row([&name, &peer, "all"], &whole);
                parts.iter().for_each(|(priority, part)| row(["", "", priority], part));
            }
        }
    }
    table
}

fn figures(load: &Load) -> [String; 10] {
    let share = |ratio: Option<f64>| or_dash(ratio.map(|ratio| format!("{:.0}%", ratio * 100.0)));
    let rate = |rate: Option<f64>| or_dash(rate.map(brief));
    let depth = |bytes: Option<u64>| or_dash(bytes.map(whole_kibibytes));
    [
        share(load.transmit_ratio),
        share(load.receive_ratio),
        rate(load.ce_received_per_s.or(load.ecn_marks_per_s)),
        rate(load.pauses_sent_per_s),
        rate(load.pauses_received_per_s),
        rate(load.drops_per_s),
        rate(load.crc_errors_per_s),
        depth(load.queue_bytes),
        depth(load.queue_peak_bytes),
        or_dash(load.watchdog_events),
    ]
}

fn whole_kibibytes(bytes: u64) -> ByteSize {
    ByteSize(bytes.div_ceil(1024).saturating_mul(1024))
}

/// `0`, `0.2`, `37`, `4.1k`, `12.0M`.
fn brief(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        ..10.0 => format!("{:.1}", rate.max(0.1)),
        ..1e3 => format!("{rate:.0}"),
        ..1e6 => format!("{:.1}k", rate / 1e3),
        _ => format!("{:.1}M", rate / 1e6),
    }
}

//! The tables. What the exporters do not tell shows as a dash, never as zero.

use std::fmt::Display;

use jiff::Timestamp;
use railsight_flows::{Conversation, ExporterStatus, Row, Scope};
use railsight_model::Period;
use railsight_model::text::{self, printable};

use crate::output::{Table, local_time, or_dash};

type Column = (&'static str, fn(&Row) -> String);

const RATE: Column = (">RATE", |row| rate(row.gbit_per_s));
const DIRECTIONS: [Column; 2] = [
    (">SENT", |row| or_dash(row.sent_bytes.map(bytes))),
    (">RECEIVED", |row| or_dash(row.received_bytes.map(bytes))),
];
const BYTES: Column = (">BYTES", |row| bytes(row.bytes));
const FLAGS: [Column; 2] =
    [(">SYN", |row| or_dash(row.syn_packets)), (">RST", |row| or_dash(row.rst_packets))];
const HEALTH: [Column; 4] = [
    (">SCORE", |row| or_dash(row.scores.performance)),
    (">MARKED", |row| or_dash(row.marked_ratio.map(text::percent))),
    (">DROPS", |row| or_dash(row.dropped_packets)),
    (">LATENCY", |row| or_dash(row.latency_us)),
];
const ENDS: [Column; 2] = [
    ("FROM", |row| of_conversation(row, |c| end(c.source, &c.source_host, c.source_port))),
    ("TO", |row| {
        of_conversation(row, |c| end(c.destination, &c.destination_host, c.destination_port))
    }),
];
const SERVICE: Column = ("SERVICE", |row| of_conversation(row, |c| c.service.clone()));
const QUEUE_PAIR: Column = ("QP", |row| {
    of_conversation(row, |conversation| match conversation.queue_pairs[..] {
        [] => "-".into(),
        [only] => format!("{only:#x}"),
        [busiest, ..] => format!("{busiest:#x}+"),
    })
});

pub(super) fn rows(by: Scope, rows: &[Row]) -> Table {
    let name = |heading| -> Column { (heading, |row| row.name.clone()) };
    // A narrow terminal cuts off the last columns.
    let columns = match by {
        Scope::Conversation => {
            [&ENDS[..], &[SERVICE, RATE], &HEALTH, &[BYTES, QUEUE_PAIR]].concat()
        }
        Scope::Service => [&[name("SERVICE"), RATE][..], &HEALTH, &[BYTES], &FLAGS].concat(),
        Scope::Endpoint => [&[name("ENDPOINT"), RATE][..], &HEALTH, &DIRECTIONS, &FLAGS].concat(),
        Scope::Interface => [&[name("INTERFACE"), RATE][..], &HEALTH, &DIRECTIONS].concat(),
        Scope::Device => [&[name("DEVICE"), RATE][..], &HEALTH, &[BYTES]].concat(),
    };
    let mut table = Table::new(&columns.iter().map(|column| column.0).collect::<Vec<_>>());
    for row in rows {
        let cells: Vec<_> = columns.iter().map(|(_, cell)| cell(row)).collect();
        table.row(&cells.iter().map(|cell| cell as &dyn Display).collect::<Vec<_>>());
    }
    table
}

pub(super) fn lookup(row: &Row, conversation: &Conversation) -> String {
    let mut table = Table::new(&[
        "SEEN AT", "BY", "IN", "OUT", ">QUEUE", ">RATE", ">MARKED", ">DROPS", ">LATENCY", ">DEPTH",
    ]);
    for seen in &conversation.seen {
        let reason = seen.drop_reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        table.row(&[
            &seen.device,
            &seen.export,
            &or_dash(seen.input.as_ref()),
            &or_dash(seen.output.as_ref()),
            &or_dash(seen.queue),
            &rate(seen.gbit_per_s),
            &or_dash(seen.marked_ratio.map(text::percent)),
            &(or_dash(seen.dropped_packets) + &reason),
            &or_dash(seen.latency_us),
            &or_dash(seen.peak_queue_bytes.map(|depth| bytes(depth.into()))),
        ]);
    }
    let facts = [
        Some(text::count(row.samples as usize, "sample")),
        Some(format!("peak {}", rate(conversation.peak_gbit_per_s))),
        row.burst_bytes.map(|burst| format!("largest burst {}", bytes(burst.into()))),
        row.cnp_packets.map(|count| text::count(count as usize, "CNP")),
        row.filtered_packets
            .filter(|&count| count > 0)
            .map(|count| format!("{} dropped on purpose", text::count(count as usize, "packet"))),
    ];
    let scores = row.scores;
    format!(
        "{}, from {} to {}\n{}. Scores: congestion {}, latency {}, drops {}.\n{table}",
        printable(&row.name),
        local_time(conversation.started_at),
        local_time(conversation.ended_at),
        facts.into_iter().flatten().collect::<Vec<_>>().join("; "),
        or_dash(scores.congestion),
        or_dash(scores.latency),
        or_dash(scores.drops),
    )
}

pub(super) fn exporters(exporters: &[ExporterStatus]) -> Table {
    let mut table = Table::new(&[
        "EXPORTER",
        "DEVICE",
        "SENDS",
        ">SAMPLING",
        ">DATAGRAMS",
        ">RECORDS",
        ">LOST",
        ">NO TEMPLATE",
        "HEARD",
    ]);
    for exporter in exporters {
        table.row(&[
            &exporter.address,
            &or_dash(exporter.device.as_ref()),
            &exporter.export,
            &or_dash(exporter.sampling.map(|rate| format!("1 in {rate:.0}"))),
            &exporter.datagrams,
            &exporter.records,
            &exporter.lost_datagrams,
            &exporter.sets_without_template,
            &format!("{} ago", Period::between(exporter.last_heard_at, Timestamp::now())),
        ]);
    }
    table
}

fn of_conversation(row: &Row, cell: fn(&Conversation) -> String) -> String {
    or_dash(row.conversation.as_ref().map(cell))
}

/// As a lookup takes it.
fn end(address: std::net::IpAddr, host: &Option<String>, port: u16) -> String {
    match (host, port) {
        (Some(host), 0) => host.clone(),
        (Some(host), _) => format!("{host}:{port}"),
        (None, 0) => address.to_string(),
        (None, _) => std::net::SocketAddr::new(address, port).to_string(),
    }
}

fn rate(gbit_per_s: f64) -> String {
    with_prefix(gbit_per_s * 1e9, "b/s")
}

pub(super) fn bytes(count: u64) -> String {
    with_prefix(count as f64, "B")
}

/// Three digits.
fn with_prefix(mut value: f64, unit: &str) -> String {
    let mut prefixes = ["k", "M", "G", "T", "P", "E"].into_iter();
    let mut prefix = "";
    while let Some(next) = prefixes.next().filter(|_| value >= 999.5) {
        (value, prefix) = (value / 1e3, next);
    }
    let decimals = if prefix.is_empty() { 0 } else { text::decimals(value) };
    format!("{value:.decimals$} {prefix}{unit}")
}

//! Who talks to whom, from the flows that switches export.

use std::net::SocketAddr;

use maud::{Markup, html};
use railsight_api::{TrafficQuery, TrafficView};
use railsight_flows::{Conversation, Row, Scope, Sort};
use railsight_server::Refusal;

use super::congestion;
use crate::href::Href;
use crate::parts::controls::{choice, field, filter};
use crate::parts::findings;
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::tone::Tone;
use crate::parts::unit::Unit;
use crate::parts::words::{self, Facts, ago, nothing, spaced, with_code};
use crate::view::{Page, Shown, View};

/// What the server gives at most.
const MAX_ROWS: usize = 10_000;
/// Of the points that a score lacks.
const SCORE_STEPS: [f64; 4] = [10.0, 20.0, 40.0, 60.0];
const FILTERS: [&str; 3] = ["service", "endpoint", "device"];

fn query(view: &View, by: Scope) -> TrafficQuery {
    let text = |key| view.text(key).map(|it| it.trim().to_owned());
    let sort = if view.text("worst") == Some("first") { Sort::Score } else { Sort::Traffic };
    let [service, endpoint, device] = FILTERS.map(text);
    TrafficQuery {
        by: Some(by),
        sort: Some(sort),
        limit: None,
        service,
        device,
        endpoint,
        peer: text("peer"),
    }
}

fn why_empty(seen: &TrafficView) -> String {
    match &seen.collector.listeners[..] {
        [] => {
            "The server takes no flows. Start it with `--flow-listen 0.0.0.0:6343`, and have the \
            switches export sFlow or IPFIX to it."
                .into()
        }
        listeners if seen.collector.counts.records == 0 => {
            format!(
                "No flow has come yet. Have the switches export sFlow, IPFIX or NetFlow v9 to UDP \
                    `{}`.",
                listeners[0],
            )
        }
        _ => "No such traffic was seen lately. Clear a filter, or check the exporters with \
            `railsight top`."
            .into(),
    }
}

pub(super) fn page(view: &View) -> Shown {
    let is_by_place = view.text("by") == Some("place");
    let scopes: &[_] = match is_by_place {
        true => {
            &[(Scope::Device, "devices", "Devices"), (Scope::Interface, "interfaces", "Interfaces")]
        }
        false => &[
            (Scope::Service, "services", "Services"),
            (Scope::Endpoint, "talkers", "Top talkers"),
            (Scope::Conversation, "conversations", "Conversations"),
        ],
    };
    let ask = |&(scope, id, _): &(Scope, &str, &str)| {
        view.desk.traffic(&query(view, scope), rows_wanted(view, id).min(MAX_ROWS))
    };
    let answers = scopes.iter().map(ask).collect::<Result<Vec<_>, Refusal>>();
    let first = answers.as_ref().ok().map(|answers| &answers[0]);
    let body = html! {
        (congestion::tabs(view))
        @if let Some(seen) = first.filter(|it| it.collector.counts.records == 0) {
            section.card { (nothing(&why_empty(seen))) }
        } @else {
            section.card {
                header {
                    @let by = if is_by_place { "place" } else { "who" };
                    (choice(view, "by", by, [("who", "Who talks"), ("place", "Where")]))
                    (choice(
                        view,
                        "worst",
                        view.text("worst").unwrap_or("last"),
                        [("last", "Busiest first"), ("first", "Lowest score first")],
                    ))
                    (filter(view, &FILTERS, html! {
                        (field(view, "Service", "service", "any"))
                        (field(view, "Endpoint", "endpoint", "host or address"))
                        (field(view, "Seen by", "device", "a switch")) button { "Show" }
                    }))
                }
                @if let Some(seen) = first { p.hint {
                    "Over the last " (format!("{:.0}", seen.window_s))
                    " s. Congestion, latency and drops each score 100 at best, and the lowest of \
                        them is the score. A dash is what the exporters do not tell."
                } }
            }
            @match &answers {
                Err(mistake) => p.problem role="alert" { (with_code(&mistake.to_string())) }
                Ok(answers) => {
                    (findings::table(view, "findings", "Findings about traffic", &answers[0].findings)
                        .show_if_any(view))
                    @for (&(_, id, title), seen) in scopes.iter().zip(answers) {
                        (table(view, id, title, seen))
                    }
                }
            }
        }
    };
    Ok(Page::new("Traffic", Section::Congestion, body))
}

fn score(score: Option<u8>) -> Cell {
    Cell::number(Unit::Count, score.map(f64::from)).shown(|text| match score {
        Some(score) => html! {
            span class={ "swatch score " (Tone::of(100.0 - f64::from(score), SCORE_STEPS).class()) } {
                (score)
            }
        },
        None => text,
    })
}

fn conversation_href(it: &Conversation) -> Href {
    let (source, destination) = (
        SocketAddr::new(it.source, it.source_port),
        SocketAddr::new(it.destination, it.destination_port),
    );
    Href::conversation(source, destination)
}

fn hosts(it: &Conversation) -> Option<String> {
    let [from, to] = [&it.source_host, &it.destination_host].map(Option::as_deref);
    from.or(to).map(|_| format!("{} → {}", from.unwrap_or("?"), to.unwrap_or("?")))
}

fn table(view: &View, id: &'static str, title: &str, seen: &TrafficView) -> Markup {
    let who = || view.here().without("by");
    let href = |row: &Row| match (seen.by, &row.conversation) {
        (_, Some(conversation)) => Some(conversation_href(conversation)),
        (Scope::Service, _) => Some(who().with("service", &row.name)),
        (Scope::Endpoint, _) => Some(who().with("endpoint", row.address?)),
        _ => Some(who().with("device", row.address?)),
    };
    let mut table = Table::new(id, title, &seen.rows)
        .of(seen.total)
        .first(8)
        .column("Name", |it| Cell::link(&it.name, href(it)));
    if seen.by == Scope::Conversation {
        table = table.column("Hosts", |it| Cell::any(it.conversation.as_ref().and_then(hosts)));
    }
    table
        .number("Rate", Unit::GigabitsPerSecond, |it| Some(it.gbit_per_s))
        .number("ECN marked", Unit::Ratio, |it| it.marked_ratio)
        .number("Dropped", Unit::Ratio, |it| it.drop_ratio)
        .number("Delay", Unit::Micros, |it| Some(it.latency_us?.0))
        .figure("Congestion", Unit::Count, |it| score(it.scores.congestion))
        .figure("Latency", Unit::Count, |it| score(it.scores.latency))
        .figure("Drops", Unit::Count, |it| score(it.scores.drops))
        .figure("Score", Unit::Count, |it| score(it.scores.performance))
        .show(view, &why_empty(seen))
}

/// All that passes between `endpoint=` and `peer=`, hop by hop.
pub(super) fn conversation(view: &View) -> Shown {
    let (endpoint, peer): (String, String) = (view.needed("endpoint")?, view.needed("peer")?);
    let seen = view.desk.traffic(
        &query(view, Scope::Conversation),
        rows_wanted(view, "conversations").min(MAX_ROWS),
    )?;
    let busiest = seen.rows.first().and_then(|row| Some((row, row.conversation.as_ref()?)));
    let name = busiest.map_or_else(|| format!("{endpoint} ↔ {peer}"), |(row, _)| row.name.clone());
    let end = |host: &Option<String>, address| {
        words::link(
            host.clone().unwrap_or(format!("{address}")),
            Some(Href::to("/search").with("q", address)),
        )
    };
    let body = html! {
        (words::heading("Conversation", &name, html! { a href="/traffic" { "All traffic" } }))
        @if let Some((row, it)) = busiest {
            section.card.strip { (Facts::default()
                .with("From", end(&it.source_host, it.source))
                .with("To", end(&it.destination_host, it.destination))
                .with("Service", format!("{} ({})", it.service, it.protocol))
                .with("Rate", Unit::GigabitsPerSecond.show(row.gbit_per_s))
                .with("Peak", Unit::GigabitsPerSecond.show(it.peak_gbit_per_s))
                .with_any(
                    "Queue pairs",
                    (!it.queue_pairs.is_empty()).then(|| railsight_model::text::list(&it.queue_pairs)),
                )
                .with("Last seen", ago(it.ended_at, view.now))) }
            (Table::new("hops", "Where it was seen, along its way", &it.seen)
                .column("Device", |it| Cell::link(&it.device, Href::to("/search").with("q", &it.device)))
                .column("In by", |it| Cell::any(it.input.as_ref()))
                .column("Out by", |it| Cell::any(it.output.as_ref()))
                .column("Queue", |it| Cell::any(it.queue))
                .number("Rate", Unit::GigabitsPerSecond, |it| Some(it.gbit_per_s))
                .number("ECN marked", Unit::Ratio, |it| it.marked_ratio)
                .number("Dropped", Unit::Count, |it| it.dropped_packets.map(|it| it as f64))
                .column("Why", |it| Cell::any(it.drop_reason.map(spaced)))
                .number("Delay", Unit::Micros, |it| Some(it.latency_us?.0))
                .number("Peak queue", Unit::Bytes, |it| it.peak_queue_bytes.map(f64::from))
                .show_if_any(view))
        }
        (table(view, "conversations", "Between these two ends", &seen))
    };
    Ok(Page::new(name, Section::Congestion, body))
}

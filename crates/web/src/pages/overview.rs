//! Whether the fabric is fit, what is wrong, and how far that can be known.

use jiff::Timestamp;
use maud::{Markup, html};
use railsight_api::{
    CongestionQuery, Coverage, Fitness, HostState, HostStatus, Status, SwitchState,
};
use railsight_model::{EventKind, Freshness, Severity, Transport};
use railsight_server::Refusal;

use crate::href::Href;
use crate::parts::frame::Section;
use crate::parts::table::{Cell, Table, rows_wanted};
use crate::parts::unit::{counted, grouped};
use crate::parts::words::{self, Mood, with_code};
use crate::parts::{events, findings};
use crate::view::{Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let status = view.desk.status();
    let coverage = view.desk.coverage(rows_wanted(view, "unmeasured"));
    let silenced = view.findings.len().saturating_sub(status.findings.len());
    let mut open =
        findings::table(view, "findings", "Open findings, worst first", &status.findings);
    if silenced > 0 {
        open = open.note(html! { a href="/findings#silenced" { (silenced) " more silenced" } });
    }
    let body = html! {
        (verdict(&status, &coverage))
        (open.first(12).show(view, match silenced {
            0 => "Nothing is known to be wrong. Before a job, `railsight gate` checks its hosts' \
                bandwidth too.",
            _ => "None but silenced ones, which are under Findings.",
        }))
        div.pair { (unmeasured(view, &status, &coverage)) (ages(view, &status)?) }
        (events::recent(view, Href::to("/timeline"), |event| event.kind != EventKind::HostJoined)?)
    };
    if !status.findings.is_empty() {
        view.prepare_map();
    }
    Ok(Page::new("Overview", Section::Overview, body))
}

fn in_service(status: &Status) -> impl Iterator<Item = &HostStatus> {
    status
        .hosts
        .iter()
        .filter(|it| !matches!(it.state, HostState::Retired | HostState::Maintenance))
}

/// The hosts that no RDMA probe reaches.
fn by_udp(status: &Status) -> usize {
    let is_by_udp = |host: &&HostStatus| host.transports.iter().eq(&[Transport::Udp]);
    in_service(status).filter(is_by_udp).count()
}

fn verdict(status: &Status, coverage: &Coverage) -> Markup {
    let of =
        |severity| status.findings.iter().filter(|it| it.diagnosis.severity == severity).count();
    let (hosts, totals) = (in_service(status).count(), coverage.totals);
    let measured = in_service(status).filter(|host| host.state == HostState::Measured).count();
    let alarms = [(of(Severity::Critical), "critical finding"), (of(Severity::Warning), "warning")];
    let alarms =
        Vec::from_iter(alarms.iter().filter(|it| it.0 > 0).map(|&(n, noun)| counted(n, noun)));
    let (mood, title, why) = match status.fitness {
        Fitness::Fit => (
            Mood::Good,
            "The fabric is fit",
            "Every host is measured, and nothing is wrong.".into(),
        ),
        Fitness::Degraded => {
            (Mood::Warning, "The fabric is degraded", format!("{}.", alarms.join(" and ")))
        }
        Fitness::Unfit => {
            (Mood::Critical, "The fabric is not fit", format!("{}.", alarms.join(" and ")))
        }
        Fitness::Unknown if status.hosts.is_empty() => (
            Mood::Unknown,
            "No host has reported yet",
            "On each host, run `railsight agent --server URL --token-file agent-token`.".into(),
        ),
        Fitness::Unknown => (
            Mood::Unknown,
            "Not known to be fit",
            format!(
                "Nothing is known to be wrong, but there is no answering path to another host from {}.",
                if hosts == 0 {
                    "any host in service".into()
                } else {
                    counted(hosts - measured, "host")
                }
            ),
        ),
    };
    let tile = |href: &str, done: usize, all: usize, what: &str| {
        html! {
            a.stat href=(href) {
                b { (grouped(done as u64)) span.faint { " / " (grouped(all as u64)) } } (what)
            }
        }
    };
    html! {
        section class={ "verdict " (mood.class()) } {
            div { h1 { (title) } p {
                (with_code(&why))
                @if by_udp(status) > 0 {
                    " "
                    b {
                        (counted(by_udp(status), "host"))
                        " probed by UDP only, which says nothing about RDMA."
                    }
                }
            } }
            (tile("/topology#hosts", measured, hosts, "hosts measured"))
            (tile("#gaps", totals.nics - totals.nics_unmeasured, totals.nics, "NICs measured"))
            (tile(
                "/topology#thin-links",
                totals.links - totals.links_unmeasured,
                totals.links,
                "switch links probed",
            ))
        }
    }
}

fn unmeasured(view: &View, status: &Status, coverage: &Coverage) -> Markup {
    let (totals, thin) = (coverage.totals, "/topology#thin-links");
    let vague = totals.paths_candidates + totals.paths_sprayed;
    let gaps = [
        (by_udp(status), "host", "without RDMA probes", "/topology#hosts"),
        (totals.nics_unmeasured, "NIC", "without probes", "/#unmeasured"),
        (totals.links_unmeasured, "link", "that no probe is known to cross both ways", thin),
        (totals.links_thin, "link", "with too few probes to be singled out", thin),
        (totals.paths_unknown, "path", "whose course is unknown", "/latency"),
        (vague, "path", "whose course is known only roughly", "/latency"),
        (
            view.desk.hosts_without_fresh_run(),
            "host",
            "without a fresh bandwidth figure",
            "/bandwidth",
        ),
    ];
    let gaps = Vec::from_iter(gaps.into_iter().filter(|gap| gap.0 > 0));
    let table = Table::new("unmeasured", "Hosts and NICs not measured", &coverage.unmeasured)
        .of(coverage.unmeasured_total)
        .first(5)
        .column("Host", |it| Cell::host(&it.node))
        .column("NIC", |it| Cell::text(it.nic.as_deref().unwrap_or("all")))
        .prose("Why", |it| Cell::new(&it.reason, with_code(&it.reason)));
    let summary = html! {
        @if totals.nics == 0 {
            (words::nothing("Everything, until an agent reports a NIC."))
        } @else if gaps.is_empty() {
            (words::nothing(
                "Nothing. Probes reach every NIC and every known link, and every host has a fresh \
                    bandwidth figure.",
            ))
        } @else {
            ul.lines { @for (count, noun, what, href) in gaps {
                li { a href=(href) { b { (counted(count, noun)) } } " " (what) }
            } }
            @if !coverage.advice.is_empty() {
                details {
                    summary { "What would close the probes' gaps" }
                    @for advice in &coverage.advice { p { (with_code(advice)) } }
                }
            }
        }
    };
    html! { div.stack #gaps { (words::card("Not measured", summary)) (table.show_if_any(view)) } }
}

struct Source {
    name: String,
    href: &'static str,
    /// Of the part that was heard from longest ago.
    oldest: Option<Timestamp>,
    mood: Mood,
    state: String,
}

fn ages(view: &View, status: &Status) -> Result<Markup, Refusal> {
    let heard = |name: &str, href, noun, all: usize, silent: usize, oldest| {
        let (mood, state) = match (all, silent) {
            (0, _) => (Mood::Unknown, "none reports".into()),
            (_, 0) => (Mood::Good, counted(all, noun)),
            _ => (Mood::Warning, format!("{silent} of {} silent", counted(all, noun))),
        };
        Source { name: name.into(), href, oldest, mood, state }
    };
    let silent = in_service(status).filter(|host| host.state == HostState::Silent).count();
    let oldest = in_service(status).map(|host| host.last_seen_at).min();
    let mut sources =
        vec![heard("Probes", "/latency", "agent", in_service(status).count(), silent, oldest)];

    let switches = view.desk.congestion(&CongestionQuery::default(), 0)?.switches;
    let silent = switches.iter().filter(|it| it.state != SwitchState::Reporting).count();
    let oldest = switches.iter().filter_map(|it| it.last_seen_at).min();
    sources.push(heard(
        "Ethernet switches",
        "/congestion",
        "switch",
        switches.len(),
        silent,
        oldest,
    ));

    if !status.subnets.is_empty() {
        let stale = status.subnets.iter().filter(|it| it.stale).count();
        let oldest = status.subnets.iter().map(|it| it.swept_at).min();
        sources.push(heard(
            "InfiniBand sweeps",
            "/topology/subnets",
            "subnet",
            status.subnets.len(),
            stale,
            oldest,
        ));
    }
    let (oldest, freshness) = view.desk.last_run().unzip();
    let (mood, state) = match freshness {
        None => (Mood::Unknown, "never run"),
        Some(Freshness::Fresh) => (Mood::Good, "fresh"),
        Some(old) => (Mood::Warning, old.as_str()),
    };
    sources.push(Source {
        name: "Last bandwidth test".into(),
        href: "/bandwidth",
        oldest,
        mood,
        state: state.into(),
    });

    Ok(Table::new("ages", "Age of the data", sources)
        .column("Source", |it| Cell::link(&it.name, Href::to(it.href)))
        .column("State", |it| Cell::badge(it.mood, &it.state))
        .column("Oldest", |it| it.oldest.map_or_else(Cell::unknown, |at| Cell::ago(at, view.now)))
        .show(view, ""))
}

//! What surrounds every page.

use std::time::Duration;

use maud::{DOCTYPE, Markup, html};
use railsight_model::Severity;
use railsight_server::Role;

use super::words::{ago, clock};
use crate::http::asset;
use crate::view::{Page, View};

const OLD_MAP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Overview,
    Findings,
    Topology,
    Latency,
    Bandwidth,
    Congestion,
    Timeline,
}

/// With its title, its path, and the key that goes there after `g`.
const SECTIONS: [(Section, &str, &str, char); 7] = [
    (Section::Overview, "Overview", "/", 'o'),
    (Section::Findings, "Findings", "/findings", 'f'),
    (Section::Topology, "Topology", "/topology", 't'),
    (Section::Latency, "Latency", "/latency", 'l'),
    (Section::Bandwidth, "Bandwidth", "/bandwidth", 'b'),
    (Section::Congestion, "Congestion", "/congestion", 'c'),
    (Section::Timeline, "Timeline", "/timeline", 'e'),
];

/// Without one, the browser's own holds.
#[derive(Clone, Copy)]
pub(crate) struct Theme(&'static str);

impl Theme {
    pub(crate) fn named(name: &str) -> Option<Self> {
        ["light", "dark"].into_iter().find(|&known| known == name).map(Self)
    }
}

pub(crate) fn logo() -> Markup {
    html! { img src=(asset("icon.svg")) alt="" width="22" height="22"; }
}

pub(crate) fn document(title: &str, theme: Option<Theme>, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" data-theme=[theme.map(|theme| theme.0)] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · railsight" }
                link rel="icon" href=(asset("icon.svg"));
                link rel="stylesheet" href=(asset("console.css"));
            }
            body { (body) }
        }
    }
}

pub(crate) fn around(view: &View, page: &Page) -> Markup {
    let alarms = view.findings.iter().filter(|finding| finding.is_alarm());
    let worst = alarms.clone().map(|finding| finding.diagnosis.severity).max();
    let alarms = alarms.count();
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            a.brand href="/" { (logo()) "railsight" }
            nav #sections aria-label="Sections" {
                @for (section, title, path, key) in SECTIONS {
                    a href=(path) data-key=(key)
                        aria-current=[(page.section == Some(section)).then_some("page")] {
                        (title)
                        @if section == Section::Findings && alarms > 0 {
                            span.count.critical[worst == Some(Severity::Critical)] { (alarms) }
                        }
                    }
                }
            }
            form action="/search" role="search" {
                input #search type="search" name="q" aria-label="Search" placeholder="Name, address or GUID"
                    value=[view.text("q").filter(|_| view.href.path() == "/search")];
            }
            button #live type="button" aria-pressed="true" title="Pause or resume updates (p)" { "Live" }
            button #theme type="button" aria-label="Light or dark" title="Light or dark (d)" { "◐" }
            button #help-button type="button" aria-label="Keyboard keys" title="Keyboard keys (?)" { "?" }
        }
        @if view.is_simulated {
            p.simulated { b { "Simulated." } " This cluster and all its figures are made up." }
        }
        p #lost-touch role="alert" hidden {}
        main #main tabindex="-1" {
            @if view.map_age.get() > OLD_MAP {
                p.problem #old-map {
                    "Cables and their load are as of " (ago(view.now - view.map_age.get(), view.now))
                    ". They are being read again."
                }
            }
            (page.body)
        }
        footer {
            span #made-at {
                "As of " time datetime=(view.now) { (clock(view.now)) }
                ". All times are UTC."
            }
            span { "railsight " (env!("CARGO_PKG_VERSION")) }
            form method="post" action="/sign-out" {
                (if view.visitor.role == Role::Admin { "Admin" } else { "Read-only" }) " · "
                button.plain { "Sign out" }
            }
        }
        (help())
        @for script in ["live.js", "keys.js", "controls.js"] { script type="module" src=(asset(script)) {} }
    };
    let count = if alarms > 0 { format!("({alarms}) ") } else { String::new() };
    let mark = if view.is_simulated { " (simulated)" } else { "" };
    document(&format!("{count}{}{mark}", page.title), view.visitor.theme, &body)
}

fn help() -> Markup {
    html! {
        dialog #help aria-label="Keyboard keys" {
            h2 { "Keys" }
            dl.facts {
                dt { kbd { "/" } } dd { "Search" }
                @for (_, title, _, key) in SECTIONS { dt { kbd { "g" } " " kbd { (key) } } dd { (title) } }
                dt { kbd { "j" } " " kbd { "k" } } dd { "Next and previous row" }
                dt { kbd { "←" } kbd { "↑" } kbd { "↓" } kbd { "→" } } dd { "Move in a heatmap" }
                dt { kbd { "p" } } dd { "Pause or resume updates" }
                dt { kbd { "d" } } dd { "Light or dark" }
            }
            form method="dialog" { button { "Close" } }
        }
    }
}

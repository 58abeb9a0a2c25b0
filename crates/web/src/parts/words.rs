//! Small pieces: times, links, badges and lists of facts.

use std::fmt::Display;

use jiff::Timestamp;
use maud::{Markup, Render, html};
use railsight_model::{NodeName, Period};

use crate::href::Href;

/// `5m`, `3h 20m`.
pub(crate) fn span(start: Timestamp, end: Timestamp) -> String {
    let seconds = Period::between(start, end).0.as_secs();
    Period::from_secs(if seconds < 120 { seconds } else { seconds - seconds % 60 }).to_string()
}

pub(crate) fn clock(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub(crate) fn ago(at: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(at) title={ (clock(at)) " UTC" } { (span(at, now)) " ago" } }
}

/// Plain text if there is nowhere to go.
pub(crate) fn link(text: impl Display, href: Option<Href>) -> Markup {
    html! { @if let Some(href) = href { a href=(href) { (text) } } @else { (text) } }
}

pub(crate) fn host(node: &NodeName) -> Markup {
    link(node, Some(Href::host(node)))
}

/// Each has a shape of its own beside its colour.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mood {
    Good,
    Neutral,
    Unknown,
    Warning,
    Critical,
}

impl Mood {
    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Neutral => "neutral",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }

    pub(crate) fn badge(self, text: impl Display) -> Markup {
        html! { span class={ "badge " (self.class()) } { (text) } }
    }
}

/// `link_lossy` as `link lossy`.
pub(crate) fn spaced(word: impl Display) -> String {
    word.to_string().replace('_', " ")
}

/// Our own advice marks commands with backticks.
pub(crate) fn with_code(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (place, part) in text.split('`').enumerate() {
                @if place % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

/// Says what is not here, and what to do about it.
pub(crate) fn nothing(advice: &str) -> Markup {
    html! { p.empty { (with_code(advice)) } }
}

pub(crate) fn card(title: impl Display, body: impl Render) -> Markup {
    html! { section.card { header { h2 { (title) } } (body) } }
}

/// A page's title, under the kind of thing that it is about.
pub(crate) fn heading(kind: &str, name: impl Display, beside: Markup) -> Markup {
    html! { header.heading { div { p.kind { (kind) } h1 { (name) } } div.beside { (beside) } } }
}

/// Names and values. A fact that is not known is left out.
#[derive(Default)]
pub(crate) struct Facts(Vec<(&'static str, Markup)>);

impl Facts {
    pub(crate) fn with(self, name: &'static str, value: impl Render) -> Self {
        self.with_any(name, Some(value))
    }

    pub(crate) fn with_any(mut self, name: &'static str, value: Option<impl Render>) -> Self {
        self.0.extend(value.map(|value| (name, value.render())));
        self
    }
}

impl Render for Facts {
    fn render(&self) -> Markup {
        html! { dl.facts { @for (name, value) in &self.0 { dt { (name) } dd { (value) } } } }
    }
}

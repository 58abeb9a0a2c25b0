//! One finding: where, since when, what now, and how we know.

use maud::{Markup, html};
use railsight_model::{Diagnosis, Finding, FindingKind, FindingState, RetestState, Subject};
use railsight_server::{Refusal, Role};

use super::{bandwidth, congestion, link, topology};
use crate::href::Href;
use crate::map::{Lens, Map, Selection, Spot};
use crate::parts::frame::Section;
use crate::parts::table::rows_wanted;
use crate::parts::words::{self, Mood, ago, card, clock, spaced, span, with_code};
use crate::parts::{events, findings, history, paths};
use crate::view::{Page, Shown, View};

const MAX_EVENTS: usize = 500;

pub(super) fn page(view: &View) -> Shown {
    let finding = view.wait(view.desk.finding(view.named()?))?;
    let (id, Diagnosis { kind, severity, subject, summary, action, .. }) =
        (finding.id, &finding.diagnosis);
    let map = view.map();
    let spots = map.locate(subject);
    let is_about_it = |other: &Finding| {
        let there = &other.diagnosis.subject;
        other.id != id && (there == subject || !spots.is_empty() && map.locate(there) == spots)
    };
    let others = findings::concerning(view, is_about_it)?;
    let events =
        view.desk.events(finding.opened_at..=view.now, MAX_EVENTS, |it| it.finding == Some(id));
    let events = view.wait(events)?;
    let body = html! {
        header.heading { div {
            p.kind { (findings::mood(&finding).badge(severity)) " " (id) " · " (spaced(kind)) }
            h1 { (summary) }
        } }
        div class={ "brief " (findings::mood(&finding).class()) } {
            section #where { h2 { "Where" } (place(&map, subject, &spots)) }
            section #when { h2 { "Since when" } (times(view, &finding)) }
            section #what {
                h2 {
                    @if finding.state == FindingState::Resolved {
                        "What was advised"
                    } @else { "What now" }
                }
                p { (with_code(action)) }
            }
        }
        div.pair.lopsided { (card("Evidence", evidence(&finding.diagnosis))) (actions(view, &finding)) }
        (surroundings(view, &map, &finding, spots))
        (past(view, &finding)?)
        (events::table(view, "Its timeline", &events).first(10).show_if_any(view))
        (findings::table(view, "others", "Other findings here", &others).first(10).show_if_any(view))
    };
    Ok(Page::new(format!("{id} {}", spaced(kind)), Section::Findings, body))
}

fn place(map: &Map, subject: &Subject, spots: &[Spot]) -> Markup {
    let name = match subject {
        Subject::Other => "see the evidence".into(),
        known => known.name(),
    };
    html! {
        @for &spot in spots {
            @match spot {
                Spot::Cable(cable) => {
                    (link::ends(map, cable))
                    p { (words::link("This link's counters and paths", map.cable_href(cable))) }
                }
                Spot::Device(device) => p {
                    span.large { (words::link(&map[device].name, map[device].href())) }
                    " " span.faint { (map[device].role()) }
                }
            }
        }
        @if spots.is_empty() { p.large { (words::link(name, Href::subject(subject))) } }
    }
}

fn times(view: &View, finding: &Finding) -> Markup {
    html! {
        p.large { time datetime=(finding.opened_at) { (clock(finding.opened_at)) } " UTC" }
        @match finding.resolved_at {
            Some(end) => p {
                (Mood::Good.badge("resolved")) " " (ago(end, view.now)) ", after "
                (span(finding.opened_at, end))
            }
            None => p { "Open for " (span(finding.opened_at, view.now)) }
        }
        p { a href=(Href::to("/timeline").with("until", finding.opened_at)) { "What changed just before" } }
    }
}

fn evidence(diagnosis: &Diagnosis) -> Markup {
    let (suspects, facts): (Vec<_>, Vec<_>) =
        diagnosis.evidence.iter().partition(|it| it.suspect.is_some());
    // Nothing is certain, and nothing that is listed is impossible.
    let percent = |share: f64| format!("{:.0}%", (share * 100.0).clamp(1.0, 99.0));
    html! {
        @if let Some(confidence) = facts.iter().find_map(|fact| fact.confidence) {
            p { "Confidence that the fault is here: " b { (percent(confidence)) } }
        }
        ul.lines { @for fact in facts { li { (with_code(&fact.text)) } } }
        @if !suspects.is_empty() {
            h3 { "The probes cannot rule out" }
            ul.lines { @for suspect in suspects { li {
                (words::link(&suspect.text, suspect.suspect.as_deref().and_then(Href::subject)))
                @if let Some(share) = suspect.confidence { " (" (percent(share)) " likely)" }
            } } }
        }
    }
}

fn actions(view: &View, finding: &Finding) -> Markup {
    let may = view.visitor.role == Role::Admin;
    let form = |action: &str, fields: Markup| {
        html! { @if may {
            form.action id=(action) method="post" action={ (Href::finding(finding.id)) "/" (action) } {
                input type="hidden" name="key" value=(view.visitor.form_key);
                (fields)
            }
        } }
    };
    let note = |example: &str| {
        html! {
            input name="note" maxlength="250" aria-label=(example) placeholder=(example);
        }
    };
    let is_open = finding.state != FindingState::Resolved;
    let retest = view.desk.retest(finding.id);
    card(
        "Response",
        html! {
            @if let Some(it) = &finding.acknowledged {
                p {
                    (Mood::Good.badge("acknowledged")) " " (ago(it.at, view.now))
                    @if let Some(note) = &it.note { ": " (note) }
                }
                @if is_open { (form("unacknowledge", html! { button { "Take back" } })) }
            } @else if is_open {
                (form("acknowledge", html! {
                    (note("Who is on it, or a ticket")) button.primary { "Acknowledge" }
                }))
            }
            @if let Some(until) = finding.silenced_until.filter(|_| is_open) {
                p { (Mood::Neutral.badge("silenced")) " until " (clock(until)) " UTC" }
                (form("unsilence", html! { button { "End the silence" } }))
            } @else if is_open {
                (form("silence", html! {
                    (note("Why"))
                    select name="duration" aria-label="For how long" {
                        @for time in ["1h", "4h", "1d", "7d"] { option { (time) } }
                    }
                    button { "Silence" }
                }))
            }
            @if let Some(retest) = &retest {
                @let mood = match retest.state {
                    RetestState::Repaired => Mood::Good,
                    RetestState::Faulty => Mood::Critical,
                    RetestState::Running | RetestState::Unknown => Mood::Unknown,
                };
                p { (mood.badge(format_args!("retest: {}", retest.state))) " " (with_code(&retest.summary)) }
            }
            @if retest.is_none_or(|retest| retest.state != RetestState::Running) {
                (form("retest", html! {
                    span.hint {
                        "After a repair."
                        @if is_of_bandwidth(finding) { " It runs bandwidth tests on the hosts." }
                    }
                    button { "Retest" }
                }))
            }
            @if !may {
                p.hint {
                    "To acknowledge, silence or retest, "
                    a href=(Href::to("/sign-in").with("next", view.here())) { "sign in" }
                    " with the admin token."
                }
            }
        },
    )
}

fn is_of_bandwidth(finding: &Finding) -> bool {
    use FindingKind::{BandwidthRegression, NcclSocketFallback, RelayFallback, SlowNode, SlowPair};
    matches!(
        finding.diagnosis.kind,
        SlowNode | SlowPair | BandwidthRegression | RelayFallback | NcclSocketFallback
    )
}

/// Its rail, with its pause tree if it is the root of one.
fn surroundings(view: &View, map: &Map, finding: &Finding, spots: Vec<Spot>) -> Markup {
    // A host is on every rail, and so no one of them tells anything.
    let is_host = |spot: &Spot| matches!(*spot, Spot::Device(device) if !map[device].is_switch);
    if spots.iter().all(is_host) {
        return html! {};
    }
    let root = congestion::root_of(view, finding);
    let (lens, lit) = match &root {
        Some(root) => (Lens::Congestion, [spots.clone(), congestion::spots(map, root)].concat()),
        None => (Lens::Health, spots.clone()),
    };
    let selection = Selection { around: spots, ..Selection::default() };
    html! {
        section.card #place {
            header {
                h2 { "In the fabric" }
                a href=(Href::to("/topology").with("finding", finding.id)) { "Open in the topology" }
            }
            (topology::draw(view, map, lens, lit, &selection, &view.desk.status()))
            @if let Some(root) = &root { (congestion::tree(map, root)) }
        }
    }
}

fn past(view: &View, finding: &Finding) -> Result<Markup, Refusal> {
    let subject = &finding.diagnosis.subject;
    if is_of_bandwidth(finding) {
        return Ok(bandwidth::trend_of(view, &subject.nodes(), Some(finding)));
    }
    let crossing = view.desk.paths_of(subject, rows_wanted(view, "paths"));
    let charts = match subject {
        Subject::Host { node } => Some((node, None)),
        Subject::Nic(port) => Some((&port.node, Some(&port.nic))),
        _ => None,
    };
    // A finding may outlive its host's record, or be about a host that has no agent.
    let charts = charts.filter(|(node, _)| view.desk.host(node).is_ok());
    let (window, choice) = history::window(view, Some(finding))?;
    Ok(html! {
        @if charts.is_some() || crossing.total > 0 {
            section.card #history {
                header { h2 { "History" } @if charts.is_some() { (choice) } }
                @if crossing.total > 0 && finding.resolved_at.is_none_or(|_| charts.is_none()) {
                    (history::of_paths(view, &crossing.paths, Some(finding))?)
                }
                @if let Some(nic) = charts { (history::of_nic(view, nic, window, Some(finding))?) }
            }
        }
        @if crossing.total > 0 { (paths::table(view, "Paths through it now, worst first", &crossing, "")) }
    })
}

//! One probed path: its course and its history.

use maud::{Markup, html};
use railsight_model::{Certainty, DeviceRef, Leg, NicId, Subject};
use railsight_server::Refusal;

use crate::href::Href;
use crate::map::{CableIx, Map, Spot};
use crate::parts::frame::Section;
use crate::parts::words::{self, Facts, ago, card, spaced};
use crate::parts::{findings, history, paths};
use crate::view::{Page, Shown, View};

pub(super) fn page(view: &View) -> Shown {
    let status = view.desk.path(view.named()?).ok_or_else(|| {
        Refusal::NotFound(
            "this path has left the plan. Its hosts' pages have their NICs' history".into(),
        )
    })?;
    let (map, path, name) = (view.map(), &status.path, paths::name(&status));
    let course = status.course.clone().unwrap_or_default();
    let mut between =
        view.desk.paths_of(&Subject::Host { node: path.source.node.clone() }, usize::MAX);
    between.paths.retain(|it| {
        it.path.id != path.id
            && [&it.path.source.node, &it.path.target.node].contains(&&path.target.node)
    });
    between.total = between.paths.len();
    let (mood, state) = paths::state(view, &status);
    let (window, windows) = history::window(view, None)?;
    let facts = Facts::default()
        .with("Transport", path.route.transport.title())
        .with("Goes", paths::kind_title(path.kind))
        .with("Flow label", path.flow_label.get())
        .with_any("Median", paths::round_trip(&status).map(|it| it.p50_us.to_string()))
        .with_any("p99", paths::round_trip(&status).map(|it| it.p99_us.to_string()))
        .with("Lost", format!("{} of {}", status.lost, status.sent))
        .with_any("Timed by", status.timing.map(spaced))
        .with_any("Measured", status.measured_at.map(|at| ago(at, view.now)));
    let certainty = match course.certainty {
        Certainty::Exact => "Every cable is known, in both directions.",
        Certainty::Candidates => "In places it crosses one of several cables, always the same.",
        Certainty::Sprayed => "Each packet may go another way.",
        Certainty::Unknown => {
            "Its course between the switches is not known. `railsight coverage` says what would change that."
        }
    };
    let body = html! {
        (words::heading("Path", &name, mood.badge(state)))
        section.card.strip { (facts) }
        (card("Its history", history::of_paths(view, std::slice::from_ref(&status), None)?))
        (card("Its course", html! {
            p.hint { (words::with_code(certainty)) }
            div.pair {
                div { h3 { "Out" } (way(view, &map, [&path.source, &path.target], &course.out)) }
                div { h3 { "Back" } (way(view, &map, [&path.target, &path.source], &course.back)) }
            }
        }))
        section.card #history {
            header { h2 { "All paths of its two NICs" } (windows) }
            @for end in [&path.source, &path.target] {
                (history::of_nic(view, (&end.node, Some(&end.nic)), window, None)?)
            }
        }
        @if between.total > 0 { (paths::table(view, "Other paths between these hosts", &between, "")) }
    };
    Ok(Page::new(name, Section::Latency, body))
}

fn way(view: &View, map: &Map, [from, to]: [&NicId; 2], legs: &[Leg]) -> Markup {
    let step = |text: String, cable: Option<CableIx>| {
        let is_here = |it: &&railsight_model::Finding| {
            cable.is_some_and(|cable| {
                map.locate(&it.diagnosis.subject).contains(&Spot::Cable(cable))
            })
        };
        let here = view
            .findings
            .iter()
            .find(is_here)
            .and_then(|it| findings::verdict(std::slice::from_ref(it)));
        html! {
            li {
                (words::link(text, cable.and_then(|it| map.cable_href(it)))) " "
                (here.unwrap_or_default())
            }
        }
    };
    let access = |nic: &NicId, [near, far]: [usize; 2]| match map
        .host(&nic.node)
        .and_then(|host| map.cables_at(host, nic.nic.as_str()).pop())
    {
        Some(cable) => step(
            format!("{} → {}", map.end_name(cable, near), map.end_name(cable, far)),
            Some(cable),
        ),
        None => html! { li { (words::link(nic, Some(Href::host(&nic.node)))) } },
    };
    let end = |end: &Option<DeviceRef>| end.as_ref().map_or("unknown".into(), ToString::to_string);
    html! { ol.course {
        (access(from, [0, 1]))
        @for leg in legs {
            @let ends = Vec::from_iter(leg.from.iter().chain(&leg.to).cloned());
            @let others = if leg.candidates > 1 {
                format!(", by one of {} cables", leg.candidates)
            } else { String::new() };
            (step(
                format!("{} → {}{others}", end(&leg.from), end(&leg.to)),
                map.cable(&ends).filter(|_| leg.candidates == 1),
            ))
        }
        (access(to, [1, 0]))
    } }
}

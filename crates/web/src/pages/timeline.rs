//! What changed, and when.

use jiff::Timestamp;
use maud::html;
use railsight_model::{Event, EventKind, NodeName, Period};

use crate::parts::controls::{field, filter, menu};
use crate::parts::events;
use crate::parts::frame::Section;
use crate::parts::table::rows_wanted;
use crate::parts::words::clock;
use crate::view::{Page, Shown, View};

const PAGE: usize = 100;
const WINDOWS: [&str; 5] = ["1h", "1d", "7d", "30d", "90d"];
const TOPICS: [(&str, &str); 7] = [
    ("", "Everything"),
    ("findings", "Findings"),
    ("links", "Links and cabling"),
    ("hosts", "Hosts and agents"),
    ("subnets", "Subnet managers and routes"),
    ("bandwidth", "Bandwidth tests"),
    ("operators", "Operators"),
];

fn topic(kind: EventKind) -> &'static str {
    use EventKind::*;
    match kind {
        FindingOpened | FindingChanged | FindingResolved => "findings",
        LinkDown | LinkUp | LinkLost | LinkReturned | LinkAdded | RateChanged | MtuChanged
        | CablingChanged => "links",
        SmRole | SubnetUp | Routing | SubnetWatch | Repartitioned | SmProblem => "subnets",
        BenchPass => "bandwidth",
        Operator | Retest => "operators",
        ServerStarted | HostJoined | HostReplaced | AgentRestarted | ReportsDropped | NicAdded
        | NicRemoved | AddressChanged | FirmwareChanged | Other => "hosts",
    }
}

pub(super) fn page(view: &View) -> Shown {
    let since = view.value("since")?.unwrap_or(Period::from_secs(7 * 86_400));
    let (until, host) = (view.value::<Timestamp>("until")?, view.value::<NodeName>("host")?);
    let words = view.text("text").map(|text| text.trim().to_lowercase());
    let is_wanted = |event: &Event| {
        view.text("about").is_none_or(|about| about == topic(event.kind))
            && host.as_ref().is_none_or(|host| {
                event.node.as_ref() == Some(host) || events::mentions(&event.summary, host.as_str())
            })
            && words.as_ref().is_none_or(|words| {
                event.summary.to_lowercase().contains(words) || event.kind.as_str() == words
            })
    };
    let end = until.unwrap_or(view.now);
    let start = end.checked_sub(since.0).unwrap_or(Timestamp::MIN);
    let wanted = rows_wanted(view, "events").max(PAGE);
    let mut found = view.wait(view.desk.events(start..=end, wanted + 1, is_wanted))?;
    // Events of the same millisecond may be on both pages, but none is on neither.
    let older =
        found.get(wanted).map(|next| next.at.min(end - std::time::Duration::from_millis(1)));
    found.truncate(wanted);
    let body = html! {
        header.heading { h1 { "Timeline" } }
        section.card {
            (filter(view, &["about", "host", "text", "since"], html! {
                (menu("About", "about", view.text("about"), TOPICS))
                (field(view, "Host", "host", "any"))
                (field(view, "Text", "text", "any"))
                (menu("Looking back", "since", Some(since), WINDOWS.map(|it| (it, it))))
                button { "Show" }
            }))
            @if let Some(until) = until {
                p.hint {
                    "Up to " (clock(until)) " UTC. "
                    a href=(view.here().without("until")) { "Go to the present" }
                }
            }
        }
        (events::table(view, "Events, latest first", &found).first(wanted)
            .show(view, "Nothing of that kind happened in this time. Look further back, or clear a filter."))
        @if let Some(older) = older {
            p.more { a href=(view.here().with("until", older)) { "Older events" } }
        }
    };
    Ok(Page::new("Timeline", Section::Timeline, body))
}

//! One module for each page.

mod bandwidth;
mod congestion;
mod finding;
mod findings;
mod host;
mod latency;
mod link;
mod overview;
mod path;
mod search;
mod subnets;
mod switch;
mod timeline;
mod topology;
mod traffic;

use maud::html;
use railsight_server::Refusal;

use crate::parts::words::with_code;
use crate::view::{Page, Shown, View};

type Make = fn(&View) -> Shown;

pub(crate) const ROUTES: [(&str, Make); 19] = [
    ("/", overview::page),
    ("/findings", findings::page),
    ("/findings/{id}", finding::page),
    ("/topology", topology::page),
    ("/topology/subnets", subnets::page),
    ("/hosts/{node}", host::page),
    ("/switch", switch::page),
    ("/link", link::page),
    ("/latency", latency::page),
    ("/paths/{id}", path::page),
    ("/bandwidth", bandwidth::pairs),
    ("/bandwidth/sizes", bandwidth::sizes),
    ("/bandwidth/pair", bandwidth::pair),
    ("/bandwidth/gate", bandwidth::gate),
    ("/congestion", congestion::page),
    ("/traffic", traffic::page),
    ("/traffic/conversation", traffic::conversation),
    ("/timeline", timeline::page),
    ("/search", search::page),
];

pub(crate) fn refusal(refusal: &Refusal) -> Page {
    let title = match refusal {
        Refusal::NotFound(_) => "Not found",
        Refusal::Invalid(_) | Refusal::Conflict(_) => "That cannot be done",
        Refusal::Busy | Refusal::Unavailable(_) => "The server cannot answer just now",
    };
    let body = html! {
        header.heading { h1 { (title) } }
        p.problem role="alert" { (with_code(&refusal.to_string())) }
        p { "Go back, search for a name, or start from " a href="/" { "the overview" } "." }
    };
    Page { title: title.into(), section: None, body }
}

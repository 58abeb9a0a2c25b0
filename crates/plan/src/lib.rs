//! Decides which paths each agent measures.
//!
//! [`layout`] finds the fabric's leaf groups and rails, and [`plan`] chooses paths on them. Both
//! depend on their arguments alone, and neither looks at link state: a port that goes down keeps
//! the paths that show it to be down. [`rounds`] chooses the pairs of a bandwidth pass.

mod cover;
mod domain;
mod draft;
mod endpoint;
mod flows;
mod groups;
mod hosts;
mod pairwise;
mod rails;
pub mod rounds;
mod settings;
mod tally;
mod topo;

use railsight_model::{Fabric, FlowLabel, Layout, Plan, ProbeSettings, Strategy};

use crate::draft::Draft;
pub use crate::settings::{RailsBy, Settings};

/// Works out the fabric's leaf groups and rails.
pub fn layout(fabric: &Fabric, settings: &Settings) -> Layout {
    let groups = groups::find(fabric);
    let group_of = groups
        .values()
        .flat_map(|group| group.nodes.iter().map(|node| (node.clone(), group.name.clone())))
        .collect();
    Layout { rails: rails::assign(fabric, settings), groups, group_of }
}

/// Chooses the paths to measure. A NIC that `layout` puts on no rail gets none.
pub fn plan(fabric: &Fabric, layout: &Layout, settings: &Settings, probes: &ProbeSettings) -> Plan {
    let endpoints = endpoint::all(fabric, layout, settings);
    let mut draft = Draft::new(&endpoints, probes);
    match settings.strategy {
        Strategy::Pairwise => pairwise::connect(&mut draft),
        Strategy::Topo => topo::connect(&mut draft, settings),
        Strategy::Cover => cover::connect(&mut draft, settings),
    }
    draft.loop_back_lone_hosts();
    draft.into_plan(|source, target, route| match settings.strategy {
        Strategy::Pairwise | Strategy::Topo => vec![FlowLabel::FIRST],
        Strategy::Cover => flows::labels(source, target, route, settings.flow_labels),
    })
}

//! Decides which paths each agent measures.

mod settings;

use railsight_model::{Fabric, Layout, Plan, ProbeSettings};

pub use settings::{RailsBy, Settings};

/// Works out the fabric's leaf groups and rails.
pub fn layout(_fabric: &Fabric, _settings: &Settings) -> Layout {
    Layout::default()
}

/// Chooses the paths to measure.
pub fn plan(_: &Fabric, _: &Layout, _: &Settings, _: &ProbeSettings) -> Plan {
    Plan::default()
}

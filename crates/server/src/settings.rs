//! How a server is set up.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use railsight_analysis::Thresholds;
use railsight_api::Secret;
use railsight_model::{Period, ProbeSettings};

use crate::{PlanSettings, Role};

#[derive(Clone, Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    pub data: PathBuf,
    pub tls: Option<Tls>,
    /// A role without one gets a token in the data folder.
    pub tokens: BTreeMap<Role, Secret>,
    pub policy: Policy,
}

/// PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What to measure, and what to make of it.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub probes: ProbeSettings,
    pub plan: PlanSettings,
    pub thresholds: Thresholds,
    pub retention: Retention,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub reports: Period,
    /// Events and resolved findings.
    pub history: Period,
}

impl Default for Retention {
    fn default() -> Self {
        Self { reports: Period::from_secs(3600), history: Period::from_secs(90 * 86_400) }
    }
}

//! What is stored.

use std::collections::BTreeSet;

use jiff::Timestamp;
use railsight_analysis::{Entry, HostHistory, PathClass};
use railsight_api::{HostMode, Secret, StoredReport};
use railsight_model::{BootId, Event, Host, Micros, NicName, NodeName};
use serde::{Deserialize, Serialize};

/// Each replaces the earlier one about the same thing; reports and events add up.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Host(Box<HostRecord>),
    Cursor(NodeName, Cursor),
    Report(StoredReport),
    Finding(Box<Entry>),
    Event(Event),
    Baselines(Vec<(PathClass, Micros)>),
    ProbeKey(Secret),
    /// Forgets the reports, and the events and resolved findings, from before these times.
    Prune {
        reports: Timestamp,
        history: Timestamp,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostRecord {
    pub host: Host,
    #[serde(default)]
    pub history: HostHistory,
    #[serde(default)]
    pub service: Service,
    #[serde(default)]
    pub unused_ports: BTreeSet<NicName>,
    /// The run of the agent before this one. If it speaks again, two agents share a name.
    pub previous_boot: Option<BootId>,
}

impl HostRecord {
    pub fn new(host: Host) -> Self {
        let (history, service, unused_ports) = Default::default();
        Self { host, history, service, unused_ports, previous_boot: None }
    }

    /// Links that bounced while the host was out of service were being worked on.
    pub fn with_service(&self, service: Service) -> Self {
        let mut record = Self { service, ..self.clone() };
        record.history.forget_link_downs(|_| self.service.mode != HostMode::Active);
        record
    }
}

/// What an operator has said about a host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub mode: HostMode,
    pub until: Option<Timestamp>,
    pub reason: Option<String>,
}

/// How far an agent's reports have been stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub boot_id: BootId,
    pub sequence: u64,
    pub last_seen: Timestamp,
}

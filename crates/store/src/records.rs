//! What is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use railsight_analysis::bandwidth::RunTotals;
use railsight_analysis::ib::watch::Watch;
use railsight_analysis::{Entry, HostHistory, PathClass};
use railsight_api::{HostMode, Secret, StoredReport};
use railsight_model::ib::SubnetId;
use railsight_model::{BootId, Event, Host, Micros, NicName, NodeName, Run};
use serde::{Deserialize, Serialize};

/// Each replaces the earlier one about the same thing; reports, events and runs add up.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Host(Box<HostRecord>),
    Cursor(NodeName, Cursor),
    Report(StoredReport),
    Finding(Box<Entry>),
    Event(Event),
    Baselines(Vec<(PathClass, Micros)>),
    ProbeKey(Secret),
    Bandwidth(LogEntry),
    /// Only read back: writing runs keeps it.
    RunTotals(RunTotals),
    Spending(Spending),
    /// Its record is written only if it has news: the next sweep brings back the rest.
    Subnet {
        watch: Arc<Watch>,
        has_news: bool,
    },
    SubnetGone(SubnetId),
    Latency(crate::LatencyChange),
    Notices {
        receiver: String,
        change: crate::NoticeChange,
    },
    /// Forgets the events and resolved findings, and the runs from before these times.
    Prune {
        history: Timestamp,
        bandwidth: Timestamp,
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

/// What happens to the bandwidth matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEntry {
    Runs(Vec<Run>),
    Replaced { node: NodeName, at: Timestamp },
}

/// What bandwidth passes have used lately.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    /// By hours since the Unix epoch.
    pub by_hour: BTreeMap<i64, Cost>,
    pub last_scheduled_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub gpu_seconds: f64,
    /// Sent between providers.
    pub bytes: u64,
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gpu_seconds: self.gpu_seconds + other.gpu_seconds,
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

//! The `[slurm]` section.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use railsight_api::Client;
use railsight_model::{Bandwidth, FindingKind, NicFilter, NodeName, Period, Requirement};
use railsight_server::Role;
use serde::Deserialize;

use crate::args::Global;
use crate::config::Config;
use crate::connect::client;

/// Faults of one host that a measurement shows. Those that stand for missing data are not here.
const DRAINABLE: [FindingKind; 15] = [
    FindingKind::NicDown,
    FindingKind::NicFlapping,
    FindingKind::HostStorm,
    FindingKind::NicLossy,
    FindingKind::NicSlow,
    FindingKind::LargePacketsLost,
    FindingKind::SlowNode,
    FindingKind::LinkDegraded,
    FindingKind::PcieDegraded,
    FindingKind::CrcErrors,
    FindingKind::FecErrors,
    FindingKind::MtuMismatch,
    FindingKind::PfcOff,
    FindingKind::EcnOff,
    FindingKind::TrustMismatch,
];
/// Slurm holds a batch job that has failed to launch five times.
const MOST_REQUEUES: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GateMode {
    #[default]
    Warn,
    Requeue,
}

/// What becomes of a job when nothing is known against its nodes, nor for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fallback {
    #[default]
    Run,
    Requeue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Drain {
    #[default]
    Off,
    DryRun,
    On,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(super) global: Global,
    pub(super) deadline: Period,
    pub(super) gate: GateMode,
    pub(super) partitions: Option<Vec<String>>,
    pub(super) require: Requirement,
    pub(super) max_requeues: u32,
    pub(super) unmeasured: Fallback,
    pub(super) server_down: Fallback,
    pub(super) drain: Drain,
    pub(super) drain_on: Vec<FindingKind>,
    pub(super) max_drained: usize,
    pub(super) reserve_for: Period,
    pub(super) node: Option<NodeName>,
    pub(super) nics: Option<NicFilter>,
}

impl Settings {
    pub(crate) fn new(global: &Global, config: &Config) -> anyhow::Result<Self> {
        let (file, agent) = (&config.slurm, &config.agent);
        let drain_on = match &file.drain_on {
            Some(names) => names.iter().map(|name| drainable(name)).collect::<Result<_, _>>()?,
            None => vec![FindingKind::NicDown, FindingKind::NicFlapping, FindingKind::HostStorm],
        };
        let settings = Self {
            global: Global {
                server: global.server.clone().or(file.server.clone()).or(agent.server.clone()),
                token_file: global.token_file.clone().or(file.token_file.clone()),
                ca_file: global.ca_file.clone().or(file.ca_file.clone()).or(agent.ca_file.clone()),
                ..global.clone()
            },
            deadline: file.deadline.unwrap_or(Period::from_secs(5)),
            gate: file.gate.unwrap_or_default(),
            partitions: file.partitions.clone(),
            require: Requirement {
                collective: file.collective.unwrap_or_default(),
                min_busbw_gb_per_s: file.min_busbw,
                max_age: file.max_age,
                ..Requirement::default()
            },
            max_requeues: file.max_requeues.unwrap_or(3),
            unmeasured: file.unmeasured.unwrap_or_default(),
            server_down: file.server_down.unwrap_or_default(),
            drain: file.drain.unwrap_or_default(),
            drain_on,
            max_drained: file.max_drained.unwrap_or(2),
            reserve_for: file.reserve_for.unwrap_or(Period::from_secs(3600)),
            node: agent.node.clone(),
            nics: agent.nics.clone(),
        };
        let is_within = |time: Period, least, most| {
            (Duration::from_secs(least)..=Duration::from_secs(most)).contains(&time.0)
        };
        ensure!(is_within(settings.deadline, 1, 20), "slurm.deadline must be from 1s to 20s");
        ensure!(
            is_within(settings.reserve_for, 60, 86_400),
            "slurm.reserve_for must be from 1m to 1d"
        );
        ensure!(
            settings.max_requeues <= MOST_REQUEUES,
            "slurm.max_requeues must be from 0 to {MOST_REQUEUES}"
        );
        ensure!(
            file.min_busbw.is_none_or(|floor| floor.is_plausible()),
            "slurm.min_busbw must be from 0 to {}",
            Bandwidth::MAX
        );
        Ok(settings)
    }

    /// Asks the server, within the deadline.
    pub(super) async fn ask<T: Send + 'static, F: Future<Output = anyhow::Result<T>> + Send>(
        &self,
        question: impl FnOnce(Client) -> F + Send + 'static,
    ) -> anyhow::Result<T> {
        let global = self.global.clone();
        let answer = async move { question(client(&global, Role::Reader)?).await };
        self.in_time("the server", answer).await
    }

    /// On a thread of its own, since a resolver or a sick device may block for good.
    pub(super) async fn in_time<T: Send + 'static>(
        &self,
        who: &str,
        work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
    ) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Handle::current();
        let work = tokio::task::spawn_blocking(move || runtime.block_on(work));
        let late = |_| anyhow!("{who} did not answer within {}", self.deadline);
        tokio::time::timeout(self.deadline.0, work).await.map_err(late)??
    }
}

fn drainable(name: &str) -> anyhow::Result<FindingKind> {
    DRAINABLE.into_iter().find(|kind| kind.as_str() == name).ok_or_else(|| {
        let known = DRAINABLE.map(|kind| kind.as_str()).join(", ");
        let name = railsight_model::text::excerpt(name);
        anyhow!("slurm.drain_on: `{name}` cannot drain a node. These can: {known}")
    })
}

//! The hooks that run on a node: what the doctor and the server know of it.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use railsight_api::{Client, ClientError, FindingQuery, HostDetail, HostState, MatrixQuery};
use railsight_model::text::printable;
use railsight_model::{
    Diagnosis, Finding, FindingKind, FindingState, Freshness, NodeName, Period, Severity, Subject,
};
use serde::Serialize;

use super::drain::{self, Health};
use super::{Drain, Settings};
use crate::output::{Verdict, say, show};

/// Whatever the server says of an agent, as it may just after its own start.
const STALE_AFTER: Duration = Duration::from_secs(120);
/// Every job waits for a Prolog, so its two readings of the counters are as close as can be.
const PROLOG_INTERVAL: Period = Period(Duration::from_millis(100));

#[derive(Args)]
pub(super) struct HostArgs {
    /// This node's name in Slurm [default: agent.node, else the host name]
    #[arg(long, env = "SLURMD_NODENAME", value_name = "NAME")]
    node: Option<String>,
    /// Have the doctor read this folder in place of /sys
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    problems: Vec<Problem>,
    /// What could not be found out.
    unknown: Vec<String>,
    /// What was done to the node, or why nothing was.
    action: Option<String>,
}

#[derive(Serialize)]
struct Problem {
    kind: FindingKind,
    summary: String,
    /// It is shown by current data, and nobody has silenced it.
    confirmed: bool,
}

/// What the server knows of one host.
struct Dossier {
    /// None without an agent.
    host: Option<HostDetail>,
    findings: Vec<Finding>,
    has_fresh_slow_figure: bool,
}

async fn examine(
    settings: &Settings,
    sysfs: Option<PathBuf>,
    interval: Option<Period>,
) -> anyhow::Result<Vec<Diagnosis>> {
    let examination = crate::doctor::diagnose(sysfs, interval, settings.nics.clone());
    let mut found = settings.in_time("the doctor", examination).await?;
    found.retain(|it| it.severity >= Severity::Warning);
    Ok(found)
}

pub(super) async fn prolog(settings: &Settings, args: HostArgs) -> anyhow::Result<Verdict> {
    let job = std::env::var("SLURM_JOB_ID").map_or("a job".into(), |id| format!("job {id}"));
    for Diagnosis { summary, .. } in examine(settings, args.sysfs, Some(PROLOG_INTERVAL)).await? {
        say!("{}", printable(&format!("{job} starts although {summary}")));
    }
    Ok(Verdict::Fine)
}

pub(super) async fn run(
    settings: &Settings,
    args: HostArgs,
    dry_run: bool,
) -> anyhow::Result<Verdict> {
    let named = args.node.map(|name| name.parse()).transpose()?;
    let node = named.or(settings.node.clone()).unwrap_or_else(crate::settings::host_name);
    // The doctor's usual second between two readings must fit into the deadline.
    let interval = Period((settings.deadline.0 / 2).min(Duration::from_secs(1)));
    let (interval, asked) = (args.sysfs.is_none().then_some(interval), node.clone());
    let (local, dossier) = tokio::join!(
        examine(settings, args.sysfs, interval),
        settings.ask(move |client| Dossier::fetch(client, asked))
    );
    let mut report = Report::of(local, dossier, Timestamp::now());
    let mode = if dry_run { Drain::DryRun } else { settings.drain };
    let acted = drain::act(&node, &report.health(&settings.drain_on), mode, settings).await;
    report.action = acted.as_ref().ok().cloned().flatten();
    show(settings.global.json, &report, |report| {
        let problems = report.problems.iter().map(|it| format!("{}: {}", it.kind, it.summary));
        let unknown = report.unknown.iter().map(|why| format!("not known: {why}"));
        for line in problems.chain(unknown).chain(report.action.clone()) {
            say!("{node}: {}", printable(&line));
        }
    })?;
    acted?;
    Ok(match report.problems.is_empty() {
        true if !report.unknown.is_empty() => Verdict::CannotTell,
        is_fine => Verdict::problem_if(!is_fine),
    })
}

impl Dossier {
    async fn fetch(client: Client, node: NodeName) -> anyhow::Result<Self> {
        let host = match client.host(&node).await {
            Err(ClientError::Refused { status: 404, .. }) => None,
            answer => Some(answer?),
        };
        let mut list = client.findings(&FindingQuery { all: false }).await?;
        if list.silenced > 0 {
            list = client.findings(&FindingQuery { all: true }).await?;
        }
        // Of a pair or a path, nobody knows which end is at fault.
        list.findings.retain(|Finding { state, diagnosis, .. }| {
            *state != FindingState::Resolved
                && diagnosis.severity >= Severity::Warning
                && diagnosis.subject.nodes() == [&node]
        });
        let mut has_fresh_slow_figure = false;
        if list.findings.iter().any(|it| it.diagnosis.kind == FindingKind::SlowNode) {
            let query = MatrixQuery { nodes: Some(node.to_string()), ..MatrixQuery::default() };
            has_fresh_slow_figure = client.matrix(&query).await?.cells.iter().any(|cell| {
                cell.freshness == Freshness::Fresh
                    && cell.floor_gb_per_s.is_some_and(|floor| cell.busbw_gb_per_s.0 < floor.0)
            });
        }
        Ok(Self { host, findings: list.findings, has_fresh_slow_figure })
    }

    /// Why its findings may be untrue or incomplete.
    fn doubt(&self, now: Timestamp) -> Option<String> {
        let Some(HostDetail { status, .. }) = &self.host else {
            return Some("the server knows no agent by this name. Set agent.node to it".into());
        };
        (status.state == HostState::Silent || status.last_seen_at + STALE_AFTER < now).then(|| {
            format!("its agent was last heard {} ago", Period::between(status.last_seen_at, now))
        })
    }

    fn is_set_aside(&self) -> bool {
        let state = self.host.as_ref().map(|host| host.status.state);
        matches!(state, Some(HostState::Maintenance | HostState::Retired))
    }

    /// The doctor cannot know what operators have told the server.
    fn excuses(&self, found: &Diagnosis) -> bool {
        let (Some(host), Subject::Nic(port)) = (&self.host, &found.subject) else { return false };
        host.unused_ports.contains(&port.nic)
            || host.inventory.nics.iter().any(|nic| nic.name == port.nic && nic.network.is_none())
    }

    /// Whether one reading by the doctor is enough. Only the server knows which ports are spare,
    /// and whether a port stays down or is just waiting for a subnet manager to restart.
    fn trusts_the_doctor_on(&self, kind: FindingKind) -> bool {
        self.host.is_some() && kind != FindingKind::NicDown && !self.has_silenced(kind)
    }

    fn has_silenced(&self, kind: FindingKind) -> bool {
        self.findings
            .iter()
            .any(|it| it.state == FindingState::Silenced && it.diagnosis.kind == kind)
    }
}

impl Report {
    fn of(
        local: anyhow::Result<Vec<Diagnosis>>,
        dossier: anyhow::Result<Dossier>,
        now: Timestamp,
    ) -> Self {
        let mut unknown = Vec::new();
        let local = local.map_err(|error| unknown.push(format!("{error:#}"))).unwrap_or_default();
        let mut dossier = dossier.map_err(|error| unknown.push(format!("{error:#}"))).ok();
        if dossier.take_if(|it| it.is_set_aside()).is_some() {
            unknown.push("railsight has this host out of service".into());
        }
        let problem = |found: &Diagnosis, confirmed| Problem {
            kind: found.kind,
            summary: found.summary.clone(),
            confirmed,
        };
        let Some(dossier) = dossier else {
            let problems = local.iter().map(|found| problem(found, false)).collect();
            return Self { problems, unknown, action: None };
        };
        let doubt = dossier.doubt(now);
        let own = local.iter().filter(|found| !dossier.excuses(found));
        let own = own.map(|found| problem(found, dossier.trusts_the_doctor_on(found.kind)));
        let told = dossier.findings.iter().map(|Finding { state, diagnosis, .. }| {
            let is_current = doubt.is_none()
                && (diagnosis.kind != FindingKind::SlowNode || dossier.has_fresh_slow_figure);
            problem(diagnosis, is_current && *state == FindingState::Open)
        });
        let problems: Vec<_> = own.chain(told).collect();
        let is_unseconded = problems.iter().any(|it| it.kind == FindingKind::NicDown)
            && !dossier.findings.iter().any(|it| it.diagnosis.kind == FindingKind::NicDown);
        let unseconded = "whether the port stays down: the server has no nic_down for this host";
        unknown.extend(doubt.or_else(|| is_unseconded.then(|| unseconded.into())));
        Self { problems, unknown, action: None }
    }

    fn health(&self, drain_on: &[FindingKind]) -> Health {
        let grave = || self.problems.iter().filter(|it| drain_on.contains(&it.kind));
        match grave().find(|it| it.confirmed) {
            Some(Problem { kind, summary, .. }) => Health::Faulty(format!("{kind}: {summary}")),
            None if grave().count() == 0 && self.unknown.is_empty() => Health::Sound,
            None => Health::Unknown,
        }
    }
}

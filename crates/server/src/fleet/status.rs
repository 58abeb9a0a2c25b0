//! The fleet at a glance, and why a host has no measurements.

use jiff::Timestamp;
use railsight_api::{Fitness, HostDetail, HostMode, HostState, HostStatus, Status};
use railsight_model::{Finding, FindingState, Host, LinkState, NodeName, Period, Severity, text};
use railsight_store::HostRecord;

use super::overview::{HostPaths, Peers};
use super::{Fleet, Refusal};

impl Fleet {
    pub(crate) fn status(&self, now: Timestamp) -> Status {
        let overview = self.overview(now);
        let host = |(node, record)| {
            self.host_status(record, overview.hosts.get(node).cloned().unwrap_or_default(), now)
        };
        let hosts: Vec<_> = self.records.iter().map(host).collect();
        let findings: Vec<_> = self
            .findings()
            .into_iter()
            .filter(|finding| finding.state == FindingState::Open)
            .collect();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            at: now,
            fitness: fitness(&findings, &hosts),
            strategy: self.policy.plan.strategy,
            interval: self.policy.probes.interval,
            findings,
            classes: overview.classes.clone(),
            groups: self.layout.groups.values().cloned().collect(),
            subnets: self.subnet_list(now),
            hosts,
        }
    }

    pub(crate) fn host_detail(
        &self,
        node: &NodeName,
        now: Timestamp,
    ) -> Result<HostDetail, Refusal> {
        let record = self.record(node)?;
        let host = self.with_cables(record.host.clone());
        let rail =
            |nic| Some((host.nic_id(nic).nic, self.layout.rails.get(&host.nic_id(nic))?.clone()));
        Ok(HostDetail {
            status: self.host_status(record, self.host_paths(node, now), now),
            inventory: host.inventory.clone(),
            rails: host.probed_nics().filter_map(rail).collect(),
            unused_ports: record.unused_ports.clone(),
        })
    }

    /// Why nothing is known of a host's paths, if nothing is.
    pub(super) fn why_unjudged(&self, node: &NodeName, now: Timestamp) -> Option<String> {
        let Ok(record) = self.record(node) else { return Some("it has no agent".into()) };
        let added_up = self.overview.as_ref().and_then(|overview| overview.hosts.get(node));
        let paths = added_up.cloned().unwrap_or_else(|| self.host_paths(node, now));
        self.host_status(record, paths, now).reason
    }

    fn host_status(
        &self,
        record: &HostRecord,
        HostPaths { transports, figures, peers }: HostPaths,
        now: Timestamp,
    ) -> HostStatus {
        let node = &record.host.name;
        let host = self.as_planned(record);
        let last_seen_at = self.cursors.get(node).map_or(now, |cursor| cursor.last_seen);
        let told = |what: &str| {
            let until = record
                .service
                .until
                .map(|until| format!(" for another {}", Period::between(now, until)));
            let reason = record.service.reason.as_ref().map(|reason| format!(": {reason}"));
            Some(format!("{what}{}{}", until.unwrap_or_default(), reason.unwrap_or_default()))
        };
        let (state, reason) = match record.service.mode {
            HostMode::Retired => (HostState::Retired, told("it is retired")),
            HostMode::Maintenance => (HostState::Maintenance, told("it is in maintenance")),
            HostMode::Active if last_seen_at + self.silent_after() < now => (
                HostState::Silent,
                Some(format!(
                    "its agent was last heard {} ago",
                    Period::between(last_seen_at, now)
                )),
            ),
            HostMode::Active => match self.why_unmeasured(host, peers) {
                None => (HostState::Measured, None),
                reason => (HostState::Unmeasured, reason),
            },
        };
        HostStatus {
            node: node.clone(),
            state,
            reason,
            group: self.layout.group_of.get(node).cloned(),
            transports,
            nics: host.probed_nics().count(),
            nics_up: host.probed_nics().filter(|nic| nic.state == LinkState::Up).count(),
            last_seen_at,
            figures,
        }
    }

    fn why_unmeasured(&self, host: &Host, peers: Peers) -> Option<String> {
        if peers == Peers::Answer {
            return None;
        }
        let technologies: std::collections::BTreeSet<_> =
            host.probed_nics().map(|nic| nic.technology().title()).collect();
        Some(if let Some(problem) = host.inventory.problems.first() {
            problem.to_string()
        } else if technologies.is_empty() {
            "none of its NICs is to be probed: each is left out by a filter, marked unused, or has never been up".into()
        } else if host.probed_nics().all(|nic| nic.state != LinkState::Up) {
            "none of its NICs is up".into()
        } else if let Peers::Fail(failure) = peers {
            format!("no path from or to it answers: {failure}")
        } else if peers == Peers::Awaited || !self.fabric.hosts.contains_key(&host.name) {
            "its first results are not in yet".into()
        } else if self.fabric.hosts.len() == 1 {
            "it is the only host, so it can only probe itself".into()
        } else {
            format!(
                "no other host has a {} NIC that it can reach on the same rail",
                text::list(technologies)
            )
        })
    }
}

fn fitness(open: &[Finding], hosts: &[HostStatus]) -> Fitness {
    let any = |state| hosts.iter().any(|host| host.state == state);
    match open.iter().map(|finding| finding.diagnosis.severity).max() {
        Some(Severity::Critical) => Fitness::Unfit,
        Some(Severity::Warning) => Fitness::Degraded,
        _ if any(HostState::Unmeasured) || any(HostState::Silent) || !any(HostState::Measured) => {
            Fitness::Unknown
        }
        _ => Fitness::Fit,
    }
}

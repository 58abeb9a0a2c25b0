//! Shows the fabric on Nodes: labels, a condition, Events and taints.

mod condition;
mod events;
mod labels;
mod taints;

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::Timestamp;
use railsight_api::{Client, Status};
use railsight_model::text;
use serde_json::{Value, json};

use self::condition::Concerns;
use self::events::Herald;
use self::taints::{Step, Tainter};
use crate::cluster::{Change, Cluster, Notice};
use crate::error::{Complaint, Error, carry_on};
use crate::mirror::{Mirror, Objects};
use crate::objects::NodeSpec;
use crate::{Settings, Tainting};

/// For so many rounds without the server, conditions stay: a restart should rewrite no Node.
const ROUNDS_OF_GRACE: u32 = 12;

pub(crate) struct NodeKeeper<'a> {
    cluster: &'a Cluster,
    server: &'a Client,
    settings: &'a Settings,
    nodes: &'a Mirror<'a, NodeSpec>,
    herald: Herald,
    tainter: Tainter,
    heard_at: Instant,
    /// One for each duty, since none may stop another.
    complaints: BTreeMap<&'static str, Complaint>,
}

impl<'a> NodeKeeper<'a> {
    pub(crate) fn new(
        cluster: &'a Cluster,
        server: &'a Client,
        settings: &'a Settings,
        nodes: &'a Mirror<'a, NodeSpec>,
        itself: Value,
    ) -> Self {
        Self {
            cluster,
            server,
            settings,
            nodes,
            herald: Herald::new(itself),
            tainter: Tainter::new(settings.taint, settings.max_tainted),
            heard_at: Instant::now(),
            complaints: BTreeMap::new(),
        }
    }

    /// `status` is None while the server is away.
    pub(crate) async fn round(&mut self, status: Option<&Status>) {
        if status.is_some() {
            self.heard_at = Instant::now();
        }
        let Some(nodes) = self.nodes.snapshot() else { return };
        let concerns = status.map(Concerns::new);
        let mut outcomes = vec![("taints", self.taint(status, &nodes).await)];
        let is_lost = self.heard_at.elapsed() > self.settings.interval.0 * ROUNDS_OF_GRACE;
        if self.settings.conditions && (status.is_some() || is_lost) {
            outcomes.push(("conditions", self.set_conditions(concerns.as_ref(), &nodes).await));
        }
        if let Some(concerns) = concerns.filter(|_| self.settings.conditions) {
            outcomes.push(("events", self.announce(&concerns, &nodes).await));
        }
        if let Some(status) = status {
            outcomes.push(("labels", self.label(status, &nodes).await));
        }
        for (duty, outcome) in outcomes {
            self.complaints.entry(duty).or_default().note(outcome);
        }
    }

    async fn label(&self, status: &Status, nodes: &Objects<NodeSpec>) -> Result<(), Error> {
        let keys = &self.settings.topology_labels;
        let mut wanted = labels::Wanted::new();
        if !keys.is_empty() {
            labels::add_tiers(&mut wanted, keys, &self.server.topology().await?);
        }
        if self.settings.unifabric_groups {
            labels::add_unifabric_groups(&mut wanted, &status.groups);
        }
        for (name, mut labels) in wanted {
            let Some(node) = nodes.get(name.as_str()) else { continue };
            labels.retain(|key, value| node.label(key) != Some(value));
            if !labels.is_empty() {
                let pairs = labels.iter().map(|(key, value)| format!("{key}={value}"));
                let action = format!("label {node} with {}", text::list(pairs));
                let change = Change::Merge(json!({"metadata": {"labels": labels}}));
                carry_on(self.nodes.patch(&action, node, change).await)?;
            }
        }
        Ok(())
    }

    async fn set_conditions(
        &self,
        concerns: Option<&Concerns<'_>>,
        nodes: &Objects<NodeSpec>,
    ) -> Result<(), Error> {
        for node in nodes.values() {
            let Some(new) = condition::change(node, concerns, Timestamp::now()) else { continue };
            let action = format!("set {} on {node} to {}", condition::TYPE, new["status"]);
            carry_on(self.nodes.patch(&action, node, Change::Condition(new)).await)?;
        }
        Ok(())
    }

    async fn announce(
        &mut self,
        concerns: &Concerns<'_>,
        nodes: &Objects<NodeSpec>,
    ) -> Result<(), Error> {
        for (news, notice) in self.herald.news(concerns, nodes) {
            carry_on(self.cluster.tell(notice).await)?;
            self.herald.note_told(news);
        }
        Ok(())
    }

    async fn taint(
        &mut self,
        status: Option<&Status>,
        nodes: &Objects<NodeSpec>,
    ) -> Result<(), Error> {
        if status.is_none() && self.settings.taint == Tainting::On {
            self.tainter.forget();
            return Ok(());
        }
        for Step { node, taints, reason, message } in self.tainter.steps(status, nodes) {
            let is_warning = reason != taints::LIFTED;
            if let Some(taints) = taints {
                let verb = if is_warning { "taint" } else { "take the taint off" };
                let change = Change::IfUnchanged(json!({"spec": {"taints": taints}}));
                match self.nodes.patch(&format!("{verb} {node}"), node, change).await {
                    Ok(_) if !self.cluster.is_dry_run() => {}
                    other => {
                        carry_on(other)?;
                        continue;
                    }
                }
            }
            tracing::info!("{node}: {message}");
            let (about, reason) = (node.reference(), reason.into());
            self.cluster.tell(Notice { name: None, about, is_warning, reason, message }).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod fixtures {
    use std::sync::Arc;

    use super::*;
    use crate::objects::Node;

    pub(super) fn nodes(names: &[&str]) -> Objects<NodeSpec> {
        let node = |name| serde_json::from_value::<Node>(json!({"metadata": {"name": name}}));
        names.iter().map(|&name| (name.into(), Arc::new(node(name).unwrap()))).collect()
    }

    /// Hosts are a name, a state and the second of the last report; findings, a subject and a severity.
    pub(super) fn status(hosts: &[(&str, &str, i64)], findings: &[(Value, &str)]) -> Status {
        let at = |second| Timestamp::from_second(second).unwrap();
        let host = |&(node, state, seen): &(&str, &str, i64)| {
            json!({
                "node": node, "state": state, "last_seen_at": at(seen), "transports": [], "nics": 1,
                "nics_up": 1, "paths": 0, "paths_failed": 0, "paths_isolated": 0, "sent": 0, "lost": 0,
            })
        };
        let finding = |(id, (subject, severity)): (u32, &(Value, &str))| {
            json!({
                "id": format!("F{id}"), "state": "open", "opened_at": at(0), "kind": "nic_down",
                "severity": severity, "subject": subject, "summary": "it is down", "evidence": [],
                "action": "Mend it.",
            })
        };
        serde_json::from_value(json!({
            "version": "", "at": at(100), "fitness": "unfit", "strategy": "cover", "interval": "1s",
            "classes": [], "subnets": [], "hosts": Vec::from_iter(hosts.iter().map(host)),
            "groups": [{"name": "g", "switches": ["leaf1"], "nodes": ["a", "b"]}],
            "findings": Vec::from_iter((1..).zip(findings).map(finding)),
        }))
        .unwrap()
    }

    pub(super) fn nic(node: &str) -> Value {
        json!({"type": "nic", "node": node, "nic": "mlx5_0"})
    }
}

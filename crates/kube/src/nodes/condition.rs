//! The `FabricProblem` condition.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use railsight_api::{HostState, HostStatus, Status};
use railsight_model::{DeviceRef, Finding, FindingKind, Severity, Subject, text};
use serde_json::{Value, json};

use crate::cluster::clip;
use crate::objects::{Condition, Node, time};

pub(super) const TYPE: &str = "FabricProblem";

pub(super) struct Concerns<'a> {
    hosts: BTreeMap<&'a str, &'a HostStatus>,
    /// The findings that somebody should act on, worst first, and the hosts that each touches.
    pub alarms: Vec<(&'a Finding, BTreeSet<&'a str>)>,
}

impl<'a> Concerns<'a> {
    pub(super) fn new(status: &'a Status) -> Self {
        let alarms = status.findings.iter().filter(|finding| finding.is_alarm());
        Self {
            hosts: status.hosts.iter().map(|host| (host.node.as_str(), host)).collect(),
            alarms: alarms.map(|finding| (finding, hosts_touched(finding, status))).collect(),
        }
    }

    /// Its status, reason and message. These hold no figures, which would change every round.
    fn verdict(&self, node: &str) -> Option<(&'static str, String, String)> {
        let host = self.hosts.get(node)?;
        let is_about_node = |(finding, hosts): &&(&Finding, BTreeSet<&str>)| {
            hosts.contains(node) && finding.diagnosis.kind != FindingKind::AgentSilent
        };
        let findings: Vec<_> = self.alarms.iter().filter(is_about_node).map(|it| it.0).collect();
        let unknown = |reason: &str, message: &str| ("Unknown", reason.into(), message.into());
        Some(match (findings.first(), host.state) {
            (Some(worst), _) => {
                let briefly = findings.iter().map(|finding| {
                    let Finding { id, diagnosis, .. } = finding;
                    format!("{id} {} ({})", diagnosis.kind, diagnosis.severity)
                });
                let message = format!("{}; see `railsight findings`", text::list(briefly));
                ("True", reason_of(worst), message)
            }
            (None, HostState::Measured) => ("False", "Fit".into(), "no finding is open".into()),
            (None, HostState::Silent) => unknown("AgentSilent", "its agent does not report"),
            (None, HostState::Unmeasured) => {
                unknown("Unmeasured", "no path to it is measured; see `railsight status`")
            }
            (None, HostState::Maintenance | HostState::Retired) => {
                unknown("OutOfService", "it is in maintenance or retired, and is not measured")
            }
        })
    }
}

fn hosts_touched<'a>(finding: &'a Finding, status: &'a Status) -> BTreeSet<&'a str> {
    // An InfiniBand adapter is described by its host's name and then its own.
    let host = |device: &'a DeviceRef| device.node.as_ref()?.split(' ').next();
    match &finding.diagnosis.subject {
        Subject::Switch { switch }
        | Subject::Device(DeviceRef { switch: Some(switch), port: None, .. })
            if finding.diagnosis.severity == Severity::Critical =>
        {
            let groups = status.groups.iter().filter(|group| group.switches.contains(switch));
            groups.flat_map(|group| &group.nodes).map(|node| node.as_str()).collect()
        }
        Subject::Device(device) => host(device).into_iter().collect(),
        Subject::Link { ends } => ends.iter().filter_map(host).collect(),
        Subject::SwitchPort { peer, .. } => peer.as_deref().into_iter().collect(),
        other => other.nodes().into_iter().map(|node| node.as_str()).collect(),
    }
}

/// `NicDown` for `nic_down`.
pub(super) fn reason_of(finding: &Finding) -> String {
    let words = finding.diagnosis.kind.as_str().split('_');
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// The condition to write, if it is not that already. A Node that never had an agent gets none.
pub(super) fn change(node: &Node, concerns: Option<&Concerns>, now: Timestamp) -> Option<Value> {
    let old = Condition::among(&node.status.conditions, TYPE);
    let unknown = |reason: &str, text: &str| old.map(|_| ("Unknown", reason.into(), text.into()));
    let (status, reason, message) = match concerns {
        None => unknown("ServerUnreachable", "railsight's server does not answer"),
        Some(concerns) => (concerns.verdict(node.name()))
            .or_else(|| unknown("NoAgent", "railsight's server knows no host of this name")),
    }?;
    let message = clip(&message);
    let same_status = old.filter(|old| old.status == status);
    if same_status.is_some_and(|old| old.reason == reason && old.message == message) {
        return None;
    }
    let since = same_status.and_then(|old| old.last_transition_time).unwrap_or(now);
    Some(json!({
        "type": TYPE, "status": status, "reason": reason, "message": message,
        "lastHeartbeatTime": time(now), "lastTransitionTime": time(since),
    }))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{nic, nodes, status};
    use super::*;

    fn reasons(status: &Status) -> Value {
        let (concerns, now) = (Concerns::new(status), Timestamp::UNIX_EPOCH);
        let reason = |node: &Node| Some(change(node, Some(&concerns), now)?["reason"].clone());
        nodes(&["a", "b", "c", "d"]).values().map(|node| json!(reason(node))).collect()
    }

    #[test]
    fn unknown_is_not_healthy_and_a_dead_leaf_touches_its_hosts() {
        let hosts = [("a", "measured", 0), ("b", "silent", 0), ("c", "measured", 0)];
        let leaf = json!({"type": "switch", "switch": "leaf1"});
        assert_eq!(
            reasons(&status(&hosts, &[(nic("c"), "warning"), (leaf.clone(), "warning")])),
            json!(["Fit", "AgentSilent", "NicDown", null])
        );
        assert_eq!(
            reasons(&status(&hosts, &[(leaf, "critical"), (nic("c"), "info")])),
            json!(["NicDown", "NicDown", "Fit", null])
        );
    }
}

//! Which Nodes get the taint, and which lose it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use railsight_api::{HostState, Status};
use railsight_model::{Finding, FindingKind, Severity, Subject};

use crate::Tainting;
use crate::mirror::Objects;
use crate::objects::{Node, NodeSpec, Taint};

const KEY: &str = "railsight.io/fabric-problem";
pub(super) const LIFTED: &str = "Untainted";

pub(super) struct Step<'a> {
    pub node: &'a Node,
    /// All that it is to have. None if there is only something to tell.
    pub taints: Option<Vec<Taint>>,
    pub reason: &'static str,
    pub message: String,
}

pub(super) struct Tainter {
    mode: Tainting,
    cap: usize,
    /// Each host's last report, as of the round before, if it had a fault then.
    suspects: BTreeMap<String, Timestamp>,
    /// The Nodes that were spared, and the reason that they were told.
    spared: BTreeMap<String, &'static str>,
}

impl Tainter {
    pub(super) fn new(mode: Tainting, cap: usize) -> Self {
        Self { mode, cap, suspects: BTreeMap::new(), spared: BTreeMap::new() }
    }

    /// What was seen before the server went away proves nothing after.
    pub(super) fn forget(&mut self) {
        self.suspects.clear();
    }

    pub(super) fn steps<'a>(
        &mut self,
        status: Option<&Status>,
        nodes: &'a Objects<NodeSpec>,
    ) -> Vec<Step<'a>> {
        let status = status.filter(|_| self.mode != Tainting::Off);
        let faults = status.map(faults).unwrap_or_default();
        let is_tainted = |node: &Node| node.spec.taints.iter().any(|taint| taint.key == KEY);
        let (mut steps, mut tainted, mut kept) = (Vec::new(), 0, 0);
        for node in nodes.values().filter(|node| is_tainted(node)) {
            // Its place under the cap is free only once the taint is seen to be gone.
            tainted += 1;
            let why = match self.mode {
                Tainting::Off | Tainting::DryRun => "tainting is not on",
                _ if !faults.contains_key(node.name()) => "it has no critical finding any more",
                _ if kept == self.cap => "more Nodes are tainted than kube.max_tainted allows",
                _ => {
                    kept += 1;
                    continue;
                }
            };
            let others = node.spec.taints.iter().filter(|taint| taint.key != KEY).cloned();
            let message = format!("took the taint {KEY} off: {why}");
            steps.push(Step { node, taints: Some(others.collect()), reason: LIFTED, message });
        }

        let is_freeing = !steps.is_empty();
        self.spared.retain(|name, _| faults.contains_key(name.as_str()));
        let rehearsed = self.spared.values().filter(|&&reason| reason == "WouldTaint");
        tainted += rehearsed.count();
        for name in self.confirmed(status, &faults) {
            let Some(node) = nodes.get(&name).filter(|node| !is_tainted(node)) else { continue };
            if self.spared.get(&name) == Some(&"WouldTaint") || is_freeing {
                continue;
            }
            let Finding { id, diagnosis, .. } = faults[name.as_str()];
            let cause = format!("{KEY} for {id}: {}", diagnosis.summary);
            let has_room = tainted < self.cap;
            tainted += usize::from(has_room);
            let (reason, message) = match self.mode {
                _ if !has_room => {
                    let cap = self.cap;
                    ("TaintWithheld", format!("kube.max_tainted is {cap}, so no taint {cause}"))
                }
                Tainting::On => ("Tainted", format!("tainted with {cause}")),
                _ => ("WouldTaint", format!("would taint with {cause}")),
            };
            let taints = (reason == "Tainted").then(|| {
                let (value, effect) = (diagnosis.kind.to_string(), "NoSchedule".into());
                let ours = Taint { key: KEY.into(), value, effect, time_added: None };
                [&node.spec.taints[..], &[ours]].concat()
            });
            if taints.is_some() || self.spared.insert(name, reason) != Some(reason) {
                steps.push(Step { node, taints, reason, message });
            }
        }
        steps
    }

    /// A finding stays open while there is no evidence either way. So it counts only if it has
    /// outlasted a new report from its host.
    fn confirmed(
        &mut self,
        status: Option<&Status>,
        faults: &BTreeMap<&str, &Finding>,
    ) -> Vec<String> {
        let hosts = status.into_iter().flat_map(|status| &status.hosts).filter(|host| {
            let has_evidence = |fault: &&Finding| match host.state {
                HostState::Measured => true,
                HostState::Unmeasured => needs_no_probe(fault),
                _ => false,
            };
            faults.get(host.node.as_str()).is_some_and(has_evidence)
                // For a host that it has not heard from, the server gives the present time.
                && status.is_some_and(|status| host.last_seen_at < status.at)
        });
        let now = hosts.map(|host| (host.node.to_string(), host.last_seen_at)).collect();
        let before = std::mem::replace(&mut self.suspects, now);
        let has_reported =
            |(name, at): &(&String, &Timestamp)| before.get(*name).is_some_and(|then| then < at);
        self.suspects.iter().filter(has_reported).map(|(name, _)| name.clone()).collect()
    }
}

/// Every report tells a NIC's state. Other findings stay open on old probes.
fn needs_no_probe(finding: &Finding) -> bool {
    matches!(finding.diagnosis.kind, FindingKind::NicDown | FindingKind::NicFlapping)
}

/// The critical findings that blame one host alone. That of a path names two, of which one is sound.
fn faults(status: &Status) -> BTreeMap<&str, &Finding> {
    let critical = |it: &&Finding| it.is_alarm() && it.diagnosis.severity == Severity::Critical;
    let mut findings: Vec<_> = status.findings.iter().rev().filter(critical).collect();
    // A host's last one is kept.
    findings.sort_by_key(|finding| needs_no_probe(finding));
    findings
        .into_iter()
        .filter_map(|finding| match &finding.diagnosis.subject {
            Subject::Host { node } => Some((node.as_str(), finding)),
            Subject::Nic(port) => Some((port.node.as_str(), finding)),
            _ => None,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::super::fixtures::{nic, nodes, status};
    use super::*;

    struct Rig(Tainter, Objects<NodeSpec>);

    impl Rig {
        fn new(mode: Tainting, cap: usize) -> Self {
            Self(Tainter::new(mode, cap), nodes(&["a", "b"]))
        }

        fn round(&mut self, state: &str, seen: i64, findings: &[(Value, &str)]) -> Vec<String> {
            let status = status(&[("a", state, seen), ("b", state, seen)], findings);
            let before = self.1.clone();
            let apply = |step: Step| {
                let node = Arc::make_mut(self.1.get_mut(step.node.name()).unwrap());
                node.spec.taints = step.taints.unwrap_or_else(|| node.spec.taints.clone());
                format!("{} {}", step.reason, step.node)
            };
            self.0.steps(Some(&status), &before).into_iter().map(apply).collect()
        }
    }

    fn both_down() -> [(Value, &'static str); 2] {
        [(nic("a"), "critical"), (nic("b"), "critical")]
    }

    #[test]
    fn only_a_fresh_critical_finding_on_one_host_taints() {
        let ends = ["a", "b"].map(|node| json!({"node": node, "nic": "mlx5_0"}));
        let vague = [(json!({"type": "path", "ends": ends}), "critical"), (nic("a"), "warning")];
        for (state, step, findings) in
            [("measured", 0, both_down()), ("silent", 1, both_down()), ("measured", 1, vague)]
        {
            let mut rig = Rig::new(Tainting::On, 2);
            assert!((0..3).all(|round| rig.round(state, round * step, &findings).is_empty()));
        }
    }

    #[test]
    fn an_unmeasured_host_is_tainted_only_for_the_state_of_a_nic() {
        for (kind, expected) in [(FindingKind::NicDown, 1), (FindingKind::NicLossy, 0)] {
            let (mut tainter, nodes) = (Tainter::new(Tainting::On, 2), nodes(&["a"]));
            let steps = [0, 1].map(|seen| {
                let mut status = status(&[("a", "unmeasured", seen)], &[(nic("a"), "critical")]);
                status.findings[0].diagnosis.kind = kind;
                tainter.steps(Some(&status), &nodes).len()
            });
            assert_eq!(steps, [0, expected], "{kind}");
        }
    }

    #[test]
    fn the_cap_holds_and_a_freed_place_goes_to_the_next() {
        let (mut rig, down) = (Rig::new(Tainting::On, 1), both_down());
        assert!(rig.round("measured", 0, &down).is_empty());
        assert_eq!(rig.round("measured", 1, &down), ["Tainted a", "TaintWithheld b"]);
        assert!(rig.round("measured", 2, &down).is_empty());
        assert_eq!(rig.round("measured", 3, &down[1..]), ["Untainted a"]);
        assert_eq!(rig.round("measured", 4, &down[1..]), ["Tainted b"]);
        assert!(rig.round("silent", 4, &down[1..]).is_empty());
        rig.0 = Tainter::new(Tainting::Off, 1);
        assert_eq!(rig.round("measured", 5, &down), ["Untainted b"]);
    }

    #[test]
    fn a_dry_run_tells_once_what_it_would_do_under_the_same_cap() {
        let (mut rig, down) = (Rig::new(Tainting::DryRun, 1), both_down());
        let told: Vec<_> = (0..4).flat_map(|second| rig.round("measured", second, &down)).collect();
        assert_eq!(told, ["WouldTaint a", "TaintWithheld b"]);
        assert!(rig.1.values().all(|node| node.spec.taints.is_empty()));
    }
}

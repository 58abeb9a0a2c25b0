//! Whether the scheduler would put a Pod on a Node. We pin Pods for good, so we must know first.

use std::collections::HashMap;

use super::NODE;
use crate::mirror::Objects;
use crate::objects::{
    Condition, Expression, Node, NodeSpec, Pod, PodSpec, Taint, Term, Toleration,
};
use crate::quantity::Amounts;
use crate::reserve;

/// What is taken on each Node.
#[derive(Clone, Default)]
pub(super) struct Ledger(HashMap<String, Amounts>);

impl Ledger {
    /// A Pod that is released holds its place before the scheduler has bound it. A reservation
    /// holds none: the scheduler throws it out.
    pub(super) fn new<'a>(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut ledger = Self::default();
        for pod in pods.filter(|pod| !reserve::gives_way(pod)) {
            let node = (pod.spec.node_name.as_deref())
                .or(pod.status.nominated_node_name.as_deref())
                .or(pod.annotation(NODE).filter(|_| pod.spec.scheduling_gates.is_empty()));
            if let Some(node) = node {
                ledger.claim(node, &requests(&pod.spec));
            }
        }
        ledger
    }

    pub(super) fn claim(&mut self, node: &str, amounts: &Amounts) {
        self.0.entry(node.into()).or_default().add(amounts);
    }

    /// Whether each Pod fits on its Node, beside the others.
    pub(super) fn admits(mut self, plan: &[(&Pod, String)], nodes: &Objects<NodeSpec>) -> bool {
        plan.iter().all(|(pod, name)| {
            let amounts = requests(&pod.spec);
            let node = nodes.get(name);
            let fits = node.is_some_and(|node| self.objection(node, pod, &amounts).is_none());
            self.claim(name, &amounts);
            fits
        })
    }

    /// Why `node` cannot take some Pods like `pod`, which request `amounts` together: the rest of a
    /// sentence that starts with a number of Nodes.
    pub(super) fn objection(&self, node: &Node, pod: &Pod, amounts: &Amounts) -> Option<String> {
        let nothing = Amounts::default();
        let used = self.0.get(node.name()).unwrap_or(&nothing);
        mismatch(node, &pod.spec).or_else(|| {
            Some(format!(
                "with too little free {}",
                amounts.lacking(&node.status.allocatable, used)?
            ))
        })
    }
}

/// As the scheduler counts them.
pub(super) fn requests(pod: &PodSpec) -> Amounts {
    let (mut running, mut starting) = (Amounts::default(), Amounts::default());
    for container in &pod.init_containers {
        let mut together = running.clone();
        together.add(&container.resources.requests);
        starting.raise_to(&together);
        if container.restart_policy.as_deref() == Some("Always") {
            running = together;
        }
    }
    pod.containers.iter().for_each(|container| running.add(&container.resources.requests));
    running.raise_to(&starting);
    running.raise_to(&pod.resources.requests);
    running.add(&pod.overhead);
    running.add(&Amounts::one_pod());
    running
}

fn mismatch(node: &Node, pod: &PodSpec) -> Option<String> {
    let terms = &pod.affinity.node_affinity.required.node_selector_terms;
    let is_selected = pod.node_selector.iter().all(|(key, value)| node.label(key) == Some(value))
        && (terms.is_empty() || terms.iter().any(|term| term.selects(node)));
    let ready = Condition::among(&node.status.conditions, "Ready");
    let repels = |taint: &&Taint| {
        taint.effect != "PreferNoSchedule" && !pod.tolerations.iter().any(|it| it.covers(taint))
    };
    if !is_selected {
        Some("outside the selector or affinity".into())
    } else if node.spec.unschedulable || node.metadata.deletion_timestamp.is_some() {
        Some("cordoned".into())
    } else if ready.is_none_or(|ready| ready.status != "True") {
        Some("not ready".into())
    } else {
        node.spec.taints.iter().find(repels).map(|taint| format!("with the taint {}", taint.key))
    }
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "Exists" => true,
                "" | "Equal" => self.value == taint.value,
                _ => false,
            }
    }
}

impl Term {
    /// Such a term selects no Node.
    pub(super) fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    fn selects(&self, node: &Node) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|it| it.holds_for(node.label(&it.key)))
            // The name is the only field that the API server allows.
            && self.match_fields.iter().all(|it| it.holds_for(Some(node.name())))
    }
}

impl Expression {
    fn holds_for(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|listed| Some(listed.as_str()) == value);
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator.as_str() {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => order().is_some_and(|order| order.is_gt()),
            "Lt" => order().is_some_and(|order| order.is_lt()),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn sidecars_run_beside_everything_and_init_containers_by_themselves() {
        let cpu = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
        let mut sidecar = cpu("1");
        sidecar["restartPolicy"] = "Always".into();
        let total = |init| {
            let spec = json!({
                "initContainers": [sidecar, cpu(init)], "containers": [cpu("2"), cpu("500m")],
                "overhead": {"cpu": "100m"},
            });
            requests(&from_value(spec).unwrap()).get("cpu")
        };
        assert_eq!([total("1"), total("8")], [3600, 9100]);
    }

    #[test]
    fn a_plan_is_void_once_its_node_is_taken_or_gone() {
        let node: Node = from_value(json!({
            "metadata": {"name": "a"},
            "status": {"allocatable": {"pods": "2"}, "conditions": [{"type": "Ready", "status": "True"}]},
        }))
        .unwrap();
        let nodes = Objects::from([("a".to_owned(), std::sync::Arc::new(node))]);
        let bound: Pod = from_value(json!({"spec": {"nodeName": "a"}})).unwrap();
        let pod = Pod::default();
        let plan = [(&pod, "a".to_owned()), (&pod, "a".to_owned())];
        assert!(Ledger::default().admits(&plan, &nodes));
        assert!(!Ledger::new([&bound].into_iter()).admits(&plan, &nodes));
        assert!(!Ledger::default().admits(&plan, &Objects::new()));
    }

    #[test]
    fn affinity_and_tolerations_mean_what_they_do_to_the_scheduler() {
        let node: Node = from_value(json!({
            "metadata": {"name": "a", "labels": {"gpus": "8"}},
            "spec": {"taints": [
                {"key": "team", "value": "x", "effect": "NoExecute"},
                {"key": "soft", "effect": "PreferNoSchedule"},
            ]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }))
        .unwrap();
        let fits = |terms: Value, toleration: Value| {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            let spec = json!({"affinity": {"nodeAffinity": required}, "tolerations": [toleration]});
            mismatch(&node, &from_value(spec).unwrap()).is_none()
        };
        for (key, operator, value, expected) in [
            ("gpus", "In", "8", true),
            ("gpus", "NotIn", "8", false),
            ("zone", "NotIn", "8", true),
            ("zone", "Exists", "", false),
            ("zone", "DoesNotExist", "", true),
            ("gpus", "Gt", "8", false),
            ("gpus", "Lt", "10", true),
        ] {
            let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
            assert_eq!(fits(json!([{}, term]), json!({"operator": "Exists"})), expected, "{term}");
        }
        for (toleration, expected) in [
            (json!({"key": "team", "value": "x"}), true),
            (json!({"key": "team", "value": "y"}), false),
            (json!({"key": "team", "operator": "Exists", "effect": "NoSchedule"}), false),
        ] {
            assert_eq!(fits(json!([]), toleration.clone()), expected, "{toleration}");
        }
    }
}

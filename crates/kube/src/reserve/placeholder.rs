//! The Pod that holds a Node's GPUs, and does nothing with them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{PassId, Period, Problem, text};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::Reservations;
use crate::cluster::Cluster;
use crate::error::{Error, carry_on};
use crate::objects::{Condition, NodeSpec, Pod, PodSpec};

/// The label that holds the pass.
const LABEL: &str = "railsight.io/reservation";
/// Well within the minute that an agent gives its hook.
const TIME_TO_BIND: Period = Period(Duration::from_secs(30));
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) struct Reserver {
    pub cluster: Arc<Cluster>,
    pub reservations: Reservations,
    pub gpu_resource: String,
}

/// Why the Node cannot be had now.
type Refusal = String;

impl Reserver {
    pub(super) async fn reserve(
        &self,
        name: &str,
        pass: PassId,
    ) -> Result<Result<(), Refusal>, Error> {
        let Some(node) = self.cluster.get::<NodeSpec>(None, name).await? else {
            return Ok(Err(format!("no Node is called {name}; name each agent as its Node")));
        };
        let gpus = node.status.allocatable.get(&self.gpu_resource) / 1000;
        if gpus == 0 {
            return Ok(Err(format!("{name} has no {} to reserve", self.gpu_resource)));
        }
        if node.spec.unschedulable {
            return Ok(Err(format!("{name} is cordoned")));
        }
        // That of an agent that was killed, or of a request that was repeated.
        if let Some(old) = self.find(name).await? {
            carry_on(self.cluster.delete("replace a reservation", &old).await)?;
        }
        let (action, pod) = (format!("reserve {name}"), self.manifest(name, pass, gpus));
        let tried = self.cluster.create::<PodSpec>(&action, pod.clone(), true).await?;
        if !tried.is_some_and(|pod| gives_way(&pod)) {
            let class = &self.reservations.priority_class;
            let cause = format!("a Pod of the PriorityClass {class} would not give way to jobs");
            return Err(Problem::new(cause, "Give it a value below 0.").into());
        }
        self.cluster.create::<PodSpec>(&action, pod, false).await?;
        let outcome = self.binding(name).await;
        match outcome {
            Ok(Ok(())) => tracing::info!("reserved {name} for pass {pass}"),
            _ => self.release(name, pass).await?,
        }
        outcome
    }

    pub(super) async fn release(&self, node: &str, pass: PassId) -> Result<(), Error> {
        let is_of_pass = |pod: &Pod| pod.label(LABEL) == Some(&pass.to_string());
        match self.find(node).await?.filter(is_of_pass) {
            Some(pod) => carry_on(self.cluster.delete(&format!("release {node}"), &pod).await),
            None => Ok(()),
        }
    }

    async fn find(&self, node: &str) -> Result<Option<Pod>, Error> {
        self.cluster.get(Some(&self.cluster.namespace), &pod_name(node)).await
    }

    async fn binding(&self, node: &str) -> Result<Result<(), Refusal>, Error> {
        let deadline = Instant::now() + TIME_TO_BIND.0;
        while Instant::now() < deadline {
            let Some(pod) = self.find(node).await? else {
                return Ok(Err(format!("the reservation of {node} was deleted")));
            };
            if pod.spec.node_name.is_some() {
                return Ok(Ok(()));
            }
            let scheduled = Condition::among(&pod.status.conditions, "PodScheduled");
            if let Some(refused) = scheduled.filter(|it| it.reason == "Unschedulable") {
                // The rest is about preemption, which we never ask for.
                let why = refused.message.split(". ").next().unwrap_or_default();
                return Ok(Err(format!("{node} is not free: {why}")));
            }
            sleep(LOOK_EVERY).await;
        }
        Ok(Err(format!("the scheduler did not place a Pod on {node} within {TIME_TO_BIND}")))
    }

    fn manifest(&self, node: &str, pass: PassId, gpus: i64) -> Value {
        let Reservations { image, priority_class, duration, .. } = &self.reservations;
        let seconds = duration.0.as_secs();
        let name = json!({"key": "metadata.name", "operator": "In", "values": [node]});
        let required = json!({"nodeSelectorTerms": [{"matchFields": [name]}]});
        json!({
            "metadata": {
                "name": pod_name(node), "namespace": self.cluster.namespace,
                "labels": {LABEL: pass.to_string()},
            },
            "spec": {
                "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
                // GPU Nodes are often tainted, and one that we tainted needs measuring most.
                "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
                "priorityClassName": priority_class,
                "preemptionPolicy": "Never",
                "activeDeadlineSeconds": seconds,
                "terminationGracePeriodSeconds": 0,
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "securityContext": {
                    "runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [{
                    "name": "reservation",
                    "image": image,
                    "imagePullPolicy": "IfNotPresent",
                    "command": ["sleep", seconds.to_string()],
                    "resources": {"limits": {&self.gpu_resource: gpus.to_string(), "cpu": "10m", "memory": "32Mi"}},
                    "securityContext": {
                        "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                        "capabilities": {"drop": ["ALL"]},
                    },
                }],
            },
        })
    }
}

/// A Node's name may be as long as a Pod's.
fn pod_name(node: &str) -> String {
    format!("railsight-reservation-{}", text::hex(&digest(&SHA256, node.as_bytes()).as_ref()[..8]))
}

pub(crate) fn gives_way(pod: &Pod) -> bool {
    pod.label(LABEL).is_some() && pod.spec.priority < 0
}

/// The kubelet ends a reservation at its deadline. This clears it away, and covers one that never started.
pub(crate) async fn sweep(cluster: &Cluster) -> Result<(), Error> {
    for pod in cluster.list::<PodSpec>(&cluster.namespace, Some(LABEL)).await? {
        let age = pod
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|at| Timestamp::now().duration_since(at.0));
        let is_overdue = age
            .zip(pod.spec.active_deadline_seconds)
            .is_some_and(|(age, most)| age.as_secs() > most);
        if is_overdue || ["Succeeded", "Failed"].contains(&pod.status.phase.as_str()) {
            carry_on(cluster.delete(&format!("delete the old reservation {pod}"), &pod).await)?;
        }
    }
    Ok(())
}

//! Finding a job's Nodes.

use std::collections::BTreeSet;

use railsight_model::{NodeName, Problem, text};

use crate::cluster::Cluster;
use crate::objects::{Pod, PodSpec};
use crate::settings::is_object_name;
use crate::{Error, gate};

/// Where a workload's Pods are owned by something in between.
const NAMING_LABELS: [&str; 2] =
    ["jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name"];

/// `job` is `[NAMESPACE/]NAME`: a Pod, its owner, a JobSet, or a group of the gate. Pods that have
/// ended count for as long as they exist.
pub async fn nodes_of_job(job: &str) -> Result<Vec<NodeName>, Error> {
    let (namespace, name) = job.split_once('/').map_or((None, job), |(a, b)| (Some(a), b));
    if name.is_empty() || !namespace.is_none_or(is_object_name) {
        let cause = format!("`{}` is not a job of Kubernetes", text::excerpt(job));
        return Err(Problem::new(cause, "Give NAME or NAMESPACE/NAME.").into());
    }
    let cluster = Cluster::find(namespace.map(Into::into), false).await?;
    let mut pods = cluster.list::<PodSpec>(&cluster.namespace, None).await?;
    pods.retain(|pod| belongs(pod, name));
    let nodes: BTreeSet<_> = pods.iter().filter_map(|pod| pod.spec.node_name.as_deref()).collect();
    let job = format!("{}/{}", cluster.namespace, text::excerpt(name));
    let (cause, cure) = match (pods.len(), nodes.len()) {
        (0, _) => (
            format!("Kubernetes has no Pods of {job}"),
            "Give NAMESPACE/NAME for another namespace. If its Pods are deleted, name the hosts.",
        ),
        (_, 0) => (format!("no Pod of {job} has a Node yet"), "`kubectl describe pod` says why."),
        _ => return Ok(nodes.into_iter().map(NodeName::lossy).collect()),
    };
    Err(Problem::new(cause, cure).into())
}

fn belongs(pod: &Pod, job: &str) -> bool {
    pod.name() == job
        || pod.metadata.owner_references.iter().flatten().any(|owner| owner.name == job)
        || NAMING_LABELS.iter().any(|key| pod.label(key) == Some(job))
        || pod.annotation(gate::GROUP) == Some(job)
}

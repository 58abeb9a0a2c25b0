//! The fields that we read of Kubernetes' objects. Every Pod of a cluster is held in memory, so
//! the rest is never parsed; and every write is a patch, so the rest is never lost.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::quantity::Amounts;

/// Implemented by the `spec` of each kind.
pub(crate) trait Kind:
    Clone + Debug + Default + DeserializeOwned + Send + Sync + 'static
{
    const KIND: &str;
    const PLURAL: &str;
    const GROUP: &str = "";
    const VERSION: &str = "v1";
    type Status: Clone + Debug + Default + DeserializeOwned + Send + Sync;
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound = "")]
pub(crate) struct Object<K: Kind> {
    pub metadata: ObjectMeta,
    pub spec: K,
    pub status: K::Status,
}

impl<K: Kind> kube::Resource for Object<K> {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::KIND.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        K::GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        K::VERSION.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<K: Kind> Object<K> {
    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        Some(self.metadata.labels.as_ref()?.get(key)?)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?)
    }

    /// As an Event or an owned object names it.
    pub(crate) fn reference(&self) -> Value {
        let api_version = <Self as kube::Resource>::api_version(&());
        let mut reference = json!({
            "apiVersion": api_version, "kind": K::KIND, "name": self.name(), "uid": self.metadata.uid,
        });
        if let Some(namespace) = self.namespace() {
            reference["namespace"] = namespace.into();
        }
        reference
    }
}

/// `NAME` or `NAMESPACE/NAME`.
impl<K: Kind> fmt::Display for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name()),
            None => f.write_str(self.name()),
        }
    }
}

/// Declares parts of objects, in which any key may be absent.
macro_rules! parts {
    ($($(#[$meta:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)* })+) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        $(#[$meta])*
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name { $($(#[$about])* pub $field: $type,)* }
    )+};
}
pub(crate) use parts;

pub(crate) type Node = Object<NodeSpec>;
pub(crate) type Pod = Object<PodSpec>;

impl Kind for NodeSpec {
    const KIND: &str = "Node";
    const PLURAL: &str = "nodes";
    type Status = NodeStatus;
}

impl Kind for PodSpec {
    const KIND: &str = "Pod";
    const PLURAL: &str = "pods";
    type Status = PodStatus;
}

impl Kind for JobSpec {
    const KIND: &str = "Job";
    const PLURAL: &str = "jobs";
    const GROUP: &str = "batch";
    type Status = JobStatus;
}

parts! {
    NodeSpec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }
    NodeStatus {
        allocatable: Amounts,
        conditions: Vec<Condition>,
        addresses: Vec<Address>,
    }
    Address {
        r#type: String,
        address: String,
    }
    #[derive(Serialize)]
    Taint {
        key: String,
        value: String,
        effect: String,
        time_added: Option<String>,
    }
    Condition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
        last_probe_time: Option<Timestamp>,
        last_transition_time: Option<Timestamp>,
    }
    PodSpec {
        node_name: Option<String>,
        node_selector: BTreeMap<String, String>,
        affinity: Affinity,
        tolerations: Vec<Toleration>,
        scheduling_gates: Vec<SchedulingGate>,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Resources,
        overhead: Amounts,
        priority: i32,
        active_deadline_seconds: Option<i64>,
    }
    PodStatus {
        phase: String,
        conditions: Vec<Condition>,
        nominated_node_name: Option<String>,
    }
    SchedulingGate {
        name: String,
    }
    Container {
        resources: Resources,
        restart_policy: Option<String>,
    }
    Resources {
        requests: Amounts,
    }
    Toleration {
        key: String,
        operator: String,
        value: String,
        effect: String,
    }
    Affinity {
        node_affinity: NodeAffinity,
    }
    NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: NodeSelector,
    }
    NodeSelector {
        node_selector_terms: Vec<Term>,
    }
    #[derive(Serialize)]
    Term {
        match_expressions: Vec<Expression>,
        match_fields: Vec<Expression>,
    }
    #[derive(Serialize)]
    Expression {
        key: String,
        operator: String,
        values: Vec<String>,
    }
    JobSpec {
        parallelism: usize,
        completions: Option<usize>,
    }
    JobStatus {
        succeeded: usize,
        failed_indexes: Option<String>,
    }
}

impl Condition {
    pub(crate) fn among<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == r#type)
    }
}

/// To the second, as Kubernetes writes times.
pub(crate) fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

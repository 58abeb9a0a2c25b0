//! The gate, with the real scheduler and Job controller.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Site, condition, text};
use crate::errors::assert_could_not_run;
use crate::matrix::sample;
use crate::support::kube::node;
use crate::support::process::run;
use crate::support::{assert_mentions, wait_for};

const RELEASED: &str = "railsight.io/Released";

/// Pool g: g1 and g2 are fast, g3 slow, g4 tainted and g5 busy. Pools h and k: all are fast,
/// but for k0, which has no figures yet.
pub(super) fn set_up(site: &Site) {
    let mut samples = Vec::new();
    for (pool, size) in [("g", 5), ("h", 5), ("k", 4)] {
        let name = |number| format!("{pool}{number}");
        site.kube.create((1..=size).map(|number| {
            let mut node = node(&name(number), 8);
            node["metadata"]["labels"]["pool"] = pool.into();
            if name(number) == "g4" {
                node["spec"]["taints"] = json!([{"key": "theirs", "effect": "NoSchedule"}]);
            }
            node
        }));
        for (a, b) in (1..=size).flat_map(|a| (a + 1..=size).map(move |b| (name(a), name(b)))) {
            let busbw = match (&*a, &*b) {
                ("g3", _) | (_, "g3") => 20.0,
                ("g1", "g2") => 50.0,
                _ => 100.0,
            };
            samples.push(sample(&a, &b, busbw, Value::Null));
        }
    }
    site.cluster.add(samples.into());
    let mut spare = node("k0", 8);
    spare["metadata"]["labels"]["pool"] = "k".into();
    site.kube.create([spare]);
    site.kube.create([ungated_pod("busy", "g5", 1)]);
    site.wait_until("pods -l app=busy", bound_to, json!({"busy": "g5"}));
}

fn template(app: &str, pool: &str, gpus: u32, annotations: &[(&str, &str)]) -> Value {
    let annotations =
        annotations.iter().map(|&(key, value)| (format!("railsight.io/{key}"), value));
    json!({
        "metadata": {"labels": {"app": app}, "annotations": Value::from_iter(annotations)},
        "spec": {
            "schedulingGates": [{"name": "railsight.io/bandwidth"}],
            "nodeSelector": {"pool": pool},
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": gpus}}}],
        },
    })
}

fn pod(name: &str, mut template: Value) -> Value {
    (template["apiVersion"], template["kind"]) = ("v1".into(), "Pod".into());
    template["metadata"]["name"] = name.into();
    template
}

pub(super) fn ungated_pod(name: &str, node: &str, gpus: u32) -> Value {
    let mut pod = pod(name, template(name, "", gpus, &[]));
    pod["spec"]["schedulingGates"] = json!([]);
    pod["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": node});
    pod
}

fn job(pods: u32, template: Value) -> Value {
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": template["metadata"]["labels"]["app"]},
        "spec": {"parallelism": pods, "completions": pods, "template": template},
    })
}

pub(super) fn bound_to(pod: &Value) -> Value {
    pod["spec"]["nodeName"].clone()
}

fn values(object: &Value) -> Vec<String> {
    let mut values: Vec<_> =
        object.as_object().unwrap().values().map(|it| text(it).to_owned()).collect();
    values.sort();
    values
}

/// The Nodes of the app's Pods, once so many are bound.
#[track_caller]
fn wait_until_bound(site: &Site, app: &str, pods: usize) -> Vec<String> {
    let look = || values(&site.each(&format!("pods -l app={app}"), bound_to));
    wait_for(app, look, |nodes| nodes.len() == pods && nodes.iter().all(|node| !node.is_empty()))
}

/// Until so many of the app's Pods are gated, and say all of `phrases`.
#[track_caller]
fn wait_until_held(site: &Site, app: &str, pods: usize, phrases: &[&str]) {
    let why = |pod: &Value| {
        let said = condition(pod, RELEASED);
        let why = format!("{}: {}", text(&said["reason"]), text(&said["message"]));
        if pod["spec"]["schedulingGates"].is_array() { why.into() } else { Value::Null }
    };
    let look = || values(&site.each(&format!("pods -l app={app}"), why));
    let says_it = |why: &&String| phrases.iter().all(|phrase| why.contains(phrase));
    wait_for(&format!("{phrases:?}"), look, |seen| seen.iter().filter(says_it).count() == pods);
}

pub(super) fn pods_wait_and_say_why_until_a_set_passes(site: &Site) {
    let mut train =
        template("train", "g", 8, &[("min-busbw", "80GB/s"), ("message-size", "16MiB")]);
    let terms = json!([{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]);
    train["spec"]["affinity"]["nodeAffinity"] =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    let half = template("half", "g", 0, &[("group", "half"), ("group-size", "2")]);
    let mut queued = template("queued", "g", 0, &[]);
    queued["spec"]["schedulingGates"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "example.com/queue"}));
    site.kube.create([
        job(2, train),
        job(4, template("large", "g", 8, &[])),
        pod("typo", template("typo", "g", 8, &[("min-busbw", "fast")])),
        pod("half-a", half.clone()),
        pod("queued", queued),
    ]);
    wait_until_held(site, "train", 2, &["NoSetPasses", "of 3 candidates", "below the floor of 80"]);
    let few = [
        "TooFewNodes",
        "3 are free",
        "1 with the taint theirs",
        "1 with too little free nvidia.com/gpu",
    ];
    wait_until_held(site, "large", 4, &few);
    wait_until_held(site, "typo", 1, &["InvalidAnnotation", "min-busbw: `fast`"]);
    wait_until_held(site, "half", 1, &["Incomplete: only 1 of its 2 Pods"]);
    wait_until_held(site, "queued", 1, &["OtherGate", "example.com/queue"]);
    assert_mentions(&site.wait_for_event("typo", "InvalidAnnotation"), &["`fast`"]);

    let explain = |job: &str| {
        let mut command = site.cluster.script(&format!("exec $R explain --json --job {job}"));
        run(command.env("KUBECONFIG", site.kube.kubeconfig()))
    };
    assert_could_not_run(&explain("train"), &["no Pod of default/train has a Node yet"]);
    assert_could_not_run(&explain("railsight/train"), &["no Pods of railsight/train"]);

    site.cluster.add(json!([sample("g1", "g2", 90.0, Value::Null)]));
    site.kube.create([pod("half-b", half)]);
    assert_eq!(wait_until_bound(site, "train", 2), ["g1", "g2"]);
    assert_eq!(BTreeSet::from_iter(wait_until_bound(site, "half", 2)).len(), 2);
    // As Kueue leaves them: each with a selector of its own.
    site.kube.create(["g5", "g2"].map(|node| {
        let mut pinned = template("pinned", "g", 0, &[("group", "pinned"), ("group-size", "2")]);
        pinned["spec"]["nodeSelector"]["kubernetes.io/hostname"] = node.into();
        pod(&format!("pinned-{node}"), pinned)
    }));
    assert_eq!(wait_until_bound(site, "pinned", 2), ["g2", "g5"]);
    let released = |pod: &Value| condition(pod, RELEASED)["status"].clone();
    wait_for(
        "the condition",
        || values(&site.each("pods -l app=train", released)),
        |seen| seen == &["True"; 2],
    );
    assert_eq!(explain("default/train").json()["nodes"], json!(["g1", "g2"]));
}

pub(super) fn two_gangs_never_get_the_same_gpus(site: &Site) {
    // No scheduler has this name, so these are released and never bound.
    let mut unbound = template("unbound", "h", 8, &[]);
    unbound["spec"]["schedulerName"] = "nobody".into();
    let packed = template("packed", "h", 4, &[("pods-per-node", "2")]);
    site.kube.create([job(2, unbound), job(4, packed)]);
    let packed = wait_until_bound(site, "packed", 4);
    let given = |pod: &Value| pod["metadata"]["annotations"]["railsight.io/node"].clone();
    let look = || values(&site.each("pods -l app=unbound", given));
    let unbound = wait_for("a release", look, |nodes| nodes.len() == 2 && !nodes[0].is_empty());
    assert_eq!(
        packed.iter().chain(&unbound).collect::<BTreeSet<_>>().len(),
        4,
        "{packed:?} {unbound:?}"
    );

    site.kube.create([job(2, template("late", "h", 8, &[]))]);
    wait_until_held(site, "late", 2, &["it needs 2 Nodes, and 1 is free"]);
    site.kube.sh("kubectl delete job unbound --wait=false");
    assert!(wait_until_bound(site, "late", 2).iter().all(|node| !packed.contains(node)));
}

/// One of a group of two, as if we had released it.
fn released_fellow(group: &str) -> Value {
    let name = format!("{group}-released");
    let annotations = [("group", group), ("group-size", "2"), ("node", "g1")];
    let mut fellow = pod(&name, template(&name, "g", 0, &annotations));
    fellow["spec"]["schedulingGates"] = json!([]);
    fellow
}

pub(super) fn a_pod_is_retried_after_its_fellows_have_succeeded(site: &Site) {
    site.kube.create([released_fellow("retried")]);
    wait_until_bound(site, "retried-released", 1);
    site.kube.sh(r#"kubectl patch pod retried-released --subresource status -p '{"status": {"phase": "Succeeded"}}'"#);
    let retried = template("retried", "h", 0, &[("group", "retried"), ("group-size", "2")]);
    site.kube.create([pod("retried", retried)]);
    wait_until_bound(site, "retried", 1);
}

/// Needs the policy of `cut_a_release_short`.
pub(super) fn a_promise_holds_a_node_and_a_refused_release_does_not(site: &Site) {
    let on_g3 = |name: &str, annotations: &[(&str, &str)]| {
        let mut pod = pod(name, template(name, "g", 8, annotations));
        pod["spec"]["nodeSelector"]["kubernetes.io/hostname"] = "g3".into();
        pod
    };
    let mut promised =
        on_g3("promised", &[("group", "promised"), ("group-size", "2"), ("node", "g3")]);
    promised["spec"]["schedulingGates"] =
        json!([{"name": "railsight.io/bandwidth"}, {"name": "example.com/queue"}]);
    site.kube.create([released_fellow("promised"), promised]);
    wait_until_held(site, "promised", 1, &["OtherGate"]);
    site.kube.create(["barred", "next"].map(|name| on_g3(name, &[("min-busbw", "1GB/s")])));
    wait_until_held(site, "next", 1, &["TooFewNodes", "0 are free"]);

    site.kube.sh("kubectl delete pod promised");
    site.wait_for_event("barred", "ReleaseRefused");
    assert_eq!(wait_until_bound(site, "next", 1), ["g3"]);
}

fn trio(name: &str) -> Value {
    let annotations = [("group", "trio"), ("group-size", "3"), ("min-busbw", "80GB/s")];
    pod(name, template("trio", "k", 8, &annotations))
}

/// The API server refuses to let `barred` or `trio-2` go, until it has the label `free`.
pub(super) fn cut_a_release_short(site: &Site) {
    let admission = |kind: &str, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "stuck"}, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]});
    let allowed = "!(object.metadata.name in ['barred', 'trio-2']) || has(object.spec.schedulingGates) || 'free' in object.metadata.labels";
    site.kube.create([
        admission(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": allowed}]}),
        ),
        admission("ValidatingAdmissionPolicyBinding", json!({"policyName": "stuck", "validationActions": ["Deny"]})),
    ]);
    let attempt = || site.kube.run("kubectl run trio-2 --image a --dry-run=server").stderr;
    wait_for("the policy", attempt, |refusal| refusal.contains("stuck"));
    site.kube.create(["trio-1", "trio-2", "trio-3"].map(trio));
    wait_until_held(site, "trio", 2, &["ReleaseRefused", "stuck"]);
}

pub(super) fn the_next_leader_finishes_the_release(site: &Site) {
    let given = |pod: &Value| pod["metadata"]["annotations"]["railsight.io/node"].clone();
    let planned = site.each("pods -l app=trio", given);
    site.kube.create([job(3, template("rival", "k", 8, &[]))]);
    wait_until_held(site, "rival", 3, &["it needs 3 Nodes, and 2 are free"]);
    site.kube.sh("kubectl label pod trio-2 free=yes");
    site.wait_until("pods -l app=trio", bound_to, planned.clone());

    // A Pod that takes the place of another gets a Node that passes with the rest. k0 sorts first
    // and is fast with the other free Node, but not with them.
    let (held, pool) = (values(&planned), ["k0", "k1", "k2", "k3", "k4"]);
    let is_held = |node: &str| held.iter().any(|it| it == node);
    let pairs = (0..5).flat_map(|a| (a + 1..5).map(move |b| (pool[a], pool[b])));
    let busbw = |a: &str, b: &str| if a == "k0" && is_held(b) { 20.0 } else { 100.0 };
    site.cluster.add(pairs.map(|(a, b)| sample(a, b, busbw(a, b), Value::Null)).collect());
    let lost = text(&planned["trio-3"]);
    site.kube.sh(&format!("kubectl cordon {lost}; kubectl delete pod trio-3"));
    // Its copied Node is not trusted, and the figures are fresh only by the age of its fellows.
    let mut replacement = trio("trio-4");
    replacement["metadata"]["annotations"]["railsight.io/node"] = "k0".into();
    replacement["metadata"]["annotations"]["railsight.io/max-age"] = "1ms".into();
    site.kube.create([replacement]);
    let nodes = wait_until_bound(site, "trio", 3);
    assert!(
        BTreeSet::from_iter(&nodes).len() == 3
            && nodes.iter().all(|node| node != lost && node != "k0"),
        "{nodes:?}"
    );
}

pub(super) fn nothing_is_released_without_the_server(site: &Site) {
    site.kube.create([pod("blind", template("blind", "g", 0, &[]))]);
    wait_until_held(site, "blind", 1, &["ServerUnreachable"]);
}

//! Holds gated Pods until a set of Nodes passes, and releases them onto it.
//!
//! A release takes one write for each Pod, and may be cut off between any two. So each Pod first
//! gets its Node as an annotation, which binds nobody, and only then is the first let go. Whoever
//! finds a gang half released can finish it by those annotations.

mod choose;
mod fit;
mod gang;
mod matching;

use std::collections::BTreeSet;

use jiff::Timestamp;
use railsight_api::Client;
use railsight_model::text;
use serde_json::{Value, json};

use self::choose::{Chooser, Plan};
use self::fit::{Ledger, requests};
use self::gang::{Bond, Gang, gangs, is_gated};
use crate::Settings;
use crate::cluster::{Change, Cluster, Notice, clip};
use crate::error::Error;
use crate::mirror::{Mirror, Objects};
use crate::objects::{Condition, Expression, JobSpec, NodeSpec, Pod, PodSpec, Term, time};

pub(crate) const PREFIX: &str = "railsight.io/";
pub(crate) const GROUP: &str = "railsight.io/group";
const GATE: &str = "railsight.io/bandwidth";
/// The annotation that holds a Pod's Node.
const NODE: &str = "railsight.io/node";
const CONDITION: &str = "railsight.io/Released";
const SERVER_AWAY: &str = "ServerUnreachable";

/// Why a gang is not released.
#[derive(Clone)]
struct Wait {
    reason: &'static str,
    message: String,
}

pub(crate) struct Gate<'a> {
    pub cluster: &'a Cluster,
    pub server: &'a Client,
    pub settings: &'a Settings,
    pub pods: &'a Mirror<'a, PodSpec>,
    pub nodes: &'a Mirror<'a, NodeSpec>,
}

impl Gate<'_> {
    pub(crate) async fn round(&self) -> Result<(), Error> {
        let Some((pods, nodes)) = self.pods.snapshot().zip(self.nodes.snapshot()) else {
            return Ok(());
        };
        let pods = || pods.values().map(|pod| &**pod);
        let mut outcomes = Vec::new();
        if pods().any(is_gated) {
            let (taken, mut waits) = (Ledger::new(pods()), Vec::<(Gang, Wait)>::new());
            let gangs = gangs(pods());
            // What each gang holds beyond `taken`, which no other may have.
            let mut claims: Vec<_> = gangs.iter().map(Gang::promises).collect();
            for (index, gang) in gangs.into_iter().enumerate() {
                let mut ledger = taken.clone();
                for (pod, node) in claims[..index].iter().chain(&claims[index + 1..]).flatten() {
                    ledger.claim(node, &requests(&pod.spec));
                }
                // One time-out is enough for a round.
                let away = waits.iter().map(|it| &it.1).find(|wait| wait.reason == SERVER_AWAY);
                let decision = match away.filter(|_| !gang.is_begun()) {
                    Some(wait) => Err(wait.clone()),
                    None => self.decide(&gang, &nodes, &ledger).await,
                };
                match decision {
                    // The next round will plan again.
                    Ok(plan) if !self.still_fits(&plan) => {}
                    Ok(plan) => {
                        let mut is_begun = false;
                        let released = self.release(&plan, &mut is_begun).await;
                        // A gang that is refused for ever must not starve the others.
                        if is_begun {
                            claims[index] = plan;
                        }
                        if let Err(error @ Error::Refused { .. }) = &released
                            && !error.is_overtaken()
                        {
                            let message = error.to_string();
                            waits.push((gang, Wait { reason: "ReleaseRefused", message }));
                        }
                        note(&mut outcomes, released)?;
                    }
                    Err(wait) => waits.push((gang, wait)),
                }
            }
            for (gang, wait) in &waits {
                note(&mut outcomes, self.say_why(gang, wait).await)?;
            }
        }
        for pod in pods().filter(|pod| !is_gated(pod) && said(pod).is_some()) {
            let change = condition("True", "Released", "the gate no longer holds it", None);
            let action = format!("mark {pod} as released");
            note(&mut outcomes, self.pods.patch(&action, pod, change).await.map(drop))?;
        }
        outcomes.into_iter().next().map_or(Ok(()), Err)
    }

    async fn decide<'p>(
        &self,
        gang: &Gang<'p>,
        nodes: &Objects<NodeSpec>,
        ledger: &Ledger,
    ) -> Result<Plan<'p>, Wait> {
        let wish = gang.wish()?;
        let incomplete = |message| Wait { reason: "Incomplete", message };
        let size = match (wish.size, gang.bond) {
            (Some(size), _) => size,
            (None, Bond::Job { name, uid }) if !gang.is_begun() => {
                let job = self.cluster.get::<JobSpec>(Some(gang.namespace), name).await;
                let job = job.map_err(|error| incomplete(error.to_string()))?;
                let job = job.filter(|job| job.metadata.uid.as_deref() == Some(uid));
                gang::size_of(&job.ok_or_else(|| incomplete(format!("its Job {name} is gone")))?)
            }
            _ => 1,
        };
        let succeeded = match gang.bond {
            Bond::Group(group) if gang.is_short_of(size) => {
                let pods = self.cluster.succeeded_pods(gang.namespace).await;
                let pods = pods.map_err(|error| incomplete(error.to_string()))?;
                let released = pods.iter().filter(|pod| pod.annotation(NODE).is_some());
                released.filter(|pod| pod.annotation(GROUP) == Some(group)).count()
            }
            _ => 0,
        };
        gang.check_whole(size, succeeded)?;
        let age = gang.age(Timestamp::now());
        let leaf_label = self.settings.topology_labels.first().map(String::as_str);
        let chooser = Chooser { server: self.server, nodes, wish: &wish, leaf_label, age };
        if gang.is_begun() {
            chooser.join(gang, ledger).await
        } else {
            chooser.place(gang, ledger).await
        }
    }

    /// A round's view is as old as all its requests to the server, and a release is for good.
    fn still_fits(&self, plan: &Plan<'_>) -> bool {
        self.pods.snapshot().zip(self.nodes.snapshot()).is_some_and(|(pods, nodes)| {
            Ledger::new(pods.values().map(|pod| &**pod)).admits(plan, &nodes)
        })
    }

    /// Sets `is_begun` once a Pod is let go. A write without an answer ends the round anyway.
    async fn release(&self, plan: &Plan<'_>, is_begun: &mut bool) -> Result<(), Error> {
        let mut assigned = Vec::new();
        for (index, &(pod, ref node)) in plan.iter().enumerate() {
            // The first gets its annotation as it is released.
            assigned.push(if index == 0 || pod.annotation(NODE) == Some(node) {
                pod.clone()
            } else {
                let change =
                    Change::IfUnchanged(json!({"metadata": {"annotations": {NODE: node}}}));
                self.pods.patch(&format!("assign {pod} to {node}"), pod, change).await?
            });
        }
        for (pod, (_, node)) in assigned.iter().zip(plan) {
            let change = Change::IfUnchanged(pinned(pod, node));
            self.pods.patch(&format!("release {pod} onto {node}"), pod, change).await?;
            *is_begun = true;
        }
        if self.cluster.is_dry_run() {
            return Ok(());
        }
        let set = text::list(plan.iter().map(|(_, node)| node).collect::<BTreeSet<_>>());
        tracing::info!("released {} onto {set}", text::list(&assigned));
        for (pod, node) in plan {
            let message =
                format!("released onto {node}, which passes the gate with the job's other Nodes");
            let (about, reason) = (pod.reference(), "Released".into());
            let notice = Notice { name: None, about, is_warning: false, reason, message };
            if let Err(error) = self.cluster.tell(notice).await {
                tracing::warn!("{error}");
                break;
            }
        }
        Ok(())
    }

    async fn say_why(&self, gang: &Gang<'_>, Wait { reason, message }: &Wait) -> Result<(), Error> {
        let (message, now) = (clip(message), Timestamp::now());
        // Messages hold counts and ages. The more Pods there are to write, the less often.
        let rounds = 6 + u32::try_from(gang.waiting.len() / 4).unwrap_or(u32::MAX - 6);
        let is_recent =
            |at| now.duration_since(at).unsigned_abs() < self.settings.interval.0 * rounds;
        for &pod in &gang.waiting {
            let old = said(pod);
            let same_reason = old.filter(|old| old.reason == *reason);
            if same_reason.is_some_and(|old| {
                old.message == message || old.last_probe_time.is_some_and(is_recent)
            }) {
                continue;
            }
            let since = old.and_then(|old| old.last_transition_time);
            let change = condition("False", reason, &message, since);
            self.pods.patch(&format!("hold {pod} as {reason}"), pod, change).await?;
            if same_reason.is_none() {
                let (about, is_warning) =
                    (pod.reference(), !["Incomplete", "OtherGate"].contains(reason));
                let (reason, message) = (reason.to_string(), message.clone());
                self.cluster
                    .tell(Notice { name: None, about, is_warning, reason, message })
                    .await?;
            }
        }
        Ok(())
    }
}

/// One gang's trouble must not hold up the others. But after a write whose fate is unknown, we no
/// longer know what is free.
fn note(outcomes: &mut Vec<Error>, outcome: Result<(), Error>) -> Result<(), Error> {
    match outcome {
        Err(error) if error.is_overtaken() => tracing::debug!("{error}"),
        Err(error @ Error::Refused { .. }) => outcomes.push(error),
        other => other?,
    }
    Ok(())
}

/// What we last said of why it waits.
fn said(pod: &Pod) -> Option<&Condition> {
    Condition::among(&pod.status.conditions, CONDITION).filter(|it| it.status == "False")
}

fn condition(status: &str, reason: &str, message: &str, since: Option<Timestamp>) -> Change {
    let now = Timestamp::now();
    Change::Condition(json!({
        "type": CONDITION, "status": status, "reason": reason, "message": message,
        "lastProbeTime": time(now), "lastTransitionTime": time(since.unwrap_or(now)),
    }))
}

/// A gated Pod's affinity may only be narrowed: each of its terms gets the Node's name. That is
/// surer than the `hostname` label, which need not be the name, nor unique.
fn pinned(pod: &Pod, node: &str) -> Value {
    let name = Expression {
        key: "metadata.name".into(),
        operator: "In".into(),
        values: vec![node.into()],
    };
    let mut terms = pod.spec.affinity.node_affinity.required.node_selector_terms.clone();
    for term in terms.iter_mut().filter(|term| !term.is_empty()) {
        term.match_fields.push(name.clone());
    }
    if terms.is_empty() {
        terms.push(Term { match_fields: vec![name], ..Term::default() });
    }
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    json!({
        "metadata": {"annotations": {NODE: node}},
        "spec": {"schedulingGates": null, "affinity": {"nodeAffinity": required}},
    })
}

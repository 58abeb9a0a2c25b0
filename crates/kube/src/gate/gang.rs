//! The Pods that are released together, and what they ask for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{ByteSize, Requirement, text};

use super::choose::Plan;
use super::{GATE, GROUP, NODE, PREFIX, Wait};
use crate::objects::{JobSpec, Object, Pod};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bond<'a> {
    Group(&'a str),
    Job { name: &'a str, uid: &'a str },
    Alone(&'a str),
}

pub(super) struct Gang<'a> {
    pub namespace: &'a str,
    pub bond: Bond<'a>,
    /// Those with our gate, in the order of their names. Never empty.
    pub waiting: Vec<&'a Pod>,
    /// Those that were released, or never had it.
    pub others: Vec<&'a Pod>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Wish {
    pub require: Requirement,
    pub size: Option<usize>,
    pub pods_per_node: usize,
}

pub(super) fn is_gated(pod: &Pod) -> bool {
    pod.spec.scheduling_gates.iter().any(|gate| gate.name == GATE)
}

/// Those with a waiting Pod, in the order in which they choose: a release that was begun, then by
/// priority, then by age.
pub(super) fn gangs<'a>(pods: impl Iterator<Item = &'a Pod>) -> Vec<Gang<'a>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for pod in pods.filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        members.entry((pod.namespace().unwrap_or_default(), bond(pod))).or_default().push(pod);
    }
    let gang = |((namespace, bond), pods): (_, Vec<&'a Pod>)| {
        let (mut waiting, others): (Vec<_>, _) = pods.into_iter().partition(|pod| is_gated(pod));
        waiting.sort_by_cached_key(|pod| text::natural_key(pod.name()));
        (!waiting.is_empty()).then_some(Gang { namespace, bond, waiting, others })
    };
    let mut gangs: Vec<_> = members.into_iter().filter_map(gang).collect();
    gangs.sort_by_cached_key(|gang| {
        let born = gang.waiting.iter().map(|pod| pod.metadata.creation_timestamp.clone()).min();
        (!gang.is_begun(), Reverse(gang.waiting[0].spec.priority), born)
    });
    gangs
}

fn bond(pod: &Pod) -> Bond<'_> {
    let mut owners = pod.metadata.owner_references.iter().flatten();
    let job = owners.find(|owner| owner.kind == "Job" && owner.api_version == "batch/v1");
    match (pod.annotation(GROUP), job) {
        (Some(group), _) => Bond::Group(group),
        (None, Some(job)) => Bond::Job { name: &job.name, uid: &job.uid },
        (None, None) => Bond::Alone(pod.name()),
    }
}

impl<'a> Gang<'a> {
    /// The Node of each Pod that we have released.
    pub(super) fn nodes_held(&self) -> impl Iterator<Item = &'a str> {
        self.others.iter().filter_map(|pod| pod.annotation(NODE))
    }

    pub(super) fn is_begun(&self) -> bool {
        self.nodes_held().next().is_some()
    }

    /// The rest of a release that was begun.
    pub(super) fn promises(&self) -> Plan<'a> {
        if !self.is_begun() {
            return Plan::new();
        }
        self.waiting.iter().filter_map(|&pod| Some((pod, pod.annotation(NODE)?.into()))).collect()
    }

    /// Of the oldest Pod that we have released.
    pub(super) fn age(&self, now: Timestamp) -> Duration {
        let released = self.others.iter().filter(|pod| pod.annotation(NODE).is_some());
        let born =
            released.filter_map(|pod| Some(pod.metadata.creation_timestamp.as_ref()?.0)).min();
        born.and_then(|born| Duration::try_from(now.duration_since(born)).ok()).unwrap_or_default()
    }

    /// Whether it has never had `size` Pods, as far as its unfinished ones show.
    pub(super) fn is_short_of(&self, size: usize) -> bool {
        // A Pod is given its Node only once the gang is whole. The first may have ended since.
        let was_whole =
            self.is_begun() || self.waiting.iter().any(|it| it.annotation(NODE).is_some());
        self.waiting.len() + self.others.len() < size && !was_whole
    }

    pub(super) fn wish(&self) -> Result<Wish, Wait> {
        let invalid = |message| Wait { reason: "InvalidAnnotation", message };
        let (first, wish) = (self.waiting[0], wish(self.waiting[0]).map_err(invalid)?);
        for other in &self.waiting[1..] {
            if self::wish(other).map_err(invalid)? != wish {
                return Err(invalid(format!(
                    "{first} and {other} differ in their {PREFIX} annotations"
                )));
            }
        }
        Ok(wish)
    }

    /// Whether its Pods are all there, and nothing but us holds them.
    pub(super) fn check_whole(&self, size: usize, succeeded: usize) -> Result<(), Wait> {
        if self.is_short_of(size.saturating_sub(succeeded)) {
            let present = self.waiting.len() + self.others.len() + succeeded;
            let message = format!("only {present} of its {size} Pods exist");
            return Err(Wait { reason: "Incomplete", message });
        }
        // Whoever holds another gate may still narrow the choice of Nodes, as Kueue does.
        let mut gates = self.waiting.iter().flat_map(|pod| &pod.spec.scheduling_gates);
        match gates.find(|gate| gate.name != GATE) {
            Some(gate) => {
                let message = format!("the scheduling gate {} must go first", gate.name);
                Err(Wait { reason: "OtherGate", message })
            }
            None => Ok(()),
        }
    }
}

/// How many Pods the Job is sure to keep at once, from now on.
pub(super) fn size_of(job: &Object<JobSpec>) -> usize {
    let has_given_up_some = job.status.failed_indexes.as_ref().is_some_and(|it| !it.is_empty());
    match job.spec.completions {
        _ if has_given_up_some => 1,
        Some(all) => job.spec.parallelism.min(all.saturating_sub(job.status.succeeded)),
        None if job.status.succeeded > 0 => 1,
        None => job.spec.parallelism,
    }
}

/// An unknown key is refused, or a misspelt floor would be no floor.
fn wish(pod: &Pod) -> Result<Wish, String> {
    fn parse<T: FromStr<Err: Display>>(key: &str, value: &str) -> Result<T, String> {
        value.parse().map_err(|error| format!("{key}: {error}"))
    }
    let count = |key, value: &str| {
        let bad = |_| format!("{key}: `{}` is not a number from 1 up", text::excerpt(value));
        value.parse().map(NonZeroUsize::get).map_err(bad)
    };
    let (mut require, mut size, mut pods_per_node) = (Requirement::default(), None, 1);
    for (key, value) in pod.metadata.annotations.iter().flatten() {
        match key.strip_prefix(PREFIX) {
            None | Some("group" | "node") => {}
            Some("group-size") => size = Some(count(key, value)?),
            Some("pods-per-node") => pods_per_node = count(key, value)?,
            Some("min-busbw") => require.min_busbw_gb_per_s = Some(parse(key, value)?),
            Some("min-direct-ratio") => match parse::<f64>(key, value)? {
                ratio if ratio.is_finite() => require.min_direct_ratio = Some(ratio),
                _ => return Err(format!("{key}: give a number, such as 4")),
            },
            Some("max-age") => require.max_age = Some(parse(key, value)?),
            Some("collective") => require.collective = parse(key, value)?,
            Some("message-size") => require.size_bytes = Some(parse::<ByteSize>(key, value)?.0),
            Some("ranks") => require.ranks = Some(parse(key, value)?),
            Some("rail") => require.rail = Some(parse(key, value)?),
            Some(_) => {
                return Err(format!(
                    "{key} is unknown. The gate takes min-busbw, min-direct-ratio, max-age, collective, message-size, ranks, rail, group, group-size and pods-per-node"
                ));
            }
        }
    }
    if size.is_none() && pod.annotation(GROUP).is_some() {
        return Err(format!("{GROUP} needs {GROUP}-size, the number of its Pods"));
    }
    Ok(Wish { require, size, pods_per_node })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_bad_annotation_is_named() {
        for (key, value) in [
            ("railsight.io/min-busbw", "fast"),
            ("railsight.io/min-bandwidth", "40GB/s"),
            ("railsight.io/min-direct-ratio", "NaN"),
            ("railsight.io/size", "16MiB"),
            ("railsight.io/pods-per-node", "0"),
            ("railsight.io/group", "without-a-size"),
        ] {
            let pod = from_value(json!({"metadata": {"annotations": {key: value}}})).unwrap();
            assert!(wish(&pod).unwrap_err().starts_with(key), "{key}");
        }
    }

    #[test]
    fn the_last_wave_of_a_job_waits_only_for_what_is_left() {
        let size = |completions: Option<u32>, status| {
            let spec = json!({"parallelism": 4, "completions": completions});
            size_of(&from_value(json!({"spec": spec, "status": status})).unwrap())
        };
        assert_eq!(size(Some(6), json!({})), 4);
        assert_eq!(size(Some(6), json!({"succeeded": 4})), 2);
        assert_eq!(size(Some(4), json!({"failedIndexes": "2"})), 1);
        assert_eq!(size(None, json!({})), 4);
    }
}

//! New sweeps of a subnet, and faults that come and go: errors on a cable, and links that flap.

use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{FindingKind, LinkState, Period, RetestState, Subject, text};

use super::{Court, Ruling, waiting};
use crate::ib::watch::{Conduct, Watch, is_a_rate};
use crate::{Entry, Topic};

/// A fault that comes and goes must stay away for this many of its usual gaps.
const GAPS: u32 = 3;
/// And a link must stay up for at least this long.
const LEAST_UPTIME: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(super) struct Sweeps {
    /// The first to end after the request. It may have begun before, so only the next counts.
    first_at: Option<Timestamp>,
    /// What the cable had counted until then.
    before: Option<Conduct>,
}

impl Sweeps {
    pub(super) fn rule(&mut self, entry: &Entry, since: Timestamp, court: &Court) -> Ruling {
        let Topic::InSubnet(id, key) = &entry.topic else { return waiting(String::new()) };
        let Some(watch) = (court.watch)(*id) else {
            return (RetestState::Unknown, format!("{id} is no longer watched"));
        };
        let (diagnosis, swept_at) = (&entry.finding.diagnosis, watch.record.swept_at);
        if self.first_at.is_none() && swept_at > since {
            self.first_at = Some(swept_at);
            self.before = watch.conduct(&diagnosis.subject, Timestamp::MIN, court.setting);
        }
        let Some(first_at) = self.first_at.filter(|&first_at| first_at < swept_at) else {
            return waiting(format!("waiting for two new sweeps of {id}"));
        };
        match watch.suspects.get(key).map(|suspect| &suspect.diagnosis) {
            Some(found) if !is_a_rate(found.kind) => (RetestState::Faulty, found.summary.clone()),
            _ if is_a_rate(diagnosis.kind) => self.rule_on_rates(entry, watch, first_at, court),
            _ => (RetestState::Repaired, format!("a new sweep of {id} does not show it")),
        }
    }

    fn rule_on_rates(
        &self,
        entry: &Entry,
        watch: &Watch,
        since: Timestamp,
        court: &Court,
    ) -> Ruling {
        let diagnosis = &entry.finding.diagnosis;
        let Some(now) = watch.conduct(&diagnosis.subject, since, court.setting) else {
            return waiting("waiting for a sweep that reads the cable's counters".into());
        };
        let watched = Period::between(since, watch.record.swept_at);
        if let Some(excess) = now.excess {
            return (RetestState::Faulty, format!("{excess} in {watched} of new sweeps"));
        }
        if !now.drops.is_empty() {
            let times = text::count(now.drops.len(), "time");
            return (RetestState::Faulty, format!("the link went down {times} in {watched}"));
        }
        let before = self.before.clone().unwrap_or_default();
        let needed = match (diagnosis.kind, before.error_gap) {
            (FindingKind::LinkFlapping, _) => uptime_needed(&before.drops),
            // A few errors may be the start of a trickle.
            (_, Some(gap)) if now.errors > 0 => gap * GAPS * GAPS,
            (_, Some(gap)) => gap * GAPS,
            (_, None) => LEAST_UPTIME,
        };
        let errors = text::count(now.errors as usize, "new error");
        if watched.0 < needed {
            return waiting(format!(
                "{watched} of {} watched, {errors}",
                Period::roughly(needed.as_secs())
            ));
        }
        (RetestState::Repaired, format!("{errors} and no loss of link in {watched} of sweeps"))
    }
}

pub(super) fn rule_on_flaps(entry: &Entry, since: Timestamp, court: &Court) -> Ruling {
    let world = court.world;
    let Subject::Nic(port) = &entry.finding.diagnosis.subject else {
        return waiting(String::new());
    };
    let Some(host) = world.hosts.get(&port.node).filter(|host| host.last_seen > since) else {
        return waiting(format!("waiting for {}'s agent to report", port.node));
    };
    let downs = host.history.link_downs(&port.nic);
    // The agent may tell only now of a loss of link from just before.
    let (before, after) = downs.split_at(downs.partition_point(|&at| at <= since + world.cadence));
    let watched = Period::between(since, host.last_seen);
    if !after.is_empty() {
        let times = text::count(after.len(), "time");
        return (RetestState::Faulty, format!("{port} went down {times} in {watched}"));
    }
    let window = entry.finding.opened_at - world.thresholds.flap_window;
    let needed = uptime_needed(&before[before.partition_point(|&at| at < window)..]);
    let nic = world.fabric.nic(&port.id());
    if watched.0 < needed {
        waiting(format!(
            "{watched} of {} without a loss of link",
            Period::roughly(needed.as_secs())
        ))
    } else if nic.is_some_and(|nic| nic.state == LinkState::Up) {
        (RetestState::Repaired, format!("{port} has stayed up for {watched}"))
    } else {
        (RetestState::Faulty, format!("{port} has stayed down for {watched}"))
    }
}

fn uptime_needed(downs: &[Timestamp]) -> Duration {
    let [first, .., last] = downs else { return LEAST_UPTIME };
    let gap = last.duration_since(*first).unsigned_abs() / (downs.len() as u32 - 1);
    LEAST_UPTIME.max(gap * GAPS)
}

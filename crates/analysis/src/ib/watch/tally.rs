//! What each port has counted lately, whichever agent did the reading.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::ib::{Counter, CounterSweep, Counters, PortId, Topology};
use railsight_model::text::count;
use railsight_model::{Diagnosis, FindingKind, Period, Severity};
use rustc_hash::FxHashMap;

use super::cables::{Cable, Change, Socket, socket};
use super::{Conduct, Setting};
use crate::ib::counters::{self, BITS_PER_WORD, Limit, Rise};
use crate::ib::wording::evidence;

/// A counter's rise between two sweeps.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    from: Timestamp,
    to: Timestamp,
    by: u64,
}

impl Step {
    fn rise(self) -> Rise {
        Rise { by: self.by, seconds: self.to.duration_since(self.from).as_secs_f64() }
    }
}

/// A port that waits for credits, and what it sends meanwhile.
pub(super) struct Wait {
    pub port: PortId,
    pub ticks_per_s: f64,
    pub gbit_per_s: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tally {
    /// The latest of each port that has a link, even if it missed the last sweep.
    readings: FxHashMap<Socket, (Timestamp, Counters)>,
    /// Those within the error window, oldest first. Of waits and data there is only the latest.
    steps: FxHashMap<(Socket, Counter), Vec<Step>>,
    /// When each cable went down, by its first end.
    drops: FxHashMap<Socket, (Cable, Vec<Timestamp>)>,
}

impl Tally {
    /// With the cables that went down and came back unseen.
    pub(super) fn advance(
        &self,
        topology: &Topology,
        sweep: &CounterSweep,
        changes: &[(Cable, Change)],
        Setting { rules, thresholds, now }: Setting,
    ) -> (Self, Vec<Cable>) {
        let mut next = Self { drops: self.drops.clone(), ..Self::default() };
        for (&key, steps) in self.steps.iter().filter(|((_, counter), _)| is_an_error(*counter)) {
            let recent = steps.iter().filter(|step| now < step.to + rules.error_window);
            let recent: Vec<_> = recent.copied().collect();
            next.steps.extend((!recent.is_empty()).then_some((key, recent)));
        }
        let mut bounced = Vec::new();
        for (near, far) in topology.links() {
            let step = |port, counter| self.step(topology, sweep, port, counter, now);
            let falls = [near, far].map(|end| step(end, Counter::LinkDowned).map_or(0, |s| s.by));
            let falls = falls[0].max(falls[1]);
            if falls > 0
                && let Some(cable) = Cable::at(topology, near)
            {
                next.note_drops(&cable, falls, now);
                bounced.push(cable);
            }
            for port in [near, far] {
                let key = socket(topology, port);
                let reading = sweep.get(&port).map(|&(_, counters)| (now, counters));
                next.readings
                    .extend(reading.or(self.readings.get(&key).copied()).map(|r| (key, r)));
                // A link makes errors as it goes down and trains again.
                let waits = step(port, Counter::TransmitWait).is_some();
                let kept = |&&counter: &&Counter| match counter {
                    Counter::TransmitWait | Counter::TransmitData => waits,
                    _ => is_an_error(counter) && falls == 0,
                };
                for &counter in Counter::ALL.iter().filter(kept) {
                    if let Some(step) = step(port, counter) {
                        next.steps.entry((key, counter)).or_default().push(step);
                    }
                }
            }
        }
        for (cable, _) in changes.iter().filter(|(_, change)| matches!(change, Change::Lost)) {
            // Its switch has restarted, which is not the cable's fault.
            if cable.ends.iter().all(|end| !end.is_switch || topology.find(end.guid).is_some()) {
                next.note_drops(cable, 1, now);
            }
        }
        next.drops.retain(|_, (_, times)| {
            times.retain(|&at| now < at + thresholds.flap_window);
            !times.is_empty()
        });
        (next, bounced)
    }

    /// None if it has not risen. A fall is a reset.
    fn step(
        &self,
        topology: &Topology,
        sweep: &CounterSweep,
        port: PortId,
        counter: Counter,
        now: Timestamp,
    ) -> Option<Step> {
        let is = sweep.get(&port)?.1.get(counter).filter(|&total| total > 0)?;
        let &(from, before) = self.readings.get(&socket(topology, port))?;
        let by = is.checked_sub(before.get(counter)?)?;
        (by > 0 && from < now).then_some(Step { from, to: now, by })
    }

    fn note_drops(&mut self, cable: &Cable, times: u64, now: Timestamp) {
        const MOST_IN_A_SWEEP: u64 = 255;
        let entry = self.drops.entry(cable.ends[0].socket());
        let (known, drops) = entry.or_insert_with(|| (cable.clone(), Vec::new()));
        if known != cable {
            (*known, *drops) = (cable.clone(), Vec::new());
        }
        drops.extend((0..times.min(MOST_IN_A_SWEEP)).map(|_| now));
    }

    pub(super) fn check(
        &self,
        topology: &Topology,
        sweep: &CounterSweep,
        setting: Setting,
    ) -> Vec<Diagnosis> {
        let steps = |port, counter| self.steps.get(&(socket(topology, port), counter));
        let excess = |port, limit: &Limit| excess(steps(port, limit.counter)?, limit, setting);
        let latest = |port, counter| self.latest(topology, port, counter);
        let mut found = self.flapping(setting);
        found.extend(counters::judge(topology, &self.filled_in(topology, sweep), &excess, &latest));
        found
    }

    fn latest(&self, topology: &Topology, port: PortId, counter: Counter) -> Option<Rise> {
        Some(self.steps.get(&(socket(topology, port), counter))?.last()?.rise())
    }

    /// The ports that the latest sweep found congested.
    pub(super) fn waits(&self, topology: &Topology) -> Vec<Wait> {
        let latest = |port, counter| self.latest(topology, port, counter);
        let wait = |port| {
            let ticks_per_s = counters::long_wait(&latest, port)?;
            let words = latest(port, Counter::TransmitData).map(Rise::per_second);
            Some(Wait {
                port,
                ticks_per_s,
                gbit_per_s: words.map(|words| words * BITS_PER_WORD / 1e9),
            })
        };
        topology.links().flat_map(<[_; 2]>::from).filter_map(wait).collect()
    }

    /// None unless one of the sockets was read at the end of `span`.
    pub(super) fn conduct(
        &self,
        sockets: &[Socket],
        span: RangeInclusive<Timestamp>,
        setting: Setting,
    ) -> Option<Conduct> {
        sockets.iter().find(|it| self.readings.get(it).is_some_and(|(at, _)| at == span.end()))?;
        let (mut conduct, mut sweeps) = (Conduct::default(), BTreeSet::new());
        for (&socket, limit) in
            sockets.iter().flat_map(|it| counters::LIMITS.iter().map(move |limit| (it, limit)))
        {
            let steps = self.steps.get(&(socket, limit.counter)).map_or(&[][..], Vec::as_slice);
            let steps = &steps[steps.partition_point(|step| step.from < *span.start())..];
            sweeps.extend(steps.iter().map(|step| (step.from, step.to)));
            conduct.errors =
                steps.iter().fold(conduct.errors, |sum, step| sum.saturating_add(step.by));
            let rise =
                excess(steps, limit, setting).map(|rise| count(rise.by as usize, limit.noun));
            conduct.excess = conduct.excess.or(rise);
        }
        let spell =
            sweeps.first().zip(sweeps.last()).map(|(first, last)| last.1.duration_since(first.0));
        conduct.error_gap = spell.map(|spell| spell.unsigned_abs() / sweeps.len() as u32);
        let drops = sockets.iter().filter_map(|socket| self.drops.get(socket));
        conduct.drops =
            drops.flat_map(|(_, times)| times).copied().filter(|at| at > span.start()).collect();
        Some(conduct)
    }

    pub(super) fn forget(&mut self, sockets: &[Socket]) {
        self.steps
            .retain(|(socket, counter), _| !(sockets.contains(socket) && is_an_error(*counter)));
        self.drops.retain(|socket, _| !sockets.contains(socket));
    }

    /// A port that missed the sweep is judged by what it last said.
    fn filled_in<'a>(&self, topology: &Topology, sweep: &'a CounterSweep) -> Cow<'a, CounterSweep> {
        let mut filled = Cow::Borrowed(sweep);
        let ports = topology.links().flat_map(<[_; 2]>::from);
        for port in ports.filter(|port| !sweep.contains_key(port)) {
            if let Some(&(_, counters)) = self.readings.get(&socket(topology, port)) {
                filled.to_mut().insert(port, (Duration::ZERO, counters));
            }
        }
        filled
    }

    fn flapping(&self, Setting { thresholds, .. }: Setting) -> Vec<Diagnosis> {
        // A host's link goes down several times as it boots.
        let limit =
            |cable: &Cable| thresholds.flap_count * (2 - usize::from(cable.joins_switches()));
        let flapping = self.drops.values().filter(|(cable, times)| times.len() >= limit(cable));
        let diagnosis = |(cable, times): &(Cable, Vec<Timestamp>)| Diagnosis {
            kind: FindingKind::LinkFlapping,
            severity: Severity::Warning,
            subject: cable.subject(),
            summary: format!(
                "{cable} has gone down {} within {}",
                count(times.len(), "time"),
                Period(thresholds.flap_window)
            ),
            evidence: evidence(times.iter().rev().map(|at| format!("Seen at {at:.0}"))),
            action: "Reseat or replace the cable. Until then, disable the port with \
                     `ibportstate`: every flap makes the manager reroute."
                .into(),
        };
        flapping.map(diagnosis).collect()
    }
}

/// Both a steady trickle and one burst count.
fn excess(steps: &[Step], limit: &Limit, setting: Setting) -> Option<Rise> {
    let by = steps.iter().fold(0, |sum: u64, step| sum.saturating_add(step.by));
    let all = Step { from: steps.first()?.from, to: steps.last()?.to, by };
    let limit = limit.with_rate(setting.rules.errors_per_hour.get(&limit.counter));
    let rises = [all].into_iter().chain(steps.iter().rev().copied()).map(Step::rise);
    rises.into_iter().find(|&rise| limit.is_passed_by(rise))
}

/// A link that goes down is judged by how often it does.
fn is_an_error(counter: Counter) -> bool {
    counter != Counter::LinkDowned && counters::has_limit(counter)
}

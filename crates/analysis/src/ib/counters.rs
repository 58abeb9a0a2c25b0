//! Error rates and congestion from two readings of the counters. One reading is never a rate.

use std::collections::BTreeSet;

use railsight_model::ib::{
    Counter, CounterSweep, Counters, PortId, PortNumber, Snapshot, Topology,
};
use railsight_model::text::count;
use railsight_model::{Diagnosis, FindingKind, Severity, Subject};

use super::wording::{cable, ends, evidence, grouped, link};

/// A counter is at fault when it rises by `fewest` or more, and faster than `per_second`.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub counter: Counter,
    pub noun: &'static str,
    fewest: u64,
    per_second: f64,
    kind: FindingKind,
}

impl Limit {
    pub(super) fn is_passed_by(&self, rise: Rise) -> bool {
        rise.by >= self.fewest && rise.per_second() > self.per_second
    }

    pub(super) fn with_rate(self, per_hour: Option<&f64>) -> Self {
        Self { per_second: per_hour.map_or(self.per_second, |rate| rate / 3600.0), ..self }
    }
}

/// The totals of the error counters that are not zero.
pub fn errors(counters: &Counters) -> impl Iterator<Item = (Counter, u64)> {
    let errors = Counter::ALL.iter().filter(|&&counter| counter < Counter::TransmitData);
    errors.filter_map(|&counter| Some((counter, counters.get(counter).filter(|&total| total > 0)?)))
}

/// Whether a rise of `counter` can make a finding.
pub fn has_limit(counter: Counter) -> bool {
    LIMITS.iter().any(|limit| limit.counter == counter)
}

/// A cable's finding has the kind of the first of these that it passes.
pub(super) const LIMITS: [Limit; 9] = {
    use Counter::*;
    use FindingKind::{LinkErrors, PacketDiscards};
    const fn limit(
        counter: Counter,
        noun: &'static str,
        fewest: u64,
        per_second: f64,
        kind: FindingKind,
    ) -> Limit {
        Limit { counter, noun, fewest, per_second, kind }
    }
    [
        limit(SymbolErrors, "symbol error", 10, 120.0 / 3600.0, FindingKind::SymbolErrors),
        limit(LinkDowned, "link failure", 1, 0.0, LinkErrors),
        limit(LinkIntegrityErrors, "link integrity error", 1, 0.0, LinkErrors),
        limit(BufferOverruns, "buffer overrun", 1, 0.0, LinkErrors),
        limit(LinkRecoveries, "link retraining", 2, 5.0 / 60.0, LinkErrors),
        limit(ReceiveErrors, "receive error", 10, 10.0, LinkErrors),
        limit(TransmitDiscards, "discarded packet", 100, 100.0, PacketDiscards),
        limit(TransmitConstraintErrors, "outgoing pkey violation", 10, 1.0, PacketDiscards),
        limit(ReceiveConstraintErrors, "incoming pkey violation", 10, 1.0, PacketDiscards),
    ]
};

/// Data is counted in words.
pub(super) const BITS_PER_WORD: f64 = 32.0;

/// A tick's length depends on the device, so the wait must also be large beside the data sent.
const CONGESTED_TICKS_PER_SECOND: f64 = 1e6;
const CONGESTED_TICKS_PER_WORD: f64 = 0.1;

const CHECK_THE_CABLE: &str = "Clean and reseat the cable at both ends, and replace it if the \
    errors go on. The end that counts them receives; the fault may be at either.";

#[derive(Clone, Copy)]
pub(super) struct Rise {
    pub by: u64,
    pub seconds: f64,
}

impl Rise {
    pub(super) fn per_second(self) -> f64 {
        self.by as f64 / self.seconds
    }
}

/// Sums the steps between readings. One in which the counter fell was a reset, and is left out.
fn rise(sweeps: &[CounterSweep], port: PortId, counter: Counter) -> Option<Rise> {
    let mut readings = sweeps.iter().filter_map(|sweep| {
        let (at, counters) = sweep.get(&port)?;
        Some((*at, counters.get(counter)?))
    });
    let (mut before, mut rise) = (readings.next()?, Rise { by: 0, seconds: 0.0 });
    for now in readings {
        if now.0 > before.0 && now.1 >= before.1 {
            rise.by = rise.by.saturating_add(now.1 - before.1);
            rise.seconds += (now.0 - before.0).as_secs_f64();
        }
        before = now;
    }
    (rise.seconds > 0.0).then_some(rise)
}

pub(super) fn check(Snapshot { topology, sweeps, .. }: &Snapshot) -> Vec<Diagnosis> {
    let Some(last) = sweeps.last() else { return Vec::new() };
    let rise = |port, counter| rise(sweeps, port, counter);
    let excess = |port, limit: &Limit| rise(port, limit.counter).filter(|&r| limit.is_passed_by(r));
    let mut found = judge(topology, last, &excess, &rise);
    if sweeps.len() == 1 {
        found.extend(totals(topology, last));
    }
    found
}

/// A rise at the port that passes the limit.
type Excess<'a> = &'a dyn Fn(PortId, &Limit) -> Option<Rise>;
/// How a counter of the port is rising just now.
type Pace<'a> = &'a dyn Fn(PortId, Counter) -> Option<Rise>;

pub(super) fn judge(
    topology: &Topology,
    last: &CounterSweep,
    excess: Excess,
    pace: Pace,
) -> Vec<Diagnosis> {
    let cables = grouped(last.keys().map(|&port| (ends(topology, port)[0], port)));
    let of_cable = |ports: &Vec<PortId>| {
        rising(topology, excess, ports).or_else(|| blind(topology, last, ports))
    };
    let mut found: Vec<_> = cables.values().filter_map(of_cable).collect();
    found.extend(congestion(topology, pace, last));
    found.extend(other_saturated(topology, last));
    found
}

fn each_limit(ports: &[PortId]) -> impl Iterator<Item = (&'static Limit, PortId)> {
    LIMITS.iter().flat_map(move |limit| ports.iter().map(move |&port| (limit, port)))
}

fn rising(topology: &Topology, excess: Excess, ports: &[PortId]) -> Option<Diagnosis> {
    let passed =
        each_limit(ports).filter_map(|(limit, port)| Some((limit, port, excess(port, limit)?)));
    let passed: Vec<_> = passed.collect();
    let &(limit, port, _) = passed.first()?;
    let fact = |&(limit, port, rise): &(&Limit, PortId, Rise)| {
        let (name, errors) = (topology.port_name(port), count(rise.by as usize, limit.noun));
        let (seconds, each_second) = (rise.seconds, rise.per_second());
        let rate = topology[port].rate.filter(|_| limit.counter == Counter::SymbolErrors);
        let per_bit = rate.map(|rate| each_second / (f64::from(rate.megabits()) * 1e6));
        let per_bit = per_bit.map(|ratio| format!(": a bit error rate of {ratio:.0e} or more"));
        format!(
            "{name}: {errors} in {seconds:.1} s, or {each_second:.2} a second{}",
            per_bit.unwrap_or_default()
        )
    };
    let action = match limit.counter {
        Counter::TransmitDiscards => {
            "Packets wait too long at this port, or exceed the far end's MTU. Look for a stalled \
             host or a credit loop beyond it."
        }
        Counter::TransmitConstraintErrors | Counter::ReceiveConstraintErrors => {
            "Something sends with a pkey that this port lacks. Compare the job's pkey with \
             partitions.conf."
        }
        _ => CHECK_THE_CABLE,
    };
    Some(Diagnosis {
        kind: limit.kind,
        severity: Severity::Warning,
        subject: link(topology, port),
        summary: format!("{} is counting {}s", cable(topology, port), limit.noun),
        evidence: evidence(passed.iter().map(fact)),
        action: action.into(),
    })
}

/// A cable on which a counter of physical errors has stuck at its top.
fn blind(topology: &Topology, last: &CounterSweep, ports: &[PortId]) -> Option<Diagnosis> {
    let stuck = each_limit(ports).filter(|(limit, port)| {
        limit.kind != FindingKind::PacketDiscards && last[port].1.is_saturated(limit.counter)
    });
    let facts = evidence(stuck.map(|(limit, port)| {
        let total = last[&port].1.get(limit.counter).unwrap_or_default();
        format!("{}: {total} {}s or more, of unknown age", topology.port_name(port), limit.noun)
    }));
    (!facts.is_empty()).then(|| Diagnosis {
        kind: FindingKind::CounterSaturated,
        severity: Severity::Warning,
        subject: link(topology, ports[0]),
        summary: format!(
            "An error counter of {} is full, and hides new errors",
            cable(topology, ports[0])
        ),
        evidence: facts,
        action: "Clear it with `perfquery -R LID PORT`, and look again to see whether it rises."
            .into(),
    })
}

/// Counters of waits and discards fill up in time on any busy fabric.
fn other_saturated(topology: &Topology, last: &CounterSweep) -> Option<Diagnosis> {
    let discards = LIMITS.iter().filter(|limit| limit.kind == FindingKind::PacketDiscards);
    let watched: Vec<_> = discards.map(|l| l.counter).chain([Counter::TransmitWait]).collect();
    let stuck = last.iter().flat_map(|(&port, (_, counters))| {
        let stuck = watched.iter().filter(|&&counter| counters.is_saturated(counter));
        stuck.map(move |counter| format!("{}: {counter}", topology.port_name(port)))
    });
    let facts = evidence(stuck);
    (!facts.is_empty()).then(|| Diagnosis {
        kind: FindingKind::CounterSaturated,
        severity: Severity::Info,
        subject: Subject::SUBNET,
        summary: "Some counters of waits or discards are full, and hide congestion".into(),
        evidence: facts,
        action: "Clear them with `perfquery -R LID PORT`, unless another tool depends on them."
            .into(),
    })
}

/// What a single reading can say.
fn totals(topology: &Topology, sweep: &CounterSweep) -> Option<Diagnosis> {
    let ports: Vec<_> = sweep.keys().copied().collect();
    let totals = each_limit(&ports).filter_map(|(limit, port)| {
        let counters = &sweep[&port].1;
        let total = counters.get(limit.counter).filter(|&total| total >= limit.fewest)?;
        (!counters.is_saturated(limit.counter)).then_some((limit, port, total))
    });
    let totals: Vec<_> = totals.collect();
    let counting: BTreeSet<_> = totals.iter().map(|&(_, port, _)| port).collect();
    let fact = |&(limit, port, total): &(&Limit, PortId, u64)| {
        format!("{}: {}", topology.port_name(port), count(total as usize, limit.noun))
    };
    (!totals.is_empty()).then(|| Diagnosis {
        kind: FindingKind::LinkErrors,
        severity: Severity::Info,
        subject: Subject::SUBNET,
        summary: format!("There are errors of unknown age on {}", count(counting.len(), "port")),
        evidence: evidence(totals.iter().map(fact)),
        action: "A total may be years old. `railsight ib diag` on the fabric reads twice, and \
                 tells which still rise."
            .into(),
    })
}

/// In ticks a second. None unless the port is congested.
pub(super) fn long_wait(pace: Pace, port: PortId) -> Option<f64> {
    let wait = pace(port, Counter::TransmitWait)?.per_second();
    let words = pace(port, Counter::TransmitData).map_or(0.0, Rise::per_second);
    is_long_wait(wait, words).then_some(wait)
}

pub(super) fn is_long_wait(ticks_per_s: f64, words_per_s: f64) -> bool {
    ticks_per_s >= CONGESTED_TICKS_PER_SECOND.max(words_per_s * CONGESTED_TICKS_PER_WORD)
}

/// Waiting spreads back from where it starts, so all of it is one finding.
fn congestion(topology: &Topology, pace: Pace, last: &CounterSweep) -> Option<Diagnosis> {
    let ports = last.keys().filter(|port| port.number != PortNumber::MANAGEMENT);
    let waits = ports.filter_map(|&port| Some((port, long_wait(pace, port)?)));
    let mut waits: Vec<_> = waits.collect();
    // A host passes nothing on, so a port that waits for one is a root and not a victim.
    let faces_host = |p: PortId| topology[p].peer().is_some_and(|f| !topology[f.node].is_switch());
    waits.sort_by(|a, b| faces_host(b.0).cmp(&faces_host(a.0)).then(b.1.total_cmp(&a.1)));
    let &(root, _) = waits.first()?;
    let fact = |&(port, wait): &(PortId, f64)| {
        let far = topology[port].peer().map(|far| format!(" for {}", topology.port_name(far)));
        let (near, far) = (topology.port_name(port), far.unwrap_or_default());
        format!("{near} waits {:.1} million ticks a second{far}", wait / 1e6)
    };
    let action = match faces_host(root) {
        true => "That host takes data more slowly than it arrives. Check its PCIe link and load.",
        false => {
            "More is sent this way than the links carry. Look for a degraded link beyond \
                  it, unbalanced routes, or many senders to one host."
        }
    };
    Some(Diagnosis {
        kind: FindingKind::Congestion,
        severity: Severity::Warning,
        subject: link(topology, root),
        summary: format!(
            "{} is congested, with {} waiting for credits",
            cable(topology, root),
            count(waits.len(), "port")
        ),
        evidence: evidence(waits.iter().map(fact)),
        action: action.into(),
    })
}

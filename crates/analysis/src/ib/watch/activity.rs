//! How busy each port was between two sweeps.

use std::collections::BTreeMap;

use jiff::Timestamp;
use railsight_model::ib::{Counter, CounterSweep, Counters, PortId, Topology};

use super::Watch;
use crate::ib::counters::{BITS_PER_WORD, is_long_wait};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    /// What it sent, as a share of its link's rate. None if a counter is full or was cleared.
    pub load: Option<f64>,
    /// It had data and no credit: at all, and for long enough to count as congestion.
    pub waits: bool,
    pub waits_long: bool,
    pub discards: bool,
}

pub(super) fn since(
    earlier: &Watch,
    topology: &Topology,
    sweep: &CounterSweep,
    now: Timestamp,
) -> BTreeMap<PortId, Activity> {
    let seconds = now.duration_since(earlier.record.swept_at).as_secs_f64();
    let activity = |(&port, (_, counters)): (&PortId, &(_, Counters))| {
        // Nodes are numbered anew in each sweep.
        let node = earlier.record.snapshot.topology.find(topology[port.node].guid)?;
        let (_, before) = earlier.counters.get(&node.port(port.number))?;
        let rate = |counter| {
            let rise = counters.get(counter)?.checked_sub(before.get(counter)?)?;
            (!counters.is_saturated(counter)).then_some(rise as f64 / seconds)
        };
        let (words, wait) = (rate(Counter::TransmitData), rate(Counter::TransmitWait));
        let capacity = topology[port].rate.map(|rate| f64::from(rate.megabits()) * 1e6);
        let activity = Activity {
            load: words.zip(capacity).map(|(words, bits)| (words * BITS_PER_WORD / bits).min(1.0)),
            waits: wait > Some(0.0),
            waits_long: wait.is_some_and(|wait| is_long_wait(wait, words.unwrap_or(0.0))),
            discards: rate(Counter::TransmitDiscards) > Some(0.0),
        };
        Some((port, activity))
    };
    sweep.iter().filter(|_| seconds > 0.0).filter_map(activity).collect()
}

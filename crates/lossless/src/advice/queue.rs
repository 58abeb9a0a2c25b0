//! What one class has been through, on a port and on its whole switch.

use railsight_ethernet::{Metric, PortState, Priority};

use crate::audit::{End, Fabric, Marking};
use crate::pauses::link::has_fired;

/// Fewer packets than this give no share to go by.
const FEWEST_PACKETS: f64 = 1000.0;
/// Of RoCE, where a switch counts only a class's bytes.
const PACKET_BYTES: f64 = 4096.0;
/// Pause frames received each second.
const HELD_UP: f64 = 1.0;

/// One that marks, and has carried traffic.
pub(super) struct Queue<'a> {
    pub(super) end: &'a End<'a>,
    pub(super) priority: Priority,
    pub(super) marking: Option<Marking>,
    xoff_bytes: Option<u64>,
    pub(super) is_lossy: bool,
    pub(super) is_held_up: bool,
    pub(super) marked_share: f64,
    /// For want of room. WRED's own drops would only grow with lower thresholds.
    pub(super) drops_per_s: f64,
    /// By all classes together.
    pub(super) utilisation: Option<f64>,
    pub(super) peak_bytes: Option<u64>,
}

impl<'a> Queue<'a> {
    pub(super) fn of(fabric: &Fabric, end: &'a End<'a>, priority: Priority) -> Option<Self> {
        let (state, class) = (end.state?, Some(priority));
        let settings = state.port().settings.queues.get(&priority);
        let marks = state.rise(Metric::EcnMarked, class)?;
        let marking = settings.and_then(Marking::of);
        // Switches count marks for queues that never mark, too.
        if !end.has_ecn_on(priority).unwrap_or(marking.is_some() || marks > 0) {
            return None;
        }
        let packets = packets_sent(state, priority).filter(|&sent| sent >= FEWEST_PACKETS)?;
        let rate = |metric| state.rate(metric, class).unwrap_or(0.0);
        Some(Self {
            end,
            priority,
            marking,
            xoff_bytes: settings.and_then(Marking::xoff_bytes),
            is_lossy: end.setting(|s| s.pfc).is_some_and(|pfc| !pfc.contains(priority)),
            is_held_up: is_held_up(fabric, end, priority),
            marked_share: (marks as f64 / packets).min(1.0),
            drops_per_s: (rate(Metric::TxDrops) - rate(Metric::WredDrops)).max(0.0),
            utilisation: state.utilisation(Metric::TxBytes, None),
            peak_bytes: state.level(Metric::QueuePeakBytes, class),
        })
    }

    pub(super) fn ceiling_bytes(&self) -> u64 {
        self.xoff_bytes.map_or(u64::MAX, Marking::ceiling_bytes)
    }

    pub(super) fn has_marked_or_filled(&self) -> bool {
        let filled = self.peak_bytes.zip(self.xoff_bytes).is_some_and(|(peak, xoff)| peak >= xoff);
        self.marked_share > 0.0 || filled
    }
}

pub(super) struct Switch {
    /// Those that it sends, by all of its ports.
    pub(super) pauses_per_s: Option<f64>,
    /// Whether any of its ports is, which would explain them.
    pub(super) is_held_up: bool,
}

impl Switch {
    pub(super) fn of(fabric: &Fabric, ports: &[End], priority: Priority) -> Self {
        let sent = ports.iter().filter_map(|end| pauses(end, Metric::PauseSent, priority));
        Self {
            pauses_per_s: sent.reduce(|sum, rate| sum + rate),
            is_held_up: ports.iter().any(|end| is_held_up(fabric, end, priority)),
        }
    }
}

fn packets_sent(state: &PortState, priority: Priority) -> Option<f64> {
    let packets = |class| {
        let by_bytes = || Some(state.rise(Metric::TxBytes, class)? as f64 / PACKET_BYTES);
        state.rise(Metric::TxPackets, class).map(|packets| packets as f64).or_else(by_bytes)
    };
    packets(Some(priority)).or_else(|| packets(None))
}

/// Some devices count pauses only for the whole port.
fn pauses(end: &End, metric: Metric, priority: Priority) -> Option<f64> {
    let state = end.state?;
    let of_port = || state.rises.contains_key(&metric.of_port()).then(|| state.rate(metric, None));
    state.rate(metric, Some(priority)).or_else(|| of_port()?)
}

fn is_held_up(fabric: &Fabric, end: &End, priority: Priority) -> bool {
    let by_far_end = fabric.far(end).and_then(|far| pauses(far, Metric::PauseSent, priority));
    let frames = [pauses(end, Metric::PauseReceived, priority), by_far_end];
    let is_shut_down = end.state.is_some_and(|state| has_fired(state, Some(priority)));
    is_shut_down || frames.into_iter().flatten().any(|rate| rate >= HELD_UP)
}

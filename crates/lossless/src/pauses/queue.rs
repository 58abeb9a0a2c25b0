//! What the counters tell of one egress queue.

use railsight_ethernet::Metric::{self, *};
use railsight_ethernet::{PortIndex, PortState, Priority, Scene};

use super::link::rate;

/// Where XOFF is not known, a queue is deep if it takes this long to send.
const DEEP_S: f64 = 100e-6;
const USUAL_PACKET_BYTES: f64 = 4096.0;
/// A port that holds up its senders sends without a break. Framing and timing take the rest.
const SATURATED: f64 = 0.8;
/// DCQCN keeps a queue in hand with far fewer marks than this.
const FLOOD_OF_MARKS: f64 = 0.2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Queue {
    pub bytes_per_s: Option<f64>,
    pub utilisation: Option<f64>,
    /// Whether those two count this class alone.
    pub is_by_class: bool,
    /// Of its packets.
    pub marked_share: Option<f64>,
    pub drops_per_s: Option<f64>,
    pub depth_bytes: Option<u64>,
    /// Some devices never clear it, so it may be old.
    pub peak_bytes: Option<u64>,
    pub has_watchdog_fired: Option<bool>,
    pub ecn: Ecn,
    /// The depth from which it can make its switch pause.
    deep_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Ecn {
    #[default]
    Unknown,
    Off,
    /// It begins to mark only above XOFF.
    Late,
    On,
}

impl Queue {
    pub(crate) fn of(scene: &Scene, port: PortIndex, class: Option<Priority>) -> Self {
        Self::read(Some(&scene[port]), scene[port].peer.map(|peer| &scene[peer]), class)
    }

    /// What the port does not count, its peer may have counted as it arrived.
    pub(crate) fn read(
        port: Option<&PortState>,
        peer: Option<&PortState>,
        class: Option<Priority>,
    ) -> Self {
        let either = |sent: Metric, received: Metric, class| {
            let own = port.and_then(|port| rate(port, sent, class));
            own.or_else(|| rate(peer?, received, class))
        };
        let narrowest =
            |sent, received| either(sent, received, class).or_else(|| either(sent, received, None));
        let bytes_per_s = narrowest(TxBytes, RxBytes);
        let capacity =
            [port, peer].into_iter().flatten().find_map(PortState::gbit_per_s).map(|g| g * 125e6);
        let packets = narrowest(TxPackets, RxPackets);
        let packets = packets.or(bytes_per_s.map(|bytes| bytes / USUAL_PACKET_BYTES));
        let marks = narrowest(EcnMarked, CeReceived);
        let traffic = Self {
            bytes_per_s,
            utilisation: bytes_per_s.zip(capacity).map(|(bytes, all)| (bytes / all).min(1.0)),
            is_by_class: class.is_some() && either(TxBytes, RxBytes, class).is_some(),
            marked_share: marks.zip(packets).map(|(marks, all)| (marks / all.max(1.0)).min(1.0)),
            deep_bytes: capacity.map(|capacity| capacity * DEEP_S),
            ..Self::default()
        };
        port.map_or(traffic, |port| traffic.with_state_of(port, class))
    }

    fn with_state_of(self, port: &PortState, class: Option<Priority>) -> Self {
        let level = |metric| port.level(metric, class).or_else(|| whole_port(port, metric));
        let rise = |metric: Metric| {
            port.rise(metric, class).or_else(|| port.rises.get(&metric.of_port()).copied())
        };
        let watchdog = rise(WatchdogStorms).max(rise(WatchdogDrops)).max(level(WatchdogActive));
        let drops = [TxDrops, WredDrops].into_iter().filter_map(|kind| rate(port, kind, class));

        let settings = &port.port().settings;
        let class = class.or_else(|| settings.pfc?.iter().next());
        let queue = class.and_then(|class| settings.queues.get(&class));
        let queue = queue.copied().unwrap_or_default();
        let xoff = queue.xoff_bytes.filter(|&bytes| bytes > 0);
        let ecn = match (settings.ecn.zip(class), queue.ecn_min_bytes.zip(xoff)) {
            (Some((marked, class)), _) if !marked.contains(class) => Ecn::Off,
            (_, Some((min, xoff))) if min >= xoff => Ecn::Late,
            (None, None) => Ecn::Unknown,
            _ => Ecn::On,
        };
        // Up to WRED's maximum, a queue is only ECN at work.
        let working = queue.ecn_max_bytes.filter(|_| ecn == Ecn::On).unwrap_or(0);
        Self {
            // Marks that reach the peer of a port that makes none were made further back.
            marked_share: self.marked_share.filter(|_| ecn != Ecn::Off),
            drops_per_s: drops.reduce(f64::max),
            depth_bytes: level(QueueBytes),
            peak_bytes: level(QueuePeakBytes),
            has_watchdog_fired: watchdog.map(|count| count > 0),
            ecn,
            deep_bytes: xoff
                .map(|xoff| (0.8 * xoff as f64).max(working as f64))
                .or(self.deep_bytes),
            ..self
        }
    }

    fn fullness(&self, bytes: Option<u64>) -> Option<f64> {
        Some(bytes? as f64 / self.deep_bytes?)
    }

    pub(crate) fn drops_at_least(&self, per_s: f64) -> bool {
        self.drops_per_s.is_some_and(|drops| drops > 0.0 && drops >= per_s)
    }

    pub(crate) fn is_saturated(&self) -> bool {
        self.utilisation >= Some(SATURATED)
    }

    pub(crate) fn is_deep(&self) -> bool {
        self.fullness(self.depth_bytes) >= Some(1.0)
    }

    /// At some time it has held more than a single flow can leave in it.
    pub(crate) fn has_queued(&self) -> bool {
        self.fullness(self.peak_bytes.max(self.depth_bytes)) >= Some(0.2)
    }

    /// It is overloaded whatever else goes on in its switch.
    pub(crate) fn is_swamped(&self) -> bool {
        let is_flooded = self.depth_bytes.is_none() && self.marked_share >= Some(0.5);
        self.is_saturated() && (self.is_deep() || is_flooded)
    }

    /// It has been full, if only in bursts.
    pub(crate) fn has_filled(&self) -> bool {
        self.utilisation >= Some(SATURATED / 2.0)
            || self.is_deep()
            || self.fullness(self.peak_bytes) >= Some(1.0)
            || self.marked_share >= Some(FLOOD_OF_MARKS)
    }

    /// How well it fits as the cause of pauses that last `paused_share` of the time, to rank it
    /// among its switch's queues. None if it cannot be: it would have been sending all that time.
    pub(crate) fn suspicion(&self, paused_share: f64) -> Option<f64> {
        if self.utilisation.is_some_and(|busy| busy < SATURATED * paused_share) {
            return None;
        }
        let depth = if self.is_deep() { 3.0 } else { 0.0 };
        let peak = match self.fullness(self.peak_bytes) {
            // The more senders fill it, the higher it gets.
            Some(fullness) if fullness >= 1.0 => 2.0 - 1.0 / fullness,
            Some(_) => -2.0,
            None => 0.0,
        };
        let marks = match self.marked_share {
            _ if matches!(self.ecn, Ecn::Off | Ecn::Late) => 1.0,
            // A queue cannot reach XOFF without passing WRED's thresholds.
            Some(0.0) if self.ecn == Ecn::On => -2.0,
            Some(share) if share > 0.0 => 3.0 * (share / FLOOD_OF_MARKS).min(1.0) - 0.5,
            _ => 0.0,
        };
        let drops = f64::from(self.drops_per_s > Some(0.0));
        let signs = depth + peak + marks + drops;
        let is_possible = signs > if self.utilisation.is_some() { -1.0 } else { 1.0 };
        is_possible.then(|| self.utilisation.unwrap_or(0.0) + signs)
    }
}

fn whole_port(port: &PortState, metric: Metric) -> Option<u64> {
    port.port().readings.get(&metric.of_port()).copied()
}

//! Pauses in one direction of one cable, from whichever ends count them.

use railsight_ethernet::Metric::{self, *};
use railsight_ethernet::{PortIndex, PortState, Priority, Scene};

use super::graph::{Graph, NodeId};
use super::queue::{Ecn, Queue};
use super::skew::is_unconfirmed;

/// One frame stops a link for at most 65,535 quanta of 512 bit times.
const LONGEST_PAUSE_BITS: f64 = 65_535.0 * 512.0;
const USUAL_GBIT_PER_S: f64 = 100.0;
/// What a frame is taken to be worth where nobody measures. XON counts as a frame too, and most
/// pauses are lifted long before they run out.
const FRAME_SHARE_OF_LONGEST: f64 = 0.1;
const FRAME_AT_MOST_S: f64 = 50e-6;
/// Watchdogs wait at least this long. One that fires on less has been misled.
const SHORTEST_STALL_S: f64 = 0.1;
/// More than an idle queue is ever caught with.
const BACKLOG_BYTES: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct End {
    pub node: NodeId,
    /// At least one end of a link has it.
    pub port: Option<PortIndex>,
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub pauser: End,
    pub stopped: End,
    /// The stopped port if it reports, and else the pausing one.
    pub witness: PortIndex,
    /// None goes with any class.
    pub class: Option<Priority>,
    pub frames_per_s: Option<f64>,
    /// The frames as the pauser counts them, and as the stopped port does.
    pub sent_per_s: Option<f64>,
    pub received_per_s: Option<f64>,
    pub measured_share: Option<f64>,
    /// Of the time: measured, or else estimated from the frames.
    pub share: f64,
    /// What is still sent against the pauses.
    pub queue: Queue,
    /// A watchdog at either end has seen it stand still.
    pub has_stalled: bool,
    /// The pauser's own report does not bear it out.
    pub is_unconfirmed: bool,
    /// Its switch seems only to pass on the refreshes that it gets.
    pub is_echo: bool,
    longest_pause_s: f64,
}

impl Link {
    /// Every link that has any pauses at all.
    pub(crate) fn all(scene: &Scene, graph: &Graph) -> Vec<Self> {
        let mut links = Vec::new();
        for (index, state) in scene.iter() {
            let near = End { node: graph.near(index), port: Some(index) };
            let far = End { node: graph.far(index), port: state.peer };
            Self::gather(&mut links, scene, index, far, near);
            if state.peer.is_none() {
                Self::gather(&mut links, scene, index, near, far);
            }
        }
        links
    }

    fn gather(links: &mut Vec<Self>, scene: &Scene, witness: PortIndex, pauser: End, stopped: End) {
        let (sender, receiver) = (pauser.port.map(|p| &scene[p]), stopped.port.map(|p| &scene[p]));
        let is_quiet = |state: Option<&PortState>, metrics: [Metric; 2]| {
            state.is_none_or(|state| !metrics.iter().any(|&metric| has_risen(state, metric)))
        };
        if is_quiet(sender, [PauseSent, PauseSentMicros])
            && is_quiet(receiver, [PauseReceived, PauseReceivedMicros])
        {
            return;
        }
        let speed = [sender, receiver].into_iter().flatten().find_map(PortState::gbit_per_s);
        let longest_pause_s = LONGEST_PAUSE_BITS / 1e9 / speed.unwrap_or(USUAL_GBIT_PER_S);
        let frame_s = (longest_pause_s * FRAME_SHARE_OF_LONGEST).min(FRAME_AT_MOST_S);
        let (mut classes_frames, mut classes_share) = (0.0, 0.0);
        for class in Priority::all().map(Some).chain([None]) {
            let either = |sent, received| {
                let ends = [(sender, sent), (receiver, received)];
                let rates = ends.into_iter().filter_map(|(end, metric)| rate(end?, metric, class));
                // A counter that the hardware lacks is often there, and stands at zero.
                rates.filter(|&rate| rate > 0.0).reduce(f64::max)
            };
            let frames_per_s = either(PauseSent, PauseReceived);
            let micros_per_s = either(PauseSentMicros, PauseReceivedMicros);
            let measured_share = micros_per_s.map(|micros| (micros / 1e6).min(1.0));
            let (frames, share) = (frames_per_s.unwrap_or(0.0), measured_share.unwrap_or(0.0));
            // A port's own figure often includes its classes', and is then no news.
            let is_news = match (class, frames_per_s) {
                (Some(_), _) => frames + share > 0.0,
                (None, Some(_)) => frames > 2.0 * classes_frames && share >= 2.0 * classes_share,
                (None, None) => share > 2.0 * classes_share,
            };
            if !is_news {
                continue;
            }
            (classes_frames, classes_share) = (classes_frames + frames, classes_share + share);
            let queue = Queue::read(receiver, sender, class);
            // A link is not paused while it sends.
            let idle = 1.0 - queue.utilisation.filter(|_| queue.is_by_class).unwrap_or(0.0);
            let at_most = measured_share.unwrap_or(frames * longest_pause_s);
            let nic_events = sender.and_then(|nic| nic.rise(PauseStormEvents, None));
            let has_stalled = (queue.has_watchdog_fired == Some(true) || nic_events > Some(0))
                && at_most * scene[witness].span.as_secs_f64() >= SHORTEST_STALL_S;
            let mut link = Self {
                pauser,
                stopped,
                witness,
                class,
                frames_per_s,
                sent_per_s: sender.and_then(|port| rate(port, PauseSent, class)),
                received_per_s: receiver.and_then(|port| rate(port, PauseReceived, class)),
                measured_share,
                share: measured_share.unwrap_or((frames * frame_s).min(idle.max(0.0))),
                queue,
                has_stalled,
                is_unconfirmed: sender
                    .zip(receiver)
                    .is_some_and(|(sender, receiver)| is_unconfirmed(sender, receiver, class)),
                is_echo: false,
                longest_pause_s,
            };
            if measured_share.is_none() && link.is_frozen() {
                link.share = 1.0;
            }
            links.push(link);
        }
    }

    /// For how much of the time its frames could stop the link. Pauses without end give 1 to 4, as
    /// each is refreshed before it runs out. XOFF and XON by turns, for as long, give far more.
    fn coverage(&self) -> f64 {
        self.frames_per_s.unwrap_or(0.0) * self.longest_pause_s
    }

    /// Between an XON and the next XOFF, at least a packet gets through.
    fn moves_nothing(&self) -> bool {
        let rates = self.queue.bytes_per_s.zip(self.frames_per_s);
        rates.is_some_and(|(bytes, frames)| bytes < 256.0 * frames)
    }

    /// It was paused throughout, and never let go.
    pub(crate) fn is_frozen(&self) -> bool {
        let has_backlog = self.queue.depth_bytes >= Some(BACKLOG_BYTES);
        let is_told_by_bytes = self.queue.is_by_class && self.frames_per_s.is_some();
        match self.measured_share {
            // Each of a hundred senders to one port is paused for 99% of the time.
            Some(share) if share >= 0.995 && !is_told_by_bytes => true,
            Some(share) => share >= 0.8 && self.moves_nothing(),
            // A backlog that sends nothing is stopped, however few frames are counted.
            None => (self.coverage() >= 0.8 || has_backlog) && self.moves_nothing(),
        }
    }

    /// No queue that drains can do this to its senders.
    pub(crate) fn is_stuck(&self) -> bool {
        self.has_stalled || self.is_frozen()
    }

    /// Its frames are mostly refreshes, even if only part of the window has any.
    pub(crate) fn has_long_pauses(&self) -> bool {
        let Queue { marked_share, is_by_class, ecn, .. } = self.queue;
        // Only a long queue that moves has many marks.
        let is_moving = marked_share >= Some(0.1);
        let seems_so = match self.measured_share {
            Some(share) => self.frames_per_s.is_some() && share >= 0.4 * self.coverage(),
            None => {
                // The bytes that move may be another class's, or from before it began.
                let is_masked = !is_by_class && self.coverage() >= 0.8;
                let is_standing = self.queue.is_deep() && ecn == Ecn::On && marked_share.is_some();
                self.may_be_stuck() && (is_masked || is_standing)
            }
        };
        self.moves_nothing() || seems_so && !is_moving
    }

    /// Nothing speaks against its having frozen within the window.
    pub(crate) fn may_be_stuck(&self) -> bool {
        self.may_be_refreshes()
            && (self.measured_share.is_some() || self.queue.depth_bytes > Some(0))
    }

    /// Its frames are few enough for pauses without end.
    pub(crate) fn may_be_refreshes(&self) -> bool {
        match self.measured_share {
            Some(_) => self.has_long_pauses(),
            None => self.coverage() <= 4.0,
        }
    }

    /// No counter tells of a watchdog, but a paused queue that loses a packet for every 40 kB that it
    /// sends is being emptied by one.
    pub(crate) fn seems_flushed(&self) -> bool {
        let Queue { has_watchdog_fired, drops_per_s, bytes_per_s, .. } = self.queue;
        let rates = drops_per_s.zip(bytes_per_s);
        has_watchdog_fired.is_none() && rates.is_some_and(|(drops, bytes)| drops * 40e3 > bytes)
    }
}

pub(crate) fn go_together(one: Option<Priority>, other: Option<Priority>) -> bool {
    one.is_none() || other.is_none() || one == other
}

pub(crate) fn rate(state: &PortState, metric: Metric, class: Option<Priority>) -> Option<f64> {
    state.rate(metric, class).filter(|rate| rate.is_finite())
}

/// In any class. One look, since nearly every port of a scene has nothing to say.
pub(crate) fn has_risen(state: &PortState, metric: Metric) -> bool {
    let series = state.rises.range(metric.of_port()..);
    series.take_while(|(series, _)| series.metric == metric).any(|(_, &rise)| rise > 0)
}

/// Whether the watchdog has the queue shut down, or had within the window.
pub(crate) fn has_fired(state: &PortState, class: Option<Priority>) -> bool {
    state.rise(WatchdogStorms, class).max(state.level(WatchdogActive, class)) > Some(0)
}

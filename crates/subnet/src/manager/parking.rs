//! Links that are up but not in use: those that have just returned, and those that lead to trouble.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use railsight_model::ib::PortId;

/// A link that has stayed up for this long is forgiven its falls.
const MEMORY: Duration = Duration::from_secs(600);
/// The hold-down doubles with each fall, up to this multiple.
const LONGEST_HOLD: u32 = 32;
/// A link that nothing can replace is used at once this often. A host's boot takes about as many.
const FREE_RETURNS: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
struct History {
    falls: u32,
    last_fall: Option<Instant>,
    /// It has fallen since it was last held down.
    is_suspect: bool,
    is_down: bool,
    /// The wait before the last retry, while it leads to trouble.
    last_retry: Option<Duration>,
}

struct Parked {
    until: Instant,
    /// Known only for a link that is held down.
    far: Option<PortId>,
}

pub(super) struct Parking {
    hold_down: Duration,
    histories: BTreeMap<PortId, History>,
    parked: BTreeMap<PortId, Parked>,
}

impl Parking {
    pub(super) fn new(hold_down: Duration) -> Self {
        Self { hold_down, histories: BTreeMap::new(), parked: BTreeMap::new() }
    }

    /// Both ends of a link may report the same fall.
    pub(super) fn fell(&mut self, port: PortId, now: Instant) {
        self.parked.remove(&port);
        let history = self.histories.entry(port).or_default();
        if !history.is_down {
            let remembered =
                history.falls * u32::from(history.last_fall.is_some_and(|at| now < at + MEMORY));
            let (falls, last_fall) = (remembered.saturating_add(1), Some(now));
            *history =
                History { falls, last_fall, is_suspect: true, is_down: true, last_retry: None };
        }
    }

    /// Parks a link that has come up, unless it can be trusted. Returns for how long, and its falls.
    pub(super) fn hold(
        &mut self,
        ends: [PortId; 2],
        is_only_way: bool,
        now: Instant,
    ) -> Option<(Duration, u32)> {
        let mut falls = 0;
        for end in ends {
            self.parked.remove(&end);
            if let Some(history) = self.histories.get_mut(&end) {
                history.is_down = false;
                falls =
                    falls.max(history.falls * u32::from(std::mem::take(&mut history.is_suspect)));
            }
        }
        let doublings = falls.checked_sub(if is_only_way { FREE_RETURNS + 1 } else { 1 })?;
        let hold = self.hold_down.saturating_mul(2_u32.saturating_pow(doublings).min(LONGEST_HOLD));
        let until = now.checked_add(hold).filter(|_| !hold.is_zero())?;
        for (end, far) in [(ends[0], ends[1]), (ends[1], ends[0])] {
            self.parked.insert(end, Parked { until, far: Some(far) });
        }
        Some((hold, falls))
    }

    pub(super) fn has(&self, port: PortId) -> bool {
        self.parked.contains_key(&port)
    }

    pub(super) fn has_fallen(&self, port: PortId) -> bool {
        self.histories.get(&port).is_some_and(|history| history.falls > 0)
    }

    /// Parks a port that leads to trouble, each time for longer.
    pub(super) fn retry_later(&mut self, port: PortId, now: Instant) {
        let last = &mut self.histories.entry(port).or_default().last_retry;
        let wait = *last.insert(last.map_or(FIRST_RETRY, |wait| (wait * 2).min(LONGEST_RETRY)));
        self.parked.insert(port, Parked { until: now + wait, far: None });
    }

    pub(super) fn has_led_to_trouble(&self, port: PortId) -> bool {
        self.histories.get(&port).is_some_and(|history| history.last_retry.is_some())
    }

    /// Returns the ports that led to trouble and now work.
    pub(super) fn forgive_trouble(&mut self, works: impl Fn(PortId) -> bool) -> Vec<PortId> {
        let working = self.histories.iter_mut().filter(|(port, _)| works(**port));
        working.filter_map(|(&port, history)| history.last_retry.take().map(|_| port)).collect()
    }

    /// Each link that is held down, once.
    pub(super) fn held(&self) -> impl Iterator<Item = (PortId, PortId)> {
        let ends = self.parked.iter().filter_map(|(&near, parked)| Some((near, parked.far?)));
        ends.filter(|(near, far)| near < far && self.parked.contains_key(far))
    }

    pub(super) fn release(&mut self, port: PortId) {
        self.parked.remove(&port);
    }

    pub(super) fn release_due(&mut self, now: Instant) -> Vec<PortId> {
        self.parked.extract_if(.., |_, parked| parked.until <= now).map(|(port, _)| port).collect()
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::ib::{NodeId, PortNumber};

    use super::*;

    const ENDS: [PortId; 2] = [
        PortId { node: NodeId(1), number: PortNumber(1) },
        PortId { node: NodeId(2), number: PortNumber(1) },
    ];

    /// The hold in seconds after each of several falls, `gap` apart.
    fn holds(count: usize, gap: Duration, is_only_way: bool) -> Vec<u64> {
        let (mut parking, mut now) = (Parking::new(Duration::from_secs(5)), Instant::now());
        let flap = |_| {
            now += gap;
            ENDS.into_iter().chain(ENDS).for_each(|end| parking.fell(end, now));
            parking.hold(ENDS, is_only_way, now).map_or(0, |(hold, _)| hold.as_secs())
        };
        (0..count).map(flap).collect()
    }

    #[test]
    fn each_flap_doubles_the_hold_up_to_a_limit() {
        assert_eq!(holds(8, Duration::from_secs(1), false), [5, 10, 20, 40, 80, 160, 160, 160]);
    }

    #[test]
    fn falls_that_are_far_apart_are_not_flapping() {
        assert_eq!(holds(3, MEMORY, false), [5, 5, 5]);
    }

    #[test]
    fn a_host_that_boots_is_not_kept_waiting() {
        assert_eq!(holds(5, Duration::from_secs(20), true), [0, 0, 0, 5, 10]);
    }
}

//! Watchdogs that fired, and lossless queues that drop, where no pauses account for it.

use railsight_ethernet::Metric::{self, *};
use railsight_ethernet::{PortIndex, PortState, Priority};
use rustc_hash::FxHashMap;

use super::forest::{Cause, Forest};
use super::link::{go_together, has_fired, has_risen};
use super::queue::Queue;

impl Forest<'_> {
    pub(super) fn find_losses(&mut self) {
        let mut explained = FxHashMap::<PortIndex, Vec<Option<Priority>>>::default();
        for root in self.roots.iter().filter(|root| self.is_alarm(root)) {
            let links = root.links.iter().map(|&id| &self.links[id]);
            let stopped = links.filter_map(|link| Some((link.stopped.port?, link.class)));
            for (port, class) in stopped.chain([(root.port, root.class)]) {
                explained.entry(port).or_default().push(class);
            }
        }
        for (port, state) in self.scene.iter().filter(|(_, state)| has_lost_anything(state)) {
            let known = explained.entry(port).or_default();
            for class in Priority::all().map(Some).chain([None]) {
                let cause = match class {
                    _ if known.iter().any(|&other| go_together(class, other)) => continue,
                    _ if has_fired(state, class) => Cause::Watchdog,
                    Some(class) if self.overflows(port, class) => Cause::Overflow,
                    _ => continue,
                };
                known.push(class);
                let root = self.add_root(cause, port, class);
                self.roots[root].is_evident = true;
            }
        }
    }

    /// A class is meant to be lossless if either end of the cable has PFC on for it.
    fn overflows(&self, port: PortIndex, class: Priority) -> bool {
        let (state, queue) = (&self.scene[port], Queue::of(self.scene, port, Some(class)));
        let peer = state.peer.map(|peer| &self.scene[peer].port().settings);
        let ends = [Some(&state.port().settings), state.port().advertised.as_ref(), peer];
        let mut lossless = ends.into_iter().filter_map(|settings| settings?.pfc);
        let is_paused = state.rise(PauseReceived, Some(class)) > Some(0);
        // A watchdog goes on dropping for a while after the last pause.
        let was_paused = state.level(PauseReceived, Some(class)) > Some(0) && !queue.is_saturated();
        let may_be_flushed = queue.has_watchdog_fired.unwrap_or(is_paused || was_paused);
        lossless.any(|classes| classes.contains(class))
            && !may_be_flushed
            && queue.drops_at_least(self.limits.drops_per_s)
            && queue.has_filled()
    }
}

fn has_lost_anything(state: &PortState) -> bool {
    let has_risen = |metric: Metric| has_risen(state, metric);
    let is_shut = || state.level(WatchdogActive, None) > Some(0);
    !state.is_host()
        && ([WatchdogStorms, TxDrops, WredDrops].into_iter().any(has_risen) || is_shut())
}

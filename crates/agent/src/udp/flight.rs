//! The UDP probes of one round, from their sending to their echo or loss.

use std::time::{Duration, Instant};

use railsight_model::{Failure, Operation, Timing};
use railsight_wire::echo::{Echo, Purpose};

use super::socket::Arrival;
use crate::fault::Fault;
use crate::round::{Lengths, Round, Sample};

pub(super) struct Flight {
    first_number: u64,
    /// Each until it is answered.
    probes: Vec<Option<Probe>>,
    pub unanswered: usize,
    pub rounds: Vec<Round>,
    /// What each path's target has said of its MTU.
    pub far_mtus: Vec<Option<u16>>,
}

#[derive(Clone, Copy)]
pub(super) struct Probe {
    /// Its path's place in the round.
    pub path: usize,
    pub sent_at: Instant,
    pub is_large: bool,
}

impl Flight {
    pub(super) fn new(first_number: u64, paths: usize) -> Self {
        let (rounds, far_mtus) = (vec![Round::default(); paths], vec![None; paths]);
        Self { first_number, probes: Vec::new(), unanswered: 0, rounds, far_mtus }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.first_number + self.probes.len() as u64
    }

    pub(super) fn launch(&mut self, probe: Probe) {
        self.probes.push(Some(probe));
        self.unanswered += 1;
    }

    /// The latest first.
    pub(super) fn large_in_the_air(&self) -> impl Iterator<Item = &Probe> {
        self.probes.iter().rev().flatten().take_while(|probe| probe.is_large)
    }

    pub(super) fn land(&mut self, echo: &Echo, arrival: &Arrival) {
        let Some(held) = echo.held else { return };
        let place = self.probes.get_mut(echo.number.wrapping_sub(self.first_number) as usize);
        // Only of a large probe is a stand-in as good as the echo.
        let fits = |probe: &mut Probe| probe.is_large || echo.purpose != Purpose::TooBig;
        let Some(probe) = place.and_then(|place| place.take_if(fits)) else { return };
        self.unanswered -= 1;
        let round = &mut self.rounds[probe.path];
        if probe.is_large {
            round.large.answered += u32::from(echo.purpose != Purpose::TooBig);
            return;
        }
        let elapsed = arrival.read_at - probe.sent_at;
        let (round_trip, timing) = round_trip(elapsed, arrival.waited, held);
        round.samples.push(Sample { operation: Operation::Echo, round_trip, timing });
        round.lengths = Lengths::from_ttls(echo.arrival_ttl, arrival.ttl);
        if echo.mtu_bytes > 0 {
            self.far_mtus[probe.path] = Some(echo.mtu_bytes);
        }
    }

    /// What is unanswered now is lost, but for large probes that a router `has_refused` for their size.
    pub(super) fn end(mut self, has_refused: impl Fn(&Probe) -> bool) -> Vec<Round> {
        for probe in self.probes.iter().flatten() {
            let round = &mut self.rounds[probe.path];
            if probe.is_large {
                round.large.lost += u32::from(!has_refused(probe));
            } else {
                round.fail(Fault::new(Failure::Timeout, "no echo"));
            }
        }
        self.rounds
    }
}

/// `elapsed` is monotonic. The corrections come from wall clocks, and are used only if they fit in it.
fn round_trip(elapsed: Duration, waited: Option<Duration>, held: Duration) -> (Duration, Timing) {
    match waited.and_then(|waited| elapsed.checked_sub(waited + held)) {
        Some(on_the_way) => (on_the_way, Timing::Kernel),
        None => (elapsed, Timing::Woken),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stepped_wall_clock_never_gives_a_negative_round_trip() {
        let micros = Duration::from_micros;
        assert_eq!(
            round_trip(micros(2100), Some(micros(2000)), micros(30)),
            (micros(70), Timing::Kernel)
        );
        assert_eq!(
            round_trip(micros(2100), Some(micros(9_000_000)), micros(30)),
            (micros(2100), Timing::Woken)
        );
        assert_eq!(round_trip(micros(2100), None, micros(30)), (micros(2100), Timing::Woken));
    }
}

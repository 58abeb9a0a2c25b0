//! Chooses the clock for a round trip, and does its arithmetic.

use std::num::NonZeroU64;
use std::time::Duration;

/// How a round trip was timed, from the most exact to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Both ends of the interval were read from the NIC's clock.
    Nic,
    /// By the host, which saw the completion while polling.
    Polled,
    /// By the host, so it includes an interrupt and the wake-up of a thread.
    Woken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub round_trip: Duration,
    pub clock: Clock,
}

/// The free-running counter with which a NIC stamps completions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NicClock {
    kilohertz: NonZeroU64,
    /// The bits of a timestamp that count.
    mask: u64,
}

impl NicClock {
    /// Devices without timestamps report zero for both.
    pub(crate) fn new(kilohertz: u64, mask: u64) -> Option<Self> {
        (mask != 0).then_some(Self { kilohertz: NonZeroU64::new(kilohertz)?, mask })
    }

    /// The time between two readings, which the host saw happen `within` some time. None if they
    /// cannot be right, as when completions are stamped from another clock than the one we read.
    pub(crate) fn sample(self, posted: u64, completed: u64, within: Duration) -> Option<Sample> {
        let ticks = completed.wrapping_sub(posted) & self.mask;
        let nanos = u128::from(ticks) * 1_000_000 / u128::from(self.kilohertz.get());
        let round_trip = Duration::from_nanos(u64::try_from(nanos).ok()?);
        (!round_trip.is_zero() && round_trip <= within)
            .then_some(Sample { round_trip, clock: Clock::Nic })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASK: u64 = (1 << 48) - 1;

    /// At 156.25 MHz a tick is 6.4 ns. The host saw 10 µs pass.
    fn nanos(mask: u64, posted: u64, completed: u64) -> Option<u128> {
        let clock = NicClock::new(156_250, mask).unwrap();
        let sample = clock.sample(posted, completed, Duration::from_micros(10))?;
        Some(sample.round_trip.as_nanos())
    }

    #[test]
    fn ticks_become_time_at_the_rate_of_the_core_clock() {
        assert_eq!(nanos(MASK, 1000, 1500), Some(3200));
    }

    #[test]
    fn a_round_trip_may_span_the_wrap_of_the_counter() {
        assert_eq!(nanos(MASK, MASK - 99, 400), Some(3200));
        assert_eq!(nanos(u64::MAX, u64::MAX - 99, 400), Some(3200));
    }

    #[test]
    fn the_clock_may_have_more_bits_than_a_timestamp() {
        assert_eq!(nanos(MASK, (7 << 48) + 1000, 1500), Some(3200));
    }

    #[test]
    fn impossible_readings_are_distrusted() {
        assert_eq!(nanos(MASK, 1000, 1000), None, "no time at all");
        assert_eq!(nanos(MASK, 1000, 2563), None, "longer than the host waited");
        assert_eq!(nanos(u64::MAX, 1000, 999), None, "backwards");
    }

    #[test]
    fn a_device_needs_both_a_rate_and_a_mask_to_have_a_clock() {
        assert!(NicClock::new(0, MASK).is_none());
        assert!(NicClock::new(156_250, 0).is_none());
    }
}

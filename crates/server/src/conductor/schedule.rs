//! When passes start by themselves.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use railsight_model::{ParseError, Period};

/// A nightly pass that was missed by more than this waits for the next night.
const LATEST_START: Duration = Duration::from_secs(2 * 3600);
/// After the server's start, for the agents to call in.
const SETTLING: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Daily(Time, TimeZone),
    Every(Period),
}

impl Schedule {
    pub(super) fn is_due(
        &self,
        last: Option<Timestamp>,
        server_started: Timestamp,
        now: Timestamp,
    ) -> bool {
        match self {
            Self::Every(Period(period)) => {
                server_started + SETTLING.min(*period) <= now
                    && last.is_none_or(|last| last + *period <= now)
            }
            Self::Daily(time, zone) => {
                let today = zone.to_datetime(now).date();
                let slots = [Ok(today), today.yesterday()].into_iter().flatten();
                let mut slots =
                    slots.filter_map(|day| zone.to_timestamp(day.to_datetime(*time)).ok());
                let is_open = |slot| {
                    slot <= now && now < slot + LATEST_START && last.is_none_or(|last| last < slot)
                };
                server_started + SETTLING <= now && slots.any(is_open)
            }
        }
    }
}

impl FromStr for Schedule {
    type Err = ParseError;

    /// `02:00` is that time of day in this machine's zone.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let schedule = if text.contains(':') {
            Time::strptime("%H:%M", text.trim())
                .ok()
                .map(|time| Self::Daily(time, TimeZone::system()))
        } else {
            text.parse().ok().filter(|period| *period >= Period::from_secs(1)).map(Self::Every)
        };
        schedule.ok_or_else(|| {
            ParseError::new(text, "a time of day such as 02:00, or an interval such as 12h")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nightly_pass_starts_once_in_its_slot_and_not_by_day() {
        let at = |text: &str| format!("2026-03-{text}:00Z").parse::<Timestamp>().unwrap();
        let nightly = Schedule::Daily(Time::constant(23, 30, 0, 0), TimeZone::UTC);
        let is_due =
            |last: Option<&str>, now| nightly.is_due(last.map(at), at("01T00:00"), at(now));
        assert!(!is_due(None, "05T23:29"));
        assert!(is_due(Some("04T23:30"), "05T23:30"));
        assert!(!is_due(Some("05T23:30"), "06T00:10"));
        assert!(is_due(Some("04T23:30"), "06T00:10"));
        assert!(!is_due(Some("04T23:30"), "06T09:00"));
        assert!(["2:00", "12h"].iter().all(|text| text.parse::<Schedule>().is_ok()));
        assert!(["25:00", "0s", "nightly"].iter().all(|text| text.parse::<Schedule>().is_err()));
    }
}

//! Quantities, written as people type and read them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ParseError, serde_as_text, text};

/// A length of time that a person chose or will read: `500ms`, `5m`, `1h 30m`, `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl Period {
    /// Ten years: far from any overflow when added to a date.
    const MAX: Duration = Duration::from_secs(3660 * 86_400);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// The time from `start` to `end` for display: rounded down to its largest unit or two.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self::roughly(u64::try_from(end.duration_since(start).as_secs()).unwrap_or(0))
    }

    /// Rounded in the same way.
    pub fn roughly(seconds: u64) -> Self {
        let step = match seconds {
            0..600 => 1,
            600..86_400 => 60,
            _ => 3600,
        };
        Self::from_secs(seconds - seconds % step)
    }
}

impl FromStr for Period {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let span = text.trim().parse::<Span>().ok();
        let duration = span
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
            .and_then(|duration| Duration::try_from(duration).ok())
            .ok_or_else(|| ParseError::new(text, "a duration such as 500ms, 10s, 5m, 2h or 7d"))?;
        if duration > Self::MAX {
            return Err(ParseError::new(text, "a duration of ten years or less"));
        }
        Ok(Self(duration))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(&str, u128); 5] =
            [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
        let mut left = self.0.as_millis();
        let mut parts = Vec::new();
        for (unit, millis) in UNITS {
            if left >= millis {
                parts.push(format!("{}{unit}", left / millis));
                left %= millis;
            }
        }
        f.pad(&if parts.is_empty() { "0s".into() } else { parts.join(" ") })
    }
}

serde_as_text!(Period);

/// A latency in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
pub struct Micros(pub f64);

impl Micros {
    pub fn from_nanos(nanos: u64) -> Self {
        Self(nanos as f64 / 1e3)
    }

    pub fn seconds(self) -> f64 {
        self.0 / 1e6
    }
}

impl From<Duration> for Micros {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos() as f64 / 1e3)
    }
}

impl fmt::Display for Micros {
    /// Three significant digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0 {
            micros if micros < 999.5 => (micros, "µs"),
            micros if micros < 999_500.0 => (micros / 1e3, "ms"),
            micros => (micros / 1e6, "s"),
        };
        let decimals = text::decimals(value);
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

/// A number of bytes: `64`, `4KiB`, `1MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || ParseError::new(text, "a size such as 64, 512B or 4KiB");
        let text = text.trim();
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit: u64 = match unit.trim().to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1000,
            "mb" => 1000_u64.pow(2),
            "gb" => 1000_u64.pow(3),
            "tb" => 1000_u64.pow(4),
            "k" | "kib" => 1 << 10,
            "m" | "mib" => 1 << 20,
            "g" | "gib" => 1 << 30,
            "t" | "tib" => 1 << 40,
            _ => return Err(invalid()),
        };
        number.parse::<u64>().ok().and_then(|n| n.checked_mul(unit)).map(Self).ok_or_else(invalid)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = |&(_, shift): &(_, u32)| self.0 != 0 && self.0.trailing_zeros() >= shift;
        let (unit, shift) =
            [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(whole).unwrap_or(("B", 0));
        f.pad(&format!("{}{unit}", self.0 >> shift))
    }
}

serde_as_text!(ByteSize);

/// TCP and UDP ports: `20000-20010`, or just one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortRange(pub RangeInclusive<u16>);

impl FromStr for PortRange {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if 0 < first && first <= last => Ok(Self(first..=last)),
            _ => Err(ParseError::new(text, "a port range such as 20000-20010")),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.start(), self.0.end()) {
            (first, last) if first == last => write!(f, "{first}"),
            (first, last) => write!(f, "{first}-{last}"),
        }
    }
}

serde_as_text!(PortRange);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_read_as_people_type_them_and_read_back() {
        for (text, millis) in
            [("500ms", 500), ("1.5s", 1500), ("5m", 300_000), ("1d 2h", 93_600_000)]
        {
            let period: Period = text.parse().unwrap();
            assert_eq!(period.0, Duration::from_millis(millis));
            assert_eq!(period.to_string().parse(), Ok(period));
        }
        for bad in ["", "5", "-1s", "soon", "1 month", "9999999d"] {
            assert!(bad.parse::<Period>().is_err(), "{bad}");
        }
        assert!("9999d".parse::<Period>().unwrap_err().to_string().contains("ten years"));
    }

    #[test]
    fn latencies_show_three_digits() {
        let shown = [2.345, 23.45, 234.5, 999.7, 5974.0, 2e6].map(|us| Micros(us).to_string());
        assert_eq!(shown, ["2.35 µs", "23.4 µs", "234 µs", "1.00 ms", "5.97 ms", "2.00 s"]);
    }

    #[test]
    fn sizes_and_port_ranges_parse() {
        assert_eq!("4 KiB".parse(), Ok(ByteSize(4096)));
        assert_eq!("1kB".parse(), Ok(ByteSize(1000)));
        assert_eq!(ByteSize(16 << 20).to_string(), "16MiB");
        assert!("99999999999999GiB".parse::<ByteSize>().is_err());
        assert_eq!("20000 - 20010".parse(), Ok(PortRange(20000..=20010)));
        for bad in ["0-5", "9-8", "1-70000", "x"] {
            assert!(bad.parse::<PortRange>().is_err(), "{bad}");
        }
    }
}

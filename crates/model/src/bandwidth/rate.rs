//! Bytes a second.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ParseError, text};

/// In units of 10⁹ bytes a second, as nccl-tests prints it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
pub struct Bandwidth(pub f64);

impl Bandwidth {
    /// Ten terabytes a second. More is taken to be a figure in the wrong unit.
    pub const MAX: Self = Self(1e4);

    pub fn of(bytes: u64, time: Duration) -> Self {
        Self(bytes as f64 / time.as_nanos().max(1) as f64)
    }

    pub fn is_plausible(self) -> bool {
        (0.0..=Self::MAX.0).contains(&self.0)
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl FromStr for Bandwidth {
    type Err = ParseError;

    /// `B` is bytes and `b` is bits. A bare number is GB/s.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid =
            || ParseError::new(text, "a bandwidth such as 40GB/s (bytes) or 400Gb/s (bits)");
        let trimmed = text.trim();
        let digits = trimmed.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, unit) = trimmed.split_at(digits.unwrap_or(trimmed.len()));
        let number: f64 = number.parse().map_err(|_| invalid())?;
        let per_giga = if unit.is_empty() { Some(1.0) } else { units_per_gigabyte(unit.trim()) };
        per_giga
            .map(|units| Self(number / units))
            .filter(|rate| rate.is_plausible())
            .ok_or_else(invalid)
    }
}

fn units_per_gigabyte(unit: &str) -> Option<f64> {
    let amount =
        unit.strip_suffix("/s").or(unit.strip_suffix("/sec")).or(unit.strip_suffix("ps"))?;
    let (prefix, per_byte) = match amount.strip_suffix('B') {
        Some(prefix) => (prefix, 1.0),
        None => (amount.strip_suffix("bit").or(amount.strip_suffix('b'))?, 8.0),
    };
    let bytes = match prefix {
        "" => 1.0,
        "k" | "K" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "T" => 1e12,
        "Ki" => 1024.0,
        "Mi" => 1024_f64.powi(2),
        "Gi" => 1024_f64.powi(3),
        // Whoever writes `gb/s` may mean either, and they differ eightfold. `gbps` is always bits.
        "g" if unit != "gb/s" => 1e9,
        "m" if unit != "mb/s" => 1e6,
        _ => return None,
    };
    Some(1e9 / bytes * per_byte)
}

impl fmt::Display for Bandwidth {
    /// Three significant digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0 {
            giga if giga >= 0.9995 || giga == 0.0 => (giga, "GB/s"),
            giga if giga >= 0.000_999_5 => (giga * 1e3, "MB/s"),
            giga => (giga * 1e6, "kB/s"),
        };
        let decimals = text::decimals(value);
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_and_bytes_are_told_apart() {
        for (text, giga) in [
            ("40GB/s", 40.0),
            ("400Gb/s", 50.0),
            ("400 Gbit/s", 50.0),
            ("100gbps", 12.5),
            ("250MB/s", 0.25),
            ("1.5", 1.5),
            ("1GiB/s", 1.073_741_824),
        ] {
            let read: Bandwidth = text.parse().unwrap();
            assert!((read.0 - giga).abs() < 1e-12, "{text}: {read:?}");
        }
        for bad in ["", "fast", "-1GB/s", "NaN", "40GB", "40gb/s", "1e9", "999TB/s"] {
            assert!(bad.parse::<Bandwidth>().is_err(), "{bad}");
        }
    }

    #[test]
    fn three_digits_are_shown() {
        let shown = [386.56, 1.7, 0.0421, 0.000_02, 0.0].map(|giga| Bandwidth(giga).to_string());
        assert_eq!(shown, ["387 GB/s", "1.70 GB/s", "42.1 MB/s", "20.0 kB/s", "0.00 GB/s"]);
    }
}

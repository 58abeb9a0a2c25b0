//! Figures as people read them.

use railsight_model::{Bandwidth, Micros, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Count,
    Micros,
    Ratio,
    PerSecond,
    Bytes,
    GigabytesPerSecond,
    GigabitsPerSecond,
    Times,
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        match self {
            Self::Count => grouped(value as u64),
            Self::Micros if value == 0.0 => "0".into(),
            Self::Micros => Micros(value).to_string(),
            Self::Ratio if value > 0.0 && value < 0.0005 => "<0.1%".into(),
            Self::Ratio => text::percent(value),
            Self::PerSecond => scaled(value, 1e3, &["", "k", "M", "G"]),
            Self::Bytes => scaled(value, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"]),
            Self::GigabytesPerSecond if value == 0.0 => "0".into(),
            Self::GigabytesPerSecond => Bandwidth(value).to_string(),
            Self::GigabitsPerSecond => {
                scaled(value * 1e6, 1e3, &[" kb/s", " Mb/s", " Gb/s", " Tb/s"])
            }
            Self::Times => format!("{}×", digits(value)),
        }
    }

    /// For the head of a column of bare numbers.
    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::Count | Self::PerSecond => None,
            Self::Micros => Some("us"),
            Self::Ratio | Self::Times => Some("ratio"),
            Self::Bytes => Some("bytes"),
            Self::GigabytesPerSecond => Some("GB/s"),
            Self::GigabitsPerSecond => Some("Gbit/s"),
        }
    }
}

/// `12,345`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `4,096 hosts`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number as u64))
}

/// About three significant digits, without zeros at the end.
pub(crate) fn digits(value: f64) -> String {
    let decimals = text::decimals(value);
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut place = 0;
    while value >= step - 0.5 && place + 1 < units.len() {
        (value, place) = (value / step, place + 1);
    }
    if value == 0.0 { "0".into() } else { format!("{}{}", digits(value), units[place]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_a_trace_never_reads_as_nothing() {
        assert_eq!(Unit::Count.show(1_002_003.0), "1,002,003");
        assert_eq!(Unit::PerSecond.show(999_700.0), "1M");
        assert_eq!(Unit::Bytes.show(16_777_216.0), "16 MiB");
        assert_eq!(Unit::GigabitsPerSecond.show(400.0), "400 Gb/s");
        assert_eq!(Unit::GigabitsPerSecond.show(0.0125), "12.5 Mb/s");
        assert_eq!([0.0, 1e-5, 0.04].map(|it| Unit::Ratio.show(it)), ["0%", "<0.1%", "4.0%"]);
    }
}

//! What `ib_write_bw` and the rest of perftest print, and the file that `--out_json` writes.

mod json;
mod log;
mod table;

use railsight_model::{Bandwidth, Collective, Micros, Point};
use serde::Serialize;

use crate::{runs, sweep};

/// The runs in `text`, in the order that they began. None, if it is some other tool's.
pub fn read(text: &str) -> Vec<Run> {
    let runs = log::read(text);
    if runs.is_empty() { json::read(text) } else { runs }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Write,
    Read,
    Send,
    Atomic,
}

impl Verb {
    const ALL: [Self; 4] = [Self::Write, Self::Read, Self::Send, Self::Atomic];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Send => "send",
            Self::Atomic => "atomic",
        }
    }

    /// The stream that a one-way bandwidth test of this verb is.
    pub fn collective(self) -> Option<Collective> {
        match self {
            Self::Write => Some(Collective::RdmaWrite),
            Self::Read => Some(Collective::RdmaRead),
            Self::Send => Some(Collective::RdmaSend),
            Self::Atomic => None,
        }
    }

    fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|verb| word.eq_ignore_ascii_case(verb.as_str()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Bandwidth,
    Latency,
}

impl Measure {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bandwidth => "bandwidth",
            Self::Latency => "latency",
        }
    }
}

/// Which program ran, as far as the output tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Test {
    pub verb: Option<Verb>,
    pub measure: Option<Measure>,
    /// Both ends send, and the first table has their sum.
    pub bidirectional: bool,
}

impl Test {
    /// `RDMA_Write Bidirectional BW Test`. The JSON file joins the words with `_`.
    fn from_title(title: &str) -> Option<Self> {
        let words: Vec<_> =
            title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let (measure, qualities) = match words.as_slice() {
            [qualities @ .., "BW", "Test"] => (Measure::Bandwidth, qualities),
            [qualities @ .., "Latency", "Test"] => (Measure::Latency, qualities),
            _ => return None,
        };
        // From the right, since a prefix such as a pod's name may hold a verb too.
        let is_capitalised = |word: &&&str| word.starts_with(char::is_uppercase);
        let verb =
            qualities.iter().rev().filter(is_capitalised).find_map(|word| Verb::named(word))?;
        let bidirectional = qualities.contains(&"Bidirectional");
        Some(Self { verb: Some(verb), measure: Some(measure), bidirectional })
    }
}

/// One table of results, or one attempt that gave none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub test: Test,
    pub device: Option<String>,
    /// `infiniband`, `roce` or `iwarp`.
    pub transport: Option<&'static str>,
    /// None for `--run_infinitely`, which has no end to reach.
    pub completed: Option<bool>,
    pub failure: Option<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Row {
    pub size_bytes: u64,
    /// The average.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth_gb_per_s: Option<Bandwidth>,
    /// Old releases print only the typical latency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_avg_us: Option<Micros>,
    /// The median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_typical_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_p99_us: Option<Micros>,
}

impl Row {
    fn has_figure(&self) -> bool {
        self.bandwidth_gb_per_s.is_some()
            || self.latency_avg_us.or(self.latency_typical_us).is_some()
    }
}

impl Run {
    /// One for each size that has a bandwidth, smallest first.
    pub fn points(&self) -> Vec<Point> {
        sweep::one_per_size(self.rows.iter().filter_map(|row| {
            let rate = row.bandwidth_gb_per_s?;
            Some(Point {
                size_bytes: row.size_bytes,
                busbw_gb_per_s: rate,
                algbw_gb_per_s: None,
                latency_us: Micros(row.size_bytes as f64 / rate.0 / 1e3),
            })
        }))
    }

    fn failed(self, why: String) -> Self {
        Self { completed: Some(false), failure: Some(why), ..self }
    }

    fn cut_off(self) -> Self {
        let why = runs::ends_after(self.rows.len());
        self.failed(why)
    }
}

/// What perftest prints as `MB/sec` is mebibytes, as its later releases spell it.
const GIGABYTES_PER_MEBIBYTE: f64 = 1_048_576.0 / 1e9;

/// From the banner's `Transport type` and `Link type`.
fn transport(transport_type: Option<&str>, link_type: Option<&str>) -> Option<&'static str> {
    match (transport_type?, link_type?) {
        ("IW", _) => Some("iwarp"),
        ("IB", "IB") => Some("infiniband"),
        ("IB", "Ethernet") => Some("roce"),
        _ => None,
    }
}

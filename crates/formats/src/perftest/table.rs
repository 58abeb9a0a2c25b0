//! The table of results, read by its header.

use railsight_model::{Bandwidth, Micros};

use super::{GIGABYTES_PER_MEBIBYTE, Measure, Row};

pub(super) struct Table {
    /// Each heading without its spaces: `BWaverage[MB/sec]`.
    headings: Vec<String>,
    /// The bare numbers, such as a time in seconds, that a logger puts before each line.
    prefix_numbers: usize,
}

impl Table {
    pub(super) fn from_header(line: &str) -> Option<Self> {
        let (prefix, header) = line.split_at(line.find("#bytes")?);
        // A heading may have several words, and ends with its unit if it has one.
        let words: Vec<_> = header.split_whitespace().collect();
        let headings = words.split_inclusive(|word| word.starts_with('#') || word.ends_with(']'));
        let table = Self {
            headings: headings.map(<[&str]>::concat).collect(),
            prefix_numbers: prefix
                .split_whitespace()
                .rev()
                .take_while(|word| is_number(word))
                .count(),
        };
        table.headings.iter().any(|heading| heading == "#iterations").then_some(table)
    }

    pub(super) fn measure(&self) -> Measure {
        if self.column("BWaverage").is_some() { Measure::Bandwidth } else { Measure::Latency }
    }

    pub(super) fn row(&self, line: &str, may_be_cut: bool) -> Option<Row> {
        let words: Vec<_> = line.split_whitespace().collect();
        let columns = self.prefix_numbers..self.prefix_numbers + self.headings.len();
        let cells =
            words.split(|word| !is_number(word)).find_map(|run| run.get(columns.clone()))?;
        if may_be_cut && !self.is_whole(cells.last()?) {
            return None;
        }
        let figure = |name| {
            let (index, unit) = self.column(name)?;
            Some((cells[index].parse::<f64>().ok()?, unit))
        };
        let latency =
            |name| figure(name).filter(|(_, unit)| *unit == "usec").map(|(time, _)| Micros(time));
        let row = Row {
            size_bytes: cells[0].parse().ok()?,
            bandwidth_gb_per_s: figure("BWaverage").and_then(|(rate, unit)| bandwidth(rate, unit)),
            latency_avg_us: latency("t_avg"),
            latency_typical_us: latency("t_typical"),
            latency_p99_us: latency("99%percentile"),
        };
        Some(row).filter(Row::has_figure)
    }

    /// Its place and its unit.
    fn column(&self, name: &str) -> Option<(usize, &str)> {
        self.headings.iter().enumerate().find_map(|(index, heading)| {
            Some((index, heading.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?))
        })
    }

    /// Message rates are printed with six decimals, and all else with two.
    fn is_whole(&self, last_cell: &str) -> bool {
        let is_rate = self.headings.last().is_some_and(|heading| heading.ends_with("[Mpps]"));
        last_cell
            .split_once('.')
            .is_some_and(|(_, decimals)| decimals.len() >= if is_rate { 6 } else { 2 })
    }
}

fn is_number(word: &str) -> bool {
    word.parse::<f64>().is_ok()
}

fn bandwidth(rate: f64, unit: &str) -> Option<Bandwidth> {
    match unit {
        "MB/sec" | "MiB/sec" => Some(Bandwidth(rate * GIGABYTES_PER_MEBIBYTE)),
        _ => format!("1{unit}").parse().ok().map(|Bandwidth(unit)| Bandwidth(rate * unit)),
    }
}

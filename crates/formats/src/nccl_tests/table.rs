//! The table of results, read by its header.
//!
//! A row is printed in three parts with the timed work between them, so NCCL's own messages can
//! start right after a cell, and the row then goes on some lines later.

use railsight_model::{Bandwidth, Micros};

use super::Row;
use super::devices::Devices;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Size,
    Time,
    Algbw,
    Busbw,
    /// The number of wrong values.
    Wrong,
    /// The largest error, which rounding alone puts above zero. rccl-tests stars one that is too large.
    Error,
    Other,
}

impl Column {
    fn named(heading: &str) -> Self {
        match heading {
            "size" | "bytes" => Self::Size,
            "time" | "cputime" => Self::Time,
            "algbw" => Self::Algbw,
            "busbw" => Self::Busbw,
            "#wrong" => Self::Wrong,
            "error" | "res" => Self::Error,
            _ => Self::Other,
        }
    }

    fn holds(self, cell: &str) -> bool {
        match self {
            Self::Other => true,
            Self::Size => cell.parse::<u64>().is_ok(),
            Self::Wrong | Self::Error if cell == "N/A" => true,
            _ => cell.trim_end_matches('*').parse::<f64>().is_ok(),
        }
    }
}

pub(super) struct Table {
    /// Up to the last that matters.
    columns: Vec<Column>,
    /// The words that a launcher or logger puts before each line.
    prefix_words: usize,
    micros_per_time_unit: f64,
    rate_units_per_gigabyte: f64,
    /// Of a row that is not yet whole.
    cells: Vec<String>,
    rows_begun: usize,
}

impl Table {
    pub(super) fn from_header(words: &[&str]) -> Option<Self> {
        let is_first = |word: &&str| matches!(word.trim_start_matches('#'), "size" | "bytes");
        let (prefix, headings) = words.split_at(words.iter().position(is_first)?);
        let named = headings[1..].iter().map(|heading| Column::named(heading));
        let mut columns: Vec<_> = [Column::Size].into_iter().chain(named).collect();
        columns.truncate(columns.iter().rposition(|&column| column != Column::Other)? + 1);
        let figures = [Column::Time, Column::Algbw, Column::Busbw];
        figures.iter().all(|figure| columns.contains(figure)).then(|| Self {
            columns,
            prefix_words: prefix.iter().filter(|&&word| word != "#").count(),
            // Releases that head the column `bytes` count milliseconds, and print no units.
            micros_per_time_unit: if headings[0].ends_with("bytes") { 1e3 } else { 1.0 },
            rate_units_per_gigabyte: 1.0,
            cells: Vec::new(),
            rows_begun: 0,
        })
    }

    pub(super) fn rows_begun(&self) -> usize {
        self.rows_begun
    }

    /// The row that this line completes.
    pub(super) fn read(&mut self, words: &[&str], devices: &Devices) -> Option<Row> {
        if let Some(start) = self.start_of_row(words) {
            self.rows_begun += 1;
            self.cells = self.cells_of(&words[start..], 0, devices);
        } else if !self.cells.is_empty() {
            const SHORTEST_PART: usize = 3;
            let part = self.cells_of(words.get(self.prefix_words..)?, self.cells.len(), devices);
            self.cells.extend(Some(part).filter(|part| part.len() >= SHORTEST_PART)?);
        } else if self.rows_begun == 0 {
            words.iter().for_each(|word| self.note_unit(word));
        }
        if self.cells.len() < self.columns.len() {
            return None;
        }
        let row = self.row();
        self.cells.clear();
        row
    }

    fn note_unit(&mut self, word: &str) {
        match word {
            "(ms)" => self.micros_per_time_unit = 1e3,
            "(Gb/s)" => self.rate_units_per_gigabyte = 8.0,
            "(MB/s)" => self.rate_units_per_gigabyte = 1e3,
            _ => {}
        }
    }

    /// Every release starts a row with a size, a count and the name of a type.
    fn start_of_row(&self, words: &[&str]) -> Option<usize> {
        // Room for a prefix that the header lacks, but not for a message that ends in numbers.
        let head = &words[..words.len().min(self.prefix_words + 4)];
        head.windows(3).position(|cells| {
            cells[..2].iter().all(|cell| Column::Size.holds(cell))
                && cells[2].starts_with(|c: char| c.is_ascii_lowercase())
        })
    }

    /// As many of `words` as fit the columns from `first` on.
    fn cells_of(&self, words: &[&str], first: usize, devices: &Devices) -> Vec<String> {
        let mut cells = Vec::new();
        for (&column, &word) in self.columns[first..].iter().zip(words) {
            if column.holds(word) && !word.contains(':') {
                cells.push(word.into());
            } else {
                cells.extend(cell_before_message(column, word, devices).map(String::from));
                break;
            }
        }
        cells
    }

    fn row(&self) -> Option<Row> {
        let cells = || self.columns.iter().zip(&self.cells);
        // The first of each name is the out-of-place one.
        let cell = |name| cells().find(|(column, _)| **column == name).map(|(_, cell)| cell);
        let number = |name| cell(name)?.parse::<f64>().ok();
        Some(Row {
            size_bytes: cell(Column::Size)?.parse().ok()?,
            time_us: Micros(number(Column::Time)? * self.micros_per_time_unit),
            algbw_gb_per_s: Bandwidth(number(Column::Algbw)? / self.rate_units_per_gigabyte),
            busbw_gb_per_s: Bandwidth(number(Column::Busbw)? / self.rate_units_per_gigabyte),
            wrong: cells().any(|(column, cell)| match column {
                Column::Wrong => cell.parse().is_ok_and(|count: f64| count > 0.0),
                Column::Error => cell.ends_with('*'),
                _ => false,
            }),
        })
    }
}

/// The `0` of `0gpu1:77:77`. Most messages start with a host's name, which may start with a digit.
fn cell_before_message<'a>(column: Column, word: &'a str, devices: &Devices) -> Option<&'a str> {
    const LONGEST_CELL: usize = 16;
    let mut splits = (0..=LONGEST_CELL).filter_map(|at| word.split_at_checked(at));
    let from_host =
        |rest: &str| rest.split_once(':').is_some_and(|(host, _)| devices.has_host(host));
    let starts_message = |rest: &str| rest.starts_with(|c: char| c.is_alphabetic() || c == '[');
    let (cell, _) = splits
        .clone()
        .find(|(_, rest)| from_host(rest))
        .or_else(|| splits.rfind(|(cell, rest)| column.holds(cell) && starts_message(rest)))?;
    (!cell.is_empty() && column.holds(cell)).then_some(cell)
}

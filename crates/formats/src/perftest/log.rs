//! The text that the programs print. A file may hold both ends' output, in turn or mixed.

use super::table::Table;
use super::{Measure, Run, Test, Verb, transport};
use crate::runs::{Drafts, is_epilogue};
use crate::transcript::{self, Line, quotation};

/// Errors by which a run that printed no banner is known to be perftest's.
const SETUP_ERRORS: [&str; 8] = [
    "Unable to init the socket connection",
    "Unable to open file descriptor for socket connection",
    "Unable to read from socket/rdma_cm",
    "Unable to perform rdma_client function",
    "Unable to perform rdma_server function",
    "Unable to find the Infiniband/RoCE device",
    "Couldn't get context for the device",
    "Failed to exchange data between server and clients",
];

/// How perftest's errors begin.
const ERROR_OPENINGS: [&str; 9] = [
    "Completion with error",
    "Failed ",
    "Couldn't ",
    "Unable to ",
    "Bad wc status",
    "Did not get Message",
    "Problems with ",
    "IB device ",
    "Port number ",
];

pub(super) fn read(text: &str) -> Vec<Run> {
    let mut reader = Reader::default();
    for line in transcript::lines(text) {
        reader.read(&line);
        if reader.runs.is_overfull() {
            break;
        }
    }
    reader.runs.into_vec().into_iter().map(Reading::finish).collect()
}

/// What comes before a run's banner.
#[derive(Default)]
struct Prelude {
    command: Option<Test>,
    is_endless: bool,
    is_server: bool,
    error: Option<String>,
}

impl Prelude {
    fn has_begun(&self) -> bool {
        self.command.is_some() || self.is_server
    }
}

#[derive(Default)]
struct Reading {
    run: Run,
    prelude: Prelude,
    transport_type: Option<String>,
    is_connected: bool,
    table: Option<Table>,
    /// The rules since the last row. One closes the table.
    rules: usize,
    /// The first since the last row.
    error: Option<String>,
}

impl Reading {
    fn is_closed(&self) -> bool {
        self.rules > 0 && !self.run.rows.is_empty()
    }

    fn read(&mut self, line: &Line) {
        if let Some(row) = self.table.as_ref().and_then(|table| table.row(&line.text, line.is_last))
        {
            self.run.rows.push(row);
            (self.rules, self.error) = (0, None);
        } else if let Some(device) = setting(&line.text, "Device") {
            self.run.device.get_or_insert_with(|| quotation(device));
        } else if let Some(kind) = setting(&line.text, "Transport type") {
            self.transport_type = Some(kind.into());
        } else if let Some(link) = setting(&line.text, "Link type") {
            self.run.transport = transport(self.transport_type.as_deref(), Some(link));
        } else if line.text.contains("remote address") {
            self.is_connected = true;
        }
    }

    fn finish(self) -> Run {
        let Test { verb, measure, .. } = self.run.test;
        // The target of timed reads takes no part, and so has no table to print.
        let is_passive = self.prelude.is_server
            && self.is_connected
            && self.table.is_none()
            && matches!((verb, measure), (Some(Verb::Read | Verb::Atomic), Some(Measure::Latency)));
        let is_endless = match self.run.rows.as_slice() {
            [] => false,
            [_] => self.prelude.is_endless,
            [first, rest @ ..] => rest.iter().all(|row| row.size_bytes == first.size_bytes),
        };
        let is_closed = self.is_closed();
        match self.error {
            Some(error) => self.run.failed(error),
            None if is_closed || is_passive => Run { completed: Some(true), ..self.run },
            None if is_endless => self.run,
            None => self.run.cut_off(),
        }
    }
}

#[derive(Default)]
struct Reader {
    runs: Drafts<Reading>,
    prelude: Prelude,
    /// Whether the line before was a rule that was taken to close a table.
    follows_rule: bool,
}

impl Reader {
    fn read(&mut self, line: &Line) {
        let (text, source) = (&*line.text, line.source);
        let follows_rule = std::mem::take(&mut self.follows_rule);
        if let Some(test) = text.contains(" Test").then(|| Test::from_title(text)).flatten() {
            self.read_title(source, test, follows_rule);
        } else if let Some(table) = Table::from_header(text) {
            self.read_header(source, table);
        } else if let Some(error) = error_in(text) {
            self.read_error(source, error);
        } else if let Some(test) = command_in(text) {
            let is_endless = text.contains("--run_infinitely");
            self.prelude = Prelude { command: Some(test), is_endless, ..Prelude::default() };
        } else if text.contains("Waiting for client to connect") {
            self.prelude.is_server = true;
        } else if let Some(run) = self.runs.of(source) {
            self.follows_rule = text.contains("----------") && !self.prelude.has_begun();
            run.rules += usize::from(self.follows_rule);
            let rows = run.run.rows.len();
            run.read(line);
            if run.run.rows.len() > rows {
                // What came amid a table announced no other run.
                self.prelude = Prelude::default();
            }
        }
    }

    fn read_title(&mut self, source: &str, test: Test, follows_rule: bool) {
        let is_own = self.runs.is_writing(source);
        if let Some(last) = self.runs.of(source).filter(|_| is_own) {
            // That rule opens this banner.
            last.rules = last.rules.saturating_sub(follows_rule.into());
            let is_starting = !last.is_connected && last.table.is_none() && last.error.is_none();
            if is_starting && last.run.test == test {
                // The other end of the same run.
                self.prelude = Prelude::default();
                return;
            }
        }
        self.begin(source, Some(test));
    }

    fn read_header(&mut self, source: &str, table: Table) {
        match self.runs.of(source) {
            Some(last)
                if last.run.rows.is_empty()
                    && (last.error.is_none() || !self.prelude.has_begun()) => {}
            // Another table under the same banner, as `--report-both` prints.
            Some(last)
                if !self.prelude.has_begun() && last.run.test.measure == Some(table.measure()) =>
            {
                let run = Run { rows: Vec::new(), ..last.run.clone() };
                self.runs.begin(source, Reading { run, ..Reading::default() });
            }
            _ => self.begin(source, None),
        }
        if let Some(reading) = self.runs.of(source) {
            reading.run.test.measure = Some(table.measure());
            reading.table = Some(table);
        }
    }

    fn read_error(&mut self, source: &str, error: &str) {
        let is_expected = self.prelude.command.is_some();
        let under_way = |run: &&mut Reading| !run.is_closed() && !is_expected;
        if let Some(run) = self.runs.of(source).filter(under_way) {
            run.error.get_or_insert_with(|| quotation(error));
            return;
        }
        let first = self.prelude.error.get_or_insert_with(|| quotation(error)).clone();
        if SETUP_ERRORS.iter().any(|known| error.contains(known)) {
            self.begin(source, None);
            if let Some(run) = self.runs.of(source) {
                run.error = Some(first);
            }
        }
    }

    fn begin(&mut self, source: &str, title: Option<Test>) {
        let prelude = std::mem::take(&mut self.prelude);
        let run = Run { test: title.or(prelude.command).unwrap_or_default(), ..Run::default() };
        self.runs.begin(source, Reading { run, prelude, ..Reading::default() });
    }
}

/// The `mlx5_0` of `Device : mlx5_0`.
fn setting<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_once(name)?.1.trim_start().strip_prefix(':')?.split_whitespace().next()
}

fn error_in(line: &str) -> Option<&str> {
    let start = ERROR_OPENINGS.iter().filter_map(|opening| line.find(opening)).min()?;
    Some(&line[start..])
}

/// The test of a line that names a program such as `ib_write_bw`.
fn command_in(line: &str) -> Option<Test> {
    if !line.contains("ib_") || is_epilogue(line) {
        return None;
    }
    let mut names = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let (verb, measure) =
        names.find_map(|name| match name.strip_prefix("ib_")?.split_once('_')? {
            (verb, "bw") => Some((Verb::named(verb)?, Measure::Bandwidth)),
            (verb, "lat") => Some((Verb::named(verb)?, Measure::Latency)),
            _ => None,
        })?;
    let bidirectional =
        line.split_whitespace().any(|word| matches!(word, "-b" | "--bidirectional"));
    Some(Test { verb: Some(verb), measure: Some(measure), bidirectional })
}

//! Results go to stdout, logs to stderr, and text from the network does no harm in either.

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use comfy_table::{CellAlignment, presets};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use railsight_model::{Transport, text};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

/// How a command that ran ends.
pub(crate) enum Verdict {
    Fine,
    Problem,
    CannotTell,
}

impl Verdict {
    pub(crate) fn problem_if(found: bool) -> Self {
        if found { Self::Problem } else { Self::Fine }
    }
}

/// `println!`, except that a reader who has left, as `head` does, is no reason to panic.
macro_rules! say {
    ($($argument:tt)*) => { $crate::output::write_line(format_args!($($argument)*)) };
}
pub(crate) use say;

pub(crate) fn write_line(line: fmt::Arguments) {
    let _nobody_is_reading = writeln!(std::io::stdout(), "{line}");
}

pub(crate) fn complain(error: &anyhow::Error) {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    let _nobody_is_reading =
        writeln!(std::io::stderr(), "railsight: {}", text::printable(&causes.join(": ")));
}

/// Whether a server has said that its cluster is simulated.
static IS_SIMULATED: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_simulated() {
    IS_SIMULATED.store(true, Ordering::Relaxed);
}

const SIMULATED: &str =
    "SIMULATED: this server runs `railsight demo`, and none of its hosts is real.";

/// For a command whose output goes into a file or another command.
pub(crate) fn warn_simulated() {
    if !IS_SIMULATED.swap(true, Ordering::Relaxed) {
        tracing::warn!("{SIMULATED}");
    }
}

/// Once, above the report.
pub(crate) fn say_simulated() {
    if !IS_SIMULATED.swap(true, Ordering::Relaxed) {
        say!("{SIMULATED}\n");
    }
}

#[derive(Serialize)]
struct Simulated<'a, T> {
    simulated: bool,
    #[serde(flatten)]
    value: &'a T,
}

/// Prints `value` as JSON, or else has `for_people` print it.
pub(crate) fn show<T: Serialize>(
    json: bool,
    value: &T,
    for_people: impl FnOnce(&T),
) -> serde_json::Result<()> {
    if json && IS_SIMULATED.load(Ordering::Relaxed) {
        say!("{}", serde_json::to_string_pretty(&Simulated { simulated: true, value })?);
    } else if json {
        say!("{}", serde_json::to_string_pretty(value)?);
    } else {
        for_people(value);
    }
    Ok(())
}

pub(crate) fn start_logging(level: Option<Level>) {
    let level = level.unwrap_or(Level::INFO);
    let fields = debug_fn(|line, _, value| line.write_str(&text::printable(&format!("{value:?}"))))
        .delimited(" ");
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(fields)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let ours = Targets::new().with_target("railsight", level).with_default(Level::ERROR);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

pub(crate) fn local_time(at: Timestamp) -> impl Display {
    at.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// `1 switch`, `2 switches`.
pub(crate) fn count_switches(number: usize) -> String {
    format!("{number} {}", if number == 1 { "switch" } else { "switches" })
}

/// What an RDMA port speaks, such as `soft RoCE v2`.
pub(crate) fn technology(transport: Transport, is_software: bool) -> String {
    match (transport.is_rdma(), is_software) {
        (false, _) => "RDMA without RC".into(),
        (true, false) => transport.title().into(),
        (true, true) => format!("soft {}", transport.title()),
    }
}

/// Columns without rules. A heading that starts with `>` has its column aligned to the right.
pub(crate) struct Table(comfy_table::Table);

impl Table {
    pub(crate) fn new(headings: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    pub(crate) fn row(&mut self, cells: &[&dyn Display]) {
        self.0.add_row(cells.iter().map(|cell| text::printable(&cell.to_string()).into_owned()));
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.trim_fmt())
    }
}

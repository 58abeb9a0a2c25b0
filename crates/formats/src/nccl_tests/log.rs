//! The text that the programs print, with whatever else the job wrote to the same file.

use std::collections::BTreeSet;

use railsight_model::Collective;

use super::devices::Device;
use super::table::Table;
use super::{Draft, Run, collective_of};
use crate::runs::{Drafts, is_epilogue};
use crate::transcript::{self, Line, quotation};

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

/// The parts of a run's output, in order. Any may be missing; one that comes again opens a new run.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Part {
    Version,
    Name,
    Parameters,
    Devices,
    Table,
}

struct Reading {
    draft: Draft,
    part: Part,
    table: Option<Table>,
}

impl Reading {
    fn finish(mut self) -> Run {
        let begun = self.table.as_ref().map_or(0, Table::rows_begun);
        self.draft.broken_rows = begun.saturating_sub(self.draft.rows.len());
        self.draft.finish()
    }

    fn is_past(&self, part: Part) -> bool {
        // A header that is printed twice heads one table.
        let is_repeat = part == Part::Table && self.draft.rows.is_empty();
        self.draft.out_of_bounds.is_some() || (self.part >= part && !is_repeat)
    }

    fn read(&mut self, line: &str, words: &[&str]) {
        let draft = &mut self.draft;
        if let Some(table) = &mut self.table {
            draft.rows.extend(table.read(words, &draft.devices));
        } else if let Some(device) = Device::read(words) {
            draft.devices.add(device);
        }
        if let Some(program) = program_in_banner(line) {
            draft.collective = collective_of(program);
        } else if let Some(count) = out_of_bounds(line) {
            draft.out_of_bounds = draft.out_of_bounds.max(Some(count));
        } else if let Some((_, network)) = line.split_once("INFO Using network ") {
            draft.network.get_or_insert_with(|| quotation(network).to_lowercase());
        }
        draft.is_rccl |= is_from_rccl(line);
    }
}

#[derive(Default)]
struct Reader {
    runs: Drafts<Reading>,
    /// What the command lines since the last run began would start.
    commands: BTreeSet<Collective>,
    commands_are_rccl: bool,
}

impl Reader {
    fn read(&mut self, line: &Line) {
        let words: Vec<_> = line.text.split_whitespace().collect();
        let table = line.text.contains("busbw").then(|| Table::from_header(&words)).flatten();
        if let Some(part) = table.as_ref().map(|_| Part::Table).or_else(|| part_of(&line.text)) {
            self.enter(line.source, part);
        }
        let error = error_in(&line.text);
        let has_ended = |run: &mut Reading| run.draft.out_of_bounds.is_some();
        let is_expected = !self.commands.is_empty();
        if error.is_some()
            && self.runs.of(line.source).is_none_or(|run| is_expected && has_ended(run))
        {
            // The program can fail before it has printed anything else.
            self.enter(line.source, Part::Parameters);
        }
        if let Some(run) = self.runs.of(line.source) {
            run.read(&line.text, &words);
            run.table = run.table.take().or(table);
            run.draft.error = run.draft.error.take().or(error);
        }
        self.note_commands(&line.text, &words);
    }

    fn enter(&mut self, source: &str, part: Part) {
        if let Some(run) = self.runs.of(source).filter(|run| !run.is_past(part)) {
            run.part = part;
            return;
        }
        // Of several commands, nothing tells which one this is.
        let mut commands = std::mem::take(&mut self.commands);
        let collective = commands.pop_first().filter(|_| commands.is_empty());
        let is_rccl = std::mem::take(&mut self.commands_are_rccl);
        let draft = Draft { collective, is_rccl, ..Draft::default() };
        self.runs.begin(source, Reading { draft, part, table: None });
    }

    /// A program's name counts only where it is run: a build or a listing names them too.
    fn note_commands(&mut self, line: &str, words: &[&str]) {
        if !(line.contains("_perf") || line.contains("_test")) || is_epilogue(line) {
            return;
        }
        let is_launched = ["mpirun ", "mpiexec ", "srun "].iter().any(|name| line.contains(name));
        for (index, word) in words.iter().enumerate() {
            let has_options =
                words.get(index + 1).is_some_and(|next| next.starts_with(['-', '\\']));
            let is_typed = word.starts_with("./")
                && words[..index].last().is_none_or(|prompt| prompt.ends_with(['$', '#', '+']));
            if let Some(collective) =
                collective_of(word).filter(|_| is_launched || has_options || is_typed)
            {
                self.commands.insert(collective);
                self.commands_are_rccl = word.contains("rccl");
            }
        }
    }
}

fn part_of(line: &str) -> Option<Part> {
    if line.contains("# nccl-tests version ") || line.contains("# rccl-tests version ") {
        Some(Part::Version)
    } else if line.contains("Collective test starting:") {
        Some(Part::Name)
    } else if line.contains("nThread") && line.contains("nGpus") {
        Some(Part::Parameters)
    } else {
        line.contains("# Using devices").then_some(Part::Devices)
    }
}

fn program_in_banner(line: &str) -> Option<&str> {
    let (_, program) = line.split_once("Collective test ")?.1.split_once(':')?;
    // A name that the end of the file has cut must not undo the whole one.
    program.split_whitespace().next().filter(|name| name.contains("_perf"))
}

/// `Out of bounds values : 0 OK`.
fn out_of_bounds(line: &str) -> Option<u64> {
    let (_, verdict) = line.split_once("Out of bounds values")?.1.split_once(':')?;
    let count: u64 = verdict.split_whitespace().next()?.parse().ok()?;
    Some(count.max(verdict.contains("FAILED").into()))
}

fn is_from_rccl(line: &str) -> bool {
    ["rccl-tests:", "# rccl-tests", "RCCL version", "Errors with asterisks"]
        .iter()
        .any(|phrase| line.contains(phrase))
}

/// `gpu1: Test NCCL failure common.cu:401 'remote process exited / '`, without the place in the source.
fn error_in(line: &str) -> Option<String> {
    let (before, after) = line.split_once("Test ")?;
    let host = before.trim_end().strip_suffix(':').and_then(|rest| rest.split_whitespace().last());
    let on_host = host.map(|host| format!(" on {host}")).unwrap_or_default();
    if after.starts_with("timeout (") {
        return Some(quotation(&format!("the test timed out{on_host}")));
    }
    let (library, place_and_cause) = after.split_once(" failure ")?;
    let cause = place_and_cause.split_once('\'').unwrap_or_default().1;
    let cause = cause.trim_end_matches(['\'', '/', ' ']);
    let colon = if cause.is_empty() { "" } else { ": " };
    matches!(library, "NCCL" | "RCCL" | "CUDA" | "HIP")
        .then(|| quotation(&format!("{library} failed{on_host}{colon}{cause}")))
}

//! The readers of other tools' output, against recordings and against damage to them.

#![allow(clippy::unwrap_used, reason = "a failed step fails the test")]

mod corpus;
mod damage;
mod forwarding_tables;
mod ib_tools;
mod ibnetdiscover;
mod nccl_tests;
mod opensm_conf;
mod partitions;
mod perftest;

use std::path::Path;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name))
        .unwrap()
}

#[track_caller]
fn only<T: std::fmt::Debug>(mut runs: Vec<T>) -> T {
    assert_eq!(runs.len(), 1, "{runs:#?}");
    runs.remove(0)
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= expected.abs() * 1e-6, "{found} is not {expected}");
}

/// What launchers, loggers and mail programs put before each line.
const PREFIXES: [&str; 10] = [
    "[1,0]<stdout>:",
    "[prterun-a-7@1,0]<stdout>: ",
    " 0: ",
    "gpu1: ",
    "[pod/write-bw-0/main] ",
    "2025-03-01T10:00:00.123456789Z ",
    "Mar  1 10:00:00 gpu1 job[77]: ",
    "1740823200.25 ",
    "> > ",
    "\x1b[32m",
];

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\r\n"]).collect()
}

/// Two processes' lines in turn, as `srun --label` shows them.
fn interleaved(first: &str, second: &str) -> String {
    let mut lines = [first.lines(), second.lines()];
    let mut text = String::new();
    for _ in 0..first.lines().count().max(second.lines().count()) {
        for (task, lines) in lines.iter_mut().enumerate() {
            text.extend(lines.next().map(|line| format!("{task}: {line}\n")));
        }
    }
    text
}

/// As a mail program breaks long lines between words.
fn wrapped(text: &str, width: usize) -> String {
    let mut wrapped = String::new();
    for line in text.lines() {
        let mut column = 0;
        for word in line.split_whitespace() {
            if column + word.len() > width {
                wrapped.push('\n');
                column = 0;
            }
            wrapped.extend([word, " "]);
            column += word.len() + 1;
        }
        wrapped.push('\n');
    }
    wrapped
}

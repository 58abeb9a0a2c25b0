//! How long Chromium takes to show each page of the demo:
//! `cargo bench -p railsight-cli --bench console -- --help`.
//!
//! The simulated agents, the server and the browser all run on this machine, so a page's time
//! includes waiting for a core.

#![allow(clippy::unwrap_used, reason = "a failed step fails the benchmark")]

#[path = "../tests/it/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Instant;

use clap::Parser;
use nix::sys::signal::Signal;
use railsight_model::Period;
use support::cluster::Home;
use support::process::Daemon;

#[derive(Parser)]
struct Args {
    #[arg(default_value_t = 4096)]
    hosts: usize,
    /// For the hosts to join, and their faults to be found.
    #[arg(long, default_value = "5m")]
    settle: Period,
    /// A folder for a picture of each page.
    #[arg(long)]
    pictures: Option<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let (args, home, began) = (Args::parse(), Home::new(), Instant::now());
    let demo = format!("demo --nodes {} --listen 127.0.0.1:0", args.hosts);
    let mut demo = Daemon::start(&mut home.railsight(&demo));
    let mut tour = support::browser::script("tour.js");
    tour.arg(demo.line_after("console  "));
    if let Some(folder) = args.pictures {
        tour.arg("--pictures").arg(std::path::absolute(folder).unwrap());
    }
    sleep(args.settle.0.saturating_sub(began.elapsed()));
    let toured = tour.status().unwrap();
    demo.signal(Signal::SIGINT);
    assert!(demo.exit_code() == Some(0) && toured.success());
}

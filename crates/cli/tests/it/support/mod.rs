//! Starting railsight and other programs, and waiting for what they do.

pub(crate) mod browser;
pub(crate) mod cluster;
pub(crate) mod gpu;
pub(crate) mod http;
pub(crate) mod ibsim;
pub(crate) mod kube;
pub(crate) mod leaf_spine;
pub(crate) mod metrics;
pub(crate) mod nccl_worker;
pub(crate) mod netns;
pub(crate) mod places;
pub(crate) mod postgres;
pub(crate) mod process;
pub(crate) mod root;
pub(crate) mod streams;
pub(crate) mod vm;
pub(crate) mod webhook;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub(crate) const RAILSIGHT: &str = env!("CARGO_BIN_EXE_railsight");

/// Generous, since it matters only when a test fails.
const PATIENCE: Duration = Duration::from_secs(90);

/// Looks until `accept` likes what it sees, and returns that.
#[track_caller]
pub(crate) fn wait_for<T: Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let start = Instant::now();
    loop {
        let looked = Instant::now();
        let seen = look();
        if accept(&seen) {
            return seen;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}; last saw {seen:#?}");
        // Under emulation looking is costly, and must leave the CPU to what it looks at.
        std::thread::sleep(
            (looked.elapsed() * 4).clamp(Duration::from_millis(100), Duration::from_secs(1)),
        );
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

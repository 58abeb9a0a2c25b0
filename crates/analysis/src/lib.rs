//! Turns measurements into findings.
//!
//! [`Measurements`] holds each path's recent reports. [`assess`] looks at those and at the hosts,
//! and says what seems wrong at this moment. The [`Ledger`] opens a finding for what has seemed
//! wrong for long enough, and resolves it once that has stopped. [`bandwidth`] keeps the
//! matrix, adds its own suspicions, and answers the gate. Nothing here reads a clock.

mod assess;
pub mod bandwidth;
mod baseline;
mod blame;
mod cabling;
mod changes;
mod classes;
mod effect;
pub mod explain;
mod history;
mod hosts;
pub mod ib;
mod judging;
mod last_known;
pub mod latency;
mod leaves;
mod ledger;
mod measurements;
mod opinions;
mod paths;
pub mod retest;
pub mod sm_config;
mod thresholds;
mod track;
mod verdict;
mod wording;

pub use assess::{Assessment, HostView, Topic, World, assess};
pub use baseline::{Baselines, PathClass};
pub use blame::Questions;
pub use changes::inventory_events;
pub use classes::Classes;
pub use history::HostHistory;
pub use hosts::{NAME_CLASH_LASTS, nics_down};
pub use last_known::with_last_known;
pub use leaves::Stranded;
pub use ledger::{Entry, Ledger};
pub use measurements::{Measurements, Succession};
pub use opinions::{Concern, Opinions, Watcher, is_pause_root};
pub use thresholds::Thresholds;
pub use track::{Sample, Track};

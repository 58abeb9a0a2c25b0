//! The commands that report, one to a file. Each prints for people, or JSON with `--json`.

mod events;
mod findings;
mod inventory;
mod paths;
mod ping;
mod status;

pub(crate) use events::events;
pub(crate) use findings::findings;
pub(crate) use inventory::inventory;
pub(crate) use paths::{path_table, paths};
pub(crate) use ping::ping;
use railsight_model::{Summary, text};
pub(crate) use status::status;

use crate::output::or_dash;

/// The cells under P50, P99, MAX and LOSS. What is unknown shows as a dash, never as zero.
fn figure_cells(round_trip: Option<&Summary>, sent: u64, lost: u64) -> [String; 4] {
    [
        or_dash(round_trip.map(|summary| summary.p50_us)),
        or_dash(round_trip.map(|summary| summary.p99_us)),
        or_dash(round_trip.map(|summary| summary.max_us)),
        or_dash((sent > 0).then(|| text::percent(lost as f64 / sent as f64))),
    ]
}

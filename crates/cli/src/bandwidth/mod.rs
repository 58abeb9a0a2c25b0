//! The commands that measure bandwidth and decide by it, one to a file.

mod bench;
mod floors;
mod gate;
mod matrix;
mod pass;
mod place;
mod settings;

pub(crate) use bench::{BenchArgs, bench};
use clap::Args;
pub(crate) use floors::{FloorsArgs, floors};
pub(crate) use gate::{GateArgs, gate};
pub(crate) use matrix::{MatrixArgs, matrix};
pub(crate) use place::{PlaceArgs, place};
use railsight_model::{Bandwidth, ByteSize, Collective, Period, RailName, Requirement};
pub(crate) use settings::policy;

/// What the gate and placement hold every pair to.
#[derive(Args)]
struct RequirementArgs {
    /// The least bus bandwidth: 40GB/s, 400Gb/s [default: the floor of each pair's class]
    #[arg(long, value_name = "BANDWIDTH")]
    min_busbw: Option<Bandwidth>,
    /// Each pair must be direct, and N times as fast as through a relay
    #[arg(long, value_name = "N", value_parser = ratio)]
    min_direct_ratio: Option<f64>,
    /// Whose figures count; rdma_write or tcp_stream for hosts without GPUs
    #[arg(long, default_value_t)]
    collective: Collective,
    /// The message size [default: the measured size that is nearest to 16MiB]
    #[arg(long)]
    size: Option<ByteSize>,
    /// Older figures are stale [default: 24h, or the server's setting]
    #[arg(long, value_name = "DURATION")]
    max_age: Option<Period>,
    /// Count only runs of N ranks
    #[arg(long, value_name = "N")]
    ranks: Option<u32>,
    /// Count only this rail's runs [default: whole nodes, else the weakest rail]
    #[arg(long)]
    rail: Option<RailName>,
}

/// JSON has no NaN: it would arrive as no ratio at all.
fn ratio(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('x')
        .parse()
        .ok()
        .filter(|ratio: &f64| ratio.is_finite())
        .ok_or("give a number, such as 4")
}

impl From<RequirementArgs> for Requirement {
    fn from(args: RequirementArgs) -> Self {
        Self {
            collective: args.collective,
            size_bytes: args.size.map(|size| size.0),
            ranks: args.ranks,
            rail: args.rail,
            min_busbw_gb_per_s: args.min_busbw,
            min_direct_ratio: args.min_direct_ratio,
            max_age: args.max_age,
        }
    }
}

//! What nccl-tests and rccl-tests print, and the JSON file that `-J` makes them write.

mod devices;
mod json;
mod log;
mod table;

use railsight_model::{Bandwidth, Collective, Micros, Point, text};
use serde::Serialize;

use crate::{runs, sweep};

const NCCL_TESTS: &str = "nccl-tests";
const RCCL_TESTS: &str = "rccl-tests";

/// The runs in `text`, in the order that they began. None, if it is some other tool's.
pub fn read(text: &str) -> Vec<Run> {
    let runs = log::read(text);
    if runs.is_empty() { json::read(text) } else { runs }
}

/// One execution of a program such as `all_reduce_perf`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// Only where a banner or a command line names it.
    pub collective: Option<Collective>,
    /// Of all groups together.
    pub ranks: Option<u32>,
    /// The communicators that `NCCL_TESTS_SPLIT` divided the ranks among. Otherwise 1.
    pub groups: u32,
    /// Those of the first rank's group: distinct, and in rank order.
    pub hosts: Vec<String>,
    /// Where all ranks have the same.
    pub gpu_model: Option<String>,
    /// In lower case. NCCL names it only under `NCCL_DEBUG=INFO`.
    pub network: Option<String>,
    /// `nccl-tests` or `rccl-tests`.
    pub tool: &'static str,
    /// It reached its closing check, though that may have found wrong values.
    pub completed: bool,
    /// None only for a run that completed with rows and right values.
    pub failure: Option<String>,
    pub rows: Vec<Row>,
    /// Rows that begin in the log, but are cut off or garbled.
    pub broken_rows: usize,
}

/// The out-of-place figures for one size, type and operation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Row {
    pub size_bytes: u64,
    pub time_us: Micros,
    pub algbw_gb_per_s: Bandwidth,
    pub busbw_gb_per_s: Bandwidth,
    /// Its results, in place or out of place, failed the check.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wrong: bool,
}

impl Run {
    /// The ranks that took part in each collective.
    pub fn ranks_per_group(&self) -> Option<u32> {
        self.ranks.map(|ranks| ranks.div_ceil(self.groups.max(1)))
    }

    /// Whether no data left a GPU. Without a list of ranks, a bus factor of zero shows that.
    pub fn is_single_rank(&self) -> bool {
        self.ranks_per_group().map_or_else(
            || {
                self.rows.iter().all(|row| row.busbw_gb_per_s.0 == 0.0)
                    && self.rows.iter().any(|row| row.algbw_gb_per_s.0 >= 1.0)
            },
            |ranks| ranks == 1,
        )
    }

    /// The rows that are evidence about a fabric, one for each size, smallest first.
    pub fn points(&self) -> Vec<Point> {
        if self.is_single_rank() {
            return Vec::new();
        }
        sweep::one_per_size(self.rows.iter().filter(|row| !row.wrong).map(|row| Point {
            size_bytes: row.size_bytes,
            busbw_gb_per_s: row.busbw_gb_per_s,
            algbw_gb_per_s: Some(row.algbw_gb_per_s),
            latency_us: row.time_us,
        }))
    }
}

/// What either reader has gathered of a run.
#[derive(Default)]
struct Draft {
    collective: Option<Collective>,
    devices: devices::Devices,
    network: Option<String>,
    is_rccl: bool,
    rows: Vec<Row>,
    broken_rows: usize,
    /// The count of wrong values at the closing check.
    out_of_bounds: Option<u64>,
    /// The first that the program printed.
    error: Option<String>,
}

impl Draft {
    fn finish(mut self) -> Run {
        // Old releases count wrong values without saying which rows had them.
        if self.out_of_bounds > Some(0) && !self.rows.iter().any(|row| row.wrong) {
            self.rows.iter_mut().for_each(|row| row.wrong = true);
        }
        Run {
            failure: self.failure(),
            collective: self.collective,
            ranks: self.devices.ranks(),
            groups: self.devices.groups(),
            hosts: self.devices.hosts(),
            gpu_model: self.devices.model(),
            network: self.network,
            tool: if self.is_rccl { RCCL_TESTS } else { NCCL_TESTS },
            completed: self.out_of_bounds.is_some(),
            rows: self.rows,
            broken_rows: self.broken_rows,
        }
    }

    fn failure(&self) -> Option<String> {
        let wrong = self.rows.iter().filter(|row| row.wrong).count();
        self.error.clone().or_else(|| match (self.out_of_bounds, self.rows.len()) {
            (_, rows) if wrong == rows && wrong > 0 => Some("the results were wrong".into()),
            _ if wrong > 0 => {
                Some(format!("the results of {} were wrong", text::count(wrong, "row")))
            }
            (None, rows) => Some(runs::ends_after(rows)),
            (Some(_), 0) => Some("the output has no row that can be read".into()),
            (Some(_), _) => None,
        })
    }
}

/// The collective of a program such as `./build/all_reduce_perf` or `all_reduce_perf_mpi`.
fn collective_of(program: &str) -> Option<Collective> {
    let name = program.rsplit('/').next()?.trim_matches(['"', '\'', '`']);
    let stem = ["_perf", "_perf_mpi", "_test"].iter().find_map(|end| name.strip_suffix(end))?;
    stem.parse().ok().filter(|collective: &Collective| collective.is_nccl())
}

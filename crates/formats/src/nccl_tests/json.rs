//! The file that `-J` writes.
//!
//! It holds the job's whole environment, secrets included, under `env`. Nothing here reads that.

use railsight_model::{Bandwidth, Micros};

use super::devices::Device;
use super::{Draft, Row, Run, collective_of};
use crate::loose_json::{self, Value};
use crate::runs::MAX_RUNS;

pub(super) fn read(text: &str) -> Vec<Run> {
    loose_json::objects(text)
        .filter(is_report)
        .take(MAX_RUNS + 1)
        .map(|report| run(&report))
        .collect()
}

fn is_report(object: &Value) -> bool {
    object.get("nccl_version").is_some() || program(object).and_then(collective_of).is_some()
}

fn program<'a>(report: &Value<'a>) -> Option<&'a str> {
    report.items("args").next()?.as_str()
}

fn run(report: &Value) -> Run {
    let rows: Vec<_> = report.items("results").filter_map(row).collect();
    let mut draft = Draft {
        collective: program(report).and_then(collective_of),
        is_rccl: program(report).is_some_and(|path| path.contains("rccl")),
        broken_rows: report.items("results").count() - rows.len(),
        rows,
        out_of_bounds: report.get("out_of_bounds").and_then(|check| {
            Some(check.number::<u64>("count")?.max((check.text("okay") == Some("false")).into()))
        }),
        ..Draft::default()
    };
    if let Some(config) = report.get("config") {
        let count = |key| config.number(key).unwrap_or(1_u32);
        draft.devices.ranks_per_process = count("nthreads").checked_mul(count("ngpus"));
        config.items("devices").filter_map(device).for_each(|device| draft.devices.add(device));
    }
    draft.finish()
}

fn device(entry: &Value) -> Option<Device> {
    Some(Device {
        rank: entry.number("rank")?,
        group: entry.number("group").unwrap_or(0),
        host: entry.string("hostname"),
        model: entry.string("device_info").unwrap_or_default(),
    })
}

fn row(result: &Value) -> Option<Row> {
    let placements = || ["out_of_place", "in_place"].into_iter().filter_map(|key| result.get(key));
    let figures = placements().find(|figures| figures.is_closed() && result.is_closed())?;
    Some(Row {
        size_bytes: result.number("size")?,
        time_us: Micros(figures.number("time").or_else(|| figures.number("cpu_time"))?),
        algbw_gb_per_s: Bandwidth(figures.number("alg_bw")?),
        busbw_gb_per_s: Bandwidth(figures.number("bus_bw")?),
        wrong: placements().any(|figures| figures.number("nwrong") > Some(0.0)),
    })
}

//! The file that `--out_json` writes, which in many releases is not JSON.

use railsight_model::{Bandwidth, Micros};

use super::{GIGABYTES_PER_MEBIBYTE, Row, Run, Test, transport};
use crate::loose_json::{self, Value};
use crate::runs::MAX_RUNS;
use crate::transcript::quotation;

const GIGABYTES_PER_GIGABIT: f64 = 1.0 / 8.0;

pub(super) fn read(text: &str) -> Vec<Run> {
    loose_json::objects(text).filter_map(|report| run(&report)).take(MAX_RUNS + 1).collect()
}

fn run(report: &Value) -> Option<Run> {
    let info = report.get("test_info")?;
    let mut results = Vec::new();
    collect_results(report, &mut results);
    let run = Run {
        test: Test::from_title(info.text("test")?)?,
        device: info.text("Device").map(quotation),
        transport: transport(info.text("Transport_type"), info.text("Link_type")),
        rows: results.iter().copied().filter_map(row).collect(),
        ..Run::default()
    };
    Some(if !report.is_closed() || results.is_empty() {
        run.cut_off()
    } else if run.rows.len() < results.len() {
        run.failed("a result has no figure, or no message rate to tell its unit by".into())
    } else {
        Run { completed: Some(true), ..run }
    })
}

/// The whole objects that have a message size, wherever they are.
fn collect_results<'a>(value: &'a Value<'a>, results: &mut Vec<&'a Value<'a>>) {
    if value.is_closed() && value.get("MsgSize").is_some() {
        results.push(value);
    } else {
        value.members().iter().for_each(|(_, member)| collect_results(member, results));
    }
}

fn row(result: &Value) -> Option<Row> {
    let size_bytes = result.number("MsgSize")?;
    let latency = |key| result.number(key).map(Micros);
    let row = Row {
        size_bytes,
        bandwidth_gb_per_s: bandwidth(result, size_bytes),
        latency_avg_us: latency("t_avg"),
        latency_typical_us: latency("t_typical"),
        latency_p99_us: latency("percentile_99"),
    };
    Some(row).filter(Row::has_figure)
}

/// The file does not say whether `--report_gbits` was given. The units differ 119-fold, so the
/// message rate, which is always in millions a second, tells which it is.
fn bandwidth(result: &Value, size_bytes: u64) -> Option<Bandwidth> {
    let average: f64 = result.number("BW_average")?;
    let carried = result.number::<f64>("MsgRate")? * size_bytes as f64 / 1e3;
    let readings = [GIGABYTES_PER_MEBIBYTE, GIGABYTES_PER_GIGABIT].map(|unit| average * unit);
    let agrees = |reading: &f64| average == 0.0 || (0.1..10.0).contains(&(reading / carried));
    readings.into_iter().find(agrees).map(Bandwidth)
}

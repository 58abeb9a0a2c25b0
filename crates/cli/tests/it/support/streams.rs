//! Reading the stream figures of `railsight bench --json`, and slowing a path for them.

use serde_json::Value;

use super::cluster::list;

/// The runs from `source`, in the order of their rails.
#[track_caller]
pub(crate) fn runs_from<'a>(pass: &'a Value, source: &str) -> Vec<&'a Value> {
    let mut runs =
        Vec::from_iter(list(&pass["runs"]).iter().filter(|run| run["src_node"] == source));
    runs.sort_by_key(|run| run["kind"]["rail"].as_str());
    runs
}

/// The megabytes a second of a successful run, with messages of 64 KiB.
#[track_caller]
pub(crate) fn rate(run: &Value, collective: &str, transport: &str) -> f64 {
    let labels = [&run["outcome"], &run["kind"]["collective"], &run["kind"]["transport"]];
    assert_eq!(labels, ["success", collective, transport], "{run:#}");
    let point = list(&run["points"]).iter().find(|point| point["size_bytes"] == 64 << 10);
    point.unwrap()["busbw_gb_per_s"].as_f64().unwrap() * 1e3
}

/// A command for the switch. The queue is deep enough to lose nothing of an RDMA stream.
pub(crate) fn shape(port: &str, megabytes_per_s: f64) -> String {
    format!("tc qdisc replace dev {port} root tbf rate {megabytes_per_s}mbps burst 32k limit 1m")
}

//! Other people's logs, against values that were worked out with other tools.

use std::fs;
use std::path::{Path, PathBuf};

use railsight_formats::{IbFormat, opensm_conf, partitions};
use railsight_formats::{forwarding_tables, ibnetdiscover, nccl_tests, perftest};
use railsight_model::Pkey;
use railsight_model::ib::NodeKind;
use serde_json::{Value, json};

use crate::{assert_near, only};

fn corpus() -> Option<PathBuf> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    if !corpus.exists() {
        eprintln!("skipped: there is no ../shared");
    }
    corpus.exists().then_some(corpus)
}

/// Each file of `folder`: its name, its text, and what is expected of it.
fn files(folder: &str) -> Vec<(String, String, Value)> {
    let Some(corpus) = corpus() else { return Vec::new() };
    let expected: Value =
        serde_json::from_slice(&fs::read(corpus.join("expected.json")).unwrap()).unwrap();
    let names = fs::read_dir(corpus.join(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names
        .map(|name| format!("{folder}/{}", name.display()))
        .filter(|name| !name.ends_with(".md"));
    names
        .map(|name| {
            let text = railsight_model::text::decode(&fs::read(corpus.join(&name)).unwrap());
            (name.clone(), text, expected[name].clone())
        })
        .collect()
}

#[test]
fn nccl_tests_logs_give_the_expected_runs() {
    for (name, text, expected) in files("nccl") {
        let found: Vec<_> = nccl_tests::read(&text)
            .iter()
            .map(|run| {
                let last = run.rows.last();
                let (size, busbw) = last.map(|row| (row.size_bytes, row.busbw_gb_per_s)).unzip();
                json!([
                    run.collective,
                    run.ranks,
                    run.rows.len(),
                    size,
                    busbw,
                    run.completed,
                    run.failure.is_none(),
                    run.broken_rows
                ])
            })
            .collect();
        let expected = expected["runs"].as_array().unwrap().iter().map(|run| {
            json!([
                run.get("collective_in_command_line").unwrap_or(&run["collective"]),
                run["ranks"],
                run["data_rows"],
                run["largest_size_bytes"],
                run["largest_out_of_place_busbw_GBps"],
                run["completed"],
                run["completed"],
                0
            ])
        });
        assert_eq!(found, expected.collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn perftest_logs_give_the_expected_tables() {
    for (name, text, expected) in files("perftest") {
        let runs = perftest::read(&text);
        let one_result = [
            json!({"rows": 1, "last_size_bytes": expected["size_bytes"], "last_avg": expected["avg"]}),
        ];
        let tables = expected["tables"].as_array().map_or(&one_result[..], Vec::as_slice);
        assert_eq!(runs.len(), tables.len(), "{name}");
        for (run, table) in runs.iter().zip(tables) {
            let last = run.rows.last().unwrap();
            assert_eq!(
                json!([run.test.verb, run.completed, run.rows.len(), last.size_bytes]),
                json!([
                    expected["verb"],
                    expected["completed"],
                    table["rows"],
                    table["last_size_bytes"]
                ]),
                "{name}"
            );
            let printed = match expected["unit"].as_str() {
                Some("usec") => last.latency_avg_us.unwrap().0,
                Some("Gb/sec") => last.bandwidth_gb_per_s.unwrap().0 * 8.0,
                _ => last.bandwidth_gb_per_s.unwrap().0 * 1e9 / 1024.0 / 1024.0,
            };
            assert_near(printed, table["last_avg"].as_f64().unwrap());
        }
    }
}

#[test]
fn recorded_runs_fail_only_where_they_failed() {
    let has_failed = |name: &str| name.contains("failed") || name.contains("absent");
    for (name, text, _) in files("nccl-h100") {
        let run = only(nccl_tests::read(&text));
        assert!(name.contains(run.collective.unwrap().as_str()), "{name}");
        assert_eq!(
            (run.failure.is_some(), run.rows.is_empty()),
            (has_failed(&name), has_failed(&name)),
            "{name}"
        );
        assert_eq!(run.network.as_deref(), name.contains("debug").then_some("socket"), "{name}");
    }
    for (name, text, _) in files("lab/perftest") {
        let run = only(perftest::read(&text));
        assert_eq!(run.completed, Some(!has_failed(&name)), "{name}");
        assert!(has_failed(&name) || name.contains(run.test.verb.unwrap().as_str()), "{name}");
        assert_eq!(
            run.rows.is_empty(),
            has_failed(&name) || name.contains("read-lat.server"),
            "{name}"
        );
    }
}

#[test]
fn no_reader_claims_another_tool_s_output() {
    for folder in ["host", "ib", "switch", "nccl", "nccl-h100", "perftest"] {
        for (name, text, _) in files(folder) {
            assert_eq!(nccl_tests::read(&text).is_empty(), !name.starts_with("nccl"), "{name}");
            assert_eq!(perftest::read(&text).is_empty(), folder != "perftest", "{name}");
            assert_eq!(IbFormat::of(&text).is_some(), folder == "ib", "{name}");
        }
    }
}

#[test]
fn topologies_give_the_expected_nodes_and_cables() {
    for (name, text, expected) in files("ib") {
        let reading = ibnetdiscover::read(&text);
        assert_eq!(reading.is_ok(), name.contains("ibnetdiscover"), "{name}: {reading:?}");
        let Ok(reading) = reading else { continue };
        let counts = [NodeKind::Switch, NodeKind::Adapter].map(|kind| reading.count(kind));
        let adapters =
            expected.get("channel_adapters").unwrap_or(&expected["channel_adapter_ports"]);
        assert_eq!(
            json!([counts, reading.topology.links().count(), reading.unlisted.len()]),
            json!([
                [expected["switches"], adapters],
                expected["links"],
                expected["peers_without_own_record"].as_u64().unwrap_or(0)
            ]),
            "{name}"
        );
        let is_edited = name.contains("edited") || name.contains("split");
        assert_eq!(reading.warnings.is_empty(), !is_edited, "{name}: {:?}", reading.warnings);
    }
}

#[test]
fn ibroute_s_table_gives_the_expected_entries() {
    for (name, text, expected) in files("ib") {
        let reading = forwarding_tables::read(&text);
        assert_eq!(reading.is_ok(), name.contains("ibroute"), "{name}");
        let Ok(reading) = reading else { continue };
        let switch = only(reading.switches);
        let entries = switch.table.entries().iter().filter(|&&port| port != u8::MAX).count();
        assert_eq!(
            json!({"switch_guid": format!("0x{}", switch.guid), "entries": entries}),
            expected
        );
    }
}

#[test]
fn opensm_s_files_give_the_expected_settings_and_keys() {
    for (name, text, expected) in files("ib") {
        let (conf, rules) = (opensm_conf::read(&text), partitions::read(&text));
        assert_eq!(
            [conf.is_ok(), rules.is_ok()],
            ["opensm", "partitions"].map(|w| name.contains(w)),
            "{name}"
        );
        if let Ok(opensm_conf::Reading { settings, warnings, .. }) = conf {
            assert_eq!(
                json!([
                    settings.priority.unwrap().to_string(),
                    settings.engine,
                    settings.qos.is_some()
                ]),
                json!([
                    expected["sm_priority"],
                    expected["routing_engine"],
                    expected["qos"] == "TRUE"
                ]),
            );
            assert_eq!(warnings, []);
        }
        if let Ok(reading) = rules {
            let keys: Vec<Pkey> = serde_json::from_value(expected["pkeys"].clone()).unwrap();
            let found = reading.partitions.0.iter().map(|partition| partition.key);
            assert!(found.eq(keys.into_iter().map(Pkey::limited)), "{name}");
            assert_eq!(reading.warnings, []);
        }
    }
}

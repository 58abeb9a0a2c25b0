//! What a release has stored opens whole. `fixtures/schema-N.db` is a backup that a release made of
//! the demo, cut down to a few rows, and is never made anew.

use railsight_analysis::PathClass;
use railsight_analysis::ib::watch::SubnetRecord;
use railsight_analysis::latency::{Lane, Resolution};
use railsight_model::Micros;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::*;

const BACKUP: &[u8] = include_bytes!("../../fixtures/schema-5.db");
/// Its one report, as that release's API gave it.
const REPORT: &str = include_str!("../../fixtures/schema-5-report.json");

on_both! {
    a_backup_of_schema_5_is_restored_whole,
}

/// A later release may add keys.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, at: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter().for_each(|(key, old)| assert_kept(old, &new[key], &format!("{at}.{key}")));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, at));
        }
        // Reading a float from JSON may change its last bit.
        _ if old.is_f64() && (old.as_f64().zip(new.as_f64())).is_some_and(is_near) => {}
        _ => assert_eq!(old, new, "{at}"),
    }
}

fn is_near((a, b): (f64, f64)) -> bool {
    (a - b).abs() <= a.abs() * 1e-12
}

async fn assert_all_read<T: Serialize + DeserializeOwned>(store: &Store, query: &'static str) {
    let stored: Vec<Value> = store.records(sql(query)).await.unwrap();
    let read: Vec<T> = store.records(sql(query)).await.unwrap();
    assert!(!stored.is_empty(), "{query}");
    assert_kept(&stored.into(), &json!(read), query);
}

async fn a_backup_of_schema_5_is_restored_whole(place: Place) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, BACKUP).unwrap();
    let backup = Backup::open(file.path()).await.unwrap();
    assert_eq!(backup.tokens().await.unwrap()["agent-token"], Secret::new("not-a-secret"));
    match &place {
        Place::Sqlite(folder) => backup.restore_to_file(&folder.path().join("db")).await,
        Place::Postgres(url) => backup.restore_to_postgres(url, false).await,
    }
    .unwrap();
    let store = &place.open().await.unwrap();

    assert_eq!(store.state(at(0)).await.unwrap().len(), 13);
    assert_all_read::<HostRecord>(store, "SELECT record FROM hosts ORDER BY node").await;
    assert_all_read::<Entry>(store, "SELECT entry FROM findings ORDER BY id").await;
    assert_all_read::<Event>(store, "SELECT event FROM events ORDER BY id").await;
    assert_all_read::<LogEntry>(store, "SELECT entry FROM bandwidth_log").await;
    assert_all_read::<SubnetRecord>(store, "SELECT record FROM subnets").await;
    assert_all_read::<ReceiverRecord>(store, "SELECT record FROM receivers").await;
    assert_all_read::<Notice>(store, "SELECT notice FROM notices ORDER BY sequence").await;
    let baselines = "SELECT value FROM singletons WHERE name = 'baselines'";
    assert_all_read::<Vec<(PathClass, Micros)>>(store, baselines).await;

    let reports = store.reports(&NodeName::lossy("gpu001"), 9).await.unwrap();
    assert_kept(&serde_json::from_str(REPORT).unwrap(), &json!(reports[0]), "report");

    let host = [NodeName::lossy("gpu007")];
    for (resolution, all_sent, p99) in
        [(Resolution::Fine, 380_400, "5.65 µs"), (Resolution::Hourly, 4_564_800, "5.86 µs")]
    {
        let periods = store.latency(&host, resolution, at(0)..Timestamp::MAX).await.unwrap();
        let lanes = Vec::from_iter(periods[&host[0]].iter().flat_map(|period| &period.lanes));
        let sent: u64 = lanes.iter().map(|lane| lane.sent).sum();
        assert_eq!((lanes.len(), sent), (36, all_sent));
        let Lane { nic, class, round_trip, .. } = lanes[10];
        let read = format!("{nic} {} {} {}", class.transport, class.kind, round_trip.unwrap().p99);
        assert_eq!(read, format!("mlx5_5 roce_v2 sameleaf_samerail {p99}"));
    }
}

use std::time::Duration;

use jiff::Timestamp;
use railsight_api::StoredReport;
use railsight_model::{BootId, ByteSize, Event, EventKind, NodeName};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn node() -> NodeName {
    NodeName::lossy("a")
}

fn report(sequence: u64) -> Change {
    let measured_at = at(sequence as i64);
    Change::Report(StoredReport {
        node: node(),
        boot_id: BootId(u64::MAX),
        sequence,
        measured_at,
        stalled: false,
        results: vec![],
    })
}

async fn sequences(store: &Store) -> Vec<u64> {
    store.reports(&node(), 10_000).await.unwrap().iter().map(|report| report.sequence).collect()
}

#[tokio::test]
async fn commits_survive_reopening_and_a_repeated_report_is_stored_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let cursor = Change::Cursor(
        node(),
        Cursor { boot_id: BootId(u64::MAX), sequence: u64::MAX, last_seen: at(9) },
    );
    let store = Store::open(&file).await.unwrap();
    store.commit(&[report(1), report(2), report(1), cursor.clone()]).await.unwrap();
    store.close().await;

    let store = Store::open(&file).await.unwrap();
    assert_eq!(store.state(at(10)).await.unwrap(), [cursor]);
    assert_eq!(sequences(&store).await, [1, 2]);
}

#[tokio::test]
async fn pruning_keeps_what_is_within_retention() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    let event = |second| {
        Event::on_host(at(second), EventKind::LinkUp, &node(), "'; DROP TABLE events; --".into())
    };
    store
        .commit(&[report(1), report(5), Change::Event(event(1)), Change::Event(event(3))])
        .await
        .unwrap();
    store.commit(&[Change::Prune { history: at(2), bandwidth: at(0) }]).await.unwrap();
    store.prune_reports(at(5), ByteSize(u64::MAX)).await.unwrap();
    assert_eq!(sequences(&store).await, [5]);
    assert_eq!(store.events(None, at(0), 100).await.unwrap(), [event(3)]);
    assert_eq!(store.events(Some(&NodeName::lossy("b")), at(0), 100).await.unwrap(), []);
}

#[tokio::test]
async fn the_oldest_reports_go_in_steps_until_the_rest_fit() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    store.commit(&Vec::from_iter((1000..1700).map(report))).await.unwrap();
    let Change::Report(one) = report(1000) else { panic!("no report") };
    let three = ByteSize(packing::pack(&one).len() as u64 * 3);
    assert!(store.prune_reports(at(0), three).await.unwrap());
    assert!(!store.prune_reports(at(0), three).await.unwrap());
    assert_eq!(sequences(&store).await, [1697, 1698, 1699]);
}

#[tokio::test]
async fn the_file_stops_growing_once_reports_are_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let mut sizes = Vec::new();
    for first in (1000..7000).step_by(400) {
        let store = Store::open(&folder.path().join("db")).await.unwrap();
        store.commit(&Vec::from_iter((first..first + 400).map(report))).await.unwrap();
        while store.prune_reports(at(first as i64 - 800), ByteSize(u64::MAX)).await.unwrap() {}
        store.close().await;
        sizes.push(folder.path().join("db").metadata().unwrap().len());
    }
    assert!(sizes[0] < sizes[2] && sizes.last() == Some(&sizes[7]), "{sizes:?}");
}

#[tokio::test]
async fn the_last_reports_are_replayed_in_order_and_a_damaged_one_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    let (span, mut replayed) = (Duration::from_secs(300), Vec::new());
    store.replay_reports(span, |_| panic!("there is none")).await.unwrap();
    store.commit(&Vec::from_iter((1..=400).map(report))).await.unwrap();
    store.replay_reports(span, |report| replayed.push(report.sequence)).await.unwrap();
    assert_eq!(replayed, Vec::from_iter(100..=400));

    let damage = sqlx::query("UPDATE reports SET report = x'0100ff' WHERE sequence = 399");
    damage.execute(&store.pool).await.unwrap();
    assert!(matches!(store.reports(&node(), 2).await, Err(StoreError::Record(_))));
}

#[tokio::test]
async fn a_database_from_a_later_release_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let store = Store::open(&file).await.unwrap();
    sqlx::query("INSERT INTO migrations VALUES (999)").execute(&store.pool).await.unwrap();
    store.close().await;
    assert!(matches!(Store::open(&file).await, Err(StoreError::Newer { found: 999, .. })));
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let content = "not a database\n".repeat(100);
    std::fs::write(&file, &content).unwrap();
    assert!(matches!(Store::open(&file).await, Err(StoreError::Open { .. })));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
}

#[tokio::test]
async fn the_bandwidth_log_comes_back_in_order_and_its_totals_outlast_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    let run = |second| {
        let kind =
            r#""kind": {"collective": "all_reduce", "mesh": "direct"}, "outcome": "skipped""#;
        let json = format!(
            r#"{{"src_node": "a", "dst_node": "b", "at": "{}", {kind}, "points": []}}"#,
            at(second)
        );
        Change::Bandwidth(crate::LogEntry::Runs(vec![serde_json::from_str(&json).unwrap()]))
    };
    let log: Vec<_> = (1..=200).rev().map(run).collect();
    store.commit(&log).await.unwrap();
    store.commit(&[Change::Prune { history: at(0), bandwidth: at(51) }]).await.unwrap();

    let mut replayed = Vec::new();
    store.replay_bandwidth(|change| replayed.push(change)).await.unwrap();
    let Some(Change::RunTotals(totals)) = replayed.pop() else { panic!("no totals") };
    assert_eq!((&replayed[..], totals.values().sum::<u64>()), (&log[..150], 200));
}

#[tokio::test]
async fn latency_adds_up_by_the_hour_and_is_pruned_by_resolution() {
    use railsight_analysis::latency::{HostPeriod, Resolution};
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    // One lane of 100 probes without a round trip, in the period with this number.
    let part = |number| {
        let packed = [number, 0, 1, 4, 0, 0, 0, 1, 1, 0, 1, b'x', 100, 0];
        let period = HostPeriod::unpack(&packed, Resolution::Fine).unwrap().remove(0);
        Change::Latency(LatencyChange::Add(node(), period))
    };
    let sent = async |resolution| {
        let nodes = [node(), NodeName::lossy("b")];
        let periods = store.latency(&nodes, resolution, at(0)..at(9000)).await.unwrap();
        assert_eq!(periods.len(), 1);
        periods[&node()].iter().map(|p| (p.start.as_second(), p.lanes[0].sent)).collect::<Vec<_>>()
    };
    store.commit(&[part(0), part(1), part(12), part(1)]).await.unwrap();
    assert_eq!(sent(Resolution::Fine).await, [(0, 100), (300, 200), (3600, 100)]);
    let prune = LatencyChange::Prune { node: node(), fine: at(3600), hourly: at(0) };
    store.commit(&[Change::Latency(prune)]).await.unwrap();
    assert_eq!(sent(Resolution::Fine).await, [(3600, 100)]);
    assert_eq!(sent(Resolution::Hourly).await, [(0, 300), (3600, 100)]);

    let Change::Latency(LatencyChange::Add(_, HostPeriod { lanes, .. })) = part(0) else {
        panic!()
    };
    let hours = [0, 7200].map(|s| HostPeriod::whole(at(s), Resolution::Hourly, lanes.clone()));
    store.commit(&[Change::Latency(LatencyChange::Put(node(), hours.into()))]).await.unwrap();
    assert_eq!(sent(Resolution::Hourly).await, [(0, 100), (3600, 100), (7200, 100)]);
}

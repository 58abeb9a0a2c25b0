//! What either database must do alike.

use super::*;

on_both! {
    commits_survive_reopening_and_a_repeated_report_is_stored_once,
    pruning_keeps_what_is_within_retention,
    the_oldest_reports_go_in_steps_until_the_rest_fit,
    the_last_reports_are_replayed_in_order_and_a_damaged_one_is_an_error,
    a_database_from_a_later_release_is_refused,
    the_bandwidth_log_comes_back_in_order_and_its_totals_outlast_it,
    latency_adds_up_by_the_hour_and_is_pruned_by_resolution,
    every_kind_of_change_is_read_back,
    a_commit_that_fails_stores_nothing_and_the_next_one_works,
    backups_know_every_table_and_column,
}

async fn commits_survive_reopening_and_a_repeated_report_is_stored_once(place: Place) {
    let cursor = Change::Cursor(
        node(),
        Cursor { boot_id: BootId(u64::MAX), sequence: u64::MAX, last_seen: at(9) },
    );
    let store = place.open().await.unwrap();
    store.commit(&[report(1), report(2), report(1), cursor.clone()]).await.unwrap();
    store.close().await;

    let store = place.open().await.unwrap();
    assert_eq!(store.state(at(10)).await.unwrap(), [cursor]);
    assert_eq!(sequences(&store).await, [1, 2]);
}

async fn pruning_keeps_what_is_within_retention(place: Place) {
    let store = place.open().await.unwrap();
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

async fn the_oldest_reports_go_in_steps_until_the_rest_fit(place: Place) {
    let store = place.open().await.unwrap();
    store.commit(&Vec::from_iter((1000..1700).map(report))).await.unwrap();
    let Change::Report(one) = report(1000) else { panic!("no report") };
    let three = ByteSize(packing::pack(&one).len() as u64 * 3);
    assert!(store.prune_reports(at(0), three).await.unwrap());
    assert!(!store.prune_reports(at(0), three).await.unwrap());
    assert_eq!(sequences(&store).await, [1697, 1698, 1699]);
}

async fn the_last_reports_are_replayed_in_order_and_a_damaged_one_is_an_error(place: Place) {
    let store = place.open().await.unwrap();
    let (span, mut replayed) = (Duration::from_secs(300), Vec::new());
    store.replay_reports(span, |_| panic!("there is none")).await.unwrap();
    store.commit(&Vec::from_iter((1..=400).map(report))).await.unwrap();
    store.replay_reports(span, |report| replayed.push(report.sequence)).await.unwrap();
    assert_eq!(replayed, Vec::from_iter(100..=400));

    let damage = sql("UPDATE reports SET report = $1 WHERE sequence = 399");
    store.execute(damage.bind(vec![1, 0, 255])).await.unwrap();
    assert!(matches!(store.reports(&node(), 2).await, Err(StoreError::Record(_))));
}

async fn a_database_from_a_later_release_is_refused(place: Place) {
    let store = place.open().await.unwrap();
    store.execute(sql("INSERT INTO migrations VALUES (999)")).await.unwrap();
    store.close().await;
    assert!(matches!(place.open().await, Err(StoreError::Newer { found: 999, .. })));
}

async fn the_bandwidth_log_comes_back_in_order_and_its_totals_outlast_it(place: Place) {
    let store = place.open().await.unwrap();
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

async fn latency_adds_up_by_the_hour_and_is_pruned_by_resolution(place: Place) {
    use railsight_analysis::latency::{HostPeriod, Resolution};
    let store = place.open().await.unwrap();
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
    store.commit(&[part(0), part(1), part(12)]).await.unwrap();
    store.commit(&[part(1)]).await.unwrap();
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

async fn every_kind_of_change_is_read_back(place: Place) {
    let (store, b) = (place.open().await.unwrap(), NodeName::lossy("b"));
    store.commit(&one_of_each()).await.unwrap();
    let state = store.state(at(10)).await.unwrap();
    let is_state = |change: &&Change| state.contains(change);
    assert_eq!((state.len(), one_of_each().iter().filter(is_state).count()), (8, 8));

    let [open, resolved] = [entry(2, None), entry(1, Some(5))];
    assert_eq!(store.finding(FindingId(1)).await.unwrap().as_ref(), Some(&resolved));
    assert_eq!(store.newest_finding().await.unwrap(), open.finding.id);
    assert_eq!(store.findings_resolved_since(at(6), 9).await.unwrap(), []);
    assert_eq!(store.findings_resolved_since(at(5), 9).await.unwrap().len(), 1);
    let resolved = [resolved.finding];
    assert_eq!(store.resolved_findings(9).await.unwrap(), resolved);
    assert_eq!(store.resolved_among(&[], FindingId(0)).await.unwrap(), resolved);

    let events = store.events(None, at(0), 9).await.unwrap();
    let latest_first = Vec::from_iter(events.iter().rev().cloned());
    assert_eq!(store.events(Some(&node()), at(0), 9).await.unwrap(), events[..1]);
    assert_eq!(store.events_during(&[node()], at(0)..at(9), 9).await.unwrap(), latest_first);
    assert_eq!(store.events_during(&[b], at(0)..at(9), 9).await.unwrap(), events[1..]);
    assert_eq!(store.events_where(at(0)..=at(9), 9, |_| true).await.unwrap(), latest_first);

    let told = |change| [Change::Notices { receiver: "pager".into(), change }];
    assert_eq!(store.receiver("pager").await.unwrap().unwrap().last_sequence, 2);
    store.commit(&told(NoticeChange::Done(1))).await.unwrap();
    assert!(store.notices("pager").await.unwrap().iter().map(|notice| notice.sequence).eq([2]));
    assert_eq!(store.receiver_names().await.unwrap(), ["pager"]);
    store.commit(&told(NoticeChange::ForgetReceiver)).await.unwrap();
    assert_eq!(store.receiver("pager").await.unwrap(), None);
}

async fn a_commit_that_fails_stores_nothing_and_the_next_one_works(place: Place) {
    let store = place.open().await.unwrap();
    store.execute(sql("ALTER TABLE subnets RENAME TO away")).await.unwrap();
    let failed = store.commit(&[report(1), Change::SubnetGone(SubnetId(1))]).await;
    assert!(matches!(failed, Err(StoreError::Damaged(_))), "{failed:?}");
    store.commit(&[report(2)]).await.unwrap();
    assert_eq!(sequences(&store).await, [2]);
    store.close().await;
    assert!(matches!(place.open().await, Err(StoreError::Damaged(_))));
}

async fn backups_know_every_table_and_column(place: Place) {
    let store = place.open().await.unwrap();
    let columns = sql("SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
         WHERE t.type = 'table' ORDER BY t.name, c.cid")
    .on_postgres(
        "SELECT table_name::text, column_name::text FROM information_schema.columns
         WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position",
    );
    let mut found: Vec<(String, String)> = store.rows(columns).await.unwrap();
    found.retain(|(table, _)| table != "migrations" && table != "leader");
    let mut known = Vec::from_iter(tables::as_of(schema::LATEST).iter().flat_map(|table| {
        table.columns.iter().map(|&(column, _)| (table.name.to_owned(), column.to_owned()))
    }));
    known.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(found, known);
}

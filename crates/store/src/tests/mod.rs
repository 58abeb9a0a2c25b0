//! The store on SQLite, and on the PostgreSQL that `lab/postgres` starts.

/// Runs each test on both databases.
macro_rules! on_both {
    ($($test:ident,)+) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Place::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(super::Place::postgres()).await;
            }
        }
    )+};
}

mod backups;
mod election;
mod files;
#[path = "../../../cli/tests/it/support/postgres.rs"]
#[expect(dead_code, reason = "the tests of the binary use the rest")]
mod lab;
mod queries;
mod releases;

use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::Entry;
use railsight_api::{Secret, StoredReport};
use railsight_model::ib::SubnetId;
use railsight_model::{BootId, ByteSize, Event, EventKind, FindingId, Host, NodeName};
use serde_json::json;
use tempfile::TempDir;

use self::lab::{Postgres, psql};
use super::*;
use crate::sql::sql;

/// An empty database.
enum Place {
    Sqlite(TempDir),
    Postgres(PostgresUrl),
}

impl Place {
    fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    fn postgres() -> Self {
        Self::Postgres(Postgres::shared().new_database("").parse().unwrap())
    }

    async fn open(&self) -> Result<Store, StoreError> {
        match self {
            Self::Sqlite(folder) => Store::open(&folder.path().join("db")).await,
            Self::Postgres(url) => match Election::join(url).await?.stand().await? {
                Standing::Leads(store) => Ok(store),
                _ => panic!("somebody has the lock"),
            },
        }
    }
}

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

fn entry(id: u32, resolved_at: Option<i64>) -> Entry {
    let finding = json!({
        "id": FindingId(id), "kind": "agent_silent", "severity": "warning",
        "state": if resolved_at.is_some() { "resolved" } else { "open" },
        "opened_at": at(1), "resolved_at": resolved_at.map(at),
        "subject": {"type": "host", "node": "a"}, "summary": "ä ↔ \0", "evidence": [], "action": "",
    });
    serde_json::from_value(json!({"topic": {"silence": "a"}, "finding": finding})).unwrap()
}

/// Eight of these are part of a server's state.
fn one_of_each() -> Vec<Change> {
    let host = Host { name: node(), inventory: serde_json::from_str("{}").unwrap() };
    let cursor = |sequence| Cursor { boot_id: BootId(7), sequence, last_seen: at(9) };
    let notice = |sequence| Notice {
        sequence,
        at: at(3),
        event: NoticeEvent::Opened,
        finding: entry(2, None).finding,
        previous: None,
    };
    let (stream, newest_finding) = ("s".into(), FindingId(2));
    let told = ReceiverRecord { stream, last_sequence: 2, newest_finding, told: vec![] };
    let told = NoticeChange::Add(told.into(), vec![notice(1), notice(2)]);
    vec![
        Change::Host(HostRecord::new(host).into()),
        Change::Cursor(node(), cursor(1)),
        report(1),
        Change::Cursor(node(), cursor(2)),
        Change::Finding(entry(1, None).into()),
        Change::Finding(entry(1, Some(5)).into()),
        Change::Finding(entry(2, None).into()),
        Change::Event(Event::on_host(at(2), EventKind::LinkUp, &node(), "up".into())),
        Change::Event(Event::new(at(2), EventKind::ServerStarted, "started".into())),
        Change::Baselines(vec![]),
        Change::ProbeKey(Secret::new("key")),
        Change::Spending(Spending { last_scheduled_at: Some(at(4)), ..Spending::default() }),
        Change::Bandwidth(LogEntry::Replaced { node: node(), at: at(4) }),
        Change::SubnetGone(SubnetId(3)),
        Change::SubnetGone(SubnetId(4)),
        Change::Notices { receiver: "pager".into(), change: told },
    ]
}

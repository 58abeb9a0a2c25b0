//! Committing changes.

use jiff::Timestamp;
use railsight_analysis::bandwidth::{Family, RunTotals};
use railsight_model::Run;
use railsight_model::ib::SubnetId;
use serde_json::to_string as json;
use sqlx::{SqliteConnection, query};

use crate::{Change, LogEntry, Store, StoreError, reports};

pub(crate) const BASELINES: &str = "baselines";
pub(crate) const SPENDING: &str = "spending";
pub(crate) const PROBE_KEY: &str = "probe_key";

impl Store {
    /// All or nothing, and on disk when it returns.
    pub async fn commit(&self, changes: &[Change]) -> Result<(), StoreError> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut transaction = self.pool.begin().await?;
        for change in changes {
            write(&mut transaction, change).await?;
        }
        Ok(transaction.commit().await?)
    }
}

async fn write(connection: &mut SqliteConnection, change: &Change) -> Result<(), StoreError> {
    let singleton = |name: &'static str, value: String| {
        query("INSERT INTO singletons VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2")
            .bind(name)
            .bind(value)
    };
    let subnet = |id: SubnetId, record: Option<String>| {
        query("INSERT INTO subnets VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2")
            .bind(i64::from(id.0))
            .bind(record)
    };
    let statement = match change {
        Change::Host(record) => {
            query("INSERT INTO hosts VALUES ($1, $2) ON CONFLICT (node) DO UPDATE SET record = $2")
                .bind(record.host.name.as_str())
                .bind(json(record)?)
        }
        Change::Cursor(node, cursor) => query(
            "INSERT INTO cursors VALUES ($1, $2, $3, $4)
             ON CONFLICT (node) DO UPDATE SET boot_id = $2, sequence = $3, last_seen = $4",
        )
        .bind(node.as_str())
        .bind(cursor.boot_id.to_string())
        .bind(cursor.sequence.cast_signed())
        .bind(cursor.last_seen.as_millisecond()),
        Change::Report(report) => return reports::insert(connection, report).await,
        Change::Finding(entry) => query(
            "INSERT INTO findings VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET resolved_at = $2, silenced_until = $3, entry = $4",
        )
        .bind(i64::from(entry.finding.id.0))
        .bind(entry.finding.resolved_at.map(Timestamp::as_millisecond))
        .bind(entry.finding.silenced_until.map(Timestamp::as_millisecond))
        .bind(json(entry)?),
        Change::Event(event) => query("INSERT INTO events (at, node, event) VALUES ($1, $2, $3)")
            .bind(event.at.as_millisecond())
            .bind(event.node.as_ref().map(|node| node.as_str()))
            .bind(json(event)?),
        Change::Baselines(baselines) => singleton(BASELINES, json(baselines)?),
        Change::ProbeKey(key) => singleton(PROBE_KEY, json(key)?),
        Change::Spending(spending) => singleton(SPENDING, json(spending)?),
        Change::RunTotals(_) | Change::Subnet { has_news: false, .. } => return Ok(()),
        Change::Subnet { watch, .. } => subnet(watch.record.id, Some(json(&watch.record)?)),
        Change::SubnetGone(id) => subnet(*id, None),
        Change::Latency(change) => return crate::history::write(connection, change).await,
        Change::Notices { receiver, change } => {
            return crate::notices::write(connection, receiver, change).await;
        }
        Change::Bandwidth(entry) => {
            let latest_at = match entry {
                LogEntry::Runs(runs) => {
                    count(connection, runs).await?;
                    runs.iter().map(|run| run.at).max().unwrap_or_default()
                }
                LogEntry::Replaced { at, .. } => *at,
            };
            query("INSERT INTO bandwidth_log (latest_at, entry) VALUES ($1, $2)")
                .bind(latest_at.as_millisecond())
                .bind(json(entry)?)
        }
        Change::Prune { history, bandwidth } => {
            query("DELETE FROM bandwidth_log WHERE latest_at < $1")
                .bind(bandwidth.as_millisecond())
                .execute(&mut *connection)
                .await?;
            query("DELETE FROM events WHERE at < $1")
                .bind(history.as_millisecond())
                .execute(&mut *connection)
                .await?;
            // The newest finding stays, so that its id is never given out again.
            query("DELETE FROM findings WHERE resolved_at < $1 AND id < (SELECT MAX(id) FROM findings)").bind(history.as_millisecond())
        }
    };
    statement.execute(connection).await?;
    Ok(())
}

async fn count(connection: &mut SqliteConnection, runs: &[Run]) -> Result<(), StoreError> {
    let mut totals = RunTotals::new();
    runs.iter().for_each(|run| {
        *totals.entry((Family::of(run.kind.collective), run.outcome)).or_default() += 1
    });
    for ((family, outcome), runs) in totals {
        query("INSERT INTO run_totals VALUES ($1, $2, $3) ON CONFLICT (family, outcome) DO UPDATE SET runs = run_totals.runs + $3")
            .bind(family.as_str())
            .bind(outcome.as_str())
            .bind(runs.cast_signed())
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

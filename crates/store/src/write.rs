//! Committing changes.

use jiff::Timestamp;
use railsight_analysis::bandwidth::{Family, RunTotals};
use railsight_model::Run;
use railsight_model::ib::SubnetId;
use serde_json::to_string as json;

use crate::sql::{Transaction, sql};
use crate::{Backend, Change, LogEntry, Store, StoreError, postgres, reports, sqlite};

pub(crate) const BASELINES: &str = "baselines";
pub(crate) const SPENDING: &str = "spending";
pub(crate) const PROBE_KEY: &str = "probe_key";

impl Store {
    /// All or nothing, and on disk when it returns.
    pub async fn commit(&self, changes: &[Change]) -> Result<(), StoreError> {
        match &self.0 {
            _ if changes.is_empty() => Ok(()),
            Backend::Sqlite(pool) => sqlite::commit(pool, changes).await,
            Backend::Postgres(tenure) => tenure.commit(changes).await,
        }
    }
}

pub(crate) async fn all(
    mut transaction: Transaction<'_>,
    changes: &[Change],
) -> Result<(), StoreError> {
    let mut has_batches = false;
    if let Transaction::Postgres(session) = &mut transaction {
        postgres::write_batched(session, changes).await?;
        has_batches = true;
    }
    for change in changes {
        if !(has_batches && postgres::is_batched(change)) {
            write(&mut transaction, change).await?;
        }
    }
    transaction.commit().await
}

async fn write(transaction: &mut Transaction<'_>, change: &Change) -> Result<(), StoreError> {
    let singleton = |name: &'static str, value: String| {
        sql("INSERT INTO singletons VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2")
            .bind(name)
            .bind(value)
    };
    let subnet = |id: SubnetId, record: Option<String>| {
        sql("INSERT INTO subnets VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2")
            .bind(i64::from(id.0))
            .bind(record)
    };
    let statement = match change {
        Change::Host(record) => {
            sql("INSERT INTO hosts VALUES ($1, $2) ON CONFLICT (node) DO UPDATE SET record = $2")
                .bind(record.host.name.as_str())
                .bind(json(record)?)
        }
        Change::Cursor(node, cursor) => sql("INSERT INTO cursors VALUES ($1, $2, $3, $4)
             ON CONFLICT (node) DO UPDATE SET boot_id = $2, sequence = $3, last_seen = $4")
        .bind(node.as_str())
        .bind(cursor.boot_id.to_string())
        .bind(cursor.sequence.cast_signed())
        .bind(cursor.last_seen.as_millisecond()),
        Change::Report(report) => reports::insertion(report),
        Change::Finding(entry) => sql("INSERT INTO findings VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET resolved_at = $2, silenced_until = $3, entry = $4")
        .bind(i64::from(entry.finding.id.0))
        .bind(entry.finding.resolved_at.map(Timestamp::as_millisecond))
        .bind(entry.finding.silenced_until.map(Timestamp::as_millisecond))
        .bind(json(entry)?),
        Change::Event(event) => sql(
            "INSERT INTO events VALUES (COALESCE((SELECT MAX(id) FROM events), 0) + 1, $1, $2, $3)",
        )
        .bind(event.at.as_millisecond())
        .bind(event.node.as_ref().map(|node| node.as_str()))
        .bind(json(event)?),
        Change::Baselines(baselines) => singleton(BASELINES, json(baselines)?),
        Change::ProbeKey(key) => singleton(PROBE_KEY, json(key)?),
        Change::Spending(spending) => singleton(SPENDING, json(spending)?),
        Change::RunTotals(_) | Change::Subnet { has_news: false, .. } => return Ok(()),
        Change::Subnet { watch, .. } => subnet(watch.record.id, Some(json(&watch.record)?)),
        Change::SubnetGone(id) => subnet(*id, None),
        Change::Latency(change) => return crate::history::write(transaction, change).await,
        Change::Notices { receiver, change } => {
            return crate::notices::write(transaction, receiver, change).await;
        }
        Change::Bandwidth(entry) => {
            let latest_at = match entry {
                LogEntry::Runs(runs) => {
                    count(transaction, runs).await?;
                    runs.iter().map(|run| run.at).max().unwrap_or_default()
                }
                LogEntry::Replaced { at, .. } => *at,
            };
            sql("INSERT INTO bandwidth_log VALUES (COALESCE((SELECT MAX(id) FROM bandwidth_log), 0) + 1, $1, $2)")
                .bind(latest_at.as_millisecond())
                .bind(json(entry)?)
        }
        Change::Prune { history, bandwidth } => {
            let runs = sql("DELETE FROM bandwidth_log WHERE latest_at < $1");
            transaction.execute(runs.bind(bandwidth.as_millisecond())).await?;
            let events = sql("DELETE FROM events WHERE at < $1");
            transaction.execute(events.bind(history.as_millisecond())).await?;
            // The newest finding stays, so that its id is never given out again.
            sql("DELETE FROM findings WHERE resolved_at < $1 AND id < (SELECT MAX(id) FROM findings)").bind(history.as_millisecond())
        }
    };
    transaction.execute(statement).await
}

async fn count(transaction: &mut Transaction<'_>, runs: &[Run]) -> Result<(), StoreError> {
    let mut totals = RunTotals::new();
    runs.iter().for_each(|run| {
        *totals.entry((Family::of(run.kind.collective), run.outcome)).or_default() += 1
    });
    for ((family, outcome), runs) in totals {
        let add = sql("INSERT INTO run_totals VALUES ($1, $2, $3)
             ON CONFLICT (family, outcome) DO UPDATE SET runs = run_totals.runs + $3");
        let add = add.bind(family.as_str()).bind(outcome.as_str()).bind(runs.cast_signed());
        transaction.execute(add).await?;
    }
    Ok(())
}

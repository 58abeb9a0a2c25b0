//! Latency history, and what else is asked about a stretch of the past.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;
use railsight_analysis::Entry;
use railsight_analysis::latency::{HostPeriod, Resolution};
use railsight_model::{Event, FindingId, NodeName};

use crate::sql::{Sql, Transaction, sql};
use crate::{Store, StoreError};

const ROWS_AT_ONCE: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum LatencyChange {
    /// Adds to the stored period, and to its hour.
    Add(NodeName, HostPeriod),
    /// Replaces periods of either resolution, many at a time, and leaves their hours as they are.
    Put(NodeName, Vec<HostPeriod>),
    /// Forgets the host's periods that start before these times.
    Prune { node: NodeName, fine: Timestamp, hourly: Timestamp },
}

pub(crate) async fn write(
    transaction: &mut Transaction<'_>,
    change: &LatencyChange,
) -> Result<(), StoreError> {
    match change {
        LatencyChange::Add(node, period) => {
            add(transaction, node, period.clone()).await?;
            add(transaction, node, period.in_its_hour()).await?;
        }
        LatencyChange::Put(node, periods) => put(transaction, node, periods).await?,
        LatencyChange::Prune { node, fine, hourly } => {
            for (resolution, before) in [(Resolution::Fine, fine), (Resolution::Hourly, hourly)] {
                let delete =
                    sql("DELETE FROM latency WHERE node = $1 AND step_s = $2 AND start_s < $3")
                        .bind(node.as_str())
                        .bind(step_s(resolution))
                        .bind(before.as_second());
                transaction.execute(delete).await?;
            }
        }
    }
    Ok(())
}

async fn add(
    transaction: &mut Transaction<'_>,
    node: &NodeName,
    period: HostPeriod,
) -> Result<(), StoreError> {
    let stored =
        sql("SELECT figures FROM latency WHERE node = $1 AND step_s = $2 AND start_s = $3")
            .bind(node.as_str())
            .bind(step_s(period.resolution))
            .bind(period.start.as_second());
    let stored = transaction.rows::<(Vec<u8>,)>(stored).await?.pop();
    let sum = added(stored.as_ref().map(|(bytes,)| &bytes[..]), period);
    put(transaction, node, &[sum]).await
}

/// A damaged row is replaced: failing here would fail every review's commit.
pub(crate) fn added(stored: Option<&[u8]>, period: HostPeriod) -> HostPeriod {
    let stored = stored.and_then(|bytes| HostPeriod::unpack(bytes, period.resolution)?.pop());
    let Some(mut sum) = stored else { return period };
    sum.absorb(period);
    sum
}

async fn put(
    transaction: &mut Transaction<'_>,
    node: &NodeName,
    periods: &[HostPeriod],
) -> Result<(), StoreError> {
    for periods in periods.chunks(ROWS_AT_ONCE) {
        let rows = Vec::from_iter(periods.iter().map(|period| {
            let (step, start) = (step_s(period.resolution), period.start.as_second());
            vec![node.as_str().into(), step.into(), start.into(), period.pack().into()]
        }));
        let replace =
            "ON CONFLICT (node, step_s, start_s) DO UPDATE SET figures = excluded.figures";
        transaction.execute(Sql::insert("latency", rows, replace)).await?;
    }
    Ok(())
}

pub(crate) fn step_s(resolution: Resolution) -> i64 {
    resolution.step().as_secs().cast_signed()
}

impl Store {
    /// The periods that start within `starts`, of each of the hosts that has any.
    pub async fn latency(
        &self,
        nodes: &[NodeName],
        resolution: Resolution,
        starts: Range<Timestamp>,
    ) -> Result<HashMap<NodeName, Vec<HostPeriod>>, StoreError> {
        // One row for each host: handing a row over costs more than reading it.
        let query =
            sql("SELECT value, (SELECT CAST(group_concat(figures, '') AS BLOB) FROM latency
                            WHERE node = value AND step_s = $2 AND start_s >= $3 AND start_s < $4)
             FROM json_each($1)")
            .on_postgres(
                "SELECT value, (SELECT string_agg(figures, '' ORDER BY start_s) FROM latency
                            WHERE node = value AND step_s = $2 AND start_s >= $3 AND start_s < $4)
             FROM json_array_elements_text($1::json)",
            )
            .bind(serde_json::to_string(nodes)?)
            .bind(step_s(resolution))
            .bind(starts.start.as_second())
            .bind(starts.end.as_second());
        let rows: Vec<(String, Option<Vec<u8>>)> = self.rows(query).await?;
        let unpack = |(node, bytes): (String, Vec<u8>)| {
            let periods = HostPeriod::unpack(&bytes, resolution);
            let damaged = || StoreError::Record(format!("the latency history of {node}"));
            Ok((NodeName::lossy(&node), periods.ok_or_else(damaged)?))
        };
        rows.into_iter().filter_map(|(node, bytes)| Some((node, bytes?))).map(unpack).collect()
    }

    pub async fn finding(&self, id: FindingId) -> Result<Option<Entry>, StoreError> {
        let query = sql("SELECT entry FROM findings WHERE id = $1").bind(i64::from(id.0));
        Ok(self.records(query).await?.pop())
    }

    /// Latest first.
    pub async fn findings_resolved_since(
        &self,
        since: Timestamp,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let query = sql(
            "SELECT entry FROM findings WHERE resolved_at >= $1 ORDER BY resolved_at DESC LIMIT $2",
        );
        self.records(query.bind(since.as_millisecond()).bind(limit)).await
    }

    /// The latest `limit` of those in `time` that `is_wanted`, latest first.
    pub async fn events_where(
        &self,
        time: RangeInclusive<Timestamp>,
        limit: usize,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>, StoreError> {
        let (mut events, mut before) = (Vec::new(), (time.end().as_millisecond(), i64::MAX));
        while events.len() < limit {
            let page =
                sql("SELECT at, id, event FROM events WHERE at >= $1 AND (at, id) < ($2, $3)
                 ORDER BY at DESC, id DESC LIMIT 1024");
            let page = page.bind(time.start().as_millisecond()).bind(before.0).bind(before.1);
            let rows: Vec<(i64, i64, String)> = self.rows(page).await?;
            let Some(&(at, id, _)) = rows.last() else { break };
            before = (at, id);
            for (_, _, json) in &rows {
                events.extend(Some(serde_json::from_str(json)?).filter(&is_wanted));
            }
        }
        events.truncate(limit);
        Ok(events)
    }

    /// Those of these hosts and those of no host, latest first.
    pub async fn events_during(
        &self,
        nodes: &[NodeName],
        time: Range<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Event>, StoreError> {
        let query = sql("SELECT event FROM events WHERE at >= $2 AND at < $3
             AND (node IS NULL OR node IN (SELECT value FROM json_each($1)))
             ORDER BY at DESC, id DESC LIMIT $4")
        .on_postgres(
            "SELECT event FROM events WHERE at >= $2 AND at < $3
             AND (node IS NULL OR node IN (SELECT json_array_elements_text($1::json)))
             ORDER BY at DESC, id DESC LIMIT $4",
        );
        let query = query.bind(serde_json::to_string(nodes)?).bind(time.start.as_millisecond());
        self.records(query.bind(time.end.as_millisecond()).bind(limit)).await
    }
}

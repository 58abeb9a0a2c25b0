//! Latency history.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use railsight_analysis::latency::{HostPeriod, Resolution};
use railsight_model::NodeName;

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
}

//! The changes that come from every host, a few statements for all. Across a network, one for each
//! row would keep a large fleet's keeper waiting most of the time.

use std::collections::BTreeMap;

use railsight_analysis::latency::HostPeriod;
use sqlx::{Executor, PgConnection, query};

use crate::history::{added, step_s};
use crate::packing::pack;
use crate::sql::decode;
use crate::{Change, LatencyChange, StoreError};

pub(crate) fn is_batched(change: &Change) -> bool {
    matches!(
        change,
        Change::Report(_) | Change::Cursor(..) | Change::Latency(LatencyChange::Add(..))
    )
}

/// Writes those of `changes` that are [batched](is_batched), ahead of the others.
pub(crate) async fn write_batched(
    session: &mut PgConnection,
    changes: &[Change],
) -> Result<(), StoreError> {
    write_visits(session, changes).await?;
    add_latency(session, changes).await
}

async fn add_latency(session: &mut PgConnection, changes: &[Change]) -> Result<(), StoreError> {
    let mut parts = BTreeMap::<(&str, i64, i64), Vec<HostPeriod>>::new();
    for change in changes {
        let Change::Latency(LatencyChange::Add(node, period)) = change else { continue };
        for part in [period.clone(), period.in_its_hour()] {
            let key = (node.as_str(), step_s(part.resolution), part.start.as_second());
            parts.entry(key).or_default().push(part);
        }
    }
    if parts.is_empty() {
        return Ok(());
    }
    let nodes = Vec::from_iter(parts.keys().map(|key| key.0));
    let (steps, starts): (Vec<_>, Vec<_>) = parts.keys().map(|key| (key.1, key.2)).unzip();
    let keyed = |text: &'static str| query(text).bind(&nodes).bind(&steps).bind(&starts);
    let stored = keyed(
        "SELECT (SELECT figures FROM latency WHERE node = name AND step_s = step AND start_s = start)
         FROM UNNEST($1, $2, $3) WITH ORDINALITY AS given (name, step, start, place) ORDER BY place",
    );
    let stored: Vec<(Option<Vec<u8>>,)> = decode(session.fetch_all(stored).await?)?;
    let sums = Vec::from_iter(parts.into_values().zip(stored).map(|(parts, (stored,))| {
        parts.into_iter().fold(stored, |sum, part| Some(added(sum.as_deref(), part).pack()))
    }));
    let upsert = keyed(
        "INSERT INTO latency SELECT * FROM UNNEST($1, $2, $3, $4)
         ON CONFLICT (node, step_s, start_s) DO UPDATE SET figures = excluded.figures",
    );
    session.execute(upsert.bind(sums)).await?;
    Ok(())
}

async fn write_visits(session: &mut PgConnection, changes: &[Change]) -> Result<(), StoreError> {
    let (mut reports, mut cursors) = (Vec::new(), BTreeMap::new());
    for change in changes {
        match change {
            Change::Report(report) => reports.push(report),
            Change::Cursor(node, cursor) => drop(cursors.insert(node.as_str(), cursor)),
            _ => {}
        }
    }
    if !reports.is_empty() {
        let insert = query(
            "INSERT INTO reports
             SELECT (SELECT COALESCE(MAX(position), 0) FROM reports) + SUM(LENGTH(report)) OVER (ORDER BY place),
                    node, boot_id, sequence, measured_at, report
             FROM UNNEST($1, $2, $3, $4, $5) WITH ORDINALITY
                  AS given (node, boot_id, sequence, measured_at, report, place)
             ON CONFLICT DO NOTHING",
        )
        .bind(Vec::from_iter(reports.iter().map(|report| report.node.as_str())))
        .bind(Vec::from_iter(reports.iter().map(|report| report.boot_id.to_string())))
        .bind(Vec::from_iter(reports.iter().map(|report| report.sequence.cast_signed())))
        .bind(Vec::from_iter(reports.iter().map(|report| report.measured_at.as_millisecond())))
        .bind(Vec::from_iter(reports.iter().map(|report| pack(report))));
        session.execute(insert).await?;
    }
    if !cursors.is_empty() {
        let upsert = query(
            "INSERT INTO cursors SELECT * FROM UNNEST($1, $2, $3, $4) ON CONFLICT (node) DO UPDATE
             SET boot_id = excluded.boot_id, sequence = excluded.sequence, last_seen = excluded.last_seen",
        )
        .bind(Vec::from_iter(cursors.keys().copied()))
        .bind(Vec::from_iter(cursors.values().map(|cursor| cursor.boot_id.to_string())))
        .bind(Vec::from_iter(cursors.values().map(|cursor| cursor.sequence.cast_signed())))
        .bind(Vec::from_iter(cursors.values().map(|cursor| cursor.last_seen.as_millisecond())));
        session.execute(upsert).await?;
    }
    Ok(())
}

//! What agents' visits leave, in two statements. Across a network, one for each row would keep a
//! large fleet's keeper waiting most of the time.

use std::collections::BTreeMap;

use sqlx::{Executor, PgConnection, query};

use crate::packing::pack;
use crate::{Change, StoreError};

/// Writes the reports and cursors among `changes`, on which no other change depends.
pub(crate) async fn write_visits(
    session: &mut PgConnection,
    changes: &[Change],
) -> Result<(), StoreError> {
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

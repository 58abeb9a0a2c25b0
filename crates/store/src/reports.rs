//! Agents' reports, which are nearly all that a large fleet's server writes.

use std::time::Duration;

use jiff::Timestamp;
use railsight_api::StoredReport;
use railsight_model::{ByteSize, NodeName};

use crate::packing::{pack, unpack};
use crate::sql::{Sql, sql};
use crate::{Store, StoreError};

/// Of each kind, in one step of pruning. Commits wait for it.
const PRUNED_AT_ONCE: u32 = 500;

pub(crate) fn insertion(report: &StoredReport) -> Sql {
    let insert = sql("INSERT INTO reports
         VALUES (COALESCE((SELECT MAX(position) FROM reports), 0) + LENGTH($5), $1, $2, $3, $4, $5)
         ON CONFLICT DO NOTHING");
    insert
        .bind(report.node.as_str())
        .bind(report.boot_id.to_string())
        .bind(report.sequence.cast_signed())
        .bind(report.measured_at.as_millisecond())
        .bind(pack(report))
}

fn read((position, bytes): &(i64, Vec<u8>)) -> Result<StoredReport, StoreError> {
    unpack(bytes).ok_or_else(|| StoreError::Record(format!("the report at position {position}")))
}

impl Store {
    /// The latest reports of one host, oldest first.
    pub async fn reports(
        &self,
        node: &NodeName,
        limit: u32,
    ) -> Result<Vec<StoredReport>, StoreError> {
        let latest = sql(
            "SELECT position, report FROM reports WHERE node = $1 ORDER BY position DESC LIMIT $2",
        );
        let rows: Vec<(i64, Vec<u8>)> = self.rows(latest.bind(node.as_str()).bind(limit)).await?;
        rows.iter().rev().map(read).collect()
    }

    /// Hands over the reports of the last `span` that has any, in the order in which they came.
    pub async fn replay_reports(
        &self,
        span: Duration,
        mut apply: impl FnMut(StoredReport),
    ) -> Result<(), StoreError> {
        let first = sql("SELECT MIN(position) FROM reports INDEXED BY reports_by_time
             WHERE measured_at >= (SELECT MAX(measured_at) FROM reports) - $1")
        .on_postgres(
            // `+ 0` keeps it from walking the primary key from the oldest report on.
            "SELECT MIN(position + 0) FROM reports
             WHERE measured_at >= (SELECT MAX(measured_at) FROM reports) - $1",
        );
        let (mut next,): (Option<i64>,) =
            self.rows(first.bind(span.as_millis() as i64)).await?.pop().unwrap_or_default();
        while let Some(from) = next {
            let page = sql(
                "SELECT position, report FROM reports WHERE position >= $1 ORDER BY position LIMIT 256",
            );
            let rows: Vec<(i64, Vec<u8>)> = self.rows(page.bind(from)).await?;
            rows.iter().try_for_each(|row| read(row).map(&mut apply))?;
            next = rows.last().map(|(position, _)| position + 1);
        }
        Ok(())
    }

    /// Forgets some reports from before `before`, and some of the oldest while all together are
    /// larger than `size`. Returns whether there may be more to forget.
    pub async fn prune_reports(
        &self,
        before: Timestamp,
        size: ByteSize,
    ) -> Result<bool, StoreError> {
        let too_old = sql(
            "DELETE FROM reports WHERE position IN
             (SELECT position FROM reports INDEXED BY reports_by_time WHERE measured_at < $1 LIMIT $2)",
        )
        .on_postgres(
            "DELETE FROM reports WHERE position = ANY(ARRAY(
             SELECT position FROM reports WHERE measured_at < $1 ORDER BY measured_at LIMIT $2))",
        );
        let too_many = sql(
            "DELETE FROM reports WHERE position IN (SELECT position FROM reports
             WHERE position <= (SELECT MAX(position) FROM reports) - $1 ORDER BY position LIMIT $2)",
        )
        .on_postgres(
            "DELETE FROM reports WHERE position = ANY(ARRAY(SELECT position FROM reports
             WHERE position <= (SELECT MAX(position) FROM reports) - $1 ORDER BY position LIMIT $2))",
        );
        let (size, mut has_more) = (i64::try_from(size.0).unwrap_or(i64::MAX), false);
        for delete in [too_old.bind(before.as_millisecond()), too_many.bind(size)] {
            let deleted = self.execute(delete.bind(PRUNED_AT_ONCE)).await?;
            has_more |= deleted == u64::from(PRUNED_AT_ONCE);
        }
        Ok(has_more)
    }
}

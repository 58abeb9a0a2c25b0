//! Reading findings, resolved ones too.

use jiff::Timestamp;
use railsight_analysis::Entry;
use railsight_model::{Finding, FindingId};

use crate::sql::sql;
use crate::{Store, StoreError};

impl Store {
    pub async fn finding(&self, id: FindingId) -> Result<Option<Entry>, StoreError> {
        let query = sql("SELECT entry FROM findings WHERE id = $1").bind(i64::from(id.0));
        Ok(self.records(query).await?.pop())
    }

    /// `F0` while there has been none.
    pub async fn newest_finding(&self) -> Result<FindingId, StoreError> {
        let newest = sql("SELECT COALESCE(MAX(id), 0) FROM findings");
        let (newest,): (i64,) = self.rows(newest).await?.pop().unwrap_or_default();
        Ok(FindingId(newest as u32))
    }

    /// The findings that were resolved last, latest first.
    pub async fn resolved_findings(&self, limit: u32) -> Result<Vec<Finding>, StoreError> {
        let query = sql(
            "SELECT entry FROM findings WHERE resolved_at IS NOT NULL ORDER BY resolved_at DESC LIMIT $1",
        );
        Ok(self
            .records::<Entry>(query.bind(limit))
            .await?
            .into_iter()
            .map(|entry| entry.finding)
            .collect())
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

    /// Those of the `known` findings, and of all after `newest`, that have resolved.
    pub async fn resolved_among(
        &self,
        known: &[FindingId],
        newest: FindingId,
    ) -> Result<Vec<Finding>, StoreError> {
        let ranges = known.iter().map(|id| (i64::from(id.0), i64::from(id.0)));
        let mut findings = Vec::new();
        for (first, last) in Vec::from_iter(ranges.chain([(i64::from(newest.0) + 1, i64::MAX)])) {
            let resolved = sql(
                "SELECT entry FROM findings WHERE id BETWEEN $1 AND $2 AND resolved_at IS NOT NULL ORDER BY id",
            );
            let entries = self.records::<Entry>(resolved.bind(first).bind(last)).await?;
            findings.extend(entries.into_iter().map(|entry| entry.finding));
        }
        Ok(findings)
    }
}

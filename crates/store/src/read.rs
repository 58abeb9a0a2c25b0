//! Reading back what a server starts with.

use jiff::Timestamp;
use railsight_analysis::ib::watch::Watch;
use railsight_model::ib::SubnetId;
use serde::de::DeserializeOwned;

use crate::sql::{Sql, sql};
use crate::write::{BASELINES, PROBE_KEY, SPENDING};
use crate::{Change, Cursor, Store, StoreError};

impl Store {
    /// The changes that rebuild the server's state, less its reports and its bandwidth matrix.
    pub async fn state(&self, now: Timestamp) -> Result<Vec<Change>, StoreError> {
        let singleton =
            |name: &'static str| sql("SELECT value FROM singletons WHERE name = $1").bind(name);
        let findings = sql(
            "SELECT entry FROM findings
             WHERE resolved_at IS NULL OR silenced_until > $1 OR id = (SELECT MAX(id) FROM findings) ORDER BY id",
        );
        let mut changes = Vec::new();
        changes.extend(self.records(singleton(PROBE_KEY)).await?.into_iter().map(Change::ProbeKey));
        changes
            .extend(self.records(singleton(BASELINES)).await?.into_iter().map(Change::Baselines));
        changes.extend(
            self.records(sql("SELECT record FROM hosts")).await?.into_iter().map(Change::Host),
        );
        changes.extend(
            self.records(findings.bind(now.as_millisecond()))
                .await?
                .into_iter()
                .map(Change::Finding),
        );
        for row in self.rows(sql("SELECT node, boot_id, sequence, last_seen FROM cursors")).await? {
            changes
                .push(cursor(&row).ok_or_else(|| StoreError::Record(format!("cursor {row:?}")))?);
        }
        changes.extend(self.records(singleton(SPENDING)).await?.into_iter().map(Change::Spending));
        let subnets: Vec<(i64, Option<String>)> =
            self.rows(sql("SELECT id, record FROM subnets ORDER BY id")).await?;
        for (id, record) in subnets {
            changes.push(match record {
                Some(json) => {
                    let watch = Watch::restore(serde_json::from_str(&json)?).into();
                    Change::Subnet { watch, has_news: true }
                }
                None => Change::SubnetGone(SubnetId(id as u32)),
            });
        }
        Ok(changes)
    }

    /// Hands over the changes that rebuild the bandwidth matrix, a few at a time: it may be large.
    pub async fn replay_bandwidth(&self, mut apply: impl FnMut(Change)) -> Result<(), StoreError> {
        let mut last_id = 0_i64;
        loop {
            let page =
                sql("SELECT id, entry FROM bandwidth_log WHERE id > $1 ORDER BY id LIMIT 64");
            let rows: Vec<(i64, String)> = self.rows(page.bind(last_id)).await?;
            let Some(&(id, _)) = rows.last() else { break };
            last_id = id;
            for (_, entry) in rows {
                apply(Change::Bandwidth(serde_json::from_str(&entry)?));
            }
        }
        let rows: Vec<(String, String, i64)> =
            self.rows(sql("SELECT family, outcome, runs FROM run_totals")).await?;
        let total = |(family, outcome, runs): (String, String, i64)| {
            Some(((family.parse().ok()?, outcome.parse().ok()?), runs.cast_unsigned()))
        };
        apply(Change::RunTotals(rows.into_iter().filter_map(total).collect()));
        Ok(())
    }

    /// `query` selects one column, of JSON.
    pub(crate) async fn records<T: DeserializeOwned>(
        &self,
        query: Sql,
    ) -> Result<Vec<T>, StoreError> {
        let rows: Vec<(String,)> = self.rows(query).await?;
        rows.iter().map(|(json,)| Ok(serde_json::from_str(json)?)).collect()
    }
}

fn cursor((node, boot_id, sequence, last_seen): &(String, String, i64, i64)) -> Option<Change> {
    let last_seen = Timestamp::from_millisecond(*last_seen).ok()?;
    let cursor =
        Cursor { boot_id: boot_id.parse().ok()?, sequence: sequence.cast_unsigned(), last_seen };
    Some(Change::Cursor(node.parse().ok()?, cursor))
}

//! Reading the timeline.

use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;
use railsight_model::{Event, NodeName};

use crate::sql::sql;
use crate::{Store, StoreError};

impl Store {
    /// The latest events, oldest first.
    pub async fn events(
        &self,
        node: Option<&NodeName>,
        since: Timestamp,
        limit: u32,
    ) -> Result<Vec<Event>, StoreError> {
        let query = sql(match node {
            Some(_) => {
                "SELECT event FROM events WHERE node = $1 AND at >= $2 ORDER BY at DESC, id DESC LIMIT $3"
            }
            None => {
                "SELECT event FROM events WHERE $1 IS NULL AND at >= $2 ORDER BY at DESC, id DESC LIMIT $3"
            }
        });
        let query = query.bind(node.map(NodeName::as_str)).bind(since.as_millisecond()).bind(limit);
        Ok(self.records(query).await?.into_iter().rev().collect())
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

//! Notifications that wait for their receivers, and what each receiver has been told.

use jiff::Timestamp;
use railsight_api::random_bytes;
use railsight_model::{Finding, FindingId, text};
use serde::{Deserialize, Serialize};
use serde_json::to_string as json;

use crate::sql::{Transaction, sql};
use crate::{Store, StoreError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReceiverRecord {
    /// Keeps its deliveries' ids apart from those of other receivers and databases.
    pub stream: String,
    pub last_sequence: u64,
    /// Later findings have not been looked at.
    pub newest_finding: FindingId,
    /// The unresolved findings, each as of its latest notice, less its evidence.
    pub told: Vec<Finding>,
}

impl ReceiverRecord {
    pub fn new_stream() -> String {
        text::hex(&random_bytes::<8>())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeEvent {
    Opened,
    Changed,
    Resolved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub sequence: u64,
    pub at: Timestamp,
    pub event: NoticeEvent,
    pub finding: Finding,
    /// As it was last told.
    pub previous: Option<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoticeChange {
    Add(Box<ReceiverRecord>, Vec<Notice>),
    /// The notices up to this one are delivered, or given up.
    Done(u64),
    ForgetReceiver,
}

pub(crate) async fn write(
    transaction: &mut Transaction<'_>,
    receiver: &str,
    change: &NoticeChange,
) -> Result<(), StoreError> {
    let remove_through = |sequence: i64| {
        sql("DELETE FROM notices WHERE receiver = $1 AND sequence <= $2")
            .bind(receiver)
            .bind(sequence)
    };
    let statement = match change {
        NoticeChange::Add(record, notices) => {
            for notice in notices {
                let add = sql("INSERT INTO notices VALUES ($1, $2, $3)
                     ON CONFLICT (receiver, sequence) DO UPDATE SET notice = $3");
                let add = add.bind(receiver).bind(notice.sequence.cast_signed());
                transaction.execute(add.bind(json(notice)?)).await?;
            }
            sql("INSERT INTO receivers VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET record = $2")
                .bind(receiver)
                .bind(json(record)?)
        }
        NoticeChange::Done(sequence) => remove_through(sequence.cast_signed()),
        NoticeChange::ForgetReceiver => {
            transaction.execute(remove_through(i64::MAX)).await?;
            sql("DELETE FROM receivers WHERE name = $1").bind(receiver)
        }
    };
    transaction.execute(statement).await
}

/// A restore rewinds the sequences, and receivers drop a delivery whose id they have seen.
pub(crate) async fn renew_streams(transaction: &mut Transaction<'_>) -> Result<(), StoreError> {
    let all = sql("SELECT name, record FROM receivers");
    for (name, record) in transaction.rows::<(String, String)>(all).await? {
        let mut record: ReceiverRecord = serde_json::from_str(&record)?;
        record.stream = ReceiverRecord::new_stream();
        let renew = sql("UPDATE receivers SET record = $1 WHERE name = $2");
        transaction.execute(renew.bind(json(&record)?).bind(name)).await?;
    }
    Ok(())
}

impl Store {
    pub async fn receiver_names(&self) -> Result<Vec<String>, StoreError> {
        let rows: Vec<(String,)> = self.rows(sql("SELECT name FROM receivers")).await?;
        Ok(rows.into_iter().map(|(name,)| name).collect())
    }

    pub async fn receiver(&self, name: &str) -> Result<Option<ReceiverRecord>, StoreError> {
        let record = sql("SELECT record FROM receivers WHERE name = $1");
        Ok(self.records(record.bind(name)).await?.pop())
    }

    /// Oldest first.
    pub async fn notices(&self, receiver: &str) -> Result<Vec<Notice>, StoreError> {
        let all = sql("SELECT notice FROM notices WHERE receiver = $1 ORDER BY sequence");
        self.records(all.bind(receiver)).await
    }
}

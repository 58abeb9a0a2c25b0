//! How a server comes to have the database to itself, and how that ends.

use std::time::Duration;

use railsight_store::{Change, Store};

use crate::folder::Folder;
use crate::front::Front;
use crate::keeper::Keeper;
use crate::replica::Replica;
use crate::{Policy, ServerError};

const LOOK_FOR_RESTORE_EVERY: Duration = Duration::from_millis(500);

pub(crate) enum Seat {
    /// On SQLite, where only a restore ends a term.
    Alone(Folder),
    Replica(Box<Replica>),
}

impl Seat {
    /// Returns when it is this server's turn.
    pub(crate) async fn take(
        &mut self,
        front: &Front,
        policy: &Policy,
    ) -> Result<Keeper, ServerError> {
        match self {
            Self::Alone(folder) => open(folder, &[], policy).await,
            Self::Replica(replica) => Ok(replica.await_turn(front, policy).await?),
        }
    }

    /// Returns when the term on `store` must end.
    pub(crate) async fn lost(&self, store: &Store) {
        match self {
            Self::Alone(folder) => {
                while !folder.restored().exists() {
                    tokio::time::sleep(LOOK_FOR_RESTORE_EVERY).await;
                }
            }
            Self::Replica(_) => {
                let why = store.lost().await;
                tracing::warn!("this server no longer leads: {why}");
            }
        }
    }
}

/// Opens the folder's database, and adds `past` to it.
pub(crate) async fn open(
    folder: &Folder,
    past: &[Change],
    policy: &Policy,
) -> Result<Keeper, ServerError> {
    folder.take_restored()?;
    if folder.database().metadata().is_ok_and(|file| file.len() == 0) {
        tracing::warn!(
            "{} is empty, so this server starts afresh. If it had data, bring that back with `railsight restore --replace`",
            folder.database().display()
        );
    }
    let store = Store::open(&folder.database()).await?;
    store.commit(past).await?;
    Ok(Keeper::restore(store, policy.clone()).await?)
}

//! How handlers and the other tasks read the fleet, and ask the keeper to change it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::RwLockReadGuard;
use railsight_analysis::Watcher;
use railsight_ethernet::Scene;
use railsight_model::{Diagnosis, NodeName};
use railsight_store::{Change, Store};
use tokio::sync::{mpsc, oneshot};

use super::custody::Reader;
use super::{Job, Note, Origin};
use crate::clock::Clock;
use crate::ethernet::Ethernet;
use crate::fleet::{Decision, Fleet, Refusal};
use crate::notify::Courier;

#[derive(Clone)]
pub(crate) struct Handle {
    pub store: Store,
    pub ethernet: Arc<Ethernet>,
    pub couriers: Arc<[Arc<Courier>]>,
    pub(super) fleet: Reader,
    pub(super) clock: Arc<Clock>,
    pub(super) jobs: mpsc::Sender<Job>,
    pub(super) notes: mpsc::UnboundedSender<Note>,
    pub(super) turned_away: Arc<AtomicU64>,
}

impl Handle {
    pub(crate) fn fleet(&self) -> RwLockReadGuard<'_, Fleet> {
        self.fleet.read()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether the keeper's term is over.
    pub(crate) fn has_stopped(&self) -> bool {
        self.jobs.is_closed()
    }

    /// Refuses a request for want of room, and counts it.
    pub(crate) fn turn_away(&self) -> Refusal {
        self.turned_away.fetch_add(1, Ordering::Relaxed);
        Refusal::Busy
    }

    pub(crate) fn turned_away(&self) -> u64 {
        self.turned_away.load(Ordering::Relaxed)
    }

    /// What the probes of these hosts measure just now is not held against the fabric. It need not be
    /// stored: the load ends with the server.
    pub(crate) fn excuse(&self, nodes: &[NodeName]) {
        if !nodes.is_empty() {
            let nodes = nodes.to_vec();
            self.note(move |fleet, now| nodes.iter().for_each(|node| fleet.excuse(node, now)));
        }
    }

    /// For what is worked out again in a moment, and so need not be stored. It returns at once, and
    /// the keeper takes the note in before its next decision. Readers wait while `note` runs.
    pub(crate) fn note(&self, note: impl FnOnce(&mut Fleet, Timestamp) + Send + 'static) {
        let now = self.now();
        let _unless_shutting_down = self.notes.send(Box::new(move |fleet| note(fleet, now)));
    }

    /// The same, but it waits for what `note` has to say.
    pub(crate) async fn note_and_tell<T: Send + 'static>(
        &self,
        note: impl FnOnce(&mut Fleet, Timestamp) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (tell, told) = oneshot::channel();
        self.note(|fleet, now| drop(tell.send(note(fleet, now))));
        told.await.map_err(|_| shutting_down())
    }

    /// Replaces all that `watcher` has said is wrong. The next review opens and resolves findings.
    pub(crate) fn suspect(&self, watcher: Watcher, diagnoses: Vec<Diagnosis>) {
        self.note(move |fleet, _| fleet.opinions().put(watcher, diagnoses, Duration::ZERO));
    }

    /// The Ethernet ports, as of the latest look at them.
    pub(crate) fn scene(&self) -> Arc<Scene> {
        self.ethernet.picture().scene.clone()
    }

    /// Returns once the changes are committed and applied. An operator's have also reached the plan
    /// and the findings by then.
    pub(crate) async fn change(
        &self,
        origin: Origin,
        decide: impl FnOnce(&Fleet, Timestamp) -> Decision + Send + 'static,
    ) -> Result<(), Refusal> {
        let (done, outcome) = oneshot::channel();
        self.jobs
            .try_send(Job { origin, decide: Box::new(decide), done })
            .map_err(|_| self.turn_away())?;
        outcome.await.unwrap_or_else(|_| Err(shutting_down()))
    }

    /// The same, for a decision that has more to say than its changes.
    pub(crate) async fn change_and_tell<T: Send + 'static>(
        &self,
        origin: Origin,
        decide: impl FnOnce(&Fleet, Timestamp) -> Result<(Vec<Change>, T), Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (tell, told) = oneshot::channel();
        let decide = |fleet: &Fleet, now| {
            let (changes, answer) = decide(fleet, now)?;
            let _caller_may_be_gone = tell.send(answer);
            Ok(changes)
        };
        self.change(origin, decide).await?;
        told.await.map_err(|error| Refusal::Unavailable(error.to_string()))
    }
}

fn shutting_down() -> Refusal {
    Refusal::Unavailable("the server is shutting down".into())
}

//! The one thread that changes the fleet. It decides, commits, and only then applies and answers,
//! so whatever a caller has been told is on disk.

mod custody;
mod handle;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{EventKind, NodeName, text};
use railsight_store::{Change, Store, StoreError};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::custody::Writer;
pub(crate) use self::handle::Handle;
use crate::Policy;
use crate::clock::Clock;
use crate::ethernet::Ethernet;
use crate::fleet::{Decision, Fleet, Hold, Refusal, review};

/// With more requests than this waiting for the disk, further ones are refused.
const QUEUE_LENGTH: usize = 4096;
/// A full queue takes a few seconds to store.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(5);
const MAX_BATCH: usize = 256;
/// Agents' commits begin this far apart for each host, so that in a large fleet they share an `fsync`.
const PACE_PER_HOST: Duration = Duration::from_micros(5);
/// Readers get their turn this often while many changes are applied.
const SLICE: Duration = Duration::from_millis(3);
const PRUNE_INTERVAL: Duration = Duration::from_secs(1);
/// In a larger fleet, a host's joining is on the timeline but not in the log.
const MAX_JOINS_LOGGED: usize = 64;

type Note = Box<dyn FnOnce(&mut Fleet) + Send>;
type Decide = Box<dyn FnOnce(&Fleet, Timestamp) -> Decision + Send>;

/// Who wants a change, which tells what it may share a transaction with.
#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    Operator,
    Agent(NodeName),
    /// Bandwidth runs, which may be applied in any order.
    Runs,
    /// A subnet's sweep, which may change other subnets too.
    Sweep,
    /// One receiver's notifications, which nothing else depends on.
    Courier,
}

struct Job {
    origin: Origin,
    decide: Decide,
    done: oneshot::Sender<Result<(), Refusal>>,
}

pub(crate) struct Keeper {
    handle: Handle,
    fleet: Writer,
    jobs: mpsc::Receiver<Job>,
    notes: mpsc::UnboundedReceiver<Note>,
    /// Taken from the queue, but for the next batch.
    held_over: Option<Job>,
    last_batch_at: Instant,
    /// As of the last review.
    turned_away: u64,
}

impl Keeper {
    pub(crate) async fn restore(store: Store, policy: Policy) -> Result<Self, StoreError> {
        let clock = Clock::new();
        let ethernet = Arc::new(Ethernet::new(&policy.ethernet));
        let mut fleet = Fleet::restore(policy, store.state(clock.now()).await?, clock.now());
        store.replay_reports(fleet.replay_span(), |report| fleet.take_in(&report)).await?;
        store.replay_bandwidth(|change| fleet.apply(change, clock.now())).await?;
        // Nothing is written before all has been read, so that a damaged database stays as it is.
        let couriers = crate::notify::restore(&store, fleet.policy(), clock.now()).await?;
        fleet.was_deaf_until(clock.now());
        store.commit(&fleet.opening_changes(clock.now())).await?;
        let (job_sender, jobs) = mpsc::channel(QUEUE_LENGTH);
        let (note_sender, notes) = mpsc::unbounded_channel();
        let fleet = Writer::new(fleet);
        let handle = Handle {
            store,
            ethernet,
            couriers,
            fleet: fleet.reader(),
            clock: Arc::new(clock),
            jobs: job_sender,
            notes: note_sender,
            turned_away: Arc::default(),
        };
        Ok(Self {
            handle,
            fleet,
            jobs,
            notes,
            held_over: None,
            last_batch_at: Instant::now(),
            turned_away: 0,
        })
    }

    pub(crate) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// It computes for long stretches, and so needs a thread of its own.
    pub(crate) async fn run(mut self, stop: CancellationToken) {
        let (mut next_review, mut next_pruning) = (Instant::now(), Instant::now());
        loop {
            if Instant::now() >= next_review {
                let began = Instant::now();
                self.review().await;
                // On a starved machine reviews would crowd out the reports that they are about.
                let pause = (self.handle.fleet().sync_interval() / 2).max(began.elapsed() * 2);
                next_review = Instant::now() + pause;
            }
            if Instant::now() >= next_pruning {
                let pause = self.prune().await;
                next_pruning = Instant::now() + pause;
            }
            let job = match self.held_over.take() {
                Some(job) => job,
                None => tokio::select! {
                    Some(job) = self.jobs.recv() => job,
                    Some(note) = self.notes.recv() => {
                        self.fleet.hold().change(note);
                        continue;
                    }
                    () = sleep_until(next_review.min(next_pruning)) => continue,
                    () = stop.cancelled() => break,
                },
            };
            if matches!(job.origin, Origin::Agent(_)) {
                self.keep_pace().await;
            }
            let batch = self.fill_batch(job);
            self.carry_out(batch).await;
        }
        let closing = self.handle.fleet().closing_changes();
        let _logged = self.commit(closing).await;
        self.handle.store.close().await;
    }

    async fn keep_pace(&mut self) {
        let due = self.last_batch_at + PACE_PER_HOST * self.handle.fleet().host_count() as u32;
        if Instant::now() < due && self.jobs.len() < MAX_BATCH {
            sleep_until(due).await;
        }
        self.last_batch_at = Instant::now();
    }

    /// Jobs share a transaction, and so one `fsync`, as long as none could depend on another.
    fn fill_batch(&mut self, first: Job) -> Vec<Job> {
        let mut agents = HashSet::new();
        let mut may_share = |job: &Job| match &job.origin {
            Origin::Operator | Origin::Sweep => false,
            Origin::Agent(node) => agents.insert(node.clone()),
            Origin::Runs | Origin::Courier => true,
        };
        if !may_share(&first) {
            return vec![first];
        }
        let mut batch = vec![first];
        while batch.len() < MAX_BATCH
            && let Ok(job) = self.jobs.try_recv()
        {
            if !may_share(&job) {
                self.held_over = Some(job);
                break;
            }
            batch.push(job);
        }
        batch
    }

    async fn carry_out(&mut self, batch: Vec<Job>) {
        self.take_notes();
        let by_operator = batch.iter().any(|job| job.origin == Origin::Operator);
        let (mut changes, mut waiting) = (Vec::new(), Vec::new());
        for job in batch {
            let decision = (job.decide)(&self.handle.fleet(), self.handle.now());
            waiting.push((job.done, decision.map(|decided| changes.extend(decided))));
        }
        let committed = self.commit(changes).await;
        if by_operator {
            self.review().await;
        }
        for (done, decision) in waiting {
            let _caller_may_be_gone = done.send(decision.and(committed.clone()));
        }
    }

    fn take_notes(&mut self) {
        let waiting = self.notes.len();
        let notes = std::iter::from_fn(|| self.notes.try_recv().ok()).take(waiting);
        in_slices(self.fleet.hold(), notes, |fleet, note| note(fleet));
    }

    async fn review(&mut self) {
        self.take_notes();
        self.note_overload();
        let changes = review(self.fleet.hold(), self.handle.now());
        // What was not stored is proposed again by the next review.
        let _logged = self.commit(changes).await;
    }

    /// An agent that was turned away has not fallen silent.
    fn note_overload(&mut self) {
        let before = std::mem::replace(&mut self.turned_away, self.handle.turned_away());
        if self.turned_away > before {
            let refused = text::count((self.turned_away - before) as usize, "request");
            tracing::warn!(
                "overloaded: turned away {refused}. Agents will send their reports again"
            );
            let back_at = self.handle.now() + RETRY_AFTER;
            self.fleet.hold().change(|fleet| fleet.was_deaf_until(back_at));
        }
    }

    /// Forgets a few old reports, and says when to go on. A backlog gets half of the keeper's time.
    async fn prune(&self) -> Duration {
        let (retention, began) = (self.handle.fleet().policy().retention, Instant::now());
        let before = self.handle.now() - retention.reports.0;
        match self.handle.store.prune_reports(before, retention.reports_size).await {
            Ok(true) => began.elapsed(),
            Ok(false) => PRUNE_INTERVAL,
            Err(error) => {
                tracing::error!("cannot forget old reports: {error}");
                PRUNE_INTERVAL * 60
            }
        }
    }

    async fn commit(&mut self, changes: Vec<Change>) -> Result<(), Refusal> {
        let committed = self.handle.store.commit(&changes).await;
        let (mut fleet, now) = (self.fleet.hold(), self.handle.now());
        if let Err(error) = committed {
            if !matches!(error, StoreError::Deposed) {
                tracing::error!("{error}. Agents keep their reports until it works again");
            }
            fleet.change(|fleet| fleet.was_deaf_until(now));
            return Err(error.into());
        }
        for change in &changes {
            if let Change::Event(event) = change
                && (event.kind != EventKind::HostJoined || fleet.host_count() < MAX_JOINS_LOGGED)
            {
                tracing::info!("{}: {}", event.kind, event.summary);
            }
        }
        in_slices(fleet, changes, |fleet, change| fleet.apply(change, now));
        Ok(())
    }
}

fn in_slices<T>(
    mut fleet: impl Hold,
    items: impl IntoIterator<Item = T>,
    apply: impl Fn(&mut Fleet, T),
) {
    let mut items = items.into_iter().peekable();
    while items.peek().is_some() {
        fleet.change(|fleet| {
            let end = Instant::now() + SLICE;
            for item in items.by_ref() {
                apply(fleet, item);
                if Instant::now() >= end {
                    break;
                }
            }
        });
    }
}

//! Sends findings to Alertmanager and to webhooks. Each receiver has two tasks of its own.
//!
//! ```text
//! findings ──> tracker ── notices, stored by the keeper ──> queue ──> alerts, or webhook ──> receiver
//! ```
//!
//! A notice is stored before it is sent and removed after, so a crash repeats only the last few.

mod alerts;
mod policy;
mod queue;
mod receiver;
#[cfg(test)]
mod tests;
mod tracker;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use railsight_model::{Finding, text};
use railsight_store::{Change, Notice, NoticeChange, ReceiverRecord, Store, StoreError};
use tokio::task::JoinSet;
use tokio::time::sleep;

use self::alerts::{Alerts, RESEND_EVERY};
pub use self::policy::{NotifyError, NotifyPolicy, ReceiverKind, ReceiverSettings};
pub(crate) use self::queue::Tally;
use self::queue::{Failure, Queue};
use self::receiver::Receiver;
use self::tracker::Tracker;
use self::webhook::Message;
use crate::Policy;
use crate::fleet::Refusal;
use crate::keeper::{Handle, Origin};
use crate::term::until_one_ends;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const IDLE_PAUSE: Duration = Duration::from_millis(100);
/// After the database has failed, which the keeper complains of.
const TROUBLE_PAUSE: Duration = Duration::from_secs(5);
const NOTICES_IN_A_BATCH: usize = 64;

/// One for each receiver.
pub(crate) struct Courier {
    receiver: Receiver,
    policy: Arc<NotifyPolicy>,
    is_simulated: bool,
    stream: String,
    /// They change together, so that an empty queue means that all the tracker has is delivered.
    state: Mutex<(Tracker, Queue)>,
}

/// Before the keeper runs. Receivers that are no longer configured are forgotten.
pub(crate) async fn restore(
    store: &Store,
    policy: &Policy,
    now: Timestamp,
) -> Result<Arc<[Arc<Courier>]>, StoreError> {
    let (is_simulated, policy) = (policy.is_simulated, Arc::new(policy.notify.clone()));
    let mut changes = Vec::new();
    for receiver in store.receiver_names().await? {
        if policy.receivers.iter().all(|configured| configured.name != receiver) {
            tracing::info!(
                "{receiver} is no longer configured, and its notifications are forgotten"
            );
            changes.push(Change::Notices { receiver, change: NoticeChange::ForgetReceiver });
        }
    }
    let mut couriers = Vec::new();
    for receiver in policy.receivers.iter().cloned() {
        let record = match store.receiver(&receiver.name).await? {
            Some(record) => record,
            None => {
                let record = ReceiverRecord {
                    stream: ReceiverRecord::new_stream(),
                    last_sequence: 0,
                    newest_finding: store.newest_finding().await?,
                    told: Vec::new(),
                };
                let change = NoticeChange::Add(record.clone().into(), Vec::new());
                changes.push(Change::Notices { receiver: receiver.name.clone(), change });
                record
            }
        };
        let (stream, mut queue) = (record.stream.clone(), Queue::default());
        queue.add(store.notices(&receiver.name).await?);
        let state = Mutex::new((Tracker::restore(record, receiver.min_severity, now), queue));
        couriers.push(Courier { receiver, policy: policy.clone(), is_simulated, stream, state });
    }
    store.commit(&changes).await?;
    Ok(couriers.into_iter().map(Arc::new).collect())
}

pub(crate) async fn run(handle: Handle) {
    let mut tasks = JoinSet::new();
    for courier in handle.couriers.iter() {
        tracing::info!("sending findings to {}", courier.receiver);
        tasks.spawn(courier.clone().watch(handle.clone()));
        tasks.spawn(courier.clone().deliver(handle.clone()));
    }
    until_one_ends(tasks).await;
}

impl Courier {
    pub(crate) fn name(&self) -> &str {
        &self.receiver.name
    }

    pub(crate) fn tally(&self) -> Tally {
        self.state.lock().1.tally()
    }

    async fn watch(self: Arc<Self>, handle: Handle) {
        let mut stored_through = 0;
        loop {
            let looked = self.look(&handle).await;
            let tidied = self.tidy(&handle, &mut stored_through).await;
            if let Err(error) = looked.and(tidied) {
                tracing::warn!("cannot store the notifications for {}: {error}", self.name());
                sleep(TROUBLE_PAUSE).await;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// What could not be stored is found again by the next look.
    async fn look(&self, handle: &Handle) -> Result<(), Refusal> {
        let mut tracker = self.state.lock().0.clone();
        let unresolved = handle.fleet().findings();
        let (missing, newest) = (tracker.missing_from(&unresolved), tracker.newest_finding());
        let resolved = handle.store.resolved_among(&missing, newest).await?;
        let notices = tracker.review(&unresolved, &resolved, handle.now());
        if !notices.is_empty() || tracker.newest_finding() != newest {
            self.store(handle, NoticeChange::Add(tracker.record().into(), notices.clone())).await?;
        }
        let mut state = self.state.lock();
        state.0 = tracker;
        state.1.add(notices);
        Ok(())
    }

    async fn tidy(&self, handle: &Handle, stored_through: &mut u64) -> Result<(), Refusal> {
        let (dropped, done_through) = {
            let queue = &mut self.state.lock().1;
            (queue.trim(handle.now()), queue.done_through())
        };
        self.mourn(dropped, "too many were waiting, or for too long");
        if done_through > *stored_through {
            self.store(handle, NoticeChange::Done(done_through)).await?;
            *stored_through = done_through;
        }
        Ok(())
    }

    async fn store(&self, handle: &Handle, change: NoticeChange) -> Result<(), Refusal> {
        let change = Change::Notices { receiver: self.receiver.name.clone(), change };
        handle.change(Origin::Courier, |_, _| Ok(vec![change])).await
    }

    async fn deliver(self: Arc<Self>, handle: Handle) {
        let is_alertmanager = self.receiver.kind == ReceiverKind::Alertmanager;
        let at_once = if is_alertmanager { NOTICES_IN_A_BATCH } else { 1 };
        let (mut resend_at, mut complaint) = (handle.now(), None);
        loop {
            let now = handle.now();
            let (notices, told) = {
                let (tracker, queue) = &*self.state.lock();
                let notices = queue.next(at_once, now);
                let is_idle = notices.as_ref().is_some_and(Vec::is_empty);
                let resends = is_alertmanager && is_idle && resend_at <= now;
                let told = resends.then(|| Vec::from_iter(tracker.told().cloned()));
                (notices.unwrap_or_default(), told)
            };
            // A leader that was frozen must not send what its successor has sent since.
            if !handle.store.is_ours() {
                sleep(IDLE_PAUSE).await;
                continue;
            }
            let outcome = match (&notices[..], told) {
                ([], None) => {
                    sleep(IDLE_PAUSE).await;
                    continue;
                }
                ([], Some(told)) => {
                    resend_at = now + RESEND_EVERY;
                    self.resend(&told, &handle).await
                }
                _ if is_alertmanager => {
                    self.receiver.post(&self.alerts(now).of_notices(&notices), None).await
                }
                ([notice, ..], _) => {
                    let body = Message::new(notice, &self.stream, &self.policy, self.is_simulated);
                    self.receiver.post(&body, Some(&body.delivery_id)).await
                }
            };
            if outcome.is_err() {
                // An Alertmanager that comes back may have restarted, and then knows no alerts.
                resend_at = now;
            }
            self.settle(&notices, outcome, &mut complaint, handle.now());
        }
    }

    async fn resend(&self, told: &[Finding], handle: &Handle) -> Result<(), Failure> {
        let unresolved = handle.fleet().findings();
        self.receiver.post(&self.alerts(handle.now()).standing(told, &unresolved), None).await
    }

    fn alerts(&self, now: Timestamp) -> Alerts<'_> {
        let (is_simulated, min_severity) = (self.is_simulated, self.receiver.min_severity);
        Alerts { policy: &self.policy, is_simulated, min_severity, now }
    }

    /// The log hears of a failure only if it differs from the last `complaint`.
    fn settle(
        &self,
        sent: &[Notice],
        outcome: Result<(), Failure>,
        complaint: &mut Option<String>,
        now: Timestamp,
    ) {
        let Err(failure) = outcome else {
            self.state.lock().1.succeeded(sent);
            if complaint.take().is_some() {
                tracing::info!("{} takes notifications again", self.receiver);
            }
            return;
        };
        let dropped = self.state.lock().1.failed(sent, &failure, now);
        self.mourn(dropped, &failure.cause);
        if complaint.as_ref() != Some(&failure.cause) {
            tracing::warn!(
                "cannot notify {}, and will try again: {}",
                self.receiver,
                failure.cause
            );
            *complaint = Some(failure.cause);
        }
    }

    fn mourn(&self, dropped: u64, why: &str) {
        if dropped > 0 {
            let notifications = text::count(dropped as usize, "notification");
            tracing::warn!("gave up {notifications} for {}: {why}", self.receiver);
        }
    }
}

//! The task, the lock and the waiting around the [`Conductor`].

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use railsight_api::{LONGEST_WAIT, Order, WorkRequest, random_bytes};
use railsight_model::NodeName;
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout, timeout_at};

use crate::conductor::{Conductor, is_news};
use crate::fleet::{Fleet, Refusal};
use crate::keeper::{Handle, Origin};

/// How often deadlines and the schedule are looked at.
const TICK: Duration = Duration::from_millis(250);

pub(crate) struct Podium {
    handle: Handle,
    /// Taken after the fleet's lock, where both are.
    conductor: Mutex<Conductor>,
    /// One for each agent that has waited for an order, so that an order wakes only its own.
    bells: Mutex<HashMap<NodeName, Arc<Notify>>>,
    has_work: Notify,
}

impl Podium {
    pub(crate) fn new(handle: Handle) -> Self {
        let conductor =
            Conductor::new(&handle.fleet(), u64::from_ne_bytes(random_bytes()), handle.now());
        Self {
            handle,
            conductor: conductor.into(),
            bells: Mutex::default(),
            has_work: Notify::new(),
        }
    }

    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut Conductor) -> T) -> T {
        let mut conductor = self.conductor.lock();
        let answer = act(&mut conductor);
        let (woken, bells) = (conductor.take_woken(), self.bells.lock());
        woken.iter().filter_map(|node| bells.get(node)).for_each(|bell| bell.notify_waiters());
        answer
    }

    /// For what may take a while: it walks the fleet or the matrix.
    pub(crate) fn with_fleet<T>(&self, act: impl FnOnce(&mut Conductor, &Fleet) -> T) -> T {
        block_in_place(|| {
            let fleet = self.handle.fleet();
            self.with(|conductor| act(conductor, &fleet))
        })
    }

    pub(crate) fn hurry(&self) {
        self.has_work.notify_one();
    }

    /// Takes in where an agent stands, and waits until there is something new to tell it.
    pub(crate) async fn next_order(
        &self,
        WorkRequest { node, pass, progress }: WorkRequest,
    ) -> Order {
        if let Some(progress) = progress.clone()
            && self
                .with(|conductor| conductor.take_progress(&node, pass, progress, self.handle.now()))
        {
            self.hurry();
        }
        let order = || self.with(|conductor| conductor.order(&node, pass));
        if order() == Order::Leave {
            return Order::Leave;
        }
        let bell = self.bells.lock().entry(node.clone()).or_default().clone();
        let deadline = Instant::now() + LONGEST_WAIT;
        loop {
            let rung = bell.notified();
            let present = order();
            if is_news(&present, progress.as_ref()) {
                return present;
            }
            if timeout_at(deadline, rung).await.is_err() {
                return order();
            }
        }
    }

    pub(crate) async fn conduct(self: Arc<Self>) {
        loop {
            let _or_just_a_tick = timeout(TICK, self.has_work.notified()).await;
            if let Err(why) = self.store().await {
                tracing::error!("bandwidth results are lost: {why}");
                self.with(|conductor| conductor.abandon(&why, self.handle.now()));
            }
            self.with_fleet(|conductor, fleet| conductor.advance(fleet, self.handle.now()));
            self.handle.excuse(&self.with(|conductor| conductor.loaded()));
        }
    }

    async fn store(&self) -> Result<(), Refusal> {
        let (runs, changes) = self.with_fleet(Conductor::take_unsaved);
        if runs.is_empty() && changes.is_empty() {
            return Ok(());
        }
        loop {
            let (runs, changes) = (runs.clone(), changes.clone());
            let decide =
                |fleet: &Fleet, now| Ok([fleet.decide_runs(runs, now)?.0, changes].concat());
            match self.handle.change(Origin::Runs, decide).await {
                Err(Refusal::Busy) => tokio::time::sleep(TICK).await,
                outcome => return outcome,
            }
        }
    }
}

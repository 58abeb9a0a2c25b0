//! Lock-step: one thread runs at a time, and the clock moves only while all of them wait.
//!
//! There is no thread for the simulation. Whoever begins to wait runs it until somebody has a reason
//! to go on, so a program that is alone never changes threads.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::kernel::ClientId;
use super::world::World;

pub(super) struct Shared {
    pub(super) stage: Mutex<Stage>,
    /// What the virtual clock shows at the start.
    pub(super) epoch: Instant,
}

pub(super) struct Stage {
    pub(super) world: World,
    /// In the order in which they began to wait.
    waiters: Vec<Waiter>,
    pub(super) frozen: Vec<ClientId>,
    pub(super) finished: Vec<ClientId>,
    /// Of a process, until the test's thread takes it up.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

/// What ends a wait before its deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// A process waits for its port.
    Process(ClientId),
    /// The test waits for a port of its own.
    Port(ClientId),
    /// The test waits for a process to end.
    End(ClientId),
    Time,
}

struct Waiter {
    wait: Wait,
    deadline: Duration,
    bell: Arc<Condvar>,
}

impl Stage {
    pub(super) fn new(world: World) -> Self {
        Self { world, waiters: Vec::new(), frozen: Vec::new(), finished: Vec::new(), panic: None }
    }

    /// Joins the queue. The ticket is for [`await_turn`].
    pub(super) fn queue(&mut self, wait: Wait, deadline: Duration) -> Arc<Condvar> {
        let bell = Arc::new(Condvar::new());
        self.waiters.push(Waiter { wait, deadline, bell: Arc::clone(&bell) });
        bell
    }

    /// Runs the world until a waiter has a reason to go on, and lets it.
    pub(super) fn pass_turn(&mut self) {
        loop {
            // The test comes last, so that it sees all that happens at one instant.
            let ready = self.waiters.iter().enumerate().filter(|(_, waiter)| self.is_ready(waiter));
            let first = ready.min_by_key(|(_, waiter)| !matches!(waiter.wait, Wait::Process(_)));
            if let Some((index, _)) = first {
                self.waiters.remove(index).bell.notify_one();
                return;
            }
            let awake = self.waiters.iter().filter(|waiter| !self.is_frozen(waiter));
            let deadline = awake.map(|waiter| waiter.deadline).min();
            let deadline = deadline.expect("the test waits while a process runs");
            // A hook runs in here, on whichever thread, and may well assert.
            let advance = std::panic::AssertUnwindSafe(|| self.world.advance(deadline));
            if let Err(panic) = std::panic::catch_unwind(advance) {
                self.panic.get_or_insert(panic);
            }
        }
    }

    fn is_frozen(&self, waiter: &Waiter) -> bool {
        matches!(waiter.wait, Wait::Process(id) if self.frozen.contains(&id) && self.world.clients[id.0].is_open)
    }

    fn is_ready(&self, waiter: &Waiter) -> bool {
        let has_news = |id: ClientId| {
            let client = &self.world.clients[id.0];
            !client.inbox.is_empty() || !client.is_open
        };
        let is_due = waiter.deadline <= self.world.now;
        match waiter.wait {
            Wait::Process(id) => (is_due || has_news(id)) && !self.is_frozen(waiter),
            _ if is_due || self.panic.is_some() => true,
            Wait::Port(id) => has_news(id),
            Wait::End(id) => self.finished.contains(&id),
            Wait::Time => false,
        }
    }
}

pub(super) fn await_turn(stage: &mut MutexGuard<'_, Stage>, ticket: &Arc<Condvar>) {
    while stage.waiters.iter().any(|waiter| Arc::ptr_eq(&waiter.bell, ticket)) {
        ticket.wait(stage);
    }
}

/// Lets the others run. In the test's thread, this passes on the panic of a process.
pub(super) fn wait(stage: &mut MutexGuard<'_, Stage>, wait: Wait, deadline: Duration) {
    let ticket = stage.queue(wait, deadline);
    stage.pass_turn();
    await_turn(stage, &ticket);
    if !matches!(wait, Wait::Process(_))
        && let Some(panic) = stage.panic.take()
        && !std::thread::panicking()
    {
        std::panic::resume_unwind(panic);
    }
}

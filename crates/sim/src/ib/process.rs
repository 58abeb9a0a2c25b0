//! Programs on the fabric's hosts, and the ports that they hold.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use railsight_model::ib::PortId;
use railsight_wire::mad::{Address, Arrival, Mad, MadPort};

use super::kernel::ClientId;
use super::turns::{self, Shared, Stage, Wait};

/// How long a process that is joined may go on, by the virtual clock.
const LONGEST_JOIN: Duration = Duration::from_secs(3600);
/// How often a program may use a port that is gone. It cannot wait there, so nobody else would run.
const MOST_FAILURES: u32 = 100_000;

pub struct SimulatedPort {
    shared: Arc<Shared>,
    id: ClientId,
    wait: Wait,
    failures: u32,
}

impl SimulatedPort {
    pub(super) fn open(shared: &Arc<Shared>, port: PortId, wait: fn(ClientId) -> Wait) -> Self {
        let id = shared.stage.lock().world.open(port);
        Self { shared: Arc::clone(shared), id, wait: wait(id), failures: 0 }
    }

    fn stage(&mut self) -> io::Result<MutexGuard<'_, Stage>> {
        let stage = self.shared.stage.lock();
        if stage.world.clients[self.id.0].is_open {
            return Ok(stage);
        }
        self.failures += 1;
        assert!(self.failures != MOST_FAILURES, "a program ignores the errors of its port");
        Err(io::Error::new(io::ErrorKind::BrokenPipe, "the simulated port is gone"))
    }
}

impl MadPort for SimulatedPort {
    fn now(&self) -> Instant {
        self.shared.epoch + self.shared.stage.lock().world.now
    }

    fn request(&mut self, to: Address, mad: &Mad, timeout: Duration) -> io::Result<()> {
        let id = self.id;
        self.stage()?.world.request(id, to, mad, timeout);
        Ok(())
    }

    fn respond(&mut self, to: Address, mad: &Mad, length: usize) -> io::Result<()> {
        let id = self.id;
        self.stage()?.world.post(id, to, mad.as_sent(length));
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> io::Result<Option<Arrival>> {
        let Self { id, wait, .. } = *self;
        let deadline = deadline.saturating_duration_since(self.shared.epoch);
        let mut stage = self.stage()?;
        if stage.world.clients[id.0].inbox.is_empty() && deadline > stage.world.now {
            turns::wait(&mut stage, wait, deadline);
        }
        drop(stage);
        Ok(self.stage()?.world.clients[id.0].inbox.pop_front())
    }

    fn claim_for_manager(&mut self) -> io::Result<()> {
        let id = self.id;
        self.stage()?.world.claim(id)
    }
}

impl Drop for SimulatedPort {
    fn drop(&mut self) {
        self.shared.stage.lock().world.close(self.id);
    }
}

/// A program on a thread of its own. Dropping this leaves it running.
pub struct Process<T> {
    shared: Arc<Shared>,
    id: ClientId,
    /// Gives nothing after a panic.
    thread: JoinHandle<Option<T>>,
}

impl<T: Send + 'static> Process<T> {
    pub(super) fn start(
        shared: &Arc<Shared>,
        port: PortId,
        program: impl FnOnce(&mut dyn MadPort) -> T + Send + 'static,
    ) -> Self {
        let mut port = SimulatedPort::open(shared, port, Wait::Process);
        let id = port.id;
        let ticket = shared.stage.lock().queue(port.wait, Duration::ZERO);
        let thread = thread::spawn(move || {
            let shared = Arc::clone(&port.shared);
            turns::await_turn(&mut shared.stage.lock(), &ticket);
            let outcome = catch_unwind(AssertUnwindSafe(move || program(&mut port)));
            let mut stage = shared.stage.lock();
            stage.finished.push(id);
            let result = outcome.map_err(|panic| _ = stage.panic.get_or_insert(panic)).ok();
            stage.pass_turn();
            result
        });
        Self { shared: Arc::clone(shared), id, thread }
    }
}

impl<T> Process<T> {
    /// Takes its port away, which clears IsSM, and lets it run into the error.
    pub fn kill(&self) {
        let mut stage = self.shared.stage.lock();
        stage.world.close(self.id);
        let now = stage.world.now;
        turns::wait(&mut stage, Wait::Time, now);
    }

    /// Like SIGSTOP: IsSM stays, and what arrives for it queues up.
    pub fn freeze(&self) {
        self.shared.stage.lock().frozen.push(self.id);
    }

    pub fn thaw(&self) {
        self.shared.stage.lock().frozen.retain(|&id| id != self.id);
    }

    pub fn is_finished(&self) -> bool {
        self.shared.stage.lock().finished.contains(&self.id)
    }

    /// Runs the fabric until the program ends. Panics if that takes a virtual hour.
    pub fn join(self) -> T {
        let mut stage = self.shared.stage.lock();
        let deadline = stage.world.now + LONGEST_JOIN;
        turns::wait(&mut stage, Wait::End(self.id), deadline);
        assert!(stage.finished.contains(&self.id), "the process is still running after an hour");
        drop(stage);
        self.thread.join().ok().flatten().expect("the process did not panic")
    }
}

//! Sweeps InfiniBand subnets from the ports that the server names: a thread for each.

mod forwarding;
mod routes;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use railsight_api::{Client, Rerouted, SweepOrder, SweepReceipt, SweepReport};
use railsight_model::ib::SweepPort;
use railsight_model::{Guid, Period, Problem};
use railsight_subnet::scan::{Failure, Pass, Watcher};
use railsight_umad::{LocalPort, Umad};
use tokio::runtime::Handle;
use tokio::sync::watch;

use self::forwarding::Courier;
use self::routes::RouteCheck;
use crate::Shared;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// However short the interval, the fabric is left alone for twice as long as a pass took.
const REST_FACTOR: u32 = 2;

/// One without a device file is listed too, so that the server learns why it cannot sweep.
pub(crate) fn ports() -> Vec<SweepPort> {
    let describe = |port: LocalPort| SweepPort { name: port.to_string(), guid: port.guid };
    usable_ports().map(describe).collect()
}

fn usable_ports() -> impl Iterator<Item = LocalPort> {
    let ports = railsight_umad::ports().unwrap_or_default().into_iter();
    ports.filter(|port| port.carries_smps && port.is_up())
}

pub(crate) async fn follow(
    mut orders: watch::Receiver<Vec<SweepOrder>>,
    client: Client,
    shared: Arc<Shared>,
) {
    let mut threads = HashMap::<Guid, mpsc::Sender<Option<Duration>>>::new();
    while orders.changed().await.is_ok() {
        let orders = orders.borrow_and_update().clone();
        let own = shared.inventory.borrow().sweep_ports.clone();
        for port in own.iter().filter(|port| orders.iter().any(|order| order.port == port.guid)) {
            threads.entry(port.guid).or_insert_with(|| {
                let (tell, intervals) = mpsc::channel();
                let (client, shared, runtime) = (client.clone(), shared.clone(), Handle::current());
                let sweeper = Sweeper { port: port.guid, intervals, client, shared, runtime };
                thread::spawn(move || sweeper.serve());
                tell
            });
        }
        for (&port, tell) in &threads {
            let order = orders.iter().find(|order| order.port == port);
            let _thread_may_be_gone = tell.send(order.map(|o| o.interval.0.max(SHORTEST_INTERVAL)));
        }
    }
}

struct Sweeper {
    port: Guid,
    /// None while somebody else sweeps.
    intervals: mpsc::Receiver<Option<Duration>>,
    client: Client,
    shared: Arc<Shared>,
    runtime: Handle,
}

impl Sweeper {
    fn serve(self) {
        // It stays open between turns, since ibsim lets a process open its device only once.
        let mut device = None;
        let (mut order, mut logged) = (None, None);
        loop {
            let Some(mut interval) = order else {
                let Ok(next) = self.intervals.recv() else { return };
                order = next;
                continue;
            };
            order = match self.sweep(&mut device, &mut interval) {
                Ok(()) => {
                    logged = None;
                    None
                }
                Err(problem) => {
                    if logged.replace(problem.clone()).as_ref() != Some(&problem) {
                        tracing::warn!("cannot sweep the subnet: {problem}");
                    }
                    self.send(&SweepReport { problem: Some(problem), ..self.blank() });
                    self.rest(Instant::now(), Duration::ZERO, interval)
                }
            };
        }
    }

    /// Until the order is withdrawn.
    fn sweep(&self, device: &mut Option<Umad>, interval: &mut Duration) -> Result<(), Problem> {
        let umad = match device {
            Some(umad) => umad,
            None => device.insert(self.open()?),
        };
        let outcome = Watcher::start(umad, self.shared.settings.m_key).and_then(|mut watcher| {
            tracing::info!("sweeping the subnet every {}", Period(*interval));
            let (mut routes, mut untold) = (RouteCheck::default(), None);
            let mut courier = Courier::default();
            loop {
                let start = Instant::now();
                let Pass { mut snapshot, rerouted } = watcher.pass()?;
                let took = start.elapsed();
                if let Some(moved) = rerouted {
                    let sum: &mut Rerouted =
                        untold.get_or_insert(Rerouted { routes: 0, switches: 0 });
                    (sum.routes, sum.switches) =
                        (sum.routes + moved.routes, sum.switches.max(moved.switches));
                }
                let mut report = SweepReport {
                    took_ms: took.as_millis() as u32,
                    forwarding: courier.news(&snapshot, watcher.adaptive()),
                    routes: routes.of(&mut snapshot),
                    snapshot: Some(snapshot),
                    rerouted: untold,
                    ..self.blank()
                };
                if let Some(receipt) = self.send(&report) {
                    courier.hear(&receipt, report.forwarding.take());
                    untold = None;
                }
                drop(report);
                let Some(next) = self.rest(start, took, *interval) else { return Ok(()) };
                *interval = next;
            }
        });
        outcome.map_err(|failure| {
            let cure = match failure {
                Failure::OwnNodeSilent => "Give the subnet's M_Key in agent.m_key_file.",
                Failure::LinkDown => "Check its cable.",
                Failure::Port(_) => {
                    *device = None;
                    "Check the adapter and its driver."
                }
            };
            Problem::new(failure.to_string(), cure)
        })
    }

    fn open(&self) -> Result<Umad, Problem> {
        let gone = || Problem::new("the port has gone", "Check the adapter and its cable.");
        let port = usable_ports().find(|port| port.guid == self.port).ok_or_else(gone)?;
        let cure = "Run the agent as root, with the module ib_umad loaded.";
        Umad::open(&port).map_err(|error| Problem::new(error.to_string(), cure))
    }

    /// Waits for the next pass, and gives the interval that is then in force.
    fn rest(&self, start: Instant, took: Duration, mut interval: Duration) -> Option<Duration> {
        loop {
            let due = interval.max(took * (1 + REST_FACTOR)).saturating_sub(start.elapsed());
            match self.intervals.recv_timeout(due) {
                Ok(order) => interval = order?,
                Err(mpsc::RecvTimeoutError::Timeout) => return Some(interval),
                Err(mpsc::RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    fn blank(&self) -> SweepReport {
        let (snapshot, routes, rerouted, forwarding, problem) = Default::default();
        let (node, port) = (self.shared.settings.node.clone(), self.port);
        SweepReport { node, port, took_ms: 0, snapshot, routes, rerouted, forwarding, problem }
    }

    /// A sweep that is lost costs little: the server compares the next with the last that it has.
    fn send(&self, report: &SweepReport) -> Option<SweepReceipt> {
        let sent = self.runtime.block_on(self.client.add_sweep(report));
        // The uplink tells of a server that is away.
        if let Err(error) = &sent
            && self.shared.uplink.lock().connected
        {
            tracing::warn!("a sweep is lost: {error}");
        }
        sent.ok()
    }
}

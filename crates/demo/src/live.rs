//! A fleet that calls a real server over HTTP, on the wall clock: a task for each agent.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use railsight_api::{Client, ClientError};
use railsight_sim::fleet::{Fabric, Samplers};
use tokio::net::UdpSocket;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::exporters::Exporters;

/// Agents start this far apart, as they would when they are rolled out.
const START_GAP: Duration = Duration::from_micros(2500);
const SWITCH_INTERVAL: Duration = Duration::from_secs(5);
const EXPORT_INTERVAL: Duration = Duration::from_secs(1);
/// Datagrams go out this many at a time, which the smallest usual receive buffer holds.
const EXPORT_BURST: usize = 32;
const EXPORT_GAP: Duration = Duration::from_millis(10);

/// What has become of the fleet's requests.
#[derive(Debug, Default)]
pub struct Tally {
    /// Reports that the server has acknowledged.
    pub reports: AtomicU64,
    pub answered: AtomicU64,
    /// With 429.
    pub refused: AtomicU64,
    pub failed: AtomicU64,
}

pub struct Live {
    pub fabric: Fabric,
    pub tally: Tally,
    pub(crate) exporters: Exporters,
    began: Instant,
    /// The fabric's time at `began`.
    offset: Duration,
    turns: Semaphore,
    /// Those of the first hosts that are running already, until `run` takes them.
    agents: Mutex<Vec<Agent>>,
}

impl Live {
    /// The fabric's time goes on from `now`. At most `at_once` agents are calling the server.
    pub fn new(fabric: Fabric, now: Duration, at_once: usize) -> Arc<Self> {
        Self::with_agents(fabric, Vec::new(), now, at_once)
    }

    pub(crate) fn with_agents(
        fabric: Fabric,
        agents: Vec<Agent>,
        now: Duration,
        at_once: usize,
    ) -> Arc<Self> {
        let (began, turns, agents) = (Instant::now(), Semaphore::new(at_once), agents.into());
        let (tally, exporters) = Default::default();
        Arc::new(Self { fabric, tally, exporters, began, offset: now, turns, agents })
    }

    pub fn now(&self) -> Duration {
        self.offset + self.began.elapsed()
    }

    /// `client` is asked once for each agent. Clones of one client share their connections.
    /// Requests under way at `stop` are seen through, so that the tally is exact.
    pub async fn run(self: Arc<Self>, mut client: impl FnMut() -> Client, stop: CancellationToken) {
        let mut tasks = JoinSet::new();
        let mut running = std::mem::take(&mut *self.agents.lock()).into_iter();
        for host in self.fabric.hosts() {
            let agent =
                running.next().unwrap_or_else(|| Agent::boot(&self.fabric, host, self.now()));
            tasks.spawn(self.clone().be_agent(agent, client(), stop.clone()));
        }
        tasks.spawn(self.be_switches(client(), stop));
        tasks.join_all().await;
    }

    async fn be_agent(self: Arc<Self>, mut agent: Agent, client: Client, stop: CancellationToken) {
        let host = agent.host;
        let mut due = Instant::now() + START_GAP * host.0 as u32;
        let turn_at = async |due| {
            sleep_until(due).await;
            self.turns.acquire().await
        };
        while let Some(_turn) = stop.run_until_cancelled(turn_at(due)).await {
            if agent.wakes(&self.fabric, self.now()) {
                self.visit(&mut agent, &client).await;
            }
            // Each has its own moment in the interval, however that has changed.
            let (interval, phase) =
                (agent.interval(), host.0 as f64 / self.fabric.design().hosts as f64);
            let turns = (self.began.elapsed().div_duration_f64(interval) - phase + 0.25).ceil();
            due = self.began + interval.mul_f64(turns.max(0.0) + phase);
        }
    }

    async fn visit(&self, agent: &mut Agent, client: &Client) {
        let mut request = agent.request(&self.fabric, self.now());
        self.exporters.amend(agent.host, &mut request);
        let Some(answer) = self.count(client.sync(&request).await) else {
            return agent.take_back(request);
        };
        if answer.needs_inventory {
            return agent.take_back(request);
        }
        self.tally.reports.fetch_add(request.reports.len() as u64, Ordering::Relaxed);
        self.exporters.overhear(agent.host, &request, &answer);
        drop(request);
        agent.take_answer(&self.fabric, answer, self.now());
        for sweep in agent.sweep(&self.fabric, self.now()) {
            if let Some(receipt) = self.count(client.add_sweep(&sweep).await) {
                agent.take_receipt(sweep.port, &receipt);
            }
        }
        if let Some(report) = agent.counters(&self.fabric, self.now()) {
            self.count(client.add_telemetry(&report).await);
        }
    }

    async fn be_switches(self: Arc<Self>, client: Client, stop: CancellationToken) {
        let switches: Vec<_> = self.fabric.watched_switches().collect();
        let interval = SWITCH_INTERVAL.max(START_GAP * 10 * switches.len() as u32);
        let report_all = async {
            for (turn, &switch) in switches.iter().cycle().enumerate() {
                // A server asks all its switches as it starts.
                let is_first = turn < switches.len();
                let pause =
                    sleep(if is_first { Duration::ZERO } else { interval / switches.len() as u32 });
                if let Some(report) = self.fabric.switch_report(switch, self.now()) {
                    self.count(client.add_telemetry(&report).await);
                }
                pause.await;
            }
        };
        stop.run_until_cancelled(report_all).await;
    }

    /// The switches send sFlow to `collector`, which is on loopback, for as long as this is polled.
    pub async fn export_flows(&self, collector: SocketAddr) -> io::Result<Infallible> {
        let socket = UdpSocket::bind((collector.ip(), 0)).await?;
        let (mut samplers, mut sampled_until) = (Samplers::new(0), self.now());
        let mut ticks = interval(EXPORT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let now = self.now();
            // A process that was suspended does not make up for it.
            let span = (now - std::mem::replace(&mut sampled_until, now)).min(EXPORT_INTERVAL * 5);
            for burst in samplers.datagrams(&self.fabric, span, now).chunks(EXPORT_BURST) {
                for datagram in burst {
                    socket.send_to(datagram, collector).await?;
                }
                sleep(EXPORT_GAP).await;
            }
        }
    }

    fn count<T>(&self, outcome: Result<T, ClientError>) -> Option<T> {
        let counter = match &outcome {
            Ok(_) => &self.tally.answered,
            Err(ClientError::Busy { .. }) => &self.tally.refused,
            Err(_) => &self.tally.failed,
        };
        let is_first = counter.fetch_add(1, Ordering::Relaxed) == 0;
        if let (Err(error), true) = (&outcome, is_first) {
            tracing::warn!("a simulated agent's request has failed: {error}");
        }
        outcome.ok()
    }
}

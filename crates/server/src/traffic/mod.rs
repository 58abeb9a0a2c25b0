//! Collects flow exports. Traffic is kept in memory only: just the findings it leads to are stored.

mod policy;
mod socket;
mod views;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use railsight_analysis::Watcher;
use railsight_ethernet::Scene;
use railsight_flows::{Decoder, Feeder, Names, Services, Traffic, Watch, Window};
use railsight_model::Problem;
use tokio::net::UdpSocket;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

pub use self::policy::FlowPolicy;
use crate::keeper::Handle;
use crate::term::until_one_ends;

/// Bad datagrams are all counted, but the log hears of them no more often than this.
const COMPLAIN_EVERY: Duration = Duration::from_secs(60);

/// The UDP ports, which are opened before anything else can go wrong.
pub(crate) struct Listeners {
    policy: FlowPolicy,
    sockets: Vec<(UdpSocket, SocketAddr)>,
}

impl Listeners {
    pub(crate) fn open(policy: &FlowPolicy) -> Result<Self, Problem> {
        let sockets = policy.listen.iter().copied().map(socket::open).collect::<Result<_, _>>()?;
        Ok(Self { policy: policy.clone(), sockets })
    }

    pub(crate) fn addresses(&self) -> Vec<SocketAddr> {
        self.sockets.iter().map(|&(_, address)| address).collect()
    }

    /// What came while another replica led would be taken for a burst.
    pub(crate) fn discard_waiting(&self) {
        // More than a socket's buffer holds.
        const MOST: usize = 1 << 17;
        for (socket, _) in &self.sockets {
            let _discarded = (0..MOST).map_while(|_| socket.try_recv_from(&mut [0]).ok()).count();
        }
    }
}

struct Intake {
    decoder: Decoder,
    traffic: Traffic,
}

pub(crate) struct Collector {
    handle: Handle,
    listeners: Arc<Listeners>,
    /// Held only briefly, since datagrams wait for it. Readers take a window, and work on that.
    intake: Mutex<Intake>,
    /// Held while a window is added up, which keeps the memory for that to one reader's.
    watch: Mutex<Watch>,
    /// Of these three locks, a later one is never waited for while an earlier one is held.
    names: Mutex<Names>,
    /// The scene that they were last learnt from.
    names_from: Mutex<Weak<Scene>>,
}

impl Collector {
    pub(crate) fn new(listeners: Arc<Listeners>, handle: Handle) -> Self {
        let policy = &listeners.policy;
        let intake = Intake {
            decoder: Decoder::with_vendor_fields(&policy.elements),
            traffic: Traffic::new(Services::with(&policy.services), policy.max_flows),
        };
        let watch = Watch::new(policy.thresholds, policy.window.0 / Traffic::PERIODS);
        Self {
            handle,
            intake: intake.into(),
            watch: watch.into(),
            names: Mutex::default(),
            names_from: Mutex::default(),
            listeners,
        }
    }

    /// The fastest recent conversations that go to one of `destinations`, or leave by `egress`: a
    /// switch's addresses and an ifIndex.
    pub(crate) fn feeders(
        &self,
        destinations: &[IpAddr],
        egress: Option<(&[IpAddr], u32)>,
        limit: usize,
    ) -> Vec<Feeder> {
        self.window().feeders(destinations, egress, limit)
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        let (mut names, scene) = (self.names.lock(), self.handle.scene());
        let learnt = std::mem::replace(&mut *self.names_from.lock(), Arc::downgrade(&scene));
        if learnt.as_ptr() != Arc::as_ptr(&scene) {
            names.learn(&scene, self.handle.now());
        }
        names
    }

    fn window(&self) -> Window {
        self.intake.lock().traffic.window(self.handle.now())
    }

    pub(crate) async fn run(self: Arc<Self>) {
        let sockets = self.listeners.sockets.len();
        if sockets == 0 {
            // Findings from a run with listeners have nobody to keep them open.
            return self.handle.suspect(Watcher::Traffic, Vec::new());
        }
        let mut tasks: JoinSet<_> = (0..sockets).map(|place| self.clone().listen(place)).collect();
        tasks.spawn(self.review_each_period());
        until_one_ends(tasks).await;
    }

    async fn listen(self: Arc<Self>, place: usize) {
        let (socket, address) = &self.listeners.sockets[place];
        tracing::info!("taking sFlow, IPFIX and NetFlow v9 on udp://{address}");
        let (mut buffer, mut quiet_until) = (vec![0; 1 << 16], Instant::now());
        loop {
            let outcome = match socket.recv_from(&mut buffer).await {
                Ok((length, from)) => self.take(from, &buffer[..length]),
                Err(error) => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    Err(format!("cannot read from udp://{address}: {error}"))
                }
            };
            if let Err(complaint) = outcome
                && quiet_until <= Instant::now()
            {
                quiet_until = Instant::now() + COMPLAIN_EVERY;
                tracing::warn!("{complaint}. `railsight top --exporters` has the counts");
            }
        }
    }

    fn take(&self, from: SocketAddr, datagram: &[u8]) -> Result<(), String> {
        let Intake { decoder, traffic } = &mut *self.intake.lock();
        if !self.listeners.policy.allows(from.ip()) {
            decoder.count_refused();
            return Err(format!("dropped a datagram from {from}, which is not in flows.allow"));
        }
        let now = self.handle.now();
        let decoded = decoder.decode(from, datagram, now, |record| traffic.add(record, now));
        decoded.map(drop).map_err(|error| format!("dropped a datagram from {from}: {error}"))
    }

    async fn review_each_period(self: Arc<Self>) {
        let period = self.listeners.policy.window.0 / Traffic::PERIODS;
        let mut ticks = interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            block_in_place(|| self.review());
        }
    }

    fn review(&self) {
        self.intake.lock().traffic.end_period(self.handle.now());
        let (window, names) = (self.window(), self.names());
        let diagnoses = self.watch.lock().review(&window, &names);
        drop(names);
        if let Some(diagnoses) = diagnoses {
            self.handle.suspect(Watcher::Traffic, diagnoses);
        }
    }
}

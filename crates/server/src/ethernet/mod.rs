//! Ethernet ports, on hosts and switches. Their reports are kept in memory, behind a lock of their
//! own: only the findings that they lead to are stored.

mod jams;
mod picture;
mod register;
mod roots;
mod sums;
mod views;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use railsight_analysis::Watcher;
use railsight_api::SwitchStatus;
use railsight_ethernet::{DeviceReport, Scene, SwitchNames, WiringMemory};
use railsight_flows::Feeder;
use railsight_lossless::pauses::Limits;
use railsight_model::{AddressOwner, Period, Wiring};
use railsight_switches::{Switch, SwitchError};
use tokio::task::JoinSet;

pub(crate) use self::picture::Picture;
use self::register::Register;
use self::roots::Sink;
pub use self::sums::{DeviceLoad, LoadSum};
pub(crate) use self::views::trouble;
use crate::fleet::{Fleet, Refusal};
use crate::keeper::Handle;
use crate::term::until_one_ends;
use crate::traffic::Collector;

const FLOWS_OF_A_ROOT: usize = 8;

type Note = Box<dyn FnOnce(&mut Fleet, Timestamp) + Send>;

/// How Ethernet ports are watched.
#[derive(Clone, Debug)]
pub struct EthernetPolicy {
    pub enabled: bool,
    pub interval: Period,
    pub switches: Vec<Switch>,
    /// The operator's list of switches' addresses.
    pub addresses: Arc<[(IpAddr, AddressOwner)]>,
    pub limits: Limits,
    pub max_metric_ports: usize,
}

impl EthernetPolicy {
    fn asked(&self) -> impl Iterator<Item = &Switch> {
        self.switches.iter().filter(|_| self.enabled)
    }
}

impl Default for EthernetPolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            interval: Period::from_secs(5),
            switches: Vec::new(),
            addresses: Arc::default(),
            limits: Limits::default(),
            max_metric_ports: 4096,
        }
    }
}

pub(crate) struct Ethernet {
    pub policy: EthernetPolicy,
    register: Mutex<Register>,
    picture: Mutex<Arc<Picture>>,
    /// With the wiring that the fleet has.
    wiring: Mutex<(WiringMemory, Wiring)>,
}

impl Ethernet {
    pub(crate) fn new(policy: &EthernetPolicy) -> Self {
        let usual = policy.interval.0;
        let asked = policy.asked().map(|switch| (switch.name().into(), switch.interval(usual)));
        let register = Register::new(usual, asked);
        let (picture, wiring) = Default::default();
        Self { policy: policy.clone(), register: register.into(), picture, wiring }
    }

    pub(crate) fn record(&self, report: DeviceReport, now: Timestamp) -> Result<(), Refusal> {
        if !self.policy.enabled {
            return Err(Refusal::Conflict("this server has ethernet.enabled = false".into()));
        }
        self.register.lock().record(report, now).map_err(|refused| Refusal::Invalid(refused.0))
    }

    pub(crate) fn picture(&self) -> Arc<Picture> {
        self.picture.lock().clone()
    }

    pub(crate) fn switches(&self, now: Timestamp) -> Vec<SwitchStatus> {
        self.register.lock().switches(now)
    }

    /// Looks at all ports, and returns what the fleet is to take from that. `age` is the server's.
    pub(crate) fn look(
        &self,
        feeders: impl Fn(Sink) -> Vec<Feeder>,
        mut names: SwitchNames,
        interval: Duration,
        age: Duration,
        now: Timestamp,
    ) -> Note {
        let (observatory, silent) = {
            let mut register = self.register.lock();
            (register.in_sight(interval, now), register.silent_switches(now))
        };
        let scene = observatory.scene();
        drop(observatory);
        let picture = Arc::new(Picture::of(scene, &self.policy.limits, feeders));
        let old = std::mem::replace(&mut *self.picture.lock(), picture.clone());
        // It takes a while to free, and so not behind the lock.
        drop(old);
        names.meet(&picture.scene);
        let wiring = self.new_wiring(&picture.scene, &mut names, now);
        let (in_sight, cables) = (picture.in_sight(), picture.cables(&names));
        let (settings, congestion) =
            (picture.audit.findings.clone(), picture.congestion_diagnoses());
        Box::new(move |fleet, now| {
            if let Some(wiring) = wiring {
                fleet.note_wiring(wiring);
            }
            if let Some(silent) = silent {
                fleet.opinions().put(Watcher::Switches, silent, Duration::ZERO);
            }
            // Until devices have had time to report twice, having found nothing says nothing.
            if age < interval * 3 && in_sight.is_empty() {
                return;
            }
            // While devices report for the first time, the odd one out may be any of them.
            fleet.opinions().put(Watcher::Settings, settings, interval);
            // Until all on a trail have reported, it may seem to end anywhere.
            fleet.opinions().put(Watcher::Congestion, congestion, interval + interval / 2);
            fleet.note_cables(cables);
            fleet.opinions().note_in_sight(in_sight, now);
        })
    }

    fn new_wiring(&self, scene: &Scene, names: &mut SwitchNames, now: Timestamp) -> Option<Wiring> {
        let (memory, told) = &mut *self.wiring.lock();
        let wiring = memory.update(scene, names, &self.policy.addresses, now);
        (wiring != *told).then(|| {
            told.clone_from(&wiring);
            wiring
        })
    }
}

pub(crate) async fn watch(handle: Handle, flows: Arc<Collector>) {
    let asking = handle.ethernet.policy.asked().map(|switch| ask(switch.clone(), handle.clone()));
    let mut tasks: JoinSet<_> = asking.collect();
    tasks.spawn(crate::on_own_thread(move || keep_looking(handle, flows)));
    until_one_ends(tasks).await;
}

async fn ask(switch: Switch, handle: Handle) {
    let (name, ethernet) = (switch.name().to_owned(), &handle.ethernet);
    let tell = |answer: Result<DeviceReport, SwitchError>| {
        let mut register = ethernet.register.lock();
        let recorded = answer
            .map_err(|error| error.to_string())
            .and_then(|report| register.record(report, handle.now()).map_err(|refused| refused.0));
        if let Err(why) = recorded
            && register.note_failure(&name, why.clone())
        {
            tracing::warn!("cannot read the switch {name}: {why}");
        }
    };
    switch.watch(ethernet.policy.interval.0, tell).await;
}

/// Looks at all ports twice in each interval, unless that would take a quarter of a core.
async fn keep_looking(handle: Handle, flows: Arc<Collector>) {
    let began = Instant::now();
    loop {
        let interval = handle.fleet().telemetry_interval();
        let start = Instant::now();
        let feeders = |sink: Sink| flows.feeders(&sink.destinations, sink.egress, FLOWS_OF_A_ROOT);
        let names = handle.fleet().heard_switches();
        handle.note(handle.ethernet.look(feeders, names, interval, began.elapsed(), handle.now()));
        tokio::time::sleep((interval / 2).max(start.elapsed() * 3)).await;
    }
}

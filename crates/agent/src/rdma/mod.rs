//! Both ends of an RDMA path, and what all paths share.

mod devices;
mod end;
mod faults;
mod iwarp;
mod link;
mod prober;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_host::{Sysfs, job_traffic_class};
use railsight_model::{
    ByteSize, Failure, Nic, NicName, PortRange, ProbeSettings, Problem, RdmaPort, TrafficClass,
    Transport,
};
use railsight_verbs::{Buffer, Device, Error, RemoteMemory, Role};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use self::devices::Devices;
use self::end::{LocalEnd, Port};
pub(crate) use self::link::{Course, Link, Proposal};
pub(crate) use self::prober::Prober;
use crate::Settings;
use crate::fault::Fault;
use crate::peer::{Answer, Offer};

/// A problem met while probing stays in the inventory for this long after it was last met.
const PROBLEM_LINGERS: Duration = Duration::from_secs(45);
const LARGE_WORKERS: usize = 32;

pub(crate) struct Rdma {
    devices: Devices,
    listeners: iwarp::Listeners,
    queue_pairs: Arc<Semaphore>,
    max_queue_pairs: usize,
    workers: Semaphore,
    /// Apart, so that waiting for lost large probes holds up no small one.
    large_workers: Semaphore,
    traffic_class: Option<TrafficClass>,
    probe_ports: Option<PortRange>,
    problem: Mutex<Option<(Problem, Instant)>>,
}

/// A responder's end of a path. Dropping it closes the path and frees its place.
pub(crate) struct Held {
    pub device_removed: CancellationToken,
    _end: Box<dyn Send>,
    _place: OwnedSemaphorePermit,
}

impl Rdma {
    pub(crate) fn new(settings: &Settings) -> Self {
        let max_queue_pairs = settings.max_queue_pairs as usize;
        Self {
            devices: Devices::default(),
            listeners: iwarp::Listeners::default(),
            queue_pairs: Arc::new(Semaphore::new(max_queue_pairs)),
            max_queue_pairs,
            workers: Semaphore::new(settings.workers.get().min(max_queue_pairs)),
            large_workers: Semaphore::new(LARGE_WORKERS),
            traffic_class: settings.traffic_class,
            probe_ports: settings.probe_ports.clone(),
            problem: Mutex::default(),
        }
    }

    /// Opens the NIC's device, and fills in what only verbs can tell.
    pub(crate) fn try_out(&self, nic: &mut Nic) -> Result<(), Problem> {
        let Some(rdma) = &mut nic.rdma else { return Ok(()) };
        let status =
            self.devices.open(&rdma.device).and_then(|device| device.verbs.port(rdma.port));
        rdma.active_mtu_bytes = Some(status.map_err(|error| faults::problem(&error))?.mtu.bytes());
        Ok(())
    }

    /// The class that probes from `port` are sent in.
    pub(crate) fn traffic_class(
        &self,
        settings: &ProbeSettings,
        port: &RdmaPort,
        transport: Transport,
    ) -> TrafficClass {
        let usual = match transport {
            Transport::InfiniBand => TrafficClass(0),
            _ => TrafficClass::CONVENTIONAL_LOSSLESS,
        };
        self.traffic_class
            .or(settings.traffic_class)
            .or_else(|| job_traffic_class(&Sysfs::system(), &port.device, port.port))
            .unwrap_or(usual)
    }

    /// Returns whether there were any.
    pub(crate) fn release_removed_devices(&self) -> bool {
        self.devices.release_removed()
    }

    pub(crate) fn recent_problem(&self) -> Option<Problem> {
        self.problem
            .lock()
            .clone()
            .filter(|(_, at)| at.elapsed() < PROBLEM_LINGERS)
            .map(|(problem, _)| problem)
    }

    pub(crate) fn queue_pairs_in_use(&self) -> usize {
        self.max_queue_pairs - self.queue_pairs.available_permits()
    }

    /// Makes a [`Buffer`] on a NIC's device. Blocks. Probes need none, so a failure is not reported
    /// as a problem of the host.
    pub(crate) fn register(
        &self,
        nics: &[Nic],
        nic: &NicName,
        bytes: u32,
        make: fn(&Arc<Device>, u32) -> Result<Buffer, Error>,
    ) -> Result<Buffer, Fault> {
        make(&Port::find(self, nics, nic)?.device.verbs, bytes).map_err(|error| {
            let (size, problem) = (ByteSize(bytes.into()), faults::problem(&error));
            Fault::new(faults::failure(&error), format!("cannot register {size}: {problem}"))
        })
    }

    /// Sets up the responder's end of a path, to `sink` or else to the scratch page. Blocks.
    pub(crate) fn accept(
        &self,
        nics: &[Nic],
        offer: &Offer,
        sink: Option<RemoteMemory>,
    ) -> Result<(Answer, Held), Fault> {
        let accept = || {
            let port = Port::find(self, nics, &offer.nic)?;
            let (_place, memory) =
                (self.place()?, sink.unwrap_or(port.device.verbs.scratch()).into());
            let hold = |_end| Held { device_removed: port.device.removed.clone(), _end, _place };
            if offer.route.transport == Transport::Iwarp {
                let (port, ticket) = self.listeners.expect(self, &port, offer)?;
                return Ok((
                    Answer::Listening { port, ticket: ticket.value(), memory },
                    hold(Box::new(ticket)),
                ));
            }
            let remote = offer
                .end
                .ok_or_else(|| Fault::new(Failure::Protocol, "the offer names no queue pair"))?;
            let mut local =
                LocalEnd::new(self, &port, Role::Responder, &offer.route, offer.route.target_ip)?;
            local.connect(&remote, offer).map_err(|error| self.fault(&error))?;
            Ok((Answer::Connected { end: local.end, memory }, hold(Box::new(local.pair))))
        };
        accept().map_err(|fault: Fault| match fault.failure {
            Failure::LocalPortDown => Fault { failure: Failure::RemotePortDown, ..fault },
            _ => fault,
        })
    }

    /// A place for one queue pair.
    fn place(&self) -> Result<OwnedSemaphorePermit, Fault> {
        self.queue_pairs.clone().try_acquire_owned().map_err(|_| {
            let cause = format!(
                "the plan needs more than its limit of {} queue pairs",
                self.max_queue_pairs
            );
            self.report(
                Failure::QueuePairLimit,
                Problem::new(
                    cause,
                    "Raise agent.max_queue_pairs, or lower plan.peers or plan.flow_labels.",
                ),
            )
        })
    }

    fn fault(&self, error: &Error) -> Fault {
        match faults::failure(error) {
            failure @ (Failure::Permission | Failure::LockedMemory) => {
                self.report(failure, faults::problem(error))
            }
            _ => error.clone().into(),
        }
    }

    /// For faults that are this host's to mend: they reach the server with their cure.
    fn report(&self, failure: Failure, problem: Problem) -> Fault {
        let fault = Fault::new(failure, &problem);
        // Keeping the first of several keeps the inventory from changing with every attempt.
        let standing = self.recent_problem().filter(|standing| standing.cure == problem.cure);
        *self.problem.lock() = Some((standing.unwrap_or(problem), Instant::now()));
        fault
    }
}

fn no_such_nic(name: &NicName) -> Fault {
    Fault::new(Failure::NoDevice, format!("{name} is not among the probed RDMA ports"))
}

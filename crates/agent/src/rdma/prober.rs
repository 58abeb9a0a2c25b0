//! The prober's end of one RDMA path: connect, probe, and after any failure connect again.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use railsight_api::AssignedPath;
use railsight_host::{Sysfs, job_service_level, job_traffic_class};
use railsight_model::{
    Failure, Nic, Operation, Path, ProbeSettings, Timing, TrafficClass, Transport,
};
use railsight_verbs::{Clock, QueuePair, RemoteMemory, Role, Verb, cm};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::Rdma;
use super::devices::OpenDevice;
use super::end::{LocalEnd, Port};
use crate::peer::{Answer, Channel, Key, Offer, Request, dial};
use crate::round::{Fault, Round, Sample};

/// TCP, under iWARP, hides a loss by resending after 200 ms. Giving up sooner makes it count.
const IWARP_TIMEOUT: Duration = Duration::from_millis(160);
const IWARP_CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

pub(crate) struct Prober {
    rdma: Arc<Rdma>,
    assigned: AssignedPath,
    settings: ProbeSettings,
    channel: Option<Channel>,
    link: Option<Link>,
}

/// A connected queue pair.
struct Link {
    pair: QueuePair,
    memory: RemoteMemory,
    device_removed: CancellationToken,
    _place: OwnedSemaphorePermit,
}

/// Our half of a connection, made before the peer is asked for its own.
struct Proposal {
    offer: Offer,
    device: OpenDevice,
    local: Option<LocalEnd>,
    place: OwnedSemaphorePermit,
}

impl Prober {
    pub(crate) fn new(rdma: Arc<Rdma>, assigned: AssignedPath, settings: ProbeSettings) -> Self {
        Self { rdma, assigned, settings, channel: None, link: None }
    }

    pub(crate) async fn round(&mut self, nics: &[Nic], key: &Key) -> Round {
        self.try_round(nics, key).await.unwrap_or_else(Round::from)
    }

    /// Waits for `pause`, but lets go of a device that is removed meanwhile.
    pub(crate) async fn rest(&mut self, pause: impl Future<Output = ()>) {
        let mut pause = std::pin::pin!(pause);
        if let Some(removed) = self.link.as_ref().map(|link| link.device_removed.clone()) {
            if removed.run_until_cancelled(&mut pause).await.is_some() {
                return;
            }
            (self.channel, self.link) = (None, None);
        }
        pause.await;
    }

    async fn try_round(&mut self, nics: &[Nic], key: &Key) -> Result<Round, Fault> {
        if !self.peer_is_there() {
            (self.channel, self.link) = (None, None);
        }
        let link = match self.link.take() {
            Some(link) => link,
            None => self.connect(nics, key).await?,
        };
        let (transport, settings) = (self.assigned.path.route.transport, self.settings.clone());
        let worker = self.rdma.workers.acquire().await;
        let (mut round, link) = blocking(move || Ok(link.probe(transport, &settings))).await?;
        drop(worker);
        self.link = link;
        if round.fault.is_some() && !self.peer_is_there() {
            round.lost = 0;
            round.fail(Fault::new(Failure::AgentUnreachable, "the peer's agent hung up"));
        }
        Ok(round)
    }

    fn peer_is_there(&self) -> bool {
        self.channel.as_ref().is_some_and(Channel::is_open)
    }

    async fn connect(&mut self, nics: &[Nic], key: &Key) -> Result<Link, Fault> {
        let AssignedPath { path, target } = &self.assigned;
        let proposal = {
            let own: Vec<_> =
                nics.iter().filter(|nic| nic.name == path.source.nic).cloned().collect();
            let (rdma, path, settings) = (self.rdma.clone(), path.clone(), self.settings.clone());
            blocking(move || Proposal::new(&rdma, &own, &path, &settings)).await?
        };
        let mut channel = match self.channel.take() {
            Some(channel) => channel,
            None => dial(&target.contact, Some(&path.target.node), key).await?.0,
        };
        let answer = channel.ask(&Request::Connect(proposal.offer.clone())).await?;
        self.channel = Some(channel);
        let rdma = self.rdma.clone();
        blocking(move || proposal.conclude(&rdma, answer)).await
    }
}

impl Proposal {
    fn new(
        rdma: &Rdma,
        nics: &[Nic],
        path: &Path,
        settings: &ProbeSettings,
    ) -> Result<Self, Fault> {
        let (port, route) = (Port::find(rdma, nics, &path.source.nic)?, path.route);
        let place = rdma.place()?;
        let local = match route.transport {
            Transport::Iwarp => None,
            _ => Some(LocalEnd::new(rdma, &port, Role::Prober, &route, route.source_ip)?),
        };
        let chosen = rdma
            .traffic_class
            .or(settings.traffic_class)
            .or_else(|| job_traffic_class(&Sysfs::system(), &port.rdma.device, port.rdma.port));
        let (traffic_class, usual_level) = match route.transport {
            Transport::InfiniBand => {
                (chosen.unwrap_or(TrafficClass(0)), job_service_level().unwrap_or_default())
            }
            _ => {
                let class = chosen.unwrap_or(TrafficClass::CONVENTIONAL_LOSSLESS);
                (class, class.priority())
            }
        };
        let offer = Offer {
            nic: path.target.nic.clone(),
            route,
            flow_label: path.flow_label,
            traffic_class,
            service_level: settings.service_level.unwrap_or(usual_level),
            end: local.as_ref().map(|local| local.end),
        };
        Ok(Self { offer, device: port.device, local, place })
    }

    fn conclude(self, rdma: &Rdma, answer: Answer) -> Result<Link, Fault> {
        let Self { offer, device, local, place } = self;
        let (pair, memory) = match (answer, local, offer.route.source_ip.zip(offer.route.target_ip))
        {
            (Answer::Connected { end, memory }, Some(mut local), _) => {
                (local.connect(&end, &offer).map(|()| local.pair), memory)
            }
            (Answer::Listening { port, ticket, memory }, None, Some((source, target))) => {
                let target = SocketAddr::new(target, port);
                (
                    cm::connect(
                        &device.verbs,
                        source,
                        target,
                        offer.traffic_class.0,
                        ticket,
                        IWARP_CONNECT_TIMEOUT,
                    ),
                    memory,
                )
            }
            (Answer::Refused(fault), ..) => {
                return Err(Fault { detail: format!("at the peer, {}", fault.detail), ..fault });
            }
            _ => {
                return Err(Fault::new(
                    Failure::Protocol,
                    "the peer's answer does not fit the offer",
                ));
            }
        };
        Ok(Link {
            pair: pair.map_err(|error| rdma.fault(&error))?,
            memory: memory.into(),
            device_removed: device.removed,
            _place: place,
        })
    }
}

impl Link {
    /// One probe at a time, writes and reads in turn. The first failure ends the round and the link:
    /// nothing is ever resent, so the two ends no longer agree on what comes next.
    fn probe(mut self, transport: Transport, settings: &ProbeSettings) -> (Round, Option<Self>) {
        let timeout = if transport == Transport::Iwarp {
            settings.timeout.0.min(IWARP_TIMEOUT)
        } else {
            settings.timeout.0
        };
        let mut round = Round::default();
        for &operation in (0..settings.count).flat_map(|_| Operation::all_over(transport)) {
            let verb = if operation == Operation::Write { Verb::Write } else { Verb::Read };
            match self.pair.probe(verb, settings.size.0 as u32, self.memory, timeout) {
                Ok(sample) => round.samples.push(Sample {
                    operation,
                    round_trip: sample.round_trip,
                    timing: timing(sample.clock),
                }),
                Err(error) => {
                    round.fail(error.into());
                    return (round, None);
                }
            }
        }
        (round, Some(self))
    }
}

fn timing(clock: Clock) -> Timing {
    match clock {
        Clock::Nic => Timing::NicClock,
        Clock::Polled => Timing::Polled,
        Clock::Woken => Timing::Woken,
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::new(Failure::Other, error))?
}

//! The prober's end of one RDMA path: connect, probe, and after any failure connect again.

use std::sync::Arc;
use std::time::Duration;

use railsight_api::AssignedPath;
use railsight_model::{Failure, Nic, Operation, ProbeSettings, Timing, Transport};
use railsight_verbs::{Clock, Role, Verb};

use super::{Course, Link, Proposal, Rdma};
use crate::fault::{Fault, blocking};
use crate::large::Cadence;
use crate::peer::{Channel, Key, Request, dial};
use crate::round::{Round, Sample};
use crate::trace::ROCE_OVERHEAD_BYTES;

/// TCP, under iWARP, hides a loss by resending after 200 ms. Giving up sooner makes it count.
const IWARP_TIMEOUT: Duration = Duration::from_millis(160);

pub(crate) struct Prober {
    rdma: Arc<Rdma>,
    assigned: AssignedPath,
    settings: ProbeSettings,
    channel: Option<Channel>,
    link: Option<Link>,
    large: Cadence,
}

impl Prober {
    pub(crate) fn new(rdma: Arc<Rdma>, assigned: AssignedPath, settings: ProbeSettings) -> Self {
        let large = Cadence::new(assigned.path.id);
        Self { rdma, assigned, settings, channel: None, link: None, large }
    }

    pub(crate) async fn round(&mut self, nics: &[Nic], key: &Key) -> Round {
        let mut round = self.try_round(nics, key).await.unwrap_or_else(Round::from);
        if self.settings.large && self.large.is_due() && round.fault.is_none() {
            self.probe_large(&mut round).await;
        }
        self.large.note(round.large);
        round
    }

    /// A loss costs the link, which the next round makes anew before its first probe.
    async fn probe_large(&mut self, round: &mut Round) -> Option<()> {
        let _worker = self.rdma.large_workers.try_acquire().ok()?;
        let mut link = self.link.take()?;
        round.large_bytes = Some(link.mtu_bytes as usize + ROCE_OVERHEAD_BYTES);
        let transport = self.assigned.path.route.transport;
        let timeout = timeout(transport, &self.settings);
        let probe = move || {
            for &operation in Operation::all_over(transport) {
                link.pair.probe(verb(operation), link.mtu_bytes, link.memory, timeout)?;
            }
            Ok(link)
        };
        match blocking(probe).await {
            Ok(link) => (self.link, round.large.answered) = (Some(link), 1),
            Err(fault) => {
                round.large.lost =
                    u32::from(fault.failure == Failure::Timeout && self.peer_is_there())
            }
        }
        Some(())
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
            let course = Course {
                source: path.source.nic.clone(),
                target: path.target.nic.clone(),
                route: path.route,
                flow_label: path.flow_label,
            };
            let (rdma, settings) = (self.rdma.clone(), self.settings.clone());
            blocking(move || Proposal::new(&rdma, &own, course, Role::Prober, &settings)).await?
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

impl Link {
    /// One probe at a time, writes and reads in turn. The first failure ends the round and the link:
    /// nothing is ever resent, so the two ends no longer agree on what comes next.
    fn probe(mut self, transport: Transport, settings: &ProbeSettings) -> (Round, Option<Self>) {
        let timeout = timeout(transport, settings);
        let mut round = Round::default();
        for &operation in (0..settings.count).flat_map(|_| Operation::all_over(transport)) {
            match self.pair.probe(verb(operation), settings.size.0 as u32, self.memory, timeout) {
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

fn timeout(transport: Transport, settings: &ProbeSettings) -> Duration {
    match transport {
        Transport::Iwarp => settings.timeout.0.min(IWARP_TIMEOUT),
        _ => settings.timeout.0,
    }
}

fn verb(operation: Operation) -> Verb {
    if operation == Operation::Write { Verb::Write } else { Verb::Read }
}

fn timing(clock: Clock) -> Timing {
    match clock {
        Clock::Nic => Timing::NicClock,
        Clock::Polled => Timing::Polled,
        Clock::Woken => Timing::Woken,
    }
}

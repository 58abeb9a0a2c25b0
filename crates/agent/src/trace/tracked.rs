//! One assigned path, and what is known of its routers.

use std::net::IpAddr;
use std::time::Instant;

use railsight_api::AssignedPath;
use railsight_host::Egress;
use railsight_model::{Nic, ProbeSettings, SoundingOrder, Trace, Transport, Way};
use tokio::runtime::Handle;

use super::Symptoms;
use super::attempt::{Attempt, Subject};
use super::flow::{Flow, doorway};
use super::ledger::completed;
use super::schedule::{Errand, Schedule};
use super::sender::Sender;
use super::shots::Aim;
use super::sounder::Sounder;
use crate::Shared;
use crate::chance::chance;
use crate::round::Lengths;
use crate::whereabouts::unspecified_like;

pub(super) struct Tracked {
    pub assigned: AssignedPath,
    pub source: IpAddr,
    target: IpAddr,
    egress: Option<Egress>,
    on_link: bool,
    schedule: Schedule,
    attempt: Option<Attempt>,
    /// Holding a UDP path's socket makes sure that the port which was traced is the one that is probed.
    held: Option<Flow>,
    /// All its traces, put together.
    pub known: Option<Trace>,
    lengths: Option<Lengths>,
    large_bytes: Option<usize>,
}

impl Tracked {
    /// None for a path without IP addresses.
    pub(super) fn new(assigned: AssignedPath, nics: &[Nic]) -> Option<Self> {
        let route = assigned.path.route;
        let mut tracked = Self {
            source: route.source_ip.filter(|_| route.transport != Transport::InfiniBand)?,
            target: route.target_ip?,
            assigned,
            egress: None,
            on_link: false,
            schedule: Schedule::new(),
            attempt: None,
            held: None,
            known: None,
            lengths: None,
            large_bytes: None,
        };
        tracked.look_at_routes(nics);
        Some(tracked)
    }

    pub(super) fn has_the_tuple_of(&self, other: &AssignedPath) -> bool {
        let tuple = |it: &AssignedPath| (it.path.route, it.target.contact.probe_port);
        tuple(&self.assigned) == tuple(other)
    }

    /// Most changes to a host's routes concern none of its paths.
    pub(super) fn look_at_routes(&mut self, nics: &[Nic]) {
        let (source, target) = (self.source, self.target);
        let transport = self.assigned.path.route.transport;
        let interface = doorway(nics, transport, source).interface;
        // Behind NAT the source is none of our addresses.
        let egress = Egress::toward(target, source, interface)
            .or_else(|_| Egress::toward(target, unspecified_like(target), interface))
            .ok();
        // A route without a gateway does not tell: a tunnel has one, whatever lies behind it.
        let shares_subnet = (nics.iter().flat_map(|nic| &nic.addresses))
            .any(|address| address.ip.addr() == source && address.ip.contains(&target));
        let on_link = transport == Transport::RoceV1
            || shares_subnet && !egress.as_ref().is_some_and(Egress::has_gateway);
        if (&egress, on_link) != (&self.egress, self.on_link) {
            (self.egress, self.on_link) = (egress, on_link);
            self.schedule.stir();
        }
    }

    pub(super) fn observe(&mut self, symptoms: &Symptoms) {
        self.lengths = symptoms.lengths;
        self.large_bytes = symptoms.large_bytes.or(self.large_bytes);
        if self.on_link {
            return;
        }
        self.schedule.observe(symptoms.fastest, symptoms.lost);
        if let (Some(lengths), Some(known), None) = (self.lengths, &self.known, &self.attempt) {
            let differs = |way: &Way, length| way.arrived && way.hops.len() != usize::from(length);
            if differs(&known.out, lengths.out)
                || known.back.as_ref().is_some_and(|back| differs(back, lengths.back))
            {
                self.schedule.stir();
            }
        }
    }

    pub(super) fn due(&self, now: Instant) -> Option<Errand> {
        let can_be_traced = self.on_link || self.assigned.path.route.transport != Transport::Iwarp;
        self.schedule.due(now).filter(|_| can_be_traced && self.attempt.is_none())
    }

    pub(super) fn is_tracing(&self) -> bool {
        self.attempt.is_some()
    }

    pub(super) fn is_sending(&self) -> bool {
        self.attempt.as_ref().is_some_and(Attempt::is_sending)
    }

    pub(super) fn begin(
        &mut self,
        errand: Errand,
        settings: &ProbeSettings,
        shared: &Shared,
        now: Instant,
    ) {
        self.schedule.begin(errand, now, chance());
        if self.on_link {
            let direct = Way { arrived: true, ..Way::default() };
            let path = self.assigned.path.id;
            return self.report(Trace { path, out: direct.clone(), back: Some(direct) }, shared);
        }
        match self.flow(settings, shared).zip(shared.keys.cluster_key()) {
            Some((flow, key)) => {
                self.attempt = Some(Attempt::new(&self.assigned, flow, errand, key, now));
            }
            None => self.schedule.finish(self.gaps().max(1), now, chance()),
        }
    }

    /// Returns whether the path has turned out to take a new route.
    pub(super) fn step(&mut self, sender: &mut Sender, shared: &Shared, runtime: &Handle) -> bool {
        let Some(attempt) = &mut self.attempt else { return false };
        let subject =
            Subject { assigned: &self.assigned, known: self.known.as_ref(), lengths: self.lengths };
        let trace = attempt.step(&subject, sender, runtime);
        let has_moved = trace.as_ref().zip(self.known.as_ref()).is_some_and(has_moved);
        if let Some(trace) = trace {
            self.report(trace, shared);
        }
        if self.attempt.take_if(|attempt| attempt.is_over()).is_some() {
            self.schedule.finish(self.gaps(), sender.now, chance());
        }
        has_moved
    }

    pub(super) fn doubt(&mut self) {
        if !self.on_link {
            self.schedule.stir();
        }
    }

    pub(super) fn stop(&mut self) {
        (self.attempt, self.known, self.schedule) = (None, None, Schedule::new());
    }

    /// None if there is no router at that distance.
    pub(super) fn sounder(
        &mut self,
        order: SoundingOrder,
        settings: &ProbeSettings,
        shared: &Shared,
        now: Instant,
    ) -> Option<Sounder> {
        let way = self.known.as_ref().map(|known| &known.out);
        let routers = way.filter(|way| way.arrived).map_or(Way::MAX_HOPS, |way| way.hops.len());
        let at =
            usize::from(order.ttl).checked_sub(1).filter(|&at| at < routers && !self.on_link)?;
        let expected = way.and_then(|way| *way.hops.get(at)?);
        let flow = self.flow(settings, shared)?;
        // The large probes know of the far end's MTU too.
        let bytes = match order.large {
            true => flow.large_bytes()?.min(self.large_bytes.unwrap_or(usize::MAX)),
            false => 0,
        };
        Some(Sounder::new(order, flow, Aim { ttl: order.ttl, bytes, expected }, now))
    }

    fn flow(&mut self, settings: &ProbeSettings, shared: &Shared) -> Option<Flow> {
        let (inventory, path) = (shared.inventory.borrow().clone(), &self.assigned.path);
        let flow = Flow::of(&self.assigned, &inventory.nics, settings, shared)
            .inspect_err(|error| {
                tracing::debug!("cannot trace {} → {}: {error}", path.source, path.target);
            })
            .ok()?;
        self.held = (path.route.transport == Transport::Udp).then(|| flow.clone());
        Some(flow)
    }

    fn report(&mut self, trace: Trace, shared: &Shared) {
        let path = &self.assigned.path;
        tracing::debug!(
            "traced {} → {} on label {}: out {}; back {}",
            path.source,
            path.target,
            path.flow_label,
            describe(&trace.out),
            trace.back.as_ref().map_or("unknown".into(), describe)
        );
        self.known = Some(completed(trace.clone(), self.known.as_ref()));
        shared.tracer.ledger.lock().add(trace);
    }

    /// Silent hops, and directions whose end is unknown.
    fn gaps(&self) -> usize {
        let of = |way: Option<&Way>| {
            way.map_or(Way::MAX_HOPS, |way| {
                let is_cut_short = !way.arrived && way.hops.len() < Way::MAX_HOPS;
                way.hops.iter().filter(|hop| hop.is_none()).count() + usize::from(is_cut_short)
            })
        };
        let known = self.known.as_ref();
        of(known.map(|known| &known.out)) + of(known.and_then(|known| known.back.as_ref()))
    }
}

fn has_moved((new, old): (&Trace, &Trace)) -> bool {
    let differ = |(new, old): (&Way, &Way)| {
        let mut hops = new.hops.iter().zip(&old.hops).filter_map(|(new, old)| new.zip(*old));
        !new.varies && !old.varies && hops.any(|(new, old)| new != old)
    };
    differ((&new.out, &old.out)) || new.back.as_ref().zip(old.back.as_ref()).is_some_and(differ)
}

/// As in `10.1.1.1 * 10.2.2.4 arrived`.
fn describe(way: &Way) -> String {
    let hops = way.hops.iter().map(|hop| hop.map_or("*".into(), |hop| hop.to_string()));
    let end = if way.arrived { "arrived" } else { "..." };
    let words = hops.chain([end.into()]).chain(way.varies.then(|| "(varies)".into()));
    words.collect::<Vec<_>>().join(" ")
}

//! Packets with a short TTL, and the ICMP that comes back through the same fabric.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use railsight_model::{FlowLabel, Micros, Sounding, SoundingOrder, Trace, Way};

use super::passage::Passage;
use super::prober::Probed;
use super::wiring::End;
use super::{CableIndex, Fabric, NicIndex, SwitchIndex};
use crate::dice::Dice;

/// For each TTL.
const TRIES: usize = 3;
const KNOCKS: usize = 4;
const SOUNDINGS_PER_S: f64 = 20.0;
/// A switch's processor takes at least some time in this range to answer, and `ICMP_WAIT_US` more on average.
const ICMP_FLOOR_US: std::ops::Range<usize> = 150..400;
const ICMP_WAIT_US: f64 = 200.0;

/// Between the traces of a path that has shown all its hops, and nothing wrong.
const ROUTINE: Duration = Duration::from_secs(600);
/// The first wait before silent hops are asked again. It doubles each time.
const FIRST_REVISIT: Duration = Duration::from_secs(2);
/// A path has stopped losing after this long without a loss.
const CLEAN_TIME: Duration = Duration::from_secs(10);

/// When a path is traced: at first, when it starts or stops losing, and while hops are unknown.
#[derive(Default)]
pub(super) struct Schedule {
    due: Duration,
    revisit: Duration,
    lost_at: Option<Duration>,
}

impl Schedule {
    pub(super) fn is_due(&self, now: Duration) -> bool {
        self.due <= now
    }

    pub(super) fn note_report(&mut self, has_lost: bool, now: Duration) {
        let was_losing = self.lost_at.is_some();
        self.lost_at = has_lost.then_some(now).or(self.lost_at.filter(|&at| now < at + CLEAN_TIME));
        if was_losing != self.lost_at.is_some() {
            (self.due, self.revisit) = (self.due.min(now + FIRST_REVISIT), Duration::ZERO);
        }
    }

    pub(super) fn note_trace(&mut self, trace: Option<&Trace>, now: Duration, dice: &mut Dice) {
        let is_whole = |way: &Way| way.arrived && way.hops.iter().all(Option::is_some);
        let is_done =
            trace.is_none_or(|it| is_whole(&it.out) && it.back.as_ref().is_some_and(is_whole));
        self.revisit = (self.revisit * 2).clamp(FIRST_REVISIT, ROUTINE);
        self.due =
            now + if is_done { ROUTINE } else { self.revisit }.mul_f64(0.75 + dice.share() / 2.0);
    }
}

/// One packet's meeting with the router at which its TTL ran out.
struct Expiry {
    router: SwitchIndex,
    address: IpAddr,
    out: Passage,
    back: Passage,
}

impl Fabric {
    /// None for a path that meets no router, or cannot be traced just now.
    pub(super) fn trace(&self, path: &Probed, now: Duration, dice: &mut Dice) -> Option<Trace> {
        let [source, target] = path.ends;
        if !self.is_routed(path.ends) || self.is_down(source, now) {
            return None;
        }
        let can_help = self.is_running(self.host_of(target), now) && !self.is_down(target, now);
        let is_welcome = can_help && (0..KNOCKS).any(|_| self.knock(path.ends, now, dice));
        let mut way = |ends| self.way(ends, path.label, is_welcome, now, dice);
        let (out, back) = (way(path.ends), is_welcome.then(|| way([target, source])));
        Some(Trace { path: path.id, out, back })
    }

    /// The echo that counts the routers and gets the target's help. It leaves from any port, and
    /// so may pass where the path's own packets do not.
    fn knock(&self, [source, target]: [NicIndex; 2], now: Duration, dice: &mut Dice) -> bool {
        let label = FlowLabel::nth(dice.below(1 << 14) as u32);
        self.count_packets(source, 1);
        [[source, target], [target, source]].into_iter().all(|ends| {
            let route = self.route(ends, label, self.spray(ends[0], dice));
            route.is_some_and(|route| dice.chance(self.passage(&route, now).survival))
        })
    }

    fn is_routed(&self, [source, target]: [NicIndex; 2]) -> bool {
        let Some(ethernet) = self.rails_at(self[source].leaf).ethernet() else { return false };
        let leaves_subnet = ethernet.routes_hosts || self[source].leaf != self[target].leaf;
        source != target && leaves_subnet && !ethernet.is_bridged
    }

    fn way(
        &self,
        ends: [NicIndex; 2],
        label: FlowLabel,
        is_counted: bool,
        now: Duration,
        dice: &mut Dice,
    ) -> Way {
        let mut way = Way::default();
        let Some(route) = self.route(ends, label, 0) else {
            // The leaf has no route, and says so.
            let (leaf, cable) = (self[ends[0]].leaf, self[ends[0]].cable);
            way.hops.push(Some(self.answering_address(leaf, cable)));
            return way;
        };
        let routers = route.lanes().len() - 1;
        let mut sent = 0;
        for ttl in 1..=routers {
            let mut heard = None;
            // Only a second answer can show that the route varies.
            for _ in 0..TRIES {
                sent += 1;
                let expiry = self.expire(ends, label, ttl, now, dice);
                let answer = expiry.filter(|it| {
                    dice.chance(it.out.then(it.back).survival * self.icmp_share(it.router))
                });
                let address = answer.map(|answer| answer.address);
                way.varies |= heard.zip(address).is_some_and(|(first, next)| first != next);
                heard = heard.or(address);
            }
            way.hops.push(heard);
        }
        way.arrived = is_counted;
        while !way.arrived && way.hops.pop_if(|hop| hop.is_none()).is_some() {}
        self.count_packets(ends[0], sent);
        way
    }

    fn spray(&self, nic: NicIndex, dice: &mut Dice) -> u64 {
        if self.sprays(nic) { dice.bits() } else { 0 }
    }

    /// None if no router would answer.
    fn expire(
        &self,
        ends: [NicIndex; 2],
        label: FlowLabel,
        ttl: usize,
        now: Duration,
        dice: &mut Dice,
    ) -> Option<Expiry> {
        let out = self.route(ends, label, self.spray(ends[0], dice))?.up_to(self, ttl);
        let last = *out.lanes().last()?;
        let End::Port(socket) = self.head(last) else { return None };
        let router = Some(socket.switch).filter(|&router| !self[router].is_silent)?;
        let back = self.icmp_route(router, ends[0], self.spray(ends[0], dice))?;
        Some(Expiry {
            router,
            address: self.answering_address(router, last.cable),
            out: self.passage(&out, now),
            back: self.passage(&back, now),
        })
    }

    fn answering_address(&self, router: SwitchIndex, ingress: CableIndex) -> IpAddr {
        let by_loopback =
            self.rails_at(router).ethernet().is_some_and(|it| it.answers_from_loopback);
        let socket = match self[ingress].lower {
            End::Port(lower) if lower.switch == router => lower,
            _ => self[ingress].upper,
        };
        if by_loopback { self.loopback_address(router) } else { self.port_address(ingress, socket) }
            .into()
    }

    pub(super) fn sound(
        &self,
        orders: &[(SoundingOrder, &Probed)],
        span: Duration,
        now: Duration,
        dice: &mut Dice,
    ) -> Vec<Sounding> {
        let packets = (span.as_secs_f64() * SOUNDINGS_PER_S).round() as u32;
        let blank = |order| Sounding { order, answered: 0, lost: 0, fastest_us: None };
        let orders = Vec::from_iter(orders.iter().filter(|(_, path)| self.is_routed(path.ends)));
        let mut soundings: Vec<_> = orders.iter().map(|&&(order, _)| blank(order)).collect();
        let mut allowances = HashMap::new();
        for packet in 0..packets {
            let at = now.saturating_sub(span.mul_f64(1.0 - f64::from(packet) / f64::from(packets)));
            for ((order, path), sounding) in orders.iter().copied().zip(&mut soundings) {
                let expiry = self.expire(path.ends, path.label, order.ttl.into(), at, dice);
                let answer = expiry.filter(|Expiry { router, out, back, .. }| {
                    let asked =
                        allowances.entry((*router, path.ends[0], at.as_secs())).or_default();
                    (out.fits_large || !order.large)
                        && dice.chance(out.survival)
                        && self.may_answer(*router, asked)
                        && dice.chance(back.survival)
                });
                match answer.map(|answer| self.icmp_round_trip(&answer, dice)) {
                    Some(took) => {
                        sounding.answered += 1;
                        let fastest = sounding.fastest_us.map_or(took, |before| took.min(before.0));
                        sounding.fastest_us = Some(Micros(fastest));
                    }
                    None => sounding.lost += 1,
                }
            }
        }
        orders.iter().for_each(|(_, path)| self.count_packets(path.ends[0], packets.into()));
        soundings.retain(|sounding| sounding.answered + sounding.lost > 0);
        soundings
    }

    /// Of the packets of traces, which come in bursts, the share that a router answers.
    fn icmp_share(&self, router: SwitchIndex) -> f64 {
        let limit = self.rails_at(router).ethernet().and_then(|ethernet| ethernet.icmp_per_s);
        limit.map_or(1.0, |limit| (f64::from(limit) / SOUNDINGS_PER_S).min(1.0))
    }

    /// `asked` counts what one NIC has asked of the router in this second.
    fn may_answer(&self, router: SwitchIndex, asked: &mut u32) -> bool {
        *asked += 1;
        let limit = self.rails_at(router).ethernet().and_then(|ethernet| ethernet.icmp_per_s);
        limit.is_none_or(|limit| *asked <= limit)
    }

    /// In microseconds.
    fn icmp_round_trip(&self, expiry: &Expiry, dice: &mut Dice) -> f64 {
        let Passage { nanos, delay_nanos, .. } = expiry.out.then(expiry.back);
        let mut own = self.dice(expiry.router.0.into(), u64::MAX - 4);
        let floor = ICMP_FLOOR_US.start + own.below(ICMP_FLOOR_US.len());
        (nanos + delay_nanos) as f64 / 1e3 + floor as f64 - ICMP_WAIT_US * (1.0 - dice.share()).ln()
    }
}

//! How a datagram gets from one port to another, if it does (IBA 14.2.2 for directed routes).
//!
//! Its whole way is decided as it sets out.

use std::time::Duration;

use railsight_model::ib::{PortId, PortNumber};
use railsight_model::{Lid, Pkey};
use railsight_wire::mad::{Address, Class, Mad, PortInfo};

use super::Hardware;
use super::world::{Datagram, Event, World};

const HOP_TIME: Duration = Duration::from_micros(1);
const LONGEST_HOLD_UP_MICROS: usize = 1000;
const RETURN_PATH: usize = 192;

pub(super) struct Journey {
    /// The ports by which it leaves each node.
    pub(super) exits: Vec<PortId>,
    /// The port by which it comes in.
    pub(super) at: PortId,
    /// The sender, as the receiver sees it.
    pub(super) from: Address,
}

impl World {
    /// Sends one datagram from an adapter's port or a management port.
    pub(super) fn transmit(&mut self, from: PortId, to: Address, mut mad: Mad) {
        let journey = match mad.class() {
            Class::DIRECTED if to.lid != Lid::PERMISSIVE => None,
            // Each queue pair takes only its own classes.
            class if to.queue_pair != u32::from(!class.is_subnet_management()) => None,
            Class::DIRECTED => self.hardware.directed(from, &mut mad),
            _ => self.hardware.routed(from, to),
        };
        if let Some(Journey { exits, at, from }) = journey {
            self.carry(&exits, Event::Arrive(Datagram { at, from, mad }));
        }
    }

    /// Has `arrival` happen once, twice or never, as the faults on its way decide.
    pub(super) fn carry(&mut self, exits: &[PortId], arrival: Event) {
        if exits.is_empty() {
            return self.schedule(HOP_TIME, arrival);
        }
        let loss_at = |port| self.faults.link_loss.get(&port).copied().unwrap_or(0.0);
        let ends = exits.iter().flat_map(|&exit| [Some(exit), self.hardware.neighbour(exit)]);
        let survival: f64 = ends.flatten().map(|end| 1.0 - loss_at(end)).product();
        if self.happens(1.0 - survival * (1.0 - self.faults.loss)) {
            return;
        }
        let copy = self.happens(self.faults.duplication).then(|| arrival.clone());
        for arrival in copy.into_iter().chain([arrival]) {
            let mut delay = HOP_TIME * exits.len() as u32;
            if self.happens(self.faults.reordering) {
                delay += Duration::from_micros(self.dice.below(LONGEST_HOLD_UP_MICROS) as u64);
            }
            self.schedule(delay, arrival);
        }
    }

    fn happens(&mut self, probability: f64) -> bool {
        const SIDES: usize = 1 << 30;
        probability > 0.0 && (self.dice.below(SIDES) as f64) < probability * SIDES as f64
    }
}

impl Hardware {
    /// Follows the initial path and fills in the return path, or else follows the return path.
    fn directed(&self, from: PortId, smp: &mut Mad) -> Option<Journey> {
        let is_returning = smp.is_returning();
        let route = if is_returning { smp.route_back() } else { smp.route() }?;
        let beyond = smp.hop_count() + 1;
        let (first_pointer, last_pointer) = if is_returning { (beyond, 0) } else { (0, beyond) };
        let is_sound = smp.hop_pointer() == first_pointer
            && is_returning == smp.method().is_response()
            && [smp.directed_source(), smp.directed_destination()] == [Lid::PERMISSIVE; 2];
        if !is_sound {
            return None;
        }
        let (mut at, mut exits) = (from, Vec::with_capacity(route.hops()));
        for (hop, &number) in route.ports().iter().enumerate() {
            let exit = at.node.port(PortNumber(number));
            // An adapter sends by the port that it was given the SMP on, and forwards nothing.
            if !self.is_switch(at.node) && (hop > 0 || exit != from) {
                return None;
            }
            at = self.neighbour(exit)?;
            exits.push(exit);
            if !is_returning {
                smp.bytes_mut()[RETURN_PATH + 1 + hop] = at.number.0;
            }
        }
        smp.set_hop_pointer(last_pointer);
        Some(Journey { exits, at, from: Address::DIRECTED })
    }

    pub(super) fn routed(&self, from: PortId, to: Address) -> Option<Journey> {
        let sources = self.devices[from].info.lids()?;
        let mut exits = self.trace(from, to.lid).ok()?;
        let end = exits.pop()?;
        let at = exits.last().map_or(Some(end), |&exit| self.neighbour(exit))?;
        let mut sender = Address {
            lid: Lid(sources.base().0 + u16::from(to.path_bits) % sources.lmc().lid_count()),
            path_bits: (to.lid.0 - self.devices[end].info.lid().0) as u8,
            pkey_index: 0,
            ..to
        };
        if to.queue_pair != 0 {
            let key = self.devices[from].pkey(to.pkey_index.into());
            let passes = self.is_active(from)
                && self.is_active(end)
                && self.has_lanes(&exits, to.service_level)
                && self.admits(&exits, key);
            let matches =
                self.devices[end].pkeys.iter().zip(0..).filter(|(own, _)| own.reaches(key));
            sender.pkey_index = matches.min_by_key(|(own, _)| !own.is_full()).filter(|_| passes)?.1;
        }
        Some(Journey { exits, at, from: sender })
    }

    /// Whether each port maps `service_level` to a data lane that it operates.
    fn has_lanes(&self, exits: &[PortId], service_level: u8) -> bool {
        let mut input = PortNumber::MANAGEMENT;
        exits.iter().all(|&exit| {
            let lane = self.sl_to_vl(input, exit)[usize::from(service_level & 0xf)];
            input = self.neighbour(exit).map_or(input, |far| far.number);
            lane.0 < PortInfo::lanes(self.devices[exit].info.operational_vls())
        })
    }

    /// Whether each switch port that enforces partitions has `key`'s.
    fn admits(&self, exits: &[PortId], key: Pkey) -> bool {
        let passes = |port: PortId, enforces: fn(&PortInfo) -> bool| {
            let registers = &self.devices[port];
            !enforces(&registers.info) || registers.pkeys.iter().any(|own| own.full().reaches(key))
        };
        exits.iter().all(|&exit| {
            passes(exit, PortInfo::enforces_outbound)
                && self.neighbour(exit).is_some_and(|far| passes(far, PortInfo::enforces_inbound))
        })
    }
}

//! Gives each port its LIDs: those it has if possible, else those it had, else the lowest that are free.

use std::collections::BTreeSet;

use railsight_model::ib::{LidBook, LidRange, Lmc, PortId};
use railsight_model::{Guid, Lid};
use railsight_wire::mad::PortState;

use super::Brief;
use crate::Subnet;

struct Applicant {
    port: PortId,
    guid: Guid,
    lmc: Lmc,
    /// What it answers to now, and what the book says. Both have been fitted to `lmc`.
    held: Option<LidRange>,
    booked: Option<LidRange>,
    is_running: bool,
}

struct Space<'a> {
    subnet: &'a mut Subnet,
    /// By LID: the port, present or not, that the book gives it to.
    reserved: Vec<Option<Guid>>,
    /// The LIDs that adapters can have, once every switch has one.
    spare: usize,
    /// Nothing below this has room for a range of that LMC, without and with evictions.
    searched: [[u32; 8]; 2],
}

/// Gives LIDs to the end ports that have none. Returns those for which there are too few.
pub(super) fn assign(subnet: &mut Subnet, brief: &mut Brief) -> Vec<PortId> {
    let without = subnet.end_ports().filter(|&port| subnet.topology[port].lids.is_none());
    let mut waiting: Vec<_> =
        without.filter_map(|port| Applicant::new(subnet, brief, port)).collect();
    if waiting.is_empty() {
        return Vec::new();
    }
    // The adapters of a switch get neighbouring LIDs, so that a change there touches few table blocks.
    waiting.sort_by_cached_key(|Applicant { port, guid, .. }| {
        let place =
            subnet.topology[*port].peer().map(|far| (subnet.topology[far.node].guid, far.number));
        (place.is_none(), *port != subnet.local, place, *guid)
    });
    let mut space = Space::new(subnet, &brief.lids);
    let claims: [fn(&Applicant, &mut Space) -> Option<LidRange>; 7] = [
        |port, _| port.held.filter(|_| port.is_running && port.held == port.booked),
        |port, _| port.held.filter(|_| port.is_running),
        |port, _| port.held.filter(|_| port.held == port.booked),
        |port, _| port.booked,
        |port, space| port.held.filter(|&lids| !space.is_reserved(lids)),
        |port, space| space.lowest_free(port.lmc, false),
        |port, space| space.lowest_free(port.lmc, true),
    ];
    for claim in claims {
        waiting.retain(|applicant| {
            match claim(applicant, &mut space).filter(|&lids| space.can_grant(applicant, lids)) {
                Some(lids) => {
                    space.grant(applicant, lids, &mut brief.lids);
                    false
                }
                None => true,
            }
        });
    }
    waiting.into_iter().map(|applicant| applicant.port).collect()
}

/// Enters the LIDs that another master has given out. Returns whether the book has changed.
pub(super) fn learn(subnet: &Subnet, book: &mut LidBook) -> bool {
    let running = subnet.end_ports().filter(|&port| subnet.is_running(port));
    let mut learnt: LidBook = running
        .filter_map(|port| subnet.topology[port].guid.zip(subnet[port].info.lids()))
        .collect();
    let taken: BTreeSet<_> = learnt.values().flat_map(|lids| lids.iter()).collect();
    for (&guid, &lids) in
        book.iter().filter(|(_, lids)| lids.iter().all(|lid| !taken.contains(&lid)))
    {
        learnt.entry(guid).or_insert(lids);
    }
    std::mem::replace(book, learnt) != *book
}

impl Applicant {
    fn new(
        subnet: &Subnet,
        Brief { settings, lids, force, .. }: &Brief,
        port: PortId,
    ) -> Option<Self> {
        let (node, info) = (&subnet.topology[port.node], &subnet[port].info);
        let (guid, is_running) = (subnet.topology[port].guid?, subnet.is_running(port));
        let takes_lmc = !node.is_switch() || node.enhanced_port_0 && settings.lmc_on_switches;
        let lmc = match info.lids() {
            // Jobs may be using the further LIDs, and an LMC of 0 is only the default.
            Some(held) if is_running && settings.lmc == Lmc::ZERO && !force => held.lmc(),
            _ if takes_lmc => settings.lmc,
            _ => Lmc::ZERO,
        };
        let booked = lids.get(&guid).and_then(|lids| LidRange::new(lids.base(), lmc));
        Some(Self { port, guid, lmc, held: LidRange::new(info.lid(), lmc), booked, is_running })
    }
}

impl<'a> Space<'a> {
    fn new(subnet: &'a mut Subnet, book: &LidBook) -> Self {
        let capacities =
            subnet.switches().map(|switch| usize::from(subnet[switch.node].switch.linear_cap()));
        let smallest = capacities.filter(|&capacity| capacity > 0).min().unwrap_or(usize::MAX);
        let mut reserved = vec![None; smallest.min(Lid::LAST_UNICAST.index() + 1)];
        for (&guid, lids) in book {
            let inside = lids.iter().take_while(|lid| lid.index() < smallest);
            inside.for_each(|lid| reserved[lid.index()] = Some(guid));
        }
        // A node that runs but does not answer has LIDs that we cannot read. They lie below the tables' top.
        let hides_one =
            |port: PortId| subnet[port].is_parked && subnet[port].info.state() >= PortState::ACTIVE;
        if subnet.switches().flat_map(|switch| subnet.ports_of(switch.node)).any(hides_one) {
            let top = subnet
                .switches()
                .map(|switch| subnet[switch.node].switch.linear_top().index())
                .max();
            for owner in reserved.iter_mut().take(top.map_or(0, |top| top + 1)) {
                owner.get_or_insert(Guid(0));
            }
        }
        let held = subnet.topology.addressed().filter(|(port, _)| port.number.0 != 0);
        let used: usize = held.map(|(_, lids)| usize::from(lids.lmc().lid_count())).sum();
        let spare = reserved.len().saturating_sub(1 + used + subnet.switches().count());
        Self { subnet, reserved, spare, searched: Default::default() }
    }

    fn can_grant(&self, applicant: &Applicant, lids: LidRange) -> bool {
        self.is_free(lids)
            && (applicant.port.number.0 == 0 || self.spare >= lids.lmc().lid_count().into())
    }

    fn is_free(&self, lids: LidRange) -> bool {
        lids.last().index() < self.reserved.len()
            && lids.iter().all(|lid| self.subnet.port_with_lid(lid).is_none())
    }

    fn is_reserved(&self, lids: LidRange) -> bool {
        lids.iter().any(|lid| self.reserved.get(lid.index()).is_some_and(Option::is_some))
    }

    /// With `evict`, the LIDs of ports that are away count as free.
    fn lowest_free(&mut self, lmc: Lmc, evict: bool) -> Option<LidRange> {
        let (mode, size) = (usize::from(evict), usize::from(lmc.get()));
        let end = self.reserved.len() as u32;
        let found = (self.searched[mode][size]..end)
            .step_by(lmc.lid_count().into())
            .filter_map(|base| LidRange::new(Lid(base as u16), lmc))
            .find(|&lids| self.is_free(lids) && (evict || !self.is_reserved(lids)));
        self.searched[mode][size] = found.map_or(end, |lids| lids.base().0.into());
        found
    }

    fn grant(&mut self, applicant: &Applicant, lids: LidRange, book: &mut LidBook) {
        self.subnet.set_lids(applicant.port, Some(lids));
        if applicant.port.number.0 != 0 {
            self.spare -= usize::from(lids.lmc().lid_count());
        }
        for lid in lids.iter() {
            let evicted = self.reserved[lid.index()].replace(applicant.guid);
            if let Some(guid) =
                evicted.filter(|guid| book.get(guid).is_some_and(|old| old.contains(lid)))
            {
                book.remove(&guid);
            }
        }
        book.insert(applicant.guid, lids);
    }
}

//! P_Key tables: on end ports, and on the switch ports that face them and enforce the same keys.

use std::io;

use railsight_model::ib::{Membership, NodeKind, Partitions, PortId, Who};
use railsight_model::{Guid, Pkey};
use railsight_wire::mad::{AttributeId, PkeyBlock};
use rustc_hash::FxHashMap;

use crate::Subnet;
use crate::exchange::Exchange;
use crate::read::{pkey_capacity, pkey_owner, trimmed};
use crate::smp::{Fault, Smp};

/// The partitions, indexed for asking what one port is to hold.
pub(super) struct Policy {
    partitions: Vec<Rules>,
    allows_both: bool,
}

struct Rules {
    key: Pkey,
    first_in_table: bool,
    /// With the place of each entry, since the last one that covers a port counts.
    members: FxHashMap<Who, (usize, Membership)>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Keys {
    all: Vec<Pkey>,
    first: Option<Pkey>,
}

impl Policy {
    pub(super) fn new(partitions: &Partitions, allows_both: bool) -> Self {
        let rules = partitions.0.iter().map(|partition| Rules {
            key: partition.key,
            first_in_table: partition.first_in_table,
            members: partition
                .members
                .iter()
                .enumerate()
                .map(|(n, m)| (m.who, (n, m.membership)))
                .collect(),
        });
        Self { partitions: rules.collect(), allows_both }
    }

    pub(super) fn keys(&self, subnet: &Subnet, end_port: PortId, is_manager: bool) -> Keys {
        let kind = match subnet.topology[end_port.node].kind {
            NodeKind::Adapter => Who::Adapters,
            NodeKind::Switch => Who::Switches,
            NodeKind::Router => Who::Routers,
        };
        let named = Who::Port(subnet.topology[end_port].guid.unwrap_or(Guid(0)));
        let roles = [Who::All, kind, named, if is_manager { Who::Manager } else { Who::All }];
        let mut keys = Keys::default();
        for Rules { key, first_in_table, members } in &self.partitions {
            let Some(&(_, membership)) = roles.iter().filter_map(|who| members.get(who)).max()
            else {
                continue;
            };
            // Limited members of the default partition must be able to reach the administrator.
            let must_be_full = is_manager && *key == Pkey::DEFAULT;
            let is_limited = membership == Membership::Limited && !must_be_full;
            let main = if is_limited { key.limited() } else { key.full() };
            keys.all.push(main);
            if membership == Membership::Both && self.allows_both {
                keys.all.push(key.limited());
            }
            keys.first = keys.first.or(first_in_table.then_some(main));
        }
        // Jobs name a key by one index for all hosts, so a host that restarts under us must get the
        // order that OpenSM gave its neighbours: the default, then by the low byte, then by the high.
        keys.all.sort_by_key(|key| (key.limited() != Pkey::DEFAULT, key.partition().swap_bytes()));
        keys
    }
}

impl Keys {
    /// The table that holds these keys, and how many of them did not fit.
    ///
    /// A queue pair names its key by index, so every key that stays also keeps its place.
    pub(super) fn arrange(&self, present: &[Pkey], capacity: usize) -> (Box<[Pkey]>, usize) {
        const FREE: Pkey = Pkey(0);
        let mut table = vec![FREE; capacity.min(present.len() + self.all.len())];
        let mut homeless = self.all.clone();
        if let (Some(first), Some(slot)) = (self.first, table.first_mut()) {
            *slot = first;
            homeless.retain(|&key| key != first);
        }
        let was = |index: usize| present.get(index).copied().unwrap_or(FREE);
        // A place that has just been vacated comes last: a queue pair may still name it.
        let fits: [&dyn Fn(Pkey, Pkey) -> bool; 4] = [
            &|key, old| key == old,
            &|key, old| key.partition() == old.partition(),
            &|_, old| old.is_empty(),
            &|_, _| true,
        ];
        for fits in fits {
            homeless.retain(|&key| {
                let place =
                    (0..table.len()).find(|&index| table[index] == FREE && fits(key, was(index)));
                place.map(|index| table[index] = key).is_none()
            });
        }
        (trimmed(table), homeless.len())
    }
}

pub(super) struct Written {
    pub faults: Vec<Fault>,
    /// Ports with too small a table, and how many keys were left out.
    pub overfull: Vec<(PortId, usize)>,
    pub changed_ports: usize,
}

/// Writes the blocks that differ, on the ports whose tables are known.
pub(super) fn write(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    policy: &Policy,
    ports: &[PortId],
) -> io::Result<Written> {
    let (mut steps, mut overfull) = (Vec::new(), Vec::new());
    for &port in ports {
        let facts = &subnet[port];
        match pkey_owner(subnet, port) {
            _ if facts.done.pkeys => {}
            None => subnet[port].done.pkeys = true,
            Some(_) if !facts.done.reading_pkeys => {}
            Some(owner) => {
                let keys = policy.keys(subnet, owner, owner == subnet.local);
                let (table, left_out) = keys.arrange(&facts.pkeys, pkey_capacity(subnet, port));
                overfull.extend((left_out > 0).then_some((port, left_out)));
                match next_difference(&facts.pkeys, &table, 0) {
                    Some(index) => steps.push((port, (table, index))),
                    None => subnet[port].done.pkeys = true,
                }
            }
        }
    }
    let changed_ports = steps.len();
    let faults = exchange.each(
        subnet,
        steps,
        |_, port, (table, index)| {
            let modifier = PkeyBlock::modifier(port.number, *index);
            Smp::set(AttributeId::PKEY_TABLE, modifier, PkeyBlock::of(table, *index).into())
        },
        |subnet, port, (table, index), _| match next_difference(
            &subnet[port].pkeys,
            &table,
            index + 1,
        ) {
            Some(next) => Some((table, next)),
            None => {
                (subnet[port].pkeys, subnet[port].done.pkeys) = (table, true);
                None
            }
        },
    )?;
    faults.iter().for_each(|fault| subnet[fault.port].done.reading_pkeys = false);
    Ok(Written { faults, overfull, changed_ports })
}

fn next_difference(old: &[Pkey], new: &[Pkey], from: usize) -> Option<usize> {
    let blocks = old.len().max(new.len()).div_ceil(PkeyBlock::KEYS);
    (from..blocks).find(|&index| PkeyBlock::of(old, index) != PkeyBlock::of(new, index))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arranged(
        wanted: &[u16],
        first: Option<u16>,
        present: &[u16],
        room: usize,
    ) -> (Vec<u16>, usize) {
        let keys = |keys: &[u16]| keys.iter().copied().map(Pkey).collect::<Vec<_>>();
        let (table, left_out) =
            Keys { all: keys(wanted), first: first.map(Pkey) }.arrange(&keys(present), room);
        (table.iter().map(|key| key.0).collect(), left_out)
    }

    #[test]
    fn keys_keep_their_places_when_others_come_and_go() {
        let (table, _) = arranged(&[0x7fff, 0x8003, 0x8002], None, &[0xffff, 0x8001, 0x8002], 64);
        assert_eq!(table, [0x7fff, 0, 0x8002, 0x8003]);
    }

    #[test]
    fn a_key_that_must_be_first_displaces_the_default() {
        assert_eq!(arranged(&[0xffff, 0x8001], Some(0x8001), &[0xffff], 64).0, [0x8001, 0xffff]);
    }

    #[test]
    fn a_full_table_reuses_vacated_places_and_counts_what_is_left_out() {
        let outcome = arranged(&[0xffff, 0x8002, 0x8003], None, &[0xffff, 0x8001], 2);
        assert_eq!(outcome, (vec![0xffff, 0x8002], 1));
    }
}

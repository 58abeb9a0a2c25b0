//! Multicast LIDs, and the groups that have each.

use std::collections::{BTreeMap, BTreeSet};

use railsight_model::ib::MulticastGroup;
use railsight_model::{Gid, Lid, Pkey};

#[derive(Default)]
pub(super) struct Mlids {
    groups: BTreeMap<Lid, BTreeSet<Gid>>,
    /// The gaps below the highest in use. Filling them keeps the switches' tables short.
    free: BTreeSet<Lid>,
    /// How many after the first have ever been given out.
    issued: u16,
    /// For each partition, the MLID of its latest solicited-node group.
    solicited: BTreeMap<Pkey, Lid>,
}

impl Mlids {
    /// Up to the permissive LID.
    pub(super) const MOST: u16 = Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0;

    /// One of the first `capacity` MLIDs. The very first is kept for the default partition's
    /// broadcast group, so that it stays the same under another manager.
    pub(super) fn assign(&mut self, mgid: Gid, pkey: Pkey, capacity: u16) -> Option<Lid> {
        let broadcast = MulticastGroup::ipoib_broadcast(Pkey::DEFAULT, MulticastGroup::LINK_LOCAL);
        let mlid = if mgid == broadcast.mgid {
            Lid::FIRST_MULTICAST
        } else if is_solicited_node(mgid) {
            // Every IPv6 address has such a group. Adapters filter by MGID, so sharing costs only
            // some stray neighbour solicitations, and leaves half of the MLIDs to other groups.
            let is_short = self.groups.len() >= usize::from(capacity / 2);
            let shared = self.solicited.get(&pkey.full()).copied().filter(|_| is_short);
            let mlid = shared.or_else(|| self.take_free(capacity))?;
            self.solicited.insert(pkey.full(), mlid);
            mlid
        } else {
            self.take_free(capacity)?
        };
        self.groups.entry(mlid).or_default().insert(mgid);
        Some(mlid)
    }

    fn take_free(&mut self, capacity: u16) -> Option<Lid> {
        let next = Lid(Lid::FIRST_MULTICAST.0 + self.issued + 1);
        let mlid = self.free.first().copied().unwrap_or(next);
        if mlid.0 - Lid::FIRST_MULTICAST.0 >= capacity.min(Self::MOST) {
            return None;
        }
        self.issued += u16::from(!self.free.remove(&mlid));
        Some(mlid)
    }

    pub(super) fn release(&mut self, mlid: Lid, mgid: Gid) {
        let Some(groups) = self.groups.get_mut(&mlid) else { return };
        groups.remove(&mgid);
        if groups.is_empty() {
            self.groups.remove(&mlid);
            self.solicited.retain(|_, shared| *shared != mlid);
            self.free.extend(Some(mlid).filter(|&mlid| mlid != Lid::FIRST_MULTICAST));
        }
    }

    #[cfg(test)]
    pub(super) fn in_use(&self) -> impl Iterator<Item = Lid> {
        self.groups.keys().copied()
    }

    pub(super) fn groups_at(&self, mlid: Lid) -> impl Iterator<Item = Gid> {
        self.groups.get(&mlid).into_iter().flatten().copied()
    }
}

/// IPoIB's form of ff02::1:ffXX:XXXX (RFC 4391).
fn is_solicited_node(mgid: Gid) -> bool {
    matches!(mgid.0.segments(), [_, 0x601b, _, 0, 0, 1, 0xff00..=0xffff, _])
}

//! The LIDs of a port, and the record of who has had which.

use std::collections::BTreeMap;

use crate::{Guid, Lid};

/// LID mask control: a port answers to 2^LMC consecutive LIDs, each with a route of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lmc(u8);

impl Lmc {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(7);

    pub fn new(bits: u8) -> Option<Self> {
        (bits <= Self::MAX.0).then_some(Self(bits))
    }

    pub fn get(self) -> u8 {
        self.0
    }

    pub fn lid_count(self) -> u16 {
        1 << self.0
    }
}

/// The LIDs that one port answers to: all unicast, and aligned to their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LidRange {
    base: Lid,
    lmc: Lmc,
}

impl LidRange {
    pub fn new(base: Lid, lmc: Lmc) -> Option<Self> {
        (base.is_unicast() && base.0.is_multiple_of(lmc.lid_count())).then_some(Self { base, lmc })
    }

    pub fn base(self) -> Lid {
        self.base
    }

    pub fn last(self) -> Lid {
        Lid(self.base.0 + self.lmc.lid_count() - 1)
    }

    pub fn lmc(self) -> Lmc {
        self.lmc
    }

    pub fn contains(self, lid: Lid) -> bool {
        (self.base..=self.last()).contains(&lid)
    }

    pub fn iter(self) -> impl Iterator<Item = Lid> {
        (self.base.0..=self.last().0).map(Lid)
    }
}

/// The LIDs that each port GUID was last given, including ports that are away.
pub type LidBook = BTreeMap<Guid, LidRange>;

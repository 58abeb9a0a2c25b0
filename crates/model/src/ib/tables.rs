//! Linear forwarding tables: the port by which each switch sends on a packet for each LID.

use super::{NodeId, PortNumber};
use crate::Lid;

/// The 64 entries that one SMP reads or writes.
pub type Block = [u8; Table::BLOCK_LIDS];

/// One switch's table, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table(Vec<Block>);

impl Table {
    pub const BLOCK_LIDS: usize = 64;
    pub const EMPTY_BLOCK: Block = [PortNumber::NO_ROUTE.0; Self::BLOCK_LIDS];

    /// The number of blocks that hold every LID up to `top`.
    pub fn blocks_for(top: Lid) -> usize {
        top.index() / Self::BLOCK_LIDS + 1
    }

    /// A table without routes, with room for every LID up to `top`.
    pub fn empty(top: Lid) -> Self {
        Self(vec![Self::EMPTY_BLOCK; Self::blocks_for(top)])
    }

    pub fn get(&self, lid: Lid) -> Option<PortNumber> {
        let port = PortNumber(*self.entries().get(lid.index())?);
        (port != PortNumber::NO_ROUTE).then_some(port)
    }

    pub fn set(&mut self, lid: Lid, port: PortNumber) {
        self.grow_to(lid);
        self.entries_mut()[lid.index()] = port.0;
    }

    pub fn grow_to(&mut self, top: Lid) {
        if self.0.len() < Self::blocks_for(top) {
            self.0.resize(Self::blocks_for(top), Self::EMPTY_BLOCK);
        }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.0
    }

    pub fn blocks_mut(&mut self) -> &mut [Block] {
        &mut self.0
    }

    /// Port numbers by LID.
    pub fn entries(&self) -> &[u8] {
        self.0.as_flattened()
    }

    pub fn entries_mut(&mut self) -> &mut [u8] {
        self.0.as_flattened_mut()
    }
}

/// The tables of a topology's switches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tables(Vec<Table>);

impl Tables {
    /// Has no blocks if nothing is known of `switch`.
    pub fn of(&self, switch: NodeId) -> &Table {
        static UNKNOWN: Table = Table(Vec::new());
        self.0.get(switch.index()).unwrap_or(&UNKNOWN)
    }

    pub fn of_mut(&mut self, switch: NodeId) -> &mut Table {
        if self.0.len() <= switch.index() {
            self.0.resize_with(switch.index() + 1, Table::default);
        }
        &mut self.0[switch.index()]
    }
}

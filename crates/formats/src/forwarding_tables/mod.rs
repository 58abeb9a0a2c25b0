//! Unicast forwarding tables as `dump_fts` and `ibroute` print them, and as OpenSM dumps them.
//!
//! ```text
//! Unicast lids [0x0-0x83] of switch Lid 109 guid 0x0002c90200493108 (leaf1):
//!   Lid  Out   Destination
//!        Port     Info
//! 0x0001 025 : (Channel Adapter portguid 0xf452140300163241: 'gpu06 HCA-1')
//! 1 valid lids dumped
//! ```

mod read;
mod write;

use std::collections::BTreeMap;

use railsight_model::ib::{Table, Tables, Topology};
use railsight_model::text::{count, list};
use railsight_model::{Guid, Lid};

pub use self::read::read;
pub use self::write::write;
use crate::Remark;

#[derive(Debug)]
pub struct Reading {
    /// Each switch once, in the file's order.
    pub switches: Vec<SwitchTable>,
    /// The port that had each LID. `dump_fts -n` does not say.
    pub destinations: BTreeMap<Lid, Guid>,
    pub warnings: Vec<Remark>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SwitchTable {
    pub guid: Guid,
    /// Outside text.
    pub description: String,
    pub table: Table,
}

impl Reading {
    /// The tables of `topology`'s switches. To the file's warnings it adds where the two disagree.
    pub fn into_tables(self, topology: &Topology) -> (Tables, Vec<Remark>) {
        let (mut tables, mut warnings, mut strangers) =
            (Tables::default(), self.warnings, Vec::new());
        for switch in self.switches {
            match topology.find(switch.guid).filter(|&id| topology[id].is_switch()) {
                Some(id) => *tables.of_mut(id) = switch.table,
                None => strangers.push(format!("0x{}", switch.guid)),
            }
        }
        if !strangers.is_empty() {
            warnings
                .push(Remark::general(format!("the topology has no switch {}", list(strangers))));
        }
        let missing = topology.switches().filter(|&(id, _)| tables.of(id).blocks().is_empty());
        let missing = list(missing.map(|(_, switch)| switch.name()));
        if !missing.is_empty() {
            warnings.push(Remark::general(format!("there is no table for {missing}")));
        }
        let moved = topology.addressed().filter(|&(port, lids)| {
            let owners = self.destinations.get(&lids.base()).zip(topology[port].guid);
            owners.is_some_and(|(&in_tables, in_topology)| in_tables != in_topology)
        });
        if let moved @ 1.. = moved.count() {
            let lids = count(moved, "LID");
            let cause = format!("the tables and the topology give {lids} to different ports");
            warnings.push(Remark::general(cause));
        }
        (tables, warnings)
    }
}

//! Lays the cables that a file tells of, and refuses one that contradicts an earlier line.

use std::collections::HashMap;

use railsight_model::ib::{PortId, Topology};

use crate::Remark;

#[derive(Default)]
pub(crate) struct Cabling {
    /// The first line that gives each port a cable.
    told_at: HashMap<PortId, usize>,
}

impl Cabling {
    pub(crate) fn connect(
        &mut self,
        topology: &mut Topology,
        near: PortId,
        far: PortId,
        line: usize,
    ) -> Result<(), Remark> {
        if near == far {
            let cause = format!("{} is cabled to itself", topology.port_name(near));
            return Err(Remark::at(line, cause));
        }
        for (end, other) in [(near, far), (far, near)] {
            let first = *self.told_at.entry(end).or_insert(line);
            if let Some(known) = topology[end].peer().filter(|&known| known != other) {
                let [end, other, known] = [end, other, known].map(|port| topology.port_name(port));
                let cause = format!("{end} is cabled to {other}, but to {known} on line {first}");
                return Err(Remark::at(line, cause));
            }
        }
        topology.connect(near, far);
        Ok(())
    }
}

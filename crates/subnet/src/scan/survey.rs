//! One walk over the subnet, and what a snapshot shows of it.

use std::collections::BTreeMap;
use std::io;

use railsight_model::ib::{Manager, PortId, PortStatus, Snapshot, Stage};
use railsight_wire::mad::{AttributeId, PhysicalState, PortInfo, PortState};

use super::Failure;
use crate::discovery::{self, DeadEnd, Foresight};
use crate::exchange::Exchange;
use crate::smp::Smp;
use crate::{Subnet, read};

pub(super) struct Survey {
    /// Has the LIDs that its ports hold.
    pub subnet: Subnet,
    pub dead_ends: BTreeMap<PortId, DeadEnd>,
}

impl Survey {
    pub(super) fn new(
        exchange: &mut Exchange,
        known: Option<&mut dyn Foresight>,
    ) -> Result<Self, Failure> {
        let (mut subnet, changes) =
            discovery::discover_with(exchange, known)?.ok_or(Failure::OwnNodeSilent)?;
        for port in subnet.end_ports().collect::<Vec<_>>() {
            subnet.set_lids(port, subnet[port].info.lids());
        }
        for &port in changes.dead_ends.keys() {
            subnet.topology[port].rate = subnet[port].info.rate(subnet.end_info(port));
        }
        // A node that gave its GUID and then fell silent is a dead end, and no more than that.
        let ids = subnet.compact();
        let moved = |port: PortId| Some(ids[port.node.index()]?.port(port.number));
        let moved_end = |(port, why)| {
            let why = match why {
                DeadEnd::Duplicate(guid, holder) => {
                    moved(holder).map_or(DeadEnd::Senseless, |it| DeadEnd::Duplicate(guid, it))
                }
                why => why,
            };
            Some((moved(port)?, why))
        };
        Ok(Self {
            subnet,
            dead_ends: changes.dead_ends.into_iter().filter_map(moved_end).collect(),
        })
    }

    /// Of the topology and the ports alone.
    pub(super) fn snapshot(&self, with_pkeys: bool) -> Snapshot {
        let Subnet { topology, local, .. } = &self.subnet;
        let ports = self.subnet.all_ports();
        Snapshot {
            topology: topology.clone(),
            origin: Some(*local),
            ports: ports.filter_map(|port| Some((port, self.status(port, with_pkeys)?))).collect(),
            ..Snapshot::default()
        }
    }

    pub(super) fn managers(&mut self, exchange: &mut Exchange) -> io::Result<Vec<Manager>> {
        let subnet = &mut self.subnet;
        let ports: Vec<_> =
            subnet.end_ports().filter(|&port| read::runs_a_manager(&subnet[port].info)).collect();
        // Unlike a manager's question it is blank, so that nobody takes us for a rival.
        let question = Smp::get(AttributeId::SM_INFO, 0);
        let answers = read::managers(exchange, subnet, &ports, question)?;
        let manager = |port| {
            let answer = answers.iter().find(|answer| answer.0 == port);
            Manager { port, standing: answer.map(|(_, info)| (info.state(), info.priority())) }
        };
        Ok(ports.into_iter().map(manager).collect())
    }

    /// `None` for a port that has not been read, such as an adapter's unused one.
    fn status(&self, port: PortId, with_pkeys: bool) -> Option<PortStatus> {
        let (facts, end) = (&self.subnet[port], self.subnet.end_info(port));
        let stage = stage(&facts.info).filter(|_| self.subnet.reaches(port))?;
        let is_end = self.subnet.is_end_port(port);
        let keys = || facts.pkeys.iter().copied().filter(|key| !key.is_empty()).collect();
        Some(PortStatus {
            stage: Some(stage),
            supported: facts.info.supported(end),
            enabled: facts.info.enabled(end),
            master_lid: is_end.then(|| end.master_lid()),
            subnet_prefix: is_end.then(|| end.subnet_prefix()),
            pkeys: (with_pkeys && facts.done.reading_pkeys).then(keys),
        })
    }
}

fn stage(info: &PortInfo) -> Option<Stage> {
    Some(match info.state() {
        PortState::UNCHANGED => return None,
        PortState::DOWN if info.physical_state() == PhysicalState::DISABLED => Stage::Disabled,
        PortState::DOWN => Stage::Down,
        PortState::INITIALIZE => Stage::Initialize,
        PortState::ARMED => Stage::Armed,
        _ => Stage::Active,
    })
}

//! Looks at a subnet under any manager, or none. It sends only Gets, and never claims its port.

mod counters;
mod dead_ends;
mod performance;

use std::io;
use std::time::{Duration, Instant};

use railsight_model::Lid;
use railsight_model::ib::{CounterSweep, DeadEnd, Key, Manager, PortId, PortStatus, SmSettings};
use railsight_model::ib::{Snapshot, Stage, Tables};
use railsight_wire::mad::{AttributeId, MadPort, PhysicalState, PortInfo, PortState};

use self::counters::Agents;
use self::performance::Sender;
use crate::exchange::Exchange;
use crate::smp::Smp;
use crate::{Subnet, discovery, read};

/// What to read besides the topology and the state of each port.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wants {
    pub managers: bool,
    pub pkeys: bool,
    pub tables: bool,
    pub counter_sweeps: usize,
    /// From the start of one counter sweep to the start of the next.
    pub interval: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Port(#[from] io::Error),
    #[error("our own adapter does not answer: it wants another M_Key, or its firmware has hung")]
    OwnNodeSilent,
}

pub fn scan(port: &mut dyn MadPort, m_key: Key, wants: Wants) -> Result<Snapshot, Failure> {
    Ok(Scanner::discover(port, m_key)?.snapshot(wants)?)
}

/// A subnet that has been discovered once, and can be read again and again.
pub struct Scanner<'p> {
    exchange: Exchange<'p>,
    subnet: Subnet,
    dead_ends: Vec<DeadEnd>,
    agents: Agents,
    /// What the times in counter sweeps count from.
    start: Instant,
}

impl<'p> Scanner<'p> {
    pub fn discover(port: &'p mut dyn MadPort, m_key: Key) -> Result<Self, Failure> {
        let mut exchange = Exchange::new(port, &SmSettings { m_key, ..SmSettings::default() });
        let start = exchange.now();
        let (mut subnet, changes) =
            discovery::discover(&mut exchange)?.ok_or(Failure::OwnNodeSilent)?;
        for port in subnet.end_ports().collect::<Vec<_>>() {
            subnet.set_lids(port, subnet[port].info.lids());
        }
        for &port in changes.dead_ends.keys() {
            subnet.topology[port].rate = subnet[port].info.rate(subnet.end_info(port));
        }
        let sender = Sender::new(&mut exchange, &mut subnet)?;
        let dead_ends = dead_ends::explain(&mut exchange, &mut subnet, sender, &changes.dead_ends)?;
        Ok(Self { exchange, subnet, dead_ends, agents: Agents::new(sender), start })
    }

    /// The topology and the ports' states are those of the discovery.
    pub fn snapshot(&mut self, wants: Wants) -> io::Result<Snapshot> {
        let managers = wants.managers.then(|| self.managers()).transpose()?;
        let tables = wants.tables.then(|| self.tables()).transpose()?;
        if wants.pkeys {
            let ports: Vec<_> = self.subnet.end_ports().collect();
            ports.iter().for_each(|&port| self.subnet[port].done.reading_pkeys = false);
            read::pkeys(&mut self.exchange, &mut self.subnet, &ports)?;
        }
        // These come last, so that no rate includes the traffic of the other readings.
        let (mut sweeps, mut due) = (Vec::new(), self.exchange.now());
        for _ in 0..wants.counter_sweeps {
            self.exchange.idle_until(due)?;
            due = self.exchange.now() + wants.interval;
            sweeps.push(self.sweep_counters()?);
        }
        let Subnet { topology, local, .. } = &self.subnet;
        let ports =
            topology.nodes().flat_map(|(id, node)| node.port_numbers().map(move |n| id.port(n)));
        Ok(Snapshot {
            topology: topology.clone(),
            origin: Some(*local),
            ports: ports.filter_map(|port| Some((port, self.status(port, wants)?))).collect(),
            dead_ends: self.dead_ends.clone(),
            managers,
            tables,
            sweeps,
        })
    }

    /// The counters at each end of each link, where the port's agent can be reached by its LID.
    pub fn sweep_counters(&mut self) -> io::Result<CounterSweep> {
        self.agents.sweep(&mut self.exchange, &mut self.subnet, self.start)
    }

    fn managers(&mut self) -> io::Result<Vec<Manager>> {
        let subnet = &mut self.subnet;
        let ports: Vec<_> =
            subnet.end_ports().filter(|&port| read::runs_a_manager(&subnet[port].info)).collect();
        // Unlike a manager's question it is blank, so that nobody takes us for a rival.
        let question = Smp::get(AttributeId::SM_INFO, 0);
        let answers = read::managers(&mut self.exchange, subnet, &ports, question)?;
        let manager = |port| {
            let answer = answers.iter().find(|answer| answer.0 == port);
            Manager { port, standing: answer.map(|(_, info)| (info.state(), info.priority())) }
        };
        Ok(ports.into_iter().map(manager).collect())
    }

    /// A table that cannot be read in full is unknown: its gaps would pass for missing routes.
    fn tables(&mut self) -> io::Result<Tables> {
        let switches: Vec<_> = self.subnet.switches().map(|port| port.node).collect();
        let (mut found, faults) = read::tables(&mut self.exchange, &mut self.subnet, switches)?;
        for fault in faults {
            found.remove(&fault.port.node);
        }
        let mut tables = Tables::default();
        for (switch, mut table) in found {
            // One that is not in force is known too: it has no routes.
            table.grow_to(Lid(0));
            *tables.of_mut(switch) = table;
        }
        Ok(tables)
    }

    /// `None` for a port that has not been read, such as an adapter's unused one.
    fn status(&self, port: PortId, wants: Wants) -> Option<PortStatus> {
        let (facts, end) = (&self.subnet[port], self.subnet.end_info(port));
        let stage = stage(&facts.info).filter(|_| self.subnet.reaches(port))?;
        let is_end = self.subnet.topology.end_port(port) == port;
        let keys = || facts.pkeys.iter().copied().filter(|key| !key.is_empty()).collect();
        Some(PortStatus {
            stage: Some(stage),
            supported: facts.info.supported(end),
            enabled: facts.info.enabled(end),
            master_lid: is_end.then(|| end.master_lid()),
            subnet_prefix: is_end.then(|| end.subnet_prefix()),
            pkeys: (wants.pkeys && facts.done.reading_pkeys).then(keys),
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

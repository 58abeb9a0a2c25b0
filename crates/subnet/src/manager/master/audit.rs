//! Changes that raise no trap: somebody else's Sets, and a bounce of our own link.

use std::time::{Duration, Instant};
use std::{io, mem};

use railsight_model::ib::PortId;
use railsight_wire::mad::PortInfo;

use super::Master;
use crate::Subnet;
use crate::discovery::Step;
use crate::smp::Smp;
use crate::subnet::Done;

const OWN_PORT_EVERY: Duration = Duration::from_secs(1);
/// Each light sweep reads this many ports too, in turn.
const PORTS_A_SWEEP: usize = 256;

pub(super) struct Audit {
    next_own_port: Instant,
    last_read: Option<PortId>,
}

impl Audit {
    pub(super) fn new(now: Instant) -> Self {
        Self { next_own_port: now + OWN_PORT_EVERY, last_read: None }
    }
}

/// In order: the end ports, and the switch ports that are down. Another master may have cleared the
/// flag that would have told of a new link.
fn watched(subnet: &Subnet) -> impl Iterator<Item = PortId> {
    let is_watched = |port| subnet.is_end_port(port) || !subnet[port].info.is_up();
    subnet.all_ports().filter(move |&port| is_watched(port) && subnet.reaches(port))
}

fn addressing(info: &PortInfo) -> impl PartialEq + use<> {
    (info.lid(), info.lmc(), info.master_lid(), info.subnet_prefix())
}

impl Master<'_, '_> {
    pub(super) fn audit(&mut self) -> io::Result<()> {
        let now = self.context.exchange.now();
        let mut ports = Vec::new();
        if !self.has_been_up || self.rivals.is_awaiting_handover() {
            return Ok(());
        }
        if mem::take(&mut self.context.must_recheck) {
            ports.extend(watched(&self.subnet));
            for port in self.subnet.ports_in_use().collect::<Vec<_>>() {
                let done = &mut self.subnet[port].done;
                *done = Done { port_info: done.port_info, ..Done::default() };
            }
            self.work.unknown_tables.extend(self.subnet.switches().map(|switch| switch.node));
            (self.work.sweep, self.work.routing) = (true, true);
            self.note_change(now);
        } else if self.next_sweep.is_some_and(|due| due <= now) {
            let rest = watched(&self.subnet).filter(|&port| Some(port) > self.audit.last_read);
            ports.extend(rest.take(PORTS_A_SWEEP));
            self.audit.last_read = ports.get(PORTS_A_SWEEP - 1).copied();
        } else if now >= self.audit.next_own_port {
            self.audit.next_own_port = now + OWN_PORT_EVERY;
            ports.push(self.subnet.local);
            self.pick_up_loose_ends();
        }
        self.compare(ports)
    }

    /// A link can be forgotten if its switch was out of reach just when it was to be followed.
    fn pick_up_loose_ends(&mut self) {
        for switch in self.subnet.switches().collect::<Vec<_>>() {
            for port in self.subnet.ports_of(switch.node).skip(1) {
                let is_loose =
                    self.subnet.topology[port].peer().is_none() && self.subnet[port].info.is_up();
                if is_loose && !self.parking.has(port) {
                    self.subnet[port].is_parked = false;
                    self.work.read(port, Step::Port);
                }
            }
        }
    }

    /// A port that does not answer is left in peace: it may well be carrying a job.
    fn compare(&mut self, ports: Vec<PortId>) -> io::Result<()> {
        let mut altered = Vec::new();
        self.context.exchange.each(
            &mut self.subnet,
            ports.into_iter().map(|port| (port, ())),
            |_, port, ()| Smp::port_info(port),
            |subnet, port, (), reply| {
                let (found, known) = (PortInfo(reply), &subnet[port].info);
                let is_same =
                    addressing(&found) == addressing(known) && found.state() == known.state();
                altered.extend((!is_same).then_some((port, found)));
                None
            },
        )?;
        for (port, found) in altered {
            let known = &self.subnet[port].info;
            let is_reset = !found.lid().is_unicast() || found.state() != known.state();
            let has_other_master =
                port == self.subnet.local && found.master_lid() != known.master_lid();
            if is_reset || has_other_master {
                self.work.read(port, Step::Port);
                self.work.sweep = true;
            } else {
                let name = self.subnet.topology.port_name(port);
                self.context.complain(format!(
                    "somebody has changed the LID, MasterSMLID or prefix of {name}"
                ));
                (self.subnet[port].info, self.subnet[port].done.port_info) = (found, false);
                self.note_change(self.context.exchange.now());
            }
        }
        Ok(())
    }
}

//! Brings the subnet to the state that it should have, writing only what differs.

use std::io;
use std::mem;

use railsight_model::ib::{PortId, PortNumber};
use railsight_model::text;

use super::Master;
use super::administration::view;
use crate::manager::{Failure, NewsKind, forwarding, lids, pkeys, ports, qos};
use crate::smp::Fault;
use crate::{Subnet, read};

fn is_finished(subnet: &Subnet, port: PortId) -> bool {
    let done = subnet[port].done;
    done.pkeys && done.port_info && done.qos && ports::is_active(subnet, port)
}

impl Master<'_, '_> {
    /// Returns whether all is done. If not, another pass has been arranged.
    pub(super) fn configure(&mut self) -> Result<bool, Failure> {
        self.give_lids();
        let subnet = &self.subnet;
        let ports: Vec<_> =
            subnet.ports_in_use().filter(|&port| !is_finished(subnet, port)).collect();
        let is_switch = |port: PortId| subnet.topology[port.node].is_switch();
        let (inner, outer): (Vec<_>, Vec<_>) = ports.iter().partition(|&&port| {
            is_switch(port) && subnet.topology[port].peer().is_none_or(is_switch)
        });

        // Routes move only onto links that are active, and hosts start only once their routes are there.
        let mut faults = self.prepare(&ports)?;
        faults.extend(self.activate(&inner)?);
        if inner.iter().all(|&port| ports::is_active(&self.subnet, port)) {
            faults.extend(self.route()?);
        }
        if !self.work.routing {
            faults.extend(self.activate(&outer)?);
            if faults.is_empty() {
                self.brief_administrator();
            }
            faults.extend(self.write_multicast()?);
        }
        if self.strike(&faults) {
            self.see_off_the_unreachable();
            self.work.routing = true;
        }
        if let Some(why) = self.work.fatal.take() {
            return Err(Failure::Unable(why));
        }
        Ok(faults.is_empty() && !self.work.routing && self.work.unread.is_empty())
    }

    fn give_lids(&mut self) {
        let context = &mut *self.context;
        let needs_any =
            self.subnet.end_ports().any(|port| self.subnet.topology[port].lids.is_none());
        let Some(old_book) = needs_any.then(|| context.brief.lids.clone()) else { return };
        let unserved = lids::assign(&mut self.subnet, &mut context.brief);
        if context.brief.lids != old_book || !self.has_been_up {
            context.keep_lids();
        }
        for &port in &unserved {
            let name = self.subnet.topology.port_name(port);
            self.leave_out(
                port,
                &format!("{name} gets no LID, as the switches' tables are full: lower the LMC"),
            );
        }
        if !unserved.is_empty() {
            self.see_off_the_unreachable();
        }
    }

    /// Everything that a port needs before it carries data.
    fn prepare(&mut self, ports: &[PortId]) -> io::Result<Vec<Fault>> {
        let (exchange, settings) = (&mut self.context.exchange, &self.context.brief.settings);
        let subnet = &mut self.subnet;
        self.work
            .unknown_tables
            .retain(|switch| subnet.reaches(switch.port(PortNumber::MANAGEMENT)));
        let mut faults = forwarding::void_idle(exchange, subnet, &self.work.unknown_tables)?;
        faults.extend(read::pkeys(exchange, subnet, ports)?);
        let written = pkeys::write(exchange, subnet, &self.policy, ports)?;
        faults.extend(written.faults);
        self.work.rekeyed_ports += written.changed_ports;
        faults.extend(ports::arm(exchange, subnet, settings, ports)?);
        // Tables name only the lanes that the link has, and arming has just settled those.
        let armed: Vec<_> =
            ports.iter().copied().filter(|&port| subnet[port].done.port_info).collect();
        let (differing, unread) = qos::compare(exchange, subnet, settings, &armed)?;
        faults
            .extend(unread.into_iter().chain(qos::write(exchange, subnet, settings, &differing)?));

        for (port, left_out) in written.overfull {
            let (name, keys) = (self.subnet.topology.port_name(port), text::count(left_out, "key"));
            self.report(port, format!("the P_Key table of {name} is full, and lacks {keys}"));
        }
        Ok(faults)
    }

    fn activate(&mut self, ports: &[PortId]) -> io::Result<Vec<Fault>> {
        let context = &mut *self.context;
        ports::activate(&mut context.exchange, &mut self.subnet, &context.brief.settings, ports)
    }

    fn route(&mut self) -> Result<Vec<Fault>, Failure> {
        if !self.work.routing {
            return Ok(Vec::new());
        }
        let (context, unknown) = (&mut *self.context, &mut self.work.unknown_tables);
        let faults =
            forwarding::read(&mut context.exchange, &mut self.subnet, &mut self.router, unknown)?;
        if !faults.is_empty() {
            return Ok(faults);
        }
        let (started, afresh) = (context.exchange.now(), context.brief.reroute);
        let (router, topology) = (&mut self.router, &self.subnet.topology);
        let update = context.exchange.while_answering(|| {
            if afresh { router.reroute(topology) } else { router.update(topology) }
        });
        let took = context.exchange.now() - started;
        let update = match update {
            Ok(update) => update,
            Err(error) if !self.has_been_up => return Err(Failure::Unable(error.to_string())),
            // The old tables still serve most pairs. The next change brings another try.
            Err(error) => {
                self.work.routing = false;
                self.warn_of_routes(vec![format!("{error}; the old tables stay")]);
                return Ok(Vec::new());
            }
        };
        let faults = forwarding::write(
            &mut context.exchange,
            &mut self.subnet,
            &context.brief.settings,
            &update.waves,
            unknown,
        )?;
        if faults.is_empty() {
            (self.work.routing, context.brief.reroute) = (false, false);
        }
        self.work.moved_routes += update.moved;
        if let Some(choice) = self
            .router
            .choice()
            .filter(|new| self.choice.as_ref().is_none_or(|old| old.engine != new.engine))
        {
            context.status.engine = Some(choice.engine);
            let text = format!(
                "routed by {} in {:.3} s: {}",
                choice.engine,
                took.as_secs_f64(),
                choice.reason
            );
            context.tell(NewsKind::Routing, text);
            self.choice = Some(choice.clone());
        }
        update.notes.into_iter().for_each(|note| context.tell(NewsKind::Problem, note));
        self.warn_of_routes(update.warnings);
        Ok(faults)
    }

    fn warn_of_routes(&mut self, warnings: Vec<String>) {
        let old = mem::replace(&mut self.troubles.warnings, warnings.clone());
        for warning in warnings.into_iter().filter(|warning| !old.contains(warning)) {
            self.context.tell(NewsKind::Problem, warning);
        }
    }

    fn brief_administrator(&mut self) {
        let rekeyed = mem::take(&mut self.work.rekeyed_ports);
        if mem::take(&mut self.work.partitions) {
            for problem in
                self.administrator.apply_partitions(view!(self), &self.context.brief.partitions)
            {
                self.context.tell(NewsKind::Problem, problem);
            }
            if self.has_been_up {
                let partitions = text::count(self.context.brief.partitions.0.len(), "partition");
                let text = format!(
                    "{partitions} in force; {} changed",
                    text::count(rekeyed, "P_Key table")
                );
                self.context.tell(NewsKind::Repartitioned, text);
            }
        }
        // Nobody can have subscribed before the subnet was first up.
        for guid in mem::take(&mut self.work.joined).into_iter().filter(|_| self.has_been_up) {
            self.administrator.port_joined(view!(self), guid);
        }
    }
}

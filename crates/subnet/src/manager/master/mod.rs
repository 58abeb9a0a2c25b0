//! The MASTER state.
//!
//! Traps, timers and orders only note that something is to be done. A pass then looks at what has
//! changed, and configures whatever is not as it should be. One that fails in part is run again.

mod administration;
mod audit;
mod configure;
mod links;
mod rivals;
mod traps;
mod trouble;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Instant;

use railsight_model::ib::{NodeId, PortId, SmState};
use railsight_model::{Guid, Lid, text};
use railsight_routing::{Choice, Options, Router};

use self::audit::Audit;
use self::rivals::Rivals;
use self::trouble::Troubles;
use super::multicast::Multicast;
use super::parking::Parking;
use super::pkeys::Policy;
use super::{Context, Ending, Failure, Mode, NewsKind, Role, Survey, sweep};
use crate::Subnet;
use crate::discovery::{Changes, Step, explore};
use crate::sa::Administrator;

pub(super) struct Master<'c, 'a> {
    context: &'c mut Context<'a>,
    subnet: Subnet,
    policy: Policy,
    router: Router,
    /// As last told.
    choice: Option<Choice>,
    multicast: Multicast,
    administrator: Administrator,
    parking: Parking,
    rivals: Rivals,
    troubles: Troubles,
    work: Work,
    next_sweep: Option<Instant>,
    audit: Audit,
    /// Until the first `SUBNET UP`, the administrator would give wrong answers.
    has_been_up: bool,
}

/// What is left to do, apart from what each port's own `done` says.
#[derive(Default)]
struct Work {
    /// When the change was noticed that has yet to end in `SUBNET UP`.
    since: Option<Instant>,
    sweep: bool,
    /// The last sweep was a discovery.
    is_fresh: bool,
    unread: BTreeMap<PortId, Vec<Step>>,
    unknown_tables: BTreeSet<NodeId>,
    routing: bool,
    /// Multicast groups whose trees must be made anew.
    groups: BTreeSet<Lid>,
    partitions: bool,
    /// Ports whose arrival the administrator has yet to announce.
    joined: Vec<Guid>,
    /// Why the subnet cannot be managed from here.
    fatal: Option<String>,
    moved_routes: usize,
    rekeyed_ports: usize,
}

impl Work {
    fn read(&mut self, port: PortId, step: Step) {
        let steps = self.unread.entry(port).or_default();
        if !steps.contains(&step) {
            steps.push(step);
        }
    }

    fn is_due(&self) -> bool {
        self.since.is_some() || self.sweep || !self.unread.is_empty()
    }
}

impl<'c, 'a> Master<'c, 'a> {
    pub(super) fn new(
        context: &'c mut Context<'a>,
        Survey { subnet, mut changes, started }: Survey,
    ) -> Self {
        let (brief, now) = (&context.brief, context.exchange.now());
        let settings = &brief.settings;
        let mut master = Self {
            policy: Policy::new(&brief.partitions, settings.allow_both_pkeys),
            router: Router::new(Options { engine: settings.engine, roots: settings.roots.clone() }),
            choice: None,
            multicast: Multicast::default(),
            administrator: Administrator::default(),
            parking: Parking::new(settings.hold_down),
            rivals: Rivals::new(now),
            troubles: Troubles::default(),
            work: Work {
                since: Some(started),
                sweep: true,
                is_fresh: true,
                partitions: true,
                ..Work::default()
            },
            next_sweep: None,
            audit: Audit::new(now),
            has_been_up: false,
            subnet,
            context,
        };
        (master.context.has_new_partitions, master.context.must_recheck) = (false, false);
        changes.arrived.insert(master.subnet.local);
        // Discovery has doubted these enough.
        for (port, why) in mem::take(&mut changes.dead_ends) {
            master.give_up_on(port, why);
        }
        master.absorb(changes);
        master
    }

    pub(super) fn serve(mut self) -> Result<Role, Failure> {
        self.context.set_state(SmState::Master);
        let me = self.context.exchange.reception.me;
        let place = self.subnet.topology.port_name(self.subnet.local);
        self.context.tell(
            NewsKind::Role,
            format!("MASTER at {place} (0x{}, priority {})", me.guid(), me.priority()),
        );
        loop {
            if let Some(role) = self.take_calls()? {
                return Ok(role);
            }
            self.note_what_is_due();
            self.audit()?;
            if self.work.is_due() && !self.rivals.is_awaiting_handover() {
                self.look()?;
                if let Some(role) = self.check_own_port() {
                    return Ok(role);
                }
            }
            if let Some(role) = self.face_rivals()? {
                return Ok(role);
            }
            if self.work.unread.is_empty() || self.rivals.is_awaiting_handover() {
                self.context.exchange.catch_up()?;
            }
            let may_write = !self.rivals.is_awaiting_handover();
            if may_write && self.work.since.is_some() && self.configure()? {
                self.announce();
                if self.context.brief.mode == Mode::Once {
                    return Ok(Role::Ended(Ending::Up { problems: self.troubles.count() }));
                }
            }
            self.administer()?;
            let (now, is_busy) = (self.context.exchange.now(), may_write && self.work.is_due());
            if !self.context.idle_until(if is_busy { now } else { now + super::TICK })? {
                return Ok(Role::Ended(Ending::Stopped));
            }
        }
    }

    /// Configures the subnet as it was discovered, and returns it.
    pub(super) fn rehearse(mut self) -> Result<Subnet, Failure> {
        while !self.configure()? {
            self.work.unread.clear();
        }
        Ok(self.subnet)
    }

    fn note_what_is_due(&mut self) {
        let now = self.context.exchange.now();
        self.work.sweep |= self.next_sweep.is_some_and(|due| due <= now);
        for port in self.parking.release_due(now) {
            self.subnet[port].is_parked = false;
            if self.subnet.leads_on(port) {
                self.work.read(port, Step::Port);
            }
        }
        if mem::take(&mut self.context.has_new_partitions) {
            let brief = &self.context.brief;
            self.policy = Policy::new(&brief.partitions, brief.settings.allow_both_pkeys);
            let ports: Vec<_> = self.subnet.ports_in_use().collect();
            for port in ports {
                self.subnet[port].done.pkeys = false;
                self.troubles.resolve(port);
            }
            self.work.partitions = true;
            self.note_change(now);
        }
    }

    fn note_change(&mut self, noticed: Instant) {
        self.work.since.get_or_insert(noticed);
        self.context.status.is_up = false;
    }

    /// Finds out what has changed.
    fn look(&mut self) -> Result<(), Failure> {
        let exchange = &mut self.context.exchange;
        let (noticed, mut changes) = (exchange.now(), Changes::default());
        if mem::take(&mut self.work.sweep) {
            sweep::light(
                exchange,
                &mut self.subnet,
                &mut changes,
                mem::take(&mut self.work.is_fresh),
            )?;
            self.context.status.light_sweeps_total += 1;
            self.next_sweep = self
                .context
                .brief
                .settings
                .sweep_interval
                .and_then(|every| exchange.now().checked_add(every));
        }
        let unread = mem::take(&mut self.work.unread).into_iter();
        let steps =
            unread.flat_map(|(port, steps)| steps.into_iter().map(move |step| (port, step)));
        explore(exchange, &mut self.subnet, &mut changes, steps.collect())?;
        if self.absorb(changes) {
            self.note_change(noticed);
        }
        if self.work.since.is_none() && !self.work.is_due() {
            self.troubles.forget_strikes();
        }
        self.rivals.may_have_grown = true;
        self.count();
        Ok(())
    }

    fn check_own_port(&mut self) -> Option<Role> {
        let ours = &self.subnet[self.subnet.local];
        let our_lid = self.subnet.topology[self.subnet.local].lids.map(|lids| lids.base());
        let why = if self.subnet.is_cut_off() {
            "nothing can be reached from the local port"
        } else if ours.done.port_info && Some(ours.info.master_lid()) != our_lid {
            self.context.has_crossed_a_master = true;
            "another manager has set up the local port"
        } else {
            return None;
        };
        self.context.tell(NewsKind::Role, format!("DISCOVERING: {why}"));
        Some(Role::Discovering(None))
    }

    fn count(&mut self) {
        self.context.count(&self.subnet);
        let status = &mut self.context.status;
        (status.held_links, status.problems) = (self.parking.held().count(), self.troubles.count());
    }

    fn announce(&mut self) {
        let Work { since, moved_routes, .. } = self.work;
        let took = since.map(|since| self.context.exchange.now() - since).unwrap_or_default();
        (self.work.since, self.work.moved_routes, self.has_been_up) = (None, 0, true);
        self.troubles.forget_strikes();
        for port in self.parking.forgive_trouble(|port| self.subnet.topology[port].peer().is_some())
        {
            self.troubles.resolve(port);
        }
        self.count();
        let status = &mut self.context.status;
        (status.is_up, status.last_configuration) = (true, Some(took));
        status.configurations_total += 1;
        status.routes_moved_total += moved_routes as u64;
        let counts = [
            (moved_routes, "moved route"),
            (status.held_links, "held link"),
            (status.problems, "problem"),
        ];
        let notes = counts.iter().filter(|(count, _)| *count > 0);
        let notes: String =
            notes.map(|&(count, noun)| format!("; {}", text::count(count, noun))).collect();
        let text =
            format!("SUBNET UP in {:.3} s: {}{notes}", took.as_secs_f64(), self.context.census());
        self.context.tell(NewsKind::SubnetUp, text);
    }
}

//! The master and the other managers: handing over, and two masters after a partition heals.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{io, mem};

use railsight_model::Guid;
use railsight_model::ib::{Key, PortId, SmState};
use railsight_wire::mad::{SmControl, SmInfo};

use super::Master;
use crate::manager::peers::{self, Answer};
use crate::manager::{Context, Failure, Mode, NewsKind, Role};

const POLL: Duration = Duration::from_secs(1);
/// A manager that has not answered for this long is forgotten.
const ABSENCE: Duration = Duration::from_secs(4);
/// One that has refused a handover, or to make one, is left alone for this long.
const SULK: Duration = Duration::from_secs(60);

pub(super) struct Rivals {
    known: BTreeMap<Guid, (SmInfo, Instant)>,
    /// The managers' ports that have been asked in earnest since they appeared.
    asked: Vec<Guid>,
    ignored_until: BTreeMap<Guid, Instant>,
    /// Since when we have waited for a second master to hand over.
    awaited: Option<Instant>,
    /// A second master, if we have no priority and so no claim against it.
    owner: Option<SmInfo>,
    has_met_a_master: bool,
    last_poll: Instant,
    /// Some port may have begun to run a manager.
    pub may_have_grown: bool,
}

impl Rivals {
    pub(super) fn new(now: Instant) -> Self {
        let (known, ignored_until) = Default::default();
        Self {
            known,
            asked: Vec::new(),
            ignored_until,
            awaited: None,
            owner: None,
            has_met_a_master: false,
            last_poll: now,
            may_have_grown: true,
        }
    }

    /// All managers, ours first.
    pub(super) fn with(&self, me: &SmInfo) -> Vec<SmInfo> {
        [*me].into_iter().chain(self.known.values().map(|&(manager, _)| manager)).collect()
    }

    /// Nothing is written meanwhile: two masters would undo each other's work.
    pub(super) fn is_awaiting_handover(&self) -> bool {
        self.awaited.is_some()
    }

    /// The highest of those in `state` that have shown our SM_Key.
    fn highest(&self, state: SmState, key: Key) -> Option<SmInfo> {
        let managers = self.known.values().map(|&(manager, _)| manager);
        let fit = managers.filter(|manager| manager.state() == state && manager.sm_key() == key);
        fit.filter(|manager| !self.ignored_until.contains_key(&manager.guid()))
            .max_by_key(peers::rank)
    }
}

impl Master<'_, '_> {
    pub(super) fn hear(&mut self, manager: SmInfo) {
        let is_here = |port| port != self.subnet.local && self.subnet.reaches(port);
        if !self.subnet.port_with_guid(manager.guid()).is_some_and(is_here) {
            return;
        }
        let (me, now) = (self.context.exchange.reception.me, self.context.exchange.now());
        let is_master = manager.state() == SmState::Master && manager.sm_key() == me.sm_key();
        self.rivals.has_met_a_master |=
            is_master && !self.rivals.ignored_until.contains_key(&manager.guid());
        if is_master && !self.context.exchange.reception.was_asked_to_serve {
            self.rivals.owner = Some(manager);
        }
        let before = self
            .rivals
            .known
            .insert(manager.guid(), (manager, now))
            .map(|(before, _)| before.state());
        // A manager is not active while it starts.
        let is_starting = manager.state() == SmState::NotActive && before.is_none();
        if before != Some(manager.state())
            && manager.state() != SmState::Discovering
            && !is_starting
        {
            let (who, state) = (
                peers::describe(&self.subnet, &manager),
                manager.state().as_str().replace('_', " "),
            );
            if manager.sm_key() == me.sm_key() {
                self.context.tell(NewsKind::Role, format!("{who} is {state}"));
            } else {
                self.context.complain(format!(
                    "{who} is {state}, but does not have our SM_Key and is ignored"
                ));
            }
        }
    }

    /// Returns our next role, if we are to be master no longer.
    pub(super) fn face_rivals(&mut self) -> Result<Option<Role>, Failure> {
        self.ask_rivals()?;
        // A master that has just become a standby has told us so first.
        if let Some(role) = self.take_calls()? {
            return Ok(Some(role));
        }
        let (me, now) = (self.context.exchange.reception.me, self.context.exchange.now());
        if let Some(other) = self.rivals.owner {
            self.context.set_state(SmState::NotActive);
            self.hand_over(&other)?;
            return Ok(Some(self.follow(other)));
        }
        match (self.rivals.highest(SmState::Master, me.sm_key()), self.rivals.awaited) {
            (Some(other), None) if peers::outranks(&other, &me) => match self.hand_over(&other)? {
                // It has no priority, and is about to give way.
                Answer::Refused => self.await_handover(&other),
                Answer::Agreed | Answer::None => Ok(Some(self.follow(other))),
            },
            (Some(other), None) => self.await_handover(&other),
            (Some(other), Some(since))
                if now >= since + self.context.brief.settings.master_patience =>
            {
                let who = peers::describe(&self.subnet, &other);
                self.context.complain(format!(
                    "two masters: {who} does not hand over, and should be stopped"
                ));
                self.rivals.ignored_until.insert(other.guid(), now + SULK);
                (self.rivals.awaited, self.rivals.has_met_a_master) = (None, false);
                Ok(None)
            }
            (Some(_), Some(_)) => Ok(None),
            // It has gone without a word, and left its part of the subnet to us.
            (None, _) if self.rivals.has_met_a_master => Ok(Some(Role::Master(None))),
            (None, _) => self.hand_over_to_standby(&me),
        }
    }

    fn await_handover(&mut self, other: &SmInfo) -> Result<Option<Role>, Failure> {
        let who = peers::describe(&self.subnet, other);
        self.context.tell(NewsKind::Role, format!("two masters: waiting for {who} to hand over"));
        self.rivals.awaited = Some(self.context.exchange.now());
        peers::nudge(&mut self.context.exchange, &self.subnet, other.guid())?;
        Ok(None)
    }

    fn hand_over(&mut self, heir: &SmInfo) -> io::Result<Answer> {
        peers::order(&mut self.context.exchange, &mut self.subnet, heir.guid(), SmControl::HANDOVER)
    }

    fn hand_over_to_standby(&mut self, me: &SmInfo) -> Result<Option<Role>, Failure> {
        let heirs = [SmState::Standby, SmState::Discovering]
            .map(|state| self.rivals.highest(state, me.sm_key()));
        let heir = heirs.into_iter().flatten().max_by_key(peers::rank);
        let is_due =
            |heir: &SmInfo| peers::outranks(heir, me) && self.context.brief.mode == Mode::Watch;
        let Some(heir) = heir.filter(is_due) else { return Ok(None) };
        if self.hand_over(&heir)? == Answer::Agreed {
            return Ok(Some(self.follow(heir)));
        }
        self.rivals.known.remove(&heir.guid());
        if heir.state() == SmState::Discovering {
            return Ok(None);
        }
        self.rivals.ignored_until.insert(heir.guid(), self.context.exchange.now() + SULK);
        self.context.complain(format!(
            "{} did not accept the handover",
            peers::describe(&self.subnet, &heir)
        ));
        Ok(None)
    }

    fn follow(&mut self, master: SmInfo) -> Role {
        let who = peers::describe(&self.subnet, &master);
        self.context.tell(NewsKind::Role, format!("handed over to {who}"));
        if self.context.exchange.reception.was_asked_to_serve {
            Role::Standby(Box::new(self.subnet.clone()), master)
        } else {
            Role::GivingWay(Context::why_not_active(&who))
        }
    }

    /// A manager that has just appeared is waited for, since it may be a master. The rest are polled.
    fn ask_rivals(&mut self) -> Result<(), Failure> {
        let now = self.context.exchange.now();
        let is_poll_due = now >= self.rivals.last_poll + POLL;
        if !mem::take(&mut self.rivals.may_have_grown) && !is_poll_due {
            return Ok(());
        }
        let guid = |port: PortId| self.subnet.topology[port].guid.unwrap_or(Guid(0));
        let ports = peers::ports(&self.subnet);
        let present: Vec<_> = ports.iter().map(|&port| guid(port)).collect();
        let (old, new): (Vec<_>, Vec<_>) =
            ports.iter().partition(|&&port| self.rivals.asked.contains(&guid(port)));
        self.rivals.asked = present;
        for manager in peers::ask(&mut self.context.exchange, &mut self.subnet, &new)? {
            self.hear(manager);
        }
        if is_poll_due {
            old.into_iter()
                .try_for_each(|port| peers::poll(&mut self.context.exchange, &self.subnet, port))?;
            // Answers may be waiting unread if we were busy, so a long gap proves nothing.
            let was_attentive = now < self.rivals.last_poll + 2 * POLL;
            self.rivals.last_poll = now;
            let gone = self
                .rivals
                .known
                .extract_if(.., |_, (_, heard)| was_attentive && now >= *heard + ABSENCE);
            for (_, (manager, _)) in gone.collect::<Vec<_>>() {
                self.context.tell(
                    NewsKind::Role,
                    format!("{} is gone", peers::describe(&self.subnet, &manager)),
                );
            }
            self.rivals.ignored_until.retain(|_, until| now < *until);
        }
        let standbys =
            self.rivals.known.values().filter(|(manager, _)| manager.state() == SmState::Standby);
        self.context.status.standby_managers = standbys.count();
        Ok(())
    }
}

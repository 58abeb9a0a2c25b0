//! The STANDBY and NOT-ACTIVE states.
//!
//! A master that has ended shows it at once, since the kernel clears IsSM on its port. One that is
//! silent while IsSM stays may only be busy, and gets much longer.

use std::time::Duration;

use railsight_model::ib::SmState;
use railsight_wire::mad::{SmControl, SmInfo};

use super::{Context, Ending, Failure, Mode, NewsKind, Role, lids, peers};
use crate::Subnet;
use crate::discovery::discover;
use crate::reception::Call;

const POLL: Duration = Duration::from_millis(200);
/// After this long without an answer, the master's port is asked whether it still runs.
const DOUBT: Duration = Duration::from_millis(300);
/// A manager that has just been handed the subnet may take this long to call itself master.
const GRACE: Duration = Duration::from_secs(2);
const NUDGE: Duration = Duration::from_secs(3);
/// The subnet is read this often, to keep the LIDs of ports that will be away when we take over.
const STUDY: Duration = Duration::from_secs(600);
/// Or after this long, if the master had yet to give them all out.
const FIRST_STUDY: Duration = Duration::from_secs(20);
/// How long `--once` waits for a handover. OpenSM finishes its sweep first.
const HANDOVER: Duration = Duration::from_secs(60);

impl Context<'_> {
    pub(super) fn stand_by(
        &mut self,
        subnet: &mut Subnet,
        mut master: SmInfo,
    ) -> Result<Role, Failure> {
        let who = peers::describe(subnet, &master);
        let outranks_it = peers::outranks(&self.exchange.reception.me, &master);
        if self.brief.mode == Mode::Once && !outranks_it {
            return Ok(Role::Ended(Ending::LeftToAnother(format!(
                "{who} is master, and outranks this one"
            ))));
        }
        let Some(port) = subnet.port_with_guid(master.guid()) else {
            return Ok(Role::Discovering(None));
        };
        self.set_state(SmState::Standby);
        let plan = if outranks_it { ", and is asked to hand over" } else { "" };
        self.tell(NewsKind::Role, format!("STANDBY: {who} is master{plan}"));
        let started = self.exchange.now();
        let (mut heard, mut next_poll, mut next_nudge) = (started, started, started);
        self.learn_lids(subnet);
        let is_complete = subnet.end_ports().all(|port| subnet.is_running(port));
        let mut next_study = started + if is_complete { STUDY } else { FIRST_STUDY };
        loop {
            while let Some(call) = self.exchange.reception.calls.pop_front() {
                match call {
                    Call::Control(SmControl::HANDOVER, sender) => {
                        return self.accept_handover(subnet, &sender);
                    }
                    Call::Control(SmControl::DISABLE, _) => {
                        return Ok(Role::NotActive("told so by SMInfo".into()));
                    }
                    Call::Control(SmControl::DISCOVER, _) => return Ok(Role::Discovering(None)),
                    Call::Heard(news) if news.guid() == master.guid() => match news.state() {
                        SmState::Master if news.activity() != master.activity() => {
                            (master, heard) = (news, self.exchange.now());
                        }
                        SmState::Master => {}
                        SmState::Discovering
                            if self.exchange.now()
                                < started + self.brief.settings.master_patience =>
                        {
                            heard = self.exchange.now();
                        }
                        _ if self.exchange.now() < started + GRACE => heard = self.exchange.now(),
                        _ => return Ok(self.lose_master(&format!("{who} is master no more"), None)),
                    },
                    Call::Impostor(guid) => self.report_impostor(guid),
                    _ => {}
                }
            }
            let now = self.exchange.now();
            if now >= next_poll {
                next_poll = now + POLL;
                let silence = now - heard;
                if silence >= DOUBT
                    && peers::still_running(&mut self.exchange, subnet, &[port])?.is_empty()
                {
                    return Ok(
                        self.lose_master(&format!("{who} has ended, or is out of reach"), None)
                    );
                }
                if silence >= self.brief.settings.master_patience.max(DOUBT) {
                    let how = format!("{who} has been silent for {} s", silence.as_secs());
                    return Ok(self.lose_master(&how, Some(master)));
                }
                peers::poll(&mut self.exchange, subnet, port)?;
            }
            if peers::outranks(&self.exchange.reception.me, &master) && now >= next_nudge {
                next_nudge = now + NUDGE;
                peers::nudge(&mut self.exchange, subnet, master.guid())?;
            }
            if now >= next_study && now < heard + DOUBT {
                if let Some((found, _)) = discover(&mut self.exchange)? {
                    self.learn_lids(&found);
                }
                (heard, next_study) = (self.exchange.now(), now + STUDY);
            }
            if self.brief.mode == Mode::Once && now >= started + HANDOVER {
                let why = format!(
                    "{who} is master, and did not hand over: check that both have the same sm_key"
                );
                return Ok(Role::Ended(Ending::LeftToAnother(why)));
            }
            if !self.idle_until(next_poll)? {
                return Ok(Role::Ended(Ending::Stopped));
            }
        }
    }

    fn learn_lids(&mut self, subnet: &Subnet) {
        if lids::learn(subnet, &mut self.brief.lids) {
            self.keep_lids();
        }
    }

    fn lose_master(&mut self, how: &str, given_up: Option<SmInfo>) -> Role {
        self.tell(NewsKind::Role, format!("DISCOVERING: {how}"));
        Role::Discovering(given_up.map(|master| master.guid()))
    }

    pub(super) fn accept_handover(
        &mut self,
        subnet: &mut Subnet,
        from: &SmInfo,
    ) -> Result<Role, Failure> {
        peers::order(&mut self.exchange, subnet, from.guid(), SmControl::ACKNOWLEDGE)?;
        self.tell(NewsKind::Role, format!("{} has handed over", peers::describe(subnet, from)));
        Ok(Role::Master(None))
    }

    /// Stays out of it until told otherwise, or for `limit`.
    pub(super) fn rest(&mut self, why: &str, limit: Option<Duration>) -> Result<Role, Failure> {
        if self.brief.mode == Mode::Once {
            return Ok(Role::Ended(Ending::LeftToAnother(why.into())));
        }
        self.set_state(SmState::NotActive);
        self.tell(NewsKind::Role, format!("NOT ACTIVE: {why}"));
        let end = limit.map(|limit| self.exchange.now() + limit);
        while self.exchange.reception.me.state() == SmState::NotActive
            && end.is_none_or(|end| self.exchange.now() < end)
        {
            if !self.pause(POLL)? {
                return Ok(Role::Ended(Ending::Stopped));
            }
        }
        Ok(Role::Discovering(None))
    }
}

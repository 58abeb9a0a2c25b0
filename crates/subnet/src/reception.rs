//! MADs that we did not ask for. Those that cannot wait are answered here, whatever else is going on.

use std::collections::VecDeque;

use railsight_model::Guid;
use railsight_model::ib::{Key, SmSettings, SmState};
use railsight_wire::mad::{Address, AttributeId, Capabilities, Class, Mad, Method, Notice};
use railsight_wire::mad::{SmControl, SmInfo, Status, TrapNumber};

/// Beyond these, the newest are dropped. Their senders repeat them.
const MAX_CALLS: usize = 4_096;
const MAX_QUERIES: usize = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Trap(Notice),
    /// Another manager has told us about itself.
    Heard(SmInfo),
    /// Another manager has given us an order. If it was in order, our state has changed already.
    Control(SmControl, SmInfo),
    /// Somebody without the keys gave us an order.
    Impostor(Guid),
}

pub(crate) struct Reception {
    pub me: SmInfo,
    /// Only then does it stand by for a master, or accept a handover.
    pub was_asked_to_serve: bool,
    m_key: Key,
    hides_from_strangers: bool,
    /// A manager may have started or joined, and we have yet to learn whether it outranks us. Its
    /// question is put off until then, so that it finds the subnet handed over and need not ask by
    /// trap: under ibsim, OpenSM never recovers from sending one. Only one question waits, and not
    /// its repeat.
    expects_newcomer: bool,
    put_off: Option<(Address, Mad)>,
    pub calls: VecDeque<Call>,
    /// For the administrator.
    pub queries: VecDeque<(Address, Mad)>,
    pub traps: u64,
    pub dropped_queries: u64,
}

impl Reception {
    pub(crate) fn new(settings: &SmSettings) -> Self {
        let mut me = SmInfo::default();
        me.set_sm_key(settings.sm_key).set_priority(settings.priority.unwrap_or_default());
        me.set_state(SmState::NotActive);
        Self {
            me,
            was_asked_to_serve: settings.priority.is_some(),
            m_key: settings.m_key,
            hides_from_strangers: settings.m_key_protection_level >= 2,
            expects_newcomer: false,
            put_off: None,
            calls: VecDeque::new(),
            queries: VecDeque::new(),
            traps: 0,
            dropped_queries: 0,
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.calls.is_empty() && self.queries.is_empty()
    }

    /// Returns the response, if one is due at once.
    pub(crate) fn receive(&mut self, from: Address, mad: Mad) -> Option<Mad> {
        if mad.class() == Class::ADMINISTRATION {
            match self.me.state() {
                SmState::Master if self.queries.len() >= MAX_QUERIES => self.dropped_queries += 1,
                SmState::Master => self.queries.push_back((from, mad)),
                _ => {}
            }
            return None;
        }
        if !mad.class().is_subnet_management() {
            return None;
        }
        match (mad.attribute_id(), mad.method()) {
            (AttributeId::NOTICE, Method::TRAP) => {
                self.traps += 1;
                let notice = Notice(mad.attribute());
                let has_started = notice.number() == TrapNumber::LOCAL_CHANGE
                    && notice.capabilities().has(Capabilities::IS_SM);
                let may_have_joined = notice.number() == TrapNumber::LINK_STATE_CHANGED;
                self.expects_newcomer |=
                    self.me.state() == SmState::Master && (has_started || may_have_joined);
                self.note(Call::Trap(notice)).then(|| {
                    let mut repress = mad.response(Status::OK);
                    repress.set_m_key(self.m_key);
                    repress
                })
            }
            (AttributeId::SM_INFO, Method::GET_RESPONSE) if mad.status() == Status::OK => {
                self.note(Call::Heard(SmInfo(mad.attribute())));
                None
            }
            (AttributeId::SM_INFO, Method::GET)
                if self.expects_newcomer
                    && self.put_off.is_none()
                    && SmInfo(mad.attribute()).guid() == Guid(0) =>
            {
                self.put_off = Some((from, mad));
                None
            }
            (AttributeId::SM_INFO, Method::GET | Method::SET) => self.answer_sm_info(&mad),
            _ => None,
        }
    }

    /// Ends the wait for a newcomer, unless a trap is still to be read. Returns the answer that is owed.
    pub(crate) fn catch_up(&mut self) -> Option<(Address, Mad)> {
        let is_trap = |call: &Call| matches!(call, Call::Trap(_));
        self.expects_newcomer &=
            self.me.state() == SmState::Master && self.calls.iter().any(is_trap);
        let (from, question) = self.put_off.take_if(|_| !self.expects_newcomer)?;
        Some((from, self.answer_sm_info(&question)?))
    }

    fn note(&mut self, call: Call) -> bool {
        let has_room = self.calls.len() < MAX_CALLS || matches!(call, Call::Control(..));
        if has_room && self.calls.back() != Some(&call) {
            self.calls.push_back(call);
        }
        has_room
    }

    fn answer_sm_info(&mut self, request: &Mad) -> Option<Mad> {
        let sender = SmInfo(request.attribute());
        let has_m_key = self.m_key == Key::NONE || request.m_key() == self.m_key;
        let has_sm_key = sender.sm_key() == self.me.sm_key();
        let status = match request.method() {
            Method::GET if !has_m_key && self.hides_from_strangers => return None,
            Method::GET => {
                if has_m_key && has_sm_key {
                    self.note(Call::Heard(sender));
                }
                Status::OK
            }
            _ if has_m_key && has_sm_key => self.obey(SmControl(request.modifier()), sender),
            _ => {
                self.note(Call::Impostor(sender.guid()));
                has_m_key.then_some(Status::INVALID_VALUE)?
            }
        };
        let mut me = self.introduce();
        // OpenSM asks without showing its own key, and ignores a manager that does not show the same.
        if !has_m_key || !has_sm_key && sender.sm_key() != Key::NONE {
            me.set_sm_key(Key::NONE);
        }
        let mut response = request.response(status);
        response.set_attribute(&me.0);
        Some(response)
    }

    /// The transitions of IBA 14.4.1 that another manager can ask for. Like OpenSM, we also hand
    /// over and accept a handover during discovery.
    fn obey(&mut self, control: SmControl, sender: SmInfo) -> Status {
        let next = match (control, self.me.state()) {
            (SmControl::HANDOVER, state)
                if state != SmState::NotActive && self.was_asked_to_serve =>
            {
                SmState::Master
            }
            (SmControl::ACKNOWLEDGE, _) => return Status::OK,
            (SmControl::DISABLE, SmState::Standby) => SmState::NotActive,
            (SmControl::DISCOVER, SmState::Standby) => SmState::Discovering,
            (SmControl::STANDBY, SmState::NotActive) => {
                self.was_asked_to_serve = true;
                SmState::Discovering
            }
            _ => {
                self.note(Call::Heard(sender));
                return Status::INVALID_VALUE;
            }
        };
        self.me.set_state(next);
        self.note(Call::Control(control, sender));
        Status::OK
    }

    /// Our SMInfo, which shows more activity each time.
    pub(crate) fn introduce(&mut self) -> SmInfo {
        *self.me.set_activity(self.me.activity().wrapping_add(1))
    }
}

//! How an agent guards its M_Key (IBA 14.2.4).

use std::time::Duration;

use railsight_model::ib::{Key, PortId};
use railsight_wire::mad::{Address, Field, Mad, Method, Notice, TrapNumber};

use super::world::{Event, World};

const SECURITY: u8 = 2;

/// What an SMP's M_Key entitles it to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Full,
    /// It may read all but the key.
    KeyHidden,
    Denied,
}

impl World {
    pub(super) fn check_key(&mut self, port: PortId, from: Address, smp: &Mad) -> Access {
        let registers = &mut self.hardware.devices[port];
        let info = registers.info;
        if info.m_key() == Key::NONE || info.m_key() == smp.m_key() {
            registers.lease_end = None;
            return Access::Full;
        }
        match (smp.method(), info.m_key_protection()) {
            (Method::GET, 0) => return Access::Full,
            (Method::GET, 1) => return Access::KeyHidden,
            _ => {}
        }
        registers.info.set_m_key_violations(info.m_key_violations().saturating_add(1));
        let lease = Duration::from_secs(info.m_key_lease_period().into());
        if registers.lease_end.is_none() && !lease.is_zero() {
            registers.lease_end = Some(self.now + lease);
            self.schedule(lease, Event::EndLease(port));
        }
        let mut notice = *Notice::default().set_lid(from.lid);
        smp.method().write(&mut notice.0, 128, 8);
        smp.attribute_id().write(&mut notice.0, 144, 16);
        smp.modifier().write(&mut notice.0, 160, 32);
        smp.m_key().write(&mut notice.0, 192, 64);
        // A repress with the wrong key would otherwise be answered by a trap at once, without end.
        if smp.method() != Method::TRAP_REPRESS {
            self.raise(port, TrapNumber::BAD_M_KEY, SECURITY, notice);
        }
        Access::Denied
    }

    /// The key's owner is taken for dead, so anybody may read the key.
    pub(super) fn end_lease(&mut self, port: PortId) {
        let registers = &mut self.hardware.devices[port];
        if registers.lease_end.take_if(|end| *end == self.now).is_some() {
            registers.info.set_m_key_protection(0);
        }
    }
}

//! What devices and other managers tell the master unasked.

use railsight_wire::mad::{Notice, SmControl, TrapNumber};

use super::Master;
use super::administration::view;
use crate::discovery::Step;
use crate::manager::{Failure, Role};
use crate::reception::Call;

impl Master<'_, '_> {
    pub(super) fn take_calls(&mut self) -> Result<Option<Role>, Failure> {
        while let Some(call) = self.context.exchange.reception.calls.pop_front() {
            match call {
                Call::Trap(notice) => self.take_trap(&notice),
                Call::Heard(manager) => self.hear(manager),
                // The other master has been writing, so all that we know is in doubt.
                Call::Control(SmControl::HANDOVER, sender) => {
                    return self.context.accept_handover(&mut self.subnet, &sender).map(Some);
                }
                Call::Control(..) => {}
                Call::Impostor(guid) => self.context.report_impostor(guid),
            }
        }
        Ok(None)
    }

    fn take_trap(&mut self, notice: &Notice) {
        if self.has_been_up {
            self.administrator.forward(view!(self), notice);
        }
        let Some(issuer) =
            self.subnet.port_with_lid(notice.issuer()).filter(|_| notice.is_generic())
        else {
            // Its LID may be from before it left, or from another master.
            self.work.sweep |= notice.is_generic();
            return;
        };
        let topology = &self.subnet.topology;
        let (node, place) =
            (topology[issuer.node].name(), topology.port_name(issuer.node.port(notice.port())));
        let complaint = match notice.number() {
            TrapNumber::LINK_STATE_CHANGED => return self.work.sweep = true,
            TrapNumber::LOCAL_CHANGE | TrapNumber::SYSTEM_GUID_CHANGED => {
                self.work.read(issuer, Step::Port);
                return self.work.read(issuer, Step::Description);
            }
            TrapNumber::LINK_INTEGRITY => {
                format!("{place} has too many physical errors: check its cable")
            }
            TrapNumber::BUFFER_OVERRUN => format!("{place} keeps overrunning its buffers"),
            TrapNumber::FLOW_CONTROL_WATCHDOG => format!("{place} gets no flow control updates"),
            TrapNumber::BAD_M_KEY => {
                // Its lease has begun to run out, and an SMP with the right key stops that.
                self.work.read(issuer, Step::Port);
                format!("{node} was sent an SMP with the wrong M_Key")
            }
            TrapNumber::BAD_PKEY | TrapNumber::BAD_PKEY_AT_SWITCH => {
                format!("{node} dropped a packet for its P_Key")
            }
            TrapNumber::BAD_Q_KEY => format!("{node} dropped a packet for its Q_Key"),
            _ => return,
        };
        self.context.complain(complaint);
    }
}

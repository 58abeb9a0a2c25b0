//! What an agent tells its manager unasked (IBA 14.3).

use std::time::Duration;

use railsight_model::ib::{NodeId, PortId, PortNumber};
use railsight_wire::mad::{Address, AttributeId, Class, Field, Mad, Method, Notice};
use railsight_wire::mad::{TransactionId, TrapNumber};

use super::world::{Event, World};

const URGENT: u8 = 1;
const INFORMATIONAL: u8 = 4;
const REACTION_TIME: Duration = Duration::from_micros(100);

impl World {
    pub(super) fn report_link_change(&mut self, node: NodeId) {
        if self.hardware.is_switch(node) {
            let port = node.port(PortNumber::MANAGEMENT);
            let notice = *Notice::default().set_switch(self.hardware.port_info(port).lid());
            self.raise(port, TrapNumber::LINK_STATE_CHANGED, URGENT, notice);
        }
    }

    pub(super) fn report_local_change(&mut self, port: PortId, is_description: bool) {
        let info = self.hardware.port_info(port);
        let mut notice = *Notice::default().set_lid(info.lid());
        info.capabilities().write(&mut notice.0, 128, 32);
        // OtherLocalChanges, and the flag that says which.
        is_description.write(&mut notice.0, 127, 1);
        is_description.write(&mut notice.0, 175, 1);
        self.raise(port, TrapNumber::LOCAL_CHANGE, INFORMATIONAL, notice);
    }

    /// It takes the place of an earlier trap with its number.
    pub(super) fn raise(
        &mut self,
        port: PortId,
        number: TrapNumber,
        severity: u8,
        mut notice: Notice,
    ) {
        let info = self.hardware.port_info(port);
        if self.faults.suppress_traps || !info.master_lid().is_unicast() {
            return;
        }
        notice.set_generic(true).set_severity(severity).set_number(number).set_issuer(info.lid());
        notice.set_producer(self.hardware.node_info(port).node_type().into());
        let transaction = TransactionId(self.serial() as u32);
        let mut trap = Mad::new(Class::LID_ROUTED, Method::TRAP, AttributeId::NOTICE);
        trap.set_transaction(transaction).set_attribute(&notice.0);
        self.hardware.devices[port].traps.insert(number, trap);
        self.schedule(REACTION_TIME, Event::Trap(port, number, transaction));
    }

    pub(super) fn send_trap(&mut self, port: PortId, number: TrapNumber, id: TransactionId) {
        let registers = &self.hardware.devices[port];
        let Some(trap) = registers.traps.get(&number).filter(|trap| trap.transaction() == id)
        else {
            return;
        };
        let info = registers.info;
        if !self.faults.suppress_traps && !self.hardware.devices[port.node].is_deaf {
            let master =
                Address { service_level: info.master_sl(), ..Address::smp(info.master_lid()) };
            self.transmit(port, master, trap.clone());
        }
        // SubnetTimeOut limits the rate, here to between 15 a second and one in 4 seconds.
        let interval = Duration::from_nanos(4096 << info.subnet_timeout().0.clamp(14, 20));
        self.schedule(interval, Event::Trap(port, number, id));
    }

    pub(super) fn repress(&mut self, port: PortId, repress: &Mad) {
        let id = |mad: &Mad| (mad.agent(), mad.transaction());
        self.hardware.devices[port].traps.retain(|_, trap| id(trap) != id(repress));
    }
}

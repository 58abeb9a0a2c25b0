//! Three switches in a ring, with a host on each, driven by hand.

mod agents;
mod datagrams;
mod processes;

use std::time::Duration;

use railsight_model::Lid;
use railsight_model::ib::{Key, NodeId, PortId, PortNumber, Table};
use railsight_wire::mad::*;

use super::*;
use crate::shapes;

const SECOND: Duration = Duration::from_secs(1);
const HOSTS: [PortId; 3] = [port(0, 1), port(1, 1), port(2, 1)];
const SWITCHES: [NodeId; 3] = [NodeId(3), NodeId(4), NodeId(5)];
/// From the first host to each node, whose LID is its id plus one. A switch has its host on port 1,
/// the next switch on port 3, and the one before on port 4.
const ROUTES: [&[u8]; 6] = [&[], &[1, 3, 1], &[1, 4, 1], &[1], &[1, 3], &[1, 4]];

const fn port(node: u32, number: u8) -> PortId {
    PortId { node: NodeId(node), number: PortNumber(number) }
}

struct Bench {
    fabric: Fabric,
    /// On the first host.
    port: SimulatedPort,
    m_key: Key,
    sent: u32,
}

impl Bench {
    fn cold() -> Self {
        let fabric = Fabric::new(&shapes::ring(3, 1), 1);
        Self { port: fabric.attach(HOSTS[0]), fabric, m_key: Key::NONE, sent: 0 }
    }

    /// With LIDs, shortest routes and Active links, and the first host as the master.
    fn running() -> Self {
        let mut bench = Self::cold();
        bench.port.claim_for_manager().unwrap();
        for node in 0..6 {
            let lid = Lid(node as u16 + 1);
            bench.change(port(node, 0), |info| info.set_lid(lid).set_master_lid(Lid(1))).unwrap();
        }
        for (index, switch) in SWITCHES.into_iter().enumerate() {
            let mut block = Table::EMPTY_BLOCK;
            for (step, exit) in [1, 3, 4].into_iter().enumerate() {
                block[1 + (index + step) % 3] = exit;
                block[4 + (index + step) % 3] = if step == 0 { 0 } else { exit };
            }
            bench.set(switch, AttributeId::LINEAR_FORWARDING, 0, block).unwrap();
            let info = *SwitchInfo::default().set_linear_top(Lid(6)).set_port_state_changed(true);
            bench.set(switch, AttributeId::SWITCH_INFO, 0, info.0).unwrap();
        }
        for state in [PortState::ARMED, PortState::ACTIVE] {
            for end in shapes::ring(3, 1).links().flat_map(<[PortId; 2]>::from) {
                bench.change(end, |info| info.set_state(state)).unwrap();
            }
        }
        bench
    }

    fn send(&mut self, to: Address, mut mad: Mad) {
        self.sent += 1;
        mad.set_transaction(TransactionId(self.sent));
        if mad.class().is_subnet_management() {
            mad.set_m_key(self.m_key);
        }
        self.port.request(to, &mad, SECOND / 10).unwrap();
    }

    /// Passes over traps.
    fn ask(&mut self, to: Address, mad: Mad) -> Option<Mad> {
        self.send(to, mad);
        loop {
            match next(&mut self.port, SECOND).unwrap() {
                Arrival::Mad(_, mad) if mad.method() == Method::TRAP => {}
                Arrival::Mad(_, mad) => return Some(mad),
                Arrival::Unanswered(_) => return None,
            }
        }
    }

    /// `Err(None)` if there is no response.
    fn smp(&mut self, smp: Mad) -> Result<Attribute, Option<Status>> {
        let response = self.ask(Address::DIRECTED, smp).ok_or(None)?;
        if response.status() == Status::OK {
            Ok(response.attribute())
        } else {
            Err(Some(response.status()))
        }
    }

    fn get(
        &mut self,
        node: NodeId,
        id: AttributeId,
        modifier: u32,
    ) -> Result<Attribute, Option<Status>> {
        self.smp(get(ROUTES[node.index()], id).set_modifier(modifier).clone())
    }

    fn set(
        &mut self,
        node: NodeId,
        id: AttributeId,
        modifier: u32,
        value: Attribute,
    ) -> Result<Attribute, Option<Status>> {
        let mut smp = get(ROUTES[node.index()], id);
        smp.set_method(Method::SET).set_modifier(modifier).set_attribute(&value);
        self.smp(smp)
    }

    fn change(
        &mut self,
        port: PortId,
        change: impl FnOnce(&mut PortInfo) -> &mut PortInfo,
    ) -> Result<PortInfo, Option<Status>> {
        let modifier = port.number.0.into();
        let mut info = PortInfo(self.get(port.node, AttributeId::PORT_INFO, modifier)?).unchanged();
        self.set(port.node, AttributeId::PORT_INFO, modifier, change(&mut info).0).map(PortInfo)
    }

    /// Everything that arrives within `time`.
    fn hear(&mut self, time: Duration) -> Vec<Arrival> {
        self.fabric.run_for(time);
        std::iter::from_fn(|| next(&mut self.port, Duration::ZERO)).collect()
    }

    fn traps(&mut self, time: Duration) -> Vec<(Address, Mad)> {
        let trap = |arrival| match arrival {
            Arrival::Mad(from, mad) if mad.method() == Method::TRAP => Some((from, mad)),
            _ => None,
        };
        self.hear(time).into_iter().filter_map(trap).collect()
    }
}

fn get(route: &[u8], id: AttributeId) -> Mad {
    Mad::directed(&DirectedRoute::new(route).unwrap(), Method::GET, id)
}

fn next(port: &mut dyn MadPort, within: Duration) -> Option<Arrival> {
    port.receive(port.now() + within).unwrap()
}

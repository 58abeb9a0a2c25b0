//! What Linux does between a host's programs and its port.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Duration;

use railsight_model::ib::{NodeId, PortId};
use railsight_wire::mad::{Address, Arrival, AttributeId, Capabilities, Class, Mad, Method};
use railsight_wire::mad::{Status, TransactionId};

use super::rmpp;
use super::world::{Datagram, Event, World};

/// Also the upper half of the transaction ids of its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ClientId(pub(super) usize);

/// One opening of a port's device.
pub(super) struct Client {
    port: PortId,
    pub(super) is_open: bool,
    is_manager: bool,
    pub(super) inbox: VecDeque<Arrival>,
    /// When each request times out.
    outstanding: BTreeMap<(Class, TransactionId), Duration>,
}

impl World {
    pub(super) fn open(&mut self, port: PortId) -> ClientId {
        self.clients.push(Client {
            port: self.hardware.cabling.end_port(port),
            is_open: self.hardware.devices[port.node].is_powered,
            is_manager: false,
            inbox: VecDeque::new(),
            outstanding: BTreeMap::new(),
        });
        ClientId(self.clients.len() - 1)
    }

    pub(super) fn close(&mut self, id: ClientId) {
        let client = &mut self.clients[id.0];
        client.is_open = false;
        client.outstanding.clear();
        if std::mem::take(&mut client.is_manager) {
            self.set_is_sm(self.clients[id.0].port, false);
        }
    }

    pub(super) fn clients_on(&self, node: NodeId) -> Vec<ClientId> {
        let ids = (0..self.clients.len()).map(ClientId);
        ids.filter(|id| self.clients[id.0].port.node == node).collect()
    }

    pub(super) fn claim(&mut self, id: ClientId) -> io::Result<()> {
        let Client { port, is_manager, .. } = self.clients[id.0];
        if is_manager {
            return Ok(());
        }
        if self.clients.iter().any(|other| other.port == port && other.is_manager) {
            let name = self.hardware.cabling.port_name(port);
            let message = format!("another subnet manager is running on {name}");
            return Err(io::Error::new(io::ErrorKind::AddrInUse, message));
        }
        self.clients[id.0].is_manager = true;
        self.set_is_sm(port, true);
        Ok(())
    }

    fn set_is_sm(&mut self, port: PortId, is_sm: bool) {
        let info = &mut self.hardware.devices[port].info;
        let others = info.capabilities().0 & !Capabilities::IS_SM.0;
        info.set_capabilities(Capabilities(others | if is_sm { Capabilities::IS_SM.0 } else { 0 }));
        self.report_local_change(port, false);
    }

    pub(super) fn request(&mut self, id: ClientId, to: Address, mad: &Mad, timeout: Duration) {
        let timeout = timeout.max(Duration::from_millis(1));
        let (client, key) = (&mut self.clients[id.0], (mad.class(), mad.transaction()));
        // The kernel refuses a second request with the id of one that is outstanding.
        if let Entry::Vacant(place) = client.outstanding.entry(key) {
            place.insert(self.now + timeout);
            self.schedule(timeout, Event::Expire(id, key.0, key.1));
            self.post(id, to, mad.as_sent(mad.bytes().len()));
        }
    }

    pub(super) fn post(&mut self, id: ClientId, to: Address, message: &[u8]) {
        let (port, mut mad) = (self.clients[id.0].port, Mad::from_bytes(message));
        if !mad.method().is_response() {
            mad.set_agent(id.0 as u32 + 1);
            if mad.class().is_subnet_management() {
                *self.counts.smps.entry((mad.method(), mad.attribute_id())).or_default() += 1;
            }
        }
        if mad.is_segmented() {
            return self.start_transfer(port, to, &mad.bytes()[..message.len()]);
        }
        if mad.class() == Class::ADMINISTRATION {
            mad.bytes_mut()[rmpp::HEADER].fill(0);
        }
        self.transmit(port, to, mad);
    }

    pub(super) fn expire(&mut self, id: ClientId, class: Class, transaction: TransactionId) {
        let client = &mut self.clients[id.0];
        if client.outstanding.get(&(class, transaction)) == Some(&self.now) {
            client.outstanding.remove(&(class, transaction));
            client.inbox.push_back(Arrival::Unanswered(transaction));
        }
    }

    pub(super) fn arrive(&mut self, datagram: Datagram) {
        let mad = &datagram.mad;
        let is_for_agent = mad.class().is_subnet_management()
            && matches!(mad.method(), Method::GET | Method::SET | Method::TRAP_REPRESS);
        if is_for_agent {
            self.enqueue(datagram);
        } else if mad.class() == Class::PERFORMANCE && !mad.method().is_response() {
            self.serve_performance(datagram);
        } else {
            self.deliver(datagram);
        }
    }

    /// Hands a MAD to the program that it is for.
    pub(super) fn deliver(&mut self, Datagram { at, from, mad }: Datagram) {
        let port = self.hardware.cabling.end_port(at);
        let Some(client) = self.recipient(port, &mad).map(|id| &mut self.clients[id.0]) else {
            let is_powered = self.hardware.devices[port.node].is_powered;
            if is_powered && matches!(mad.method(), Method::GET | Method::SET) {
                self.transmit(port, from, mad.response(Status::UNSUPPORTED_ATTRIBUTE));
            }
            return;
        };
        let key = (mad.class(), mad.transaction());
        if !mad.method().is_response() || client.outstanding.remove(&key).is_some() {
            client.inbox.push_back(Arrival::Mad(from, mad));
        }
    }

    pub(super) fn recipient(&self, port: PortId, mad: &Mad) -> Option<ClientId> {
        let is_here = |client: &Client| client.is_open && client.port == port;
        if mad.method().is_response() {
            let index = (mad.agent() as usize).checked_sub(1)?;
            return is_here(self.clients.get(index)?).then_some(ClientId(index));
        }
        let is_for_manager = match (mad.class(), mad.class_version(), mad.method()) {
            // Whoever is not the manager stands in for the subscriber.
            (Class::ADMINISTRATION, 2, Method::REPORT) => false,
            (Class::ADMINISTRATION, 2, _) | (Class::LID_ROUTED, 1, Method::TRAP) => true,
            (Class::LID_ROUTED | Class::DIRECTED, 1, _)
                if mad.attribute_id() == AttributeId::SM_INFO =>
            {
                true
            }
            _ => return None,
        };
        let takes_it = |client: &Client| is_here(client) && client.is_manager == is_for_manager;
        self.clients.iter().position(takes_it).map(ClientId)
    }
}

//! The whole state of a simulation, and the events that move it on.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, Topology};
use railsight_wire::mad::{Address, AttributeId, Class, Mad, Method, TransactionId, TrapNumber};

use super::Hardware;
use super::kernel::{Client, ClientId};
use super::rmpp::{Step, Transfers};
use crate::dice::Dice;

/// What befalls datagrams. Each number is a probability, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    /// For each datagram that leaves its node, so twice for a request and its response.
    pub loss: f64,
    /// For each datagram that crosses the link at this port, either way.
    pub link_loss: BTreeMap<PortId, f64>,
    pub duplication: f64,
    /// Of being held up for as much as a millisecond, which lets others overtake.
    pub reordering: f64,
    /// Agents raise no traps, and repeat none.
    pub suppress_traps: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The SMPs that programs have sent, whether or not they arrived. Responses are not counted.
    pub smps: BTreeMap<(Method, AttributeId), u64>,
    /// The requests that have reached performance agents.
    pub performance: BTreeMap<Method, u64>,
    /// The SMPs that an agent answered with an error.
    pub refused: u64,
    /// The most SMPs that wanted room in one node's buffer: one more than its depth if it overflowed.
    pub vl15_high_water: usize,
    pub vl15_drops: u64,
    /// How often each port was told ClientReregister.
    pub reregistrations: BTreeMap<PortId, u64>,
}

impl Counts {
    pub fn of(&self, method: Method, attribute: AttributeId) -> u64 {
        self.smps.get(&(method, attribute)).copied().unwrap_or(0)
    }

    pub fn sets(&self) -> u64 {
        self.smps.iter().filter(|((method, _), _)| *method == Method::SET).map(|(_, n)| n).sum()
    }

    pub fn total(&self) -> u64 {
        self.smps.values().sum()
    }
}

/// A block of a linear table has been written, or a higher LinearFDBTop has put entries in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableWrite {
    pub switch: NodeId,
    pub(super) lids: RangeInclusive<u16>,
}

impl TableWrite {
    pub fn lids(&self) -> impl Iterator<Item = Lid> + use<> {
        self.lids.clone().map(Lid)
    }
}

pub(super) type TableHook = Box<dyn FnMut(&Hardware, &TableWrite) + Send>;

/// A MAD at the end of its way.
#[derive(Clone)]
pub(super) struct Datagram {
    /// The port by which it came in.
    pub(super) at: PortId,
    pub(super) from: Address,
    pub(super) mad: Mad,
}

#[derive(Clone)]
pub(super) enum Event {
    Arrive(Datagram),
    /// An agent gets round to an SMP.
    Serve(Datagram),
    Expire(ClientId, Class, TransactionId),
    Trap(PortId, TrapNumber, TransactionId),
    EndLease(PortId),
    Rmpp(Step),
}

pub(super) struct World {
    pub(super) hardware: Hardware,
    pub(super) clients: Vec<Client>,
    pub(super) transfers: Transfers,
    pub(super) faults: Faults,
    pub(super) counts: Counts,
    pub(super) table_hook: Option<TableHook>,
    /// The far end that each port had when it was unlinked.
    pub(super) unlinked: BTreeMap<PortId, PortId>,
    pub(super) dice: Dice,
    /// Since the start.
    pub(super) now: Duration,
    /// By time, and then in the order of scheduling.
    events: BTreeMap<(Duration, u64), Event>,
    serial: u64,
}

impl World {
    pub(super) fn new(topology: &Topology, seed: u64) -> Self {
        Self {
            hardware: Hardware::new(topology),
            clients: Vec::new(),
            transfers: Transfers::default(),
            faults: Faults::default(),
            counts: Counts::default(),
            table_hook: None,
            unlinked: BTreeMap::new(),
            dice: Dice::new(seed),
            now: Duration::ZERO,
            events: BTreeMap::new(),
            serial: 0,
        }
    }

    /// A number that has not been given before.
    pub(super) fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn schedule(&mut self, delay: Duration, event: Event) {
        let key = (self.now + delay, self.serial());
        self.events.insert(key, event);
    }

    /// Moves the clock on to the next events, or to `limit` if that is sooner, and lets them happen.
    pub(super) fn advance(&mut self, limit: Duration) {
        self.now = self.events.keys().next().map_or(limit, |&(time, _)| time.min(limit));
        while let Some(due) = self.events.first_entry().filter(|next| next.key().0 <= self.now) {
            match due.remove() {
                Event::Arrive(datagram) => self.arrive(datagram),
                Event::Serve(datagram) => self.serve(datagram),
                Event::Expire(client, class, transaction) => {
                    self.expire(client, class, transaction)
                }
                Event::Trap(port, number, transaction) => self.send_trap(port, number, transaction),
                Event::EndLease(port) => self.end_lease(port),
                Event::Rmpp(step) => self.continue_transfer(step),
            }
        }
    }

    /// Takes the link at `port` down, and up again if it can be.
    pub(super) fn retrain(&mut self, port: PortId) {
        for end in self.hardware.retrain(port) {
            self.report_link_change(end.node);
        }
    }

    pub(super) fn unlink(&mut self, port: PortId) {
        if let Some(far) = self.hardware.cabling.disconnect(port) {
            self.unlinked.extend([(port, far), (far, port)]);
            self.retrain(port);
            self.retrain(far);
        }
    }

    pub(super) fn connect(&mut self, a: PortId, b: PortId) {
        self.unlink(a);
        self.unlink(b);
        self.hardware.cabling.connect(a, b);
        self.retrain(a);
    }

    /// Either way, the node loses its settings and its programs.
    pub(super) fn set_power(&mut self, node: NodeId, is_on: bool) {
        for client in self.clients_on(node) {
            self.close(client);
        }
        let Hardware { cabling, devices } = &mut self.hardware;
        devices[node].reset(&cabling[node]);
        devices[node].is_powered = is_on;
        for number in cabling[node].cables().map(|(number, _)| number).collect::<Vec<_>>() {
            self.retrain(node.port(number));
        }
    }
}

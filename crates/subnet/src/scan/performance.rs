//! Questions for performance agents. They travel by LID like data, and need no M_Key.

use std::io;
use std::time::Instant;

use railsight_model::ib::{Key, PortId, PortNumber};
use railsight_model::{Lid, Pkey};
use railsight_wire::mad::{Address, AttributeId, Class, CounterSet, Mad, Method};
use railsight_wire::mad::{PerformanceData, PerformanceOffer};

use crate::exchange::{Exchange, Request};
use crate::{Subnet, read};

/// Our own port, if it can send such questions.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    /// Of the default partition, which every port is in.
    pkey_index: u16,
}

impl Sender {
    pub(super) fn new(exchange: &mut Exchange, subnet: &mut Subnet) -> io::Result<Option<Self>> {
        let local = subnet.local;
        if !subnet.is_running(local) {
            return Ok(None);
        }
        read::pkeys(exchange, subnet, &[local])?;
        let place = |key| subnet[local].pkeys.iter().position(|&own| own == key);
        let index = place(Pkey::DEFAULT.full()).or_else(|| place(Pkey::DEFAULT.limited()));
        Ok(Some(Self { pkey_index: index.unwrap_or(0) as u16 }))
    }

    pub(super) fn offer(self, lid: Lid) -> Question {
        let to = Address { pkey_index: self.pkey_index, ..Address::general(lid) };
        Question { to, attribute: PerformanceOffer::ID, port: PortNumber(0), goes_beyond: false }
    }

    pub(super) fn counters(self, lid: Lid, set: CounterSet, port: PortNumber) -> Question {
        Question { attribute: set.id(), port, ..self.offer(lid) }
    }

    /// Whether anything lives at `lid`, which is somewhere past a port that we know.
    pub(super) fn knock(self, lid: Lid) -> Question {
        Question { goes_beyond: true, ..self.offer(lid) }
    }
}

pub(super) struct Question {
    to: Address,
    attribute: AttributeId,
    port: PortNumber,
    goes_beyond: bool,
}

impl Request for Question {
    /// With the time of its arrival.
    type Answer = (PerformanceData, Instant);

    fn attribute(&self) -> AttributeId {
        self.attribute
    }

    fn goes_beyond(&self) -> bool {
        self.goes_beyond
    }

    fn written(&self) -> Option<Self::Answer> {
        None
    }

    fn datagram(&self, _: &Subnet, _: PortId, _: Key) -> Option<(Address, Mad)> {
        let mut mad = Mad::new(Class::PERFORMANCE, Method::GET, self.attribute);
        mad.set_performance_data(&CounterSet::selecting(self.port));
        Some((self.to, mad))
    }

    fn answer(response: &Mad, arrived: impl FnOnce() -> Instant) -> Self::Answer {
        (response.performance_data(), arrived())
    }
}

//! A node's performance agent (IBA 16.1). Its counters hold what a test puts there, and count nothing.

use railsight_model::ib::{Counter, PortId};
use railsight_wire::mad::{CounterSet, Mad, Method, PerformanceData, PerformanceOffer, Status};

use super::world::{Datagram, World};

/// Which counters an agent has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Performance {
    /// It does not answer.
    Silent,
    /// PortCounters, without PortXmitWait.
    Basic,
    /// Also PortXmitWait, and 64 bits for data and packets.
    ExtendedTraffic,
    /// 64 bits for all.
    Extended,
}

impl Performance {
    fn offer(self) -> PerformanceOffer {
        let mut offer = PerformanceOffer::default();
        offer.set_base_version(1).set_class_version(1);
        offer.set_transmit_wait(self != Self::Basic).set_extended(self != Self::Basic);
        *offer.set_extended_errors(self == Self::Extended)
    }
}

impl World {
    pub(super) fn serve_performance(&mut self, Datagram { at, from, mad }: Datagram) {
        *self.counts.performance.entry(mad.method()).or_default() += 1;
        let device = &self.hardware.devices[at.node];
        let kind = device.features.performance;
        if device.is_powered && !device.is_deaf && kind != Performance::Silent {
            let outcome = self.performance_data(at, kind.offer(), &mad);
            let mut response = mad.response(outcome.err().unwrap_or(Status::OK));
            response.set_performance_data(&outcome.unwrap_or([0; _]));
            self.transmit(self.hardware.cabling.end_port(at), from, response);
        }
    }

    fn performance_data(
        &self,
        at: PortId,
        offer: PerformanceOffer,
        request: &Mad,
    ) -> Result<PerformanceData, Status> {
        let set = match request.attribute_id() {
            _ if request.method() != Method::GET => return Err(Status::UNSUPPORTED_METHOD),
            PerformanceOffer::ID => return Ok(offer.0),
            id if id == CounterSet::Basic.id() => CounterSet::Basic,
            id if id == CounterSet::Extended.id() && offer.extended() => CounterSet::Extended,
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        let port = at.node.port(CounterSet::selected(&request.performance_data()));
        let node = &self.hardware.cabling[at.node];
        if node.port(port.number).is_none() || !node.is_switch() && port != at {
            return Err(Status::INVALID_VALUE);
        }
        let (mut data, values) =
            (CounterSet::selecting(port.number), &self.hardware.devices[port].counters);
        for &counter in Counter::ALL {
            // What is not offered is undefined, and must not be read.
            let value = values.get(&counter).copied().unwrap_or(0);
            let value = if set.is_offered(&offer, counter) { value } else { u64::MAX };
            set.write(&mut data, counter, value);
        }
        Ok(data)
    }
}

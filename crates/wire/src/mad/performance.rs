//! What a performance management agent offers and counts (IBA 16.1).

use railsight_model::ib::{Counter, PortNumber};

use super::layout::attribute;
use super::{AttributeId, Field, Mad};

/// What a MAD of the performance class carries.
pub type PerformanceData = [u8; 192];

impl Mad {
    const PERFORMANCE_DATA: usize = 64;

    pub fn performance_data(&self) -> PerformanceData {
        std::array::from_fn(|index| self.0[Self::PERFORMANCE_DATA + index])
    }

    pub fn set_performance_data(&mut self, data: &PerformanceData) -> &mut Self {
        self.0[Self::PERFORMANCE_DATA..][..data.len()].copy_from_slice(data);
        self
    }
}

attribute! {
    /// ClassPortInfo, with the bits of its two capability masks that concern the counters.
    pub struct PerformanceOffer[192] {
        base_version, set_base_version: u8 = 0, 8;
        class_version, set_class_version: u8 = 8, 8;
        transmit_wait, set_transmit_wait: bool = 19, 1;
        /// PortCountersExtended, without its separate counts of unicast and multicast packets.
        extended_totals, set_extended_totals: bool = 21, 1;
        extended, set_extended: bool = 22, 1;
        /// PortCountersExtended has all the other counters too.
        extended_errors, set_extended_errors: bool = 57, 1;
    }
}

impl PerformanceOffer {
    pub const ID: AttributeId = AttributeId(0x0001);

    pub fn has_basic(&self, counter: Counter) -> bool {
        counter != Counter::TransmitWait || self.transmit_wait()
    }

    pub fn has_extended(&self, counter: Counter) -> bool {
        use Counter::{ReceiveData, ReceivePackets, TransmitData, TransmitPackets};
        let is_traffic =
            matches!(counter, TransmitData | ReceiveData | TransmitPackets | ReceivePackets);
        (self.extended() || self.extended_totals()) && (is_traffic || self.extended_errors())
    }
}

/// One of the two attributes that hold a port's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterSet {
    /// PortCounters.
    Basic,
    /// PortCountersExtended.
    Extended,
}

impl CounterSet {
    const PORT_SELECT: usize = 1;

    pub fn id(self) -> AttributeId {
        match self {
            Self::Basic => AttributeId(0x0012),
            Self::Extended => AttributeId(0x001d),
        }
    }

    /// The contents of a Get of either set.
    pub fn selecting(port: PortNumber) -> PerformanceData {
        std::array::from_fn(|index| if index == Self::PORT_SELECT { port.0 } else { 0 })
    }

    pub fn selected(data: &PerformanceData) -> PortNumber {
        PortNumber(data[Self::PORT_SELECT])
    }

    pub fn is_offered(self, offer: &PerformanceOffer, counter: Counter) -> bool {
        match self {
            Self::Basic => offer.has_basic(counter),
            Self::Extended => offer.has_extended(counter),
        }
    }

    pub fn bits(self, counter: Counter) -> u32 {
        match self {
            Self::Basic => counter.basic_bits(),
            Self::Extended => u64::BITS,
        }
    }

    pub fn read(self, data: &PerformanceData, counter: Counter) -> u64 {
        u64::read(data, self.offset(counter), self.bits(counter) as usize)
    }

    /// A value that does not fit sticks at the top.
    pub fn write(self, data: &mut PerformanceData, counter: Counter, value: u64) {
        let bits = self.bits(counter);
        value.min(u64::MAX >> (u64::BITS - bits)).write(data, self.offset(counter), bits as usize);
    }

    fn offset(self, counter: Counter) -> usize {
        let (basic, extended) = match counter {
            Counter::SymbolErrors => (32, 576),
            Counter::LinkRecoveries => (48, 640),
            Counter::LinkDowned => (56, 704),
            Counter::ReceiveErrors => (64, 768),
            Counter::RemotePhysicalErrors => (80, 832),
            Counter::SwitchRelayErrors => (96, 896),
            Counter::TransmitDiscards => (112, 960),
            Counter::TransmitConstraintErrors => (128, 1024),
            Counter::ReceiveConstraintErrors => (136, 1088),
            Counter::LinkIntegrityErrors => (152, 1152),
            Counter::BufferOverruns => (156, 1216),
            Counter::Vl15Dropped => (176, 1280),
            Counter::TransmitData => (192, 64),
            Counter::ReceiveData => (224, 128),
            Counter::TransmitPackets => (256, 192),
            Counter::ReceivePackets => (288, 256),
            Counter::TransmitWait => (320, 1344),
        };
        if self == Self::Basic { basic } else { extended }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offer_is_read_from_both_capability_masks() {
        let offer = |mask: u16, second_mask: u32| {
            let mut offer = PerformanceOffer::default();
            offer.0[2..4].copy_from_slice(&mask.to_be_bytes());
            offer.0[4..8].copy_from_slice(&(second_mask << 5 | 0x12).to_be_bytes());
            let extended = [Counter::TransmitData, Counter::SymbolErrors];
            (offer.has_basic(Counter::TransmitWait), extended.map(|c| offer.has_extended(c)))
        };
        assert_eq!(offer(1 << 8, 1), (false, [false, false]));
        assert_eq!(offer(1 << 12 | 1 << 9, 0), (true, [true, false]));
        assert_eq!(offer(1 << 10, 1 << 1), (false, [true, true]));
    }
}

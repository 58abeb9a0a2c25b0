//! One question or order for a device, and how it can fail.

use std::fmt;
use std::time::Instant;

use railsight_model::ib::{Key, PortId};
use railsight_wire::mad::{Address, Attribute, AttributeId, DirectedRoute, Mad, Method, Status};

use crate::Subnet;
use crate::exchange::Request;

#[derive(Clone, Copy)]
pub(crate) struct Smp {
    pub method: Method,
    pub attribute: AttributeId,
    pub modifier: u32,
    pub contents: Attribute,
    /// It is for whatever is at the far end of the port's cable.
    pub goes_beyond: bool,
}

impl Smp {
    pub(crate) fn get(attribute: AttributeId, modifier: u32) -> Self {
        Self { method: Method::GET, attribute, modifier, contents: [0; 64], goes_beyond: false }
    }

    pub(crate) fn set(attribute: AttributeId, modifier: u32, contents: Attribute) -> Self {
        Self { method: Method::SET, contents, ..Self::get(attribute, modifier) }
    }

    pub(crate) fn port_info(port: PortId) -> Self {
        Self::get(AttributeId::PORT_INFO, port.number.0.into())
    }

    pub(crate) fn along(&self, route: &DirectedRoute, key: Key) -> Mad {
        let mut mad = Mad::directed(route, self.method, self.attribute);
        mad.set_modifier(self.modifier).set_m_key(key).set_attribute(&self.contents);
        mad
    }
}

impl Request for Smp {
    type Answer = Attribute;

    fn attribute(&self) -> AttributeId {
        self.attribute
    }

    fn goes_beyond(&self) -> bool {
        self.goes_beyond
    }

    fn written(&self) -> Option<Attribute> {
        (self.method == Method::SET).then_some(self.contents)
    }

    fn datagram(&self, subnet: &Subnet, port: PortId, m_key: Key) -> Option<(Address, Mad)> {
        let route =
            if self.goes_beyond { subnet.route_beyond(port) } else { subnet.route_to(port) };
        // An unprotected port shows its key to all, and takes no Set without it.
        let shown = subnet.end_info(port).m_key();
        let key = if shown == Key::NONE || self.goes_beyond { m_key } else { shown };
        Some((Address::DIRECTED, self.along(&route?, key)))
    }

    fn answer(response: &Mad, _: impl FnOnce() -> Instant) -> Attribute {
        response.attribute()
    }
}

pub(crate) type Reply<R = Smp> = Result<<R as Request>::Answer, Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub port: PortId,
    pub attribute: AttributeId,
    /// `None` if no answer came.
    pub refusal: Option<Status>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attribute = attribute_name(self.attribute);
        match self.refusal {
            Some(status) => write!(f, "refuses {attribute} ({status})"),
            None => write!(f, "does not answer for {attribute}"),
        }
    }
}

pub(crate) fn attribute_name(attribute: AttributeId) -> &'static str {
    match attribute {
        AttributeId::NODE_DESCRIPTION => "NodeDescription",
        AttributeId::NODE_INFO => "NodeInfo",
        AttributeId::SWITCH_INFO => "SwitchInfo",
        AttributeId::PORT_INFO => "PortInfo",
        AttributeId::PKEY_TABLE => "P_KeyTable",
        AttributeId::SL_TO_VL => "SLtoVLMappingTable",
        AttributeId::ARBITRATION => "VLArbitrationTable",
        AttributeId::LINEAR_FORWARDING => "LinearForwardingTable",
        AttributeId::MULTICAST_FORWARDING => "MulticastForwardingTable",
        AttributeId::SM_INFO => "SMInfo",
        _ => "a vendor's attribute",
    }
}

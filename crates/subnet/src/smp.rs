//! One question or order for a device, and how it can fail.

use std::fmt;

use railsight_model::ib::PortId;
use railsight_wire::mad::{Attribute, AttributeId, Method, Status};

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
}

pub(crate) type Reply = Result<Attribute, Fault>;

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

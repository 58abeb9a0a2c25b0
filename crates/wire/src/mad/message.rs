//! The header that all MADs share, and the layout of an SMP.

use std::fmt;

use railsight_model::Lid;
use railsight_model::ib::Key;

use super::DirectedRoute;
use super::layout::{fields, wrapper_fields};

/// Declares a code of which we know some values, and which may arrive with any other.
macro_rules! code {
    ($(#[$meta:meta])* $name:ident($integer:ty) { $($(#[$value_meta:meta])* $value:ident = $bits:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $integer);

        impl $name {
            $($(#[$value_meta])* pub const $value: Self = Self($bits);)*
        }

        $crate::mad::layout::wrapper_fields!($name);
    };
}
pub(super) use code;

code!(Class(u8) {
    LID_ROUTED = 0x01,
    ADMINISTRATION = 0x03,
    PERFORMANCE = 0x04,
    DIRECTED = 0x81,
});

impl Class {
    /// Whether its MADs are SMPs, which travel on queue pair 0 and virtual lane 15.
    pub fn is_subnet_management(self) -> bool {
        matches!(self, Self::LID_ROUTED | Self::DIRECTED)
    }
}

code!(Method(u8) {
    GET = 0x01,
    SET = 0x02,
    SEND = 0x03,
    TRAP = 0x05,
    REPORT = 0x06,
    TRAP_REPRESS = 0x07,
    GET_TABLE = 0x12,
    DELETE = 0x15,
    GET_RESPONSE = 0x81,
});

impl Method {
    const RESPONSE: u8 = 0x80;

    pub fn is_response(self) -> bool {
        self.0 & Self::RESPONSE != 0 || self == Self::TRAP_REPRESS
    }

    pub fn response(self) -> Self {
        match self {
            Self::SET => Self::GET_RESPONSE,
            Self::TRAP => Self::TRAP_REPRESS,
            _ => Self(self.0 | Self::RESPONSE),
        }
    }
}

code!(Status(u16) {
    OK = 0,
    /// Ask again later.
    BUSY = 0x01,
    BAD_VERSION = 0x04,
    UNSUPPORTED_METHOD = 0x08,
    UNSUPPORTED_ATTRIBUTE = 0x0c,
    INVALID_VALUE = 0x1c,
});

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OK => f.write_str("success"),
            Self::BUSY => f.write_str("busy"),
            Self::BAD_VERSION => f.write_str("unsupported version"),
            Self::UNSUPPORTED_METHOD => f.write_str("unsupported method"),
            Self::UNSUPPORTED_ATTRIBUTE => f.write_str("unsupported attribute"),
            Self::INVALID_VALUE => f.write_str("invalid value"),
            Self(other) => write!(f, "status {other:#06x}"),
        }
    }
}

code!(
    /// Each class numbers its attributes by itself. These are subnet management's.
    AttributeId(u16) {
        NOTICE = 0x0002,
        NODE_DESCRIPTION = 0x0010,
        NODE_INFO = 0x0011,
        SWITCH_INFO = 0x0012,
        PORT_INFO = 0x0015,
        PKEY_TABLE = 0x0016,
        SL_TO_VL = 0x0017,
        ARBITRATION = 0x0018,
        LINEAR_FORWARDING = 0x0019,
        MULTICAST_FORWARDING = 0x001b,
        SM_INFO = 0x0020,
        /// NVIDIA's own.
        ADAPTIVE_ROUTING_INFO = 0xff20,
    }
);

/// The half of a transaction id that is ours: the kernel overwrites the upper half of a request's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransactionId(pub u32);
wrapper_fields!(TransactionId);

/// What an SMP carries.
pub type Attribute = [u8; 64];

/// One datagram or, in a class with RMPP, a whole message of any greater length.
#[derive(Clone, PartialEq, Eq)]
pub struct Mad(pub(super) Vec<u8>);

impl Mad {
    pub const BYTES: usize = 256;
    const ATTRIBUTE: usize = 64;
    const INITIAL_PATH: usize = 128;
    const RETURN_PATH: usize = 192;

    fields! {
        base_version, set_base_version: u8 = 0, 8;
        class, set_class: Class = 8, 8;
        class_version, set_class_version: u8 = 16, 8;
        method, set_method: Method = 24, 8;
        /// In a directed SMP: on its way back.
        is_returning, set_returning: bool = 32, 1;
        status, set_status: Status = 33, 15;
        hop_pointer, set_hop_pointer: u8 = 48, 8;
        hop_count, set_hop_count: u8 = 56, 8;
        /// Which of its sender's agents a response goes to.
        agent, set_agent: u32 = 64, 32;
        transaction, set_transaction: TransactionId = 96, 32;
        attribute_id, set_attribute_id: AttributeId = 128, 16;
        modifier, set_modifier: u32 = 160, 32;
        m_key, set_m_key: Key = 192, 64;
        directed_source, set_directed_source: Lid = 256, 16;
        directed_destination, set_directed_destination: Lid = 272, 16;
    }

    pub fn new(class: Class, method: Method, attribute: AttributeId) -> Self {
        let version = if class == Class::ADMINISTRATION { 2 } else { 1 };
        let mut mad = Self(vec![0; Self::BYTES]);
        mad.set_base_version(1).set_class(class).set_class_version(version);
        mad.set_method(method).set_attribute_id(attribute);
        mad
    }

    /// An SMP that follows `route` all the way.
    pub fn directed(route: &DirectedRoute, method: Method, attribute: AttributeId) -> Self {
        let mut mad = Self::new(Class::DIRECTED, method, attribute);
        mad.set_directed_source(Lid::PERMISSIVE).set_directed_destination(Lid::PERMISSIVE);
        mad.set_hop_count(route.hops() as u8);
        mad.0[Self::INITIAL_PATH + 1..][..route.hops()].copy_from_slice(route.ports());
        mad
    }

    /// Whatever arrived, filled up with zeros to the length of a datagram.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut bytes = bytes.to_vec();
        bytes.resize(bytes.len().max(Self::BYTES), 0);
        Self(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    /// Whether its RMPP header is marked as active, so that it may have any length.
    pub fn is_segmented(&self) -> bool {
        self.class() == Class::ADMINISTRATION && self.is_rmpp()
    }

    /// What goes out of a response of `length` bytes: one whole datagram, unless it is segmented.
    pub fn as_sent(&self, length: usize) -> &[u8] {
        let length = if self.is_segmented() { length } else { Self::BYTES };
        &self.0[..length.clamp(super::sa::HEADER_BYTES, self.0.len())]
    }

    /// This request turned into its response, with its contents and its routes.
    pub fn response(&self, status: Status) -> Self {
        let mut response = self.clone();
        response.set_method(self.method().response()).set_status(status);
        response.set_returning(self.class() == Class::DIRECTED);
        response
    }

    /// What an SMP carries.
    pub fn attribute(&self) -> Attribute {
        std::array::from_fn(|index| self.0[Self::ATTRIBUTE + index])
    }

    pub fn set_attribute(&mut self, attribute: &Attribute) -> &mut Self {
        self.0[Self::ATTRIBUTE..][..attribute.len()].copy_from_slice(attribute);
        self
    }

    /// The ports by which a directed SMP leaves each node.
    pub fn route(&self) -> Option<DirectedRoute> {
        DirectedRoute::new(self.0[Self::INITIAL_PATH + 1..].get(..self.hop_count().into())?)
    }

    /// The way to the sender of a directed SMP that has arrived.
    pub fn route_back(&self) -> Option<DirectedRoute> {
        let entered = self.0[Self::RETURN_PATH + 1..].get(..self.hop_count().into())?;
        DirectedRoute::new(&entered.iter().rev().copied().collect::<Vec<_>>())
    }
}

impl fmt::Debug for Mad {
    /// Shows no contents, which may hold keys.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mad")
            .field("class", &self.class())
            .field("method", &self.method())
            .field("attribute", &self.attribute_id())
            .field("modifier", &self.modifier())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}

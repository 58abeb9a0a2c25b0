//! The opcode of the base transport header: three bits of service, and five of operation.

/// As tshark numbers it: 10 is an RC Write Only, and 129 a CNP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    ReliableConnection,
    UnreliableConnection,
    ReliableDatagram,
    UnreliableDatagram,
    Congestion,
    ExtendedReliableConnection,
    /// A maker's own, whose extended headers are unknown.
    Vendor,
}

/// What a packet does to its connection's sequence numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It takes one of its sender's PSNs.
    Request,
    /// It takes one for each packet of its response.
    ReadRequest,
    /// It bears one of the requester's PSNs.
    ReadResponse,
    /// Or a NAK.
    Acknowledge,
    Cnp,
    Unknown,
}

/// The extended headers of an opcode, in their order on the wire.
#[derive(Clone, Copy, Default)]
pub(super) struct Extensions {
    /// RDETH.
    pub before_deth: usize,
    pub deth: bool,
    /// XRCETH and FETH.
    pub before_reth: usize,
    pub reth: bool,
    pub aeth: bool,
    /// Immediate data, IETH and the atomic headers.
    pub last: usize,
}

impl Extensions {
    pub(super) fn bytes(self) -> usize {
        let sizes = [(self.deth, 8), (self.reth, 16), (self.aeth, 4)];
        let read: usize = sizes.map(|(has, bytes)| usize::from(has) * bytes).iter().sum();
        self.before_deth + self.before_reth + self.last + read
    }
}

const OPERATIONS: [&str; 24] = [
    "Send First",
    "Send Middle",
    "Send Last",
    "Send Last with Immediate",
    "Send Only",
    "Send Only with Immediate",
    "Write First",
    "Write Middle",
    "Write Last",
    "Write Last with Immediate",
    "Write Only",
    "Write Only with Immediate",
    "Read Request",
    "Read Response First",
    "Read Response Middle",
    "Read Response Last",
    "Read Response Only",
    "Acknowledge",
    "Atomic Acknowledge",
    "Compare and Swap",
    "Fetch and Add",
    "Resync",
    "Send Last with Invalidate",
    "Send Only with Invalidate",
];
const FLUSH: u8 = 0x1c;
const ATOMIC_WRITE: u8 = 0x1d;

impl Opcode {
    pub fn service(self) -> Service {
        match self.0 >> 5 {
            0 => Service::ReliableConnection,
            1 => Service::UnreliableConnection,
            2 => Service::ReliableDatagram,
            3 => Service::UnreliableDatagram,
            4 => Service::Congestion,
            5 => Service::ExtendedReliableConnection,
            _ => Service::Vendor,
        }
    }

    /// Native InfiniBand's, or RoCE v2's.
    pub fn is_cnp(self) -> bool {
        matches!(self.0, 0x80 | 0x81)
    }

    pub fn role(self) -> Role {
        match (self.service(), self.operation()) {
            _ if self.is_cnp() => Role::Cnp,
            (Service::Congestion | Service::Vendor, _) => Role::Unknown,
            (Service::UnreliableDatagram, 4 | 5) | (Service::UnreliableConnection, 0..=11) => {
                Role::Request
            }
            (Service::UnreliableDatagram | Service::UnreliableConnection, _) => Role::Unknown,
            (_, 12) => Role::ReadRequest,
            (_, 13..=16) => Role::ReadResponse,
            (_, 17 | 18) => Role::Acknowledge,
            (_, 0..=23 | FLUSH | ATOMIC_WRITE) => Role::Request,
            _ => Role::Unknown,
        }
    }

    /// Whether more of its message follows, in which case its payload is the path's MTU.
    pub fn is_continued(self) -> bool {
        !matches!(self.role(), Role::Cnp | Role::Unknown)
            && matches!(self.operation(), 0 | 1 | 6 | 7 | 13 | 14)
    }

    /// `RC Write Only`, or None for an opcode that the specification does not assign.
    pub fn name(self) -> Option<String> {
        let service = match (self.role(), self.service()) {
            (Role::Unknown, _) | (_, Service::Vendor) => return None,
            (_, Service::Congestion) => return Some("CNP".into()),
            (_, Service::ReliableConnection) => "RC",
            (_, Service::UnreliableConnection) => "UC",
            (_, Service::ReliableDatagram) => "RD",
            (_, Service::UnreliableDatagram) => "UD",
            (_, Service::ExtendedReliableConnection) => "XRC",
        };
        let operation = match self.operation() {
            FLUSH => "Flush",
            ATOMIC_WRITE => "Atomic Write",
            operation => OPERATIONS.get(usize::from(operation))?,
        };
        Some(format!("{service} {operation}"))
    }

    fn operation(self) -> u8 {
        self.0 & 0x1f
    }

    pub(super) fn extensions(self) -> Extensions {
        let is_request = match self.role() {
            // A CNP's reserved bytes are left to its payload.
            Role::Cnp | Role::Unknown => return Extensions::default(),
            Role::Request | Role::ReadRequest => true,
            Role::ReadResponse | Role::Acknowledge => false,
        };
        let (service, operation) = (self.service(), self.operation());
        let is_datagram =
            matches!(service, Service::ReliableDatagram | Service::UnreliableDatagram);
        let has_xrceth = service == Service::ExtendedReliableConnection && is_request;
        Extensions {
            before_deth: if service == Service::ReliableDatagram { 4 } else { 0 },
            deth: is_datagram && is_request,
            before_reth: 4 * (usize::from(has_xrceth) + usize::from(operation == FLUSH)),
            reth: matches!(operation, 6 | 10..=12 | FLUSH | ATOMIC_WRITE),
            aeth: matches!(operation, 13 | 15..=18),
            last: match operation {
                3 | 5 | 9 | 11 | 22 | 23 => 4,
                18 => 8,
                19 | 20 => 28,
                _ => 0,
            },
        }
    }
}

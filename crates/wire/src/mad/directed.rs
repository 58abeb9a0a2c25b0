//! A route that is spelt out port by port, and so works before any LID or table does.

use std::fmt;

use railsight_model::ib::PortNumber;

/// The port by which to leave each node, starting with the sender.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DirectedRoute {
    hops: u8,
    ports: [u8; Self::MAX_HOPS],
}

impl DirectedRoute {
    pub const MAX_HOPS: usize = 63;
    /// To the sender's own node.
    pub const LOCAL: Self = Self { hops: 0, ports: [0; Self::MAX_HOPS] };

    pub fn new(ports: &[u8]) -> Option<Self> {
        ports.iter().try_fold(Self::LOCAL, |route, &port| route.then(PortNumber(port)))
    }

    /// One hop further, unless that is too far.
    pub fn then(mut self, port: PortNumber) -> Option<Self> {
        *self.ports.get_mut(usize::from(self.hops))? = port.0;
        self.hops += 1;
        Some(self)
    }

    pub fn hops(&self) -> usize {
        self.hops.into()
    }

    pub fn ports(&self) -> &[u8] {
        &self.ports[..self.hops()]
    }
}

impl fmt::Display for DirectedRoute {
    /// As `smpquery -D` takes it: `0,1,17`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.ports().iter().try_for_each(|port| write!(f, ",{port}"))
    }
}

impl fmt::Debug for DirectedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

//! A place to send and receive MADs: the kernel's device, or a port of a simulated fabric.

use std::io;
use std::time::{Duration, Instant};

use railsight_model::Lid;

use super::{Mad, TransactionId};

/// Where a MAD came from, or is to go. A response goes to the address of its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub lid: Lid,
    pub queue_pair: u32,
    pub service_level: u8,
    /// In the local port's P_Key table.
    pub pkey_index: u16,
    /// Which of the local port's LIDs is used.
    pub path_bits: u8,
}

impl Address {
    /// For an SMP that carries its own route.
    pub const DIRECTED: Self = Self::smp(Lid::PERMISSIVE);

    pub const fn smp(lid: Lid) -> Self {
        Self { lid, queue_pair: 0, service_level: 0, pkey_index: 0, path_bits: 0 }
    }

    /// For every class but subnet management.
    pub const fn general(lid: Lid) -> Self {
        Self { queue_pair: 1, ..Self::smp(lid) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    Mad(Address, Mad),
    /// A request of ours will get no response. This may come late, or never: keep your own time.
    Unanswered(TransactionId),
}

/// It is also the clock, so that a simulation can run faster than life.
pub trait MadPort: Send {
    fn now(&self) -> Instant;

    /// Sends a request once. A response that takes longer than `timeout` may be dropped.
    fn request(&mut self, to: Address, mad: &Mad, timeout: Duration) -> io::Result<()>;

    /// Sends a response of `length` bytes. One that is marked as RMPP goes in as many datagrams as it needs.
    fn respond(&mut self, to: Address, mad: &Mad, length: usize) -> io::Result<()>;

    /// Waits for something until `deadline`, though it may give up sooner.
    fn receive(&mut self, deadline: Instant) -> io::Result<Option<Arrival>>;

    /// Sets IsSM on the port for as long as it is open, and has SMInfo requests, traps and SA queries
    /// delivered here. Fails if another manager runs on this port.
    fn claim_for_manager(&mut self) -> io::Result<()>;
}

//! The subnet administrator, which answers the queries without which IPoIB, rdma_cm and MPI do not start.

use std::time::Instant;

use railsight_model::ib::{Partitions, PortId, SmSettings, Tables};
use railsight_model::{Guid, Lid};
use railsight_wire::mad::{Address, Mad, Notice, SmInfo};

use crate::Subnet;

/// The subnet as its manager has set it up.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub subnet: &'a Subnet,
    pub tables: &'a Tables,
    pub settings: &'a SmSettings,
    /// Every manager that is known, this one first.
    pub managers: &'a [SmInfo],
}

/// Something for the manager to send.
#[derive(Clone, Debug)]
pub enum Outgoing {
    Response {
        to: Address,
        mad: Mad,
        length: usize,
    },
    /// Its response, if any, comes back through [`Administrator::receive`].
    Report {
        to: Address,
        mad: Mad,
    },
}

#[derive(Default)]
pub struct Administrator {}

impl Administrator {
    /// Creates the partitions' multicast groups, and ends the memberships that P_Key tables no longer allow.
    /// Returns a sentence for each group that could not be made.
    pub fn apply_partitions(&mut self, _view: View, _partitions: &Partitions) -> Vec<String> {
        Vec::new()
    }

    /// Takes any MAD of the administration class.
    pub fn receive(&mut self, _view: View, _from: Address, _mad: &Mad, _now: Instant) {}

    pub fn port_joined(&mut self, _view: View, _port: Guid) {}

    /// Forgets the memberships, services and subscriptions of a port that is no longer in `view`.
    pub fn port_left(&mut self, _view: View, _port: Guid) {}

    /// Passes a trap on to those who subscribed to it.
    pub fn forward(&mut self, _view: View, _trap: &Notice) {}

    /// Ends leases, repeats reports, and returns all that is to be sent. Called ten times a second or more.
    pub fn poll(&mut self, _now: Instant) -> Vec<Outgoing> {
        Vec::new()
    }

    /// The multicast LIDs whose members have changed since the last call.
    pub fn take_changed_groups(&mut self) -> Vec<Lid> {
        Vec::new()
    }

    /// The multicast LIDs in use.
    pub fn groups(&self) -> Vec<Lid> {
        Vec::new()
    }

    /// Who has joined `group`, and whether each receives.
    pub fn members(&self, _view: View, _group: Lid) -> Vec<(PortId, bool)> {
        Vec::new()
    }
}

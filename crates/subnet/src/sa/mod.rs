//! The subnet administrator, which answers the queries without which IPoIB, rdma_cm and MPI do not start.

mod groups;
mod inventory;
mod limits;
mod membership;
mod mlids;
mod paths;
mod reach;
mod reports;
mod request;
mod services;
mod subscriptions;
#[cfg(test)]
mod tests;
mod wish;

use std::time::Instant;

use railsight_model::ib::{Partitions, PortId, SmSettings, Tables};
use railsight_model::{Guid, Lid};
use railsight_wire::mad::sa::{ClassPortInfo, ForwardingRecord, GuidRecord, InformInfo};
use railsight_wire::mad::sa::{InformRecord, LinkRecord, MemberRecord, NodeRecord, PathRecord};
use railsight_wire::mad::sa::{PkeyRecord, PortInfoRecord, Record, ServiceRecord};
use railsight_wire::mad::sa::{SmInfoRecord, SwitchInfoRecord};
use railsight_wire::mad::{Address, Mad, Method, Notice, SmInfo, Status, TrapNumber};

use self::groups::Groups;
use self::reports::Reports;
use self::request::{Answer, Request};
use self::services::Services;
use self::subscriptions::{Announcement, Subscriptions};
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
pub struct Administrator {
    groups: Groups,
    services: Services,
    subscriptions: Subscriptions,
    reports: Reports,
    responses: Vec<Outgoing>,
    /// Of the tables among `responses`.
    table_bytes: usize,
}

impl Administrator {
    const CLASS_VERSION: u8 = 2;

    /// Creates the partitions' multicast groups, and ends the memberships that P_Key tables no longer allow.
    /// Returns a sentence for each group that could not be made.
    pub fn apply_partitions(&mut self, view: View, partitions: &Partitions) -> Vec<String> {
        self.services.enforce_partitions(view);
        let problems = self.groups.apply_partitions(view, partitions);
        self.announce_groups(view);
        problems
    }

    /// Takes any MAD of the administration class.
    pub fn receive(&mut self, view: View, from: Address, mad: &Mad, now: Instant) {
        if mad.method() == Method::REPORT.response() {
            self.reports.acknowledge(from.lid, mad.transaction());
        }
        if mad.method().is_response() || matches!(mad.method(), Method::SEND | Method::TRAP) {
            return;
        }
        let (mad, length) = self
            .answer(view, from, mad, now)
            .unwrap_or_else(|status| (mad.bare_response(status), Mad::BYTES));
        self.table_bytes += if mad.is_rmpp() { length } else { 0 };
        self.responses.push(Outgoing::Response { to: from, mad, length });
        self.announce_groups(view);
    }

    fn answer(&mut self, view: View, from: Address, mad: &Mad, now: Instant) -> Answer {
        if (mad.base_version(), mad.class_version()) != (1, Self::CLASS_VERSION) {
            return Err(Status::BAD_VERSION);
        }
        let is_query = match mad.method() {
            Method::GET_TABLE if self.table_bytes >= limits::TABLE_BYTES => {
                return Err(Status::BUSY);
            }
            Method::GET | Method::GET_TABLE => true,
            Method::SET | Method::DELETE => false,
            _ => return Err(Status::UNSUPPORTED_METHOD),
        };
        let request = &Request::new(view, from, mad, now)?;
        self.services.expire(now);
        match (mad.attribute_id(), mad.method()) {
            (ClassPortInfo::ID, Method::GET) => request.confirm(&Self::class_port_info(view)),
            (MemberRecord::ID, Method::SET) => membership::join(request, &mut self.groups),
            (MemberRecord::ID, Method::DELETE) => membership::leave(request, &mut self.groups),
            (ServiceRecord::ID, Method::SET) => self.services.register(request),
            (ServiceRecord::ID, Method::DELETE) => self.services.withdraw(request),
            (InformInfo::ID, Method::SET) => self.subscriptions.set(request),
            _ if !is_query => Err(Status::UNSUPPORTED_ATTRIBUTE),
            (PathRecord::ID, _) => paths::list(request, &self.groups),
            (MemberRecord::ID, _) => membership::list(request, &self.groups),
            (ServiceRecord::ID, _) => self.services.list(request),
            (InformRecord::ID, _) => self.subscriptions.list(request),
            (NodeRecord::ID, _) => inventory::nodes(request),
            (PortInfoRecord::ID, _) => inventory::ports(request),
            (LinkRecord::ID, _) => inventory::links(request),
            (SmInfoRecord::ID, _) => inventory::managers(request),
            (SwitchInfoRecord::ID, _) => inventory::switches(request),
            (ForwardingRecord::ID, _) => inventory::forwarding_tables(request),
            (PkeyRecord::ID, _) => inventory::pkey_tables(request),
            (GuidRecord::ID, _) => inventory::guids(request),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    fn class_port_info(view: View) -> ClassPortInfo {
        let mut info = ClassPortInfo::default();
        info.set_base_version(1).set_class_version(Self::CLASS_VERSION);
        info.set_capabilities(ClassPortInfo::MULTICAST | ClassPortInfo::MATCHES_CAPABILITIES);
        info.set_second_capabilities(
            ClassPortInfo::MULTICAST_TOP
                | ClassPortInfo::EXTENDED_SPEEDS
                | ClassPortInfo::MATCHES_SECOND_CAPABILITIES
                | ClassPortInfo::SEND_ONLY_FULL_MEMBERS,
        );
        *info.set_response_time(view.settings.subnet_timeout)
    }

    pub fn port_joined(&mut self, view: View, port: Guid) {
        self.groups.forget_survey();
        self.announce(view, &Announcement::of_port(view, TrapNumber::PORT_JOINED, port));
    }

    /// Forgets the memberships, services and subscriptions of a port that is no longer in `view`.
    pub fn port_left(&mut self, view: View, port: Guid) {
        self.groups.forget_port(port);
        self.services.forget_port(port);
        self.subscriptions.forget_port(port);
        self.reports.forget_port(port);
        self.announce(view, &Announcement::of_port(view, TrapNumber::PORT_LEFT, port));
        self.announce_groups(view);
    }

    /// Passes a trap on to those who subscribed to it.
    pub fn forward(&mut self, view: View, trap: &Notice) {
        self.announce(view, &Announcement::of_trap(view, trap));
    }

    fn announce_groups(&mut self, view: View) {
        for (number, group) in self.groups.take_news() {
            self.announce(view, &Announcement::of_group(view, number, &group));
        }
    }

    fn announce(&mut self, view: View, announcement: &Announcement) {
        for listener in self.subscriptions.listeners(view, announcement) {
            self.reports.add(listener, announcement.report);
        }
    }

    /// Ends leases, repeats reports, and returns all that is to be sent. Called ten times a second or more.
    pub fn poll(&mut self, now: Instant) -> Vec<Outgoing> {
        self.services.expire(now);
        self.table_bytes = 0;
        let mut outgoing = std::mem::take(&mut self.responses);
        outgoing.extend(self.reports.take_due(now));
        outgoing
    }

    /// The multicast LIDs whose members have changed since the last call.
    pub fn take_changed_groups(&mut self) -> Vec<Lid> {
        self.groups.take_changed()
    }

    /// The multicast LIDs in use.
    #[cfg(test)]
    fn groups(&self) -> Vec<Lid> {
        self.groups.mlids().collect()
    }

    /// Who has joined `group`, and whether each receives.
    pub fn members(&self, view: View, group: Lid) -> Vec<(PortId, bool)> {
        let states = self.groups.states_at(group).into_iter();
        states.filter_map(|(guid, state)| Some((view.present(guid)?, state.receives()))).collect()
    }
}

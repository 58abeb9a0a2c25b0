//! Who asks, what they may see and do, and how records become an answer.

use std::time::Instant;

use railsight_model::ib::{Key, PortId};
use railsight_model::{Gid, Guid, Lid, Pkey};
use railsight_wire::mad::sa::{Components, HEADER_BYTES, Pattern, Record};
use railsight_wire::mad::{Address, Mad, Method, Status};

use super::{View, limits};

/// A response and its length, or the reason for refusing.
pub(super) type Answer = Result<(Mad, usize), Status>;

pub(super) struct Request<'a> {
    pub view: View<'a>,
    pub from: Address,
    pub mad: &'a Mad,
    pub now: Instant,
    pub sender: Sender,
}

#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub port: PortId,
    /// It has shown the SA_Key.
    pub is_trusted: bool,
}

impl Sender {
    /// Whether it may learn that the end port `other` exists.
    pub(super) fn sees(self, view: View, other: PortId) -> bool {
        self.is_trusted || self.port == other || view.shared_keys(self.port, other).next().is_some()
    }

    pub(super) fn sees_partition(self, view: View, partition: Pkey) -> bool {
        self.is_trusted || view.is_in(self.port, partition)
    }
}

impl<'a> Request<'a> {
    pub(super) fn new(
        view: View<'a>,
        from: Address,
        mad: &'a Mad,
        now: Instant,
    ) -> Result<Self, Status> {
        let is_trusted = mad.sa_key() != Key::NONE;
        if is_trusted && mad.sa_key() != view.settings.sa_key {
            return Err(Status::DENIED);
        }
        let port = view.subnet.port_with_lid(from.lid).ok_or(Status::DENIED)?;
        Ok(Self { view, from, mad, now, sender: Sender { port, is_trusted } })
    }

    /// Refuses components that the record does not have, rather than ignore them.
    pub(super) fn query<R: Record>(&self) -> Result<Query<R>, Status> {
        let components = self.mad.components();
        if !R::ALL.has(components) {
            return Err(Status::REQUEST_INVALID);
        }
        Ok(Query { asked: Pattern::new(self.mad.record(), components).wanted(), components })
    }

    /// The end ports that the sender sees and that have `lid` and `guid`, where those are given.
    /// Either one spares a walk over the subnet.
    pub(super) fn visible_ports(&self, lid: Option<Lid>, guid: Option<Guid>) -> Vec<PortId> {
        let View { subnet, .. } = self.view;
        let mut ports = match (lid, guid) {
            (Some(lid), _) => Vec::from_iter(subnet.port_with_lid(lid)),
            (None, Some(guid)) => Vec::from_iter(self.view.present(guid)),
            (None, None) => subnet.topology.addressed().map(|(port, _)| port).collect(),
        };
        ports.retain(|&port| {
            guid.is_none_or(|guid| self.view.guid(port) == guid)
                && self.sender.sees(self.view, port)
        });
        ports
    }

    /// The port that `gid` names, if the sender may join, leave or register for it.
    pub(super) fn acting_for(&self, gid: Gid) -> Result<PortId, Status> {
        let guid = self.view.guid_in(gid)?;
        if !self.sender.is_trusted && guid != self.view.guid(self.sender.port) {
            return Err(Status::DENIED);
        }
        self.view.present(guid).ok_or(Status::INVALID_GID)
    }

    pub(super) fn confirm<R: Record>(&self, record: &R) -> Answer {
        Ok((self.mad.record_response(record), Mad::BYTES))
    }

    /// Answers a GetTable with all of `records`, and a Get with the only one.
    pub(super) fn list<R: Record>(&self, records: impl Iterator<Item = R>) -> Answer {
        if self.mad.method() != Method::GET_TABLE {
            return self.confirm(&only(records)?);
        }
        let mut records = records.fuse();
        let room = (limits::TABLE_BYTES - HEADER_BYTES) / R::BYTES;
        let table = self.mad.table_response(records.by_ref().take(room));
        if records.next().is_some() { Err(Status::NO_RESOURCES) } else { Ok(table) }
    }
}

pub(super) fn only<T>(mut matches: impl Iterator<Item = T>) -> Result<T, Status> {
    let first = matches.next().ok_or(Status::NO_RECORDS)?;
    if matches.next().is_some() { Err(Status::TOO_MANY_RECORDS) } else { Ok(first) }
}

/// The record of a request.
pub(super) struct Query<R> {
    /// Zero in the components that are not given.
    pub asked: R,
    components: Components,
}

impl<R: Record> Query<R> {
    pub(super) fn has(&self, components: Components) -> bool {
        self.components.has(components)
    }

    pub(super) fn require(&self, components: Components) -> Result<(), Status> {
        if self.has(components) { Ok(()) } else { Err(Status::INSUFFICIENT_COMPONENTS) }
    }

    pub(super) fn given<T>(&self, component: Components, field: fn(&R) -> T) -> Option<T> {
        self.has(component).then(|| field(&self.asked))
    }

    /// Compares every component that is given, but for those that the caller `handles` by itself.
    pub(super) fn pattern_without(&self, handles: Components) -> Pattern<R> {
        Pattern::new(self.asked, self.components - handles)
    }
}

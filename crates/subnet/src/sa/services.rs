//! ServiceRecord (IBA 15.2.5.14): what ports offer, for as long as their leases run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use railsight_model::{Guid, Pkey};
use railsight_wire::mad::Status;
use railsight_wire::mad::sa::ServiceRecord;

use super::request::{Answer, Request, only};
use super::{View, limits};

const NO_KEY: [u8; 16] = [0; 16];

/// What tells one service from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    port: Guid,
    id: u64,
    /// Empty for a service in all the port's partitions.
    partition: Pkey,
}

struct Service {
    record: ServiceRecord,
    ends: Option<Instant>,
}

impl Service {
    fn as_shown(&self, request: &Request) -> ServiceRecord {
        let mut record = self.record;
        if let Some(ends) = self.ends {
            let left = ends.saturating_duration_since(request.now);
            record.set_lease(left.as_millis().div_ceil(1000) as u32);
        }
        if !request.sender.is_trusted {
            record.set_key(NO_KEY);
        }
        record
    }

    /// The key keeps a port's other users from changing it.
    fn unlock(&self, request: &Request, key: [u8; 16]) -> Result<(), Status> {
        let is_open = request.sender.is_trusted || [NO_KEY, key].contains(&self.record.key());
        if is_open { Ok(()) } else { Err(Status::DENIED) }
    }
}

#[derive(Default)]
pub(super) struct Services {
    by_name: BTreeMap<Name, Service>,
    leases: BTreeSet<(Instant, Name)>,
}

impl Services {
    pub(super) fn register(&mut self, request @ &Request { view, .. }: &Request) -> Answer {
        let query = request.query::<ServiceRecord>()?;
        query.require(ServiceRecord::SERVICE_ID | ServiceRecord::PORT)?;
        let mut record = query.asked;
        let port = request.acting_for(record.port())?;
        let name =
            Name { port: view.guid(port), id: record.id(), partition: record.pkey().limited() };
        if !name.partition.is_empty() && !view.is_in(port, name.partition) {
            return Err(Status::REQUEST_INVALID);
        }
        if let Some(old) = self.by_name.get(&name) {
            old.unlock(request, record.key())?;
        } else if self.by_name.len() >= limits::SERVICES
            || self.of(Some(name.port)).count() >= limits::SERVICES_PER_PORT
        {
            return Err(Status::NO_RESOURCES);
        }
        if !query.has(ServiceRecord::LEASE) {
            record.set_lease(ServiceRecord::FOR_EVER);
        }
        let lease = Some(record.lease()).filter(|&lease| lease != ServiceRecord::FOR_EVER);
        let ends =
            lease.and_then(|lease| request.now.checked_add(Duration::from_secs(lease.into())));
        let service = Service { record, ends };
        let answer = request.confirm(&service.as_shown(request));
        self.remove(name);
        self.leases.extend(ends.map(|ends| (ends, name)));
        self.by_name.insert(name, service);
        answer
    }

    /// Of the one service that matches. Where no port is named, it is the sender's.
    pub(super) fn withdraw(&mut self, request @ &Request { view, .. }: &Request) -> Answer {
        let query = request.query::<ServiceRecord>()?;
        let port = match query.given(ServiceRecord::PORT, ServiceRecord::port) {
            Some(gid) => request.acting_for(gid)?,
            None => request.sender.port,
        };
        // Clients send back the record that they registered, whose lease has since run down.
        let handled = ServiceRecord::PORT | ServiceRecord::PKEY | ServiceRecord::LEASE;
        let pattern = query.pattern_without(handled | ServiceRecord::KEY);
        let pkey = query.given(ServiceRecord::PKEY, ServiceRecord::pkey);
        let (&name, service) = only(
            self.of(Some(view.guid(port)))
                .filter(|(name, service)| name.is_in(pkey) && pattern.matches(&service.record)),
        )?;
        service.unlock(request, query.asked.key())?;
        let answer = request.confirm(&service.as_shown(request));
        self.remove(name);
        answer
    }

    pub(super) fn list(&self, request @ &Request { view, sender, .. }: &Request) -> Answer {
        let query = request.query::<ServiceRecord>()?;
        let pattern = query.pattern_without(ServiceRecord::PORT | ServiceRecord::PKEY);
        let pkey = query.given(ServiceRecord::PKEY, ServiceRecord::pkey);
        let port = query.given(ServiceRecord::PORT, ServiceRecord::port);
        let port = port.map(|gid| view.guid_in(gid)).transpose()?;
        let is_visible = |name: &Name| {
            let leads_there =
                |key: Pkey| name.partition.is_empty() || key.limited() == name.partition;
            let is_reached = |port| view.shared_keys(sender.port, port).any(leads_there);
            sender.is_trusted || view.present(name.port).is_some_and(is_reached)
        };
        request.list(self.of(port).filter_map(|(name, service)| {
            let record = service.as_shown(request);
            (pattern.matches(&record) && name.is_in(pkey) && is_visible(name)).then_some(record)
        }))
    }

    /// The services of `port`, or of every port.
    fn of(&self, port: Option<Guid>) -> impl Iterator<Item = (&Name, &Service)> {
        let first = Name { port: port.unwrap_or(Guid(0)), id: 0, partition: Pkey(0) };
        let rest = self.by_name.range(first..);
        rest.take_while(move |(name, _)| port.is_none_or(|port| name.port == port))
    }

    fn remove(&mut self, name: Name) {
        if let Some(Service { ends: Some(ends), .. }) = self.by_name.remove(&name) {
            self.leases.remove(&(ends, name));
        }
    }

    pub(super) fn expire(&mut self, now: Instant) {
        while let Some(&(_, name)) = self.leases.first().filter(|(ends, _)| *ends <= now) {
            self.remove(name);
        }
    }

    pub(super) fn forget_port(&mut self, port: Guid) {
        let names: Vec<_> = self.of(Some(port)).map(|(&name, _)| name).collect();
        names.into_iter().for_each(|name| self.remove(name));
    }

    /// Removes the services in partitions that their ports are no longer in.
    pub(super) fn enforce_partitions(&mut self, view: View) {
        let mut names: Vec<_> = self.by_name.keys().copied().collect();
        names.retain(|name| {
            let is_in =
                view.present(name.port).is_some_and(|port| view.is_in(port, name.partition));
            !name.partition.is_empty() && !is_in
        });
        names.into_iter().for_each(|name| self.remove(name));
    }
}

impl Name {
    fn is_in(&self, asked: Option<Pkey>) -> bool {
        asked.is_none_or(|pkey| pkey.limited() == self.partition)
    }
}

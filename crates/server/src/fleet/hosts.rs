//! The hosts, as their agents tell of them and as the plan has them.

use jiff::Timestamp;
use railsight_api::HostMode;
use railsight_model::{Fabric, Host, Layout, NodeName};
use railsight_store::HostRecord;

use super::{Fleet, Refusal};

impl Fleet {
    pub(crate) fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn knows(&self, node: &NodeName) -> Result<(), Refusal> {
        self.record(node).map(|_| ())
    }

    pub(crate) fn hosts_in_service(&self) -> impl Iterator<Item = &NodeName> {
        self.records
            .iter()
            .filter(|(_, record)| record.service.mode == HostMode::Active)
            .map(|(node, _)| node)
    }

    /// Every host that is not retired. Those in service have the cables that switches tell of.
    pub(crate) fn present_hosts(&self) -> impl Iterator<Item = &Host> {
        let records = self.records.values().filter(|it| it.service.mode != HostMode::Retired);
        records.map(|record| self.as_planned(record))
    }

    /// A host in service whose agent is reporting, or else why it is not.
    pub(crate) fn available_host(&self, node: &NodeName, now: Timestamp) -> Result<&Host, String> {
        let (record, cursor) =
            self.records.get(node).zip(self.cursors.get(node)).ok_or("it has no agent")?;
        match record.service.mode {
            HostMode::Retired => Err("it is retired".into()),
            HostMode::Maintenance => Err("it is in maintenance".into()),
            HostMode::Active if self.is_silent(cursor, now) => Err("its agent is silent".into()),
            HostMode::Active => Ok(self.as_planned(record)),
        }
    }

    /// One that the plan lacks is as its agent told it.
    pub(super) fn as_planned<'a>(&'a self, record: &'a HostRecord) -> &'a Host {
        self.fabric.hosts.get(&record.host.name).unwrap_or(&record.host)
    }

    /// Adds what sweeps and switches know of its cables.
    pub(super) fn with_cables(&self, mut host: Host) -> Host {
        self.subnets.seating.place(&mut host);
        self.add_cables(&mut host);
        host
    }
}

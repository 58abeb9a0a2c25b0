//! What a file says of hosts' ports, whichever tool wrote it.

use std::collections::{BTreeMap, HashMap};

use railsight_ethernet::{NicFacts, PortReport};
use railsight_model::{NicName, Transport};

use super::Counters;
use super::sections::Section;
use crate::port_table::{PortTable, next_unnamed};
use crate::remark::{Remark, Warnings};

#[derive(Debug, Default, PartialEq)]
pub struct Dump {
    pub format: &'static str,
    pub ports: Vec<DumpedPort>,
    /// What was copied from sysfs: each host's files, by their paths below `/sys`.
    pub trees: BTreeMap<Option<String>, BTreeMap<String, String>>,
    /// How many there were of the things that only this format lists.
    pub counts: BTreeMap<&'static str, usize>,
    pub warnings: Vec<Remark>,
}

#[derive(Debug, Default, PartialEq)]
pub struct DumpedPort {
    /// Known from a prompt, or from the label that `pdsh` puts before each line.
    pub host: Option<String>,
    pub report: PortReport,
    pub counters: Counters,
    /// The first, where the file holds several readings of the port.
    pub earlier: Option<Counters>,
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) dump: Dump,
    pub(super) warnings: Warnings,
    ports: PortTable<DumpedPort>,
    unnamed: HashMap<Option<String>, usize>,
}

impl Draft {
    pub(super) fn new(format: &'static str) -> Self {
        Self { dump: Dump { format, ..Dump::default() }, ..Self::default() }
    }

    pub(super) fn port(&mut self, host: &Option<String>, name: &str) -> &mut DumpedPort {
        self.ports.named(host, name, || {
            let report = PortReport { name: name.into(), ..PortReport::default() };
            DumpedPort { host: host.clone(), report, ..DumpedPort::default() }
        })
    }

    /// The port that the section's command names, or else a new one.
    pub(super) fn port_of(&mut self, section: &Section) -> &mut DumpedPort {
        let unnamed = || next_unnamed(self.unnamed.entry(section.host.clone()).or_default());
        let name = section.interface.clone().unwrap_or_else(unnamed);
        self.port(&section.host, &name)
    }

    pub(super) fn count(&mut self, what: &'static str, more: usize) {
        *self.dump.counts.entry(what).or_default() += more;
    }

    pub(super) fn finish(self) -> Result<Dump, Remark> {
        let mut ports = self.ports.finish()?;
        ports.iter_mut().for_each(|port| port.report.readings = port.counters.readings());
        Ok(Dump { ports, warnings: self.warnings.into_vec(), ..self.dump })
    }
}

impl DumpedPort {
    pub(super) fn take_reading(&mut self, counters: Counters) {
        let last = std::mem::replace(&mut self.counters, counters);
        if self.earlier.is_none() && last != Counters::default() {
            self.earlier = Some(last);
        }
    }

    /// For a file that names no RDMA device, but shows that there is one.
    pub(super) fn nic(&mut self, technology: Transport) -> &mut NicFacts {
        let name = NicName::lossy(&self.report.name);
        self.report.nic.get_or_insert_with(|| NicFacts::new(name, technology))
    }
}

/// As `RdmaPort::nic_name` has it.
pub(super) fn nic_name(device: &str, port: u8) -> String {
    if port == 1 { device.into() } else { format!("{device}/{port}") }
}

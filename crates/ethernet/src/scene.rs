//! The fabric at one moment: ports, the cables between them, and how fast their counters rise.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use railsight_model::{NicName, PortRef, Subject, text};

use crate::{Device, DeviceReport, Metric, PortReport, Priority, Series, figure};

/// A port's place in one [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortIndex(pub usize);

#[derive(Clone, Debug)]
pub struct PortState {
    pub(crate) report: Arc<DeviceReport>,
    pub(crate) place: usize,
    /// None if the far end is not known, or sends no reports.
    pub peer: Option<PortIndex>,
    /// By how much each total rose in `span`. Empty until the port has been read twice.
    pub rises: BTreeMap<Series, u64>,
    pub span: Duration,
}

impl PortState {
    pub fn owner(&self) -> &DeviceReport {
        &self.report
    }

    pub fn device(&self) -> &Device {
        &self.report.device
    }

    pub fn is_host(&self) -> bool {
        matches!(self.report.device, Device::Host(_))
    }

    /// The latest report.
    pub fn port(&self) -> &PortReport {
        &self.report.ports[self.place]
    }

    /// Without a class it is the port's own figure, or failing that the sum of its classes'.
    pub fn rise(&self, metric: Metric, class: Option<Priority>) -> Option<u64> {
        figure(&self.rises, metric, class)
    }

    /// Each second.
    pub fn rate(&self, metric: Metric, class: Option<Priority>) -> Option<f64> {
        Some(self.rise(metric, class)? as f64 / self.span.as_secs_f64())
    }

    /// The latest reading of a level, or of a total.
    pub fn level(&self, metric: Metric, class: Option<Priority>) -> Option<u64> {
        figure(&self.port().readings, metric, class)
    }

    /// None also for a speed that makes no sense.
    pub fn gbit_per_s(&self) -> Option<f64> {
        self.port().rate_gbit_per_s.filter(|rate| rate.is_normal() && *rate > 0.0)
    }

    /// The share of the link that `TxBytes` or `RxBytes` takes.
    pub fn utilisation(&self, bytes: Metric, class: Option<Priority>) -> Option<f64> {
        let capacity = self.port().rate_gbit_per_s.filter(|&rate| rate > 0.0)? * 1e9 / 8.0;
        Some(self.rate(bytes, class)? / capacity)
    }

    /// `leaf03 Ethernet1/7`, safe to print.
    pub fn name(&self) -> String {
        format!("{} {}", self.device(), text::printable(&self.port().name))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scene {
    /// By device, so that the ports of one stand together.
    pub ports: Vec<PortState>,
}

impl Scene {
    pub fn iter(&self) -> impl Iterator<Item = (PortIndex, &PortState)> {
        self.ports.iter().enumerate().map(|(index, port)| (PortIndex(index), port))
    }

    /// All the ports of the device that has `port`.
    pub fn siblings(&self, port: PortIndex) -> impl Iterator<Item = PortIndex> + use<> {
        let first = port.0 - self[port].place;
        (first..first + self[port].report.ports.len()).map(PortIndex)
    }

    /// The device and port at the far end, whether or not that reports. Safe to print.
    pub fn far_end(&self, port: PortIndex) -> Option<(String, String)> {
        let (device, port) = match (self[port].peer, &self[port].port().neighbour) {
            (Some(far), _) => (self[far].device().name(), &self[far].port().name),
            (None, Some(heard)) => (heard.device.as_str(), &heard.port),
            (None, None) => return None,
        };
        Some((text::printable(device).into(), text::printable(port).into()))
    }

    /// The port as a finding names it, with the far end of its cable.
    pub fn subject(&self, index: PortIndex) -> Subject {
        let (state, (peer, peer_port)) = (&self[index], self.far_end(index).unzip());
        let PortReport { name, nic, .. } = state.port();
        match state.device() {
            Device::Host(node) => Subject::Nic(PortRef {
                node: node.clone(),
                nic: nic.as_ref().map_or_else(|| NicName::lossy(name), |nic| nic.name.clone()),
                interface: Some(name.clone()),
                address: nic.as_ref().and_then(|nic| Some(nic.addresses.first()?.addr())),
                switch: peer,
                port: peer_port,
            }),
            Device::Switch(switch) => {
                Subject::SwitchPort { switch: switch.clone(), port: name.clone(), peer, peer_port }
            }
        }
    }
}

impl Index<PortIndex> for Scene {
    type Output = PortState;

    fn index(&self, index: PortIndex) -> &PortState {
        &self.ports[index.0]
    }
}

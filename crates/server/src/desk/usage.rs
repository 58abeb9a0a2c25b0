//! How busy and how strained a port is, in words that fit both Ethernet and InfiniBand.

use std::collections::HashMap;

use railsight_analysis::ib::watch::Activity;
use railsight_ethernet::{Device, Metric, PortIndex, PortState, SwitchNames};
use railsight_model::{Host, Nic};

use crate::ethernet::Picture;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// Of the link's rate, in the busier direction that the port counts.
    pub load: Option<f64>,
    /// None if the port does not count pauses, and has nothing else to tell.
    pub strain: Option<Strain>,
}

/// The worst that happened in the latest interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strain {
    None,
    /// ECN marks, or short waits for credit.
    Queueing,
    /// PFC pauses, or long waits for credit.
    Stopped,
    /// Drops, errors, or a watchdog.
    Losing,
}

impl Strain {
    fn worst(is_losing: bool, is_stopped: bool, is_queueing: bool) -> Self {
        let all =
            [(is_losing, Self::Losing), (is_stopped, Self::Stopped), (is_queueing, Self::Queueing)];
        all.into_iter().find(|&(is_so, _)| is_so).map_or(Self::None, |(_, strain)| strain)
    }
}

impl From<&Activity> for Usage {
    fn from(&Activity { load, waits, waits_long, discards }: &Activity) -> Self {
        Self { load, strain: Some(Strain::worst(discards, waits_long, waits)) }
    }
}

pub(super) fn counts_pauses(port: &PortState) -> bool {
    [Metric::PauseSent, Metric::PauseReceived].iter().any(|&it| port.rise(it, None).is_some())
}

/// The Ethernet ports, by the names that cables have for them.
pub(super) struct Meters<'a> {
    picture: &'a Picture,
    of_switches: HashMap<(&'a str, &'a str), PortIndex>,
    of_hosts: HashMap<(&'a str, &'a str), PortIndex>,
    /// A switch's name by LLDP, and the one that it reports under, where they differ.
    pub aliases: HashMap<String, String>,
}

impl<'a> Meters<'a> {
    pub(super) fn new(picture: &'a Picture, names: &'a SwitchNames) -> Self {
        let (of_switches, of_hosts, aliases) = Default::default();
        let mut meters = Self { picture, of_switches, of_hosts, aliases };
        let mut index = (0..).map(PortIndex);
        for ports in picture.scene.ports.chunk_by(|a, b| a.device() == b.device()) {
            let device = ports[0].device();
            let name = names.of(device).unwrap_or(device.name());
            if name != device.name() {
                meters.aliases.insert(name.into(), device.name().into());
            }
            let known = match device {
                Device::Host(_) => &mut meters.of_hosts,
                Device::Switch(_) => &mut meters.of_switches,
            };
            known.extend(ports.iter().map(|it| (name, it.port().name.as_str())).zip(&mut index));
        }
        meters
    }

    pub(super) fn of_switch(&self, switch: &str, port: &str) -> Option<PortIndex> {
        self.of_switches.get(&(switch, port)).copied()
    }

    /// `interface` is the physical one, where LLDP tells it.
    pub(super) fn of_nic(&self, host: &Host, nic: &Nic, interface: &str) -> Option<PortIndex> {
        let find = |port| self.of_hosts.get(&(host.name.as_str(), port)).copied();
        find(interface).or_else(|| find(nic.label()))
    }

    pub(super) fn peer(&self, port: PortIndex) -> Option<PortIndex> {
        self.picture.scene[port].peer
    }

    pub(super) fn rate_gbit_per_s(&self, port: PortIndex) -> Option<f64> {
        self.picture.scene[port].port().rate_gbit_per_s
    }

    /// None until it has been read twice.
    pub(super) fn usage(&self, port: PortIndex) -> Option<Usage> {
        let state = Some(&self.picture.scene[port]).filter(|state| !state.span.is_zero())?;
        let loads = [Metric::TxBytes, Metric::RxBytes].map(|bytes| state.utilisation(bytes, None));
        let [losses, pauses, marks, _] = self.picture.troubles[port.0].map(|rate| rate > 0);
        let load = loads.into_iter().flatten().reduce(f64::max);
        let is_known = losses || marks || counts_pauses(state);
        Some(Usage { load, strain: is_known.then(|| Strain::worst(losses, pauses, marks)) })
    }
}

//! One name for each switch: the one that hosts hear by LLDP, if they do.

use std::collections::{BTreeMap, BTreeSet};

use railsight_model::{Neighbour, text};

use crate::{Device, Scene};

#[derive(Debug, Default)]
pub struct SwitchNames {
    /// By [`device_key`], each way in which a switch is written, and its name.
    spellings: BTreeMap<String, BTreeSet<(String, String)>>,
}

impl SwitchNames {
    /// Of the switches at the far ends of hosts' cables.
    pub fn heard<'a>(neighbours: impl IntoIterator<Item = &'a Neighbour>) -> Self {
        let heard: BTreeSet<_> =
            neighbours.into_iter().map(|it| (it.switch.as_ref(), &it.chassis_id)).collect();
        let mut names = Self::default();
        for (name, chassis) in heard {
            let name = name.unwrap_or(chassis);
            [name, chassis].into_iter().for_each(|spelling| names.add(spelling, name));
        }
        names
    }

    /// Adds the switches that report. One that no host hears keeps its own name, and so do several
    /// that would get the same, as those do whose host name was never set.
    pub fn meet(&mut self, scene: &Scene) {
        let switches = scene.ports.iter().filter(|state| state.place == 0 && !state.is_host());
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        for report in switches.map(|state| state.owner()) {
            let own = report.device.name();
            let heard = report.aliases.iter().find_map(|alias| self.find(alias));
            let name = heard.or_else(|| self.find(own)).unwrap_or(own);
            claims.entry(name.to_owned()).or_default().push(report);
        }
        for (name, reports) in &claims {
            for report in reports {
                let own = report.device.name();
                let name = if reports.len() == 1 { name } else { own };
                report.names().for_each(|spelling| self.add(spelling, name));
            }
        }
    }

    /// None for a host.
    pub fn of<'a>(&'a self, device: &'a Device) -> Option<&'a str> {
        match device {
            Device::Switch(own) => Some(self.find(own).unwrap_or(own)),
            Device::Host(_) => None,
        }
    }

    /// None unless it is one known switch. An exact spelling wins.
    pub(crate) fn find(&self, spelling: &str) -> Option<&str> {
        let known = self.spellings.get(&device_key(spelling))?;
        let only = |fits: fn(&str, &str) -> bool| {
            let fitting = known.iter().filter(|(known, _)| fits(known, spelling));
            let mut names = fitting.map(|(_, name)| name.as_str());
            names.next().filter(|&first| names.all(|other| other == first))
        };
        only(|a, b| a == b).or_else(|| only(text::is_same_host))
    }

    pub(crate) fn add(&mut self, spelling: &str, name: &str) {
        let known = self.spellings.entry(device_key(spelling)).or_default();
        known.insert((spelling.into(), name.into()));
    }
}

/// `Leaf1.example.net` is `leaf1`. An address stays whole.
pub fn device_key(device: &str) -> String {
    let is_address = device.parse::<std::net::IpAddr>().is_ok();
    if is_address { device } else { device.split('.').next().unwrap_or(device) }.to_lowercase()
}

/// `Eth1/7` is `Ethernet1/7`.
pub fn port_key(port: &str) -> String {
    port.to_lowercase().replace("ethernet", "eth")
}

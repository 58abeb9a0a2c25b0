//! The cables between switches and the owners of addresses, from reports and the operator's list.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{AddressOwner, SwitchPort, Wiring};

use crate::names::{device_key, port_key};
use crate::{PortState, Scene, SwitchNames};

/// A switch that stops reporting, or a cable that goes down, is still to be named in its finding.
const REMEMBERED: Duration = Duration::from_secs(3600);

/// What switches have said of their wiring, and when it last held.
#[derive(Default)]
pub struct WiringMemory {
    cables: BTreeMap<[SwitchPort; 2], Timestamp>,
    /// By the switch's own name.
    switches: BTreeMap<String, Said>,
}

struct Said {
    /// The [`device_key`] of each of its names.
    keys: Vec<String>,
    claims: Vec<(IpAddr, AddressOwner)>,
    at: Timestamp,
}

impl WiringMemory {
    /// `names` has met `scene`. For an address in `listed`, only that counts.
    pub fn update(
        &mut self,
        scene: &Scene,
        names: &mut SwitchNames,
        listed: &[(IpAddr, AddressOwner)],
        now: Timestamp,
    ) -> Wiring {
        for (_, AddressOwner { switch, .. }) in listed {
            if names.find(switch).is_none() {
                names.add(switch, switch);
            }
        }
        self.note_switches(scene, names, now);
        self.note_cables(scene, names, now);
        let cables: BTreeSet<_> = self.cables.keys().cloned().collect();

        let ports = port_spellings(scene, names, &cables);
        let respelt = listed.iter().map(|(address, AddressOwner { switch, port })| {
            let switch = names.find(switch).unwrap_or(switch);
            let known = |port: &str| ports.get(&(switch, port_key(port))).copied();
            let port = port.as_deref().map(|port| known(port).unwrap_or(port).to_owned());
            (*address, AddressOwner { switch: switch.into(), port })
        });
        let mut owners = sole_owners(self.switches.values().flat_map(|said| &said.claims).cloned());
        owners.extend(sole_owners(respelt));
        let addresses = owners.into_iter().filter_map(|(address, owner)| Some((address, owner?)));
        Wiring { addresses: addresses.collect(), cables }
    }

    fn note_cables(&mut self, scene: &Scene, names: &SwitchNames, now: Timestamp) {
        let end = |state: &PortState| {
            let switch = names.of(state.device())?.into();
            Some(SwitchPort { switch, port: state.port().name.clone() })
        };
        // Such a switch is silent if its port is not found, and has named its ports better itself.
        let have_reported: BTreeSet<_> = self.switches.values().flat_map(|it| &it.keys).collect();
        let (mut heard, mut taken, mut mute) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (near, state) in scene.ports.iter().filter_map(|state| Some((end(state)?, state))) {
            let far = match (state.peer, &state.port().neighbour) {
                (Some(far), _) => end(&scene[far]),
                (None, Some(peer)) if !have_reported.contains(&device_key(&peer.device)) => (names
                    .find(&peer.device))
                .map(|switch| SwitchPort { switch: switch.into(), port: peer.port.clone() }),
                (None, _) => {
                    mute.extend((state.port().is_up == Some(true)).then_some(near));
                    continue;
                }
            };
            taken.extend(far.iter().chain([&near]).cloned());
            heard.extend(far.filter(|far| far.switch != near.switch).map(|far| [near, far]));
        }
        // A cable that is up and carries nothing, not even LLDP, is the one most in need of a name.
        self.cables.retain(|ends, held_at| {
            if ends.iter().any(|end| mute.contains(end)) {
                *held_at = now;
            }
            now < *held_at + REMEMBERED && !ends.iter().any(|end| taken.contains(end))
        });
        for mut ends in heard {
            ends.sort();
            self.cables.insert(ends, now);
        }
    }

    fn note_switches(&mut self, scene: &Scene, names: &SwitchNames, now: Timestamp) {
        self.switches.retain(|_, said| now < said.at + REMEMBERED);
        for report in scene.ports.iter().filter(|state| state.place == 0).map(PortState::owner) {
            let Some(switch) = names.of(&report.device) else { continue };
            let claim = |address, port| (address, AddressOwner { switch: switch.into(), port });
            let on_ports = report.ports.iter().flat_map(|port| {
                port.addresses.iter().map(|&address| claim(address, Some(port.name.clone())))
            });
            let mut claims: Vec<_> = on_ports.collect();
            let placed: BTreeSet<_> = claims.iter().map(|&(address, _)| address).collect();
            let others = report.addresses.iter().filter(|address| !placed.contains(address));
            claims.extend(others.map(|&address| claim(address, None)));
            let own = report.device.name();
            let keys = report.names().map(device_key);
            self.switches.insert(own.into(), Said { keys: keys.collect(), claims, at: now });
        }
    }
}

/// The name that cables have for a port, by its switch and the [`port_key`] of any of its names.
fn port_spellings<'a>(
    scene: &'a Scene,
    names: &'a SwitchNames,
    cables: &'a BTreeSet<[SwitchPort; 2]>,
) -> BTreeMap<(&'a str, String), &'a str> {
    let ports = scene.ports.iter().filter_map(|it| Some((names.of(it.device())?, it.port())));
    let aliases = ports.clone().flat_map(|(switch, port)| {
        port.aliases.iter().map(move |alias| (switch, alias, &port.name))
    });
    // One port's alias may be another's name, which then wins.
    let all = (aliases.chain(ports.map(|(switch, port)| (switch, &port.name, &port.name))))
        .chain(cables.iter().flatten().map(|end| (end.switch.as_str(), &end.port, &end.port)));
    all.map(|(switch, spelling, name)| ((switch, port_key(spelling)), name.as_str())).collect()
}

/// An address that several switches share, as an anycast gateway's, has no owner. One that several
/// ports of a switch share has no port.
fn sole_owners(
    claims: impl Iterator<Item = (IpAddr, AddressOwner)>,
) -> BTreeMap<IpAddr, Option<AddressOwner>> {
    let mut owners = BTreeMap::new();
    for (address, claim) in claims {
        let owner = owners.entry(address).or_insert_with(|| Some(claim.clone()));
        owner.take_if(|owner| owner.switch != claim.switch);
        if let Some(owner) = owner.as_mut().filter(|owner| owner.port != claim.port) {
            owner.port = None;
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use railsight_model::Neighbour;

    use super::*;
    use crate::{Device, DeviceReport, Observatory, Peer, PortReport};

    /// Each port is its name, then any addresses, then after `>` what it hears. `-` is down.
    fn switch(name: &str, alias: &str, ports: &[&str]) -> DeviceReport {
        let port = |line: &&str| {
            let (own, far) = line.split_once(" > ").unwrap_or((line, ""));
            let mut words = own.split(' ');
            let peer =
                |(device, port): (&str, &str)| Peer { device: device.into(), port: port.into() };
            PortReport {
                name: words.next().unwrap().into(),
                addresses: words.map(|word| word.parse().unwrap()).collect(),
                is_up: Some(far != "-"),
                neighbour: far.split_once(' ').map(peer),
                ..PortReport::default()
            }
        };
        let report =
            DeviceReport::new(Device::Switch(name.into()), ports.iter().map(port).collect());
        DeviceReport { aliases: vec![alias.into()], ..report }
    }

    fn told(
        memory: &mut WiringMemory,
        minute: i64,
        reports: &[DeviceReport],
        listed: &[(&str, &str, &str)],
    ) -> Vec<String> {
        let now = Timestamp::from_second(minute * 60).unwrap();
        let mut observatory = Observatory::new(Duration::from_secs(15));
        reports.iter().for_each(|report| observatory.record(report.clone(), now).unwrap());
        let heard = |name: &str| Neighbour { switch: Some(name.into()), ..Neighbour::default() };
        let heard = ["Leaf1.example.net", "sonic"].map(heard);
        let (scene, mut names) = (observatory.scene(), SwitchNames::heard(&heard));
        names.meet(&scene);
        let listed = listed.iter().map(|&(address, switch, port)| {
            let owner = AddressOwner { switch: switch.into(), port: Some(port.into()) };
            (address.parse().unwrap(), owner)
        });
        let wiring = memory.update(&scene, &mut names, &Vec::from_iter(listed), now);
        let cable =
            |[a, b]: [SwitchPort; 2]| format!("{} {} - {} {}", a.switch, a.port, b.switch, b.port);
        let address = |(address, AddressOwner { switch, port })| {
            format!("{address} {switch} {}", port.unwrap_or("-".into()))
        };
        let cables = wiring.cables.into_iter().map(cable);
        cables.chain(wiring.addresses.into_iter().map(address)).collect()
    }

    #[test]
    fn switches_go_by_the_names_that_hosts_hear_and_the_list_by_the_switches_own() {
        let ports = [
            "Ethernet1 10.0.0.0 > spine1.example.net Eth7",
            "Ethernet2 10.0.0.2 > spine2 Ethernet7",
            "Ethernet3 10.9.9.9 > storage1 eth0",
        ];
        let reports = [
            switch("rack1", "leaf1", &ports),
            switch("spine1", "sonic", &["Ethernet7 10.0.0.1", "Ethernet8 10.9.9.9"]),
            switch("spine3", "sonic", &["Ethernet1 10.1.1.1", "Ethernet2 10.1.1.1"]),
        ];
        let listed = [("10.0.0.3", "spine2", "eth7"), ("10.0.0.2", "RACK1", "Eth3")];
        assert_eq!(
            told(&mut WiringMemory::default(), 0, &reports, &listed),
            [
                "Leaf1.example.net Ethernet1 - spine1 Ethernet7",
                "Leaf1.example.net Ethernet2 - spine2 Ethernet7",
                "10.0.0.0 Leaf1.example.net Ethernet1",
                "10.0.0.1 spine1 Ethernet7",
                "10.0.0.2 Leaf1.example.net Ethernet3",
                "10.0.0.3 spine2 Ethernet7",
                "10.1.1.1 spine3 -",
            ]
        );
    }

    #[test]
    fn a_cable_is_remembered_until_it_is_moved_or_has_been_down_for_an_hour() {
        let mut memory = WiringMemory::default();
        let mut cables = |minute, port| {
            let reports = [switch("a", "a", &[port]), switch("b", "b", &["p1 > -", "p2 > -"])];
            told(&mut memory, minute, &reports, &[])
        };
        assert_eq!(cables(0, "p1 > b p1"), ["a p1 - b p1"]);
        assert_eq!(cables(1, "p1 > b p2"), ["a p1 - b p2"]);
        assert_eq!(cables(100, "p1"), ["a p1 - b p2"]);
        assert_eq!(cables(159, "p1 > -"), ["a p1 - b p2"]);
        assert_eq!(cables(160, "p1 > -"), [""; 0]);
    }

    #[test]
    fn a_silent_switch_keeps_its_cables_and_addresses_for_an_hour() {
        let mut memory = WiringMemory::default();
        let reports = [switch("a", "a", &["p1 10.0.0.1"]), switch("b", "b", &["p2 > a p1"])];
        told(&mut memory, 0, &reports, &[]);
        assert_eq!(told(&mut memory, 59, &reports[1..], &[]), ["a p1 - b p2", "10.0.0.1 a p1"]);
        assert_eq!(told(&mut memory, 60, &reports[1..], &[]), [""; 0]);
    }
}

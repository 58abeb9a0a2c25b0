//! The fabric as devices and cables, which pages look things up in and draw.

mod bands;
mod cache;
mod drawing;
mod layout;
mod lookup;
mod paint;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::ops::Index;

use railsight_model::{DeviceRef, Guid, NodeName, PortLabel, text};
use railsight_server::{Cable, CableEnd, Cabling};
use rustc_hash::FxHashMap;

pub(crate) use self::bands::Selection;
pub(crate) use self::cache::MapCache;
pub(crate) use self::drawing::Drawing;
pub(crate) use self::lookup::Spot;
pub(crate) use self::paint::{Lens, Paint};
use crate::href::Href;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DeviceIx(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CableIx(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Identity {
    Host(NodeName),
    Guid(Guid),
    Name(String),
    Router(IpAddr),
    /// All the routers that answer no trace.
    Silent,
    /// Whatever the NICs lead to that have heard of no switch.
    Unheard,
}

pub(crate) struct Device {
    pub name: String,
    /// Without a port.
    pub reference: DeviceRef,
    /// Where it has an agent.
    pub node: Option<NodeName>,
    pub is_switch: bool,
    /// Of a switch: how many cables it is from one that has hosts.
    pub tier: Option<usize>,
    pub cables: Vec<CableIx>,
    /// Its place in the order of names.
    rank: usize,
}

impl Device {
    pub(crate) fn href(&self) -> Option<Href> {
        self.node.as_ref().map(Href::host).or_else(|| Href::device(&self.reference))
    }

    pub(crate) fn role(&self) -> String {
        match self.tier {
            _ if self.node.is_some() => "host".into(),
            _ if !self.is_switch => "adapter".into(),
            None => "switch".into(),
            Some(tier) => tier_name(tier),
        }
    }
}

fn tier_name(tier: usize) -> String {
    ["leaf", "spine", "core"]
        .get(tier)
        .map_or_else(|| format!("tier {}", tier + 1), |&it| it.into())
}

pub(crate) fn port_name(port: &PortLabel) -> String {
    match port {
        PortLabel::Number(number) => number.to_string(),
        PortLabel::Name(name) => name.clone(),
    }
}

/// A router's port may be known by its address alone.
pub(crate) fn port_or_address(end: &DeviceRef) -> Option<String> {
    end.port.as_ref().map(port_name).or_else(|| Some(end.address?.to_string()))
}

#[derive(Default)]
pub(crate) struct Map {
    cables: Vec<Cable>,
    /// Of each cable.
    ends: Vec<[DeviceIx; 2]>,
    devices: Vec<Device>,
    known: FxHashMap<Identity, DeviceIx>,
    aliases: HashMap<String, String>,
    routers: HashMap<IpAddr, IpAddr>,
}

impl Map {
    pub(crate) fn new(Cabling { cables, aliases, routers }: Cabling) -> Self {
        let mut map = Self { aliases, routers, ..Self::default() };
        for (place, cable) in cables.iter().enumerate() {
            let is_a_hosts = cable.ends[0].device.node.is_some();
            let ends = cable.ends.each_ref().map(|end| map.meet(end, is_a_hosts));
            ends.iter().for_each(|end| map.devices[end.0].cables.push(CableIx(place)));
            map.ends.push(ends);
        }
        map.cables = cables;
        for (name, alias) in &map.aliases {
            if let Some(&switch) = map.known.get(&Identity::Name(name.clone())) {
                map.known.entry(Identity::Name(alias.clone())).or_insert(switch);
            }
        }
        let mut order = Vec::from_iter(&mut map.devices);
        order.sort_by_cached_key(|device| text::natural_key(&device.name));
        order.into_iter().enumerate().for_each(|(rank, device)| device.rank = rank);
        map.find_tiers();
        map
    }

    fn meet(&mut self, CableEnd { device, nic, .. }: &CableEnd, is_a_hosts: bool) -> DeviceIx {
        let router = device.address.map(|it| *self.routers.get(&it).unwrap_or(&it));
        let identity = match (nic, device.guid, &device.switch, router) {
            (Some(nic), ..) => Identity::Host(nic.node.clone()),
            (_, Some(guid), ..) => Identity::Guid(guid),
            (_, _, Some(name), _) => Identity::Name(name.clone()),
            (.., Some(address)) => Identity::Router(address),
            _ if is_a_hosts => Identity::Unheard,
            _ => Identity::Silent,
        };
        let next = DeviceIx(self.devices.len());
        let place = *self.known.entry(identity).or_insert_with_key(|identity| {
            let address = router.filter(|_| matches!(identity, Identity::Router(_)));
            let reference = DeviceRef { port: None, address, ..device.clone() };
            let name = match identity {
                Identity::Unheard => "no switch known".into(),
                _ => (device.switch.clone().or(device.node.clone()))
                    .unwrap_or_else(|| reference.to_string()),
            };
            let (node, is_switch) =
                (nic.as_ref().map(|nic| nic.node.clone()), device.node.is_none());
            self.devices.push(Device {
                name,
                reference,
                node,
                is_switch,
                tier: None,
                cables: Vec::new(),
                rank: 0,
            });
            next
        });
        if let (Some(_), Some(adapter)) = (nic, device.guid) {
            self.known.insert(Identity::Guid(adapter), place);
        }
        place
    }

    fn find_tiers(&mut self) {
        let leaves = self.ends.iter().filter(|[near, _]| !self[*near].is_switch);
        let mut next = VecDeque::from_iter(leaves.map(|&[_, leaf]| (leaf, 0)));
        while let Some((at, tier)) = next.pop_front() {
            if self[at].is_switch && self[at].tier.is_none() {
                self.devices[at.0].tier = Some(tier);
                next.extend(self[at].cables.iter().map(|&cable| (self.far(cable, at), tier + 1)));
            }
        }
    }

    /// In the order of their names.
    pub(crate) fn devices(&self) -> Vec<DeviceIx> {
        let mut all = Vec::from_iter((0..self.devices.len()).map(DeviceIx));
        all.sort_unstable_by_key(|&device| self[device].rank);
        all
    }

    pub(crate) fn cables(&self) -> impl Iterator<Item = CableIx> + use<> {
        (0..self.cables.len()).map(CableIx)
    }

    pub(crate) fn ends(&self, cable: CableIx) -> [DeviceIx; 2] {
        self.ends[cable.0]
    }

    /// 0 or 1: which end of the cable `device` is at.
    pub(crate) fn side(&self, cable: CableIx, device: DeviceIx) -> usize {
        usize::from(self.ends(cable)[0] != device)
    }

    pub(crate) fn far(&self, cable: CableIx, near: DeviceIx) -> DeviceIx {
        self.ends(cable)[1 - self.side(cable, near)]
    }

    /// What the server's Ethernet tables call it.
    pub(crate) fn reports_as(&self, device: DeviceIx) -> &str {
        self.aliases.get(&self[device].name).unwrap_or(&self[device].name)
    }

    pub(crate) fn end_name(&self, cable: CableIx, side: usize) -> String {
        match &self[cable].ends[side].device {
            end if *end == DeviceRef::default() => self[self.ends(cable)[side]].name.clone(),
            end => end.to_string(),
        }
    }

    pub(crate) fn cable_name(&self, cable: CableIx) -> String {
        format!("{} ↔ {}", self.end_name(cable, 0), self.end_name(cable, 1))
    }

    pub(crate) fn cable_href(&self, cable: CableIx) -> Option<Href> {
        let [near, far] = &self[cable].ends;
        match (&near.nic, &near.device.port) {
            (Some(nic), Some(port)) => Some(Href::host_cable(&nic.node, port_name(port))),
            _ => Href::cable(&[near.device.clone(), far.device.clone()]),
        }
    }
}

impl Index<DeviceIx> for Map {
    type Output = Device;

    fn index(&self, device: DeviceIx) -> &Device {
        &self.devices[device.0]
    }
}

impl Index<CableIx> for Map {
    type Output = Cable;

    fn index(&self, cable: CableIx) -> &Cable {
        &self.cables[cable.0]
    }
}

//! From the names in findings and URLs to places on the map, and back.

use std::net::IpAddr;

use railsight_model::{DeviceRef, NodeName, PortRef, Subject};
use railsight_server::CableEnd;

use super::{CableIx, DeviceIx, Identity, Map, port_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Spot {
    Device(DeviceIx),
    Cable(CableIx),
}

impl Map {
    fn get(&self, identity: Identity) -> Option<DeviceIx> {
        self.known.get(&identity).copied()
    }

    pub(crate) fn host(&self, node: &NodeName) -> Option<DeviceIx> {
        self.get(Identity::Host(node.clone()))
    }

    /// By its name, its GUID, or an address that it answers from.
    pub(crate) fn switch(&self, id: &str) -> Option<DeviceIx> {
        let by_guid = || self.get(Identity::Guid(id.strip_prefix("0x")?.parse().ok()?));
        let by_address = || {
            let address = id.parse().ok()?;
            self.get(Identity::Router(*self.routers.get(&address).unwrap_or(&address)))
        };
        let by_description = || {
            let is_it = |device: &super::Device| device.is_switch && device.name == id;
            self.devices.iter().position(is_it).map(DeviceIx)
        };
        self.get(Identity::Name(id.into()))
            .or_else(by_guid)
            .or_else(by_address)
            .or_else(by_description)
    }

    pub(crate) fn device(&self, device: &DeviceRef) -> Option<DeviceIx> {
        match (device.guid, &device.switch) {
            (Some(guid), _) => self.get(Identity::Guid(guid)),
            (None, name) => (name.as_deref().and_then(|name| self.switch(name)))
                .or_else(|| self.switch(&device.address?.to_string())),
        }
    }

    fn cables_where(
        &self,
        device: DeviceIx,
        is_it: impl Fn(&CableEnd) -> bool,
    ) -> impl Iterator<Item = CableIx> {
        let cables = self[device].cables.iter().copied();
        cables.filter(move |&cable| is_it(&self[cable].ends[self.side(cable, device)]))
    }

    /// By the port's name, its NIC's, or its address. A bond has several.
    pub(crate) fn cables_at(&self, device: DeviceIx, port: &str) -> Vec<CableIx> {
        let address = port.parse().ok();
        let is_it = |end: &CableEnd| {
            end.device.port.as_ref().is_some_and(|own| port_name(own) == port)
                || end.nic.as_ref().is_some_and(|own| own.nic.as_str() == port)
                || address.is_some() && end.device.address == address
        };
        self.cables_where(device, is_it).collect()
    }

    /// The NIC that has the address, or else the address.
    pub(crate) fn name_at(&self, address: IpAddr) -> String {
        let mut ends = self.cables.iter().map(|cable| &cable.ends[0]);
        let end = ends.find(|end| end.nic.is_some() && end.device.address == Some(address));
        end.map_or_else(|| address.to_string(), |end| end.device.to_string())
    }

    pub(crate) fn cable_between(&self, near: DeviceIx, far: DeviceIx) -> Option<CableIx> {
        self[near].cables.iter().copied().find(|&cable| self.far(cable, near) == far)
    }

    /// From `leaf 1 Ethernet1/7`, where the device's name may have spaces too.
    pub(crate) fn cable_named(&self, name: &str) -> Option<CableIx> {
        name.match_indices(' ').find_map(|(at, _)| {
            let (device, port) = (&name[..at], &name[at + 1..]);
            let devices =
                [device.parse().ok().and_then(|node| self.host(&node)), self.switch(device)];
            devices.into_iter().flatten().find_map(|device| self.cables_at(device, port).pop())
        })
    }

    /// A router's port may be known by its address alone, or not at all.
    pub(crate) fn cable(&self, ends: &[DeviceRef]) -> Option<CableIx> {
        let at = |end: &DeviceRef, port: String| self.cables_at(self.device(end)?, &port).pop();
        let by_port = |end: &DeviceRef| at(end, port_name(end.port.as_ref()?));
        let far = |place: usize| ends.get(1 - place.min(1)).and_then(|end| self.device(end));
        let by_address = |(place, end): (usize, &DeviceRef)| {
            let (near, far) = (self.device(end)?, far(place));
            let mut cables = self.cables_at(near, &end.address?.to_string()).into_iter();
            cables.find(|&cable| far.is_none_or(|far| self.far(cable, near) == far))
        };
        (ends.iter().filter(|end| end.node.is_none()).find_map(by_port))
            .or_else(|| ends.iter().enumerate().find_map(by_address))
            .or_else(|| self.cable_between(far(1)?, far(0)?))
    }

    pub(crate) fn locate(&self, subject: &Subject) -> Vec<Spot> {
        let at = |device: Option<DeviceIx>, port: &str| {
            let cables = device.into_iter().flat_map(|device| self.cables_at(device, port));
            Vec::from_iter(cables.map(Spot::Cable))
        };
        let of_nic = |port: &PortRef| at(self.host(&port.node), port.nic.as_str());
        match subject {
            Subject::Host { .. } | Subject::Pair { .. } => subject
                .nodes()
                .into_iter()
                .filter_map(|node| self.host(node))
                .map(Spot::Device)
                .collect(),
            Subject::Nic(port) => of_nic(port),
            Subject::Path { ends } => ends.iter().flat_map(of_nic).collect(),
            Subject::Link { ends } => self.cable(ends).map(Spot::Cable).into_iter().collect(),
            Subject::Switch { switch } => {
                self.switch(switch).map(Spot::Device).into_iter().collect()
            }
            Subject::SwitchPort { switch, port, peer, peer_port } => {
                // LLDP may spell the port otherwise than its switch does.
                let from_afar =
                    || self.cable_named(&format!("{} {}", peer.as_ref()?, peer_port.as_ref()?));
                let cable =
                    at(self.switch(switch), port).pop().or_else(|| from_afar().map(Spot::Cable));
                cable.into_iter().collect()
            }
            Subject::Device(named) => match (self.device(named), &named.port) {
                (Some(host), _) if self[host].node.is_some() => self
                    .cables_where(host, |end| end.device.guid == named.guid)
                    .map(Spot::Cable)
                    .collect(),
                (device, Some(port)) => at(device, &port_name(port)),
                (device, None) => device.map(Spot::Device).into_iter().collect(),
            },
            _ => Vec::new(),
        }
    }

    /// Whether `subject` is the device, or one of its cables.
    pub(crate) fn touches(&self, subject: &Subject, device: DeviceIx) -> bool {
        self.locate(subject).into_iter().any(|spot| match spot {
            Spot::Device(it) => it == device,
            Spot::Cable(cable) => self.ends(cable).contains(&device),
        })
    }

    /// As a finding about it would name it.
    pub(crate) fn subject(&self, spot: Spot) -> Subject {
        match spot {
            Spot::Device(device) => match &self[device].node {
                Some(node) => Subject::Host { node: node.clone() },
                None => Subject::Device(self[device].reference.clone()),
            },
            Spot::Cable(cable) => match &self[cable].ends {
                [CableEnd { nic: Some(id), .. }, _] => {
                    let (node, nic) = (id.node.clone(), id.nic.clone());
                    Subject::Nic(PortRef {
                        node,
                        nic,
                        interface: None,
                        address: None,
                        switch: None,
                        port: None,
                    })
                }
                ends => Subject::Link { ends: ends.iter().map(|end| end.device.clone()).collect() },
            },
        }
    }
}

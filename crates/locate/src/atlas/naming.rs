//! Between an atlas's parts and the names that outlast it.

use std::net::IpAddr;

use railsight_model::{DeviceRef, NicId, NodeName, PortLabel, Subject};

use super::Atlas;
use crate::graph::{End, Switch};
use crate::part::{CableIx, HostIx, Lane, Part, RailIx, Span, SwitchIx};

impl Atlas {
    /// None for a NIC, which the atlas knows only by [`Self::nic`].
    pub fn subject(&self, part: Part) -> Option<Subject> {
        Some(match part {
            Part::Nic(_) => return None,
            Part::Host(host) => Subject::Host { node: self.hosts[host.index()].clone() },
            Part::Cable(cable) => self.link(cable),
            Part::Lane(lane) => self.link(lane.cable()),
            Part::Switch(switch) | Part::Uplinks(switch) => match self.device(switch) {
                DeviceRef { switch: Some(switch), guid: None, .. } => Subject::Switch { switch },
                device => Subject::Device(device),
            },
            Part::Rail(rail, _) => Subject::Rail { rail: self.rails[rail.index()].clone() },
        })
    }

    pub fn nic(&self, part: Part) -> Option<&NicId> {
        match part {
            Part::Nic(nic) => Some(&self.seat(nic).id),
            _ => None,
        }
    }

    pub fn leaf_of(&self, nic: &NicId) -> Option<DeviceRef> {
        Some(self.device(self.seat(self.find_nic(nic)?).leaf?))
    }

    fn link(&self, cable: CableIx) -> Subject {
        let ends = self.ends(self.upward(cable)).into_iter();
        Subject::Link { ends: ends.filter(|end| *end != DeviceRef::default()).collect() }
    }

    /// The lane that leads away from the hosts.
    pub(crate) fn upward(&self, cable: CableIx) -> Lane {
        let tier = |lane: Lane| self.tiers[self.graph.start(lane).switch.index()];
        let [there, back] = cable.lanes();
        if tier(back) < tier(there) { back } else { there }
    }

    /// Where it starts, and where it leads.
    pub fn ends(&self, lane: Lane) -> [DeviceRef; 2] {
        [self.graph.start(lane), self.graph.finish(lane)].map(|End { switch, port, address }| {
            let device = self.device(*switch);
            DeviceRef { port: port.clone(), address: address.or(device.address), ..device }
        })
    }

    pub(crate) fn device(&self, switch: SwitchIx) -> DeviceRef {
        let switch = &self.graph[switch];
        DeviceRef {
            switch: switch.name.clone(),
            guid: switch.guid,
            address: switch.addresses.iter().min().copied().filter(|_| switch.name.is_none()),
            ..DeviceRef::default()
        }
    }

    /// The place that a finding of any kind is about, if the atlas has it.
    pub fn find(&self, subject: &Subject) -> Option<Part> {
        let named = |name: &String| {
            self.find_switch(&DeviceRef { switch: Some(name.clone()), ..DeviceRef::default() })
        };
        let port = |end: &DeviceRef| self.find_port(self.find_switch(end)?, end.port.as_ref()?);
        match subject {
            Subject::Host { node } => self.find_host(node).map(Part::Host),
            Subject::Nic(port) => self.find_nic(&port.id()).map(Part::Nic),
            Subject::Rail { rail } => {
                let rail = self.rails.binary_search(rail).ok()?;
                Some(Part::Rail(RailIx::new(rail), Span::Touching))
            }
            Subject::Switch { switch } => named(switch).map(Part::Switch),
            Subject::SwitchPort { switch, port, .. } => {
                self.find_port(named(switch)?, &PortLabel::Name(port.clone()))
            }
            Subject::Device(device) if device.port.is_some() => port(device),
            Subject::Device(device) => self.find_switch(device).map(Part::Switch),
            Subject::Link { ends } => {
                // A dead cable's far address is no longer seen, but its near one may be.
                let by_address = || {
                    ends.iter().find(|end| self.find_switch(end).is_none())?;
                    ends.iter().find_map(|end| self.find_port_with(end.address?))
                };
                ends.iter().find_map(port).or_else(|| self.find_cable(ends)).or_else(by_address)
            }
            _ => None,
        }
    }

    /// For a port that [`Self::find`] does not have: the uplinks of the leaf at either end of its cable.
    pub fn find_uplinks(&self, subject: &Subject) -> Option<Part> {
        let Subject::SwitchPort { switch, peer, .. } = subject else { return None };
        let is_an_end = |name: &String| name == switch || Some(name) == peer.as_ref();
        let mut switches = self.graph.switches.iter();
        let leaf =
            switches.position(|it| !it.nics.is_empty() && it.name.as_ref().is_some_and(is_an_end));
        leaf.map(SwitchIx::new).map(Part::Uplinks)
    }

    fn find_host(&self, node: &NodeName) -> Option<HostIx> {
        self.hosts.binary_search(node).ok().map(HostIx::new)
    }

    /// Names come and go with what switches tell us, so an address will do instead.
    fn find_switch(&self, device: &DeviceRef) -> Option<SwitchIx> {
        let find = |is_it: &dyn Fn(&Switch) -> bool| self.graph.switches.iter().position(is_it);
        let by_address = |ip: IpAddr| find(&|it| it.addresses.contains(&ip));
        let found = match device {
            DeviceRef { node: Some(_), .. } => None,
            DeviceRef { guid: guid @ Some(_), .. } => find(&|it| it.guid == *guid),
            DeviceRef { switch: None, address: None, .. } => find(&Switch::is_silent),
            DeviceRef { switch: name, address, .. } => address
                .and_then(by_address)
                .or_else(|| find(&|it| name.is_some() && it.name == *name)),
        };
        found.map(SwitchIx::new)
    }

    /// The cable in it, or the NIC at its far end.
    fn find_port(&self, switch: SwitchIx, port: &PortLabel) -> Option<Part> {
        let switch = &self.graph[switch];
        let is_at_it = |&lane: &Lane| self.graph.start(lane).port.as_ref() == Some(port);
        let (lane, name) = match port {
            PortLabel::Number(number) => (switch.lane_at(*number), number.to_string()),
            PortLabel::Name(name) => (switch.lanes.iter().copied().find(is_at_it), name.clone()),
        };
        let nic = || switch.nics.iter().find(|&&nic| self.seat(nic).port.as_ref() == Some(&name));
        lane.map(|lane| Part::Cable(lane.cable())).or_else(|| nic().copied().map(Part::Nic))
    }

    /// The cable, if the address is that of one port alone.
    fn find_port_with(&self, address: IpAddr) -> Option<Part> {
        let has_it = |&cable: &CableIx| {
            self.graph[cable].ends.iter().any(|end| end.address == Some(address))
        };
        let mut cables = self.graph.cables().filter(has_it);
        cables.next().filter(|_| cables.next().is_none()).map(Part::Cable)
    }

    /// By its switches, and among several between them by an address.
    fn find_cable(&self, ends: &[DeviceRef]) -> Option<Part> {
        let near = self.find_switch(ends.first()?)?;
        let mut lanes: Vec<_> = match ends.get(1) {
            Some(far) => self.graph.lanes_between(near, self.find_switch(far)?).collect(),
            None => self.graph[near].lanes.clone(),
        };
        if lanes.len() > 1 || ends.len() == 1 {
            let matches = |lane: Lane| {
                let own = [self.graph.start(lane), self.graph.finish(lane)];
                let pairs = own.into_iter().zip(ends);
                pairs
                    .filter(|(own, end)| own.address.is_some() && own.address == end.address)
                    .count()
            };
            lanes.retain(|&lane| matches(lane) > 0);
            lanes.sort_by_key(|&lane| matches(lane));
        }
        lanes.pop().map(|lane| Part::Cable(lane.cable()))
    }

    /// Whether pauses that start at `root` reach `part` first: the two are on one switch.
    pub fn adjoins(&self, part: Part, root: Part) -> bool {
        let switches = |part: Part| match part.place() {
            Part::Nic(nic) => [self.seat(nic).leaf, None],
            Part::Switch(switch) => [Some(switch), None],
            Part::Cable(cable) => self.graph[cable].ends.each_ref().map(|end| Some(end.switch)),
            _ => [None; 2],
        };
        switches(part).iter().any(|switch| switch.is_some() && switches(root).contains(switch))
    }
}

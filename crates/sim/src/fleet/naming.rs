//! Between the fabric's parts and the words of a finding: where would an operator go, having read it?

use std::net::IpAddr;

use railsight_model::{DeviceRef, PortLabel, Subject};

use super::wiring::{End, Socket};
use super::{CableIndex, Fabric, NicIndex, Part, SwitchIndex};

/// What one end of a link, as a finding gives it, is in the fabric.
#[derive(Clone, Copy)]
enum Place {
    /// With the port that its address is on, if it is on one.
    Switch(SwitchIndex, Option<Socket>),
    Exactly(End),
    /// A silent router.
    Anywhere,
}

impl Place {
    fn admits(self, end: End) -> bool {
        match self {
            Self::Switch(switch, _) => end.switch() == Some(switch),
            Self::Exactly(own) => own == end,
            Self::Anywhere => true,
        }
    }

    fn has_address_at(self, end: End) -> bool {
        matches!(self, Self::Switch(_, Some(socket)) if End::Port(socket) == end)
    }
}

impl Fabric {
    /// The one part that `subject` names. None if it fits several, or contradicts the wiring.
    pub fn named_by(&self, subject: &Subject) -> Option<Part> {
        match subject {
            Subject::Host { node } => self.hosts.get(node).copied().map(Part::Host),
            Subject::Nic(port) => self.find_nic(&port.id()).map(Part::Nic),
            Subject::Switch { switch } => self.find_switch(switch).map(Part::Switch),
            Subject::SwitchPort { switch, port, .. } => {
                let label = PortLabel::Name(port.clone());
                Some(self.part_of(self.find_port(self.find_switch(switch)?, &label)?.1))
            }
            Subject::Device(device) => match self.place(device)? {
                Place::Switch(switch, _) => Some(Part::Switch(switch)),
                place => self.cable_between([place, Place::Anywhere]),
            },
            Subject::Link { ends } => match &ends[..] {
                [only] => self.cable_between([self.place(only)?, Place::Anywhere]),
                [near, far] => self.cable_between([self.place(near)?, self.place(far)?]),
                _ => None,
            },
            _ => None,
        }
    }

    fn cable_between(&self, [a, b]: [Place; 2]) -> Option<Part> {
        let fits = |&cable: &CableIndex| {
            let [lower, upper] = self[cable].ends();
            a.admits(lower) && b.admits(upper) || a.admits(upper) && b.admits(lower)
        };
        let mut cables: Vec<_> =
            (0..self.cables.len() as u32).map(CableIndex).filter(fits).collect();
        if cables.len() > 1 {
            let is_addressed = |end: &End| a.has_address_at(*end) || b.has_address_at(*end);
            cables.retain(|&cable| self[cable].ends().iter().any(is_addressed));
        }
        (cables.len() == 1).then(|| self.part_of(cables[0]))
    }

    fn place(&self, device: &DeviceRef) -> Option<Place> {
        if let Some(node) = &device.node {
            return self.find_adapter(node, device).map(|nic| Place::Exactly(End::Nic(nic)));
        }
        let owner = match device.address {
            Some(address) => Some(self.owner(address)?),
            None => None,
        };
        let switch = match (&device.switch, owner) {
            (Some(name), _) => self.find_switch(name)?,
            (None, Some((switch, _))) => switch,
            (None, None) => return Some(Place::Anywhere),
        };
        if owner.is_some_and(|(owner, _)| owner != switch) {
            return None;
        }
        Some(match &device.port {
            Some(label) => Place::Exactly(End::Port(self.find_port(switch, label)?.0)),
            None => Place::Switch(switch, owner.and_then(|(_, socket)| socket)),
        })
    }

    /// By its description, or by its host's name and its interface.
    fn find_adapter(&self, node: &str, device: &DeviceRef) -> Option<NicIndex> {
        let host = *self.hosts.get(&node.split(' ').next()?.parse().ok()?)?;
        self.nics_of(host).find(|&nic| {
            let names = [self.interface(nic), self.nic_id(nic).nic.to_string()];
            self.description(End::Nic(nic)) == node
                || matches!(&device.port, Some(PortLabel::Name(port)) if names.contains(port))
        })
    }

    fn find_switch(&self, name: &str) -> Option<SwitchIndex> {
        self.switches().find(|&switch| self[switch].name == name)
    }

    fn find_port(&self, switch: SwitchIndex, label: &PortLabel) -> Option<(Socket, CableIndex)> {
        self.sockets(switch).find(|(socket, _)| match label {
            PortLabel::Number(number) => socket.number == usize::from(*number),
            PortLabel::Name(name) => socket.name() == *name,
        })
    }

    /// The gateway that a leaf's hosts share is on no one port.
    fn owner(&self, address: IpAddr) -> Option<(SwitchIndex, Option<Socket>)> {
        self.switches().find_map(|switch| {
            let holds_it = |&(socket, cable): &_| self.port_address(cable, socket) == address;
            let mut holders = self.sockets(switch).filter(holds_it).map(|(socket, _)| socket);
            let (first, is_shared) = (holders.next(), holders.next().is_some());
            let is_own = first.is_some() || self.loopback_address(switch) == address;
            is_own.then_some((switch, first.filter(|_| !is_shared)))
        })
    }

    /// For people: with the addresses that traces show, on Ethernet.
    pub fn describe(&self, part: Part) -> String {
        match part {
            Part::Host(host) => self.name(host).to_string(),
            Part::Nic(nic) => self.description(End::Nic(nic)),
            Part::Switch(switch) => self[switch].name.clone(),
            Part::Cable(cable) => {
                let end = |end| match end {
                    End::Port(socket) if self.rails_at(socket.switch).ethernet().is_some() => {
                        let (own, name) = (self.port_address(cable, socket), socket.name());
                        let loopback = self.loopback_address(socket.switch);
                        format!("{} {name} ({own}, {loopback})", self.description(end))
                    }
                    End::Port(socket) => format!("{}[{}]", self.description(end), socket.number),
                    End::Nic(_) => self.description(end),
                };
                self[cable].ends().map(end).join(" ↔ ")
            }
        }
    }
}

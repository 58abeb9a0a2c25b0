//! Tells services by their ports.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use railsight_model::{ParseError, PortRange, text};
use railsight_wire::packet::ROCE_V2_PORT;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer};

use crate::{Flow, Protocol};

/// Where Linux begins the ports that it gives to clients.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;

/// If both of a flow's ports are here the earlier wins, since a client's may be anything.
const WELL_KNOWN: &[(&str, Protocol, RangeInclusive<u16>)] = {
    const TCP: Protocol = Protocol::TCP;
    const UDP: Protocol = Protocol::UDP;
    &[
        ("roce", UDP, ROCE_V2_PORT..=ROCE_V2_PORT),
        ("roce", Protocol::ROCE_V1, 0..=0),
        ("nvme-of", TCP, 4420..=4420),
        ("nvme-of", TCP, 8009..=8009),
        ("nfs", TCP, 2049..=2049),
        ("nfs", UDP, 2049..=2049),
        ("nfs", TCP, 20_049..=20_049),
        ("lustre", TCP, 988..=988),
        ("iscsi", TCP, 3260..=3260),
        ("smb", TCP, 445..=445),
        ("smb", TCP, 5445..=5445),
        ("gpfs", TCP, 1191..=1191),
        ("beegfs", TCP, 8003..=8005),
        ("slurm", TCP, 6817..=6819),
        ("ceph", TCP, 3300..=3300),
        ("ceph", TCP, 6789..=6789),
        ("ceph", TCP, 6800..=7300),
        ("pytorch", TCP, 29_400..=29_400),
        ("pytorch", TCP, 29_500..=29_500),
        ("kubernetes", TCP, 6443..=6443),
        ("kubernetes", TCP, 10_250..=10_250),
        ("etcd", TCP, 2379..=2380),
        ("railsight", TCP, 5027..=5028),
        ("ssh", TCP, 22..=22),
        ("dns", UDP, 53..=53),
        ("dns", TCP, 53..=53),
        ("http", TCP, 80..=80),
        ("https", TCP, 443..=443),
        ("https", UDP, 443..=443),
        ("ntp", UDP, 123..=123),
        ("ptp", UDP, 319..=320),
        ("bgp", TCP, 179..=179),
        ("vxlan", UDP, 4789..=4789),
        ("geneve", UDP, 6081..=6081),
    ]
};

/// `tcp/9000`, or `udp/7000-7010`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServicePorts(Protocol, RangeInclusive<u16>);

impl FromStr for ServicePorts {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let read = || {
            let (name, ports) = text.split_once('/')?;
            let mut protocols = [Protocol::TCP, Protocol::UDP, Protocol::SCTP].into_iter();
            let protocol = protocols.find(|known| known.to_string().eq_ignore_ascii_case(name))?;
            Some(Self(protocol, ports.parse::<PortRange>().ok()?.0))
        };
        read().ok_or_else(|| ParseError::new(text, "ports such as tcp/9000 or udp/7000-7010"))
    }
}

impl<'de> Deserialize<'de> for ServicePorts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text::deserialize(deserializer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Service {
    /// Its place among the names.
    Named(u32),
    /// The port is 0 if neither looks like a server's.
    Unnamed(Protocol, u16),
}

#[derive(Clone, Debug)]
pub struct Services {
    /// Earlier ones win.
    names: Vec<String>,
    by_port: FxHashMap<(Protocol, u16), u32>,
}

impl Default for Services {
    fn default() -> Self {
        Self::with(&BTreeMap::new())
    }
}

impl Services {
    /// The user's `own` win over the well-known ones, or add ports to them.
    pub fn with(own: &BTreeMap<String, Vec<ServicePorts>>) -> Self {
        let own = own.iter().flat_map(|(name, all)| {
            all.iter()
                .map(|ServicePorts(protocol, ports)| (name.as_str(), *protocol, ports.clone()))
        });
        let (mut names, mut by_port) = (Vec::<String>::new(), FxHashMap::default());
        for (name, protocol, ports) in own.chain(WELL_KNOWN.iter().cloned()) {
            let place = names.iter().position(|known| known == name).unwrap_or_else(|| {
                names.push(name.into());
                names.len() - 1
            });
            for port in ports {
                by_port.entry((protocol, port)).or_insert(place as u32);
            }
        }
        Self { names, by_port }
    }

    /// Which of the flow's ports is the server's, or 0 if there is no telling.
    pub(crate) fn port_of(&self, flow: &Flow) -> u16 {
        let ports = [flow.destination_port, flow.source_port].into_iter();
        let place = |port| Some((self.by_port.get(&(flow.protocol, port))?, port));
        let named = ports.clone().filter_map(place).min().map(|(_, port)| port);
        let lower = || ports.filter(|port| (1..FIRST_EPHEMERAL_PORT).contains(port)).min();
        named.or_else(lower).unwrap_or(0)
    }

    pub(crate) fn of(&self, flow: &Flow) -> Service {
        self.at(flow.protocol, self.port_of(flow))
    }

    fn at(&self, protocol: Protocol, port: u16) -> Service {
        let named = self.by_port.get(&(protocol, port));
        named.map_or(Service::Unnamed(protocol, port), |&place| Service::Named(place))
    }

    pub(crate) fn name(&self, service: Service) -> String {
        match service {
            Service::Named(place) => text::printable(&self.names[place as usize]).into(),
            Service::Unnamed(protocol, 0) => protocol.to_string(),
            Service::Unnamed(protocol, port) => format!("{protocol}/{port}"),
        }
    }

    /// The service that goes by `name` in rows.
    pub(crate) fn find(&self, name: &str) -> Result<Service, ParseError> {
        let named = self.names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let by_port = || {
            let (protocol, port) = name.split_once('/').unwrap_or((name, "0"));
            let mut protocols = (0..=u8::MAX).map(Protocol);
            let protocol =
                protocols.find(|known| known.to_string().eq_ignore_ascii_case(protocol))?;
            Some(self.at(protocol, port.parse().ok()?))
        };
        let found = named.map(|place| Service::Named(place as u32)).or_else(by_port);
        found.ok_or_else(|| ParseError::new(name, "a service such as roce, nfs or tcp/8443"))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_service_is_known_in_both_directions_and_the_users_own_win() {
        let own = [("checkpoints".into(), vec!["TCP/7000-7002".parse().unwrap()])];
        let services = Services::with(&own.into());
        let host = Ipv4Addr::LOCALHOST.into();
        for (protocol, client, server, name) in [
            (Protocol::UDP, 49_152, 4791, "roce"),
            (Protocol::ROCE_V1, 0, 0, "roce"),
            (Protocol::TCP, 988, 2049, "nfs"),
            (Protocol::TCP, 1023, 988, "lustre"),
            (Protocol::TCP, 40_000, 7001, "checkpoints"),
            (Protocol::TCP, 40_000, 7003, "ceph"),
            (Protocol::TCP, 40_000, 4791, "tcp/4791"),
            (Protocol::TCP, 40_000, 50_000, "tcp"),
            (Protocol(1), 0, 2048, "icmp"),
        ] {
            let flow = Flow::new(protocol, (host, client), (host, server));
            for service in [services.of(&flow), services.of(&flow.reversed())] {
                assert_eq!(services.name(service), name);
                assert_eq!(services.find(name), Ok(service));
            }
        }
        assert!(services.find("nsf").is_err());
        assert!(
            ["9000", "tcp/", "icmp/1", "tcp/9-8"]
                .iter()
                .all(|bad| bad.parse::<ServicePorts>().is_err())
        );
    }
}

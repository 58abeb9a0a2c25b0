//! Which of the host's ports to manage a subnet through.

use std::fmt;
use std::str::FromStr;

use railsight_model::ib::PortNumber;
use railsight_model::text::printable;
use railsight_model::{Guid, ParseError};
use railsight_wire::mad::PhysicalState;

use crate::{LinkLayer, LocalPort};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Wish {
    #[default]
    Any,
    Device(String, Option<PortNumber>),
    Guid(Guid),
}

impl Wish {
    fn admits(&self, port: &LocalPort) -> bool {
        match self {
            Self::Any => true,
            Self::Device(name, number) => {
                *name == port.device && number.is_none_or(|number| number == port.number)
            }
            Self::Guid(guid) => *guid == port.guid,
        }
    }
}

impl FromStr for Wish {
    type Err = ParseError;

    /// `NAME`, `NAME:PORT`, or a port's GUID after `0x`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let wish = match text.split_once(':') {
            _ if text.starts_with("0x") => text.parse().ok().map(Self::Guid),
            Some(("", _)) => None,
            Some((name, number)) => {
                number.parse().ok().map(|n| Self::Device(name.into(), Some(PortNumber(n))))
            }
            None => (!text.is_empty()).then(|| Self::Device(text.into(), None)),
        };
        wish.ok_or_else(|| {
            ParseError::new(text, "a port, such as mlx5_0, mlx5_0:1 or 0x0002c90300a1b2c1")
        })
    }
}

impl fmt::Display for Wish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any port"),
            Self::Device(name, None) => f.write_str(&printable(name)),
            Self::Device(name, Some(number)) => write!(f, "{}:{number}", printable(name)),
            Self::Guid(guid) => write!(f, "0x{guid}"),
        }
    }
}

/// Each text lists the ports that were considered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoPort {
    #[error(
        "this host has no RDMA device: load the adapter's driver (such as mlx5_ib), or use \
         ibsim-run for a simulated fabric"
    )]
    NoDevice,
    #[error("this host has no port {0}, only {1}")]
    NoMatch(Wish, String),
    #[error("subnet management needs a physical InfiniBand port, but {0}")]
    Unsuitable(String),
    /// The one that may pass by itself.
    #[error("no InfiniBand link is up: {0}. Check the cable and the port at its other end")]
    LinkDown(String),
    #[error("{0} has no device for management datagrams: run `modprobe ib_umad`")]
    NoModule(String),
}

/// The first port that `wish` admits and through which a subnet can be reached.
pub fn choose<'a>(ports: &'a [LocalPort], wish: &Wish) -> Result<&'a LocalPort, NoPort> {
    let admitted = || ports.iter().filter(|port| wish.admits(port));
    let suitable = || admitted().filter(|port| port.carries_smps);
    let obstacles = || admitted().map(obstacle).collect::<Vec<_>>().join("; ");
    match suitable().find(|port| port.is_up()) {
        Some(port) if port.umad.is_some() => Ok(port),
        Some(port) => Err(NoPort::NoModule(port.to_string())),
        None if suitable().next().is_some() => Err(NoPort::LinkDown(obstacles())),
        None if admitted().next().is_some() => Err(NoPort::Unsuitable(obstacles())),
        None if ports.is_empty() => Err(NoPort::NoDevice),
        None => {
            let all: Vec<_> =
                ports.iter().map(|port| format!("{port} (0x{})", port.guid)).collect();
            Err(NoPort::NoMatch(wish.clone(), all.join(", ")))
        }
    }
}

fn obstacle(port: &LocalPort) -> String {
    let what = match port.link_layer {
        LinkLayer::Ethernet => "is Ethernet (RoCE or iWARP), which has no subnet manager",
        LinkLayer::Other => "is not InfiniBand",
        _ if !port.carries_smps => "has no queue pair 0, like most virtual functions",
        _ if port.physical_state == PhysicalState::DISABLED => "is disabled",
        _ => "is down",
    };
    format!("{port} {what}")
}

#[cfg(test)]
mod tests {
    use railsight_wire::mad::PortState;

    use super::*;

    fn up(device: &str, number: u8) -> LocalPort {
        LocalPort {
            device: device.into(),
            number: PortNumber(number),
            guid: Guid(0xa0 + u64::from(number)),
            link_layer: LinkLayer::InfiniBand,
            state: PortState::INITIALIZE,
            physical_state: PhysicalState::LINK_UP,
            carries_smps: true,
            umad: Some("umad0".into()),
            issm: Some("issm0".into()),
        }
    }

    fn host() -> Vec<LocalPort> {
        vec![
            LocalPort { link_layer: LinkLayer::Ethernet, carries_smps: false, ..up("irdma0", 1) },
            LocalPort { carries_smps: false, ..up("mlx5_0", 1) },
            LocalPort { state: PortState::DOWN, ..up("mlx5_1", 1) },
            up("mlx5_1", 2),
            up("mlx5_2", 3),
        ]
    }

    fn outcome(ports: &[LocalPort], wish: &str) -> String {
        let wish = if wish.is_empty() { Wish::Any } else { wish.parse().unwrap() };
        choose(ports, &wish).map_or_else(|error| error.to_string(), ToString::to_string)
    }

    #[test]
    fn ethernet_virtual_and_dead_ports_are_passed_over() {
        assert_eq!(outcome(&host(), ""), "mlx5_1:2");
        assert_eq!(outcome(&host(), "mlx5_1"), "mlx5_1:2");
    }

    #[test]
    fn a_port_is_found_by_name_or_guid() {
        for wish in ["mlx5_2", "mlx5_2:3", "0xa3"] {
            assert_eq!(outcome(&host(), wish), "mlx5_2:3");
        }
    }

    #[test]
    fn a_switch_manages_through_port_0_whatever_its_state() {
        let switch = LocalPort { state: PortState::DOWN, ..up("sx0", 0) };
        assert_eq!(outcome(&[switch], ""), "sx0:0");
    }

    #[test]
    fn a_refusal_says_what_was_found() {
        let without_module = [LocalPort { umad: None, ..up("mlx5_0", 1) }];
        for (ports, wish, expected) in [
            (&host()[..], "irdma0", "irdma0:1 is Ethernet"),
            (&host(), "mlx5_0", "mlx5_0:1 has no queue pair 0"),
            (&host(), "mlx5_1:1", "no InfiniBand link is up: mlx5_1:1 is down"),
            (&host(), "mlx5_9", "no port mlx5_9, only irdma0:1 (0x00000000000000a1), mlx5_0:1"),
            (&without_module, "", "modprobe ib_umad"),
            (&[], "mlx5_0", "no RDMA device"),
        ] {
            let outcome = outcome(ports, wish);
            assert!(outcome.contains(expected), "{outcome}");
        }
    }

    #[test]
    fn a_malformed_wish_is_refused() {
        for text in ["", ":1", "mlx5_0:", "mlx5_0:256", "0xg"] {
            assert!(text.parse::<Wish>().is_err(), "{text}");
        }
    }
}

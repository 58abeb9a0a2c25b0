//! A switch or a cable, as an operator names it.

use railsight_model::Guid;
use railsight_model::ib::{Node, NodeId, PortId, PortNumber, Topology};
use railsight_model::text::{excerpt, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Switch(NodeId),
    Cable(PortId),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RemovalError {
    #[error("there is no switch `{name}`; the nearest names are {}", list(.near))]
    Unknown { name: String, near: Vec<String> },
    #[error("several switches are called `{name}`; give a GUID: {}", list(.guids))]
    Ambiguous { name: String, guids: Vec<String> },
    #[error("{switch} has no cable in port {port}")]
    NoCable { switch: String, port: String },
    #[error("the topology has no switch")]
    NoSwitches,
}

impl Removal {
    /// Reads `SWITCH` or `SWITCH:PORT`. A description may hold colons, so the whole is tried first.
    pub fn parse(topology: &Topology, text: &str) -> Result<Self, RemovalError> {
        let is_number = |port: &str| !port.is_empty() && port.bytes().all(|b| b.is_ascii_digit());
        let split = text.rsplit_once(':').filter(|(_, port)| is_number(port));
        let (name, port) = match (find(topology, text), split) {
            (Err(RemovalError::Unknown { .. }), Some(split)) => split,
            (whole, _) => return whole.map(Self::Switch),
        };
        let switch = find(topology, name)?;
        let number = port.parse().ok().map(PortNumber);
        let cabled = topology[switch].cables().find(|&(cabled, _)| Some(cabled) == number);
        cabled.map(|(number, _)| Self::Cable(switch.port(number))).ok_or_else(|| {
            RemovalError::NoCable { switch: topology[switch].name(), port: excerpt(port) }
        })
    }
}

/// `leaf3` of a managed switch's `MF0;leaf3:MQM8700/U1`.
fn host_name(node: &Node) -> Option<&str> {
    Some(node.description.split_once(';')?.1.split_once(':')?.0)
}

fn find(topology: &Topology, name: &str) -> Result<NodeId, RemovalError> {
    let digits = name.strip_prefix("0x").or(name.strip_prefix("S-")).unwrap_or(name);
    let guid = u64::from_str_radix(digits, 16).ok().map(Guid);
    let ways: [&dyn Fn(&Node) -> bool; 3] = [
        &|node| node.description.trim() == name.trim(),
        &|node| Some(node.guid) == guid,
        &|node| host_name(node) == Some(name),
    ];
    for is_meant in ways {
        let meant: Vec<_> = topology.switches().filter(|(_, node)| is_meant(node)).collect();
        match meant[..] {
            [] => {}
            [(id, _)] => return Ok(id),
            _ => {
                let guids = meant.iter().map(|(_, node)| format!("0x{}", node.guid)).collect();
                return Err(RemovalError::Ambiguous { name: excerpt(name), guids });
            }
        }
    }
    let name = excerpt(name);
    let mut near: Vec<_> = topology.switches().map(|(_, node)| node).collect();
    near.sort_by_cached_key(|node| distance(&name, host_name(node).unwrap_or(&node.description)));
    match near.iter().take(3).map(|node| node.name()).collect::<Vec<_>>() {
        near if near.is_empty() => Err(RemovalError::NoSwitches),
        near => Err(RemovalError::Unknown { name, near }),
    }
}

fn distance(a: &str, b: &str) -> usize {
    strsim::levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

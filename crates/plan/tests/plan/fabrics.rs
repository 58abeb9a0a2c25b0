//! Fabrics to plan for.

use std::net::Ipv4Addr;

use railsight_model::{Address, Fabric, GidEntry, Host, Inventory, LinkState, Neighbour, Network};
use railsight_model::{Nic, NicName, NodeName, RdmaPort, Transport};

/// A GPU NIC of any technology with these addresses.
pub(crate) fn nic(technology: Transport, device: &str, interface: &str, ips: &[&str]) -> Nic {
    let address = |ip: &&str| Address {
        ip: ip.parse().expect("an address with its prefix"),
        interface: interface.into(),
    };
    let addresses: Vec<_> = ips.iter().map(address).collect();
    let gid = |address: &Address| GidEntry {
        gid: address.ip.addr().into(),
        transport: technology,
        interface: None,
    };
    let rdma = technology.is_rdma().then(|| RdmaPort {
        gids: addresses.iter().map(gid).collect(),
        ..RdmaPort::new(device, 1, technology)
    });
    Nic {
        network: Some(Network::Gpu),
        state: LinkState::Up,
        interface: Some(interface.into()),
        addresses,
        rdma,
        ..Nic::named(NicName::lossy(device))
    }
}

pub(crate) fn roce(device: &str, interface: &str, ip: &str) -> Nic {
    nic(Transport::RoceV2, device, interface, &[ip])
}

/// Adds a cable to `switch`.
pub(crate) fn under(switch: &str, mut nic: Nic) -> Nic {
    nic.neighbours.push(Neighbour { switch: Some(switch.into()), ..Neighbour::default() });
    nic
}

pub(crate) fn host(name: &str, nics: impl IntoIterator<Item = Nic>) -> Host {
    let inventory = Inventory { nics: nics.into_iter().collect(), ..Inventory::default() };
    Host { name: NodeName::lossy(name), inventory }
}

/// Hosts `h0000`, `h0001`, … with the NIC that `nic(host, rail)` gives for each rail.
pub(crate) fn grid(hosts: usize, rails: usize, nic: impl Fn(usize, usize) -> Nic) -> Fabric {
    (0..hosts).map(|h| host(&format!("h{h:04}"), (0..rails).map(|r| nic(h, r)))).collect()
}

/// Every NIC in a /31 of its own.
pub(crate) fn routed(host: usize, rail: usize) -> Nic {
    let ip = Ipv4Addr::from_bits((10 << 24 | rail << 16 | host << 1) as u32);
    roce(&format!("mlx5_{rail}"), &format!("ens{rail}"), &format!("{ip}/31"))
}

/// A /16 for each rail.
pub(crate) fn switched(host: usize, rail: usize) -> Nic {
    let ip = Ipv4Addr::from_bits((10 << 24 | rail << 16 | (host + 1)) as u32);
    roce(&format!("mlx5_{rail}"), &format!("ens{rail}"), &format!("{ip}/16"))
}

/// Groups of these sizes, each with a leaf for every rail.
pub(crate) fn rail_optimised(
    groups: &[usize],
    rails: usize,
    nic: fn(usize, usize) -> Nic,
) -> Fabric {
    let group_of: Vec<_> = groups.iter().enumerate().flat_map(|(g, &size)| vec![g; size]).collect();
    grid(group_of.len(), rails, |h, r| under(&format!("leaf-{:04}-{r}", group_of[h]), nic(h, r)))
}

//! The variables that tell NCCL which network to use.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fs};

use railsight_host::Interface;
use railsight_model::{Inventory, LinkState, Network, Nic, NicName};

use super::NcclSettings;

type Variables = BTreeMap<String, String>;

/// Lowest first: defaults from the inventory, NCCL's configuration files, the agent's own `NCCL_*`,
/// the settings, and the job's `nic`. That comes last because the figures are filed under its rail.
pub(crate) fn environment(
    settings: &NcclSettings,
    nic: Option<&NicName>,
    inventory: &Inventory,
) -> BTreeMap<String, String> {
    let own = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut site: Variables = own.filter(|(name, _)| name.starts_with("NCCL_")).collect();
    site.extend(settings.env.clone());
    let files = configuration(&site);
    let interfaces = railsight_host::interfaces().unwrap_or_default();
    layered(defaults(inventory, &interfaces), &files, site, nic.and_then(|nic| inventory.nic(nic)))
}

/// The text of the files that NCCL reads for variables that are not set.
fn configuration(site: &Variables) -> String {
    let personal = site.get("NCCL_CONF_FILE").map(PathBuf::from);
    let personal = personal.or_else(|| Some(env::home_dir()?.join(".nccl.conf")));
    let files = personal.into_iter().chain([PathBuf::from("/etc/nccl.conf")]);
    files.filter_map(|file| fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n")
}

fn layered(mut variables: Variables, files: &str, site: Variables, nic: Option<&Nic>) -> Variables {
    for (name, _) in files.lines().filter_map(|line| line.split_once('=')) {
        variables.remove(name);
    }
    variables.extend(site);
    variables.extend(nic.map(only).unwrap_or_default());
    variables
}

fn defaults(inventory: &Inventory, interfaces: &[Interface]) -> Variables {
    let nics = inventory.nics.iter().filter(|nic| nic.network == Some(Network::Gpu));
    let (ports, plain): (Vec<_>, Vec<_>) = nics.partition(|nic| nic.rdma.is_some());
    let (ports, plain) = (working(ports), working(plain));
    let contact = inventory.contact.addresses.first().copied();

    // Its monitor would take the port that a job's own needs, and stay connected to every peer.
    let mut variables = named([("NCCL_RAS_ENABLE", Some("0".into()))]);
    // An overlay joins sites whose RDMA fabrics do not reach each other.
    if !inventory.overlays.is_empty() {
        variables.extend(named([("NCCL_NET", Some("Socket".into()))]));
    }
    let probed = exactly(plain.iter().filter_map(|nic| nic.interface.clone()));
    let address =
        plain.iter().find_map(|nic| nic.addresses.first()).map(|address| address.ip.addr());
    variables.extend(named([
        ("NCCL_IB_HCA", exactly(ports.iter().filter_map(|nic| port(nic)))),
        // Over RDMA too, the ranks first meet by TCP.
        ("NCCL_SOCKET_IFNAME", probed.or_else(|| exactly(holder(contact?, interfaces)))),
        (
            "NCCL_SOCKET_FAMILY",
            address.or(contact).filter(IpAddr::is_ipv6).map(|_| "AF_INET6".into()),
        ),
    ]));
    variables
}

/// Keeps a job's data on `nic`, and off any NVLink between the two hosts.
fn only(nic: &Nic) -> Variables {
    let is_plain = nic.rdma.is_none();
    named([
        ("NCCL_IB_HCA", exactly(port(nic))),
        ("NCCL_NET", is_plain.then(|| "Socket".into())),
        ("NCCL_SOCKET_IFNAME", exactly(nic.interface.clone().filter(|_| is_plain))),
        ("NCCL_MNNVL_ENABLE", Some("0".into())),
    ])
}

/// Those that are up. If none is, all: given no list, NCCL would take the storage network.
fn working(mut nics: Vec<&Nic>) -> Vec<&Nic> {
    let is_up = |nic: &&Nic| nic.state == LinkState::Up;
    if nics.iter().any(is_up) {
        nics.retain(is_up);
    }
    nics
}

fn port(nic: &Nic) -> Option<String> {
    nic.rdma.as_ref().map(|rdma| format!("{}:{}", rdma.device, rdma.port))
}

/// The interface that has `ip`. Loopback answers to all of its prefix.
fn holder(ip: IpAddr, interfaces: &[Interface]) -> Option<String> {
    let has_it = |interface: &&Interface| {
        interface
            .addresses
            .iter()
            .any(|own| own.addr() == ip || ip.is_loopback() && own.contains(&ip))
    };
    interfaces.iter().find(has_it).map(|interface| interface.name.clone())
}

/// Without the `=`, NCCL takes names as prefixes, and `mlx5_1` means `mlx5_10` too.
fn exactly(names: impl IntoIterator<Item = String>) -> Option<String> {
    let names = Vec::from_iter(names);
    (!names.is_empty()).then(|| format!("={}", names.join(",")))
}

fn named<const N: usize>(values: [(&str, Option<String>); N]) -> Variables {
    values.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

#[cfg(test)]
mod tests {
    use railsight_model::{Contact, Overlay, RdmaPort, Transport};

    use super::*;

    fn plain(name: &str) -> Nic {
        let (network, interface) = (Some(Network::Gpu), Some(name.into()));
        Nic { network, interface, state: LinkState::Up, ..Nic::named(NicName::lossy(name)) }
    }

    fn rdma(device: &str, port: u8) -> Nic {
        Nic { rdma: Some(RdmaPort::new(device, port, Transport::InfiniBand)), ..plain(device) }
    }

    fn host(contact: &str, nics: Vec<Nic>) -> Inventory {
        let contact = Contact { addresses: vec![contact.parse().unwrap()], probe_port: 1 };
        Inventory { contact, nics, ..Inventory::default() }
    }

    fn defaults_of(inventory: &Inventory) -> Variables {
        let interfaces = [("lo", "127.0.0.1/8"), ("eno1", "10.0.0.7/24"), ("eno2", "fd00::7/64")];
        let interface = |(name, ip): (&str, &str)| Interface {
            name: name.into(),
            index: 0,
            addresses: vec![ip.parse().unwrap()],
        };
        defaults(inventory, &interfaces.map(interface))
    }

    fn shown(variables: Variables) -> String {
        let set = variables.iter().filter(|(name, _)| *name != "NCCL_RAS_ENABLE");
        set.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_working_ports_of_the_gpu_network_are_listed() {
        let down = Nic { state: LinkState::Down, ..rdma("mlx5_2", 1) };
        let storage = Nic { network: Some(Network::Storage), ..rdma("mlx5_3", 1) };
        let nics = vec![rdma("mlx5_0", 1), rdma("mlx5_1", 2), down.clone(), storage.clone()];
        assert_eq!(
            shown(defaults_of(&host("10.0.0.7", nics))),
            "NCCL_IB_HCA==mlx5_0:1,mlx5_1:2 NCCL_SOCKET_IFNAME==eno1"
        );
        assert_eq!(defaults_of(&host("10.0.0.7", vec![down, storage]))["NCCL_IB_HCA"], "=mlx5_2:1");
    }

    #[test]
    fn sockets_use_what_is_probed_or_else_the_contact_address() {
        let on = |contact, nics| shown(defaults_of(&host(contact, nics)));
        assert_eq!(
            on("10.0.0.7", vec![plain("ens1"), plain("ens2")]),
            "NCCL_SOCKET_IFNAME==ens1,ens2"
        );
        assert_eq!(on("127.0.0.9", vec![]), "NCCL_SOCKET_IFNAME==lo");
        assert_eq!(on("fd00::7", vec![]), "NCCL_SOCKET_FAMILY=AF_INET6 NCCL_SOCKET_IFNAME==eno2");
        assert_eq!(on("203.0.113.5", vec![]), "");
        let meshed = Inventory {
            overlays: vec![Overlay::default()],
            ..host("10.0.0.7", vec![plain("wg0")])
        };
        assert_eq!(shown(defaults_of(&meshed)), "NCCL_NET=Socket NCCL_SOCKET_IFNAME==wg0");
    }

    #[test]
    fn the_site_overrides_the_defaults_but_not_the_rail() {
        let defaults = defaults_of(&host("10.0.0.7", vec![rdma("mlx5_0", 1), rdma("mlx5_1", 1)]));
        let site = named([("NCCL_IB_HCA", Some("mlx5".into()))]);
        let files = "#NCCL_IB_HCA=old\nNCCL_SOCKET_IFNAME=bond0";
        let with = |nic| shown(layered(defaults.clone(), files, site.clone(), nic));
        let (port, interface) = (rdma("mlx5_1", 1), plain("ens2"));
        assert_eq!(with(None), "NCCL_IB_HCA=mlx5");
        assert_eq!(with(Some(&port)), "NCCL_IB_HCA==mlx5_1:1 NCCL_MNNVL_ENABLE=0");
        assert_eq!(
            with(Some(&interface)),
            "NCCL_IB_HCA=mlx5 NCCL_MNNVL_ENABLE=0 NCCL_NET=Socket NCCL_SOCKET_IFNAME==ens2"
        );
    }
}

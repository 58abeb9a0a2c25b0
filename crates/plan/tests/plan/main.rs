//! The planner, through its public interface.

mod cover;
mod fabrics;
mod groups;
mod properties;
mod rails;
mod rounds;
mod unifabric;

use std::collections::HashMap;
use std::net::Ipv6Addr;

use railsight_model::{Fabric, Gid, GidEntry, Lid, Nic, NicId, NodeName, Path, PathKind, Pkey};
use railsight_model::{ProbeSettings, Strategy, Transport};
use railsight_plan::{Settings, layout, plan};

fn using(strategy: Strategy) -> Settings {
    Settings { strategy, ..Settings::default() }
}

fn paths(fabric: &Fabric, settings: &Settings) -> Vec<Path> {
    plan(fabric, &layout(fabric, settings), settings, &ProbeSettings::default()).paths
}

fn of_kind(paths: &[Path], kind: PathKind) -> Vec<Path> {
    paths.iter().filter(|path| path.kind == kind).cloned().collect()
}

/// The most paths that go out of or into one NIC.
fn heaviest_load(paths: &[Path]) -> usize {
    let mut loads = HashMap::<(&NicId, bool), usize>::new();
    for end in paths.iter().flat_map(|path| [(&path.source, true), (&path.target, false)]) {
        *loads.entry(end).or_default() += 1;
    }
    loads.into_values().max().unwrap_or(0)
}

fn nics_of<'a>(fabric: &'a mut Fabric, node: &str) -> &'a mut Vec<Nic> {
    &mut fabric.hosts.get_mut(&NodeName::lossy(node)).expect("a known host").inventory.nics
}

/// A port without IPoIB, in the subnet that has its manager at `sm_lid`.
fn infiniband(device: &str, sm_lid: u16, pkeys: &[u16]) -> Nic {
    let mut nic = Nic { interface: None, ..fabrics::nic(Transport::InfiniBand, device, "", &[]) };
    let port = nic.rdma.as_mut().expect("an RDMA port");
    let gid = Gid(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1));
    port.gids.push(GidEntry { gid, transport: Transport::InfiniBand, interface: None });
    (port.lid, port.sm_lid) = (Some(Lid(7)), Some(Lid(sm_lid)));
    port.pkeys = pkeys.iter().copied().map(Pkey).collect();
    nic
}

//! Which interfaces and cables belong to an RDMA port.

use railsight_model::{GidEntry, Nic};

use crate::Sysfs;
use crate::netdev::Netdev;
use crate::port::{Family, Port};

pub(crate) struct Attachment {
    /// The interface that stands for the port, with any VLANs above it: for a hardware LAG such as
    /// `mlx5_bond_0`, the bond. None for InfiniBand without IPoIB.
    pub(crate) base: Option<Netdev>,
    pub(crate) cables: Vec<Netdev>,
}

impl Attachment {
    /// `own` is the port's [`own_netdev`], and `claimed` names those of all the host's ports.
    pub(crate) fn new(sysfs: &Sysfs, port: &Port, own: Option<Netdev>, claimed: &[String]) -> Self {
        // A NIC that bonds in hardware withdraws the RDMA devices of all members but one.
        let is_lag = |bond: &Netdev| {
            let devices = bond.cables().into_iter().filter(|cable| claimed.contains(&cable.name));
            port.family == Family::Roce && !port.is_software() && devices.count() == 1
        };
        let base = own.map(|own| own.bond().filter(is_lag).unwrap_or(own));
        let cables = match &base {
            Some(base) => base.cables(),
            None => Vec::from_iter(uplink(sysfs, port)),
        };
        Self { base, cables }
    }
}

/// The interface that the port's driver is bound to.
pub(crate) fn own_netdev(sysfs: &Sysfs, port: &Port, gids: &[GidEntry]) -> Option<Netdev> {
    let in_table = gids.iter().find_map(|entry| Some(sysfs.netdev(entry.interface.as_ref()?)));
    if port.is_software() {
        // It may be bound to any interface: rxe names it, and siw's one row never goes away.
        return port.device_dir.text("parent").map(|name| sysfs.netdev(&name)).or(in_table);
    }
    match in_table.and_then(|netdev| netdev.lineage().pop()) {
        Some(netdev) if !netdev.is_bond() => Some(netdev),
        // The table may be empty while the link is down, and names the bond on a member's device.
        bond => sysfs.netdev_of(&port.device_dir.join("device"), port.dev_port()).or(bond),
    }
}

/// The interfaces that hold the cables of a NIC in the inventory.
pub(crate) fn cables_of(sysfs: &Sysfs, nic: &Nic) -> Vec<Netdev> {
    match (&nic.interface, &nic.rdma) {
        (Some(name), _) => sysfs.netdev(name).cables(),
        (None, Some(rdma)) => {
            Vec::from_iter(uplink(sysfs, &sysfs.rdma_port(&rdma.device, rdma.port)))
        }
        (None, None) => Vec::new(),
    }
}

/// The cable of a virtual function, which is known even when a container has taken its interface.
fn uplink(sysfs: &Sysfs, port: &Port) -> Option<Netdev> {
    sysfs.netdev_of(&port.physical_function(), port.dev_port())
}

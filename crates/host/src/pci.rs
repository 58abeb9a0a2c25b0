//! How near a NIC is to another PCI device.

use railsight_model::Nic;

use crate::Sysfs;

/// Greater is nearer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Closeness {
    /// The folders of sysfs's device tree, most of them bridges, that both are under.
    shared_ancestors: usize,
    same_numa_node: bool,
}

impl Sysfs {
    /// The least where either has no place in the tree, as a tunnel has none.
    pub fn closeness(&self, nic: &Nic, pci_address: &str) -> Closeness {
        let class = match &nic.rdma {
            Some(rdma) => self.dir("class/infiniband").join(&rdma.device),
            None => self.dir("class/net").join(nic.label()),
        };
        let (nic, other) = (class.join("device"), self.dir("bus/pci/devices").join(pci_address));
        let Some((nic_path, other_path)) = nic.real_path().zip(other.real_path()) else {
            return Closeness::default();
        };
        Closeness {
            shared_ancestors: nic_path.iter().zip(&other_path).take_while(|(a, b)| a == b).count(),
            same_numa_node: nic.text("numa_node") == other.text("numa_node"),
        }
    }
}

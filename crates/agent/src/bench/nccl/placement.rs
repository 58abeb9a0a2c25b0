//! Which GPUs a job runs on.

use std::cmp::Reverse;

use railsight_host::Sysfs;
use railsight_model::{Inventory, NicName, text};

/// The UUIDs of `count` GPUs: those nearest to `nic`, or else the first.
pub(super) fn choose(
    sysfs: &Sysfs,
    inventory: &Inventory,
    nic: Option<&NicName>,
    count: usize,
) -> Result<Vec<String>, String> {
    let mut gpus = Vec::from_iter(&inventory.gpus);
    if gpus.len() < count {
        return Err(format!(
            "the job needs {}, and the host has {}",
            text::count(count, "GPU"),
            gpus.len()
        ));
    }
    if let Some(name) = nic {
        let nic = inventory.nic(name).ok_or_else(|| format!("the host has no NIC named {name}"))?;
        gpus.sort_by_cached_key(|gpu| Reverse(sysfs.closeness(nic, &gpu.pci_address)));
    }
    Ok(gpus.into_iter().take(count).map(|gpu| gpu.uuid.clone()).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use railsight_model::{Gpu, Nic, RdmaPort, Transport};

    use super::*;

    #[test]
    fn a_rail_takes_the_gpu_under_its_switch_or_else_one_of_its_socket() {
        let root = tempfile::tempdir().unwrap();
        for (link, device, numa_node) in [
            ("bus/pci/devices/g0", "pci0000:15/port/switch/down0/g0", 0),
            ("bus/pci/devices/g1", "pci0000:26/port/switch/down0/g1", 0),
            ("bus/pci/devices/g2", "pci0000:97/port/switch/down0/g2", 1),
            ("class/infiniband/mlx5_1/device", "pci0000:26/port/switch/down1/nic", 0),
            ("class/net/eth0/device", "pci0000:c0/port/nic", 1),
        ] {
            let (link, device) = (root.path().join(link), root.path().join("devices").join(device));
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            fs::create_dir_all(&device).unwrap();
            fs::write(device.join("numa_node"), format!("{numa_node}\n")).unwrap();
            symlink(device, link).unwrap();
        }
        let gpu =
            |name: &str| Gpu { model: "H100".into(), uuid: name.into(), pci_address: name.into() };
        let plain =
            |name: &str| Nic { interface: Some(name.into()), ..Nic::named(NicName::lossy(name)) };
        let rdma = Some(RdmaPort::new("mlx5_1", 1, Transport::InfiniBand));
        let inventory = Inventory {
            gpus: ["g0", "g1", "g2"].map(gpu).into(),
            nics: vec![Nic { rdma, ..plain("mlx5_1") }, plain("eth0"), plain("wg0")],
            ..Inventory::default()
        };
        let chosen = |nic: Option<&str>, count| {
            let nic = nic.map(NicName::lossy);
            choose(&Sysfs::at(&root), &inventory, nic.as_ref(), count)
                .map_or_else(|why| why, |all| all.join(" "))
        };
        assert_eq!(chosen(Some("mlx5_1"), 1), "g1");
        assert_eq!(chosen(Some("eth0"), 1), "g2");
        assert_eq!(chosen(Some("wg0"), 1), "g0");
        assert_eq!(chosen(None, 2), "g0 g1");
        assert_eq!(chosen(None, 4), "the job needs 4 GPUs, and the host has 3");
        assert_eq!(chosen(Some("mlx5_9"), 1), "the host has no NIC named mlx5_9");
    }
}

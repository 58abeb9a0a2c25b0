//! What sysfs tells of a NIC and of its settings.

use railsight_ethernet::{NicFacts, PcieLink, PortSettings, Priority};
use railsight_formats::nic::gid_types;
use railsight_model::{Nic, RdmaPort, Transport};

use crate::jobs::{driver_traffic_class, job_traffic_class};
use crate::netdev::Netdev;
use crate::port::{Family, Port};
use crate::sysfs::{Dir, Sysfs};
use crate::tables::roce_version;

pub(super) fn nic_facts(
    sysfs: &Sysfs,
    nic: &Nic,
    rdma: &RdmaPort,
    port: &Port,
    cable: Option<&Netdev>,
    is_live: bool,
) -> NicFacts {
    // A bond's members, and a virtual function's cable, are functions of their own.
    let of_cable = cable.map(|cable| cable.dir.join("device")).filter(|it| it.has("uevent"));
    let function = of_cable.filter(|_| !rdma.software).unwrap_or(port.device_dir.join("device"));
    let class = match port.family {
        Family::Roce if is_live => job_traffic_class(sysfs, &port.device, port.number),
        Family::Roce => driver_traffic_class(sysfs, &port.device, port.number),
        _ => None,
    };
    NicFacts {
        software: rdma.software,
        driver: function.driver(),
        board: board(&port.device_dir, &function),
        firmware: rdma.firmware.clone(),
        pci_address: function.event("PCI_SLOT_NAME").or_else(|| pci_address(&function)),
        pcie: pcie_link(&function).or_else(|| pcie_link(&function.join("physfn"))),
        addresses: nic.addresses.iter().map(|address| address.ip).collect(),
        gid_types: gid_types(&rdma.gids),
        default_gid_type: default_gid_type(sysfs, port),
        traffic_class: class.map(|class| class.0),
        active_mtu_bytes: rdma.active_mtu_bytes,
        ..NicFacts::new(nic.name.clone(), rdma.technology)
    }
}

/// Only NVIDIA's own build of mlx5 has these files.
pub(super) fn settings_in_sysfs(cable: &Netdev) -> PortSettings {
    let is_on = |role, priority| cable.dir.parse::<u8>(&format!("ecn/{role}/enable/{priority}"));
    let least = |priority| ["roce_np", "roce_rp"].iter().filter_map(|r| is_on(r, priority)).min();
    let is_known = Priority::all().any(|priority| least(priority).is_some());
    // A file that cannot be read is taken to hold the driver's default, which is on.
    let marked = Priority::all().filter(|&priority| least(priority) != Some(0));
    PortSettings {
        ecn: is_known.then(|| marked.collect()),
        trust: cable.dir.parse("qos/trust"),
        // Its choices are 100 ms and 8 s.
        watchdog: cable.dir.text("settings/pfc_stall_prevention").map(|_| true),
        ..PortSettings::default()
    }
}

/// The folder is there only if whoever chose the version left it.
fn default_gid_type(sysfs: &Sysfs, port: &Port) -> Option<Transport> {
    let device = sysfs.dir("kernel/config/rdma_cm").join(&port.device);
    let mode = device.text(&format!("ports/{}/default_roce_mode", port.number));
    roce_version(&mode.filter(|_| port.family == Family::Roce)?)
}

/// Where the driver gives no board id, the card's PCI ids stand for it, or failing those its chip.
fn board(device: &Dir, function: &Dir) -> Option<String> {
    let pci_ids = || {
        let ids = ["vendor", "device", "subsystem_vendor", "subsystem_device"].into_iter();
        let ids: Vec<_> = ids.map_while(|id| Some(format!("{:04x}", function.hex(id)?))).collect();
        (ids.len() >= 2).then(|| ids.join(":"))
    };
    device.text("board_id").or_else(pci_ids).or_else(|| device.text("hca_type"))
}

fn pci_address(function: &Dir) -> Option<String> {
    function.real_name().filter(|name| name.split([':', '.']).count() == 4)
}

/// A virtual function, and most cards in a guest, show no lanes or an unknown speed. A kernel that is
/// older than the card knows no name for its speed either, so a narrow link is given with speeds of 0.
fn pcie_link(function: &Dir) -> Option<PcieLink> {
    let lanes = |name| function.parse(name).filter(|lanes| (1..=32).contains(lanes));
    let speed = |name| function.leading(name).filter(|speed| (1.0..1000.0).contains(speed));
    let (lanes, max_lanes) = (lanes("current_link_width")?, lanes("max_link_width")?);
    let speeds = speed("current_link_speed").zip(speed("max_link_speed"));
    let (gigatransfers_per_s, max_gigatransfers_per_s) =
        speeds.or((lanes < max_lanes).then_some((0.0, 0.0)))?;
    Some(PcieLink { lanes, max_lanes, gigatransfers_per_s, max_gigatransfers_per_s })
}

//! RDMA hardware, in hand-written trees.

use std::fs;

use railsight_host::cabled_interfaces;
use railsight_model::Transport::{InfiniBand, RoceV1, RoceV2};
use railsight_model::{Gid, Lid, Pkey};

use crate::tree::{Tree, lines};

const V1: &str = "IB/RoCE v1";
const V2: &str = "RoCE v2";

fn with_vlans() -> Tree {
    let mut tree = Tree::new();
    tree.interface("ens1", &["fe80::1/64"]);
    tree.stack("ens1.100", "vlan", &["ens1"], &["fd00::/127", "10.1.0.1/24"]);
    tree.stack("ens1.200", "vlan", &["ens1"], &["10.2.0.1/24"]);
    tree.stack("shim", "", &["ens1.200"], &["10.3.0.1/24"]);
    tree.stack("flannel.1", "vxlan", &["ens1"], &["10.244.0.0/32"]);
    tree.adapter("mlx5_0", "Ethernet", &["ens1"]);
    tree.gid("mlx5_0", 2, "10.1.0.1", V1, "ens1.100");
    tree.gid("mlx5_0", 3, "10.1.0.1", V2, "ens1.100");
    tree.gid("mlx5_0", 60, "fd00::", V2, "ens1.100");
    tree.cable("ens1", "leaf1");
    tree
}

fn with_bond() -> Tree {
    let mut tree = Tree::new();
    tree.interface("ens1", &[]);
    tree.interface("ens2", &[]);
    tree.stack("bond0", "bond", &["ens1", "ens2"], &[]);
    tree.stack("bond0.7", "vlan", &["bond0"], &["10.7.0.1/24"]);
    tree.cable("ens1", "leaf1");
    tree.cable("ens2", "leaf2");
    tree
}

fn infiniband(interfaces: &[&str]) -> Tree {
    let tree = Tree::new();
    tree.adapter("mlx5_0", "InfiniBand", interfaces);
    tree.gid("mlx5_0", 0, "fe80::a088:c203:1:2", V1, "");
    tree.port("mlx5_0", &[("gids/1", "fe80::"), ("lid", "0x1a"), ("sm_lid", "0x1")]);
    tree
}

#[test]
fn a_port_has_the_addresses_of_its_vlans_but_not_of_its_tunnels() {
    let tree = with_vlans();
    let nics = tree.rdma_nics("", "");
    let expected = "mlx5_0 roce_v2 up gpu ens1.100 10.1.0.1 10.2.0.1 10.3.0.1 fd00:: fe80::1 leaf1";
    assert_eq!(lines(&nics), [expected]);
    assert_eq!(cabled_interfaces(&tree.sysfs(), &nics), ["ens1"]);
}

#[test]
fn a_filter_keeps_only_the_addresses_that_it_takes() {
    let tree = with_vlans();
    for (gpu, storage, expected) in [
        ("interface=ens1.200", "", "gpu ens1.200 10.2.0.1 10.3.0.1"),
        ("interface=ens1,!*.100,!shim", "", "gpu ens1.200 10.2.0.1 fe80::1"),
        ("interface=mlx5_0,!ens1.200", "", "gpu ens1.100 10.1.0.1 fd00:: fe80::1"),
        ("cidr=fd00::/8", "", "gpu ens1.100 fd00::"),
        ("interface=ens1", "cidr=10.3.0.0/16", "storage shim 10.3.0.1"),
        ("interface=!ens1", "", "- ens1.100 10.1.0.1 10.2.0.1 10.3.0.1 fd00:: fe80::1"),
    ] {
        assert_eq!(
            lines(&tree.rdma_nics(gpu, storage)),
            [format!("mlx5_0 roce_v2 up {expected} leaf1")]
        );
    }
}

#[test]
fn a_gid_is_found_by_address_type_and_interface_across_gaps() {
    let tree = with_vlans();
    let index = |ip: &str, transport, interface| {
        let gid = Gid::from(ip.parse::<std::net::IpAddr>().unwrap());
        tree.sysfs().gid_index("mlx5_0", 1, gid, transport, interface)
    };
    assert_eq!(index("10.1.0.1", RoceV1, None), Some(2));
    assert_eq!(index("10.1.0.1", RoceV2, Some("ens1.100")), Some(3));
    assert_eq!(index("10.1.0.1", RoceV2, Some("ens1.200")), None);
    assert_eq!(index("fd00::", RoceV2, None), Some(60));
    tree.gid("mlx5_0", 126, "10.2.0.1", V2, "ens1.200");
    assert_eq!(index("10.2.0.1", RoceV2, None), None, "the scan stops after 64 empty rows");
    tree.gid("mlx5_0", 125, "10.3.0.1", V2, "shim");
    assert_eq!(index("10.2.0.1", RoceV2, None), Some(126));
}

#[test]
fn a_hardware_bond_has_both_cables_and_outlives_one() {
    let tree = with_bond();
    tree.adapter("mlx5_bond_0", "Ethernet", &["ens1"]);
    tree.net("ens1", &[("carrier", "0"), ("carrier_down_count", "4")]);
    let expected = ["mlx5_bond_0 roce_v2 up gpu bond0.7 10.7.0.1 leaf1 leaf2"];
    assert_eq!(lines(&tree.rdma_nics("interface=bond0", "")), expected);

    tree.gid("mlx5_bond_0", 0, "fe80::1", V2, "bond0");
    let nics = tree.rdma_nics("interface=bond0", "");
    assert_eq!(lines(&nics), expected);
    assert_eq!(nics[0].link_downs, 4 + 1);
    assert_eq!(cabled_interfaces(&tree.sysfs(), &nics), ["ens1", "ens2"]);
}

#[test]
fn under_a_software_bond_each_device_keeps_its_own_cable() {
    let tree = with_bond();
    tree.adapter("mlx5_0", "Ethernet", &["ens1"]);
    tree.adapter("mlx5_1", "Ethernet", &["ens2"]);
    tree.gid("mlx5_0", 0, "fe80::1", V2, "bond0");
    tree.net("ens2", &[("carrier", "0")]);
    assert_eq!(
        lines(&tree.rdma_nics("", "")),
        [
            "mlx5_0 roce_v2 up gpu bond0.7 10.7.0.1 leaf1",
            "mlx5_1 roce_v2 down gpu bond0.7 10.7.0.1 leaf2"
        ]
    );
}

#[test]
fn a_virtual_function_shares_its_parents_cable_and_is_probed_only_if_in_use() {
    let mut tree = Tree::new();
    tree.interface("ens1", &["10.1.0.1/24"]);
    tree.interface("enrep0", &[]);
    tree.net("enrep0", &[("phys_port_name", "pf0vf0")]);
    tree.interface("ens1v0", &["10.1.0.2/24"]);
    tree.interface("ens1v1", &["fe80::3/64"]);
    tree.cable("ens1", "leaf1");
    tree.adapter("mlx5_0", "Ethernet", &["enrep0", "ens1"]);
    for (device, interfaces) in
        [("mlx5_1", &["ens1v0"][..]), ("mlx5_2", &["ens1v1"]), ("mlx5_3", &[])]
    {
        tree.adapter(device, "Ethernet", interfaces);
        tree.link(&format!("devices/{device}/physfn"), "devices/mlx5_0");
    }
    let nics = tree.rdma_nics("", "");
    assert_eq!(
        lines(&nics),
        [
            "mlx5_0 roce_v2 up gpu ens1 10.1.0.1 leaf1",
            "mlx5_1 roce_v2 up gpu ens1v0 10.1.0.2 leaf1",
            "mlx5_2 roce_v2 up - ens1v1 fe80::3 leaf1",
            "mlx5_3 roce_v2 up - - leaf1",
        ]
    );
    assert_eq!(nics[1].rdma.as_ref().unwrap().physical_function.as_deref(), Some("mlx5_0"));
    assert_eq!(cabled_interfaces(&tree.sysfs(), &nics[1..2]), ["ens1"]);
    assert_eq!(cabled_interfaces(&tree.sysfs(), &nics[3..]), ["ens1"]);
    assert!(tree.rdma_nics("interface=ens1v1", "")[2].network.is_some());
}

#[test]
fn a_port_with_an_empty_table_keeps_its_technology_and_interface() {
    let mut tree = Tree::new();
    for name in ["ens1", "ens2", "ens2d1"] {
        tree.interface(name, &[]);
    }
    tree.adapter("mlx5_0", "Ethernet", &["ens1"]);
    tree.port("mlx5_0", &[("state", "1: DOWN")]);
    tree.adapter("mlx4_0", "Ethernet", &["ens2", "ens2d1"]);
    tree.net("ens2d1", &[("dev_port", "1")]);
    tree.device("mlx4_0", &[("hca_type", "MT4099"), ("ports/2/link_layer", "Ethernet")]);
    let nics = tree.rdma_nics("interface=ens*", "");
    assert_eq!(
        lines(&nics),
        [
            "mlx4_0 roce_v1 up gpu ens2",
            "mlx4_0/2 roce_v1 unknown gpu ens2d1",
            "mlx5_0 roce_v2 down gpu ens1"
        ]
    );
    assert_eq!(nics[2].rate_gbit_per_s, None);
}

#[test]
fn infiniband_needs_no_interface() {
    let tree = infiniband(&[]);
    tree.port("mlx5_0", &[("counters/link_downed", "N/A (no PMA)")]);
    let nics = tree.rdma_nics("interface=mlx5_*", "");
    assert_eq!(lines(&nics), ["mlx5_0 infiniband up gpu -"]);
    let port = nics[0].rdma.as_ref().unwrap();
    assert_eq!((port.lid, port.sm_lid, port.active_mtu_bytes), (Some(Lid(26)), Some(Lid(1)), None));
    assert_eq!((port.gids.len(), nics[0].link_downs), (1, 0));
    let index = tree.sysfs().gid_index("mlx5_0", 1, port.gids[0].gid, InfiniBand, Some("ib0"));
    assert_eq!(index, Some(0));
}

#[test]
fn a_port_that_waits_for_its_subnet_manager_has_no_lid() {
    let tree = infiniband(&[]);
    tree.port("mlx5_0", &[("state", "2: INIT"), ("lid", "0xffff"), ("sm_lid", "0x0")]);
    let nics = tree.rdma_nics("", "");
    assert_eq!(lines(&nics), ["mlx5_0 infiniband initializing gpu -"]);
    assert_eq!(nics[0].rdma.as_ref().map(|port| (port.lid, port.sm_lid)), Some((None, None)));
}

#[test]
fn ipoib_lends_its_partitions_addresses_but_not_its_state() {
    let mut tree = infiniband(&["ib0", "ib0.8005"]);
    tree.interface("ib0", &[]);
    tree.interface("ib0.8005", &["10.5.0.1/16"]);
    tree.net("ib0", &[("type", "32"), ("carrier", "0")]);
    tree.net("ib0.8005", &[("type", "32"), ("iflink", "1")]);
    tree.port("mlx5_0", &[("counters/link_downed", "7")]);
    let nics = tree.rdma_nics("interface=ib0", "");
    assert_eq!(lines(&nics), ["mlx5_0 infiniband up gpu ib0.8005 10.5.0.1"]);
    assert_eq!(nics[0].link_downs, 7);
    assert_eq!(cabled_interfaces(&tree.sysfs(), &nics), [""; 0]);
}

#[test]
fn full_membership_of_a_partition_is_preferred() {
    let tree = infiniband(&[]);
    tree.port("mlx5_0", &[("pkeys/0", "0x7fff"), ("pkeys/1", "0x0005"), ("pkeys/2", "0x8000")]);
    tree.port("mlx5_0", &[("pkeys/3", "0x0000"), ("pkeys/9", "0x8005")]);
    let index = |pkey| tree.sysfs().pkey_index("mlx5_0", 1, Pkey(pkey));
    assert_eq!([0xffff, 0x0005, 0x8006, 0].map(index), [Some(0), Some(9), None, None]);
    let port = tree.rdma_nics("", "").remove(0).rdma.unwrap();
    assert_eq!(port.pkeys, [0x7fff, 0x0005, 0x8005].map(Pkey));
}

#[test]
fn devices_without_rc_are_listed_and_never_probed() {
    let tree = infiniband(&[]);
    tree.adapter("efa_0", "Unknown", &[]);
    tree.device("efa_0", &[("node_type", "7: unspecified")]);
    tree.adapter("usnic_0", "Ethernet", &[]);
    tree.device("usnic_0", &[("node_type", "6: usNIC UDP")]);
    tree.adapter("raw_0", "Ethernet", &[]);
    fs::remove_file(tree.path("class/infiniband/raw_0/ports/1/gids/0")).unwrap();
    tree.device("half_gone", &[("node_type", "1: CA")]);
    assert_eq!(
        lines(&tree.rdma_nics("interface=*", "")),
        [
            "efa_0 udp up - -",
            "mlx5_0 infiniband up gpu -",
            "raw_0 udp up - -",
            "usnic_0 udp up - -"
        ]
    );
}

//! Interfaces for UDP probes.

use crate::tree::{Tree, lines};

fn host() -> Tree {
    let mut tree = Tree::new();
    tree.interface("lo", &["127.0.0.1/8"]);
    tree.interface("eth0", &["fe80::1/64", "10.0.0.1/24", "10.0.0.2/24"]);
    tree.interface("eth1", &["fe80::2/64"]);
    tree.stack("vlan7", "vlan", &["eth1"], &["10.7.0.1/24"]);
    tree.interface("eth2", &[]);
    tree.net("eth2", &[("carrier", "0")]);
    tree.cable("eth1", "leaf1");
    tree
}

#[test]
fn without_a_gpu_filter_only_the_own_address_is_probed() {
    assert_eq!(lines(&host().plain_nics("", "", "10.0.0.2")), ["eth0 udp up gpu eth0 10.0.0.2"]);
    assert_eq!(lines(&host().plain_nics("", "", "192.0.2.1")), [""; 0]);
    assert_eq!(
        lines(&host().plain_nics("", "cidr=10.7.0.0/16", "127.0.0.5")),
        ["lo udp up gpu lo 127.0.0.5", "vlan7 udp up storage vlan7 10.7.0.1 leaf1"]
    );
}

#[test]
fn a_filter_takes_what_has_an_address_or_is_down_and_the_own_address_leads() {
    assert_eq!(
        lines(&host().plain_nics("interface=eth*", "", "10.0.0.2")),
        [
            "eth0 udp up gpu eth0 10.0.0.2 10.0.0.1",
            "eth2 udp down gpu eth2",
            "vlan7 udp up gpu vlan7 10.7.0.1 leaf1"
        ]
    );
    let loopback = host().plain_nics("interface=lo", "", "127.0.0.5");
    assert_eq!(lines(&loopback), ["lo udp up gpu lo 127.0.0.5 127.0.0.1"]);
}

#[test]
fn one_cut_cable_downs_one_nic() {
    let tree = host();
    tree.net("eth1", &[("carrier", "0")]);
    tree.net("vlan7", &[("carrier", "0")]);
    let nics = tree.plain_nics("interface=eth1", "", "10.0.0.1");
    assert_eq!(lines(&nics), ["vlan7 udp down gpu vlan7 10.7.0.1 leaf1"]);
}

#[test]
fn containers_on_a_bridge_do_not_count_as_flaps() {
    let mut tree = Tree::new();
    tree.interface("eth0", &[]);
    tree.net("eth0", &[("device/vendor", "0x15b3"), ("carrier_down_count", "2")]);
    tree.interface("veth1", &[]);
    tree.stack("br0", "bridge", &["eth0", "veth1"], &["10.0.0.1/24"]);
    assert_eq!(tree.plain_nics("", "", "10.0.0.1")[0].link_downs, 2);
}

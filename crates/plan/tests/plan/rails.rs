use std::collections::BTreeSet;

use railsight_model::{Fabric, Network, Nic, NodeName, RailName, Transport};
use railsight_plan::{RailsBy, Settings, layout};

use crate::fabrics::{grid, host, nic, roce, routed, switched};
use crate::{infiniband, nics_of};

/// The different lists of rails that hosts have, each in the order of the host's NICs.
fn rails_under(fabric: &Fabric, settings: &Settings) -> Vec<String> {
    let layout = layout(fabric, settings);
    let lists = fabric.hosts.values().map(|host| {
        let rails = host.probed_nics().map(|nic| layout.rails[&host.nic_id(nic)].as_str());
        rails.collect::<Vec<_>>().join(" ")
    });
    lists.collect::<BTreeSet<_>>().into_iter().collect()
}

fn rails(fabric: &Fabric) -> Vec<String> {
    rails_under(fabric, &Settings::default())
}

/// Asserts that every host has these rails, and still has when any one host is away.
#[track_caller]
fn assert_rails(fabric: &Fabric, expected: &str) {
    assert_eq!(rails(fabric), [expected]);
    for node in fabric.hosts.keys() {
        let mut rest = fabric.clone();
        rest.hosts.remove(node);
        assert_eq!(rails(&rest), [expected], "without {node}");
    }
}

fn alike_named(r: usize, ip: &str) -> Nic {
    roce(&format!("mlx5_{r}"), &format!("ens{r}"), ip)
}

fn uniquely_named(h: usize, r: usize, ip: &str) -> Nic {
    roce(&format!("rxe_n{h}r{r}"), &format!("n{h}r{r}"), ip)
}

#[test]
fn a_subnet_for_each_rail_decides_whatever_the_names() {
    let expected = "10.77.0.0/24 10.77.1.0/24";
    let ip = |h: usize, r: usize| format!("10.77.{r}.{}/24", h + 1);
    assert_rails(&grid(4, 2, |h, r| uniquely_named(h, r, &ip(h, r))), expected);
    assert_rails(&grid(2, 2, |h, r| uniquely_named(h, r, &ip(h, r))), expected);
    assert_rails(&grid(4, 2, |h, r| alike_named((h + r) % 2, &ip(h, r))), expected);
}

#[test]
fn a_nic_without_its_address_takes_the_rail_that_its_host_lacks() {
    let mut fabric = grid(4, 3, |h, r| uniquely_named(h, r, &format!("10.77.{r}.{h}/24")));
    nics_of(&mut fabric, "h0002")[1].addresses.clear();
    assert_eq!(rails(&fabric), ["10.77.0.0/24 10.77.1.0/24 10.77.2.0/24"]);
}

#[test]
fn routed_nics_go_by_name() {
    let addressings: [fn(usize, usize) -> String; 4] = [
        |h, r| format!("10.{r}.0.{}/31", 2 * h),
        |h, r| format!("10.{r}.0.{}/30", 4 * h + 1),
        |h, r| format!("fd00:{r}:{h}::1/127"),
        |h, r| format!("10.{r}.{h}.1/24"),
    ];
    for ip in addressings {
        assert_rails(&grid(4, 3, |h, r| alike_named(r, &ip(h, r))), "ens0 ens1 ens2");
    }
    assert_rails(&grid(2, 2, routed), "ens0 ens1");
}

#[test]
fn a_missing_or_renamed_nic_shifts_no_other() {
    let mut fabric = grid(4, 3, routed);
    nics_of(&mut fabric, "h0000").remove(0);
    nics_of(&mut fabric, "h0001")[2] = roce("bnxt_re0", "eth7", "10.9.0.0/31");
    assert_eq!(rails(&fabric), ["ens0 ens1 ens2", "ens1 ens2"]);
}

#[test]
fn a_rail_spans_the_subnets_of_its_leaves() {
    let ip = |h: usize, r: usize| format!("10.{r}.{}.{}/24", h / 4, h + 1);
    assert_rails(&grid(11, 2, |h, r| alike_named(r, &ip(h, r))), "ens0 ens1");
    assert_rails(&grid(11, 2, |h, r| uniquely_named(h, r, &ip(h, r))), "rail0 rail1");
}

#[test]
fn an_address_from_the_wrong_leaf_splits_no_rail() {
    let mut fabric = grid(8, 2, |h, r| alike_named(r, &format!("10.{r}.{}.{h}/24", h / 4)));
    nics_of(&mut fabric, "h0000")[0] = alike_named(0, "10.1.1.99/24");
    assert_eq!(rails(&fabric), ["ens0 ens1", "ens1 ens1"]);
}

#[test]
fn one_flat_subnet_goes_by_name() {
    assert_rails(&grid(3, 2, |h, r| alike_named(r, &format!("10.0.{r}.{h}/16"))), "ens0 ens1");
}

#[test]
fn ipv6_only_hosts_share_rails_with_dual_stack_ones() {
    let fabric = grid(4, 2, |h, r| {
        let ips = [&*format!("10.0.{r}.{h}/24"), &*format!("fd00:{r}::{h}/64")].map(String::from);
        let ips: Vec<_> = ips.iter().skip(h / 3).map(String::as_str).collect();
        nic(Transport::RoceV2, &format!("mlx5_{}", (r + h / 3) % 2), &format!("n{h}r{r}"), &ips)
    });
    assert_eq!(rails(&fabric), ["10.0.0.0/24 10.0.1.0/24"]);
}

#[test]
fn infiniband_goes_by_device_unless_each_rail_is_a_subnet() {
    let port = |device: usize, sm_lid| infiniband(&format!("mlx5_{device}"), sm_lid, &[0xffff]);
    assert_rails(&grid(3, 2, |_, r| port(r, 1)), "mlx5_0 mlx5_1");
    let one_host_swapped = grid(5, 2, |h, r| port((r + h / 4) % 2, r as u16 + 1));
    assert_rails(&one_host_swapped, "mlx5_0 mlx5_1");
}

#[test]
fn with_nothing_in_common_nics_go_by_their_natural_order() {
    let fabric = grid(3, 3, |h, r| uniquely_named(h, r + 9, &format!("10.{r}.{h}.0/31")));
    assert_rails(&fabric, "rail0 rail1 rail2");
}

#[test]
fn udp_hosts_with_one_interface_share_one_rail() {
    let hosts = [
        ("eth0", "192.168.1.2/24"),
        ("wlan0", "192.168.1.3/24"),
        ("ens5", "172.31.0.4/20"),
        ("eth0", "172.31.0.5/20"),
        ("tailscale0", "100.64.0.6/32"),
        ("wg0", "fd7a::7/128"),
    ];
    let fabric = grid(6, 1, |h, _| nic(Transport::Udp, hosts[h].0, hosts[h].0, &[hosts[h].1]));
    assert_rails(&fabric, "udp");
}

#[test]
fn the_operator_can_insist_on_subnets_or_on_names() {
    let by = |rails_by| Settings { rails_by, ..Settings::default() };
    assert_eq!(rails_under(&grid(2, 2, switched), &by(RailsBy::Name)), ["ens0 ens1"]);
    let mut fabric = grid(2, 1, routed);
    fabric.hosts.insert(NodeName::lossy("z"), host("z", [infiniband("mlx5_4", 1, &[])]));
    assert_eq!(
        rails_under(&fabric, &by(RailsBy::Subnet)),
        ["10.0.0.0/31", "10.0.0.2/31", "mlx5_4"]
    );
}

fn naming(rails: &[(&str, &str)]) -> Settings {
    let rail =
        |&(name, filter): &(_, &str)| (RailName::lossy(name), filter.parse().expect("a filter"));
    Settings { named_rails: rails.iter().map(rail).collect(), ..Settings::default() }
}

#[test]
fn configured_rails_win_and_take_no_other_nic() {
    let settings = naming(&[("ens3", "interface=ens0,mlx5_1"), ("red", "cidr=10.2.0.0/16")]);
    assert_eq!(rails_under(&grid(3, 4, routed), &settings), ["ens3 ens3 red ens3#2"]);
}

#[test]
fn no_rail_spans_two_networks() {
    let fabric = grid(3, 2, |h, r| Nic {
        network: Some(Network::ALL[r]),
        ..alike_named(r, &format!("10.0.{r}.{h}/16"))
    });
    assert_eq!(rails(&fabric), ["10.0.0.0/16 storage:10.0.0.0/16"]);
    assert_eq!(rails_under(&fabric, &naming(&[("all", "interface=*")])), ["all storage:all"]);
    assert_eq!(rails_under(&fabric, &naming(&[("nfs", "interface=ens1")])), ["10.0.0.0/16 nfs"]);
}

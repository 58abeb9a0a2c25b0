//! The kernel's WireGuard: h1 is a hub, and h2 and h3 are spokes that also peer with each other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::network::Site;
use crate::support::cluster::list;
use crate::support::metrics::Page;
use crate::support::{assert_mentions, wait_for};

pub(super) fn a_pair_that_falls_back_to_the_hub_is_a_finding_and_keeps_both_series() {
    let site = Site::new(3, 1);
    join(&site);
    let _by_filter = site.agent(2, "--transport udp --nics interface=wg0");
    let _by_route =
        site.start(3, "$R agent --server 10.99.0.1 --token-file token --node h3 --transport udp");
    site.wait_for_paths(2);
    the_peers_are_those_that_wg_shows(&site);
    assert_eq!(measured_mesh(&site), "direct");

    site.sh(2, "wg set wg0 peer $(cat 3.pub) remove");
    site.sh(3, "wg set wg0 peer $(cat 2.pub) remove");
    let kinds = || {
        Vec::from_iter(
            list(&site.ask("findings")["findings"]).iter().map(|finding| finding["kind"].clone()),
        )
    };
    wait_for("the fallback", kinds, |kinds| kinds.contains(&"relay_fallback".into()));
    assert_eq!(measured_mesh(&site), "hub-relay");
    let page = Page(
        site.sh(1, "curl -fsS -H \"Authorization: Bearer $(cat token)\" 127.0.0.1:5028/metrics"),
    );
    for mesh in ["direct", "hub-relay"] {
        assert!(page.sum("railsight_stream_bytes_per_second", &[("mesh", mesh)]) > 0.0, "{mesh}");
    }
    without_the_capability_a_label_is_the_cure(&site);
}

/// Hosts are 10.99.0.x inside. h2 has one more peer, with no endpoint and too many addresses for one
/// netlink message.
fn join(site: &Site) {
    site.sh(1, "modprobe wireguard; umask 077; for k in 1 2 3 4; do wg genkey | tee $k.key | wg pubkey > $k.pub; done");
    for host in 1..=3 {
        let peer = |other| {
            let allowed =
                if other == 1 { "10.99.0.0/24".into() } else { format!("10.99.0.{other}/32") };
            format!("peer $(cat {other}.pub) endpoint 10.88.0.{other}:51820 allowed-ips {allowed}")
        };
        let peers = Vec::from_iter((1..=3).filter(|&other| other != host).map(peer)).join(" ");
        site.sh(
            host,
            &format!(
                "ip link add wg0 up type wireguard; ip address add 10.99.0.{host}/24 dev wg0
             wg set wg0 listen-port 51820 private-key {host}.key {peers}
             echo 1 > /proc/sys/net/ipv4/ip_forward"
            ),
        );
    }
    let many = Vec::from_iter((1..=1000).map(|net| format!("fd99:{net:x}::/64"))).join(",");
    site.sh(2, &format!("wg set wg0 peer $(cat 4.pub) allowed-ips {many}"));
}

fn the_peers_are_those_that_wg_shows(site: &Site) {
    let host = site.ask("inventory h2");
    let [overlay] = list(&host["inventory"]["overlays"]) else { panic!("{host}") };
    assert_eq!(overlay["public_key"], site.sh(2, "wg show wg0 public-key").trim());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let read: BTreeMap<_, BTreeSet<_>> = (list(&overlay["peers"]).iter())
        .map(|peer| (text(&peer["public_key"]), list(&peer["allowed"]).iter().map(text).collect()))
        .collect();
    let shown: BTreeMap<_, BTreeSet<_>> = (site.sh(2, "wg show wg0 allowed-ips").lines())
        .filter_map(|line| line.split_once('\t'))
        .map(|(key, allowed)| (key.to_owned(), allowed.split(' ').map(String::from).collect()))
        .collect();
    assert_eq!((read.len(), read), (3, shown));
}

fn measured_mesh(site: &Site) -> String {
    let pass = site.ask("bench h2 h3");
    let runs = list(&pass["runs"]);
    let mesh = &runs.first().unwrap_or_else(|| panic!("{pass}"))["kind"]["mesh"];
    assert!(
        runs.iter().all(|run| run["outcome"] == "success" && run["kind"]["mesh"] == *mesh),
        "{pass}"
    );
    mesh.as_str().unwrap().into()
}

fn without_the_capability_a_label_is_the_cure(site: &Site) {
    let log = |arguments: &str| {
        let agent = site.start(1, &format!(
            "setpriv --bounding-set -net_admin $R agent --token-file token --node h1 --nics interface=wg0 --transport udp {arguments}"
        ));
        agent.line_after("reporting to");
        agent.log()
    };
    assert_mentions(&log(""), &["WireGuard peers of wg0", "CAP_NET_ADMIN", "mesh=direct"]);
    assert!(!log("--label mesh=direct").contains("WireGuard"));
}

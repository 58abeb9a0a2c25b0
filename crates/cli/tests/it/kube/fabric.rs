//! Labels, conditions, Events, taints and Unifabric's objects.

use serde_json::{Value, json};

use super::hosts::Hosts;
use super::{Site, condition, text};
use crate::support::kube::node;
use crate::support::{assert_mentions, wait_for};

/// What Unifabric calls the group under LEAF01 to LEAF04.
const GROUP: &str = "409bf491f7136a8a";
const NODES: &str = "nodes n1 n2 n3";
const TAINT: &str = "railsight.io/fabric-problem";

pub(super) fn set_up(site: &Site) -> Hosts {
    let hosts = Hosts::start(&site.cluster);
    site.kube.create((1..=6).map(|number| {
        let mut node = node(&format!("n{number}"), 0);
        node["spec"]["taints"] = json!([{"key": "theirs", "effect": "NoSchedule"}]);
        node
    }));
    hosts
}

fn taints(node: &Value) -> Value {
    node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|taint| taint["key"].clone())
        .collect()
}

fn problem(node: &Value) -> Value {
    let condition = condition(node, "FabricProblem");
    format!("{} {}", text(&condition["status"]), text(&condition["reason"])).into()
}

fn versions(site: &Site, what: &str) -> Value {
    site.each(what, |object| object["metadata"]["resourceVersion"].clone())
}

pub(super) fn a_dry_run_writes_nothing(site: &Site) {
    let everything = "nodes,fabricnodes,scaleoutleafgroups,leases -n railsight";
    let before = versions(site, everything);
    let controller = site.controller("", "--dry-run");
    for line in
        ["would label n1 with ", "would set FabricProblem on n1", "would write FabricNode n6"]
    {
        controller.process.line_after(line);
    }
    assert_eq!(versions(site, everything), before);
}

pub(super) fn nodes_and_crds_show_it_and_are_written_only_on_change(site: &Site, hosts: &Hosts) {
    let table = |what: &str| {
        let table = site.kube.sh(&format!("kubectl get {what}"));
        table.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let wait_for_row =
        |what: &str, row: &str| wait_for(row, || table(what), |table| table.contains(row));
    let groups = wait_for_row("scaleoutleafgroups.unifabric.io", &format!("{GROUP} 4 4 true"));
    assert!(groups.starts_with("NAME HEALTHYNODES TOTALNODES HEALTHY AGE"), "{groups}");
    wait_for_row("fn", "n6 5 true 192.0.2.1");
    let group = site.kube.json(&format!("get scaleoutleafgroup {GROUP}"));
    assert_eq!(group["status"]["switches"], json!(["LEAF01", "LEAF02", "LEAF03", "LEAF04"]));
    assert_eq!(group["status"]["nodes"][3], json!({"name": "n4", "healthy": true}));
    let status = &site.kube.json("get fabricnode n2")["status"];
    assert_eq!(status["storageNics"][0]["lldpNeighbor"]["hostname"], "STORE");
    assert_eq!(
        status["gpuNics"][2],
        json!({
            "name": "ens3", "rdmaDeviceName": "mlx5_3", "rdma": true, "ipv4": "172.17.3.2/24", "ipv6": "",
            "state": "up",
            "lldpNeighbor": {
                "hostname": "LEAF03", "mgmtIP": "192.0.2.200", "mac": "02:00:00:00:00:01",
                "port": "Ethernet2", "description": "a switch",
            },
        })
    );
    let labelled =
        format!("nodes -l example.com/leaf={GROUP},dce.unifabric.io/scaleoutleaf-group={GROUP}");
    let root =
        site.cluster.get("topology")["domains"].as_array().unwrap().last().unwrap()["name"].clone();
    let spine = |node: &Value| node["metadata"]["labels"]["example.com/spine"].clone();
    site.wait_until(&labelled, spine, json!({"n1": root, "n2": root, "n3": root, "n4": root}));

    // A write that changes nothing keeps the object's version, but the API server counts it.
    let writes = || {
        let metrics =
            site.kube.sh("kubectl get --raw /metrics | grep '^apiserver_request_total.*PATCH'");
        let count = |resource: &str| {
            let lines =
                metrics.lines().filter(|line| line.contains(&format!("resource=\"{resource}\"")));
            lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>()
        };
        [count("fabricnodes"), count("scaleoutleafgroups")]
    };
    let before = writes();
    let untouched = versions(site, "nodes n3 n5");
    hosts.unplug(&[1]);
    let unmeasured = "Unknown Unmeasured";
    site.wait_until(
        NODES,
        problem,
        json!({"n1": "True NicDown", "n2": unmeasured, "n3": unmeasured}),
    );
    wait_for_row("scaleoutleafgroups", &format!("{GROUP} 3 4 false"));
    assert_mentions(&site.wait_for_event("n1", "NicDown"), &["nic_down (critical)", "ens1"]);
    assert_mentions(&site.wait_for_event("n1", "WouldTaint"), &[TAINT]);
    assert_eq!(writes(), before.map(|count| count + 1));
    assert_eq!(versions(site, "nodes n3 n5"), untouched);
    assert_eq!(site.each(NODES, taints)["n1"], json!(["theirs"]));

    hosts.unplug(&[1, 2]);
    assert_eq!(site.cluster.run("host retire n6").code, Some(0));
    wait_for("n6 to go", || table("fn"), |table| !table.contains("n6"));
}

pub(super) fn taints_are_capped_and_come_off(site: &Site, hosts: &Hosts) {
    let (tainted, clean) = (json!(["theirs", TAINT]), json!(["theirs"]));
    // The first to report after the new leader has begun gets the only place.
    let is_one = |seen: &Value| [&seen["n1"], &seen["n2"]].contains(&&tainted);
    let seen = wait_for("a taint", || site.each(NODES, taints), is_one);
    let (first, other) = if seen["n1"] == tainted { (1, 2) } else { (2, 1) };
    site.wait_for_event(&format!("n{other}"), "TaintWithheld");
    assert_eq!(site.each(NODES, taints)[format!("n{other}")], clean);

    hosts.unplug(&[other]);
    let expected = json!({format!("n{first}"): clean, format!("n{other}"): tainted, "n3": clean});
    site.wait_until(NODES, taints, expected);
    for reason in ["Tainted", "Untainted", "FindingEnded"] {
        site.wait_for_event(&format!("n{first}"), reason);
    }
}

pub(super) fn without_the_server_nothing_is_known_and_nothing_tainted(site: &Site) {
    let (before, away) = (site.each(NODES, taints), "Unknown ServerUnreachable");
    site.wait_until(NODES, problem, json!({"n1": away, "n2": away, "n3": away}));
    assert_eq!(site.each(NODES, taints), before);
    assert_eq!(problem(&site.kube.json("get node g1")), " ", "it never had an agent");
}

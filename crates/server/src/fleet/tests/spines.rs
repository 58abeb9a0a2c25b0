//! Coverage, explanations and retests where traces show the links between switches.

use std::net::IpAddr;

use super::retests::F1;
use super::*;

const SPINES: u64 = 2;

/// Four hosts to a leaf, from 0.
fn leaf(nic: &NicId) -> u8 {
    (nic.node.as_str()[1..].parse::<u8>().unwrap() - 1) / 4
}

/// The spines of the way out and of the way back.
fn spines(path: &Path) -> [u8; 2] {
    [path.id.0 >> 20, path.id.0 >> 40].map(|hash| (hash % SPINES) as u8)
}

/// Each router answers from the port that the packet came in by.
fn way(from: u8, spine: u8, to: u8) -> Way {
    let hops = [[10, 1, from, 254], [10, 200 + spine, from, 1], [10, 200 + spine, to, 0]];
    Way { hops: hops.map(|hop| Some(IpAddr::from(hop))).into(), arrived: true, varies: false }
}

/// Twelve hosts on one rail, with an IP network for each leaf.
fn routed() -> Cluster {
    let mut cluster = Cluster::new(12);
    for (node, agent) in &mut cluster.agents {
        agent.inventory.nics.truncate(1);
        let nic = &mut agent.inventory.nics[0];
        let leaf = leaf(&NicId { node: node.clone(), nic: nic.name.clone() });
        nic.addresses[0].ip = format!("10.1.{leaf}.{}/24", &node.as_str()[1..]).parse().unwrap();
        nic.rdma.as_mut().unwrap().gids[0].gid = nic.addresses[0].ip.addr().into();
        nic.neighbours[0].switch = Some(format!("leaf{leaf}"));
    }
    cluster
}

fn run_traced(cluster: &mut Cluster, seconds: u32) {
    for _ in 0..seconds {
        cluster.run(1);
        for (node, agent) in &cluster.agents {
            let paths = agent.assignment.iter().flat_map(|it| &it.paths).map(|it| &it.path);
            let trace = |path: &Path| {
                let ([from, to], [out, back]) =
                    ([&path.source, &path.target].map(leaf), spines(path));
                (from != to).then(|| Trace {
                    path: path.id,
                    out: way(from, out, to),
                    back: Some(way(to, back, from)),
                })
            };
            cluster.fleet.note_traces(
                node,
                paths.filter_map(trace).collect(),
                Vec::new(),
                cluster.now,
            );
        }
    }
}

#[test]
fn the_topology_has_the_traced_spines_and_keeps_a_host_in_maintenance() {
    let mut cluster = routed();
    run_traced(&mut cluster, 10);
    let topology = cluster.fleet.topology();
    let shape = |it: &railsight_api::Domain| (it.tier, it.switches.len(), it.nodes.len());
    let shapes = Vec::from_iter(topology.domains.iter().map(shape));
    assert_eq!(shapes, [(0, 1, 4), (0, 1, 4), (0, 1, 4), (1, 2, 0)], "{topology:#?}");

    let host = cluster.agents.keys().next().unwrap().clone();
    let mut record = cluster.fleet.records[&host].clone();
    record.service.mode = railsight_api::HostMode::Maintenance;
    cluster.fleet.apply(Change::Host(record.into()), cluster.now);
    run_traced(&mut cluster, 10);
    assert!(!cluster.fleet.fabric.hosts.contains_key(&host));
    assert_eq!(cluster.fleet.topology(), topology);
}

#[test]
fn coverage_lists_untraced_paths_and_idle_nics_until_there_are_none() {
    let mut cluster = routed();
    cluster.run(5);
    let untraced = cluster.fleet.coverage(2, cluster.now);
    assert!(untraced.totals.paths_unknown > 2 && untraced.advice[0].starts_with("Unknown courses"));
    assert_eq!((untraced.paths.len(), untraced.totals.links), (2, 0));

    run_traced(&mut cluster, 30);
    let traced = cluster.fleet.coverage(10, cluster.now);
    let totals = traced.totals;
    assert_eq!(
        (totals.links, totals.links_covered(), totals.paths_unknown),
        (6, 6, 0),
        "{traced:#?}"
    );
    assert_eq!((totals.nics, totals.nics_unmeasured, traced.links.len()), (12, 0, 0));
    assert!(totals.paths_exact > 10 * totals.paths_candidates, "{traced:#?}");

    cluster.agent("h2").running = false;
    cluster.run(12);
    let silent = cluster.fleet.coverage(10, cluster.now);
    assert_eq!((silent.totals.nics_unmeasured, silent.unmeasured[0].node.as_str()), (1, "h2"));
}

#[test]
fn a_lossy_uplink_slows_the_jobs_that_span_its_leaf_until_a_retest_clears_it() {
    for has_lldp in [true, false] {
        let mut cluster = routed();
        for agent in cluster.agents.values_mut().filter(|_| !has_lldp) {
            agent.inventory.nics[0].neighbours.clear();
        }
        lose_on_an_uplink(cluster);
    }
}

fn lose_on_an_uplink(mut cluster: Cluster) {
    run_traced(&mut cluster, 30);
    let crosses = |path: &Path| {
        let leaves = [&path.source, &path.target].map(leaf);
        leaves[0] != leaves[1] && leaves.contains(&0) && spines(path).contains(&1)
    };
    cluster.inject(crosses, Effect::loss(0.05));
    run_traced(&mut cluster, 30);
    assert_eq!(cluster.open(), ["link_lossy "]);
    cluster.assert_explained("h1,h12", Slowed::Yes, &["their traffic crosses it"]);
    cluster.assert_explained("h[1-4]", Slowed::No, &["stays below it"]);
    cluster.assert_explained("h[5-12]", Slowed::No, &[]);

    cluster.assert_retest(F1, RetestState::Faulty, "new probes lost");
    cluster.faults.clear();
    cluster.assert_retest(F1, RetestState::Repaired, "0 of ");
    run_traced(&mut cluster, 30);
    assert_eq!((cluster.open().len(), cluster.ever().len()), (0, 1));
}

#[test]
fn a_stalled_host_is_no_network_fault() {
    let mut cluster = Cluster::new(6);
    for (host, agent) in (1..).zip(cluster.agents.values_mut()) {
        agent.inventory.nics = (0..4).map(|rail| nic_on_rail(host, rail)).collect();
    }
    cluster.run(15);
    cluster.inject(
        |path| [&path.source, &path.target].iter().any(|end| end.node == node("h2")),
        Effect::delay(5000),
    );
    cluster.run(30);
    assert_eq!(cluster.open(), ["host_stalled h2"]);
    cluster.assert_explained("h[1-3]", Slowed::No, &["h2 stalls, which is not a network fault"]);
}

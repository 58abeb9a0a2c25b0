//! A server whose agents sweep fabrics that OpenSM manages.

use std::collections::BTreeMap;

use railsight_formats::{forwarding_tables, ibnetdiscover};
use railsight_model::ib::{Forwarding, Port};
use railsight_model::{
    Gid, GidEntry, Inventory, LinkState, Network, Nic, NicName, Pkey, RdmaPort, Transport,
};
use serde_json::{Value, json};

use super::SMALL;
use super::tap::Tap;
use crate::support::cluster::{Agent, Cluster, Home, list};
use crate::support::ibsim::{Ibsim, wait_for_up};
use crate::support::{assert_mentions, http, wait_for};

const SETTINGS: &str = r#"
findings = { silent_after = "3s" }
infiniband = { interval = "200ms", node_name_map = "names" }
"#;

fn server() -> Cluster {
    let home = Home::new();
    home.write("railsight.toml", SETTINGS);
    home.write("names", "0x0200000000200000 \"rack 1\"\n");
    Cluster::start_in(home, "--config railsight.toml")
}

fn agent(cluster: &Cluster, fabric: &Ibsim, host: &str, node: &str) -> Agent {
    agent_by_way_of(&cluster.address, cluster, fabric, host, node)
}

fn agent_by_way_of(to: &str, cluster: &Cluster, fabric: &Ibsim, host: &str, node: &str) -> Agent {
    let line = format!("railsight agent --node {node} --listen 127.0.0.1:0 --transport udp");
    let mut command = fabric.command(host, &line);
    command.env("RAILSIGHT_SERVER", to);
    Agent::start(command.env("RAILSIGHT_TOKEN", cluster.token("agent-token")))
}

#[track_caller]
fn wait_for_event(cluster: &Cluster, kind: &str, phrase: &str) {
    let is_it = |event: &Value| {
        event["kind"] == kind && event["summary"].as_str().unwrap().contains(phrase)
    };
    wait_for(phrase, || cluster.get("events"), |all| list(&all["events"]).iter().any(is_it));
}

/// The agents' probes on loopback may have findings of their own.
#[track_caller]
fn wait_for_alarms(cluster: &Cluster, expected: &[&str]) {
    let kinds = || {
        let findings = cluster.get("findings");
        let in_subnet = list(&findings["findings"]).iter().filter(|finding| {
            let about = finding["subject"]["type"].as_str().unwrap();
            finding["severity"] != "info" && ["link", "device", "subnet"].contains(&about)
        });
        in_subnet.map(|finding| finding["kind"].to_string().replace('"', "")).collect::<Vec<_>>()
    };
    wait_for("the findings", kinds, |kinds| kinds == expected);
}

/// Until the last tables that the server was sent are those that `dump_fts` reads. Gives how many
/// times it has been sent any.
#[track_caller]
fn wait_for_tables(tap: &Tap, fabric: &Ibsim) -> usize {
    let look = || {
        let topology = ibnetdiscover::read(&fabric.tool("ibnetdiscover")).unwrap().topology;
        let dumped = forwarding_tables::read(&fabric.tool("dump_fts -n")).unwrap();
        (tap.tables(), Forwarding::of(&topology, &dumped.into_tables(&topology).0))
    };
    wait_for("the tables", look, |(sent, dumped)| sent.last() == Some(dumped)).0.len()
}

#[test]
fn a_subnet_is_watched_through_faults_and_the_death_of_its_sweeper_and_its_server() {
    let fabric = Ibsim::fat_tree(SMALL);
    let mut manager = fabric.opensm("host00001", "");
    wait_for_up(&manager, 1);
    let mut cluster = server();
    let tap = Tap::before(&cluster.address);
    let mut first = agent_by_way_of(&tap.address, &cluster, &fabric, "host00002", "n1");
    wait_for_event(&cluster, "subnet_watch", "S1: n1 found it, with 32 cables");
    let second = agent_by_way_of(&tap.address, &cluster, &fabric, "host00009", "n2");
    assert_eq!(wait_for_tables(&tap, &fabric), 1);

    fabric.console(r#"Unlink "leaf0001"[5]"#);
    wait_for_event(&cluster, "link_lost", "leaf0001[5] ↔ spine");
    wait_for_event(&cluster, "routing", "changed on");
    wait_for_alarms(&cluster, &["link_missing"]);
    assert!(!second.process.log().contains("sweeping"));
    assert!(wait_for_tables(&tap, &fabric) > 1);

    first.process.kill();
    fabric.console(r#"ReLink "leaf0001"[5]"#);
    wait_for_event(&cluster, "subnet_watch", "n2 sweeps it, in place of n1");
    wait_for_event(&cluster, "link_returned", "leaf0001[5] ↔ spine");
    wait_for_alarms(&cluster, &[]);

    fabric.console(r#"PerformanceSet "leaf0000"[3] PortCounters.SymbolErrorCounter=77"#);
    wait_for_alarms(&cluster, &["symbol_errors"]);
    let page = cluster.page();
    let port = [("name", "rack 1"), ("port", "3"), ("peer", "host00002"), ("node", "n1")];
    assert_eq!(page.sum("railsight_ib_port_errors_total", &port), 77.0, "{}", page.0);
    assert_eq!(page.select("railsight_ib_port_transmit_bytes_total", &[]).len(), 64);
    assert_eq!(page.promtool_remarks(), [""; 0]);
    let shown = cluster.run("subnet show S1").stdout;
    assert_mentions(&shown, &["rack 1[3] ↔ host00002[1]", "symbol_errors 77", "master"]);

    let deliveries = wait_for_tables(&tap, &fabric);
    cluster.server.kill();
    cluster.start_server_again();
    wait_for("the tables again", || tap.tables().len(), |&count| count > deliveries);

    cluster.server.kill();
    fabric.console(r#"Unlink "spine0001""#);
    cluster.start_server_again();
    wait_for_event(&cluster, "link_lost", "spine0001 is gone, with 8 cables");
    // The errors are still within their window, though this run of the server has not seen them.
    wait_for_alarms(&cluster, &["symbol_errors", "switch_missing"]);
    assert_eq!(cluster.json("subnet accept S1")["missing_links"], 0);
    manager.kill();
    wait_for_alarms(&cluster, &["no_master_sm", "symbol_errors"]);
    wait_for_event(&cluster, "sm_role", "host00001");
}

#[test]
fn two_subnets_with_the_same_lids_stay_apart() {
    let other_guids = |net: String| net.replace("guid=0x2", "guid=0x3");
    let fabrics = [Ibsim::fat_tree(SMALL), Ibsim::edited("--radix 8 --hosts 8", "", other_guids)];
    fabrics.iter().for_each(|fabric| fabric.opensm_once("host00001", ""));
    let cluster = server();
    let _agents = [(0, "n1"), (1, "n2")].map(|(n, node)| agent(&cluster, &fabrics[n], "", node));
    let sizes = |listed: &Value| {
        let mut sizes =
            Vec::from_iter(list(&listed["subnets"]).iter().map(|s| s["adapters"].as_u64()));
        sizes.sort();
        sizes
    };
    wait_for(
        "two subnets",
        || cluster.json("subnet list"),
        |all| sizes(all) == [Some(8), Some(16)],
    );
    assert_mentions(&cluster.run("subnet show S9").stderr, &["there is no subnet S9"]);
}

/// ibsim has no verbs, so this says what an agent at `port` would.
fn introduce(cluster: &Cluster, node: &str, port: &Port) {
    let (gid, transport) = (Gid::new(0xfe80 << 48, port.guid.unwrap()), Transport::InfiniBand);
    let rdma = RdmaPort {
        gids: vec![GidEntry { gid, transport, interface: None }],
        lid: port.lids.map(|lids| lids.base()),
        pkeys: vec![Pkey::DEFAULT.full()],
        ..RdmaPort::new("mlx5_0", 1, transport)
    };
    let (network, state) = (Some(Network::Gpu), LinkState::Up);
    let nic = Nic { network, state, rdma: Some(rdma), ..Nic::named(NicName::lossy("mlx5_0")) };
    let inventory = Inventory { nics: vec![nic], ..Inventory::default() };
    let request = json!({
        "protocol": 1, "node": node, "boot_id": "0000000000000001", "uptime_ms": 0, "inventory": inventory,
    });
    let (token, body) = (cluster.token("agent-token"), request.to_string());
    let answer =
        http::request(&cluster.address, "POST /api/v1/sync", Some(&token), body.as_bytes());
    assert!(matches!(answer, Ok((200, _))), "{answer:?}");
}

#[test]
fn each_path_s_course_is_the_one_that_ibtracert_finds() {
    let fabric = Ibsim::fat_tree(SMALL);
    fabric.opensm_once("host00001", "");
    let cluster = server();
    let _sweeper = agent(&cluster, &fabric, "host00002", "n1");
    wait_for_event(&cluster, "subnet_watch", "n1 found it");
    let topology = ibnetdiscover::read(&fabric.tool("ibnetdiscover")).unwrap().topology;
    let mut lids = BTreeMap::new();
    for (port, its) in topology.addressed() {
        let name = topology[port.node].name();
        if ["host00000", "host00005", "host00010", "host00015"].contains(&name.as_str()) {
            introduce(&cluster, &name, &topology[port]);
            lids.insert(name, its.base());
        }
    }
    let across = || {
        let paths = list(&cluster.get("paths")["paths"]).to_vec().into_iter();
        Vec::from_iter(paths.filter(|path| path["source"]["node"] != path["target"]["node"]))
    };
    let is_exact = |path: &Value| path["course"]["certainty"] == "exact";
    for path in wait_for("courses", across, |all| all.len() >= 4 && all.iter().all(is_exact)) {
        let [source, target] =
            ["source", "target"].map(|end| lids[path[end]["node"].as_str().unwrap()]);
        for (way, from, to) in [("out", source, target), ("back", target, source)] {
            // As in `[5] -> switch port {0x0200000000200004}[1] lid 7-7 "spine0000"`.
            let theirs = fabric.tool(&format!("ibtracert {from} {to}"));
            let theirs: Vec<_> = theirs.lines().filter(|it| it.contains("-> switch")).collect();
            let legs = list(&path["course"][way]);
            assert_eq!((legs.len(), theirs.len()), (2, 3), "{path}");
            for (leg, theirs) in legs.iter().zip(&theirs[1..]) {
                let (exit, to) = (&leg["from"]["port"], &leg["to"]);
                let entry = format!("{}}}[{}]", to["guid"].as_str().unwrap(), to["port"]);
                assert_mentions(theirs, &[&format!("[{exit}] ->"), &entry]);
            }
        }
    }
    let tree = cluster.run("slurm topology").stdout;
    assert_mentions(&tree, &["Nodes=host00005  # leaf0001\n", "  # spine0000 spine0001\n"]);
    assert_eq!(tree.matches("SwitchName=").count(), 5, "{tree}");
}

//! What values render to, and what the rendered containers then do.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use super::kubelet::{Container, Node};
use super::{CHART, Objects, each, fixture, helm, text};
use crate::support::cluster::{Home, list};
use crate::support::netns::Network;
use crate::support::places::REPOSITORY;
use crate::support::postgres::Postgres;
use crate::support::process::{Daemon, run, sh, shell};
use crate::support::root::status_of;
use crate::support::{assert_mentions, wait_for};

/// A server and two agents, on hosts with the NICs `ens1`, `ens2` and `rail0`.
struct Fleet {
    server: Container,
    agents: [Container; 2],
    network: Network,
}

impl Fleet {
    fn start(objects: &Objects) -> Self {
        let network = Network::new(2, 3);
        for (host, rail) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
            let link = format!("ip -n {} link set", network.host(host));
            sh(&format!("{link} rail{rail} down; {link} rail{rail} name ens{rail} up"));
        }
        let run = |number, component| {
            let node = Node { network: &network, number, objects };
            let container = node.run(objects.pod(component), component);
            container.wait_until_ready();
            container
        };
        Self { server: run(1, "server"), agents: [run(1, "agent"), run(2, "agent")], network }
    }

    /// Waits until the plan's paths are these, each written as `node nic > node nic`.
    #[track_caller]
    fn wait_for_paths(&self, expected: &[&str]) {
        let end = |end: &Value| format!("{} {}", text(&end["node"]), text(&end["nic"]));
        let planned = || {
            let paths = self.server.json("paths");
            let brief =
                |path: &Value| format!("{} > {}", end(&path["source"]), end(&path["target"]));
            let mut paths: Vec<_> = list(&paths["paths"]).iter().map(brief).collect();
            paths.sort();
            paths
        };
        wait_for("the plan", planned, |paths| paths == expected);
    }
}

#[test]
fn the_values_in_unifabrics_guide_work_as_they_are() {
    let Ok(documents) = fs::read_dir(format!("{REPOSITORY}/../shared/seeds")) else {
        return eprintln!("skipped: there is no ../shared");
    };
    let mut documents = documents.filter_map(|it| fs::read_to_string(it.unwrap().path()).ok());
    let guide = documents.find(|text| text.contains("rdmaLatencyDetection")).unwrap();
    let example = |after: &str, key: &str| {
        let rest = guide.split_once(after).unwrap().1;
        let lines = rest[rest.find(key).unwrap()..].lines();
        let is_yaml = |line: &&str| *line == key || line.is_empty() || line.starts_with(' ');
        Objects::render(&lines.take_while(is_yaml).collect::<Vec<_>>().join("\n"))
    };
    let pairwise = ["node-1 rail0 > node-2 rail0"];
    let topo = [
        "node-1 ens1 > node-2 ens1",
        "node-1 ens1 > node-2 ens2",
        "node-1 ens2 > node-2 ens1",
        "node-1 ens2 > node-2 ens2",
        "node-2 ens1 > node-1 ens1",
        "node-2 ens2 > node-1 ens2",
    ];
    for (heading, interval, workers, paths) in
        [("Small-Scale Cluster", "3m", 3, &pairwise[..]), ("Large-Scale Cluster", "5m", 10, &topo)]
    {
        let objects = example(heading, "features:");
        assert_eq!(objects.settings("server")["probes"]["interval"], interval);
        let agent = &objects.settings("agent")["agent"];
        assert_eq!(
            (&agent["workers"], text(&agent["probe_ports"])),
            (&workers.into(), "20000-20017")
        );
        Fleet::start(&objects).wait_for_paths(paths);
    }
    let moved = example("adjust the port range", "features:");
    assert_eq!(moved.settings("agent")["agent"]["probe_ports"], "21000-22000");
    assert_eq!(log_level(&example("Adjust the Log Level", "agent:")), "trace");
}

fn log_level(objects: &Objects) -> &str {
    let mut variables = each(&objects.pod("agent")["containers"][0]["env"]);
    text(&variables.find(|variable| variable["name"] == "RAILSIGHT_LOG").unwrap()["value"])
}

#[test]
fn each_of_unifabrics_keys_is_honoured() {
    let objects = Objects::render(&fixture("unifabric"));
    assert_eq!(log_level(&objects), "debug");
    assert_eq!(objects.settings("server")["plan"]["strategy"], "topo");
    assert_eq!(objects.settings("controller")["kube"]["unifabric_groups"], false);
    let fleet = Fleet::start(&objects);
    fleet.wait_for_paths(&["node-1 ens2 > node-2 ens2", "node-2 ens2 > node-1 ens2"]);
    let agent = &fleet.agents[0];
    assert_eq!(
        agent.process.line_after("metrics on "),
        "http://0.0.0.0:9127/metrics; probe port 23100"
    );
    assert_eq!(
        agent
            .exec("ls /etc/railsight/tokens /etc/railsight/tls")
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["/etc/railsight/tls:", "ca.crt", "/etc/railsight/tokens:", "agent-token"]
    );
    // Its container is privileged, and it is not. 0x6000 is NET_RAW and IPC_LOCK.
    let kept = ["Uid", "CapEff", "CapBnd", "NoNewPrivs"].map(|it| status_of(&agent.process, it));
    assert_eq!(kept, ["65532", "0000000000006000", "0000000000006000", "1"]);

    let listen = format!("exec {} tcpdump -lnvi p1r1 -c 1 ether proto 0x88cc", fleet.network.on(0));
    let switch = Daemon::start(&mut shell(&listen));
    switch.line_after("listening on ");
    let node = Node { network: &fleet.network, number: 1, objects: &objects };
    let _lldpd = node.run(objects.pod("agent"), "lldpd");
    let expected = ["TTL 8s", "IPv4 (1): 10.88.2.1"];
    wait_for("its frame", || switch.log(), |log| expected.iter().all(|it| log.contains(it)));
}

#[test]
fn what_is_turned_off_is_not_done_and_a_device_plugin_spares_the_privilege() {
    let objects = Objects::render(&fixture("minimal"));
    for kind in ["ClusterRole", "Role", "CustomResourceDefinition", "PersistentVolumeClaim"] {
        assert_eq!(objects.all(kind).count(), 0, "{kind}");
    }
    let pod = objects.pod("agent");
    assert!(
        !pod.to_string().contains("privileged") && !pod.to_string().contains("/dev/infiniband")
    );
    assert_eq!(
        pod["containers"][0]["resources"]["limits"],
        json!({"rdma/shared": 1, "memory": "1Gi"})
    );
    let fleet = Fleet::start(&objects);
    let left_out =
        || fleet.server.json("status").to_string().matches("none of its NICs is to be").count();
    wait_for("both hosts' NICs to be left out", left_out, |&hosts| hosts == 2);
    fleet.wait_for_paths(&[]);
    assert_eq!(status_of(&fleet.agents[0].process, "CapEff"), "0000000000004000");
}

#[test]
fn replicas_share_a_database_and_each_answers() {
    let postgres = Postgres::shared();
    let url = postgres.new_database("");
    let port = url.rsplit([':', '/']).nth(1).unwrap();
    let mut objects = Objects::render("server: {replicas: 2, database: {existingSecret: db}}");
    let data = json!({"url": BASE64_STANDARD.encode(&url)});
    objects.0.push(json!({"kind": "Secret", "metadata": {"name": "db"}, "data": data}));
    let network = Network::new(2, 1);
    let [_leader, (follower, _relay)] =
        [(1, "leading as"), (2, "following")].map(|(number, role)| {
            let node = Node { network: &network, number, objects: &objects };
            let relay = node.relay(port);
            let server = node.run(objects.pod("server"), "server");
            server.process.line_after(role);
            server.wait_until_ready();
            (server, relay)
        });
    let ask = || follower.exec("railsight events --server https://localhost:5028");
    wait_for("the leader's answer", ask, |said| said.stdout.contains("https://10.88.0.1:5028"));
}

#[test]
fn settings_of_every_shape_reach_the_binary() {
    let objects = Objects::render(&fixture("everything"));
    let home = Home::new();
    for (name, file) in objects.get("ConfigMap", "railsight-config")["data"].as_object().unwrap() {
        home.write(name, text(file));
        let outcome = run(&mut home.railsight(&format!("check-config {name}")));
        assert_eq!(outcome.code, Some(0), "{}\n{}", text(file), outcome.stderr);
    }
    let server = objects.settings("server");
    assert_eq!(server["plan"]["strategy"], "cover");
    assert_eq!(server["notifications"]["labels"]["site"], "east \"1\"\n[server]");
    assert_eq!(server["flows"], json!({"listen": ["[::]:6343"], "max_flows": 2_000_000}));
    let variables = &objects.pod("server")["containers"][0]["env"];
    assert_mentions(&variables.to_string(), &["RAILSIGHT_DATABASE", "https://[$(POD_IP)]:5028"]);
    assert_eq!(objects.all("Secret").count() + objects.all("PersistentVolumeClaim").count(), 0);

    let rules = &objects.get("PrometheusRule", "railsight-rules")["spec"];
    home.write("rules.json", rules.to_string());
    let count = |file: &str| {
        let said = run(&mut home.script(&format!("promtool check rules {file}"))).stdout;
        said.split_once("SUCCESS: ").unwrap().1.to_owned()
    };
    assert_eq!(count("rules.json"), count(&format!("{REPOSITORY}/deploy/prometheus/rules.yml")));
    assert_mentions(&rules.to_string(), &["https://wiki.example.net/alerts#railsightserverdown"]);
    let dashboards = objects.get("ConfigMap", "railsight-dashboards")["data"].as_object().unwrap();
    assert_eq!(dashboards.len(), 5);
    for (name, content) in dashboards {
        let source = fs::read_to_string(format!("{REPOSITORY}/deploy/grafana/{name}")).unwrap();
        assert!(text(content) == source, "{name}");
    }
    assert_eq!(objects.all("ServiceMonitor").count(), 2);
    for monitor in objects.all("ServiceMonitor") {
        let service = objects.get("Service", text(&monitor["metadata"]["name"]));
        for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
            assert_eq!(&service["metadata"]["labels"][key], value);
        }
        assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    }
}

#[test]
fn rights_are_no_wider_than_the_values_call_for() {
    let usual = Objects::render("{}");
    assert_eq!(usual.pod("agent")["hostPID"], false);
    let tolerations = each(&usual.pod("agent")["tolerations"]);
    let mut keys: Vec<_> = tolerations.map(|toleration| text(&toleration["key"])).collect();
    keys.sort_unstable();
    assert_eq!(keys, ["amd.com/gpu", "nvidia.com/gpu", "railsight.io/fabric-problem"]);

    let dry =
        Objects::render("{controller: {dryRun: true}, settings: {bandwidth: {schedule: 12h}}}");
    assert_eq!(dry.pod("agent")["hostPID"], true);
    let roles = dry.all("ClusterRole").chain(dry.all("Role"));
    let rules = roles.flat_map(|role| each(&role["rules"]));
    let mut verbs: Vec<_> = rules.flat_map(|rule| each(&rule["verbs"])).map(text).collect();
    verbs.sort_unstable();
    verbs.dedup();
    assert_eq!(verbs, ["get", "list", "watch"]);
}

#[test]
fn bad_values_are_refused_with_their_cause() {
    for (values, cause) in [
        ("server: {replicas: 2}", "server.database.existingSecret"),
        ("server: {replicas: 2, database: {existingSecret: a}, flowPorts: [6343]}", "flowPorts"),
        ("features: {rdmaLatencyDetection: {intervall: 5m}}", "intervall"),
        ("features: {rdmaLatencyDetection: {interval: 300}}", "interval"),
        ("features: {rdmaLatencyDetection: {gpuNetwork: {strategy: ring}}}", "pairwise"),
        ("features: {rdmaNeighbor: {gpuRdmaNicFilter: 'ens*'}}", "gpuRdmaNicFilter"),
        ("settings: {kube: {taint: on}}", "dry-run"),
        ("{controller: {enabled: false}, settings: {bandwidth: {schedule: 12h}}}", "reserve"),
    ] {
        let error = Objects::try_render(values).err().unwrap_or_else(|| panic!("{values} passed"));
        assert_mentions(&error, &[cause]);
    }
}

#[test]
fn the_packed_chart_is_whole_and_of_this_version() {
    let folder = tempfile::tempdir().unwrap();
    let packed = folder.path().join(concat!("railsight-", env!("CARGO_PKG_VERSION"), ".tgz"));
    let values = "crates/cli/tests/values/everything.yaml";
    let outcome = helm(&format!(
        "helm package {CHART} --destination {:?}; helm lint --strict {packed:?}
         helm template east {packed:?} -f {values}",
        folder.path()
    ));
    assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
    let image = concat!("image: \"railsight:", env!("CARGO_PKG_VERSION"), "\"");
    assert_mentions(
        &outcome.stdout,
        &[image, "name: east-railsight-server", "RailsightServerDown"],
    );
}

//! The chart on a real control plane, from `helm install` to `helm uninstall`.

use std::fs;

use serde_json::{Value, json};

use super::kubelet::{Container, Node, Relay, secret};
use super::{CHART, Objects, each, text};
use crate::support::cluster::list;
use crate::support::kube::{self, Kube};
use crate::support::netns::Network;
use crate::support::{assert_mentions, wait_for};

#[test]
fn a_release_is_installed_runs_is_upgraded_and_is_removed() {
    let kube = Kube::start();
    let mut tainted = kube::node("node-2", 8);
    tainted["spec"] = json!({"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]});
    kube.create([kube::node("node-1", 8), tainted]);
    let upgrade = |flags: &str| {
        kube.sh(&format!(
            "helm upgrade --install railsight {CHART} -n fabric --create-namespace {flags}"
        ));
        objects(&kube)
    };
    assert_mentions(&upgrade("").pod("server").to_string(), &["persistentVolumeClaim"]);
    let is_bound = |pod: &&Value| pod["spec"]["nodeName"].is_string();
    let first =
        wait_for("the Pods", || objects(&kube).0, |all| all.iter().filter(is_bound).count() == 3);
    let first = Objects(first);
    agents_are_everywhere_and_the_rest_is_restricted(&kube, &first);

    let network = Network::new(2, 1);
    let node = |number, objects| Node { network: &network, number, objects };
    let server = node(1, &first).run(first.pod("server"), "server");
    server.wait_until_ready();
    let agents = [1, 2].map(|number| node(number, &first).run(first.pod("agent"), "agent"));
    agents.iter().for_each(Container::wait_until_ready);
    wait_until_measured(&server);
    let controller = run_controller(&kube, &node(1, &first));
    let look = || kube.json("get fabricnodes")["items"].clone();
    let has_address = |it: &Value| it["status"]["nodeIP"].is_string();
    wait_for("FabricNodes", look, |all| each(all).filter(|it| has_address(it)).count() == 2);

    assert_may(
        &kube,
        "controller",
        &[
            ("patch nodes", true),
            ("patch pods -n jobs", true),
            ("update leases/railsight -n fabric", true),
            ("update leases/other -n fabric", false),
            ("delete nodes", false),
            ("create pods -n fabric", false),
            ("get secrets -n fabric", false),
        ],
    );
    assert_may(&kube, "agent", &[("list nodes", false)]);
    assert_may(&kube, "server", &[("list nodes", false)]);

    // Agents that still have the first release's token and authority reach the second's server.
    let second =
        upgrade("--set tls.extraNames={head.example.net} --set settings.bandwidth.schedule=3650d");
    let tls = |objects, key| secret(objects, "railsight-tls", key);
    assert_ne!(tls(&second, "tls.crt"), tls(&first, "tls.crt"));
    drop((server, controller));
    let server = node(1, &second).run(second.pod("server"), "server");
    server.wait_until_ready();
    wait_until_measured(&server);
    let scrape = "curl -fsS --cacert $RAILSIGHT_CA_FILE --resolve head.example.net:5028:10.88.0.1 \
        --oauth2-bearer $(cat /etc/railsight/tokens/read-token) https://head.example.net:5028/metrics";
    assert_mentions(&server.exec(scrape).stdout, &["strategy=\"topo\""]);
    assert_may(
        &kube,
        "controller",
        &[("create pods -n fabric", true), ("create pods -n jobs", false)],
    );

    let _controller = run_controller(&kube, &node(1, &second));
    drop(agents);
    let agent = node(2, &second).run(second.pod("agent"), "agent");
    the_hooks_hold_and_free_the_gpus(&kube, &second, &agent);

    let third = upgrade(
        "--set tls.extraNames={head.example.net} --set crds.install=false \
         --set settings.kube.gate=false,settings.kube.conditions=false --set-json settings.kube.topology_labels=[] \
         --set server.replicas=2,server.database.existingSecret=postgres",
    );
    for name in ["railsight-tokens", "railsight-tls"] {
        assert_eq!(third.get("Secret", name)["data"], second.get("Secret", name)["data"]);
    }
    assert_may(
        &kube,
        "controller",
        &[
            ("list nodes", true),
            ("patch nodes", false),
            ("patch nodes --subresource=status", false),
            ("list pods -A", false),
            ("create fabricnodes", false),
        ],
    );

    kube.sh("helm uninstall railsight -n fabric
             kubectl get -n fabric pvc/railsight-server fabricnode/node-1");
    assert_eq!(
        kube.sh(
            "kubectl get secrets,clusterroles -n fabric -l app.kubernetes.io/name=railsight -o name"
        ),
        ""
    );

    // As docs/kubernetes.md says to.
    let conditions = || kube.json("get node node-1")["status"]["conditions"].to_string();
    assert_mentions(&conditions(), &["FabricProblem"]);
    kube.sh(r#"kubectl get nodes -o name | xargs -I NODE kubectl patch NODE --subresource status \
           -p '{"status": {"conditions": [{"type": "FabricProblem", "$patch": "delete"}]}}'"#);
    let left = conditions();
    assert!(left.contains("Ready") && !left.contains("FabricProblem"), "{left}");
}

fn objects(kube: &Kube) -> Objects {
    let all = kube.json("get -n fabric configmaps,secrets,services,daemonsets,deployments,pods");
    Objects(list(&all["items"]).into())
}

fn agents_are_everywhere_and_the_rest_is_restricted(kube: &Kube, objects: &Objects) {
    let is_agent = |pod: &&Value| pod["spec"]["containers"][0]["name"] == "agent";
    let agents: Vec<_> = objects.all("Pod").filter(is_agent).map(|pod| &pod["spec"]).collect();
    let mut nodes: Vec<_> = agents.iter().map(|pod| text(&pod["nodeName"])).collect();
    nodes.sort_unstable();
    assert_eq!(nodes, ["node-1", "node-2"]);
    assert_eq!(agents[0]["hostNetwork"], true);
    assert!(!agents[0]["containers"][0]["resources"].to_string().contains("gpu"));
    assert!(!agents[0]["volumes"].to_string().contains("serviceAccountToken"));

    let level = "pod-security.kubernetes.io/enforce=restricted";
    let warnings =
        kube.sh(&format!("kubectl label --dry-run=server namespace fabric {level} 2>&1"));
    assert_mentions(&warnings, &["railsight-agent-"]);
    assert!(
        !warnings.contains("railsight-server") && !warnings.contains("railsight-controller"),
        "{warnings}"
    );
}

fn the_hooks_hold_and_free_the_gpus(kube: &Kube, objects: &Objects, agent: &Container) {
    let runner = &objects.settings("agent")["runner"];
    let holders =
        "kubectl get pods -n fabric -o jsonpath='{.items[?(@.spec.priority<0)].spec.nodeName}'";
    for (hook, held) in [("reserve", "node-2"), ("release", "")] {
        let words: Vec<_> = each(&runner[hook]).map(text).collect();
        let outcome = agent.exec(&format!("RAILSIGHT_PASS=00000000000000aa {}", words.join(" ")));
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        assert_eq!(kube.sh(holders), held);
    }
}

fn wait_until_measured(server: &Container) {
    let is_measured = |host: &&Value| host["state"] == "measured";
    let measured = |status: &Value| each(&status["hosts"]).filter(is_measured).count() == 2;
    wait_for("both hosts to be measured", || server.json("status"), measured);
}

/// With its ServiceAccount's token where Pods have it, and a way from its host to the API server.
fn run_controller(kube: &Kube, node: &Node) -> (Container, Relay) {
    let file = kube.kubeconfig_of("fabric", "railsight-controller");
    let config: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let port = text(&config["clusters"][0]["cluster"]["server"]).rsplit(':').next().unwrap();
    let relay = node.relay(port);
    let controller =
        node.run_with(node.objects.pod("controller"), "controller", |root, variables| {
            let folder = "/run/secrets/kubernetes.io/serviceaccount";
            root.write(&format!("{folder}/token"), text(&config["users"][0]["user"]["token"]));
            root.write(&format!("{folder}/namespace"), "fabric");
            root.write(
                &format!("{folder}/ca.crt"),
                fs::read(file.with_file_name("ca.crt")).unwrap(),
            );
            variables.insert("KUBERNETES_SERVICE_HOST".into(), "127.0.0.1".into());
            variables.insert("KUBERNETES_SERVICE_PORT".into(), port.into());
        });
    controller.wait_until_ready();
    (controller, relay)
}

/// The API server learns of a changed role a moment after Helm has written it.
#[track_caller]
fn assert_may(kube: &Kube, component: &str, expected: &[(&str, bool)]) {
    let account = format!("system:serviceaccount:fabric:railsight-{component}");
    for (action, may) in expected {
        let ask = || kube.run(&format!("kubectl auth can-i {action} --as {account}")).stdout;
        let answer = if *may { "yes\n" } else { "no\n" };
        wait_for(&format!("{component}: {action}: {answer}"), ask, |said| said == answer);
    }
}

//! Scheduled tests reserve GPUs through the scheduler.

use serde_json::{Value, json};

use super::gate::{bound_to, ungated_pod};
use super::{Controller, Site};
use crate::errors::assert_could_not_run;
use crate::matrix::sample;
use crate::support::cluster::{Cluster, Home};
use crate::support::kube::node;
use crate::support::process::Outcome;
use crate::support::{RAILSIGHT, assert_mentions, wait_for};

const PASS: &str = "00000000000000aa";

fn hook(site: &Site, controller: &Controller, verb: &str, node: &str, token: &str) -> Outcome {
    let to = format!("--controller http://{} --token-file data/{token}", controller.address);
    site.cluster.run(&format!("kube {verb} {to} --node {node} --pass {PASS}"))
}

/// Each one's Node and GPUs.
fn reservations(site: &Site) -> Value {
    let brief = |pod: &Value| {
        json!([
            bound_to(pod),
            pod["spec"]["containers"][0]["resources"]["requests"]["nvidia.com/gpu"]
        ])
    };
    let pods = site.each("pods -n railsight -l railsight.io/reservation", brief);
    pods.as_object().unwrap().values().cloned().collect()
}

pub(super) fn they_take_only_free_gpus_and_give_way(site: &Site, controller: &Controller) {
    site.kube.create(["r1", "r2", "r3"].map(|name| {
        let mut node = node(name, 8);
        node["metadata"]["labels"]["pool"] = name.into();
        node
    }));
    let hook = |verb, node| hook(site, controller, verb, node, "agent-token");
    assert_could_not_run(&self::hook(site, controller, "reserve", "r1", "read-token"), &["401"]);
    for (node, why) in [
        ("nowhere", "no Node is called"),
        ("n1", "no nvidia.com/gpu"),
        ("g5", "Insufficient nvidia.com/gpu"),
    ] {
        let refused = hook("reserve", node);
        assert_eq!(refused.code, Some(1), "{refused:?}");
        assert_mentions(&refused.stderr, &[why]);
    }
    assert_eq!(hook("reserve", "r1").code, Some(0));
    assert_eq!(reservations(site), json!([["r1", "8"]]));
    assert_eq!(hook("release", "r1").code, Some(0));
    assert_eq!(reservations(site), json!([]));

    // Neither the gate nor the scheduler lets it keep a job waiting.
    assert_eq!(hook("reserve", "r3").code, Some(0));
    site.cluster.add(json!([sample("r3", "elsewhere", 100.0, Value::Null)]));
    let mut job = ungated_pod("real", "r3", 8);
    job["spec"]["schedulingGates"] = json!([{"name": "railsight.io/bandwidth"}]);
    site.kube.create([job]);
    site.wait_until("pods -l app=real", bound_to, json!({"real": "r3"}));
    assert_eq!(reservations(site), json!([]));

    a_scheduled_pass_calls_the_hooks(site, controller);
}

fn a_scheduled_pass_calls_the_hooks(site: &Site, controller: &Controller) {
    let home = Home::new();
    let token = site.cluster.home.path().join("data/agent-token");
    let url = format!("http://{}", controller.address);
    let hook = |verb| json!([RAILSIGHT, "kube", verb, "--controller", url, "--token-file", token]);
    let runner = format!("[runner]\nreserve = {}\nrelease = {}", hook("reserve"), hook("release"));
    home.write(
        "railsight.toml",
        format!("[bandwidth]\nschedule = '1s'\nstream_time = '20ms'\n{runner}"),
    );
    let cluster = Cluster::start_in(home, "--config railsight.toml --interval 200ms");
    let agents =
        ["r1", "r2"].map(|node| cluster.agent(node, "--transport udp --config railsight.toml"));
    controller.process.line_after("reserved r2 for pass ");
    let matrix = || cluster.get("bench/matrix?collective=tcp_stream").to_string();
    wait_for("a figure", matrix, |matrix| matrix.contains("r2"));
    for mut agent in agents {
        agent.process.signal(nix::sys::signal::Signal::SIGTERM);
        agent.process.exit_code();
    }
    assert_eq!(reservations(site), json!([]));
}

pub(super) fn one_that_is_never_released_runs_out(site: &Site, controller: &Controller) {
    let reserve = || hook(site, controller, "reserve", "r1", "agent-token");
    // On a busy machine it may run out before it is bound.
    wait_for("a reservation", reserve, |outcome| outcome.code == Some(0));
    wait_for("it to run out", || reservations(site), |left| *left == json!([]));
}

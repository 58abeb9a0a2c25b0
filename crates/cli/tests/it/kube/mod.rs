//! The controller on a real control plane, under the ServiceAccount that the chart makes.

mod fabric;
mod gate;
mod hosts;
mod reservations;

use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::support::cluster::{Cluster, Home, address_in, list};
use crate::support::kube::Kube;
use crate::support::process::{Daemon, run};
use crate::support::{http, wait_for};

const SETTINGS: &str = "
[findings]
silent_after = '5m'

[kube]
interval = '300ms'
unifabric = true
topology_labels = ['example.com/leaf', 'example.com/spine']
max_tainted = 1
reserve_image = 'railsight'
reserve_token_file = 'data/agent-token'
";

/// What the chart needs to grant every right that these settings call for.
const VALUES: &str = "--set settings.kube.taint=dry-run --set settings.bandwidth.schedule=02:00";

struct Site {
    kube: Kube,
    cluster: Cluster,
    kubeconfig: PathBuf,
}

struct Controller {
    process: Daemon,
    address: String,
}

impl Site {
    fn start() -> Self {
        let (kube, home) = (Kube::start(), Home::new());
        home.write("server.toml", SETTINGS.split("[kube]").next().unwrap());
        let cluster = Cluster::start_in(home, "--config server.toml");
        let templates =
            ["rbac", "controller", "crds"].map(|name| format!("-s templates/{name}.yaml"));
        kube.sh(&format!(
            "kubectl create namespace railsight
            kubectl label namespace railsight pod-security.kubernetes.io/enforce=restricted
            helm template railsight deploy/helm/railsight -n railsight {VALUES} {} > \"$STATE/chart\"
            kubectl create --validate=false -n railsight -f \"$STATE/chart\"
            kubectl wait --for condition=established crd --all",
            templates.join(" ")
        ));
        Self { kubeconfig: kube.kubeconfig_of("railsight", "railsight-controller"), kube, cluster }
    }

    /// `settings` are further lines of `[kube]`.
    fn controller(&self, settings: &str, flags: &str) -> Controller {
        let class = "reserve_priority_class = 'railsight-reservation'";
        self.cluster.home.write("kube.toml", format!("{SETTINGS}{class}\n{settings}"));
        let script = format!(
            "exec $R kube --config kube.toml --listen 127.0.0.1:0 --token-file data/read-token {flags}"
        );
        let process =
            Daemon::start(self.cluster.script(&script).env("KUBECONFIG", &self.kubeconfig));
        Controller { address: address_in(&process.line_after("listening on ")), process }
    }

    /// Waits until `look` makes `expected` of what `kubectl get WHAT` lists, by their names.
    #[track_caller]
    fn wait_until(&self, what: &str, look: impl Fn(&Value) -> Value, expected: Value) {
        wait_for(
            &format!("{what} to be {expected}"),
            || self.each(what, &look),
            |seen| *seen == expected,
        );
    }

    fn each(&self, what: &str, look: impl Fn(&Value) -> Value) -> Value {
        let objects = self.kube.json(&format!("get {what}"));
        let named = |object: &Value| (text(&object["metadata"]["name"]).to_owned(), look(object));
        list(&objects["items"]).iter().map(named).collect()
    }

    /// Returns its message.
    #[track_caller]
    fn wait_for_event(&self, object: &str, reason: &str) -> String {
        let get =
            format!("get events -A --field-selector involvedObject.name={object},reason={reason}");
        let events = wait_for(&get, || self.kube.json(&get), |events| events["items"] != json!([]));
        text(&events["items"][0]["message"]).into()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// One test, since a control plane costs more than all that is done with it.
#[test]
fn the_controller_shows_the_fabric_gates_jobs_and_reserves_gpus() {
    let mut site = Site::start();
    let hosts = fabric::set_up(&site);
    gate::set_up(&site);
    fabric::a_dry_run_writes_nothing(&site);

    let mut first = site.controller("taint = 'dry-run'", "");
    first.process.line_after("leading, as ");
    let mut second = site.controller("taint = 'on'\nreserve_for = '1s'", "");
    second.process.line_after("standing by: ");
    assert_eq!(http::get(&second.address, "/healthz", None), "ok\n");
    std::thread::scope(|scope| {
        scope
            .spawn(|| fabric::nodes_and_crds_show_it_and_are_written_only_on_change(&site, &hosts));
        scope.spawn(|| reservations::they_take_only_free_gpus_and_give_way(&site, &first));
        gate::pods_wait_and_say_why_until_a_set_passes(&site);
        gate::two_gangs_never_get_the_same_gpus(&site);
    });

    gate::a_pod_is_retried_after_its_fellows_have_succeeded(&site);
    gate::cut_a_release_short(&site);
    gate::a_promise_holds_a_node_and_a_refused_release_does_not(&site);
    assert!(!second.process.log().contains("leading, as"));
    first.process.kill();
    site.kube.sh(r#"kubectl patch -n railsight lease railsight -p '{"spec": {"leaseDurationSeconds": 1}}' --type merge"#);
    std::thread::scope(|scope| {
        scope.spawn(|| fabric::taints_are_capped_and_come_off(&site, &hosts));
        scope.spawn(|| reservations::one_that_is_never_released_runs_out(&site, &second));
        gate::the_next_leader_finishes_the_release(&site);
    });

    site.cluster.server.kill();
    gate::nothing_is_released_without_the_server(&site);
    fabric::without_the_server_nothing_is_known_and_nothing_tainted(&site);
    second.process.signal(Signal::SIGTERM);
    assert_eq!(second.process.exit_code(), Some(0));
    assert_eq!(
        site.kube.json("get -n railsight lease railsight")["spec"]["holderIdentity"],
        Value::Null
    );
    for log in [first.process.log(), second.process.log()] {
        assert!(!log.contains("is forbidden: User"), "{log}");
    }
}

#[test]
fn bad_settings_and_a_missing_cluster_are_named() {
    let home = Home::new();
    for (setting, phrase) in [
        ("taint = true", "line 2"),
        ("topology_labels = ['a/b/c']", "kube.topology_labels cannot be `a/b/c`"),
        ("reserve_image = 'railsight'", "reserve_priority_class"),
        ("interval = '1ms'", "100ms to 10m"),
    ] {
        home.write("kube.toml", format!("[kube]\n{setting}"));
        for command in ["check-config", "kube --config"] {
            assert_could_not_run(
                &run(&mut home.railsight(&format!("{command} kube.toml"))),
                &[phrase],
            );
        }
    }
    for command in ["kube --listen 127.0.0.1:0", "explain --job train"] {
        assert_could_not_run(&run(&mut home.railsight(command)), &["Set KUBECONFIG"]);
    }
}

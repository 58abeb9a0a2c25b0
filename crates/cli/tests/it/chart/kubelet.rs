//! Runs a Pod's container as a kubelet would: its command, variables, volumes, user and capabilities.
//! The image is this machine's file system, with the binary under test.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use super::{Objects, each, text};
use crate::support::netns::Network;
use crate::support::process::{Daemon, Outcome, run, shell};
use crate::support::root::Root;
use crate::support::{RAILSIGHT, wait_for};

pub(super) type Relay = ([Daemon; 2], TempDir);

pub(super) struct Container {
    pub process: Daemon,
    pub root: Root,
    spec: Value,
    variables: BTreeMap<String, String>,
    address: String,
}

/// Host `number` of a [`Network`], as the Node `node-<number>`. Every Service leads to host 1.
pub(super) struct Node<'a> {
    pub network: &'a Network,
    pub number: usize,
    pub objects: &'a Objects,
}

impl Node<'_> {
    pub(super) fn run(&self, pod: &Value, name: &str) -> Container {
        self.run_with(pod, name, |_, _| {})
    }

    /// `prepare` adds what the cluster itself gives a container.
    pub(super) fn run_with(
        &self,
        pod: &Value,
        name: &str,
        prepare: impl FnOnce(&Root, &mut BTreeMap<String, String>),
    ) -> Container {
        let spec = each(&pod["containers"]).find(|it| it["name"] == name).unwrap().clone();
        let root = Root::in_network(&self.network.host(self.number));
        root.copy_in(RAILSIGHT, "/usr/bin/railsight");
        let hosts = self.objects.all("Service").map(|service| {
            let [name, namespace] =
                ["name", "namespace"].map(|key| text(&service["metadata"][key]));
            format!("10.88.0.1 {name}.{namespace}.svc\n")
        });
        root.write("/etc/hosts", String::from_iter(hosts) + "127.0.0.1 localhost\n");
        let mut variables = BTreeMap::new();
        prepare(&root, &mut variables);
        for variable in each(&spec["env"]) {
            let value = self.value_of(variable, &variables);
            variables.insert(text(&variable["name"]).into(), value);
        }
        for mount in each(&spec["volumeMounts"]) {
            let volume = each(&pod["volumes"]).find(|it| it["name"] == mount["name"]).unwrap();
            self.mount(&root, volume, text(&mount["mountPath"]));
        }
        assert_eq!(spec["securityContext"]["readOnlyRootFilesystem"], true);
        root.sh("mount -o remount,bind,ro /");

        let mut command = root.command();
        confine(&mut command, &pod["securityContext"], &spec["securityContext"]);
        let words = each(&spec["command"]).chain(each(&spec["args"]));
        command.envs(&variables).args(words.map(|word| expand(text(word), &variables)));
        let process = Daemon::start(&mut command);
        Container { process, root, spec, variables, address: self.address() }
    }

    /// While this is held, `port` on the host's loopback leads to the same on this machine's.
    pub(super) fn relay(&self, port: &str) -> Relay {
        let (folder, on_host) = (tempfile::tempdir().unwrap(), self.network.on(self.number));
        let halves = [
            format!("exec socat -dd UNIX-LISTEN:relay,fork TCP:127.0.0.1:{port}"),
            format!("exec {on_host} socat -dd TCP-LISTEN:{port},bind=127.0.0.1,fork UNIX:relay"),
        ];
        let halves = halves.map(|script| {
            let half = Daemon::start(shell(&script).current_dir(&folder));
            half.line_after("listening on");
            half
        });
        (halves, folder)
    }

    fn address(&self) -> String {
        format!("10.88.0.{}", self.number)
    }

    fn value_of(&self, variable: &Value, earlier: &BTreeMap<String, String>) -> String {
        let from = &variable["valueFrom"];
        match (variable["value"].as_str(), from["fieldRef"]["fieldPath"].as_str()) {
            (Some(value), _) => expand(value, earlier),
            (_, Some("spec.nodeName")) => format!("node-{}", self.number),
            (_, Some("status.hostIP" | "status.podIP")) => self.address(),
            _ => {
                let [name, key] = ["name", "key"].map(|key| text(&from["secretKeyRef"][key]));
                secret(self.objects, name, key)
            }
        }
    }

    fn mount(&self, root: &Root, volume: &Value, at: &str) {
        if let Some(name) = volume["configMap"]["name"].as_str() {
            for item in each(&volume["configMap"]["items"]) {
                let content = &self.objects.get("ConfigMap", name)["data"][text(&item["key"])];
                root.write(&format!("{at}/{}", text(&item["path"])), text(content));
            }
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            for item in each(&volume["secret"]["items"]) {
                let content = secret(self.objects, name, text(&item["key"]));
                root.write(&format!("{at}/{}", text(&item["path"])), content);
            }
        } else if volume["emptyDir"].is_object() || volume["persistentVolumeClaim"].is_object() {
            root.sh(&format!("mkdir -p {at}; mount -t tmpfs -o mode=777 volume {at}"));
        }
    }
}

impl Container {
    /// `kubectl exec`.
    pub(super) fn exec(&self, script: &str) -> Outcome {
        run(self.root.command().envs(&self.variables).args(["sh", "-ec", script]))
    }

    #[track_caller]
    pub(super) fn json(&self, arguments: &str) -> Value {
        self.exec(&format!("railsight {arguments} --json")).json()
    }

    /// Until all three of its probes pass. A kubelet checks no certificate either.
    #[track_caller]
    pub(super) fn wait_until_ready(&self) {
        let url = |probe: &str| {
            let get = &self.spec[probe]["httpGet"];
            let port = each(&self.spec["ports"]).find(|port| port["name"] == get["port"]).unwrap();
            let (scheme, port) = (text(&get["scheme"]), &port["containerPort"]);
            format!("curl -fsSk {scheme}://{}:{port}{}\n", self.address, text(&get["path"]))
        };
        let probes = ["startupProbe", "readinessProbe", "livenessProbe"].map(url).concat();
        let look = || (self.root.run(&probes).code, self.process.log());
        wait_for("the probes to pass", look, |(code, _)| *code == Some(0));
    }
}

#[track_caller]
pub(super) fn secret(objects: &Objects, name: &str, key: &str) -> String {
    let encoded = text(&objects.get("Secret", name)["data"][key]);
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

fn expand(word: &str, variables: &BTreeMap<String, String>) -> String {
    variables
        .iter()
        .fold(word.into(), |word, (name, value)| word.replace(&format!("$({name})"), value))
}

/// Like a runtime, this gives a user other than root no capability.
fn confine(command: &mut Command, pod: &Value, container: &Value) {
    command.args(["setpriv", "--clear-groups"]);
    command
        .args([format!("--reuid={}", pod["runAsUser"]), format!("--regid={}", pod["runAsGroup"])]);
    if container["privileged"] != true {
        assert_eq!(container["capabilities"]["drop"][0], "ALL");
        assert_eq!(container["allowPrivilegeEscalation"], false);
        let added = each(&container["capabilities"]["add"]).map(|name| format!(",+{}", text(name)));
        command.arg(format!("--bounding-set=-all{}", String::from_iter(added).to_lowercase()));
        command.arg("--no-new-privs");
    }
}

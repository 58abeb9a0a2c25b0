//! A real Kubernetes control plane, without kubelets: see `lab/kube-up`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::places::{REPOSITORY, installed};
use super::process::{Outcome, run, shell};

/// `PATH`, with `kubectl`, `helm` and the control plane first.
pub(crate) fn tools_path() -> OsString {
    let rest = std::env::var_os("PATH").unwrap();
    let first = [installed("kube/bin")];
    std::env::join_paths(first.into_iter().chain(std::env::split_paths(&rest))).unwrap()
}

/// Stopped when dropped. It takes about five seconds to start, so let one serve many checks.
pub(crate) struct Kube(TempDir);

impl Kube {
    pub(crate) fn start() -> Self {
        let kube = Self(tempfile::tempdir().unwrap());
        kube.sh(&format!("KUBE_OWNER={} lab/kube-up \"$STATE\"", std::process::id()));
        kube
    }

    /// The administrator's.
    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.0.path().join("kubeconfig")
    }

    /// One that can do only what that ServiceAccount may.
    pub(crate) fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let file = self.0.path().join(format!("{namespace}.{account}.kubeconfig"));
        let mut config = self.json("config view --raw");
        let token = self.sh(&format!("kubectl -n {namespace} create token {account}"));
        config["users"][0]["user"] = json!({"token": token.trim()});
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        std::fs::write(&file, config.to_string()).unwrap();
        file
    }

    /// A shell script in the repository's root, whose `kubectl` and `helm` talk to this cluster.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = shell(script);
        command.current_dir(REPOSITORY).env("PATH", tools_path()).env("STATE", self.0.path());
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.0.path().join("cache"));
        command
    }

    pub(crate) fn run(&self, script: &str) -> Outcome {
        run(&mut self.script(script))
    }

    /// Runs a script that must succeed, and returns what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        self.run(script).succeeded(script)
    }

    /// What `kubectl ARGUMENTS -o json` prints.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("kubectl {arguments} -o json"))).unwrap()
    }

    #[track_caller]
    pub(crate) fn create(&self, objects: impl IntoIterator<Item = Value>) {
        let file = NamedTempFile::new().unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
        std::fs::write(&file, list.to_string()).unwrap();
        self.sh(&format!("kubectl create --validate=false -f {}", file.path().display()));
    }
}

impl Drop for Kube {
    fn drop(&mut self) {
        self.run("lab/kube-up kill \"$STATE\"");
    }
}

/// A Node that the scheduler takes for a real one.
pub(crate) fn node(name: &str, gpus: u32) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": {"cpu": "64", "memory": "512Gi", "pods": "110", "nvidia.com/gpu": gpus.to_string()},
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
        },
    })
}

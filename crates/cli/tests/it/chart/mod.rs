//! The Helm chart: rendered by helm, accepted by a control plane, and its containers run with the binary.

mod cluster;
mod kubelet;
mod values;

use std::io::Write;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::kube::tools_path;
use crate::support::places::REPOSITORY;
use crate::support::process::{Outcome, run, shell};

const CHART: &str = "deploy/helm/railsight";

fn helm(arguments: &str) -> Outcome {
    let mut command = shell(arguments);
    // No kubeconfig, so that no cluster of this machine's user is asked anything.
    run(command.current_dir(REPOSITORY).env("PATH", tools_path()).env("KUBECONFIG", "/dev/null"))
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/crates/cli/tests/values/{name}.yaml")).unwrap()
}

/// A release's objects.
struct Objects(Vec<Value>);

impl Objects {
    fn try_render(values: &str) -> Result<Self, String> {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(values.as_bytes()).unwrap();
        let outcome = helm(&format!(
            r#"yaml=$(helm template railsight {CHART} -n fabric -f {:?})
               printf '%s\n' "$yaml" | kubectl annotate --local -f - absent- -o json"#,
            file.path()
        ));
        if outcome.code != Some(0) {
            return Err(outcome.stderr);
        }
        let objects = serde_json::Deserializer::from_str(&outcome.stdout).into_iter();
        Ok(Self(objects.map(Result::unwrap).collect()))
    }

    #[track_caller]
    fn render(values: &str) -> Self {
        Self::try_render(values).unwrap_or_else(|error| panic!("{values}\n{error}"))
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.0.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    /// The `spec` of a component's Pods.
    #[track_caller]
    fn pod(&self, component: &str) -> &Value {
        let kind = if component == "agent" { "DaemonSet" } else { "Deployment" };
        &self.get(kind, &format!("railsight-{component}"))["spec"]["template"]["spec"]
    }

    /// A component's railsight.toml.
    #[track_caller]
    fn settings(&self, component: &str) -> Value {
        let file = &self.get("ConfigMap", "railsight-config")["data"][format!("{component}.toml")];
        toml::from_str(text(file)).unwrap()
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// The items of a list that may be absent.
fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

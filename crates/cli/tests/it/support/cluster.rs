//! A server, its agents, and the commands that a user would run beside them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::metrics::Page;
use super::process::{Daemon, Outcome, run, shell};
use super::{RAILSIGHT, http, wait_for};

/// A user's home folder, and so the tokens that commands find.
pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path().join(name), content).unwrap();
        self.path().join(name)
    }

    /// A shell script, in which `$R` is the binary.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = shell(script);
        command.current_dir(self.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path()).env("R", RAILSIGHT);
        // The machine that runs the tests may be in a real subnet.
        command.env("RAILSIGHT_NO_SWEEP", "true");
        command
    }

    pub(crate) fn railsight(&self, arguments: &str) -> Command {
        self.script(&format!("exec $R {arguments}"))
    }
}

pub(crate) struct Cluster {
    pub server: Daemon,
    pub address: String,
    arguments: String,
    pub home: Home,
}

pub(crate) struct Agent {
    pub process: Daemon,
    pub address: String,
}

impl Cluster {
    pub(crate) fn start(arguments: &str) -> Self {
        Self::start_in(Home::new(), arguments)
    }

    pub(crate) fn start_in(home: Home, arguments: &str) -> Self {
        let arguments = format!("server --data data {arguments}");
        let server =
            Daemon::start(&mut home.railsight(&format!("{arguments} --listen 127.0.0.1:0")));
        Self { address: address_in(&server.line_after("listening on ")), server, arguments, home }
    }

    pub(crate) fn start_server_again(&mut self) {
        self.server = Daemon::start(
            &mut self.home.railsight(&format!("{} --listen {}", self.arguments, self.address)),
        );
        self.server.line_after("listening on ");
    }

    /// `name` is a file of the data folder.
    pub(crate) fn token(&self, name: &str) -> String {
        fs::read_to_string(self.home.path().join("data").join(name)).unwrap().trim().into()
    }

    /// A shell script that talks to this server, in which `$R` is the binary.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = self.home.script(script);
        command.env("RAILSIGHT_SERVER", &self.address);
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Outcome {
        run(&mut self.script(&format!("exec $R {arguments}")))
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).json()
    }

    /// Cheaper than a command, which matters under emulation.
    #[track_caller]
    pub(crate) fn get(&self, route: &str) -> Value {
        serde_json::from_str(&http::get(
            &self.address,
            &format!("/api/v1/{route}"),
            Some(&self.token("read-token")),
        ))
        .unwrap()
    }

    /// With the admin token.
    pub(crate) fn post(&self, route: &str, body: &str) -> (u16, Value) {
        let route = format!("POST /api/v1/{route}");
        let (status, answer) =
            http::request(&self.address, &route, Some(&self.token("token")), body.as_bytes())
                .unwrap();
        (status, serde_json::from_str(&answer).unwrap())
    }

    /// Stores bandwidth samples, and returns the receipt.
    #[track_caller]
    pub(crate) fn add(&self, samples: Value) -> Value {
        let (status, receipt) = self.post("bench/samples", &samples.to_string());
        assert_eq!(status, 200, "{receipt}");
        receipt
    }

    pub(crate) fn page(&self) -> Page {
        Page(http::get(&self.address, "/metrics", Some(&self.token("read-token"))))
    }

    pub(crate) fn agent(&self, node: &str, arguments: &str) -> Agent {
        Agent::start(
            &mut self
                .script(&format!("exec $R agent --node {node} --listen 127.0.0.1:0 {arguments}")),
        )
    }

    pub(crate) fn udp_agents(&self, count: usize) -> Vec<Agent> {
        let agents = (1..=count)
            .map(|number| self.agent(&format!("n{number}"), "--transport udp"))
            .collect();
        self.wait_until_measured(count);
        agents
    }

    /// Until every path has had a few rounds, and is either answering or isolated.
    #[track_caller]
    pub(crate) fn wait_until_measured(&self, hosts: usize) {
        let measured = |status: &Value| {
            list(&status["hosts"]).iter().filter(|host| host["state"] == "measured").count()
        };
        wait_for("hosts to be measured", || self.get("status"), |status| measured(status) == hosts);
        let settled = |path: &Value| {
            path["state"] == "isolated"
                || path["state"] == "ok" && path["sent"].as_u64() >= Some(20)
        };
        wait_for(
            "paths to settle",
            || self.get("paths"),
            |paths| list(&paths["paths"]).iter().all(settled),
        );
    }

    /// Waits until exactly these findings are open, each written as `kind node [interface]`.
    #[track_caller]
    pub(crate) fn wait_for_findings(&self, expected: &[&str]) {
        wait_for(
            &format!("findings {expected:?}"),
            || briefly(&self.get("findings")),
            |open| open == expected,
        );
    }

    /// Every finding there has been.
    pub(crate) fn findings_ever(&self) -> Vec<String> {
        briefly(&self.get("findings?all=true"))
    }

    /// The sequence numbers of the stored reports of `node`, run by run.
    pub(crate) fn stored_sequences(&self, node: &str) -> Vec<Vec<u64>> {
        let reports = self.get(&format!("hosts/{node}/reports"));
        let runs = list(&reports["reports"]).chunk_by(|a, b| a["boot_id"] == b["boot_id"]);
        runs.map(|run| run.iter().map(|report| report["sequence"].as_u64().unwrap()).collect())
            .collect()
    }
}

impl Agent {
    pub(crate) fn start(command: &mut Command) -> Self {
        let process = Daemon::start(command);
        Self { address: address_in(&process.line_after("metrics on ")), process }
    }

    pub(crate) fn metrics(&self) -> Page {
        Page(http::get(&self.address, "/metrics", None))
    }

    /// Waits until the series of `name` that have `labels` add up to at least `least`.
    #[track_caller]
    pub(crate) fn wait_for_sum(&self, name: &str, labels: &[(&str, &str)], least: f64) -> f64 {
        wait_for(
            &format!("{name} {labels:?} >= {least}"),
            || self.metrics().sum(name, labels),
            |&sum| sum >= least,
        )
    }
}

/// The `host:port` of the URL that `text` starts with.
pub(crate) fn address_in(text: &str) -> String {
    text.split_once("://").unwrap().1.split([';', '/']).next().unwrap().into()
}

#[track_caller]
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

pub(crate) fn briefly(findings: &Value) -> Vec<String> {
    let words = |finding: &Value| {
        let subject = &finding["subject"];
        [&finding["kind"], &subject["node"], &subject["interface"]]
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut findings: Vec<_> = list(&findings["findings"]).iter().map(words).collect();
    findings.sort();
    findings
}

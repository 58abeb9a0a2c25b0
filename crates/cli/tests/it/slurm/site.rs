//! A Slurm cluster and a railsight server, alone in a network namespace. Needs root.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::matrix::sample;
use crate::support::cluster::Home;
use crate::support::netns::Network;
use crate::support::process::{Daemon, Outcome, run};
use crate::support::{RAILSIGHT, wait_for};

const HOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/slurm");

/// Nobody else can reach the namespace, so Slurm can do without munge.
const SLURM_CONF: &str = "
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=HOME/state
SlurmdSpoolDir=HOME/spool-%n
SlurmctldPidFile=HOME/slurmctld.pid
SlurmdPidFile=HOME/slurmd-%n.pid
ProctrackType=proctrack/pgid
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
PartitionName=gpu Nodes=ALL Default=YES
";

pub(super) struct Site {
    slurm: Vec<Daemon>,
    pub server: Daemon,
    network: Network,
    pub home: Home,
}

impl Site {
    /// With `railsight ARGUMENTS` as its server, and no Slurm yet.
    pub(super) fn with_server(arguments: &str, home: Home) -> Self {
        let (network, folder) = (Network::new(1, 1), home.path().display().to_string());
        // The hooks' one fixed path leads to a file that moves all the others, and the log.
        home.write(
            "defaults",
            format!(
                "PATH={}:$PATH SLURM_CONF={folder}/slurm.conf config={folder}/railsight.toml
                 logger() {{ cat >> {folder}/hooks.log; }}",
                RAILSIGHT.rsplit_once('/').unwrap().0
            ),
        );
        let install = format!(
            "cp -r '{HOOKS}' hooks; mkdir state spool-n1 spool-n2 spool-n3 spool-n4; touch hooks.log
             sed -i 's|/etc/default/railsight-slurm|{folder}/defaults|' hooks/common.sh"
        );
        assert_eq!(run(&mut home.script(&install)).code, Some(0));
        let server =
            Daemon::start(&mut home.script(&format!("exec {} $R {arguments}", network.on(1))));
        let site = Self { slurm: Vec::new(), server, network, home };
        site.configure("");
        site
    }

    /// Four idle nodes, `n1` to `n4`.
    pub(super) fn start(server_settings: &str, slurm_settings: &str) -> Self {
        let home = Home::new();
        home.write("server.toml", server_settings);
        let mut site = Self::with_server("server --data data --config server.toml", home);
        site.start_controller(&format!(
            "NodeName=n[1-4] NodeHostname=localhost Port=[7001-7004] CPUs=2\n{slurm_settings}"
        ));
        for node in 1..=4 {
            site.slurm.push(site.daemon(&format!("/usr/sbin/slurmd -D -N n{node}")));
        }
        site.server.line_after("listening on ");
        site.wait_for("sinfo -ho '%N %T'", "n[1-4] idle");
        site
    }

    pub(super) fn start_controller(&mut self, settings: &str) {
        let folder = self.home.path().to_str().unwrap();
        self.home.write("slurm.conf", format!("{settings}{SLURM_CONF}").replace("HOME", folder));
        // Nothing here uses cgroups. Left to choose, slurmd wants some, and for v2 a systemd.
        self.home.write("cgroup.conf", "CgroupPlugin=cgroup/v1");
        let controller = self.daemon("/usr/sbin/slurmctld -D");
        controller.line_after("Running as primary controller");
        self.slurm.push(controller);
    }

    /// The hooks read it each time.
    pub(super) fn configure(&self, slurm_section: &str) {
        let next = self
            .home
            .write("next", format!("[slurm]\ntoken_file = 'data/read-token'\n{slurm_section}"));
        fs::rename(next, self.home.path().join("railsight.toml")).unwrap();
    }

    fn script(&self, script: &str) -> Command {
        let mut command = self.home.script(&format!("exec {} sh -ec \"$0\"", self.network.on(1)));
        command.arg(script).env("SLURM_CONF", self.home.path().join("slurm.conf"));
        command
    }

    pub(super) fn daemon(&self, command: &str) -> Daemon {
        Daemon::start(&mut self.script(&format!("exec {command}")))
    }

    pub(super) fn run(&self, script: &str) -> Outcome {
        run(&mut self.script(script))
    }

    /// What a script prints, which must succeed.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        self.run(script).succeeded(script).trim().into()
    }

    #[track_caller]
    pub(super) fn wait_for(&self, script: &str, phrase: &str) -> String {
        let what = format!("`{phrase}` from {script}");
        wait_for(&what, || self.run(script), |outcome| outcome.stdout.contains(phrase)).stdout
    }

    /// The job's id.
    pub(super) fn submit(&self, options: &str, command: &str) -> String {
        self.sh(&format!("sbatch --parsable {options} --wrap '{command}'"))
    }

    /// All that its user is shown of the job, once that has `phrase`.
    #[track_caller]
    pub(super) fn wait_for_job(&self, job: &str, phrase: &str) -> String {
        self.wait_for(&format!("scontrol show job {job}"), phrase)
    }

    /// Six hosts of which `n1` and `n2` are Slurm's reach 100 GB/s, and these hosts `busbw`.
    pub(super) fn measure(&self, hosts: &[&str], busbw: f64, hours_ago: u64) {
        let time = jiff::Timestamp::now() - std::time::Duration::from_secs(hours_ago * 3600);
        let good = ["n1", "n2", "a", "b", "c", "d"];
        let mut samples = Vec::new();
        for (index, host) in good.iter().enumerate() {
            samples.extend(good[..index].iter().map(|peer| sample(peer, host, 100.0, Value::Null)));
        }
        for (host, peer) in hosts.iter().flat_map(|host| ["n1", "a"].map(|peer| (host, peer))) {
            samples.push(sample(peer, host, busbw, json!({"timestamp": time})));
        }
        self.home.write("samples.json", Value::from(samples).to_string());
        self.sh("curl -sf --noproxy '*' -H \"Authorization: Bearer $(cat data/token)\" \
                 --json @samples.json http://127.0.0.1:5028/api/v1/bench/samples");
    }
}

impl Drop for Site {
    /// Jobs, their slurmstepds and slurmscriptd are no children of ours, but they are in our namespace.
    fn drop(&mut self) {
        let namespace = self.network.host(1);
        run(&mut self.home.script(&format!("ip netns pids {namespace} | xargs -r kill -KILL")));
        if std::thread::panicking() {
            eprintln!(
                "--- the hooks' log\n{:?}",
                fs::read_to_string(self.home.path().join("hooks.log"))
            );
        }
    }
}

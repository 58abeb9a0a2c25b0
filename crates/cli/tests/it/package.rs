//! The Debian package, and what is generated from the command line's definition.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::Value;

use crate::errors::assert_could_not_run;
use crate::support::cluster::{Home, list};
use crate::support::netns::Network;
use crate::support::places::REPOSITORY;
use crate::support::process::{Daemon, run, sh, shell};
use crate::support::root::{Root, status_of, terminate};
use crate::support::{RAILSIGHT, assert_mentions, wait_for};

const UNITS: &str = "railsight-agent.service railsight-server.service railsight-sm.service";
/// Container images tell dpkg to leave out man pages, and their index takes long to rebuild.
const INSTALL: &str = "dpkg --no-triggers --path-include='*' --install /tmp/railsight.deb";

#[test]
fn the_committed_reference_of_commands_is_the_generated_one() {
    let file = format!("{REPOSITORY}/docs/commands.md");
    let generated = run(&mut Home::new().railsight("manual")).stdout;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == generated,
        "docs/commands.md is out of date; run this test with UPDATE_DOCS=1"
    );
    assert_mentions(&generated, &["## `ib trace", "## `host retire NODE`", "`RAILSIGHT_SERVER`"]);
    assert!(!generated.contains("nccl-worker"));
}

#[test]
fn what_cannot_be_generated_or_packed_is_refused() {
    let home = Home::new();
    home.write("file", "");
    let railsight = |arguments| run(&mut home.railsight(arguments));
    assert_could_not_run(&railsight("completions tcsh"), &["bash", "zsh", "fish"]);
    assert_could_not_run(
        &railsight("manual --man file/man1"),
        &["cannot write man pages to file/man1"],
    );
    for (arguments, cause) in
        [("--binary file", "is not a railsight"), ("--output", "needs a value")]
    {
        let outcome = run(&mut home.script(&format!("{REPOSITORY}/scripts/build-deb {arguments}")));
        assert_eq!(outcome.code, Some(2));
        assert_mentions(&outcome.stderr, &[cause]);
    }
}

#[test]
fn the_package_installs_runs_its_units_and_is_purged_without_losing_data() {
    let network = Network::new(2, 1);
    let [head, worker] = [1, 2].map(|host| Root::in_network(&network.host(host)));
    let folder = tempfile::tempdir().unwrap();
    let package = sh(&format!(
        "DPKG_DEB_COMPRESSOR_TYPE=none {REPOSITORY}/scripts/build-deb --binary {RAILSIGHT} --output {:?}",
        folder.path()
    ));
    for root in [&head, &worker] {
        root.copy_in(package.trim(), "/tmp/railsight.deb");
        root.sh(INSTALL);
    }
    nothing_is_enabled_and_all_is_in_place(&head);

    head.sh(r#"sed -i 's/^#listen = "127.0.0.1:5028"/listen = "0.0.0.0"/' /etc/railsight/railsight.toml"#);
    head.write("/etc/default/railsight-agent", "ARGS='--node head'\n");
    let server = start(&head, "server", "");
    server.line_after("data and tokens are in /var/lib/railsight");
    let token = head.sh("cat /var/lib/railsight/agent-token");
    worker.write("/tmp/agent-token", &token);
    worker.sh("install -m 640 -g railsight /tmp/agent-token /etc/railsight/");
    worker.write(
        "/etc/railsight/railsight.toml",
        "[agent]\nserver = '10.88.0.1'\ntoken_file = 'agent-token'\nnode = 'worker'\n",
    );
    let agents = [start(&head, "agent", ""), start(&worker, "agent", "")];
    let is_measured = |host: &&Value| host["state"] == "measured";
    wait_for(
        "both hosts to be measured",
        || ask(&head, "status"),
        |status| list(&status["hosts"]).iter().filter(is_measured).count() == 2,
    );
    assert_ne!(status_of(&agents[0], "Uid"), "0");
    for program in agents.into_iter().chain([server]) {
        assert_eq!(terminate(program), Some(0));
    }
    the_subnet_manager_brings_a_fabric_up(&head);

    head.sh(&format!("systemctl --quiet enable {UNITS}; {INSTALL}"));
    assert_eq!(head.sh(&format!("systemctl is-enabled {UNITS}")), "enabled\n".repeat(3));
    head.sh(r#"grep -x 'listen = "0.0.0.0"' /etc/railsight/railsight.toml"#);

    let said = head.sh("dpkg --no-triggers --purge railsight");
    assert_mentions(&said, &["kept in /var/lib/railsight.", "kept in /var/lib/railsight-sm."]);
    let left = "find /etc/railsight /etc/systemd /lib/systemd /usr/bin /usr/lib/railsight \
                /usr/share/railsight /usr/share/man/man1 -name '*railsight*'";
    assert_eq!(head.run(left).stdout, "");
    head.sh(&format!("test -s /var/lib/railsight-sm/guid2lid; {INSTALL}"));
    let server = start(&head, "server", "");
    server.line_after("listening on ");
    assert_eq!(list(&ask(&head, "status")["hosts"]).len(), 2);
    assert_eq!(head.sh("cat /var/lib/railsight/agent-token"), token);
}

fn nothing_is_enabled_and_all_is_in_place(root: &Root) {
    assert_eq!(root.run(&format!("systemctl is-enabled {UNITS}")).stdout, "disabled\n".repeat(3));
    // It only warns of a key that it does not know.
    assert_eq!(root.sh(&format!("systemd-analyze verify {UNITS} 2>&1")), "");
    root.sh(&format!("systemd-analyze security --offline=true --threshold=30 {UNITS}"));
    assert_eq!(root.sh("dpkg --verify railsight"), "");
    root.sh("railsight check-config /etc/railsight/railsight.toml
             test -s /usr/share/railsight/prometheus/rules.yml
             test -s /usr/share/railsight/grafana/railsight-overview.json");
    for hook in fs::read_dir(format!("{REPOSITORY}/deploy/slurm")).unwrap().flatten() {
        let is = if hook.metadata().unwrap().mode() & 0o100 == 0 { "-r" } else { "-x" };
        root.sh(&format!("test {is} /usr/lib/railsight/slurm/{}", hook.file_name().display()));
    }
    assert_mentions(&root.sh("man railsight-ib-route"), &["--routing-engine"]);
    let in_bash = r#"bash -c '. /usr/share/bash-completion/completions/railsight
        COMP_WORDS=(railsight gate --min-b); COMP_CWORD=2
        _railsight railsight --min-b gate; echo "${COMPREPLY[@]}"'"#;
    assert_eq!(root.sh(in_bash), "--min-busbw\n");
    assert_mentions(&root.sh("fish -c 'complete -C \"railsight gate --min-b\"'"), &["--min-busbw"]);
    let in_zsh = "zsh -n /usr/share/zsh/vendor-completions/_railsight
        zsh -fc 'autoload compinit; compinit -D; echo $_comps[railsight]'";
    assert_eq!(root.sh(in_zsh), "_railsight\n");
}

fn the_subnet_manager_brings_a_fabric_up(root: &Root) {
    let fabric = run(&mut shell(&format!("{REPOSITORY}/lab/fat-tree --radix 4 --hosts 4")));
    assert_eq!(fabric.code, Some(0), "{}", fabric.stderr);
    root.write("/tmp/net", fabric.stdout);
    let ibsim =
        Daemon::start(root.command().args(["stdbuf", "-oL", "ibsim", "-n", "-s", "/tmp/net"]));
    ibsim.line_after("Network simulator ready");
    root.write("/etc/default/railsight-sm", "ARGS='--priority 9'\n");
    let manager = start(root, "sm", "ibsim-run");
    assert_mentions(&manager.line_after("MASTER at"), &["priority 9"]);
    manager.line_after("SUBNET UP");
    assert_eq!(terminate(manager), Some(0));
}

/// Runs an installed unit's command as systemd would: as its user, with its variables and
/// capabilities, and able to write only its state.
fn start(root: &Root, name: &str, wrapper: &str) -> Daemon {
    let unit = root.sh(&format!("cat /lib/systemd/system/railsight-{name}.service"));
    let key = |key: &str| unit.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let user = key("User").unwrap_or("root");
    let state = key("StateDirectory").map(|name| {
        format!("s=/var/lib/{name}; install -d -m 700 -o {user} $s; mount --bind $s $s")
    });
    let capabilities = |name| match key(name).unwrap_or_default() {
        "" => "-all".into(),
        one => format!("-all,+{}", one.trim_start_matches("CAP_").to_lowercase()),
    };
    let (bounds, ambient) =
        (capabilities("CapabilityBoundingSet"), capabilities("AmbientCapabilities"));
    let script = format!(
        "{}
         mount -o remount,bind,ro /; cd /tmp
         set -a; HOME=~{user}; {}; if [ -e {file} ]; then . {file}; fi
         exec setpriv --reuid={user} --regid={user} --init-groups --no-new-privs --bounding-set={bounds} \
             --inh-caps={ambient} --ambient-caps={ambient} {wrapper} {}",
        state.unwrap_or_default(),
        key("Environment").unwrap_or(":"),
        key("ExecStart").unwrap(),
        file = key("EnvironmentFile").unwrap().trim_start_matches('-'),
    );
    let mut command = root.command();
    Daemon::start(command.args(["unshare", "--mount", "sh", "-ec", &script]))
}

#[track_caller]
fn ask(root: &Root, command: &str) -> Value {
    root.run(&format!("railsight {command} --json --token-file /var/lib/railsight/read-token"))
        .json()
}

use serde_json::Value;

use super::site::Site;
use crate::errors::assert_could_not_run;
use crate::support::assert_mentions;
use crate::support::cluster::{Home, list};

#[test]
fn slurm_reads_the_tree_of_the_demos_fabric() {
    let mut site = Site::with_server("demo --nodes 8", Home::new());
    site.server.line_after(" place --count");
    // The tree grows as the simulated hosts report.
    for part in ["Nodes=gpu[001-004]", "Nodes=gpu[005-008]", "spine"] {
        site.wait_for("$R slurm topology", part);
    }
    let command = "$R slurm topology --nodes 'gpu[001-007],login1' --output topology.conf";
    assert_mentions(&site.run(command).stderr, &["a switch of their own: login1"]);
    site.sh(&format!("chown 12:34 topology.conf; chmod 640 topology.conf; {command}"));
    assert_eq!(site.sh("stat -c '%u:%g %a' topology.conf"), "12:34 640");
    let file = site.sh("cat topology.conf");
    assert!(!file.contains("storage") && !file.contains("gpu008"), "{file}");

    site.start_controller(
        "TopologyPlugin=topology/tree
         NodeName=gpu[001-007],login1 NodeHostname=localhost Port=[7001-7008]",
    );
    let shown = site.sh("scontrol show topology");
    let outline: Value = serde_json::from_str(&site.sh("$R slurm topology --json")).unwrap();
    let name = |index: usize| list(&outline["switches"])[index]["name"].as_str().unwrap();
    assert_mentions(&shown, &[&format!("SwitchName={} Level=0", name(0))]);
    assert_mentions(
        &shown,
        &[&format!("SwitchName={} Level=1 LinkSpeed=1 Nodes=gpu[001-007]", name(2))],
    );
    assert_mentions(
        &shown,
        &["Nodes=gpu[001-004]\n", "Nodes=gpu[005-007]\n", "SwitchName=cluster Level=2"],
    );

    let blocks = site.sh("$R slurm topology --plugin block");
    assert!(blocks.starts_with('#') && blocks.ends_with("\nBlockSizes=4"), "{blocks}");
    assert_could_not_run(&site.run("$R slurm topology --nodes other1"), &["agent.node"]);

    site.server.signal(nix::sys::signal::Signal::SIGINT);
    site.server.exit_code();
    assert_could_not_run(&site.run(command), &["cannot reach the server"]);
    site.server = site.daemon("$R server --data data");
    site.server.line_after("listening on ");
    assert_could_not_run(&site.run(command), &["knows no host's leaf yet"]);
    assert_eq!(site.sh("cat topology.conf"), file);
}

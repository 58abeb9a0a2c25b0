use super::site::Site;
use crate::support::assert_mentions;
use crate::support::process::Daemon;

const DRAINED: &str = "sinfo -hN -t drain -o '%N %E'";

/// Two folders that stand for /sys: one with a port that is up, and one with it down.
fn write_sysfs(site: &Site) {
    site.sh("for tree in 'up/4: ACTIVE' 'down/1: DOWN'; do
                 port=${tree%/*}/class/infiniband/mlx5_0/ports/1; mkdir -p $port
                 echo '1: CA' > $port/../../node_type; echo InfiniBand > $port/link_layer
                 echo ${tree#*/} > $port/state
             done");
}

/// Stands for the agents of `n1` to `n4`, whose one port each is in the state that `link` holds.
const AGENTS: &str = r#"
started=$(date +%s%3N) sequence=0
while sleep 0.3; do
    sequence=$((sequence + 1))
    for host in 1 2 3 4; do
        uptime=$(($(date +%s%3N) - started))
        curl -s --noproxy '*' -o /dev/null -H "Authorization: Bearer $(cat data/agent-token)" \
            --json @- http://127.0.0.1:5028/api/v1/sync <<END
{"protocol": 1, "node": "n$host", "boot_id": "000000000000000$host", "uptime_ms": $uptime,
 "reports": [{"sequence": $sequence, "uptime_ms": $uptime}],
 "inventory": {"nics": [{"name": "mlx5_0", "network": "gpu", "state": "$(cat link)",
     "interface": "ens0", "addresses": [{"ip": "192.0.2.$host/24", "interface": "ens0"}],
     "rdma": {"device": "mlx5_0", "port": 1, "technology": "roce_v2"}}]}}
END
    done
done"#;

fn start_agents(site: &Site) -> Daemon {
    site.home.write("link", "up");
    site.home.write("agents.sh", AGENTS);
    let agents = site.daemon("sh agents.sh");
    site.wait_for(&check_command("n4", "down"), "the server has no nic_down");
    agents
}

fn set_links(site: &Site, state: &str, findings: usize) {
    site.sh(&format!("echo {state} > next-link; mv next-link link"));
    site.wait_for("echo \"<$($R findings | grep -c nic_down)>\"", &format!("<{findings}>"));
}

fn check_command(node: &str, sysfs: &str) -> String {
    format!("$R slurm health --config railsight.toml --node {node} --sysfs {sysfs}")
}

fn check(site: &Site, node: &str, sysfs: &str) -> String {
    site.run(&check_command(node, sysfs)).stdout
}

#[test]
fn an_unknown_host_or_one_reading_of_a_port_changes_nothing() {
    let site = Site::start("", "");
    write_sysfs(&site);
    site.configure("drain = 'on'\ndeadline = '20s'");
    site.sh("scontrol update NodeName=n2 State=DRAIN Reason='railsight: earlier'");
    assert_mentions(&check(&site, "n1", "down"), &["nic_down", "knows no agent by this name"]);
    assert_mentions(&check(&site, "n2", "up"), &["knows no agent by this name"]);
    assert_eq!(site.sh(DRAINED), "n2 railsight: earlier");

    let _agents = start_agents(&site);
    site.sh("echo '2: INIT' > down/class/infiniband/mlx5_0/ports/1/state");
    for node in ["n1", "n2"] {
        assert_mentions(&check(&site, node, "down"), &["no subnet manager", "has no nic_down"]);
    }
    assert_eq!(site.sh(DRAINED), "n2 railsight: earlier");
}

#[test]
fn draining_is_asked_for_capped_and_undone_only_where_we_did_it() {
    let mut site = Site::start("[findings]\nsilent_after = '1m'", "");
    write_sysfs(&site);
    let _agents = start_agents(&site);
    set_links(&site, "down", 4);
    assert_mentions(&check(&site, "n1", "down"), &["n1: nic_down: ", "is down"]);
    assert_mentions(&site.sh("$R slurm prolog --sysfs down"), &["a job starts although"]);
    site.sh("$R slurm prolog --sysfs absent; $R slurm prolog --config absent");
    site.configure("drain = 'dry-run'");
    assert_mentions(&check(&site, "n1", "down"), &["would be drained"]);
    site.configure("drain = 'on'\ndeadline = '20s'");
    assert_mentions(&check(&site, "n1", "down --dry-run"), &["would be drained"]);
    assert_eq!(site.sh(DRAINED), "");

    site.sh("scontrol update NodeName=n4 State=DRAIN Reason=fan");
    assert_mentions(&check(&site, "n4", "down"), &["left alone"]);

    let job = site.submit("-w n1,n2,n3", "sleep 600");
    site.wait_for_job(&job, "JobState=RUNNING");
    // As Slurm runs them: all at one moment.
    site.configure("drain = 'on'\ndeadline = '20s'\nmax_drained = 1");
    let told = std::thread::scope(|scope| {
        let site = &site;
        let checks = ["n1", "n2", "n3"].map(|node| scope.spawn(move || check(site, node, "down")));
        checks.map(|check| check.join().unwrap()).concat()
    });
    assert_eq!(told.matches("slurm.max_drained is 1").count(), 2, "{told}");
    let drained = site.sh(DRAINED);
    assert_eq!(drained.lines().count(), 2);
    assert_mentions(&drained, &[" railsight: nic_down: ", "n4 fan"]);
    assert_mentions(&site.sh("scontrol show reservations"), &["No reservations"]);
    assert_mentions(&site.sh(&format!("scontrol show job {job}")), &["JobState=RUNNING"]);

    set_links(&site, "up", 0);
    assert_eq!(check(&site, "n4", "up"), "");
    let ours = &drained[..2];
    site.server.kill();
    site.configure("drain = 'on'");
    assert_mentions(&check(&site, ours, "up"), &["not known: cannot reach the server"]);
    for node in ["n1", "n2", "n3"] {
        assert_mentions(&check(&site, node, "down"), &["nic_down"]);
    }
    assert_eq!(site.sh(DRAINED), drained);

    site.server = site.daemon("$R server --data data --config server.toml");
    site.server.line_after("listening on ");
    assert_mentions(&check(&site, ours, "absent"), &["not known: cannot read absent"]);
    assert_eq!(check(&site, ours, "up"), format!("{ours}: resumed\n"));
    assert_eq!(site.sh(DRAINED), "n4 fan");
}

#[test]
fn slurms_own_health_check_drains_for_a_fresh_finding_and_not_for_a_stale_or_silenced_one() {
    let site = Site::start("[probes]\ninterval = '500ms'\n[findings]\nsilent_after = '3s'", "");
    let start_agent = || site.daemon("$R agent --node n3 --listen 127.0.0.1:0 --transport udp");
    let agent = start_agent();
    agent.line_after("reporting to");
    write_sysfs(&site);
    site.configure("drain = 'on'\ndrain_on = ['slow_node']\ndeadline = '20s'");
    site.measure(&["n3"], 30.0, 30);
    let finding = site.wait_for("$R findings | grep -B1 slow_node | grep -o '^F[0-9]*'", "F");
    let finding = finding.trim();
    assert_mentions(&check(&site, "n3", "up"), &["n3: slow_node: "]);
    site.sh(&format!("$R silence {finding} --for 1h"));
    site.measure(&["n3"], 30.0, 0);
    assert_mentions(&check(&site, "n3", "up"), &["n3: slow_node: "]);
    assert_eq!(site.sh(DRAINED), "");

    drop(agent);
    site.wait_for("$R findings", "agent_silent");
    site.sh(&format!("$R unsilence {finding}"));
    assert_mentions(&check(&site, "n3", "up"), &["slow_node", "its agent was last heard"]);
    assert_eq!(site.sh(DRAINED), "");

    let _agent = start_agent();
    site.sh("printf 'HealthCheckProgram=%s\\nHealthCheckInterval=1\\n' $PWD/hooks/health-check >> slurm.conf
             scontrol reconfigure");
    site.wait_for(DRAINED, "n3 railsight: slow_node: ");
    site.measure(&["n3"], 100.0, 0);
    site.wait_for("cat hooks.log", "n3: resumed");
    assert_eq!(site.sh(DRAINED), "");
}

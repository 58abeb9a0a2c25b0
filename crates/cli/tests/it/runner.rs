//! An agent's part in a bandwidth pass: giving way to jobs, the site's hooks, and its launch command.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::errors::assert_could_not_run;
use crate::support::cluster::{Agent, Cluster, Home, list};
use crate::support::gpu::GpuHost;
use crate::support::process::{Daemon, run};
use crate::support::{assert_mentions, wait_for};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../formats/fixtures/nccl-tests");

fn cluster(bandwidth: &str) -> Cluster {
    let home = Home::new();
    home.write(
        "server.toml",
        format!("[bandwidth]\nmax_size = '64KiB'\nstream_time = '20ms'\n{bandwidth}"),
    );
    Cluster::start_in(home, "--config server.toml --interval 200ms")
}

/// With `runner` as that section of its configuration, and known to the server.
fn agent(cluster: &Cluster, node: &str, host: Option<&GpuHost>, runner: &str) -> Agent {
    cluster.home.write(&format!("{node}.toml"), format!("[runner]\n{runner}"));
    let mut command = cluster.script(&format!(
        "exec $R agent --node {node} --listen 127.0.0.1:0 --transport udp --config {node}.toml"
    ));
    command.env("RAILSIGHT_TOKEN", cluster.token("agent-token"));
    if let Some(host) = host {
        host.runs(&mut command);
    }
    let agent = Agent::start(&mut command);
    agent.process.line_after("reporting to");
    agent
}

/// n0, n1 and so on, with two GPUs each.
fn gpu_hosts<const N: usize>(cluster: &Cluster) -> ([GpuHost; N], [Agent; N]) {
    let hosts = [(); N].map(|()| GpuHost::new(2));
    let agents = std::array::from_fn(|i| agent(cluster, &format!("n{i}"), Some(&hosts[i]), ""));
    (hosts, agents)
}

/// Every run of one pass ends with `outcome`. Returns the first.
#[track_caller]
fn bench(cluster: &Cluster, arguments: &str, outcome: &str, phrases: &[&str]) -> Value {
    let pass = cluster.json(&format!("bench {arguments}"));
    let runs = list(&pass["runs"]);
    assert!(!runs.is_empty() && runs.iter().all(|run| run["outcome"] == outcome), "{pass:#}");
    assert_mentions(runs[0]["detail"].as_str().unwrap_or_default(), phrases);
    runs[0].clone()
}

/// Of all passes, oldest first.
fn runs(cluster: &Cluster) -> Vec<Value> {
    let passes = cluster.get("bench/passes");
    let runs_of = |pass: &Value| {
        list(&cluster.get(&format!("bench/passes/{}", pass["id"].as_str().unwrap()))["runs"])
            .to_vec()
    };
    list(&passes["passes"]).iter().flat_map(runs_of).collect()
}

#[track_caller]
fn wait_for_run(cluster: &Cluster, outcome: &str, detail: &str) -> Value {
    let fits = |run: &&Value| {
        run["outcome"] == outcome && run["detail"].as_str().unwrap_or_default().contains(detail)
    };
    let runs = wait_for(outcome, || runs(cluster), |runs| runs.iter().any(|run| fits(&run)));
    runs.iter().find(fits).unwrap().clone()
}

#[track_caller]
fn wait_until_free(hosts: &[GpuHost]) {
    wait_for(
        "the GPUs to be free",
        || hosts.iter().map(GpuHost::contexts).sum::<usize>(),
        |&held| held == 0,
    );
}

fn read(cluster: &Cluster, file: &str) -> String {
    fs::read_to_string(cluster.home.path().join(file)).unwrap_or_default()
}

#[test]
fn a_busy_host_is_skipped_a_hang_is_a_timeout_and_no_worker_outlives_its_pass() {
    let cluster = cluster("deadline = '3s'");
    let (hosts, _agents) = gpu_hosts::<2>(&cluster);
    let run = bench(&cluster, "n0 n1", "success", &[]);
    assert_eq!((&run["kind"]["ranks"], list(&run["points"]).len()), (&4.into(), 14), "{run:#}");
    wait_until_free(&hosts);

    hosts[1].occupy(1);
    for test in ["all_reduce", "tcp_stream"] {
        bench(
            &cluster,
            &format!("n0 n1 --collective {test}"),
            "skipped",
            &["n1: GPU 1", "is busy"],
        );
    }
    hosts[1].mend();

    hosts[0].hang_from(32 << 10);
    let run = bench(&cluster, "n0 n1", "timeout", &["not finished after 3s"]);
    assert_eq!(list(&run["points"]).last().unwrap()["size_bytes"], 16 << 10);
    wait_until_free(&hosts);
}

#[test]
fn a_job_that_starts_during_a_pass_gets_its_gpus_back_at_once() {
    let cluster = cluster("deadline = '10m'");
    let (hosts, _agents) = gpu_hosts::<4>(&cluster);
    hosts[0].hang_from(32 << 10);
    let _pass = Daemon::start(&mut cluster.script("exec $R bench"));

    // The other pair keeps its workers while it waits for the round to end.
    let finished = wait_for_run(&cluster, "success", "");
    let idle: usize = finished["src_node"].as_str().unwrap()[1..].parse().unwrap();
    assert_eq!(hosts[idle].contexts(), 2);
    hosts[idle].occupy(0);
    wait_until_free(&hosts[idle..=idle]);

    wait_for("the hang", || hosts[0].calls(4096), |&calls| calls > 0);
    hosts[0].occupy(1);
    let skipped = wait_for_run(&cluster, "skipped", "n0: GPU 1");
    assert_eq!((hosts[0].contexts(), list(&skipped["points"]).len()), (0, 0));
    assert!(
        runs(&cluster).iter().all(|run| run["outcome"] == "success" || run["outcome"] == "skipped")
    );
}

#[test]
fn agents_that_share_their_gpus_run_beside_a_job() {
    let cluster = cluster("");
    let host = GpuHost::new(1);
    host.occupy(0);
    let _agents = ["a", "b"].map(|node| agent(&cluster, node, Some(&host), "share_gpus = true"));
    bench(&cluster, "a b", "success", &[]);
}

/// Each call is a line of `<node>.calls`. The host is refused while `<node>.taken` exists.
const HOOKS: &str = r#"
reserve = ["sh", "-c", "echo reserve $RAILSIGHT_PASS$RAILSIGHT_TOKEN >> $RAILSIGHT_NODE.calls; ! cat $RAILSIGHT_NODE.taken"]
release = ["sh", "-c", "echo release $RAILSIGHT_PASS >> $RAILSIGHT_NODE.calls"]
"#;

#[test]
fn only_scheduled_passes_reserve_and_only_what_was_granted_is_released() {
    let unscheduled = cluster("");
    let _agents = ["a", "b"].map(|node| agent(&unscheduled, node, None, HOOKS));
    bench(&unscheduled, "a b", "success", &[]);
    assert_eq!(read(&unscheduled, "a.calls"), "");

    let cluster = cluster("schedule = '1s'");
    let taken = cluster.home.write("b.taken", "checking\njob 4711 has this node\n");
    let _agents = [("a", HOOKS), ("b", HOOKS), ("hookless", "")]
        .map(|(node, runner)| agent(&cluster, node, None, runner));
    wait_for_run(
        &cluster,
        "skipped",
        "b: the reserve hook ended with exit status: 1: job 4711 has this node",
    );
    assert!(!read(&cluster, "b.calls").contains("release"));

    fs::remove_file(taken).unwrap();
    wait_for_run(&cluster, "success", "");
    let calls =
        wait_for("a release", || read(&cluster, "b.calls"), |calls| calls.contains("release"));
    // A stream is two jobs, one each way, under one reservation.
    let (before, pass) = calls.split_once("release ").unwrap();
    let reserved = format!("reserve {}\n", &pass[..16]);
    assert!(before.ends_with(&reserved) && calls.matches(&reserved).count() == 1, "{calls}");
    assert!(
        runs(&cluster)
            .iter()
            .all(|run| run["src_node"] != "hookless" && run["dst_node"] != "hookless")
    );
}

#[test]
fn a_stopped_agent_and_a_restarted_server_both_end_the_reservation() {
    let mut cluster = cluster("schedule = '1s'\ndeadline = '10m'");
    let hosts = [(); 2].map(|()| GpuHost::new(1));
    hosts[0].hang_from(32 << 10);
    let mut agents = [0, 1].map(|i| agent(&cluster, &format!("n{i}"), Some(&hosts[i]), HOOKS));
    let wait_for_calls = |cluster: &Cluster, count| {
        wait_for("the hooks", || read(cluster, "n0.calls"), |calls| calls.lines().count() >= count)
    };
    wait_for("the hang", || hosts[0].calls(4096), |&calls| calls > 0);

    cluster.server.kill();
    cluster.start_server_again();
    wait_for_calls(&cluster, 3);
    wait_for("the next worker", || hosts[0].contexts(), |&held| held > 0);

    agents[0].process.signal(Signal::SIGTERM);
    assert_eq!((agents[0].process.exit_code(), hosts[0].contexts()), (Some(0), 0));
    let calls = read(&cluster, "n0.calls");
    let hooks: Vec<_> = calls.split_whitespace().step_by(2).collect();
    assert_eq!(hooks, ["reserve", "release", "reserve", "release"]);
    wait_for_run(&cluster, "skipped", "n0: the agent was stopped");
}

#[test]
fn a_launch_commands_output_is_read_however_it_ends() {
    let cluster = cluster("deadline = '2s'");
    let runner = r#"
        gpus = 8
        busy = ["cat", "job"]
        nccl_env = { NCCL_ALGO = "Ring" }
        launch = ["sh", "launch.sh", "{program}", "{hosts}", "{ranks}", "{min_bytes}", "{max_bytes}"]"#;
    let _agents = ["a", "b"].map(|node| agent(&cluster, node, None, runner));
    let launch = |script: &str, outcome, phrases: &[&str]| {
        cluster.home.write("launch.sh", script.replace("FIXTURES", FIXTURES));
        bench(&cluster, "a b", outcome, phrases)
    };

    let whole =
        "echo $* $NCCL_ALGO$RAILSIGHT_TOKEN >> launches; cat FIXTURES/all_reduce_2ranks_socket.txt";
    let run = launch(whole, "success", &[]);
    assert_eq!(read(&cluster, "launches"), "all_reduce_perf a,b 16 8 65536 Ring\n");
    assert_eq!((&run["kind"]["tool"], &run["kind"]["ranks"]), (&"nccl-tests".into(), &2.into()));
    assert_eq!(run["points"][11]["busbw_gb_per_s"], 1.76);
    bench(
        &cluster,
        "a b --collective broadcast",
        "error",
        &["all_reduce was run in place of broadcast"],
    );

    launch(
        "cat FIXTURES/all_reduce_failed_duplicate_gpu.txt; exit 3",
        "error",
        &["exit status: 3", "invalid usage"],
    );
    launch("echo no route to b >&2; exit 255", "error", &["exit status: 255: no route to b"]);
    launch(
        "cat FIXTURES/all_reduce_1rank.txt FIXTURES/all_reduce_1rank.txt",
        "error",
        &["separate jobs", "MPI=1"],
    );

    let hung =
        "trap 'echo TERM > signal; exit' TERM; head -14 FIXTURES/all_reduce_2ranks_socket.txt
                (trap '' TERM; exec flock rank sleep 600) & wait";
    assert_eq!(list(&launch(hung, "timeout", &[])["points"]).len(), 3);
    assert_eq!(read(&cluster, "signal"), "TERM\n");
    assert_eq!(self::run(&mut cluster.script("flock --wait 60 rank true")).code, Some(0));

    // A job that starts may be the cause of a failure.
    launch("echo pid 4711 > job; echo out of memory; exit 1", "skipped", &["a: ", "pid 4711"]);
    launch(whole, "skipped", &["`busy` command", "pid 4711"]);
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let home = Home::new();
    for (text, phrases) in [
        ("[runner]\nlaunch = ['srun', '{host}']", ["line 2", "unknown placeholder {host}"]),
        ("[runner]\nreserve = []", ["line 2", "starts with its program"]),
        ("[runner]\ngpus = 8", ["runner.gpus", "runner.busy"]),
        ("[agent]\nlabels = { mesh = 'relay' }", ["`relay`", "hub-relay"]),
    ] {
        home.write("bad.toml", text);
        for command in ["check-config", "agent --listen 127.0.0.1:0 --server 127.0.0.1:1 --config"]
        {
            assert_could_not_run(
                &run(&mut home.railsight(&format!("{command} bad.toml"))),
                &phrases,
            );
        }
    }
}

//! Whole passes: the server, real agents, and their NCCL workers on the stand-in for a GPU.

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::cluster::{Agent, Cluster, list};
use crate::support::gpu::GpuHost;

fn gpu_hosts(cluster: &Cluster, count: usize, gpus: usize) -> Vec<(GpuHost, Agent)> {
    let start = |number| {
        let host = GpuHost::new(gpus);
        let script = format!(
            "exec $R agent --node g{number} --listen 127.0.0.1:0 --transport udp --label region=us"
        );
        let agent = Agent::start(host.runs(&mut cluster.script(&script)));
        (host, agent)
    };
    let hosts = (1..=count).map(start).collect();
    cluster.wait_until_measured(count);
    hosts
}

#[test]
fn agents_run_every_collective_and_a_wrong_value_fails_the_gate_until_a_preflight_clears_it() {
    let cluster = Cluster::start("");
    let hosts = gpu_hosts(&cluster, 2, 2);
    hosts[0].0.network("IB");
    let pass = cluster.json("bench --collective all --min-size 32KiB --max-size 128KiB");
    let briefly = |run: &Value| {
        json!([
            run["kind"]["collective"],
            run["kind"]["ranks"],
            run["kind"]["transport"],
            list(&run["points"]).len()
        ])
    };
    let expected =
        ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "sendrecv"]
            .map(|name| json!([name, 4, "ib", 3]));
    assert_eq!(list(&pass["runs"]).iter().map(briefly).collect::<Vec<_>>(), expected, "{pass}");
    assert_eq!(hosts[1].0.environment()["NCCL_RAS_ENABLE"], "0");
    let series = cluster
        .page()
        .select("fabric_nccl_busbw_gbps", &[("src_region", "us"), ("tool", "railsight")]);
    assert!(
        series.len() == 18 && series.iter().all(|one| !one.labels["dst_gpu_model"].is_empty()),
        "{series:?}"
    );

    hosts[1].0.corrupt_from(128 << 10);
    let failed = cluster.run("bench g1 g2 --min-size 32KiB --max-size 128KiB");
    assert_eq!(failed.code, Some(1), "{failed:?}");
    assert_mentions(&failed.stdout, &["64KiB", "wrong"]);
    assert_mentions(&cluster.run("gate g1 g2").stdout, &["REFUSE", "ended in error"]);
    hosts[1].0.mend();
    let preflight = cluster.run("gate g1 g2 --measure --size 64KiB");
    assert_mentions(&preflight.stdout, &["PASS", "made 1 run in 1 round"]);

    hosts[1].0.free_memory(2 << 20);
    assert_mentions(
        &cluster.run("bench --size 4MiB").stdout,
        &["skipped", "too little free memory"],
    );
    assert_eq!(cluster.run("gate g1 g2 --size 64KiB").code, Some(0));
}

#[test]
fn a_pass_names_the_slow_host_without_running_every_pair() {
    let cluster = Cluster::start("");
    let hosts = gpu_hosts(&cluster, 7, 1);
    // Far below what a busy machine can copy, so that the limits alone set the figures.
    hosts.iter().for_each(|(host, _)| host.limit(0.001));
    hosts[3].0.limit(0.0002);
    let pass = cluster.json("bench --size 64KiB");
    assert!(list(&pass["runs"]).len() <= 12, "{pass}");
    cluster.wait_for_findings(&["slow_node g4"]);
    assert_eq!(cluster.json("place --count 6 --min-busbw 400kB/s")["nodelist"], "g[1-3,5-7]");
}

#[test]
fn hosts_without_gpus_stream_and_that_is_no_figure_for_nccl() {
    let home = crate::support::cluster::Home::new();
    home.write("railsight.toml", "[bandwidth]\nstream_time = '50ms'");
    let cluster = Cluster::start_in(home, "--config railsight.toml");
    let _agents = cluster.udp_agents(4);
    let refused = cluster.run("gate n1 n2 --measure");
    assert_mentions(&refused.stdout, &["REFUSE", "no GPUs", "--collective tcp_stream"]);
    assert_eq!(
        cluster.run("gate 'n[1-4]' --measure --collective tcp_stream --min-busbw 1MB/s").code,
        Some(0)
    );
    assert_mentions(&cluster.run("gate n1 n2").stdout, &["REFUSE", "only with tcp_stream"]);
    assert_mentions(
        &cluster.run("bench --bisection").stdout,
        &["Across the bisection: ", "tcp_stream over 2 pairs"],
    );
    assert!(cluster.page().select("fabric_nccl_busbw_gbps", &[]).is_empty());
}

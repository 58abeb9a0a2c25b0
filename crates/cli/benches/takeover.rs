//! How long simulated agents go unserved when the leader of two replicas is killed, frozen or stopped:
//! `cargo bench -p railsight-cli --bench takeover -- [HOSTS]`.

#![allow(clippy::unwrap_used, reason = "a failed step fails the benchmark")]

#[path = "../tests/it/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use railsight_api::{Client, Secret};
use railsight_demo::Live;
use railsight_sim::fleet::{Design, Fabric};
use support::cluster::{Cluster, list};
use support::postgres::{Postgres, psql};
use support::wait_for;
use tokio_util::sync::CancellationToken;

const RAILS: usize = 8;
/// A new leader reads back a minute of reports.
const STEADY: Duration = Duration::from_secs(60);

fn main() {
    let hosts = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(4096);
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let postgres = Postgres::start(&[]);
    let arguments = format!("--database {}", postgres.url);
    let [mut leader, mut follower] = [(); 2].map(|()| Cluster::start(&arguments));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let fabric = Fabric::new(Design::roce(hosts, RAILS), 1).unwrap();
    let (live, stop) = (Live::new(fabric, Duration::ZERO, hosts), CancellationToken::new());
    let (url, token) = (follower.address.clone(), Secret::new(&follower.token("agent-token")));
    let client = move || {
        let token = token.clone();
        Client::new(url.parse().unwrap(), Arc::new(move || Some(token.clone())), None).unwrap()
    };
    let agents = runtime.spawn(live.clone().run(client, stop.clone()));
    let joined = || list(&follower.get("status")["hosts"]).len();
    wait_for("all hosts", joined, |&joined| joined == hosts);
    println!("{hosts} hosts with {RAILS} NICs report through the follower");

    for signal in [Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGTERM] {
        sleep(STEADY);
        let began = Instant::now();
        leader.server.signal(signal);
        let reading = follower.server.line_after("reading the state took ");
        let before = live.tally.reports.load(Relaxed);
        wait_for("a report", || live.tally.reports.load(Relaxed), |&now| now > before);
        println!(
            "{signal}: reports are stored again after {:.1?}; reading the state took {reading}",
            began.elapsed()
        );

        // Back to the roles that they had.
        leader.server.kill();
        leader.start_server_again();
        follower.server.signal(Signal::SIGTERM);
        leader.server.line_after("leading as");
        follower.server.exit_code();
        follower.start_server_again();
    }
    sleep(STEADY / 3);
    stop.cancel();
    runtime.block_on(agents).unwrap();
    let gaps = "SELECT COUNT(*) FROM cursors c
                WHERE sequence <> (SELECT COUNT(*) FROM reports WHERE node = c.node)";
    println!(
        "{} reports acknowledged, {} stored; {} hosts with a gap; {} findings",
        live.tally.reports.load(Relaxed),
        psql(&postgres.url, "SELECT COUNT(*) FROM reports"),
        psql(&postgres.url, gaps),
        follower.findings_ever().len(),
    );
}

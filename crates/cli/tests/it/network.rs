//! UDP probes and TCP streams between hosts that are network namespaces.

use serde_json::Value;

use crate::support::cluster::{Home, briefly, list};
use crate::support::netns::Network;
use crate::support::process::{Daemon, run, sh};
use crate::support::{assert_mentions, streams, wait_for};

/// The server is on host 1, at its address on rail 0.
pub(crate) struct Site {
    _server: Daemon,
    network: Network,
    home: Home,
}

impl Site {
    pub(crate) fn new(hosts: usize, rails: usize) -> Self {
        let (network, home) = (Network::new(hosts, rails), Home::new());
        home.write("token", "shared-secret");
        let server = Daemon::start(&mut home.script(&format!(
            "exec {} $R server --listen 0.0.0.0 --token-file token",
            network.on(1)
        )));
        server.line_after("listening on");
        Self { _server: server, network, home }
    }

    pub(crate) fn agent(&self, host: usize, arguments: &str) -> Daemon {
        let agent =
            format!("$R agent --server 10.88.0.1 --token-file token --node h{host} {arguments}");
        self.start(host, &agent)
    }

    pub(crate) fn start(&self, host: usize, command: &str) -> Daemon {
        Daemon::start(&mut self.home.script(&format!("exec {} {command}", self.network.on(host))))
    }

    /// Runs a script that must succeed on `host`, in the home folder, and returns what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, host: usize, script: &str) -> String {
        let mut command =
            self.home.script(&format!("exec {} sh -ec \"$SCRIPT\"", self.network.on(host)));
        run(command.env("SCRIPT", script)).succeeded(script)
    }

    pub(crate) fn ask(&self, command: &str) -> Value {
        run(&mut self
            .home
            .script(&format!("{} $R {command} --json --token-file token", self.network.on(1))))
        .json()
    }

    /// Returns the same-rail paths, once `count` of them answer.
    #[track_caller]
    pub(crate) fn wait_for_paths(&self, count: usize) -> Vec<Value> {
        let works = |path: &&Value| {
            path["state"] == "ok"
                && path["kind"] == "sameleaf_samerail"
                && path["sent"].as_u64() >= Some(20)
        };
        wait_for(
            "paths",
            || list(&self.ask("paths")["paths"]).iter().filter(works).cloned().collect::<Vec<_>>(),
            |paths| paths.len() == count,
        )
    }

    #[track_caller]
    fn wait_for_findings(&self, expected: &[&str]) {
        wait_for(
            &format!("{expected:?}"),
            || briefly(&self.ask("findings")),
            |open| open == expected,
        );
    }

    fn on(&self, host: usize, command: &str) {
        sh(&format!("{} {command}", self.network.on(host)));
    }
}

#[test]
fn a_lossy_and_a_downed_interface_are_named_and_a_storage_rail_stands_apart() {
    let site = Site::new(4, 3);
    let _agents: Vec<_> = (1..=4)
        .map(|host| site.agent(host, "--nics 'interface=rail*' --storage-nics cidr=10.88.2.0/24"))
        .collect();
    let paths = site.wait_for_paths(24);
    assert!(
        paths
            .iter()
            .all(|path| (path["network"] == "storage") == (path["source_interface"] == "rail2"))
    );

    site.on(3, "nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c iif rail1 numgen random mod 5 0 drop'");
    site.on(0, "ip link set p2r2 down");
    site.wait_for_findings(&["nic_down h2 rail2", "nic_lossy h3 rail1"]);
    let explanation = site.ask("explain 'h[3-4]'");
    assert_eq!(explanation["answer"], "yes", "{explanation:#}");
    let lossy = explanation["reasons"][0]["finding"].as_str().unwrap();
    let retest = format!("retest {lossy} --token-file token");
    let told = site.sh(1, &format!("$R {retest} || echo exit $?"));
    assert_mentions(&told, &["STILL WRONG: ", "new probes lost", "exit 1"]);

    site.on(3, "nft flush ruleset");
    site.on(0, "ip link set p2r2 up");
    assert_mentions(&site.sh(1, &format!("$R {retest}")), &["REPAIRED: ", "is resolved"]);
    site.wait_for_findings(&[]);
    assert_eq!(briefly(&site.ask("findings --all")), ["nic_down h2 rail2", "nic_lossy h3 rail1"]);
}

#[test]
fn a_host_behind_nat_is_one_set_up_finding_until_it_advertises_its_outer_address() {
    let site = Site::new(4, 1);
    // Host 3 becomes the router of host 4, and forwards the probe port to it.
    site.on(0, "ip link delete p4r0");
    site.on(
        3,
        &format!("ip link add inner up type veth peer name wan netns {}", site.network.host(4)),
    );
    site.on(
        3,
        "sh -ec 'ip address add 10.89.0.1/24 dev inner; echo 1 > /proc/sys/net/ipv4/ip_forward'",
    );
    site.on(4, "sh -ec 'ip address add 10.89.0.2/24 dev wan; ip link set wan up; ip route add default via 10.89.0.1'");
    site.on(
        3,
        "nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }; add rule ip nat out oif rail0 masquerade
         add chain ip nat in { type nat hook prerouting priority -100; }; add rule ip nat in iif rail0 udp dport 20000 dnat to 10.89.0.2'",
    );
    let _agents = [site.agent(1, ""), site.agent(2, "")];
    let mut hidden = site.agent(4, "");
    site.wait_for_findings(&["peer_unreachable h4 wan"]);
    assert!(
        site.ask("findings")["findings"][0]["action"].as_str().unwrap().contains("--advertise")
    );

    hidden.kill();
    let _advertised = site.agent(4, "--advertise 10.88.0.3");
    site.wait_for_paths(6);
    site.wait_for_findings(&[]);
}

#[test]
fn probes_follow_a_rail_from_ipv4_to_ipv6() {
    let site = Site::new(2, 2);
    let _agents = [1, 2].map(|host| site.agent(host, "--nics interface=rail1"));
    site.wait_for_paths(2);
    for host in [1, 2] {
        site.on(host, &format!("sh -ec 'ip -4 address flush dev rail1; ip address add fd88::{host}/64 dev rail1 nodad'"));
    }
    let over_ipv6 = |paths: &Vec<Value>| {
        paths.iter().all(|path| path["target_ip"].as_str().unwrap().starts_with("fd88::"))
    };
    let sent = |paths: &Vec<Value>| {
        paths
            .iter()
            .map(|path| path["round_trips"]["echo"]["samples"].as_u64().unwrap())
            .sum::<u64>()
    };
    let moved = wait_for("IPv6 paths", || site.wait_for_paths(2), over_ipv6);
    wait_for(
        "answers over IPv6",
        || site.wait_for_paths(2),
        |paths| sent(paths) >= sent(&moved) + 20,
    );
    assert!(site.ask("events").to_string().contains("h2 rail1 changed its address from"));
}

#[test]
fn a_tcp_stream_reads_the_rate_limit_of_each_rail_and_direction() {
    let site = Site::new(2, 2);
    let _agents = [1, 2].map(|host| site.agent(host, "--nics 'interface=rail*'"));
    site.wait_for_paths(4);
    // In megabytes a second. The slowest takes seconds to empty a socket's buffer.
    let limits = [("h1", 2, [4.0, 0.25]), ("h2", 1, [8.0, 16.0])];
    for (_, target, by_rail) in limits {
        for (rail, limit) in by_rail.into_iter().enumerate() {
            site.on(0, &streams::shape(&format!("p{target}r{rail}"), limit));
        }
    }
    let pass = site.ask("bench h1 h2");
    for (source, _, by_rail) in limits {
        let runs = streams::runs_from(&pass, source);
        assert_eq!(runs.len(), 2, "{pass:#}");
        for (run, limit) in runs.into_iter().zip(by_rail) {
            let rate = streams::rate(run, "tcp_stream", "tcp");
            println!("{rate:.3} MB/s under a limit of {limit}");
            assert!((0.6..1.2).contains(&(rate / limit)), "{limit} MB/s: {run:#}");
        }
    }
    // The streams filled the queues that probes wait in.
    assert_eq!(site.ask("findings --all")["findings"], serde_json::json!([]));
}

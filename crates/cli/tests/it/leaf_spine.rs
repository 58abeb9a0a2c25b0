//! UDP probes across Linux routers with ECMP: two leaves, two spines, four hosts and no LLDP.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::support::cluster::{Home, list};
use crate::support::leaf_spine::{LeafSpine, by_address, is_covered};
use crate::support::process::{Daemon, run, sh};
use crate::support::wait_for;

/// The link between leaf 1 and spine 2.
const LINK: &str = "10.2.12.2 10.2.12.3";

struct Site {
    agents: Vec<Daemon>,
    server: Daemon,
    fabric: LeafSpine,
    home: Home,
}

/// By its source host, target host and flow label.
type Flow = (u64, u64, u64);

impl Site {
    fn on(fabric: LeafSpine, settings: &str) -> Self {
        let home = Home::new();
        home.write("token", "shared-secret");
        home.write("server.toml", settings);
        let start = |node: &str, command: &str| {
            let script = format!("exec {} $R {command} --token-file token", fabric.on(node));
            Daemon::start(&mut home.script(&script))
        };
        let server = start("admin", "server --listen 0.0.0.0 --config server.toml");
        server.line_after("listening on");
        let agent = "agent --server 10.9.0.254 --nics interface=rail0 --log-level debug";
        let agents =
            (1..=4).map(|host| start(&format!("host{host}"), &format!("{agent} --node {host}")));
        Self { agents: agents.collect(), server, fabric, home }
    }

    fn ask(&self, command: &str) -> Value {
        let script = format!("{} $R {command} --json --token-file token", self.fabric.on("admin"));
        run(&mut self.home.script(&script)).json()
    }

    #[track_caller]
    fn wait_for_findings(&self, expected: &[&str]) {
        let open = || by_address(&self.ask("findings"));
        wait_for(&format!("{expected:?}"), open, |open| open == expected);
    }

    /// The latest that the agents have logged of each path: its way out and its way back.
    fn traces(&self) -> BTreeMap<Flow, [String; 2]> {
        let parse = |line: &str| {
            let (path, ways) = line.split_once("traced ")?.1.split_once(": out ")?;
            let (out, back) = ways.split_once("; back ")?;
            let numbers = path.split([' ', ':']).filter_map(|word| word.parse().ok());
            let [source, target, label] = numbers.collect::<Vec<_>>()[..] else { return None };
            Some(((source, target, label), [out.into(), back.into()]))
        };
        let logs: String = self.agents.iter().map(Daemon::log).collect();
        logs.lines().filter_map(parse).collect()
    }

    /// Until all four hosts probe, and `expected` says of each path what its trace does.
    #[track_caller]
    fn wait_for_traces(&self, expected: impl Fn(Flow) -> [String; 2]) -> Vec<Flow> {
        let flow = |path: &Value| {
            let host = |end: &str| path[end]["node"].as_str().unwrap().parse().unwrap();
            (host("source"), host("target"), path["flow_label"].as_u64().unwrap())
        };
        let look = || {
            let flows: Vec<Flow> = list(&self.ask("paths")["paths"]).iter().map(flow).collect();
            let mut traces = self.traces();
            let compared = flows.iter().map(|flow| (*flow, traces.remove(flow), expected(*flow)));
            let wrong = compared.filter(|(_, traced, expected)| traced.as_ref() != Some(expected));
            (wrong.collect::<Vec<_>>(), flows)
        };
        let sources = |flows: &[Flow]| BTreeSet::from_iter(flows.iter().map(|flow| flow.0)).len();
        wait_for("traces", look, |(wrong, flows)| wrong.is_empty() && sources(flows) == 4).1
    }
}

/// When it first logged `words`.
fn time_of(daemon: &Daemon, words: &str) -> Timestamp {
    daemon.line_after(words);
    let log = daemon.log();
    let line = log.lines().find(|line| line.contains(words)).unwrap();
    line.split_once(' ').unwrap().0.parse().unwrap()
}

fn leaf_of(host: u64) -> u64 {
    host.div_ceil(2)
}

/// Has each spine note the probes that pass it. Unlike traces, they have hops to spare.
fn watch_spines(fabric: &LeafSpine) {
    for spine in ["spine1", "spine2"] {
        for (family, ttl) in [("ip", "ttl"), ("ip6", "hoplimit")] {
            let flow = format!("{family} saddr . udp sport . {family} daddr . udp dport");
            sh(&format!(
                "{} nft 'table {family} seen {{
                    set flows {{ typeof {flow}; flags dynamic; }}
                    chain watch {{ type filter hook forward priority 0; {family} {ttl} > 32 add @flows {{ {flow} }}; }}
                }}'",
                fabric.on(spine)
            ));
        }
    }
}

fn traces_name_the_spine_that_each_direction_takes(options: &str, address: fn([u64; 3]) -> String) {
    let fabric = LeafSpine::up(options);
    watch_spines(&fabric);
    let site = Site::on(fabric, "plan.peers = 3");
    let has_seen = |spine, flow: &str| {
        sh(&format!("{} nft -nn list ruleset", site.fabric.on(&format!("spine{spine}"))))
            .contains(flow)
    };
    let way = |(from, from_port), (to, to_port)| {
        let gateway = address([1, from, 1]);
        if leaf_of(from) == leaf_of(to) {
            return format!("{gateway} arrived");
        }
        let [source, target] = [from, to].map(|host| address([1, host, 2]));
        let flow = format!("{source} . {from_port} . {target} . {to_port}");
        let spines: Vec<u64> = (1..=2).filter(|&spine| has_seen(spine, &flow)).collect();
        let [spine] = spines[..] else { return format!("{flow} passed the spines {spines:?}") };
        let [up, down] =
            [(from, 3), (to, 2)].map(|(host, end)| address([2, leaf_of(host) * 10 + spine, end]));
        format!("{gateway} {up} {down} arrived")
    };
    let expected = |(source, target, label): Flow| {
        let (source, target) = ((source, 0xc000 + label), (target, 20_000));
        [way(source, target), way(target, source)]
    };
    let flows = site.wait_for_traces(expected);
    let ways: String = flows.into_iter().flat_map(expected).collect();
    assert!([11, 12, 21, 22].iter().all(|&link| ways.contains(&address([2, link, 3]))), "{ways}");
}

#[test]
fn ipv4_traces_name_the_spine_that_each_direction_takes() {
    traces_name_the_spine_that_each_direction_takes("", |[a, b, c]| format!("10.{a}.{b}.{c}"));
}

#[test]
fn ipv6_traces_name_the_spine_that_each_direction_takes() {
    traces_name_the_spine_that_each_direction_takes("--ipv6", |[a, b, c]| {
        format!("fd00:{a}:{b}::{c}")
    });
}

#[test]
fn a_leaf_that_sprays_is_noticed_and_a_silent_one_is_still_a_hop() {
    let fabric = LeafSpine::up("");
    let [sprayer, silent] = ["leaf1", "leaf2"].map(|leaf| fabric.on(leaf));
    sh(&format!(
        "{sprayer} nft 'table ip t {{ chain c {{ type filter hook prerouting priority 0; meta mark set numgen random mod 2 offset 1; }}; }}'
        {sprayer} ip rule add pref 10 table main suppress_prefixlength 16
        for spine in 1 2; do
            {sprayer} ip route add default via 10.2.1$spine.3 table $spine
            {sprayer} ip rule add pref 20 fwmark $spine table $spine
        done
        {silent} nft 'table ip t {{ chain c {{ type filter hook output priority 0; icmp type time-exceeded drop; }}; }}'"
    ));
    let site = Site::on(fabric, "plan.peers = 3\nprobes.timeout = '250ms'");
    let shapes = || -> BTreeSet<String> {
        let ways = site.traces().into_values().flatten();
        let shape = |way: String| {
            let words = way.split(' ').map(|word| if word.starts_with("10.") { "R" } else { word });
            words.collect::<Vec<_>>().join(" ")
        };
        // A trace can miss spraying, by luck.
        ways.map(shape).filter(|shape| shape != "R R * arrived").collect()
    };
    let expected = ["* R R arrived", "* arrived", "R R * arrived (varies)", "R arrived"];
    wait_for("traces", shapes, |shapes| shapes.iter().eq(expected));
}

#[test]
fn a_link_that_drops_5_percent_is_one_finding_within_20_seconds_until_it_is_repaired() {
    let site = Site::on(LeafSpine::up(""), "");
    wait_for("all four links", || site.ask("coverage"), is_covered);
    let tree = site.ask("slurm topology");
    let size = |it: &Value| ["stands_for", "nodes", "children"].map(|key| list(&it[key]).len());
    let sizes = Vec::from_iter(list(&tree["switches"]).iter().map(size));
    assert_eq!(sizes, [[1, 2, 0], [1, 2, 0], [2, 0, 2]], "{tree:#}");
    site.fabric.command("drop 1 2 5");
    let (dropping_since, lossy) = (Timestamp::now(), format!("link_lossy {LINK}"));
    site.wait_for_findings(&[&lossy]);
    // By the log, since a busy machine starts programs slowly.
    let seconds =
        time_of(&site.server, "finding_opened").duration_since(dropping_since).as_secs_f64();
    println!("the link was named after {seconds:.1} s");
    assert!(seconds < 20.0, "{seconds:.1} s");

    site.fabric.command("repair 1 2");
    site.wait_for_findings(&[]);
    assert_eq!(by_address(&site.ask("findings --all")), [lossy]);
}

#[test]
fn a_link_that_fails_only_large_packets_is_named() {
    let fabric = LeafSpine::up("");
    fabric.command("drop 1 2 100 --longer-than 1499");
    let site = Site::on(fabric, "");
    let finding = format!("large_packets_lost {LINK}");
    site.wait_for_findings(&[&finding]);
    assert_eq!(by_address(&site.ask("findings --all")), [finding]);
}

#[test]
fn a_link_that_was_dead_before_any_trace_is_named_by_its_routers() {
    let fabric = LeafSpine::up("");
    fabric.command("drop 1 2 100");
    // Leaf 1 by its first host's gateway, and spine 2 by its port towards leaf 2.
    Site::on(fabric, "").wait_for_findings(&["link_down 10.1.1.1 10.2.22.3"]);
}

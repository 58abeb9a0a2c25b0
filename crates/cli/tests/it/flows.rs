//! Flow exports into the real server, and out again through `railsight top`.

#[path = "../../../flows/tests/it/exports.rs"]
#[expect(dead_code, reason = "the decoder's tests use the rest")]
pub(crate) mod exports;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::UdpSocket;
use std::process::Stdio;

use serde_json::{Value, json};

use self::exports::{CE, Packet, RST, SYN, Sample, sflow};
use crate::support::cluster::{Cluster, Home, address_in, list};
use crate::support::process::run;
use crate::support::{assert_mentions, http, wait_for};

struct Collector {
    cluster: Cluster,
    address: String,
}

impl Collector {
    fn start(config: &str) -> Self {
        let home = Home::new();
        home.write("railsight.toml", config);
        let cluster = Cluster::start_in(home, "--config railsight.toml --flow-listen 127.0.0.1:0");
        Self { address: address_in(&cluster.server.line_after("NetFlow v9 on ")), cluster }
    }

    fn send(&self, datagram: &[u8]) {
        UdpSocket::bind("127.0.0.1:0").unwrap().send_to(datagram, &self.address).unwrap();
    }

    #[track_caller]
    fn wait_for_count(&self, count: &str, number: usize) {
        let counts = || self.cluster.get("traffic/exporters")["counts"].clone();
        wait_for(count, counts, |counts| counts[count] == number);
    }

    /// softflowd sends all its flows when it comes to the end of the file.
    fn softflowd(&self, options: &str, packets: &[Packet]) {
        let home = &self.cluster.home;
        let second = jiff::Timestamp::now().as_second() as u32 - 20;
        home.write("sent.pcap", exports::pcap(second, packets.iter().map(Packet::frame)));
        let to = &self.address;
        let script = format!(
            "PATH=$PATH:/usr/sbin; softflowd -d -6 -c none -p pid -r sent.pcap -n {to} {options}"
        );
        let outcome = run(&mut home.script(&script));
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
    }

    /// The `keys` of each row, by its name.
    fn top(&self, arguments: &str, keys: &[&str]) -> Value {
        let view = self.cluster.json(&format!("top {arguments}"));
        let row = |row: &Value| {
            (
                row["name"].as_str().unwrap().into(),
                keys.iter().map(|&key| row[key].clone()).collect(),
            )
        };
        Value::Object(list(&view["rows"]).iter().map(row).collect::<serde_json::Map<_, _>>())
    }
}

/// Each flow's packets come in a run of a multiple of ten, so that one in ten is exactly a tenth.
fn traffic() -> Vec<Packet> {
    let mut flows = vec![
        (Packet { traffic_class: CE, ..Packet::udp("10.1.0.3:49152", "10.1.0.2:4791") }, 30),
        // softflowd does not export the ECN bits of IPv6.
        (Packet { traffic_class: 0, ..Packet::udp("[fd00::1]:49153", "[fd00::2]:4791") }, 200),
        (Packet::tcp("10.1.0.1:700", "10.1.0.9:2049", SYN), 10),
        (Packet::tcp("10.1.0.9:2049", "10.1.0.1:700", RST), 20),
        (Packet::tcp("[fd00::1]:40000", "[fd00::9]:4420", 0x10), 50),
    ];
    // Enough for several datagrams.
    flows.extend(
        (0..70).map(|n| (Packet::udp(&format!("10.1.0.1:{}", 50_000 + n), "10.1.0.2:4791"), 10)),
    );
    let runs = (0..)
        .zip(flows)
        .map(|(n, (packet, count))| vec![Packet { ip_bytes: 200 + 4 * n, ..packet }; count]);
    runs.flatten().collect()
}

#[test]
fn what_softflowd_exports_is_what_was_sent() {
    let packets = traffic();
    let mut sent = BTreeMap::<_, [u64; 2]>::new();
    for Packet { source, destination, tcp_flags, ip_bytes, .. } in &packets {
        let protocol = if tcp_flags.is_some() { "tcp" } else { "udp" };
        let [bytes, count] =
            sent.entry(format!("{protocol} {source} > {destination}")).or_default();
        (*bytes, *count) = (*bytes + u64::from(*ip_bytes), *count + 1);
    }
    for (options, export, rate) in [
        ("-v 9", "netflow_v9", 1),
        ("-v 9 -s 10", "netflow_v9", 10),
        ("-v 10", "ipfix", 1),
        ("-v 10 -s 10 -A milli", "ipfix", 10),
        ("-v 10 -b -A nano", "ipfix", 1),
    ] {
        let collector = Collector::start("");
        collector.softflowd(options, &packets);
        collector.wait_for_count("records", sent.len());
        assert_eq!(collector.top("", &["bytes", "packets"]), json!(sent), "{options}");
        let services = collector
            .top("--by service", &["syn_packets", "rst_packets", "marked_ratio", "drop_ratio"]);
        let expected = json!({
            "nfs": [rate, rate, null, null],
            "nvme-of": [0, 0, null, null],
            "roce": [null, null, 30.0 / 730.0, null],
        });
        assert_eq!(services, expected, "{options}");

        let lookup = &collector.cluster.json("top fd00::2 [fd00::1]:49153")["rows"][0];
        let at = |key: &str| lookup[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        let lasted = at("ended_at").duration_since(at("started_at")).as_millis();
        let age = jiff::Timestamp::now().duration_since(at("ended_at")).as_secs();
        assert!((185..=205).contains(&lasted) && (15..60).contains(&age), "{options}: {lookup}");
        let exporter = &collector.cluster.json("top --exporters")["exporters"][0];
        let told = ["export", "sampling", "lost_datagrams"].map(|key| exporter[key].clone());
        assert_eq!(told, [json!(export), json!(f64::from(rate)), json!(0)], "{options}");
    }
}

/// Tells the server of a leaf and a host, as a switch's poller and an agent would.
fn describe_the_fabric(cluster: &Cluster) {
    let port = json!({"name": "swp7\u{1b}[2J", "if_index": 2});
    let nic = json!({"name": "mlx5_0", "technology": "roce_v2", "addresses": ["10.1.0.2/24"]});
    let reports = [
        json!({"device": {"switch": "leaf1"}, "addresses": ["10.0.0.1"], "ports": [port]}),
        json!({"device": {"host": "gpu2"}, "ports": [{"name": "ens1", "nic": nic}]}),
    ];
    let (route, token) = ("POST /api/v1/telemetry", cluster.token("token"));
    // Before each look, since names are learnt only from devices that have just reported.
    let look = || {
        for report in reports.iter().map(Value::to_string) {
            let answer = http::request(&cluster.address, route, Some(&token), report.as_bytes());
            assert_eq!(answer.as_ref().unwrap().0, 200, "{answer:?}");
        }
        cluster.run("top gpu2 --device leaf1")
    };
    wait_for("names", look, |outcome| outcome.code == Some(0));
}

fn roce() -> Sample {
    let extras = vec![(1036, 3), (1039, 7400), (1040, 250_000)];
    Sample { extras, ..Sample::of(Packet::udp("10.1.0.1:49152", "10.1.0.2:4791")) }
}

#[test]
fn sflow_from_two_switches_is_one_named_conversation() {
    let collector =
        Collector::start("[ethernet]\ninterval = '1s'\n[flows]\nservices.store = ['tcp/9000']");
    let cluster = &collector.cluster;
    describe_the_fabric(cluster);
    let later =
        Sample { packet: Packet { traffic_class: CE, hop_limit: 63, ..roce().packet }, ..roce() };
    let own = Sample::of(Packet::tcp("10.1.0.1:40000", "10.1.0.5:9000", SYN));
    collector.send(&sflow("10.0.0.2", 1, &vec![roce().compact(); 20]));
    collector.send(&sflow("10.0.0.2", 4, &[own.compact()]));
    collector.send(&sflow("10.0.0.1", 1, &vec![later.expanded(); 20]));
    collector.send(&sflow("10.0.0.1", 2, &[later.compact()])[..90]);
    collector.wait_for_count("datagrams", 4);

    let keys = ["bytes", "marked_ratio", "latency_us"];
    assert_eq!(
        collector.top("--by service", &keys),
        json!({"roce": [20_360_000, 1.0, 7.4], "store": [1_018_000, null, null]})
    );
    assert_eq!(
        collector.top("--by endpoint --service roce", &["received_bytes"]),
        json!({"10.1.0.1": [0], "gpu2 10.1.0.2": [20_360_000]})
    );
    assert_eq!(
        collector.top("--by device", &["packets"]),
        json!({"leaf1": [20_000], "10.0.0.2": [21_000]})
    );
    let lookup = cluster.run("top 10.1.0.1 gpu2:4791").stdout;
    assert_mentions(
        &lookup,
        &[
            "1 conversation in",
            "2 datagrams lost, 1 datagram malformed",
            "0x1a2b",
            r"swp7\u{1b}[2J",
            "250 kB",
        ],
    );
    assert!(
        !lookup.contains('\x1b') && lookup.find("10.0.0.2  ") < lookup.find("leaf1  "),
        "{lookup}"
    );

    let page = cluster.page();
    assert_eq!(page.sum("railsight_flow_records_total", &[("exporter", "10.0.0.2")]), 21.0);
    assert_eq!(
        page.sum("railsight_traffic_score", &[("name", "roce"), ("part", "congestion")]),
        20.0
    );
    assert!(page.select("railsight_traffic_score", &[("part", "drops")]).is_empty());
    assert_eq!(page.promtool_remarks(), [""; 0]);
}

#[test]
fn a_lookup_tells_of_bursts_and_of_what_was_dropped_on_purpose() {
    let collector = Collector::start("[flows]\nelements.burst_bytes = '1001'");
    let fields =
        [exports::flow_fields(&roce().packet, 10), vec![exports::number(1001, 4, 123_000)]]
            .concat();
    let sets = [
        exports::set(2, &exports::template(256, &fields)),
        exports::set(256, &exports::values(&fields)),
    ];
    collector.send(&exports::ipfix(0, 0, 0, &sets));
    collector.send(&sflow("10.0.0.1", 1, &[roce().discarded(258, 0)]));
    collector.wait_for_count("datagrams", 2);
    let lookup = collector.cluster.run("top 10.1.0.1 10.1.0.2").stdout;
    assert_mentions(&lookup, &["largest burst 123 kB", "1 packet dropped on purpose"]);
}

#[test]
fn drops_at_a_port_open_one_finding_which_resolves() {
    let collector = Collector::start("[flows]\nwindow = '1s'");
    let cluster = &collector.cluster;
    let mut sequence = 0;
    let drop_some = || {
        sequence += 1;
        let samples = [vec![roce().compact(); 20], vec![roce().discarded(259, sequence * 500)]];
        collector.send(&sflow("10.0.0.1", sequence, &samples.concat()));
        let top = cluster.run("top --json");
        (top.code, serde_json::from_str::<Value>(&top.stdout).unwrap()["findings"].clone())
    };
    let (code, findings) = wait_for("a finding", drop_some, |(_, all)| !list(all).is_empty());
    let [finding] = list(&findings) else { panic!("{findings}") };
    assert_eq!((code, &finding["kind"]), (Some(1), &json!("traffic_anomaly")));
    assert_eq!(
        finding["subject"],
        json!({"type": "traffic", "scope": "interface", "name": "10.0.0.1 ifIndex 2"})
    );
    cluster.wait_for_findings(&[]);
}

#[test]
fn without_flows_top_says_how_to_get_them() {
    let closed = Cluster::start("").run("top");
    assert_eq!(closed.code, Some(0));
    assert_mentions(&closed.stdout, &["not listening for flows", "--flow-listen"]);

    let collector = Collector::start("[flows]\nallow = ['192.0.2.0/24', 'fd00::1']");
    assert_mentions(
        &collector.cluster.run("top").stdout,
        &["Nothing has come", &collector.address],
    );
    collector.send(&sflow("192.0.2.1", 1, &[roce().compact()]));
    collector.wait_for_count("refused_datagrams", 1);
    assert_mentions(&collector.cluster.run("top").stdout, &["no flows", "flows.allow"]);
}

#[test]
fn mistakes_are_named() {
    let collector = Collector::start("");
    let home = &collector.cluster.home;
    for (line, cause) in [
        ("listen = ['6343']", "flows.listen: `6343` is not an address"),
        ("allow = ['10.0.0.0/33']", "flows.allow: `10.0.0.0/33` is not a network"),
        ("drop_ratio = nan", "flows.drop_ratio must be above 0"),
        ("services.store = ['9000']", "ports such as tcp/9000"),
        ("elements.queue_pair = 'x'", "ENTERPRISE:NUMBER"),
    ] {
        home.write("bad.toml", format!("[flows]\n{line}"));
        assert_mentions(&run(&mut home.railsight("check-config bad.toml")).stderr, &[cause]);
    }
    let taken =
        format!("server --data other --listen 127.0.0.1:0 --flow-listen {}", collector.address);
    for (arguments, cause) in [
        (taken.as_str(), "cannot listen for flows on"),
        ("top --service nsf", "`nsf` is not a service"),
        ("top gpu9", "`gpu9` is not an address"),
    ] {
        let outcome = collector.cluster.run(arguments);
        assert_eq!(outcome.code, Some(2));
        assert_mentions(&outcome.stderr, &[cause]);
    }
}

#[test]
fn on_a_terminal_top_draws_again_and_again_and_ends_at_ctrl_c() {
    let collector = Collector::start("");
    let mut command =
        collector.cluster.script("exec script -qec 'exec $R top --interval 100ms' /dev/null");
    let top = command.env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut top = top.unwrap();
    let (mut keys, mut screen) = (top.stdin.take().unwrap(), top.stdout.take().unwrap());

    let mut drawn = String::new();
    let mut draw = || {
        let mut bytes = [0; 1 << 16];
        let length = screen.read(&mut bytes).unwrap();
        drawn += &String::from_utf8_lossy(&bytes[..length]);
        drawn.clone()
    };
    wait_for("a first page", &mut draw, |drawn| drawn.contains("Nothing has come"));
    collector.send(&sflow("10.0.0.1", 1, &[roce().compact()]));
    wait_for("a whole page with the flow", &mut draw, |drawn| {
        drawn.contains("0x1a2b") && drawn.ends_with("\x1b[?7h")
    });
    keys.write_all(b"\x03").unwrap();
    assert_eq!(top.wait().unwrap().code(), Some(0));
}

//! `railsight doctor`, on sysfs trees and against a server.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, Home};
use crate::support::places::corpus;
use crate::support::process::{Outcome, run};
use crate::support::{assert_mentions, http, wait_for};

/// A folder `sys`, which stands for `/sys`.
struct Tree(Home);

impl Tree {
    /// Four ConnectX-7 on RoCE, `mlx5_0` with `eth0` and so on, under NVIDIA's own driver.
    fn healthy() -> Self {
        let tree = Self(Home::new());
        for n in 0..4 {
            let (rdma, net) = (format!("class/infiniband/mlx5_{n}"), format!("class/net/eth{n}"));
            let function = format!("devices/pci0000:00/0000:{n}8:00.0");
            tree.write(&rdma, &[("node_type", "1: CA"), ("fw_ver", "28.41.1000")]);
            tree.write(
                &rdma,
                &[("board_id", "MT_0000000838"), ("tc/1/traffic_class", "Global tclass=106")],
            );
            let port = format!("{rdma}/ports/1");
            tree.write(&port, &[("link_layer", "Ethernet"), ("state", "4: ACTIVE")]);
            tree.write(&port, &[("rate", "400 Gb/sec (4X NDR)")]);
            for (row, version) in ["IB/RoCE v1", "RoCE v2"].into_iter().enumerate() {
                let (gid, interface) = (format!("::ffff:10.{n}.0.1"), format!("eth{n}"));
                for (column, value) in
                    [("gids", &*gid), ("gid_attrs/types", version), ("gid_attrs/ndevs", &interface)]
                {
                    tree.write(&port, &[(&format!("{column}/{row}"), value)]);
                }
            }
            tree.write(
                &net,
                &[("type", "1"), ("flags", "0x1003"), ("carrier", "1"), ("mtu", "9000")],
            );
            tree.write(&net, &[("speed", "400000"), ("qos/trust", "dscp")]);
            tree.write(&net, &[("statistics/rx_crc_errors", "7")]);
            for file in
                (0..8).flat_map(|p| ["np", "rp"].map(|end| format!("ecn/roce_{end}/enable/{p}")))
            {
                tree.write(&net, &[(&file, "1")]);
            }
            for which in ["current", "max"] {
                let [width, speed] = ["width", "speed"].map(|what| format!("{which}_link_{what}"));
                tree.write(&function, &[(&width, "16"), (&speed, "32.0 GT/s PCIe")]);
            }
            for class in [&rdma, &net] {
                symlink(format!("../../../{function}"), tree.path(&format!("{class}/device")))
                    .unwrap();
            }
            fs::create_dir(tree.path(&format!("{function}/net/eth{n}"))).unwrap();
        }
        tree
    }

    /// From lines of `path<TAB>content`, where `!errno` is a failed read.
    fn recorded(file: &str) -> Option<Self> {
        let corpus = corpus()?;
        let (tree, recording) = (Self(Home::new()), fs::read_to_string(corpus.join(file)).unwrap());
        let files = recording.lines().filter_map(|line| line.split_once('\t'));
        for (path, content) in files.filter(|(_, content)| !content.starts_with("!errno")) {
            tree.write(
                "class/infiniband",
                &[(path.trim_start_matches("/sys/class/infiniband/"), content)],
            );
        }
        Some(tree)
    }

    /// Makes the folder that it lies in.
    fn path(&self, path: &str) -> std::path::PathBuf {
        let path = self.0.path().join("sys").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, folder: &str, files: &[(&str, &str)]) {
        for (name, content) in files {
            fs::write(self.path(&format!("{folder}/{name}")), format!("{content}\n")).unwrap();
        }
    }

    fn doctor(&self, arguments: &str) -> Outcome {
        run(&mut self.0.railsight(&format!("doctor --sysfs sys {arguments}")))
    }

    /// Each finding as `severity kind NIC`. The exit status must go with them.
    #[track_caller]
    fn finds(&self, arguments: &str, expected: &[&str]) -> Value {
        let outcome = self.doctor(&format!("--json {arguments}"));
        let report = outcome.json();
        assert_eq!(lines(&report), expected, "{:#}", report["findings"]);
        let is_fine = expected.iter().all(|line| line.starts_with("info"));
        assert_eq!(outcome.code, Some(if is_fine { 0 } else { 1 }));
        report
    }
}

fn lines(report: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let subject = &finding["subject"];
        let words = [
            &finding["severity"],
            &finding["kind"],
            subject.get("nic").unwrap_or(&subject["type"]),
        ];
        words.map(|word| word.as_str().unwrap()).join(" ")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn a_healthy_host_passes_what_sysfs_can_tell_and_says_what_it_cannot() {
    let tree = Tree::healthy();
    let report = tree.finds("", &[]);
    for name in ["link", "trust", "ecn", "mtu", "gid", "roce_v1", "pcie", "firmware", "rate"] {
        assert_eq!(check(&report, name)["passed"], 4, "{name}");
    }
    assert_eq!(check(&report, "pfc")["unknown"], 4);
    assert_eq!(
        check(&report, "crc")["why_unknown"],
        json!({"its counters have been read only once": 4})
    );
    assert_eq!(check(&tree.finds("--interval 100ms", &[]), "crc")["passed"], 4);
    assert_eq!(report["ports"][2]["settings"]["mtu_bytes"], 9000);
    assert_mentions(
        &tree.doctor("").stdout,
        &[
            "has 4 RDMA ports",
            "x16 32 GT/s",
            "4 unknown (its switch is not watched)",
            "No findings.",
        ],
    );
}

#[test]
fn each_planted_fault_gives_its_finding_and_its_command() {
    let (rdma, net) = ("class/infiniband/mlx5_2", "class/net/eth2");
    for (folder, file, content, finding, command) in [
        (
            rdma,
            "device/current_link_width",
            "8",
            "warning pcie_degraded",
            "lspci -vv -s 0000:28:00.0",
        ),
        (rdma, "device/current_link_speed", "8.0 GT/s PCIe", "warning pcie_degraded", "lspci"),
        (rdma, "fw_ver", "28.39.1002", "warning firmware_mismatch", "mstflint -d 0000:28:00.0"),
        (rdma, "ports/1/state", "1: DOWN", "critical nic_down", "ip link set dev eth2 up"),
        (rdma, "ports/1/gid_attrs/types/1", "IB/RoCE v1", "warning gid_mismatch", "ibv_devinfo"),
        (rdma, "tc/1/traffic_class", "Global tclass=0", "warning trust_mismatch", "NCCL_IB_TC=106"),
        (rdma, "ports/1/rate", "100 Gb/sec (1X NDR)", "warning link_degraded", "ethtool eth2"),
        (net, "mtu", "1500", "warning mtu_mismatch", "ip link set dev eth2 mtu 9000"),
        (net, "speed", "100000", "warning link_degraded", "mlxlink -d mlx5_2"),
        (net, "qos/trust", "pcp", "warning trust_mismatch", "mlnx_qos -i eth2 --trust dscp"),
        (net, "ecn/roce_rp/enable/3", "0", "warning ecn_off", "eth2/ecn/roce_[nr]p/enable/3"),
    ] {
        let tree = Tree::healthy();
        tree.write(folder, &[(file, content)]);
        tree.finds("", &[&format!("{finding} mlx5_2")]);
        assert_mentions(&tree.doctor("").stdout, &["FAILED", command, "1 finding to act on."]);
        tree.finds("--nics 'interface=!eth2'", &[]);
    }
}

#[test]
fn faults_are_found_where_the_usual_file_is_missing_or_says_nothing() {
    let tree = Tree::healthy();
    tree.write("class/infiniband/mlx5_2/device", &[("current_link_width", "8")]);
    tree.write("class/infiniband/mlx5_2/device", &[("max_link_speed", "Unknown")]);
    tree.finds("", &["warning pcie_degraded mlx5_2"]);

    let tree = Tree::healthy();
    fs::remove_file(tree.path("class/net/eth1/carrier")).unwrap();
    tree.write("class/net/eth1", &[("operstate", "down")]);
    tree.finds("", &["critical nic_down mlx5_1"]);

    let bare = Tree(Home::new());
    for (n, firmware, mtu) in [(0, "28.41", "9000"), (1, "28.39", "9000"), (2, "28.41", "1500")] {
        let (device, file) =
            (format!("class/infiniband/mlx5_{n}"), format!("device/net/eth{n}/mtu"));
        bare.write(&device, &[("hca_type", "MT4129"), ("fw_ver", firmware), (&file, mtu)]);
        bare.write(&device, &[("ports/1/link_layer", "Ethernet"), ("ports/1/state", "4: ACTIVE")]);
    }
    bare.finds("", &["warning mtu_mismatch mlx5_2", "warning firmware_mismatch mlx5_1"]);
}

#[test]
fn a_pipe_or_a_file_without_end_costs_only_itself() {
    let tree = Tree::healthy();
    let [pipe, endless] = [1, 2].map(|n| tree.path(&format!("class/infiniband/mlx5_{n}/fw_ver")));
    [&pipe, &endless].into_iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(run(&mut tree.0.script("mkfifo sys/class/infiniband/mlx5_1/fw_ver")).code, Some(0));
    symlink("/dev/zero", endless).unwrap();
    assert_eq!(check(&tree.finds("", &[]), "firmware")["unknown"], 2);
}

#[test]
fn the_command_for_ecn_mends_the_tree() {
    let tree = Tree::healthy();
    for interface in ["class/net/eth1", "class/net/eth3"] {
        tree.write(interface, &[("ecn/roce_np/enable/3", "0"), ("ecn/roce_rp/enable/3", "0")]);
    }
    let report = tree.finds("", &["warning ecn_off host"]);
    let command = report["findings"][0]["action"].as_str().unwrap().split('`').nth(1).unwrap();
    assert_eq!(run(&mut tree.0.script(&command.replace(" /sys/", " sys/"))).code, Some(0));
    tree.finds("", &[]);
}

#[test]
fn a_port_that_nobody_uses_does_not_condemn_its_host() {
    let tree = Tree::healthy();
    let onboard = [
        ("board_id", "DEL0000000007"),
        ("ports/1/link_layer", "Ethernet"),
        ("ports/1/state", "1: DOWN"),
    ];
    tree.write("class/infiniband/mlx5_9", &onboard);
    tree.finds("", &["info nic_down mlx5_9"]);
    tree.finds("--nics interface=mlx5_9", &["critical nic_down mlx5_9"]);
}

#[test]
fn recorded_hosts_are_judged_by_what_they_speak() {
    let Some(h100) = Tree::recorded("host/sysfs-h100-9hca.tsv") else { return };
    let report = h100.finds("", &[]);
    assert_eq!(report["ports"].as_array().unwrap().len(), 9);
    assert_eq!(check(&report, "pfc")["not_concerned"], 8);
    h100.write(
        "class/infiniband",
        &[
            ("mlx5_1/ports/1/state", "1: DOWN"),
            ("mlx5_4/ports/1/state", "2: INIT"),
            ("mlx5_5/fw_ver", "28.39.1002"),
            ("mlx5_6/ports/1/rate", "100 Gb/sec (1X NDR)"),
        ],
    );
    h100.finds(
        "",
        &[
            "critical nic_down mlx5_1",
            "critical nic_down mlx5_4",
            "warning firmware_mismatch mlx5_5",
            "warning link_degraded mlx5_6",
        ],
    );

    let mixed = Tree::recorded("host/sysfs-hfi1-mlx4-mlx5.tsv").unwrap();
    mixed.finds("", &["warning link_degraded mlx5_0"]);
    for soft in ["lab/sysfs/rxe-node1.tsv", "lab/sysfs/siw-node1.tsv"] {
        let report = Tree::recorded(soft).unwrap().finds("", &[]);
        assert_eq!(check(&report, "link")["passed"], 2);
        assert_eq!(check(&report, "pfc")["not_concerned"], 2);
    }
}

#[test]
fn no_rdma_is_said_plainly_and_a_wrong_request_is_refused() {
    let bare = Tree(Home::new());
    let refuses = |outcome: Outcome, cause| {
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        assert_mentions(&outcome.stderr, &[cause]);
    };
    refuses(bare.doctor(""), "cannot read sys");
    bare.write("mlx5_0", &[("fw_ver", "1")]);
    refuses(bare.doctor(""), "sys is no sysfs tree");
    bare.write("class/net/eth0", &[("type", "1")]);
    bare.finds("", &["info agent_setup host"]);
    assert_mentions(&bare.doctor("").stdout, &["No RDMA devices found."]);

    let tree = Tree::healthy();
    refuses(tree.doctor("--nics interface=ib0"), "this host has eth0, eth1");
    refuses(tree.doctor("--interval 0s"), "from 100ms to 1h");
    refuses(tree.doctor("--fleet"), "cannot be used with");

    let live = run(&mut bare.0.railsight("doctor --interval 100ms --json"));
    assert!(matches!(live.code, Some(0 | 1)), "{live:?}");
    assert!(serde_json::from_str::<Value>(&live.stdout).unwrap()["ports"].is_array());
}

#[test]
fn the_fleets_audit_names_the_host_that_differs() {
    let cluster = Cluster::start("");
    assert_mentions(&cluster.run("doctor --fleet").stdout, &["nothing was checked"]);
    let token = cluster.token("token");
    for (node, pfc) in [("gpu1", vec![3]), ("gpu2", vec![]), ("gpu3", vec![3])] {
        let nic = json!({"name": "mlx5_0", "technology": "roce_v2", "addresses": ["10.0.0.1/24"]});
        let port = json!({"name": "eth0", "nic": nic, "settings": {"pfc": pfc, "mtu_bytes": 9000}});
        let report = json!({"device": {"host": node}, "ports": [port]}).to_string();
        let sent = http::request(
            &cluster.address,
            "POST /api/v1/telemetry",
            Some(&token),
            report.as_bytes(),
        );
        assert!(matches!(sent, Ok((200..300, _))), "{sent:?}");
    }
    let report = wait_for("the audit", || cluster.json("doctor --fleet"), |it| it["hosts"] == 3);
    assert_eq!(lines(&report), ["warning pfc_off mlx5_0"]);
    assert_eq!(check(&report, "mtu")["passed"], 3);
    let outcome = cluster.run("doctor --fleet");
    assert_eq!(outcome.code, Some(1));
    assert_mentions(
        &outcome.stdout,
        &["3 hosts", "PFC is off on gpu2 eth0", "mlnx_qos -i eth0 --pfc"],
    );
}

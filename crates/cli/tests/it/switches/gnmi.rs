//! gNMI, against grpcio and pygnmi's stubs.

use std::fs;
use std::sync::mpsc;
use std::time::Duration;

use railsight_ethernet::DeviceReport;
use railsight_switches::{Switch, SwitchError, Vendors};
use serde_json::{Value, json};

use super::gnmi_switch::GnmiSwitch;
use super::{fails_with, json_of};
use crate::support::assert_mentions;
use crate::support::cluster::Home;
use crate::support::process::run;

const STATE: &str = "/interfaces/interface[name=*]/state";

fn one_port() -> Value {
    let counters = json!({ "counters/in-octets": { "per_s": 1000 }, "oper-status": "UP" });
    json!({ STATE: [{ "prefix": "/interfaces/interface[name=swp1]/state", "update": counters }] })
}

fn shown(vendor: &str, script: &Value) -> Value {
    let (switch, home) = (GnmiSwitch::start("tls", script), Home::new());
    home.write("c.toml", format!("[server]\n[[switches]]\n{}", switch.entry("leaf1", vendor)));
    json_of(0, &mut home.railsight("switch show leaf1 --config c.toml --json"))
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() < 0.25, "{found} is not {expected}");
}

#[test]
fn sonic_s_tables_are_joined_into_ports_though_it_refuses_two_paths() {
    let script = serde_json::from_str(include_str!("../../../../switches/fixtures/sonic.json"));
    let shown = shown("sonic", &script.unwrap());
    let [first, second] = shown["ports"].as_array().unwrap().as_slice() else { panic!("{shown}") };
    assert_eq!((&first["name"], &first["aliases"]), (&json!("Ethernet0"), &json!(["etp1"])));
    assert_eq!(first["neighbour"], json!({ "device": "gpu1", "port": "ens1" }));
    assert_eq!(first["if_index"], 1);
    assert_eq!(second["addresses"], json!(["10.2.1.1", "fd00:2::1"]));
    assert_eq!(shown["addresses"], json!(["127.0.0.1", "10.2.1.1", "10.255.0.1", "fd00:2::1"]));
    assert_near(&first["transmit_ratio"], 0.9);
    assert_near(&first["rates_per_s"]["ecn_marked/3"], 90_000.0);
    assert_near(&second["rates_per_s"]["pause_sent/3"], 2000.0);
    assert_eq!(first["readings"]["queue_peak_bytes/3"], 1_800_000);
    let of = |port: &Value, keys: &[&str]| -> Value {
        keys.iter().map(|key| port.pointer(&format!("/settings/{key}")).cloned()).collect()
    };
    let keys = ["trust", "pfc", "ecn", "watchdog", "dscp_to_priority", "cable_metres"];
    assert_eq!(of(first, &keys), json!(["dscp", [3, 4], [3], true, { "26": 3, "48": 6 }, 5]));
    assert_eq!(of(second, &keys), json!(["pcp", [], null, false, {}, null]));
    let keys = ["queues/3/ecn_max_bytes", "queues/4/headroom_bytes", "ets/scheduling/3"];
    assert_eq!(of(first, &keys), json!([2_097_152, 140_288, { "share": 75 }]));
}

#[test]
fn nx_os_s_lists_come_in_json_and_its_policies_reach_their_ports() {
    let under_system = |value: Value| json!([{ "update": { "/System": value } }]);
    let port = |id, mode| json!({ "id": id, "dbgIfHCIn-items": { "octets": 1 }, "priorflowctrl-items": { "mode": mode } });
    let policy = |class| json!({ "name-items": { "PMapInst-list": [{ "name": "P", "cmap-items": { "MatchCMap-list": [class] } }] } });
    let system = json!({ "sys-items": { "pmap-items": { "name": "P" } } });
    let stats = json!({ "cmapName": "c-out-8q-q-default", "pfcRxPpp": "9" });
    let wred = json!({ "minThreshold": 150, "minThresholdUnit": "kbytes", "ecn": true });
    let routed =
        json!({ "id": "eth1/2", "addr-items": { "Addr-list": [{ "addr": "10.2.1.1/31" }] } });
    let shown = shown(
        "nxos",
        &json!({
            "/System/ipv4-items/inst-items/dom-items/Dom-list/if-items/If-list/addr-items": under_system(json!({
                "ipv4-items": { "inst-items": { "dom-items": { "Dom-list": [{ "if-items": { "If-list": [routed] } }] } } } })),
            "/System/intf-items/phys-items/PhysIf-list": under_system(json!({ "intf-items": {
                "phys-items": { "PhysIf-list": [port("eth1/1", "on"), port("eth1/2", "off")] } } })),
            "/System/ipqos-items/nw-items": under_system(json!({ "ipqos-items": {
                "nw-items": {
                    "policy-items": { "in-items": system },
                    "p-items": policy(json!({ "name": "c-8q-nq3", "pause-items": { "pfcCos3": true, "pfcCos4": false } })),
                },
                "queuing-items": {
                    "policy-items": { "out-items": { "sys-items": system["sys-items"], "intf-items": {
                        "If-list": [{ "name": "eth1/1", "queCmap-items": { "QueuingStats-list": [stats] } }] } } },
                    "p-items": policy(json!({ "name": "c-out-8q-q3", "randDet-items": wred })),
                },
            } })),
        }),
    );
    let (first, second) = (&shown["ports"][0], &shown["ports"][1]);
    assert_eq!(first["readings"], json!({ "rx_bytes": 1, "pause_received/0": 9 }));
    assert_eq!([&first["settings"]["pfc"], &second["settings"]["pfc"]], [&json!([3]), &json!([])]);
    assert_eq!(second["settings"]["queues"]["3"]["ecn_min_bytes"], 153_600);
    assert_eq!([&first["addresses"], &second["addresses"]], [&Value::Null, &json!(["10.2.1.1"])]);
}

#[test]
fn cumulus_s_scalars_and_openconfig_s_classifiers_are_read() {
    let mut script = one_port();
    script["/qos/interfaces/interface[interface-id=*]/switch-priority[priority=*]/state"] = json!([{
        "prefix": "/qos/interfaces/interface[interface-id=swp1]",
        "update": {
            "switch-priority[priority=3]/state/counters/out-pause-pkts": 12,
            "input/classifiers/classifier[type=IPV4]/state/name": "in",
        },
    }, {
        "prefix": "/interfaces/interface[name=swp1]/subinterfaces/subinterface[index=0]",
        "update": { "openconfig-if-ip:ipv4/addresses/address[ip=10.2.1.1]/state/ip": "10.2.1.1" },
    }, {
        "prefix": "/openconfig-qos:qos",
        "update": {
            "classifiers/classifier[name=in]/terms/term[id=1]/conditions/ipv4/state/dscp-set": [24, 26],
            "classifiers/classifier[name=in]/terms/term[id=1]/actions/state/target-group": "roce",
            "forwarding-groups/forwarding-group[name=roce]/state/output-queue": "UC3",
        },
    }]);
    let port = &shown("cumulus", &script)["ports"][0];
    assert_eq!((&port["is_up"], &port["readings"]["pause_sent/3"]), (&json!(true), &json!(12)));
    assert_eq!(port["settings"]["dscp_to_priority"], json!({ "24": 3, "26": 3 }));
    assert_eq!(port["addresses"], json!(["10.2.1.1"]));
}

#[test]
fn a_switch_is_trusted_only_as_asked_and_each_refusal_names_its_remedy() {
    let modes = ["tls", "mutual", "plain"];
    let [tls, mutual, plain] = modes.map(|mode| GnmiSwitch::start(mode, &one_port()));
    let home = Home::new();
    let show = |switch: &GnmiSwitch, flags: &str| {
        let secret = if flags.contains("--password") { "" } else { "--password-file password" };
        let mut command = home.railsight(&format!(
            "switch show {} --protocol gnmi --interval 200ms --username admin {secret} {flags}",
            switch.address
        ));
        command.current_dir(switch.folder());
        command
    };
    let identity = "--tls unverified --tls-cert client.pem --tls-key client.key";
    for (switch, flags) in
        [(&tls, "--ca-file server.pem"), (&mutual, identity), (&plain, "--tls off")]
    {
        let outcome = run(&mut show(switch, flags));
        assert_mentions(&format!("{outcome:?}"), &["Some(0)", "rx_bytes", "refuses `/lldp/state`"]);
    }
    fails_with(&["set ca_file"], &mut show(&tls, ""));
    fails_with(&["set server_name"], &mut show(&tls, "--ca-file ca.pem"));
    fails_with(&["refuses the login"], &mut show(&tls, "--tls unverified --password-env WRONG"));
    fails_with(&["refuses every path"], &mut show(&tls, "--tls unverified --vendor sonic"));
    fails_with(&["client certificate"], &mut show(&mutual, "--tls unverified"));
    fails_with(&["TLS"], &mut show(&tls, "--tls off"));
    fails_with(&["TLS"], &mut show(&plain, "--tls unverified"));
    fails_with(&["is not set"], &mut show(&tls, "--password-env hunter2"));
}

#[test]
fn a_watch_outlives_a_wrong_password_and_tells_of_silence_and_of_death() {
    let mut server = GnmiSwitch::start("tls", &one_port());
    let password = server.folder().join("password");
    fs::write(&password, "hunter2").unwrap();
    let settings = toml::from_str(&server.entry("leaf1", "openconfig")).unwrap();
    let switch = Switch::new(settings, &Vendors::load(None).unwrap()).unwrap();
    assert!(!format!("{switch:?}").contains("hunter2"));
    let (runtime, (sender, told)) = (tokio::runtime::Runtime::new().unwrap(), mpsc::channel());
    runtime.spawn(switch.watch(Duration::ZERO, move |it| drop(sender.send(it))));
    let until = |phrase: &str| {
        let words = |it: Result<DeviceReport, SwitchError>| format!("{it:?}");
        let heard: Vec<_> =
            told.iter().map(words).take(60).take_while(|it| !it.contains(phrase)).collect();
        assert!(heard.len() < 60, "no `{phrase}` in {heard:#?}");
    };
    until("refuses the login");
    fs::copy(server.folder().join("accepted"), password).unwrap();
    until("swp1");
    server.play(&json!({ STATE: [] }));
    until("has sent no counter for");
    server.play(&one_port());
    until("swp1");
    server.server.kill();
    until("cannot talk to");
}

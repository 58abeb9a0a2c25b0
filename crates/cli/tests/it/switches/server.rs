//! The server asks the switches of its configuration.

use serde_json::{Value, json};

use super::gnmi_switch::{GnmiSwitch, PASSWORD};
use crate::errors::assert_could_not_run;
use crate::support::cluster::{Cluster, Home, list};
use crate::support::process::run;
use crate::support::{assert_mentions, wait_for};

/// SONiC's port to `gpu1` is paused and sends nothing, and the switch passes the pauses on.
fn stormed() -> Value {
    let script = include_str!("../../../../switches/fixtures/sonic.json");
    let mut script: Value = serde_json::from_str(script).unwrap();
    let ports = &mut script["COUNTERS_DB:/COUNTERS/Ethernet*"][0]["update"]["/COUNTERS/Ethernet*"];
    ports["etp1"]["SAI_PORT_STAT_PFC_3_RX_PKTS"] = json!({ "per_s": 24_000 });
    ports["etp1"]["SAI_PORT_STAT_IF_OUT_OCTETS"] = json!("0");
    ports["etp2"]["SAI_PORT_STAT_IF_IN_OCTETS"] = json!("0");
    script
}

#[test]
fn a_storm_is_named_from_a_switch_alone_and_outlasts_the_switch_s_silence() {
    let (mut switch, home) = (GnmiSwitch::start("tls", &stormed()), Home::new());
    let entry = switch.entry("leaf1", "sonic");
    let ethernet = "interval = '500ms'\naddresses_file = 'addresses'";
    home.write("c.toml", format!("[ethernet]\n{ethernet}\n[[switches]]\n{entry}"));
    home.write("addresses", "10.2.1.0/31 spine1 etp7\n");
    let cluster = Cluster::start_in(home, "--config c.toml --log-level trace");
    let finding = |kind: &str| {
        let open = || list(&cluster.get("findings")["findings"]).to_vec();
        let open = wait_for(kind, open, |open| open.iter().any(|it| it["kind"] == kind));
        open.into_iter().find(|it| it["kind"] == kind).unwrap()
    };
    let storm = finding("host_storm");
    let facing_it = json!({
        "type": "switch_port", "switch": "leaf1", "port": "Ethernet0", "peer": "gpu1", "peer_port": "ens1",
    });
    assert_eq!(storm["subject"], facing_it);
    let page = cluster.page();
    let labels = [("port", "Ethernet0"), ("priority", "3")];
    assert!(page.sum("railsight_switch_priority_pause_received_total", &labels) > 0.0);

    // Of its neighbours, only the one in the file is known to be a switch.
    let links =
        wait_for("a cable", || cluster.get("coverage")["links"].clone(), |it| it[0].is_object());
    let ends = list(&links).iter().flat_map(|link| list(&link["ends"]));
    let ends: Value = ends.map(|end| json!([end["switch"], end["port"]])).collect();
    assert_eq!(ends, json!([["leaf1", "Ethernet8"], ["spine1", "etp7"]]));

    switch.server.kill();
    assert_eq!(finding("switch_silent")["subject"]["switch"], "leaf1");
    wait_for("its ports to go", || cluster.get("congestion?all=true"), |view| view["total"] == 0);
    assert_mentions(&cluster.run("congestion").stdout, &["leaf1 is silent", &switch.address]);
    assert_eq!(finding("host_storm")["id"], storm["id"]);
    assert!(!cluster.server.log().contains(PASSWORD));
}

#[test]
fn a_mistake_in_an_entry_stops_the_server_at_once() {
    let home = Home::new();
    home.write("community", "letmein");
    let entry = |name, file| {
        format!(
            "[[switches]]\nname = '{name}'\naddress = '127.0.0.1:1'\nprotocol = 'snmp'\ncommunity_file = '{file}'\n"
        )
    };
    for (config, phrase) in [
        (entry("leaf1", "absent"), "absent"),
        (entry("leaf1", "community") + &entry("LEAF1", "community"), "two switches are named"),
        ("[ethernet]\naddresses_file = 'community'".into(), "line 1: `letmein` is no address"),
    ] {
        home.write("c.toml", config);
        let outcome = run(&mut home.railsight("server --listen 127.0.0.1:0 --config c.toml"));
        assert_could_not_run(&outcome, &[phrase]);
    }
}

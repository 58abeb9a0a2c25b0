//! NX-API, against a small HTTP server that has a real switch's answer.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{fails_with, json_of};
use crate::support::cluster::Home;
use crate::support::places::corpus;

/// Serves `outputs`, by command, to `admin` with the password `secret`.
fn serve(outputs: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(|it| answer(&it.unwrap(), &outputs)));
    address
}

fn answer(mut stream: &TcpStream, outputs: &Value) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap();
    assert_eq!(
        (&*head[0], header("content-type: ")),
        ("POST /ins HTTP/1.1", "application/json-rpc")
    );
    let body = reader.take(header("content-length: ").parse().unwrap());
    let call: Value = serde_json::from_reader(body).unwrap();
    let (status, body) = match outputs.get(call[0]["params"]["cmd"].as_str().unwrap()) {
        _ if header("authorization: ") != "Basic YWRtaW46c2VjcmV0" => (401, Value::Null),
        Some(Value::Null) => return write!(stream, "HTTP/1.1 504 -\r\n\r\nToo slow").unwrap(),
        Some(body) => (200, json!({ "jsonrpc": "2.0", "result": { "body": body }, "id": 1 })),
        None => (
            500,
            json!({ "error": { "message": "Invalid params", "data": { "msg": "% Invalid" } } }),
        ),
    };
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}").unwrap();
}

fn show(home: &Home, address: &str, variable: &str) -> std::process::Command {
    let mut command = home.railsight(&format!(
        "switch show {address} --protocol nxapi --tls off --interval 200ms --json \
         --username admin --password-env {variable}"
    ));
    command.env("RIGHT", "secret");
    command
}

#[test]
fn commands_are_joined_by_port_and_a_refused_one_costs_only_itself() {
    let entries = [("Tx", "Pkts"), ("ECN", "Pkts"), ("WRED/AFD & Tail Drop", "Byts")].map(|(kind, unit)| {
        json!({ "eq-stat-type": kind, "eq-stat-units": unit, "eq-uc-stat-value": "40", "eq-mc-stat-value": 2 })
    });
    let address = serve(json!({
        "show interface": { "TABLE_interface": { "ROW_interface": [
            { "interface": "mgmt0", "state": "up" },
            { "interface": "Ethernet1/1", "state": "up", "eth_speed": "400 Gb/s", "eth_crc": "3", "eth_ip_addr": "10.2.1.1" },
            { "interface": "Ethernet1/1.7", "eth_ip_addr": "10.2.7.1" },
            { "interface": "Vlan10", "svi_ip_addr": "10.10.0.1" },
        ] } },
        "show interface snmp-ifindex": { "TABLE_interface": { "ROW_interface": [
            { "interface": "Eth1/1", "snmp-ifindex": "0x1a000000" },
        ] } },
        "show queuing pfc-queue detail": null,
        "show queuing": { "TABLE_module": { "ROW_module": { "TABLE_queuing_interface": { "ROW_queuing_interface": {
            "if_name_str": "Ethernet1/1",
            "TABLE_qosgrp_egress_stats": { "ROW_qosgrp_egress_stats": { "eq-qosgrp": "3",
                "TABLE_qosgrp_egress_stats_entry": { "ROW_qosgrp_egress_stats_entry": entries } } },
        } } } } },
        "show lldp neighbors detail": { "TABLE_nbor_detail": { "ROW_nbor_detail": [
            { "l_port_id": "Eth1/1", "chassis_id": "0200.0000.0001", "port_id": "0200.0000.0001", "sys_name": "not advertised" },
            { "l_port_id": "Eth1/1", "chassis_id": "0200.0000.0002", "port_id": "0200.0000.00AB", "sys_name": "gpu1" },
        ] } },
    }));
    let home = Home::new();
    let shown = json_of(0, &mut show(&home, &address, "RIGHT"));
    let [port] = shown["ports"].as_array().unwrap().as_slice() else { panic!("{shown}") };
    assert_eq!(
        port["readings"],
        json!({ "crc_errors": 3, "tx_packets/3": 42, "ecn_marked/3": 42 })
    );
    assert_eq!(port["neighbour"], json!({ "device": "gpu1", "port": "02:00:00:00:00:ab" }));
    assert_eq!(port["rate_gbit_per_s"], 400.0);
    assert_eq!(port["if_index"], 0x1a00_0000);
    assert_eq!(port["addresses"], json!(["10.2.1.1", "10.2.7.1"]));
    assert_eq!(shown["addresses"][3], "10.10.0.1");
    fails_with(&["refuses the login"], &mut show(&home, &address, "WRONG"));
}

#[test]
fn the_corpus_s_answer_gives_its_pauses() {
    let Some(corpus) = corpus() else { return };
    let body: Value =
        serde_json::from_slice(&fs::read(corpus.join("switch/nxos-pfc-detail.json")).unwrap())
            .unwrap();
    let address = serve(json!({ "show interface priority-flow-control detail": body }));
    let ports = &json_of(0, &mut show(&Home::new(), &address, "RIGHT"))["ports"];
    let readings = &ports[1]["readings"];
    assert_eq!([&readings["pause_received/3"], &readings["pause_sent/3"]], [12, 7]);
    assert_eq!(
        (&ports[4]["name"], &ports[4]["settings"]["pfc"]),
        (&json!("Ethernet1/54"), &json!([]))
    );
}

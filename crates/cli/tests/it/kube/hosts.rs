//! Made-up agents, which report RDMA NICs and their switches to the real server.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::http;

/// n1 to n4 are under LEAF01 to LEAF04, and n5 and n6 under the next four. They report until this is dropped.
pub(super) struct Hosts(Arc<Mutex<BTreeSet<u32>>>);

impl Hosts {
    pub(super) fn start(cluster: &Cluster) -> Self {
        let hosts = Self(Arc::default());
        let (unplugged, started) = (Arc::downgrade(&hosts.0), Instant::now());
        let (address, token) = (cluster.address.clone(), cluster.token("agent-token"));
        std::thread::spawn(move || {
            for sequence in 1.. {
                let Some(unplugged) = unplugged.upgrade() else { return };
                for host in 1..=6 {
                    let uptime_ms = started.elapsed().as_millis();
                    let is_unplugged = unplugged.lock().unwrap().contains(&host);
                    let sync = json!({
                        "protocol": 1, "node": format!("n{host}"), "boot_id": format!("{host:016x}"),
                        "uptime_ms": uptime_ms, "inventory": inventory(host, is_unplugged),
                        "reports": [{"sequence": sequence, "uptime_ms": uptime_ms}],
                    });
                    let body = sync.to_string();
                    let answer =
                        http::request(&address, "POST /api/v1/sync", Some(&token), body.as_bytes());
                    if let Ok((400, refusal)) = answer {
                        panic!("{refusal}");
                    }
                }
                std::thread::sleep(Duration::from_millis(300));
            }
        });
        hosts
    }

    /// These hosts' first NICs are down from now on.
    pub(super) fn unplug(&self, hosts: &[u32]) {
        *self.0.lock().unwrap() = hosts.iter().copied().collect();
    }
}

fn inventory(host: u32, is_unplugged: bool) -> Value {
    let nic = |rail: u32| {
        let interface = format!("ens{rail}");
        let (network, switch) = match rail {
            5 => ("storage", "STORE".into()),
            _ => ("gpu", format!("LEAF0{}", rail + if host > 4 { 4 } else { 0 })),
        };
        json!({
            "name": format!("mlx5_{rail}"), "network": network, "interface": interface,
            "state": if is_unplugged && rail == 1 { "down" } else { "up" },
            "addresses": [{"ip": format!("172.17.{rail}.{host}/24"), "interface": interface}],
            "rdma": {"device": format!("mlx5_{rail}"), "port": 1, "technology": "roce_v2"},
            "neighbours": [{
                "interface": interface, "switch": switch, "chassis_id": "02:00:00:00:00:01",
                "port": format!("Ethernet{host}"), "description": "a switch", "management_ip": "192.0.2.200",
            }],
        })
    };
    json!({"nics": Vec::from_iter((1..=5).map(nic))})
}

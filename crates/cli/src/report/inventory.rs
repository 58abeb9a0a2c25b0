use railsight_api::HostDetail;
use railsight_model::{Nic, text};
use railsight_server::Role;
use serde_json::json;

use crate::args::{Global, InventoryArgs};
use crate::connect::client;
use crate::output::{Table, Verdict, or_dash, say, show, technology};

pub(crate) async fn inventory(global: &Global, args: InventoryArgs) -> anyhow::Result<Verdict> {
    if let Some(node) = args.node {
        let host = client(global, Role::Reader)?.host(&node).await?;
        show(global.json, &host, |host| print(&host.inventory.nics, Some(host)))?;
    } else {
        let nics = railsight_agent::look_once(&args.filters.into());
        show(global.json, &json!({"inventory": {"nics": nics}}), |_| print(&nics, None))?;
    }
    Ok(Verdict::Fine)
}

fn print(nics: &[Nic], host: Option<&HostDetail>) {
    if nics.is_empty() {
        return say!("No RDMA devices found.");
    }
    let headings = [
        "NIC",
        "INTERFACE",
        "TECHNOLOGY",
        "STATE",
        ">RATE",
        ">MTU",
        "FIRMWARE",
        "ADDRESS",
        "NETWORK",
        "RAIL",
        "NEIGHBOUR",
    ];
    // Only an agent learns rails and neighbours.
    let columns = headings.len() - if host.is_some() { 0 } else { 2 };
    let mut table = Table::new(&headings[..columns]);
    for nic in nics {
        let rdma = nic.rdma.as_ref();
        let lid = rdma.and_then(|rdma| rdma.lid).map(|lid| format!("LID {}", lid.0));
        let neighbours = nic
            .neighbours
            .iter()
            .map(|n| format!("{} {}", n.switch.as_ref().unwrap_or(&n.chassis_id), n.port));
        let unused = host.is_some_and(|host| host.unused_ports.contains(&nic.name));
        let cells = [
            nic.name.to_string(),
            or_dash(nic.interface.as_ref()),
            rdma.map_or("no RDMA".into(), |port| technology(port.technology, port.software)),
            nic.state.to_string(),
            or_dash(nic.rate_gbit_per_s.map(|rate| format!("{rate} Gb/s"))),
            or_dash(nic.mtu_bytes.or(rdma.and_then(|rdma| rdma.active_mtu_bytes))),
            or_dash(rdma.and_then(|rdma| rdma.firmware.as_ref())),
            or_dash(lid.or(nic.addresses.first().map(|address| address.ip.to_string()))),
            if unused {
                "unused"
            } else {
                nic.network.map_or("left out", |network| network.as_str())
            }
            .into(),
            or_dash(host.and_then(|host| host.rails.get(&nic.name))),
            or_dash(Some(text::list(neighbours)).filter(|list| !list.is_empty())),
        ];
        table.row(&cells.each_ref().map(|cell| cell as _)[..columns]);
    }
    say!("{table}");
}

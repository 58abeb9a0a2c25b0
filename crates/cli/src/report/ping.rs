use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use anyhow::Context;
use railsight_agent::{Ping, PingResult};
use railsight_api::{Client, ClientError, DEFAULT_AGENT_PORT, ProbeAccess};
use railsight_model::{Contact, Operation, ProbeSettings, text};
use railsight_server::Role;

use super::figure_cells;
use crate::args::{Global, PingArgs};
use crate::connect::client;
use crate::output::{Table, Verdict, or_dash, say, show};
use crate::settings;

pub(crate) async fn ping(global: &Global, args: PingArgs) -> anyhow::Result<Verdict> {
    let client = client(global, Role::Agent)?;
    let access = access(&client, &args.host).await?;
    let probes = ProbeSettings {
        count: args.count,
        size: args.size.unwrap_or(access.settings.size),
        ..access.settings
    };
    probes.check()?;
    let ping = Ping {
        contact: match access.contact {
            Some(contact) => contact,
            None => ask_the_host(&client, &args.host).await?,
        },
        asked_for: args.host.parse().ok(),
        key: access.probe_key,
        probes,
        settings: railsight_agent::Settings {
            selection: args.filters.into(),
            transport: args.transport,
            traffic_class: args.traffic_class,
            ..railsight_agent::Settings::new(settings::host_name())
        },
    };
    let result = ping.run().await?;
    show(global.json, &result, print)?;
    Ok(Verdict::problem_if(result.paths.iter().any(|path| path.failure.is_some())))
}

/// From the server; with none to ask, the token itself is the key.
async fn access(client: &Client, host: &str) -> Result<ProbeAccess, ClientError> {
    match (client.probe_access(host).await, client.token()) {
        (Err(ClientError::Unreachable { .. }), Some(probe_key)) => {
            Ok(ProbeAccess { probe_key, settings: ProbeSettings::default(), contact: None })
        }
        (answer, _) => answer,
    }
}

async fn ask_the_host(client: &Client, host: &str) -> anyhow::Result<Contact> {
    let bare = host.trim_matches(['[', ']']);
    let addresses = if host.contains(':') && bare.parse::<IpAddr>().is_err() {
        host.to_socket_addrs()
    } else {
        (bare, DEFAULT_AGENT_PORT).to_socket_addrs()
    };
    let address = addresses.ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    let address = address.with_context(|| format!("`{host}` is neither a node that the server knows nor a name that resolves. Give its address"))?;
    Ok(Contact {
        addresses: vec![address.ip()],
        probe_port: client.whois(address).await?.probe_port,
    })
}

fn print(result: &PingResult) {
    if let Some(note) = &result.note {
        say!("Probing by UDP, not RDMA: {}.\n", text::printable(note));
    }
    let mut table = Table::new(&[
        "FROM",
        "TO",
        "TRANSPORT",
        "OPERATION",
        ">ANSWERED",
        ">P50",
        ">P99",
        ">MAX",
        "TIMING",
    ]);
    for path in &result.paths {
        for operation in Operation::all_over(path.route.transport) {
            let summary = path.round_trips.get(operation);
            let [p50, p99, max, _] = figure_cells(summary, 0, 0);
            let (to, answered) = (
                format!("{} {}", result.node, path.target),
                summary.map_or(0, |summary| summary.samples),
            );
            table.row(&[
                &path.source,
                &to,
                &path.route.transport.title(),
                operation,
                &answered,
                &p50,
                &p99,
                &max,
                &or_dash(path.timing),
            ]);
        }
    }
    say!("{table}\n");
    for (path, failure) in result.paths.iter().filter_map(|path| Some((path, path.failure?))) {
        let line = format!(
            "{} {}: {failure} ({})",
            result.node,
            path.target,
            or_dash(path.detail.as_ref())
        );
        say!("{}", text::printable(&line));
    }
    let (sent, lost) =
        result.paths.iter().fold((0, 0), |(sent, lost), path| (sent + path.sent, lost + path.lost));
    say!("{sent} sent, {lost} lost. Times are whole round trips.");
}

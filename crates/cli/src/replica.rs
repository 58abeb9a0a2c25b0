//! The flags and settings for several servers on PostgreSQL.

use std::net::Ipv6Addr;

use anyhow::{Context, ensure};
use clap::Args;
use railsight_api::ServerUrl;
use railsight_server::{PostgresUrl, ReplicaSettings};

use crate::config;

/// The database's URL stays text here, since clap would repeat a bad one, password and all.
#[derive(Args, Default)]
pub(crate) struct ReplicaArgs {
    /// Keep the data in PostgreSQL, which several servers can share: postgres://USER@HOST/NAME
    /// [default: RAILSIGHT_DATABASE, else SQLite in the data folder]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Where the other servers of that database reach this one [default: where it listens]
    #[arg(long, env = "RAILSIGHT_PEER_URL", value_name = "URL")]
    peer_url: Option<String>,
}

pub(crate) fn settings(
    args: &ReplicaArgs,
    file: &config::Server,
) -> anyhow::Result<Option<ReplicaSettings>> {
    let Some(database) = database(args.database.as_deref(), file)? else { return Ok(None) };
    let given = args.peer_url.as_deref().filter(|url| !url.is_empty());
    let peer_url = given.or(file.peer_url.as_deref()).map(peer_url).transpose()?;
    Ok(Some(ReplicaSettings { database, peer_url, own_address: railsight_host::primary_address() }))
}

pub(crate) fn check(file: &config::Server) -> anyhow::Result<()> {
    file.database.as_deref().map(str::parse::<PostgresUrl>).transpose()?;
    file.peer_url.as_deref().map(peer_url).transpose().map(drop)
}

/// The flag's, the environment's or the file's.
pub(crate) fn database(
    flag: Option<&str>,
    file: &config::Server,
) -> anyhow::Result<Option<PostgresUrl>> {
    let variable = std::env::var_os("RAILSIGHT_DATABASE").filter(|url| !url.is_empty());
    let variable = variable.as_ref().map(|url| url.to_string_lossy());
    Ok(flag.or(variable.as_deref()).or(file.database.as_deref()).map(str::parse).transpose()?)
}

/// Kubernetes fills in a pod's IPv6 address without brackets.
fn peer_url(text: &str) -> anyhow::Result<ServerUrl> {
    let bracketed = text.split_once("://").and_then(|(scheme, rest)| {
        let (ip, port) = rest.rsplit_once(':')?;
        Some(format!("{scheme}://[{}]:{port}", ip.parse::<Ipv6Addr>().ok()?))
    });
    ensure!(!text.contains(['@', '?', '#']), "the peer URL takes only a scheme, a host and a port");
    bracketed.as_deref().unwrap_or(text).parse().context("the peer URL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_ipv6_address_needs_no_brackets() {
        let read = |text| peer_url(text).unwrap().to_string();
        assert_eq!(read("https://fd00::7:5028"), "https://[fd00::7]:5028");
        assert_eq!(read("https://[fd00::7]:5028"), "https://[fd00::7]:5028");
        assert_eq!(read("192.0.2.7"), "http://192.0.2.7:5028");
    }
}

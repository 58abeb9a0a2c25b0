//! Finds the server and a token for it.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use railsight_api::{Client, DEFAULT_SERVER_PORT, Secret, ServerUrl, TokenSource};
use railsight_server::{Role, read_token};

use crate::args::Global;
use crate::{home, output};

/// The token that the user gave, by file or by environment.
pub(crate) fn given_token(global: &Global) -> anyhow::Result<Option<Secret>> {
    if let Some(file) = &global.token_file {
        return Ok(Some(read_token(file)?));
    }
    let variable =
        std::env::var_os("RAILSIGHT_TOKEN").map(|token| Secret::new(&token.to_string_lossy()));
    let token = variable.filter(|token| !token.expose().is_empty());
    ensure!(
        token.as_ref().is_none_or(Secret::is_token),
        "RAILSIGHT_TOKEN must be printable characters without spaces"
    );
    Ok(token)
}

/// Given no token, the client takes the one for `role` from a server on this machine.
pub(crate) fn client(global: &Global, role: Role) -> anyhow::Result<Client> {
    let server = global
        .server
        .clone()
        .map_or_else(|| format!("127.0.0.1:{DEFAULT_SERVER_PORT}").parse(), Ok)?;
    let token: TokenSource = match (given_token(global)?, global.token_file.clone()) {
        // Read each time, so that the token can be changed under a running agent.
        (Some(first), Some(file)) => {
            Arc::new(move || Some(read_token(&file).unwrap_or_else(|_| first.clone())))
        }
        (Some(token), None) => Arc::new(move || Some(token.clone())),
        (None, _) => {
            let addresses = addresses_on_this_machine(&server);
            Arc::new(move || {
                read_token(
                    &addresses
                        .iter()
                        .copied()
                        .find_map(home::data_folder_of)?
                        .join(role.file_name()),
                )
                .ok()
            })
        }
    };
    let client = Client::new(server, token, global.ca_file.as_deref())?;
    Ok(client.on_simulated(if global.json {
        output::note_simulated
    } else {
        output::say_simulated
    }))
}

/// That of the server which this user started on this machine at `server`.
pub(crate) fn data_folder_of(server: &ServerUrl) -> Option<PathBuf> {
    addresses_on_this_machine(server).into_iter().find_map(home::data_folder_of)
}

/// A token that we found by ourselves must not leave the machine.
fn addresses_on_this_machine(server: &ServerUrl) -> Vec<SocketAddr> {
    let addresses: Vec<_> =
        server.host_and_port().to_socket_addrs().into_iter().flatten().collect();
    let is_local = |address: &SocketAddr| {
        address.ip().is_loopback() || UdpSocket::bind((address.ip(), 0)).is_ok()
    };
    if addresses.iter().all(is_local) { addresses } else { Vec::new() }
}

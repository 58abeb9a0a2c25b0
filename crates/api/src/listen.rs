//! Opening the HTTP port of a server or an agent.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use railsight_model::Problem;
use tokio::net::{TcpListener, TcpSocket};

/// Thousands of agents reconnect at once when a server comes back.
const BACKLOG: u32 = 4096;

/// Returns the address too, since port 0 means any. `flag` is how the user can choose another.
pub fn listen(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr), Problem> {
    bind(address).map_err(|error| {
        let port = address.port();
        let (cause, cure) = match error.kind() {
            ErrorKind::AddrInUse => ("address already in use".into(), format!("Stop the program that holds it (`ss -ltnp sport = :{port}` names it), or choose another port")),
            ErrorKind::AddrNotAvailable => ("this host has no such address".into(), "Choose one of its own, or 0.0.0.0,".into()),
            ErrorKind::PermissionDenied => ("permission denied".into(), "Choose a port above 1023".into()),
            _ => (error.to_string(), "Choose another address".into()),
        };
        Problem::new(format!("cannot listen on {address}: {cause}"), format!("{cure} with {flag}."))
    })
}

fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

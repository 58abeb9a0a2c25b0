//! Mutual proof of the shared key, which never crosses the network itself.
//!
//! ```text
//! prober                              responder
//!   Hello   { nonce }             ──>
//!                                 <──   Hello { nonce }
//!   Proof   over both nonces      ──>
//!                                 <──   Welcome { node, proof over both nonces and node }, or Denied
//! ```

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use railsight_api::random_bytes;
use railsight_model::{Contact, Failure, NodeName};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::channel::unreachable;
use super::{Channel, Key, Keys, Rejection};
use crate::fault::Fault;

const TIMEOUT: Duration = Duration::from_secs(3);
/// For a path whose queues may still be full from a stream.
const LOADED_TIMEOUT: Duration = Duration::from_secs(10);
const PROBER: &str = "prober";
const RESPONDER: &str = "responder";

#[derive(Serialize, Deserialize)]
struct Hello {
    nonce: [u8; 16],
}

#[derive(Serialize, Deserialize)]
struct Proof {
    proof: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Welcome { node: NodeName, proof: Vec<u8> },
    Denied,
}

/// Tries each address until the `expected` agent answers; without a name, until any does.
pub(crate) async fn dial(
    contact: &Contact,
    expected: Option<&NodeName>,
    key: &Key,
) -> Result<(Channel, NodeName), Fault> {
    let mut first_fault = None;
    for &ip in &contact.addresses {
        let address = SocketAddr::new(ip, contact.probe_port);
        match call(TcpStream::connect(address), address, expected, key, TIMEOUT).await {
            Ok(answered) => return Ok(answered),
            Err(fault) => first_fault.get_or_insert(fault),
        };
    }
    Err(first_fault.unwrap_or_else(|| Fault::new(Failure::AgentUnreachable, "it has no address")))
}

/// Dials one address, from a socket that is bound to the path to be taken.
pub(crate) async fn dial_from(
    socket: TcpSocket,
    address: SocketAddr,
    expected: &NodeName,
    key: &Key,
) -> Result<Channel, Fault> {
    Ok(call(socket.connect(address), address, Some(expected), key, LOADED_TIMEOUT).await?.0)
}

async fn call(
    connecting: impl Future<Output = io::Result<TcpStream>>,
    address: SocketAddr,
    expected: Option<&NodeName>,
    key: &Key,
    limit: Duration,
) -> Result<(Channel, NodeName), Fault> {
    let meeting = async { introduce(Channel::new(connecting.await?, address)?, key).await };
    match timeout(limit, meeting).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(Some((channel, node))) if expected.is_none_or(|expected| *expected == node) => {
            Ok((channel, node))
        }
        Ok(Some((_, node))) => {
            Err(Fault::new(Failure::AgentUnreachable, format!("the agent at {address} is {node}")))
        }
        Ok(None) => Err(Fault::new(
            Failure::Authentication,
            format!("the agent at {address} holds another key"),
        )),
        Err(error) => Err(unreachable(address, &error)),
    }
}

/// None if either side's proof fails.
async fn introduce(mut channel: Channel, key: &Key) -> io::Result<Option<(Channel, NodeName)>> {
    let ours = Hello { nonce: random_bytes() };
    channel.send(&ours).await?;
    let theirs: Hello = channel.receive().await?;
    let nonces = [ours.nonce, theirs.nonce].concat();
    channel.send(&Proof { proof: key.sign(PROBER, &nonces) }).await?;
    Ok(match channel.receive().await? {
        Decision::Welcome { node, proof }
            if key.verify(RESPONDER, &with_name(&nonces, &node), &proof) =>
        {
            Some((channel, node))
        }
        _ => None,
    })
}

pub(super) async fn admit(
    channel: &mut Channel,
    node: &NodeName,
    keys: &Keys,
) -> Result<(), Rejection> {
    let handshake = async {
        let theirs: Hello = channel.receive().await?;
        let ours = Hello { nonce: random_bytes() };
        channel.send(&ours).await?;
        let nonces = [theirs.nonce, ours.nonce].concat();
        let Proof { proof } = channel.receive().await?;
        let key = keys.find(|key| key.verify(PROBER, &nonces, &proof));
        let welcome = |key: &Key| Decision::Welcome {
            node: node.clone(),
            proof: key.sign(RESPONDER, &with_name(&nonces, node)),
        };
        channel.send(&key.as_ref().map_or(Decision::Denied, welcome)).await?;
        io::Result::Ok(key.is_some())
    };
    match timeout(TIMEOUT, handshake).await {
        Ok(Ok(true)) => Ok(()),
        Ok(Ok(false)) => Err(Rejection::WrongKey),
        Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => Err(Rejection::Garbage),
        Ok(Err(_)) | Err(_) => Err(Rejection::Unfinished),
    }
}

fn with_name(nonces: &[u8], node: &NodeName) -> Vec<u8> {
    [nonces, node.as_str().as_bytes()].concat()
}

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
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::channel::unreachable;
use super::{Channel, Key, Keys, Rejection};
use crate::round::Fault;

const TIMEOUT: Duration = Duration::from_secs(3);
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
        let fault = match timeout(TIMEOUT, introduce(address, key))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
        {
            Ok(Some((channel, node))) if expected.is_none_or(|expected| *expected == node) => {
                return Ok((channel, node));
            }
            Ok(Some((_, node))) => {
                Fault::new(Failure::AgentUnreachable, format!("the agent at {address} is {node}"))
            }
            Ok(None) => Fault::new(
                Failure::Authentication,
                format!("the agent at {address} holds another key"),
            ),
            Err(error) => unreachable(address, &error),
        };
        first_fault.get_or_insert(fault);
    }
    Err(first_fault.unwrap_or_else(|| Fault::new(Failure::AgentUnreachable, "it has no address")))
}

/// None if either side's proof fails.
async fn introduce(address: SocketAddr, key: &Key) -> io::Result<Option<(Channel, NodeName)>> {
    let mut channel = Channel::new(TcpStream::connect(address).await?, address)?;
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

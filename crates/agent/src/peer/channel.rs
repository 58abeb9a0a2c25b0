//! Messages over TCP: a four-byte length, then JSON.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use railsight_model::Failure;
use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Answer, Request};
use crate::fault::Fault;

/// Everything but an inventory is far smaller.
const MAX_MESSAGE_BYTES: u32 = 2048;
const MAX_ANSWER_BYTES: u32 = 1 << 20;
/// Longer than the responder can be held up by address resolution.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
/// A peer that vanished without a word frees its queue pair after about two minutes.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(7));

pub(crate) struct Channel {
    stream: TcpStream,
    pub peer: SocketAddr,
}

impl Channel {
    pub(super) fn new(stream: TcpStream, peer: SocketAddr) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Self { stream, peer: SocketAddr::new(peer.ip().to_canonical(), peer.port()) })
    }

    pub(crate) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        self.stream.write_all(&[&(json.len() as u32).to_be_bytes()[..], &json].concat()).await
    }

    /// What is no message gives `InvalidData`.
    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_up_to(MAX_MESSAGE_BYTES).await
    }

    async fn receive_up_to<T: DeserializeOwned>(&mut self, limit: u32) -> io::Result<T> {
        let length = self.stream.read_u32().await?;
        if length > limit {
            return Err(io::Error::new(ErrorKind::InvalidData, "not railsight's probe protocol"));
        }
        let mut json = vec![0; length as usize];
        self.stream.read_exact(&mut json).await?;
        serde_json::from_slice(&json).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
    }

    /// After an error the channel is of no more use.
    pub(crate) async fn ask(&mut self, request: &Request) -> Result<Answer, Fault> {
        self.exchange(request).await
    }

    /// Like [`ask`](Self::ask), for a connection that has turned to another conversation.
    pub(crate) async fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
    ) -> Result<T, Fault> {
        let exchange = async {
            self.send(request).await?;
            self.receive_up_to(MAX_ANSWER_BYTES).await
        };
        let answer =
            timeout(ANSWER_TIMEOUT, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        answer.map_err(|error| unreachable(self.peer, &error))
    }

    /// For an answer that may take any time.
    pub(crate) async fn await_answer<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        match self.receive().await {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.hung_up()),
            answer => answer.map_err(|error| unreachable(self.peer, &error)),
        }
    }

    /// Gives `work` up if the peer, which should have nothing to say meanwhile, goes away.
    pub(crate) async fn unless_closed<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        let mut byte = [0];
        tokio::select! {
            done = work => Ok(done),
            _ = self.stream.peek(&mut byte) => Err(self.hung_up()),
        }
    }

    fn hung_up(&self) -> Fault {
        Fault::new(Failure::AgentUnreachable, format!("the agent at {} hung up", self.peer))
    }

    /// The bare connection, for a thread of its own.
    pub(crate) fn into_blocking(self) -> io::Result<std::net::TcpStream> {
        let stream = self.stream.into_std()?;
        stream.set_nonblocking(false)?;
        Ok(stream)
    }

    /// Between requests the peer has nothing to say, so anything to read is its goodbye.
    pub(crate) fn is_open(&self) -> bool {
        let mut byte = [std::mem::MaybeUninit::uninit()];
        SockRef::from(&self.stream)
            .peek(&mut byte)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

pub(super) fn unreachable(peer: SocketAddr, error: &io::Error) -> Fault {
    let failure = if error.kind() == ErrorKind::InvalidData {
        Failure::Protocol
    } else {
        Failure::AgentUnreachable
    };
    Fault::new(failure, format!("TCP to {peer}: {error}"))
}

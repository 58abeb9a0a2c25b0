//! Accepts connections, with TLS or without, and speaks HTTP on them.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::front::Front;
use crate::{ServerError, Tls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long requests under way may take to finish at shutdown.
const DRAIN_TIME: Duration = Duration::from_secs(3);
/// A request's head must fit. Every agent keeps a connection open, and a buffer never shrinks: at
/// hyper's default of 400 KB, one backlog from each of 4,096 agents would cost 1.6 GB for good.
const BUFFER_BYTES: usize = 16 << 10;

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

pub(crate) struct Listener {
    tcp: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    fingerprint: Option<String>,
    /// Handshakes run side by side, so that a stalled client holds up nobody.
    handshakes: JoinSet<Option<TlsStream<TcpStream>>>,
}

impl Listener {
    pub(crate) fn bind(address: SocketAddr, tls: Option<&Tls>) -> Result<Self, ServerError> {
        // The usual soft limit is 1,024 files.
        if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _accepting_will_complain = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        }
        let (tls, fingerprint) = tls.map(acceptor).transpose()?.unzip();
        let (tcp, address) = railsight_api::listen(address, "--listen")?;
        Ok(Self { tcp, address, tls, fingerprint, handshakes: JoinSet::new() })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Of its certificate.
    pub(crate) fn fingerprint(&self) -> Option<String> {
        self.fingerprint.clone()
    }

    pub(crate) async fn serve(mut self, front: Front, stop: CancellationToken) {
        let mut connections = JoinSet::new();
        while let Some(stream) = stop.run_until_cancelled(self.accept()).await {
            connections.spawn(converse(stream, front.clone(), stop.clone()));
            while connections.try_join_next().is_some() {}
        }
        drop(self);
        let drain = async { while connections.join_next().await.is_some() {} };
        let _the_rest_are_cut_off = tokio::time::timeout(DRAIN_TIME, drain).await;
    }

    async fn accept(&mut self) -> Stream {
        loop {
            tokio::select! {
                accepted = self.tcp.accept() => {
                    let (stream, peer) = match accepted {
                        Ok(accepted) => accepted,
                        Err(error) => {
                            recover_from(error).await;
                            continue;
                        }
                    };
                    let _only_slower_without = stream.set_nodelay(true);
                    let Some(tls) = &self.tls else { return Either::Left(stream) };
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream));
                    self.handshakes.spawn(async move {
                        let failed = |error: &io::Error| tracing::debug!("TLS handshake with {peer} failed: {error}");
                        handshake.await.ok()?.inspect_err(failed).ok()
                    });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(stream)) = done {
                        return Either::Right(stream);
                    }
                }
            }
        }
    }
}

async fn recover_from(error: io::Error) {
    if !matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) {
        tracing::error!(
            "cannot accept a connection: {error}. The server needs two open files for each host; see `ulimit -Hn`"
        );
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn converse(stream: Stream, front: Front, stop: CancellationToken) {
    let connection = http1::Builder::new()
        .max_buf_size(BUFFER_BYTES)
        // Otherwise each answer is copied into a buffer that stays as large.
        .writev(true)
        .serve_connection(
            TokioIo::new(stream),
            service_fn(move |request| front.clone().answer(request)),
        );
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _the_client_may_be_gone = connection.await;
    }
}

fn acceptor(tls: &Tls) -> Result<(TlsAcceptor, String), ServerError> {
    fn unusable<E: ToString>(file: &Path) -> impl Fn(E) -> ServerError {
        move |cause| ServerError::Tls { file: file.into(), cause: cause.to_string() }
    }
    let chain: Vec<_> = CertificateDer::pem_file_iter(&tls.certificate)
        .and_then(Iterator::collect)
        .map_err(unusable(&tls.certificate))?;
    let fingerprint = chain.first().map(crate::replica::fingerprint).unwrap_or_default();
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(unusable(&tls.key))?;
    let config = rustls::ServerConfig::builder_with_provider(railsight_api::tls_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok((Arc::new(config.map_err(unusable(&tls.certificate))?).into(), fingerprint))
}

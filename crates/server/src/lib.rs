//! Plans probes, keeps results and findings, and serves the API.
//!
//! ```text
//! HTTP handlers ── decisions ──> keeper ── changes ──> store
//!       │                          │ then applies them; plans and reviews on a timer
//!       ├──────── read ───────>  fleet
//!       │                          │ read; runs go to the keeper
//!       └── passes and work ──> conductor
//! ```

mod clock;
mod conductor;
mod desk;
mod ethernet;
mod fleet;
mod hierarchy;
mod http;
mod keeper;
mod listener;
mod metrics;
mod notify;
mod podium;
mod rehearsal;
mod settings;
mod tokens;
mod traffic;

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use railsight_api::Secret;
use railsight_store::{Change, Store, StoreError};
use tokio_util::sync::CancellationToken;

pub use conductor::Schedule;
pub use desk::{Cable, CableEnd, Cabling, Desk, Partition, Strain, Usage};
pub use ethernet::EthernetPolicy;
pub use fleet::{Day, PathFigure, Refusal, SizeFigure};
pub use http::openapi;
pub use http::simulated::mark as mark_simulated;
pub use notify::{NotifyError, NotifyPolicy, ReceiverKind, ReceiverSettings};
pub use railsight_analysis::Thresholds;
pub use railsight_analysis::bandwidth::{FloorOverride, Rules};
pub use railsight_plan::{RailsBy, Settings as PlanSettings};
pub use rehearsal::Rehearsal;
pub use settings::{BandwidthPolicy, Policy, Retention, Settings, SubnetPolicy, Tls};
pub use tokens::{Role, read_token};
pub use traffic::FlowPolicy;

use crate::keeper::Keeper;
use crate::listener::Listener;
use crate::podium::Podium;
use crate::tokens::Tokens;
use crate::traffic::{Collector, Listeners};

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot use {} as the data folder: {cause}. Choose a writable one with --data", .folder.display())]
    DataFolder { folder: PathBuf, cause: io::Error },
    #[error("another railsight server is using the data folder {}. Stop it, or choose another folder with --data", .0.display())]
    DataFolderInUse(PathBuf),
    #[error("cannot use the token file {}: {cause}. It must hold one line of printable characters without spaces", .file.display())]
    TokenFile { file: PathBuf, cause: String },
    #[error("cannot set up TLS with {}: {cause}. Give a PEM certificate chain and the PEM private key that belongs to it", .file.display())]
    Tls { file: PathBuf, cause: String },
    #[error(transparent)]
    Listen(#[from] railsight_model::Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A server that has its port and its state, and is ready to run.
pub struct Server {
    listener: Listener,
    tokens: Tokens,
    keeper: Keeper,
    collector: Arc<Collector>,
    pages: fn(Desk) -> Router,
    _folder_lock: File,
}

impl Server {
    pub async fn start(settings: Settings) -> Result<Self, ServerError> {
        Self::start_with(Vec::new(), settings).await
    }

    /// Goes on from a recorded rehearsal, in an empty data folder.
    pub async fn start_after(past: Rehearsal, mut settings: Settings) -> Result<Self, ServerError> {
        settings.policy.is_simulated = true;
        Self::start_with(past.into_record(), settings).await
    }

    async fn start_with(past: Vec<Change>, settings: Settings) -> Result<Self, ServerError> {
        let listener = Listener::bind(settings.listen, settings.tls.as_ref())?;
        let flow_listeners = Listeners::open(&settings.policy.flows)?;
        let _folder_lock = claim_folder(&settings.data)?;
        let tokens = Tokens::load(&settings.data, settings.tokens)?;
        let store = Store::open(&settings.data.join("railsight.db")).await?;
        store.commit(&past).await?;
        let keeper = Keeper::restore(store, settings.policy).await?;
        let collector = Arc::new(Collector::new(flow_listeners, keeper.handle()));
        Ok(Self { listener, tokens, keeper, collector, pages: |_| Router::new(), _folder_lock })
    }

    /// Serves these routes beside the API.
    pub fn with_pages(self, pages: fn(Desk) -> Router) -> Self {
        Self { pages, ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Where it takes flow exports.
    pub fn flow_addresses(&self) -> Vec<SocketAddr> {
        self.collector.addresses()
    }

    pub fn token(&self, role: Role) -> &Secret {
        self.tokens.of(role)
    }

    /// Serves until `stop`, then finishes what it has accepted and closes the database.
    pub async fn run(self, stop: CancellationToken) {
        let podium = Arc::new(Podium::new(self.keeper.handle()));
        let desk = Desk {
            handle: self.keeper.handle(),
            podium: podium.clone(),
            collector: self.collector.clone(),
            tokens: self.tokens.into(),
            has_tls: self.listener.has_tls(),
        };
        let router = http::router(desk.clone(), (self.pages)(desk));
        let drained = CancellationToken::new();
        let serve = async {
            self.listener.serve(router, &stop).await;
            drained.cancel();
        };
        let conduct = stop.clone().run_until_cancelled_owned(podium.conduct());
        let watch = ethernet::watch(self.keeper.handle(), self.collector.clone());
        let watch = stop.clone().run_until_cancelled_owned(watch);
        let collect = stop.clone().run_until_cancelled_owned(self.collector.run());
        let notify = stop.clone().run_until_cancelled_owned(notify::run(self.keeper.handle()));
        let (keeper, keep_until) = (self.keeper, drained.clone());
        let keep = on_own_thread(move || keeper.run(keep_until));
        tokio::join!(
            serve,
            vital(keep),
            vital(conduct),
            vital(watch),
            vital(collect),
            vital(notify)
        );
    }
}

/// A server that has lost one of its tasks must not go on passing health checks.
async fn vital(task: impl Future<Output: Send> + Send + 'static) {
    if let Err(error) = tokio::spawn(task).await {
        std::panic::resume_unwind(error.into_panic());
    }
}

/// For a task that computes for long stretches. It ends when the returned future is dropped.
async fn on_own_thread<F: Future>(task: impl FnOnce() -> F + Send + 'static) {
    let (runtime, dropped) = (tokio::runtime::Handle::current(), CancellationToken::new());
    let _guard = dropped.clone().drop_guard();
    let run = move || drop(runtime.block_on(dropped.run_until_cancelled(task())));
    if let Err(error) = tokio::task::spawn_blocking(run).await
        && error.is_panic()
    {
        std::panic::resume_unwind(error.into_panic());
    }
}

/// Two servers on one database would each plan and number findings by themselves.
fn claim_folder(folder: &Path) -> Result<File, ServerError> {
    let unusable = |cause| ServerError::DataFolder { folder: folder.into(), cause };
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
    let lock = File::create(folder.join("lock")).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(ServerError::DataFolderInUse(folder.into())),
        Err(TryLockError::Error(cause)) => Err(unusable(cause)),
    }
}

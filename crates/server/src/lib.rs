//! Plans probes, keeps results and findings, and serves the API.
//!
//! ```text
//! HTTP handlers ── decisions ──> keeper ── changes ──> store
//!       │                          │ then applies them; plans and reviews on a timer
//!       ├──────── read ───────>  fleet
//!       │                          │ read; runs go to the keeper
//!       └── passes and work ──> conductor
//! ```
//!
//! All of that lasts for a term: as long as the database is this server's. Between terms, its
//! front passes requests on to the replica that leads.

mod backup;
mod clock;
mod conductor;
mod desk;
mod ethernet;
mod fleet;
mod folder;
mod front;
mod hierarchy;
mod http;
mod keeper;
mod listener;
mod metrics;
mod notify;
mod podium;
mod rehearsal;
mod replica;
mod seat;
mod settings;
mod term;
mod tokens;
mod traffic;

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use axum::Router;
use railsight_api::Secret;
use railsight_store::{Change, StoreError};
use tokio_util::sync::CancellationToken;

pub use backup::Database;
pub use conductor::Schedule;
pub use desk::{Cable, CableEnd, Cabling, Desk, Partition, Strain, Usage};
pub use ethernet::{DeviceLoad, EthernetPolicy, LoadSum};
pub use fleet::{Day, PathFigure, Refusal, SizeFigure};
pub use http::openapi;
pub use http::simulated::mark as mark_simulated;
pub use notify::{NotifyError, NotifyPolicy, ReceiverKind, ReceiverSettings};
pub use railsight_analysis::Thresholds;
pub use railsight_analysis::bandwidth::{FloorOverride, Rules};
pub use railsight_plan::{RailsBy, Settings as PlanSettings};
pub use railsight_store::{Contents, PostgresUrl};
pub use rehearsal::Rehearsal;
pub use replica::ReplicaSettings;
pub use settings::{BandwidthPolicy, Policy, Retention, Settings, SubnetPolicy, Tls};
pub use tokens::{Role, read_token};
pub use traffic::FlowPolicy;

use crate::folder::Folder;
use crate::front::Front;
use crate::keeper::Keeper;
use crate::listener::Listener;
use crate::replica::Replica;
use crate::seat::Seat;
use crate::term::Office;
use crate::tokens::Tokens;
use crate::traffic::Listeners;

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
    #[error("the peer URL must start with {0}://, which is what this server speaks")]
    PeerScheme(&'static str),
    #[error("there is no database in {}. Name the server's with --data or --database", .0.display())]
    NoDatabase(PathBuf),
    #[error("the server of {} keeps its data in {database}. Name that with --database", .folder.display())]
    FolderOfReplica { folder: PathBuf, database: String },
    #[error("the last server of {} kept its data in {database}. Name that with --database. To back up the SQLite file from before, delete the file `lock` in that folder", .folder.display())]
    FolderLeftBehind { folder: PathBuf, database: String },
    #[error("the server of {} has not taken the restored database, and nothing was changed. Stop it, and restore again", .0.display())]
    RestoreNotTaken(PathBuf),
    #[error(transparent)]
    Listen(#[from] railsight_model::Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A server that has its port and its state, and is ready to run.
pub struct Server {
    listener: Listener,
    office: Office,
    seat: Seat,
    /// None while another replica leads.
    keeper: Option<Keeper>,
    policy: Policy,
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
        let Settings { listen, data, tls, tokens, policy, replica } = settings;
        let listener = Listener::bind(listen, tls.as_ref())?;
        let flow_listeners = Listeners::open(&policy.flows)?.into();
        let (folder, front) = (Folder(data), Front::default());
        let (_folder_lock, tokens, keeper, seat) = match replica {
            None => {
                let (lock, tokens) = (folder.claim()?, Tokens::load(&folder, tokens)?);
                let keeper = seat::open(&folder, &past, &policy).await?;
                (lock, tokens, Some(keeper), Seat::Alone(folder))
            }
            Some(settings) => {
                let lock = folder.claim_for(&settings.database)?;
                let mut replica = Replica::join(&settings, &listener).await?;
                let tokens = Tokens::agree(&folder, tokens, &mut replica.election).await?;
                let keeper = replica.stand(&front, &policy).await?;
                (lock, tokens, keeper, Seat::Replica(replica.into()))
            }
        };
        let (tokens, has_tls) = (tokens.into(), listener.has_tls());
        let office = Office { front, tokens, flow_listeners, has_tls, pages: |_| Router::new() };
        Ok(Self { listener, office, seat, keeper, policy, _folder_lock })
    }

    /// Serves these routes beside the API.
    pub fn with_pages(self, pages: fn(Desk) -> Router) -> Self {
        Self { office: Office { pages, ..self.office }, ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Where it takes flow exports.
    pub fn flow_addresses(&self) -> Vec<SocketAddr> {
        self.office.flow_listeners.addresses()
    }

    pub fn token(&self, role: Role) -> &Secret {
        self.office.tokens.of(role)
    }

    /// Serves until `stop`, then finishes what it has accepted and closes the database. It fails if
    /// its turn comes with a database that it cannot use.
    pub async fn run(self, stop: CancellationToken) -> Result<(), ServerError> {
        let Self { listener, office, mut seat, mut keeper, policy, _folder_lock } = self;
        let (stop, drained) = (stop.child_token(), CancellationToken::new());
        let govern = async {
            let _stops_on_failure = stop.drop_guard_ref();
            loop {
                if let Some(keeper) = keeper.take() {
                    office.serve_term(keeper, &seat, &stop, &drained).await;
                }
                match stop.run_until_cancelled(seat.take(&office.front, &policy)).await {
                    Some(next) => keeper = Some(next?),
                    None => return Ok(()),
                }
                office.flow_listeners.discard_waiting();
            }
        };
        let serve = listener.serve(office.front.clone(), stop.clone());
        let serve = async {
            vital(serve).await;
            drained.cancel();
        };
        // In this order, the first term has begun before the first request.
        tokio::join!(biased; govern, serve).0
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

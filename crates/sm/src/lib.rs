//! The process around the subnet manager: its files, its signals, and what it tells the world.
//!
//! ```text
//! SIGHUP, SIGTERM ── orders ──> manager's thread <──> umad
//!                                     │ desk
//!          ┌──────────┬───────────────┼─────────────────┐
//!         log      guid2lid    status ──> /metrics    outbox ──> server
//! ```
//!
//! The manager waits for nothing here but the disk, when it has new LIDs to keep.

mod desk;
mod error;
mod files;
mod lid_store;
mod metrics;
mod outbox;
mod reload;
mod session;
mod setup;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use railsight_api::Client;
use railsight_model::{EventKind, NodeName};
use railsight_subnet::manager::Order;
pub use railsight_subnet::manager::{Ending, Intent, Mode};
pub use railsight_umad::Wish;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::desk::{Board, Desk};
pub use crate::error::Error;
pub use crate::lid_store::LidFiles;
use crate::lid_store::LidStore;
pub use crate::setup::Choices;
use crate::setup::Setup;

/// Where `/metrics` is served if `--listen` names no port.
pub const DEFAULT_PORT: u16 = 5029;
/// A call into a sick device may never return.
const TIME_TO_STOP: Duration = Duration::from_secs(5);
const TIME_FOR_LAST_EVENTS: Duration = Duration::from_secs(2);

pub struct Settings {
    pub choices: Choices,
    pub lid_files: LidFiles,
    /// This host, as metrics and events name it.
    pub node: NodeName,
    pub listen: Option<SocketAddr>,
    /// Where events go.
    pub server: Option<Client>,
}

/// Runs until the manager ends, or until `stop`. SIGHUP reloads the partitions file.
pub async fn run(settings: Settings, stop: CancellationToken) -> Result<Ending, Error> {
    let Settings { choices, lid_files, node, listen, server } = settings;
    let hangups = signal(SignalKind::hangup()).map_err(Error::Resources)?;
    let mut setup = Setup::read(choices)?;
    setup.brief.lids = lid_files.read()?;
    let is_dry = setup.brief.mode == Mode::DryRun;
    let lid_store = lid_files.data.filter(|_| !is_dry).map(LidStore::open).transpose()?;

    let board = Arc::new(Board::default());
    let mut tasks = JoinSet::new();
    if let Some(address) = listen {
        let (listener, address) =
            railsight_api::listen(address, "--listen").map_err(Error::Listen)?;
        tracing::info!("metrics on http://{address}/metrics");
        tasks.spawn(metrics::serve(listener, node.clone(), board.clone()));
    }
    let (orders, orders_to_desk) = mpsc::channel();
    tasks.spawn(reload::on_signal(
        hangups,
        setup.partitions.clone(),
        orders.clone(),
        board.clone(),
    ));
    let courier = server.filter(|_| !is_dry).map(|client| {
        tracing::info!("events go to {}", client.server());
        board.outbox.open();
        let board = board.clone();
        tokio::spawn(async move { board.outbox.deliver(&client, &node).await })
    });

    let (tell, ending) = oneshot::channel();
    let desk = Desk { orders: orders_to_desk, lid_store, board: board.clone() };
    let thread = std::thread::Builder::new().name("manager".into());
    thread.spawn(move || tell.send(session::run(setup, desk)).is_ok()).map_err(Error::Resources)?;
    let overdue = async {
        stop.cancelled().await;
        let _the_manager_may_have_ended = orders.send(Order::Stop);
        sleep(TIME_TO_STOP).await;
    };
    let ending = tokio::select! {
        ending = ending => ending.unwrap_or(Err(Error::Crashed)),
        () = overdue => Err(Error::Stuck(TIME_TO_STOP)),
    };

    if let Some(courier) = courier {
        match &ending {
            Ok(_) => board.outbox.post(EventKind::SmRole, "has ended"),
            Err(error) => board.outbox.post(EventKind::SmProblem, &error.to_string()),
        }
        board.outbox.close();
        if timeout(TIME_FOR_LAST_EVENTS, courier).await.is_err() {
            tracing::warn!("the last events have not reached the server");
        }
    }
    ending
}

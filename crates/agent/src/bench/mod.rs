//! The agent's part in bandwidth passes.
//!
//! ```text
//! server <──> orders ── order ──> pass ──> nccl, launch or stream
//!                ^                │ │ └──> reservation ──> the site's hooks
//!                └─── progress ───┘ └────> lookout ──> NVML
//! ```

mod check;
mod equipment;
mod launch;
mod lookout;
mod nccl;
mod orders;
mod pass;
mod process;
mod reservation;
mod settings;
pub(crate) mod stream;

use std::sync::Arc;

use railsight_api::{Client, Order};
use railsight_model::PassId;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub(crate) use self::equipment::Equipment;
pub use self::launch::LaunchCommand;
use self::lookout::Lookout;
pub use self::nccl::{NcclSettings, nccl_worker};
use self::orders::Orders;
use self::pass::Pass;
pub use self::process::Argv;
pub use self::settings::RunnerSettings;
use crate::Shared;

/// Takes part in each pass that a sync names. Whatever ends one, it leaves nothing behind.
pub(crate) async fn serve(
    mut named: watch::Receiver<Option<PassId>>,
    client: Client,
    shared: Arc<Shared>,
    stop: CancellationToken,
) {
    let lookout = Lookout::new(&shared);
    while let Some(Ok(())) = stop.run_until_cancelled(named.changed()).await {
        let Some(id) = *named.borrow_and_update() else { continue };
        let (progress, order) = (watch::Sender::new(None), watch::Sender::new(Order::Wait));
        let mut orders = Orders::new(&client, &shared.settings.node, id, progress.subscribe());
        let mut pass = Pass::new(id, &shared, &lookout, progress);
        tokio::select! {
            () = pass.obey(order.subscribe()) => {}
            () = orders.fetch_until_over(&order) => {}
            () = stop.cancelled() => {}
        }
        let excuse = async {
            if stop.is_cancelled() {
                orders.excuse_this_host().await;
            }
        };
        tokio::join!(pass.end(), excuse);
    }
}

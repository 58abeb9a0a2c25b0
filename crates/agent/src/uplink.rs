//! The agent's side of the exchange with the server. Only the agent dials.

use std::sync::Arc;
use std::time::Duration;

use railsight_api::{
    Assignment, Client, ClientError, PROTOCOL, SweepOrder, SyncRequest, random_bytes,
};
use railsight_model::{BootId, Inventory, PassId, Period, text};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::Shared;
use crate::chance::some_of;
use crate::outbox::Outbox;

/// A server that is still starting may not have left its token where we look.
const REFUSALS_BEFORE_GIVING_UP: u32 = 3;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// The same trouble is logged again only after this long.
const REMINDER: Duration = Duration::from_secs(300);

/// For `/metrics`.
#[derive(Clone, Copy, Default)]
pub(crate) struct UplinkStatus {
    pub connected: bool,
    pub acknowledged: u64,
    pub buffered: usize,
    pub dropped: u64,
}

/// Where the server's wishes go.
pub(crate) struct Orders {
    pub assignment: watch::Sender<Option<Arc<Assignment>>>,
    pub pass: watch::Sender<Option<PassId>>,
    pub sweeps: watch::Sender<Vec<SweepOrder>>,
    /// How often to report the ports' counters.
    pub telemetry: watch::Sender<Option<Duration>>,
}

pub(crate) struct Uplink {
    client: Client,
    shared: Arc<Shared>,
    orders: Orders,
    boot_id: BootId,
    started: Instant,
    interval: Duration,
    outbox: Outbox,
    /// The inventory that the server is known to have.
    delivered: Option<Arc<Inventory>>,
    trouble: Option<(String, Instant)>,
    /// The run of the server that has had our traces.
    server_boot_id: Option<BootId>,
    is_sounding: bool,
}

impl Uplink {
    pub(crate) fn new(client: Client, shared: Arc<Shared>, orders: Orders) -> Self {
        Self {
            client,
            shared,
            orders,
            boot_id: BootId(u64::from_ne_bytes(random_bytes())),
            started: Instant::now(),
            interval: Duration::from_secs(1),
            outbox: Outbox::default(),
            delivered: None,
            trouble: None,
            server_boot_id: None,
            is_sounding: false,
        }
    }

    pub(crate) async fn run(mut self, stop: CancellationToken) -> Result<(), ClientError> {
        if let Some(gave_up) = stop.run_until_cancelled(self.keep_in_touch()).await {
            return Err(gave_up);
        }
        self.close_report();
        if !matches!(timeout(FAREWELL_TIMEOUT, self.catch_up()).await, Ok(Ok(())))
            && self.outbox.len() > 0
        {
            tracing::warn!(
                "stopping with {} that the server has not taken",
                text::count(self.outbox.len(), "report")
            );
        }
        Ok(())
    }

    async fn keep_in_touch(&mut self) -> ClientError {
        let mut inventory = self.shared.inventory.clone();
        let mut refusals = 0;
        let mut report_due = Instant::now();
        loop {
            if Instant::now() >= report_due {
                report_due = (report_due + self.interval).max(Instant::now() + self.interval / 2);
                if self.outbox.wants_report(self.started.elapsed()) {
                    self.close_report();
                }
            }
            let (interval, outcome) = (self.interval, self.catch_up().await);
            self.publish_status(outcome.is_ok());
            // Agents that were started or refused together would otherwise go on coming together.
            if self.interval > interval {
                report_due = Instant::now() + some_of(self.interval);
            }
            if let Err(error) = outcome {
                // An agent that has worked keeps measuring whatever becomes of the server.
                if is_refusal(&error) && self.orders.assignment.borrow().is_none() {
                    refusals += 1;
                    if refusals == REFUSALS_BEFORE_GIVING_UP {
                        return error;
                    }
                } else {
                    self.complain(&error);
                }
                if let ClientError::Busy { retry_after, .. } = error {
                    sleep(retry_after.0 + some_of(self.interval)).await;
                }
            }
            tokio::select! {
                () = sleep_until(report_due) => {}
                Ok(()) = inventory.changed() => {}
            }
        }
    }

    fn close_report(&mut self) {
        let (results, stalled) = self.shared.board.lock().take_unreported();
        self.outbox.push(results, stalled, self.started.elapsed());
    }

    /// Syncs once, and again for as long as that shortens the backlog.
    async fn catch_up(&mut self) -> Result<(), ClientError> {
        loop {
            let backlog = self.outbox.len();
            self.sync().await?;
            if self.outbox.len() == 0 || self.outbox.len() == backlog {
                return Ok(());
            }
        }
    }

    async fn sync(&mut self) -> Result<(), ClientError> {
        let inventory = self.shared.inventory.borrow().clone();
        // After a failed request nobody knows which inventory the server has.
        let has_it =
            self.delivered.take().is_some_and(|delivered| Arc::ptr_eq(&delivered, &inventory));
        let (traces, soundings) = self.shared.tracer.ledger.lock().take();
        let request = SyncRequest {
            protocol: PROTOCOL,
            node: self.shared.settings.node.clone(),
            boot_id: self.boot_id,
            uptime_ms: self.started.elapsed().as_millis() as u64,
            inventory: (!has_it).then(|| Inventory::clone(&inventory)),
            assignment_version: self
                .orders
                .assignment
                .borrow()
                .as_ref()
                .map(|assignment| assignment.version.clone()),
            reports: self.outbox.batch(),
            traces,
            soundings,
        };
        let response = self.client.sync(&request).await;
        if !response.as_ref().is_ok_and(|response| !response.needs_inventory) {
            self.shared.tracer.ledger.lock().put_back(request.traces);
        }
        let response = response?;
        self.delivered = (!response.needs_inventory).then_some(inventory);
        self.interval = response.sync_interval.0.clamp(SHORTEST_INTERVAL, Duration::from_secs(300));
        self.outbox.acknowledge(response.acknowledged);
        self.shared.uplink.lock().acknowledged = response.acknowledged;
        if let Some(assignment) = response.assignment {
            self.accept(assignment);
        }
        if std::mem::replace(&mut self.server_boot_id, response.server_boot_id)
            != response.server_boot_id
        {
            self.shared.tracer.resend();
        }
        let was_sounding = std::mem::replace(&mut self.is_sounding, !response.soundings.is_empty());
        if was_sounding || self.is_sounding {
            self.shared.tracer.sound(response.soundings);
        }
        // Every time, since a pass that the agent has left may want it again.
        self.orders.pass.send_replace(response.pass);
        self.orders.sweeps.send_replace(response.sweeps);
        let bounded = |every: Period| every.0.clamp(SHORTEST_INTERVAL, Duration::from_hours(1));
        let every = response.telemetry_interval.map(bounded);
        self.orders.telemetry.send_if_modified(|old| std::mem::replace(old, every) != every);
        Ok(())
    }

    fn accept(&self, assignment: Assignment) {
        if let Err(error) = assignment.settings.check() {
            return tracing::error!("the server's plan is ignored: {error}");
        }
        let paths = assignment.paths.len();
        if self.orders.assignment.borrow().as_ref().map_or(0, |old| old.paths.len()) != paths {
            tracing::info!(
                "probing {} every {}",
                text::count(paths, "path"),
                assignment.settings.interval
            );
        }
        self.shared.keys.set_cluster_key(&assignment.probe_key);
        let assignment = Arc::new(assignment);
        self.shared.tracer.assign(assignment.clone());
        self.orders.assignment.send_replace(Some(assignment));
    }

    fn publish_status(&mut self, connected: bool) {
        let mut status = self.shared.uplink.lock();
        if connected && !status.connected {
            tracing::info!("reporting to {}", self.client.server());
            self.trouble = None;
        }
        *status = UplinkStatus {
            connected,
            buffered: self.outbox.len(),
            dropped: self.outbox.dropped,
            ..*status
        };
    }

    fn complain(&mut self, error: &ClientError) {
        let message = error.to_string();
        if !self
            .trouble
            .as_ref()
            .is_some_and(|(said, at)| *said == message && at.elapsed() < REMINDER)
        {
            tracing::warn!(
                "{message}. This agent keeps its plan and its reports, and goes on trying"
            );
            self.trouble = Some((message, Instant::now()));
        }
    }
}

/// Waiting will not cure these.
fn is_refusal(error: &ClientError) -> bool {
    use ClientError::{NoToken, Refused, Untrusted, WrongToken};
    matches!(error, NoToken(_) | WrongToken(_) | Untrusted { .. } | Refused { status: 403, .. })
}

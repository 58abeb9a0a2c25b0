//! gNMI: sampled subscriptions, each call followed by a task that writes into one shared state.

mod decode;
mod proto;
mod subscriber;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use railsight_ethernet::DeviceReport;
use railsight_model::Period;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::decode::Clock;
use self::subscriber::Subscriber;
use crate::error::Recovery;
use crate::facts::{Facts, patience};
use crate::secret::Secret;
use crate::settings::Address;
use crate::tls::Tls;
use crate::vendor::GnmiPath;
use crate::watch::Refusals;
use crate::{Switch, SwitchError, assemble};

/// How long the first report waits for every path's first values.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
/// A silent connection gets this long, since the switch may only be slower than it was asked to be.
const LONGEST_SILENCE: Duration = Duration::from_secs(90);

struct State {
    facts: Facts,
    clock: Clock,
    /// The paths that have been answered, by target and path, with the reason if refused.
    answered: BTreeMap<(String, String), Option<String>>,
    failure: Option<SwitchError>,
}

pub(crate) struct Session {
    state: watch::Sender<State>,
    paths: usize,
    opened: Instant,
    interval: Duration,
    _tasks: JoinSet<()>,
}

impl Session {
    pub(crate) async fn open(
        switch: &Switch,
        tls: Option<&Tls>,
        login: Option<(String, Secret)>,
        interval: Duration,
        refusals: Refusals,
    ) -> Result<Self, SwitchError> {
        let dialect = &switch.dialect;
        let facts = Facts::new(dialect.clone(), interval);
        let (clock, answered, failure) = Default::default();
        let state = watch::Sender::new(State { facts, clock, answered, failure });
        let subscriber = Subscriber::connect(switch, tls, login, interval, state.clone(), refusals);
        let subscriber = Arc::new(subscriber.await?);
        let mut tasks = JoinSet::new();
        for paths in &dialect.subscriptions {
            let (subscriber, paths) = (subscriber.clone(), paths.clone());
            tasks.spawn(async move { subscriber.follow(&paths).await });
        }
        let distinct: BTreeSet<_> = dialect.subscriptions.iter().flatten().map(key).collect();
        let (paths, opened) = (distinct.len(), Instant::now());
        let mut changes = state.subscribe();
        let settled = changes.wait_for(|it| it.failure.is_some() || it.answered.len() == paths);
        let _some_never_say_so = tokio::time::timeout(SYNC_TIMEOUT, settled).await.is_ok();
        Ok(Self { state, paths, opened, interval, _tasks: tasks })
    }

    pub(crate) fn read(&self, address: &Address) -> Result<DeviceReport, SwitchError> {
        let now = Instant::now();
        self.state.send_modify(|state| state.facts.forget_the_old(now));
        let state = self.state.borrow();
        state.failure.clone().map_or(Ok(()), Err)?;
        let refusals: Vec<_> = state.answered.values().flatten().collect();
        if let Some(why) = refusals.first().filter(|_| refusals.len() == self.paths) {
            // Some switches answer a wrong password in this way.
            let cause = format!("{address} refuses every path ({why})");
            let error = SwitchError::new(cause, "check `vendor`, the login, and what it may read");
            return Err(error.then(Recovery::ReconnectRarely));
        }
        let report = assemble::report(&state.facts, Instant::now())?;
        if report.ports.iter().any(|port| !port.readings.is_empty()) {
            return Ok(report);
        }
        let last = state.facts.last_counter_heard();
        let silence = now - last.unwrap_or(self.opened);
        let error = match last {
            Some(_) => SwitchError::new(
                format!("{address} has sent no counter for {}", Period::roughly(silence.as_secs())),
                "check its telemetry service, or set a longer interval",
            ),
            None => SwitchError::new(
                format!(
                    "{address} is subscribed to, but sends no counter that its vendor file knows"
                ),
                "check `vendor`, and what the account may read",
            ),
        };
        let is_dead = silence > LONGEST_SILENCE.max(patience(self.interval));
        Err(error.then(if is_dead { Recovery::Reconnect } else { Recovery::Wait }))
    }
}

fn key(path: &GnmiPath) -> (String, String) {
    (path.target.clone(), path.text.clone())
}

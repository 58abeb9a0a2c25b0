//! The loop that keeps asking one switch.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use railsight_ethernet::{Device, DeviceReport};
use railsight_model::Period;
use tokio::time::MissedTickBehavior;

use crate::error::{Recovery, bounded};
use crate::settings::Address;
use crate::switch::{Access, Login};
use crate::{Switch, SwitchError, gnmi, nxapi, snmp};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF_AFTER_LOGIN: Duration = Duration::from_secs(300);
/// For one whole round of questions.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

enum Session {
    Gnmi(gnmi::Session),
    Nxapi(nxapi::Session),
    Snmp(snmp::Session),
}

struct Connection {
    session: Session,
    ip: IpAddr,
}

struct Failure {
    error: SwitchError,
    backoff: Duration,
    retry_at: Instant,
}

impl Switch {
    /// Tells at once and then once each [`Self::interval`], until it is dropped. While it waits to
    /// connect again, it tells the last error.
    pub async fn watch(
        self,
        usual_interval: Duration,
        mut tell: impl FnMut(Result<DeviceReport, SwitchError>) + Send,
    ) {
        let interval = self.interval(usual_interval);
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut connection, mut failure) = (None, None::<Failure>);
        let refusals = Refusals::new(&self.name);
        loop {
            let now = ticks.tick().await.into_std();
            if let Some(failure) = failure.as_ref().filter(|failure| now < failure.retry_at) {
                tell(Err(failure.error.clone()));
                continue;
            }
            let is_new = connection.is_none();
            let read = self.read(&mut connection, interval, &refusals);
            let outcome = tokio::time::timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| {
                Err(SwitchError::new(
                    format!("{} took over {} to answer", self.address, Period(READ_TIMEOUT)),
                    "check the load on its CPU",
                ))
            });
            match &outcome {
                Err(error) if error.recovery != Recovery::Wait => {
                    connection = None;
                    failure = Some(Failure::after(failure, error.clone(), now, interval));
                }
                _ => failure = None,
            }
            if is_new && outcome.is_ok() && matches!(self.access, Access::Gnmi(..)) {
                // Ticks fall a little after the switch's samples, so that they do not race them.
                ticks.reset_after(interval + interval / 4);
            }
            tell(outcome);
        }
    }

    async fn read(
        &self,
        connection: &mut Option<Connection>,
        interval: Duration,
        refusals: &Refusals,
    ) -> Result<DeviceReport, SwitchError> {
        let Connection { session, ip } = match connection {
            Some(connection) => connection,
            None => connection.insert(self.connect(interval, refusals).await?),
        };
        let mut report = match session {
            Session::Gnmi(session) => session.read(&self.address)?,
            Session::Nxapi(session) => session.read(self, refusals).await?,
            Session::Snmp(session) => session.read(self, refusals).await?,
        };
        if report.ports.iter().all(|port| port.readings.is_empty()) {
            return Err(SwitchError::new(
                format!("{} answers, but with no counter that its vendor file knows", self.address),
                "check `vendor`, and what the account may read",
            ));
        }
        report.device = Device::Switch(self.name.clone());
        report.vendor = Some(self.family.clone());
        report.addresses.retain(|address| address != ip);
        report.addresses.insert(0, *ip);
        Ok(report)
    }

    async fn connect(
        &self,
        interval: Duration,
        refusals: &Refusals,
    ) -> Result<Connection, SwitchError> {
        let resolved = self.resolve().await?;
        let session = match &self.access {
            Access::Gnmi(tls, login) => {
                let (login, refusals) = (Login::read(login)?, refusals.clone());
                let opened = gnmi::Session::open(self, tls.as_ref(), login, interval, refusals);
                Session::Gnmi(opened.await?)
            }
            Access::Nxapi(tls, login) => {
                Session::Nxapi(nxapi::Session::open(self, tls.as_ref(), Login::read(login)?)?)
            }
            Access::Snmp(security) => {
                Session::Snmp(snmp::Session::open(self, resolved, security).await?)
            }
        };
        Ok(Connection { session, ip: resolved.ip() })
    }

    async fn resolve(&self) -> Result<SocketAddr, SwitchError> {
        let Address { host, port } = &self.address;
        let lookup = tokio::net::lookup_host((host.as_str(), *port));
        let found = tokio::time::timeout(CONNECT_TIMEOUT, lookup).await.ok().and_then(Result::ok);
        // Many SNMP agents listen only for IPv4.
        found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6)).ok_or_else(|| {
            SwitchError::new(format!("cannot find the host {host}"), "check the name and DNS")
        })
    }
}

impl Failure {
    fn after(last: Option<Self>, error: SwitchError, now: Instant, interval: Duration) -> Self {
        let longest = match error.recovery {
            Recovery::ReconnectRarely => LONGEST_BACKOFF_AFTER_LOGIN,
            _ => LONGEST_BACKOFF,
        };
        let backoff = last.map_or(interval, |last| last.backoff * 2).min(longest);
        Self { error, backoff, retry_at: now + backoff }
    }
}

/// Logs each path, command or OID that a switch refuses, but only the first time.
#[derive(Clone)]
pub(crate) struct Refusals {
    switch: Arc<str>,
    told: Arc<parking_lot::Mutex<BTreeSet<String>>>,
}

impl Refusals {
    fn new(switch: &str) -> Self {
        Self { switch: switch.into(), told: Arc::default() }
    }

    pub(crate) fn note(&self, question: &str, why: &str) {
        if self.told.lock().insert(question.into()) {
            tracing::warn!("{} refuses `{question}`: {}", self.switch, bounded(why));
        }
    }
}

//! SNMP v2c and v3: each column that the vendor file names is walked with GETBULK.

mod security;
mod tree;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use async_snmp::v3::ReportStatus;
use async_snmp::{Auth, Client, Error, ErrorStatus, Oid, Retry, UdpClient, Value, VarBind};
use railsight_ethernet::{DeviceReport, Odometer};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

pub(crate) use self::security::Security;
use self::tree::tree;
use crate::error::Recovery;
use crate::facts::{Facts, Times};
use crate::watch::Refusals;
use crate::{Switch, SwitchError, assemble};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const CHECK_KEYS: &str = "check the password and `auth`, and the privacy password and `privacy`";
const RETRIES: u32 = 1;
/// So many counters fit in one frame.
const ROWS_IN_A_REQUEST: u32 = 40;
const MAX_ROWS_IN_A_COLUMN: usize = 100_000;

pub(crate) struct Session {
    client: UdpClient,
    /// With v3, the same user without its keys.
    keyless: Option<UdpClient>,
    rows_in_a_request: u32,
    /// Of the 32-bit counters in the last round.
    odometers: BTreeMap<Oid, Odometer>,
}

/// Why a walk gave nothing.
enum Stop {
    Refused(String),
    Failed(Box<Error>),
}

impl Session {
    pub(crate) async fn open(
        switch: &Switch,
        agent: SocketAddr,
        security: &Security,
    ) -> Result<Self, SwitchError> {
        let connect = |auth: Auth| async move {
            let retry = Retry::fixed(RETRIES, Duration::ZERO).unwrap_or_else(|_| Retry::none());
            let builder = Client::builder(agent, auth).request_timeout(REQUEST_TIMEOUT);
            builder.retry(retry).connect().await.map_err(|error| explain(switch, &error))
        };
        let keyless = match security {
            Security::User { login, .. } => Some(connect(Auth::usm(&login.username)).await?),
            Security::Community(_) => None,
        };
        let client = connect(security.read()?).await?;
        Ok(Self { client, keyless, rows_in_a_request: ROWS_IN_A_REQUEST, odometers: [].into() })
    }

    /// An agent's complaint about a v3 login cannot be authenticated, and so is ignored like any
    /// forgery. Asking again without keys tells a wrong login from an agent that is not there.
    async fn check_agent(&self, switch: &Switch) -> Result<(), SwitchError> {
        let (address, system) = (&switch.address, Oid::from_slice(&[1, 3, 6, 1, 2, 1, 1]));
        let is_silence = |error: &Error| matches!(cause(error), Error::Timeout { .. });
        let silence = |remedy| SwitchError::new(format!("{address} does not answer SNMP"), remedy);
        let Err(error) = bulk(&self.client, &system, 1).await else { return Ok(()) };
        Err(match &self.keyless {
            _ if !is_silence(&error) => explain(switch, &error),
            None => silence("check the address, the community, and whom the agent allows"),
            Some(keyless) => match bulk(keyless, &system, 1).await {
                Err(error) if is_silence(&error) => {
                    silence("check the address, and whom the agent allows")
                }
                Err(error) if is_unknown_user(&error) => explain(switch, &error),
                _ => refused_login(switch, &"it knows the user, but not these keys", CHECK_KEYS),
            },
        })
    }

    pub(crate) async fn read(
        &mut self,
        switch: &Switch,
        refusals: &Refusals,
    ) -> Result<DeviceReport, SwitchError> {
        let mut facts = Facts::of_one_round(switch.dialect.clone());
        let mut odometers = BTreeMap::new();
        self.check_agent(switch).await?;
        for column in switch.dialect.columns.iter().map(|arcs| Oid::from_slice(arcs)) {
            match self.walk(&column).await {
                Ok(rows) => {
                    facts.record(&tree(rows, &self.odometers, &mut odometers), Times::now())?
                }
                Err(Stop::Refused(why)) => refusals.note(&column.to_string(), &why),
                Err(Stop::Failed(error)) => {
                    // It is this column's fault only if the agent still answers otherwise.
                    self.check_agent(switch).await?;
                    refusals.note(&column.to_string(), &error.to_string());
                }
            }
        }
        self.odometers = odometers;
        assemble::report(&facts, Instant::now())
    }

    async fn walk(&mut self, column: &Oid) -> Result<Vec<VarBind>, Stop> {
        let mut rows = Vec::<VarBind>::new();
        while rows.len() < MAX_ROWS_IN_A_COLUMN {
            let from = rows.last().map_or(column, |row| &row.oid);
            let batch = match bulk(&self.client, from, self.rows_in_a_request).await {
                Ok(batch) if batch.is_empty() => return Ok(rows),
                Ok(batch) => batch,
                Err(error) if is_too_big(&error) && self.rows_in_a_request > 1 => {
                    self.rows_in_a_request /= 2;
                    continue;
                }
                Err(error) => return Err(Stop::Failed(error)),
            };
            for row in batch {
                if !row.oid.starts_with(column) || matches!(row.value, Value::EndOfMibView) {
                    return Ok(rows);
                } else if row.oid <= *rows.last().map_or(column, |last| &last.oid) {
                    return Err(Stop::Refused("its rows are out of order".into()));
                }
                rows.push(row);
            }
        }
        Err(Stop::Refused(format!("it has more than {MAX_ROWS_IN_A_COLUMN} rows")))
    }
}

/// The library would log each failure as an error, without the switch's name.
async fn bulk(client: &UdpClient, after: &Oid, rows: u32) -> Result<Vec<VarBind>, Box<Error>> {
    client.get_bulk(std::slice::from_ref(after), 0, rows).with_subscriber(Dispatch::none()).await
}

fn cause(error: &Error) -> &Error {
    match error.exchange_source() {
        Error::SharedOperation { source } => cause(source),
        other => other,
    }
}

fn is_too_big(error: &Error) -> bool {
    matches!(cause(error), Error::Snmp { status: ErrorStatus::TooBig, .. })
}

fn is_unknown_user(error: &Error) -> bool {
    let Error::Report { status, .. } = cause(error) else { return false };
    matches!(**status, ReportStatus::UnknownUserName { .. })
}

fn refused_login(switch: &Switch, why: &dyn Display, remedy: &str) -> SwitchError {
    SwitchError::new(format!("{} refuses the login ({why})", switch.address), remedy)
        .then(Recovery::ReconnectRarely)
}

fn explain(switch: &Switch, error: &Error) -> SwitchError {
    match cause(error) {
        _ if is_unknown_user(error) => refused_login(switch, &"unknown user", "check the username"),
        Error::Report { status, .. } => refused_login(switch, status, CHECK_KEYS),
        Error::Auth { .. } => refused_login(switch, &"no authentication", CHECK_KEYS),
        Error::Snmp { status, .. } => refused_login(switch, status, "give it a view of the MIB"),
        other => SwitchError::new(
            format!("cannot talk to {} ({other})", switch.address),
            "check the address",
        ),
    }
}

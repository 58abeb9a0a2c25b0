//! One switch, with its settings checked.

use std::sync::Arc;
use std::time::Duration;

use railsight_model::{Period, text};

use crate::secret::{Secret, SecretSource};
use crate::settings::Address;
use crate::tls::Tls;
use crate::vendor::{Dialect, Vendor};
use crate::{Protocol, SwitchError, SwitchSettings, Vendors, snmp};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug)]
pub struct Switch {
    pub(crate) name: String,
    pub(crate) family: String,
    interval: Option<Period>,
    pub(crate) dialect: Arc<Dialect>,
    pub(crate) address: Address,
    pub(crate) access: Access,
}

#[derive(Clone, Debug)]
pub(crate) enum Access {
    Gnmi(Option<Tls>, Option<Login>),
    Nxapi(Option<Tls>, Option<Login>),
    Snmp(snmp::Security),
}

#[derive(Clone, Debug)]
pub(crate) struct Login {
    pub username: String,
    pub password: SecretSource,
}

impl Login {
    fn new(settings: &SwitchSettings) -> Result<Option<Self>, SwitchError> {
        let Some(username) = settings.username.clone() else { return Ok(None) };
        if username.is_empty() || username.contains(char::is_control) {
            return Err(SwitchError::new("the username is empty or not one line", "correct it"));
        }
        let (file, variable) = (settings.password_file.clone(), settings.password_env.clone());
        let password = SecretSource::new("password", file, variable)?.ok_or_else(|| {
            SwitchError::new("the username has no password", "set password_file or password_env")
        })?;
        Ok(Some(Self { username, password }))
    }

    pub(crate) fn read(login: &Option<Self>) -> Result<Option<(String, Secret)>, SwitchError> {
        login.as_ref().map(|it| Ok((it.username.clone(), it.password.read()?))).transpose()
    }
}

impl Switch {
    /// Checks all that needs no network, and so reads the secrets and certificates once.
    pub fn new(settings: SwitchSettings, vendors: &Vendors) -> Result<Self, SwitchError> {
        Self::checked(&settings, vendors).map_err(|error| {
            let name = text::excerpt(&settings.name);
            SwitchError::new(format!("switch `{name}`: {}", error.cause()), error.remedy())
        })
    }

    fn checked(settings: &SwitchSettings, vendors: &Vendors) -> Result<Self, SwitchError> {
        let SwitchSettings { name, protocol, interval, .. } = settings;
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || text::printable(name) != *name {
            return Err(SwitchError::new("that is no name", "use the switch's host name"));
        }
        if interval.is_some_and(|it| !(SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&it.0)) {
            let range = format!("{} to {}", Period(SHORTEST_INTERVAL), Period(LONGEST_INTERVAL));
            return Err(SwitchError::new("the interval is out of range", format!("use {range}")));
        }
        settings.refuse_idle_keys()?;
        let (vendor, dialect) = dialect(settings, vendors)?;
        let usual_port = match protocol {
            Protocol::Gnmi => 9339,
            Protocol::Nxapi if settings.tls == Some(crate::TlsMode::Off) => 80,
            Protocol::Nxapi => 443,
            Protocol::Snmp => 161,
        };
        let address = Address::parse(&settings.address, dialect.port.unwrap_or(usual_port))?;
        let login = Login::new(settings)?;
        let access = match protocol {
            Protocol::Gnmi => Access::Gnmi(Tls::new(settings)?, login),
            Protocol::Nxapi => Access::Nxapi(Tls::new(settings)?, login),
            Protocol::Snmp => Access::Snmp(snmp::Security::new(settings, login)?),
        };
        match &access {
            Access::Gnmi(tls, login) | Access::Nxapi(tls, login) => {
                Login::read(login)?;
                tls.as_ref().map(Tls::load).transpose()?;
            }
            Access::Snmp(security) => drop(security.read()?),
        }
        let (name, family) = (name.clone(), vendor.family.clone());
        Ok(Self { name, family, interval: *interval, dialect, address, access })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its own interval, or else `usual`, unless its vendor file says that this is too fast.
    pub fn interval(&self, usual: Duration) -> Duration {
        let shortest = self.dialect.min_interval.unwrap_or_default().0;
        let interval = self.interval.map_or(usual.max(shortest), |own| own.0);
        interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
    }
}

fn dialect<'a>(
    settings: &SwitchSettings,
    vendors: &'a Vendors,
) -> Result<(&'a Vendor, Arc<Dialect>), SwitchError> {
    let protocol = settings.protocol;
    let name = settings.vendor.as_deref().unwrap_or(match protocol {
        Protocol::Gnmi => "openconfig",
        Protocol::Nxapi => "nxos",
        Protocol::Snmp => "standard",
    });
    let found = vendors.get(name).and_then(|it| Some((it, it.dialects.get(&protocol)?.clone())));
    found.ok_or_else(|| {
        let able = vendors.iter().filter(|vendor| vendor.dialects.contains_key(&protocol));
        SwitchError::new(
            format!("there is no vendor file `{}` for {protocol}", text::excerpt(name)),
            format!("use one of {}", able.map(Vendor::name).collect::<Vec<_>>().join(", ")),
        )
    })
}

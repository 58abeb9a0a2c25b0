//! Which switch to ask: one that flags describe, or one of the configuration file's.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use railsight_model::{ByteSize, Period, text};
use railsight_switches::{Protocol, SnmpAuth, SnmpPrivacy, TlsMode};
use railsight_switches::{Switch, SwitchSettings, Vendors};
use serde::Deserialize;

use crate::args::Global;
use crate::input::Input;

#[derive(clap::Args)]
#[command(after_help = "--ca-file names the switch's own certificate, or its authority's.")]
pub(crate) struct ShowArgs {
    /// HOST or HOST:PORT; with --config, the name of one of its switches
    #[arg(value_name = "ADDRESS|NAME")]
    target: String,
    /// Take the switch from this file's [[switches]]
    #[arg(long, value_name = "FILE", conflicts_with = "Description")]
    config: Option<PathBuf>,
    /// A folder of your own vendor files, or one such file
    #[arg(long, value_name = "DIR")]
    vendors: Option<PathBuf>,
    /// The time between the two readings [default: 5s, or the least that the vendor allows]
    #[arg(long)]
    interval: Option<Period>,
    #[command(flatten)]
    description: Description,
}

#[derive(clap::Args)]
struct Description {
    /// gnmi, nxapi or snmp
    #[arg(long, required_unless_present = "config")]
    protocol: Option<Protocol>,
    /// One of `railsight switch vendors` [default: openconfig, nxos or standard, by the protocol]
    #[arg(long)]
    vendor: Option<String>,
    /// With SNMP, it chooses version 3
    #[arg(long)]
    username: Option<String>,
    /// A file that holds the password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// The name of a variable that holds it
    #[arg(long, value_name = "VARIABLE")]
    password_env: Option<String>,
    /// A file that holds the community of SNMP v2c
    #[arg(long, value_name = "FILE")]
    community_file: Option<PathBuf>,
    /// The name of a variable that holds it
    #[arg(long, value_name = "VARIABLE")]
    community_env: Option<String>,
    /// SNMPv3: sha, sha224, sha256, sha384 or sha512 [default: sha]
    #[arg(long)]
    auth: Option<SnmpAuth>,
    /// SNMPv3: aes, aes192, aes256, aes192c or aes256c [default: aes]
    #[arg(long)]
    privacy: Option<SnmpPrivacy>,
    /// A file that holds SNMPv3's privacy password [default: the password]
    #[arg(long, value_name = "FILE")]
    privacy_password_file: Option<PathBuf>,
    /// The name of a variable that holds it
    #[arg(long, value_name = "VARIABLE")]
    privacy_password_env: Option<String>,
    /// verify, unverified or off [default: verify]
    #[arg(long)]
    tls: Option<TlsMode>,
    /// The name in the switch's certificate [default: its address]
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
    /// A client certificate, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

/// The rest of the file is the server's business.
#[derive(Deserialize)]
struct Configuration {
    #[serde(default)]
    switches: Vec<SwitchSettings>,
    #[serde(default)]
    ethernet: Ethernet,
}

#[derive(Default, Deserialize)]
struct Ethernet {
    vendors: Option<PathBuf>,
}

impl ShowArgs {
    pub(super) fn switch(self, global: &Global) -> anyhow::Result<Switch> {
        let (mut settings, folder) = match &self.config {
            Some(file) => configured(file, &self.target)?,
            None => (self.description.settings(self.target, global)?, None),
        };
        settings.interval = self.interval.or(settings.interval);
        Ok(Switch::new(settings, &Vendors::load(self.vendors.or(folder).as_deref())?)?)
    }
}

impl Description {
    fn settings(self, address: String, global: &Global) -> anyhow::Result<SwitchSettings> {
        let protocol = self.protocol.context("give --protocol or --config")?;
        // RAILSIGHT_CA_FILE may be set for the server's sake.
        let verifies =
            protocol != Protocol::Snmp && self.tls.is_none_or(|it| it == TlsMode::Verify);
        Ok(SwitchSettings {
            // A URL is refused, but its password must not be quoted in the refusal.
            name: address.rsplit('@').next().unwrap_or_default().into(),
            address,
            protocol,
            vendor: self.vendor,
            interval: None,
            username: self.username,
            password_file: self.password_file,
            password_env: self.password_env,
            community_file: self.community_file,
            community_env: self.community_env,
            auth: self.auth,
            privacy: self.privacy,
            privacy_password_file: self.privacy_password_file,
            privacy_password_env: self.privacy_password_env,
            tls: self.tls,
            ca_file: global.ca_file.clone().filter(|_| verifies),
            server_name: self.server_name,
            tls_cert: self.tls_cert,
            tls_key: self.tls_key,
        })
    }
}

/// The switch of that name, and the folder of vendor files.
fn configured(file: &Path, name: &str) -> anyhow::Result<(SwitchSettings, Option<PathBuf>)> {
    let mut input = Input::open(file)?.with_limit(ByteSize(1 << 20));
    let text = input.text()?;
    // The line is not quoted, since it may be one on which somebody wrote a password.
    let Configuration { switches, ethernet } = toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("{}, line {line}: {}", file.display(), error.message())
    })?;
    let mut settings = switches.iter().find(|it| it.name == name).cloned().with_context(|| {
        let names = text::list(switches.iter().map(|it| &it.name));
        format!("{} has no switch `{}` among [{names}]", file.display(), text::excerpt(name))
    })?;
    let folder = file.parent().unwrap_or(file);
    settings.anchor_paths(folder);
    Ok((settings, ethernet.vendors.map(|vendors| folder.join(vendors))))
}

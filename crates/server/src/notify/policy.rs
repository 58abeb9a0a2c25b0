//! Who is notified, and what is added to every notification.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use railsight_model::{FindingId, Severity, text};
use serde::Deserialize;

use super::alerts::is_own_label;
use super::receiver::{Receiver, web_url};

/// Never repeats a URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotifyError(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiverKind {
    Alertmanager,
    Webhook,
}

impl ReceiverKind {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Alertmanager => "alertmanager",
            Self::Webhook => "webhook",
        }
    }
}

/// One `[[receivers]]` entry.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiverSettings {
    pub(super) kind: ReceiverKind,
    pub(super) name: Option<String>,
    pub(super) url: Option<String>,
    pub(super) url_file: Option<PathBuf>,
    pub(super) min_severity: Option<Severity>,
    pub(super) token_file: Option<PathBuf>,
    pub(super) username: Option<String>,
    pub(super) password_file: Option<PathBuf>,
    pub(super) ca_file: Option<PathBuf>,
}

impl ReceiverSettings {
    pub fn new(kind: ReceiverKind, url: &str) -> Self {
        let (name, url_file, min_severity, token_file, username, password_file, ca_file) =
            Default::default();
        let url = Some(url.into());
        Self {
            kind,
            name,
            url,
            url_file,
            min_severity,
            token_file,
            username,
            password_file,
            ca_file,
        }
    }

    /// Relative paths start at `folder`.
    pub fn anchor_paths(&mut self, folder: &Path) {
        let Self { url_file, token_file, password_file, ca_file, .. } = self;
        for path in [url_file, token_file, password_file, ca_file].into_iter().flatten() {
            *path = folder.join(&path);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct NotifyPolicy {
    pub(super) receivers: Vec<Receiver>,
    pub(super) labels: BTreeMap<String, String>,
    /// Without a slash at its end.
    external_url: Option<String>,
}

impl NotifyPolicy {
    /// Reads the receivers' files, and dials nobody.
    pub fn new(
        settings: &[ReceiverSettings],
        external_url: Option<&str>,
        labels: BTreeMap<String, String>,
    ) -> Result<Self, NotifyError> {
        let (mut receivers, mut names) = (Vec::new(), BTreeSet::new());
        for (number, settings) in (1..).zip(settings) {
            let kind = settings.kind.as_str();
            let fault = |cause| NotifyError(format!("receiver {number} ({kind}): {cause}"));
            let receiver = Receiver::new(settings).map_err(fault)?;
            if !names.insert(receiver.name.clone()) {
                return Err(fault("it repeats an earlier one. Give each its own `name`".into()));
            }
            receivers.push(receiver);
        }
        labels.keys().try_for_each(|name| check_label(name)).map_err(NotifyError)?;
        let external_url = external_url.map(link_base).transpose().map_err(NotifyError)?;
        Ok(Self { receivers, labels, external_url })
    }

    /// The finding's page in the console.
    pub(super) fn link_to(&self, id: FindingId) -> Option<String> {
        Some(format!("{}/findings/{id}", self.external_url.as_ref()?))
    }
}

fn link_base(written: &str) -> Result<String, String> {
    let url = web_url(written).map_err(|cause| format!("external_url: {cause}"))?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() || url.fragment().is_some() {
        return Err("external_url goes to every receiver. Leave out its login, `?` and `#`".into());
    }
    Ok(url.as_str().trim_end_matches('/').into())
}

fn check_label(name: &str) -> Result<(), String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let fault = match name {
        _ if !is_valid => "must be a letter, and then letters, digits and `_`",
        _ if is_own_label(name) => "is a label that railsight sets. Choose another name",
        _ => return Ok(()),
    };
    Err(format!("notifications.labels: `{}` {fault}", text::excerpt(name)))
}

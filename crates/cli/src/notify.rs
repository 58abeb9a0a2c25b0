//! The flags and settings for notifications.

use clap::Args;
use railsight_server::{NotifyPolicy, ReceiverKind, ReceiverSettings};

use crate::config::Config;

/// The URLs stay text here, since clap would repeat a bad one, secret and all.
#[derive(Args, Default)]
pub(crate) struct NotifyArgs {
    /// Send findings to the Alertmanager at this URL; may be repeated
    #[arg(long, value_name = "URL")]
    alertmanager: Vec<String>,
    /// Post findings as JSON to this URL; may be repeated
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
    /// Where browsers reach this server, for the links in notifications [default: no links]
    #[arg(long, value_name = "URL")]
    external_url: Option<String>,
}

/// Flags add to the file's receivers: trying one out must not turn off the pager.
pub(crate) fn policy(args: &NotifyArgs, config: &Config) -> anyhow::Result<NotifyPolicy> {
    let mut receivers = config.receivers.clone();
    for (kind, urls) in
        [(ReceiverKind::Alertmanager, &args.alertmanager), (ReceiverKind::Webhook, &args.webhook)]
    {
        receivers.extend(urls.iter().map(|url| ReceiverSettings::new(kind, url)));
    }
    let file = &config.notifications;
    let external_url = args.external_url.as_deref().or(file.external_url.as_deref());
    Ok(NotifyPolicy::new(&receivers, external_url, file.labels.clone().unwrap_or_default())?)
}

//! Draining and resuming. Slurm holds all the state: a node is ours by the mark on its reason.

use std::time::Duration;

use railsight_model::NodeName;
use tokio::time::{Instant, sleep};

use super::control::{Node, create_reservation, delete_reservation, note, scontrol};
use super::{Drain, Settings};

/// All nodes check themselves at one moment, so counting and draining need a lock. A reservation
/// is one: its name is unique in the cluster, and it runs out if its holder dies.
const LOCK: &str = "railsight-drain";
/// Longer than Slurm lets a health check live.
const LOCK_MINUTES: u64 = 2;
const LOCK_RETRY: Duration = Duration::from_millis(500);

pub(super) enum Health {
    Sound,
    Faulty(String),
    Unknown,
}

/// Says what it did, or why it held back.
pub(super) async fn act(
    name: &NodeName,
    health: &Health,
    mode: Drain,
    settings: &Settings,
) -> anyhow::Result<Option<String>> {
    if mode == Drain::Off || matches!(health, Health::Unknown) {
        return Ok(None);
    }
    let node = Node::named(name).await?;
    Ok(Some(match health {
        Health::Faulty(_) if node.is_drained_by_us() => "stays drained".into(),
        Health::Faulty(_) if node.is_out_of_service() => left_alone(&node),
        Health::Faulty(why) => drain(name, why, mode, settings).await?,
        _ if !node.is_drained_by_us() => return Ok(None),
        _ if mode == Drain::DryRun => "would be resumed".into(),
        _ => {
            // RESUME would also bring back a node that is down.
            scontrol(&["update", &format!("NodeName={name}"), "State=UNDRAIN"]).await?;
            "resumed".into()
        }
    }))
}

fn left_alone(node: &Node) -> String {
    format!("left alone, since it is out of service already: {}", node.reason)
}

async fn drain(
    name: &NodeName,
    why: &str,
    mode: Drain,
    settings: &Settings,
) -> anyhow::Result<String> {
    let give_up_at = Instant::now() + settings.deadline.0;
    loop {
        if let Some(refusal) = at_the_cap(settings).await? {
            return Ok(refusal);
        } else if mode == Drain::DryRun {
            return Ok("would be drained".into());
        }
        match create_reservation(LOCK, name, LOCK_MINUTES, &["Flags=OVERLAP,IGNORE_JOBS"]).await {
            Ok(()) => break,
            Err(_) if Instant::now() < give_up_at => sleep(LOCK_RETRY).await,
            Err(error) => {
                return Err(
                    error.context(format!("not drained, for want of the reservation {LOCK}"))
                );
            }
        }
    }
    let outcome = drain_under_lock(name, why, settings).await;
    if let Err(error) = delete_reservation(LOCK).await {
        tracing::warn!("{error:#}. The reservation {LOCK} will run out by itself");
    }
    outcome
}

async fn drain_under_lock(
    name: &NodeName,
    why: &str,
    settings: &Settings,
) -> anyhow::Result<String> {
    if let Some(refusal) = at_the_cap(settings).await? {
        return Ok(refusal);
    }
    let node = Node::named(name).await?;
    if node.is_out_of_service() {
        return Ok(left_alone(&node));
    }
    let (node, reason) = (format!("NodeName={name}"), format!("Reason={}", note(why)));
    scontrol(&["update", &node, "State=DRAIN", &reason]).await?;
    Ok("drained".into())
}

async fn at_the_cap(settings: &Settings) -> anyhow::Result<Option<String>> {
    let (drained, most) = (Node::count_drained_by_us().await?, settings.max_drained);
    Ok((drained >= most).then(|| {
        format!("not drained: railsight has drained {drained}, and slurm.max_drained is {most}")
    }))
}

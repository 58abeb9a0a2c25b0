//! The agent's hooks around a scheduled pass.

use railsight_model::NodeName;

use super::Settings;
use super::control::{Node, create_reservation, delete_reservation};
use crate::output::{Verdict, say};

fn reservation_of(node: &NodeName) -> String {
    format!("railsight-bench-{node}")
}

pub(super) async fn reserve(settings: &Settings, node: &NodeName) -> anyhow::Result<Verdict> {
    let (name, minutes) = (reservation_of(node), settings.reserve_for.0.as_secs().div_ceil(60));
    let obstacle = try_to_reserve(&name, node, minutes).await?;
    match &obstacle {
        Some(state) => say!("{node} is not free: Slurm has it as {state}"),
        None => say!("{node} is reserved for {}, as {name}", settings.reserve_for),
    }
    Ok(Verdict::problem_if(obstacle.is_some()))
}

/// The node's state, if that stood in the way.
async fn try_to_reserve(
    name: &str,
    node: &NodeName,
    minutes: u64,
) -> anyhow::Result<Option<String>> {
    // An agent that was killed may have left one.
    delete_reservation(name).await?;
    if let Some(state) = obstacle_on(node).await? {
        return Ok(Some(state));
    }
    // Without IGNORE_JOBS and OVERLAP, Slurm refuses a node that was taken since we looked.
    match create_reservation(name, node, minutes, &[]).await {
        Err(error)
            if error.to_string().contains("overlap") || error.to_string().contains("busy") =>
        {
            return Ok(Some("reserved or busy".into()));
        }
        created => created?,
    }
    // It goes by jobs' time limits, and so overlooks one that is ending.
    let obstacle = obstacle_on(node).await;
    if !matches!(obstacle, Ok(None)) {
        delete_reservation(name).await?;
    }
    obstacle
}

/// Its state, unless that is idle. One that we drained needs measuring to get back.
async fn obstacle_on(node: &NodeName) -> anyhow::Result<Option<String>> {
    let node = Node::named(node).await?;
    // `reserved` lags behind the reservations, so those are for Slurm to judge.
    let is_harmless = |flag: &str| {
        ["idle", "reserved", "cloud", "dynamic_norm"].contains(&flag)
            || flag == "drain" && node.is_drained_by_us()
    };
    let state = node.state.to_lowercase();
    Ok((!state.split('+').all(is_harmless)).then_some(state))
}

pub(super) async fn release(node: &NodeName) -> anyhow::Result<Verdict> {
    match delete_reservation(&reservation_of(node)).await? {
        true => say!("{node} is released"),
        false => say!("{node} has no reservation of ours"),
    }
    Ok(Verdict::Fine)
}

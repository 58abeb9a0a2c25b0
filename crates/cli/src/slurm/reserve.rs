//! The agent's hooks around a scheduled pass.

use railsight_model::NodeName;

use super::Settings;
use super::control::{Node, create_reservation, delete_reservation};
use crate::output::{Verdict, say};

fn reservation_of(node: &NodeName) -> String {
    format!("railsight-bench-{node}")
}

pub(super) async fn reserve(settings: &Settings, node: &NodeName) -> anyhow::Result<Verdict> {
    let name = reservation_of(node);
    // An agent that was killed may have left one.
    delete_reservation(&name).await?;
    let mut obstacle = obstacle_on(&Node::named(node).await?, &[]);
    if obstacle.is_none() {
        let minutes = settings.reserve_for.0.as_secs().div_ceil(60);
        // Without IGNORE_JOBS and OVERLAP, Slurm refuses a node that was taken since we looked.
        create_reservation(&name, node, minutes, &[]).await?;
        // It overlooks a job that is ending, so we look again.
        let found = Node::named(node).await.map(|it| obstacle_on(&it, &["reserved"]));
        if !matches!(found, Ok(None)) {
            delete_reservation(&name).await?;
        }
        obstacle = found?;
    }
    match &obstacle {
        Some(state) => say!("{node} is not free: Slurm has it as {state}"),
        None => say!("{node} is reserved for {}, as {name}", settings.reserve_for),
    }
    Ok(Verdict::problem_if(obstacle.is_some()))
}

/// Its state, unless that is plain idle. One that we drained needs measuring to get back.
fn obstacle_on(node: &Node, expected: &[&str]) -> Option<String> {
    let is_harmless = |flag: &str| {
        ["idle", "cloud", "dynamic_norm"].iter().chain(expected).any(|it| flag == *it)
            || flag == "drain" && node.is_drained_by_us()
    };
    let state = node.state.to_lowercase();
    (!state.split('+').all(is_harmless)).then_some(state)
}

pub(super) async fn release(node: &NodeName) -> anyhow::Result<Verdict> {
    match delete_reservation(&reservation_of(node)).await? {
        true => say!("{node} is released"),
        false => say!("{node} has no reservation of ours"),
    }
    Ok(Verdict::Fine)
}

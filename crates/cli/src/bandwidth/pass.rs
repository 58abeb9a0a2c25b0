//! Waiting for a pass, and telling how it goes.

use std::time::Duration;

use anyhow::bail;
use railsight_api::{Client, PassQuery, PassRequest, PassState, PassStatus};
use railsight_model::text;

use crate::daemon::stop_on_signal;

const POLL: Duration = Duration::from_millis(200);

/// An interrupt calls the pass off: nobody wants load that they have stopped watching.
pub(super) async fn run(client: &Client, request: &PassRequest) -> anyhow::Result<PassStatus> {
    let stop = stop_on_signal()?;
    let mut status = client.start_pass(request).await?;
    let mut told_of_queue = false;
    while !status.state.is_over() {
        if stop.run_until_cancelled(tokio::time::sleep(POLL)).await.is_none() {
            client.cancel_pass(status.id).await?;
            bail!("interrupted: the pass is called off, and the runs that had ended are kept");
        }
        let mut latest = client.pass(status.id, &PassQuery { skip: status.runs.len() }).await?;
        if latest.state == PassState::Queued && !std::mem::replace(&mut told_of_queue, true) {
            tracing::info!("waiting for hosts that another pass has");
        }
        if latest.rounds > status.rounds && !latest.pairs.is_empty() {
            let pairs = latest.pairs.iter().map(|[a, b]| format!("{a} ↔ {b}"));
            tracing::info!("round {}: {}", latest.rounds, text::list(pairs));
        }
        status.runs.append(&mut latest.runs);
        status = PassStatus { runs: status.runs, ..latest };
    }
    Ok(status)
}

/// Why the pass did not measure all that it was asked to.
pub(super) fn shortcomings(status: &PassStatus) -> Vec<String> {
    const SHOWN: usize = 20;
    let left_out = status
        .left_out
        .iter()
        .take(SHOWN)
        .map(|host| format!("{} is left out: {}", host.node, host.reason));
    let more = (status.left_out.len() > SHOWN)
        .then(|| format!("{} more are left out", status.left_out.len() - SHOWN));
    let cancelled =
        (status.state == PassState::Cancelled).then(|| "the pass was called off".into());
    left_out
        .chain(more)
        .chain(status.notes.clone())
        .chain(cancelled)
        .map(|line| text::printable(&line).into())
        .collect()
}

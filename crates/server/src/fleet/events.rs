//! Events that subnet managers send.

use std::time::Duration;

use jiff::Timestamp;
use railsight_api::{EventBatch, ReportedEvent};
use railsight_model::{Event, EventKind, text};
use railsight_store::Change;

use super::{Decision, Refusal};

/// One bad event refuses them all.
pub(crate) fn decide_events(batch: EventBatch, now: Timestamp) -> Decision {
    if batch.events.len() > EventBatch::MAX_EVENTS {
        return Err(Refusal::Invalid(format!("events: more than {}", EventBatch::MAX_EVENTS)));
    }
    let change = |(index, ReportedEvent { age_ms, kind, summary }): (usize, _)| {
        let refuse = |fault| Err(Refusal::Invalid(format!("events[{index}].{fault}")));
        if !may_be_sent(kind) {
            return refuse(format!("kind: only the server records `{kind}`"));
        } else if !(1..=EventBatch::MAX_SUMMARY_BYTES).contains(&summary.len()) {
            return refuse(format!("summary: not 1 to {} bytes", EventBatch::MAX_SUMMARY_BYTES));
        }
        let at = now - Duration::from_millis(u64::from(age_ms));
        Ok(Change::Event(Event::on_host(at, kind, &batch.node, text::printable(&summary).into())))
    };
    batch.events.into_iter().enumerate().map(change).collect()
}

/// The agents' token must not be able to forge what an operator did, or a finding.
fn may_be_sent(kind: EventKind) -> bool {
    use EventKind::*;
    matches!(
        kind,
        SmRole | SubnetUp | Routing | LinkLost | LinkReturned | Repartitioned | SmProblem | Other
    )
}

//! What an operator can do about a finding.

use std::time::Duration;

use railsight_api::{AcknowledgeRequest, RetestRequest, SilenceRequest};
use railsight_model::{Finding, FindingId, PassId, Retest};
use tokio::task::block_in_place;

use super::Desk;
use crate::fleet::{Fleet, Refusal};
use crate::keeper::Origin;

const PASS_POLL: Duration = Duration::from_millis(250);

impl Desk {
    /// Without a request, ends the silence.
    pub async fn set_silence(
        &self,
        id: FindingId,
        request: Option<SilenceRequest>,
    ) -> Result<Finding, Refusal> {
        let decide = move |fleet: &Fleet, now| fleet.decide_silence(id, request, now);
        self.handle.change(Origin::Operator, decide).await?;
        self.handle.fleet().finding(id)
    }

    /// Without a request, takes the acknowledgement back.
    pub async fn set_acknowledgement(
        &self,
        id: FindingId,
        request: Option<AcknowledgeRequest>,
    ) -> Result<Finding, Refusal> {
        let decide = move |fleet: &Fleet, now| fleet.decide_acknowledgement(id, request, now);
        self.handle.change(Origin::Operator, decide).await?;
        self.finding(id).await
    }

    pub async fn start_retest(
        &self,
        id: FindingId,
        request: &RetestRequest,
    ) -> Result<Retest, Refusal> {
        let Self { handle, podium, .. } = self;
        let (entry, now) = (self.entry(id).await?, handle.now());
        let (mut trial, pass) =
            block_in_place(|| handle.fleet().prepare_retest(entry, request, &handle.scene(), now))?;
        match pass
            .map(|pass| podium.with_fleet(|conductor, fleet| conductor.request(fleet, &pass, now)))
        {
            Some(Ok(pass)) => trial.status.pass = Some(pass.id),
            Some(Err(refusal)) => trial.note_pass_over(vec![refusal.to_string()]),
            None => {}
        }
        let pass = trial.status.pass;
        handle.note(move |fleet, _| fleet.begin_retest(trial));
        if let Some(pass) = pass {
            podium.hurry();
            tokio::spawn(self.clone().await_pass(pass));
        }
        let decide = move |fleet: &Fleet, now| fleet.decide_retest_event(id, now);
        handle.change(Origin::Operator, decide).await?;
        handle.fleet().retest(id)
    }

    async fn await_pass(self, id: PassId) {
        let notes = loop {
            match self.podium.with(|conductor| conductor.status(id, usize::MAX)) {
                Ok(pass) if pass.state.is_over() => {
                    let left_out = pass.left_out.iter();
                    let left_out = left_out.map(|it| format!("{}: {}", it.node, it.reason));
                    break left_out.chain(pass.notes).collect();
                }
                Ok(_) if self.handle.has_stopped() => return,
                Ok(_) => tokio::time::sleep(PASS_POLL).await,
                Err(refusal) => break vec![refusal.to_string()],
            }
        };
        self.handle.note(move |fleet, _| fleet.note_pass_over(id, &notes));
    }
}

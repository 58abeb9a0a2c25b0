//! What operators may change. Each change leaves an event.

use jiff::Timestamp;
use railsight_api::{AcknowledgeRequest, HostMode, ModeRequest, SilenceRequest};
use railsight_model::{Acknowledgement, Event, EventKind, Finding, FindingId, NodeName, text};
use railsight_store::{Change, HostRecord, Service};

use super::{Decision, Fleet, Refusal};

const MAX_TEXT_BYTES: usize = 1000;

impl Fleet {
    pub(crate) fn decide_mode(
        &self,
        node: &NodeName,
        request: ModeRequest,
        now: Timestamp,
    ) -> Decision {
        let ModeRequest { mode, duration, reason } = request;
        let what = match (mode, duration) {
            (HostMode::Maintenance, Some(duration)) => format!("is in maintenance for {duration}"),
            (HostMode::Maintenance, None) => "is in maintenance".into(),
            (HostMode::Retired, None) => "is retired".into(),
            (HostMode::Active, None) => "is back in service".into(),
            (_, Some(_)) => {
                return Err(Refusal::Invalid("duration: only maintenance can have one".into()));
            }
        };
        let summary = with_text(format!("{node} {what}"), "reason", reason.as_deref())?;
        let service = Service { mode, until: duration.map(|duration| now + duration.0), reason };
        Ok(noted(self.record(node)?.with_service(service), summary, now))
    }

    pub(crate) fn decide_port_use(
        &self,
        node: &NodeName,
        port: &str,
        unused: bool,
        now: Timestamp,
    ) -> Decision {
        let mut record = self.record(node)?.clone();
        let nics = &record.host.inventory.nics;
        let Some(nic) = nics.iter().find(|nic| nic.answers_to(port)) else {
            let known = text::list(nics.iter().map(|nic| nic.label()));
            return Err(Refusal::NotFound(format!(
                "{node} has no port `{}`. It has {known}",
                text::excerpt(port)
            )));
        };
        let summary = format!(
            "{node} {} is marked {}",
            nic.label(),
            if unused { "unused" } else { "in use" }
        );
        if unused {
            record.unused_ports.insert(nic.name.clone());
        } else if record.unused_ports.remove(&nic.name) {
            record.history.forget_link_downs(|name| *name == nic.name);
        }
        Ok(noted(record, summary, now))
    }

    /// Without a request, ends the silence.
    pub(crate) fn decide_silence(
        &self,
        id: FindingId,
        request: Option<SilenceRequest>,
        now: Timestamp,
    ) -> Decision {
        let mut entry = self.ledger.entry(id).ok_or_else(|| not_open(id))?;
        entry.silence(request.as_ref().map(|request| now + request.duration.0));
        let summary = match request {
            Some(SilenceRequest { duration, reason }) => {
                with_text(format!("{id} is silenced for {duration}"), "reason", reason.as_deref())?
            }
            None => format!("{id} is no longer silenced"),
        };
        let event = entry.event(now, EventKind::Operator, summary);
        Ok(vec![Change::Finding(entry.into()), Change::Event(event)])
    }

    /// Without a request, takes the acknowledgement back.
    pub(crate) fn decide_acknowledgement(
        &self,
        id: FindingId,
        request: Option<AcknowledgeRequest>,
        now: Timestamp,
    ) -> Decision {
        let mut entry = self.ledger.entry(id).ok_or_else(|| not_open(id))?;
        let summary = match &request {
            Some(AcknowledgeRequest { note }) => {
                with_text(format!("{id} is acknowledged"), "note", note.as_deref())?
            }
            None => format!("{id} is no longer acknowledged"),
        };
        entry.finding.acknowledged = request.map(|it| Acknowledgement { at: now, note: it.note });
        let event = entry.event(now, EventKind::Operator, summary);
        Ok(vec![Change::Finding(entry.into()), Change::Event(event)])
    }

    pub(crate) fn finding(&self, id: FindingId) -> Result<Finding, Refusal> {
        self.ledger.entry(id).map(|entry| entry.finding).ok_or_else(|| not_open(id))
    }
}

fn not_open(id: FindingId) -> Refusal {
    Refusal::NotFound(format!("no finding {id} is open. `railsight findings` lists those that are"))
}

fn with_text(summary: String, field: &str, text: Option<&str>) -> Result<String, Refusal> {
    match text {
        Some(text) if text.len() > MAX_TEXT_BYTES => {
            Err(Refusal::Invalid(format!("{field}: longer than {MAX_TEXT_BYTES} bytes")))
        }
        Some(text) => Ok(format!("{summary}: {text}")),
        None => Ok(summary),
    }
}

fn noted(record: HostRecord, summary: String, now: Timestamp) -> Vec<Change> {
    let event = Event::on_host(now, EventKind::Operator, &record.host.name, summary);
    vec![Change::Host(record.into()), Change::Event(event)]
}

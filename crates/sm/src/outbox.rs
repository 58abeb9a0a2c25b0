//! Events on their way to the server. The manager only ever appends to a bounded queue.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_api::{Client, ClientError, EventBatch, ReportedEvent};
use railsight_model::{EventKind, NodeName, text};
use tokio::sync::Notify;

/// Past this many, the oldest go.
const CAPACITY: usize = 2_000;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    posted: Notify,
}

#[derive(Default)]
struct Queue {
    /// Without a server, or after the last event, nothing is taken.
    is_open: bool,
    waiting: VecDeque<Posted>,
    dropped: u64,
    /// Dropped since the server was last told so.
    untold: usize,
}

struct Posted {
    at: Instant,
    kind: EventKind,
    text: String,
}

impl Outbox {
    pub(crate) fn open(&self) {
        self.queue.lock().is_open = true;
    }

    pub(crate) fn close(&self) {
        self.queue.lock().is_open = false;
        self.posted.notify_one();
    }

    pub(crate) fn post(&self, kind: EventKind, text: &str) {
        let mut queue = self.queue.lock();
        if !queue.is_open {
            return;
        }
        if queue.waiting.len() == CAPACITY {
            queue.waiting.pop_front();
            (queue.dropped, queue.untold) = (queue.dropped + 1, queue.untold + 1);
        }
        let text = cut(text).into();
        queue.waiting.push_back(Posted { at: Instant::now(), kind, text });
        self.posted.notify_one();
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.queue.lock().dropped
    }

    /// Returns once the outbox is closed and empty.
    pub(crate) async fn deliver(&self, client: &Client, node: &NodeName) {
        while let Some(batch) = self.next_batch().await {
            let mut delay = FIRST_RETRY;
            while let Err(error) = client.add_events(&request(node, &batch)).await {
                if matches!(error, ClientError::Refused { status: 400 | 404 | 405 | 413, .. }) {
                    tracing::warn!("the server takes no events from this manager: {error}");
                    self.queue.lock().dropped += batch.len() as u64;
                    break;
                } else if delay == FIRST_RETRY {
                    tracing::warn!("events are held back: {error}");
                }
                tokio::time::sleep(delay).await;
                delay = SLOWEST_RETRY.min(delay * 2);
            }
        }
    }

    async fn next_batch(&self) -> Option<Vec<Posted>> {
        loop {
            match self.queue.lock().take() {
                Some(batch) if batch.is_empty() => {}
                batch => return batch,
            }
            self.posted.notified().await;
        }
    }
}

impl Queue {
    /// `None` if there will never be more.
    fn take(&mut self) -> Option<Vec<Posted>> {
        let Some(oldest) = self.waiting.front() else { return self.is_open.then(Vec::new) };
        let gap = (self.untold > 0).then(|| Posted {
            at: oldest.at,
            kind: EventKind::SmProblem,
            text: format!("dropped {} before this one", text::count(self.untold, "event")),
        });
        self.untold = 0;
        let count = self.waiting.len().min(EventBatch::MAX_EVENTS - 1);
        Some(gap.into_iter().chain(self.waiting.drain(..count)).collect())
    }
}

fn request(node: &NodeName, batch: &[Posted]) -> EventBatch {
    let events = batch.iter().map(|posted| ReportedEvent {
        age_ms: posted.at.elapsed().as_millis().try_into().unwrap_or(u32::MAX),
        kind: posted.kind,
        summary: cut(&format!("manager on {node}: {}", posted.text)).into(),
    });
    EventBatch { node: node.clone(), events: events.collect() }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(EventBatch::MAX_SUMMARY_BYTES)]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use axum::http::StatusCode;
    use axum::{Json, Router, routing};
    use railsight_api::EventReceipt;

    use super::*;

    /// Empties `outbox` into a server that answers its first requests with `refusals`.
    async fn delivered(outbox: &Outbox, refusals: &'static [u16]) -> Vec<String> {
        let state = Arc::new(Mutex::new((refusals.iter(), Vec::new())));
        let server_s = state.clone();
        let add = async move |Json(batch): Json<EventBatch>| {
            let (refusals, summaries) = &mut *server_s.lock();
            if let Some(&status) = refusals.next() {
                return Err((StatusCode::from_u16(status).unwrap(), r#"{"error": "no"}"#));
            }
            let stored = batch.events.len();
            assert!(stored <= EventBatch::MAX_EVENTS);
            summaries.extend(batch.events.into_iter().map(|event| event.summary));
            Ok(Json(EventReceipt { stored }))
        };
        let (listener, address) = railsight_api::listen(([127, 0, 0, 1], 0).into(), "").unwrap();
        let router = Router::new().route("/api/v1/events", routing::post(add));
        tokio::spawn(async { axum::serve(listener, router).await });
        let client = Client::new(address.to_string().parse().unwrap(), Arc::new(|| None), None);
        outbox.close();
        outbox.deliver(&client.unwrap(), &NodeName::lossy("sm1")).await;
        std::mem::take(&mut state.lock().1)
    }

    fn holding(count: usize) -> Outbox {
        let outbox = Outbox::default();
        outbox.open();
        (0..count).for_each(|n| outbox.post(EventKind::LinkLost, &n.to_string()));
        outbox
    }

    #[tokio::test]
    async fn the_newest_events_outlast_an_outage_and_the_gap_is_told() {
        let outbox = holding(CAPACITY + 3);
        let summaries = delivered(&outbox, &[503, 401]).await;
        assert_eq!(summaries[0], "manager on sm1: dropped 3 events before this one");
        assert!(
            (3..CAPACITY + 3).map(|n| format!("manager on sm1: {n}")).eq(summaries[1..].to_vec())
        );
        assert_eq!(outbox.dropped(), 3);
    }

    #[tokio::test]
    async fn a_batch_that_the_server_will_never_take_holds_up_no_other() {
        let outbox = holding(EventBatch::MAX_EVENTS);
        assert_eq!(delivered(&outbox, &[400]).await.len(), 1);
        assert_eq!(outbox.dropped(), EventBatch::MAX_EVENTS as u64 - 1);
    }
}

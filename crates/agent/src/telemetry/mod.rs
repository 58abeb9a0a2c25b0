//! The counters and settings of this host's ports, for the server and for `/metrics`.
//!
//! One thread reads them, and only when asked. A device that hangs holds up that thread alone.

mod metrics;

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use railsight_api::Client;
use railsight_host::Lldp;
use railsight_host::ethernet::{Reader, Reading};
use railsight_model::Inventory;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

pub(crate) use self::metrics::{write, write_ports};
use crate::{Settings, Shared};

/// Scrapes that follow one another faster share a reading.
const FRESH: Duration = Duration::from_secs(1);
const SCRAPE_PATIENCE: Duration = Duration::from_secs(2);
const HUNG: Duration = Duration::from_secs(30);

pub(crate) struct Telemetry {
    /// Holds one request, which serves all who ask meanwhile. Dropping it ends the thread.
    bell: SyncSender<()>,
    latest: watch::Receiver<Option<Arc<Taken>>>,
}

pub(crate) struct Taken {
    at: Instant,
    reading: Reading,
}

impl Telemetry {
    pub(crate) fn start(
        settings: &Settings,
        lldp: Arc<Lldp>,
        mut inventory: watch::Receiver<Arc<Inventory>>,
    ) -> Self {
        let selection = settings.selection.clone();
        let mut reader = Reader::live(settings.node.clone()).with_selection(selection);
        Self::reading_with(move || {
            if inventory.borrow_and_update().has_changed() {
                reader.rescan();
            }
            reader.read(&lldp.heard())
        })
    }

    fn reading_with(mut read: impl FnMut() -> Reading + Send + 'static) -> Self {
        let ((bell, requests), (publish, latest)) = (mpsc::sync_channel(1), watch::channel(None));
        thread::spawn(move || {
            for () in requests {
                let reading = read();
                publish.send_replace(Some(Arc::new(Taken { at: Instant::now(), reading })));
            }
        });
        Self { bell, latest }
    }

    /// A new reading if one comes soon, and otherwise the last.
    pub(crate) async fn for_scrape(&self) -> Option<Arc<Taken>> {
        let mut latest = self.latest.clone();
        let is_fresh =
            latest.borrow_and_update().as_ref().is_some_and(|it| it.at.elapsed() < FRESH);
        // A request that is still waiting shows that the thread is held up.
        if !is_fresh && self.bell.try_send(()).is_ok() {
            let _may_be_late = timeout(SCRAPE_PATIENCE, latest.changed()).await;
        }
        latest.borrow().clone()
    }

    /// However long it takes.
    async fn next(&self) -> Option<Arc<Taken>> {
        let mut latest = self.latest.clone();
        latest.mark_unchanged();
        let _may_be_ringing = self.bell.try_send(());
        if timeout(HUNG, latest.changed()).await.is_err() {
            tracing::warn!("a NIC has not answered for {HUNG:?}, so no counters are reported");
            latest.changed().await.ok()?;
        }
        latest.borrow().clone()
    }
}

/// Sends a report at the interval that the server last named. None is kept for later: totals
/// lose nothing by a gap.
pub(crate) async fn report(
    mut interval: watch::Receiver<Option<Duration>>,
    client: Client,
    shared: Arc<Shared>,
) {
    let (mut had_ports, mut has_complained) = (false, false);
    while let Some(every) = interval.wait_for(Option::is_some).await.ok().and_then(|it| *it) {
        let due = Instant::now() + every;
        let Some(taken) = shared.telemetry.next().await else { return };
        let report = &taken.reading.report;
        if std::mem::replace(&mut had_ports, !report.ports.is_empty()) || had_ports {
            let outcome = client.add_telemetry(report).await;
            // The uplink tells of a server that is away.
            let refusal = outcome.err().filter(|_| shared.uplink.lock().connected);
            if let Some(error) = refusal.as_ref().filter(|_| !has_complained) {
                tracing::warn!("the ports' counters were not delivered: {error}");
            }
            has_complained = refusal.is_some();
        }
        tokio::select! {
            () = sleep_until(due) => {}
            _ = interval.changed() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use railsight_ethernet::{Device, DeviceReport};
    use railsight_model::NodeName;

    use super::*;

    #[tokio::test]
    async fn a_hung_device_holds_up_one_reading_and_then_no_scrape() {
        let ((begun, beginnings), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let telemetry = Telemetry::reading_with(move || {
            begun.send(()).unwrap();
            let _until_dropped = released.recv();
            let report = DeviceReport::new(Device::Host(NodeName::lossy("gpu1")), Vec::new());
            Reading { report, counters: Vec::new() }
        });
        telemetry.bell.send(()).unwrap();
        beginnings.recv().unwrap();
        telemetry.bell.send(()).unwrap();
        for _ in 0..100 {
            assert!(timeout(Duration::ZERO, telemetry.for_scrape()).await.unwrap().is_none());
        }
        drop(release);
        assert!(telemetry.next().await.is_some());
        drop(telemetry);
        assert!(beginnings.iter().count() <= 2);
    }
}

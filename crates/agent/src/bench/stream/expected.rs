//! The streams that the server has told this agent to expect. Nobody gets to send any other.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use railsight_model::{Failure, JobId};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Test, rdma, tcp};
use crate::Shared;
use crate::fault::Fault;
use crate::peer::{Answer, Channel};

#[derive(Clone, Default)]
pub(crate) struct Expected(Arc<Mutex<HashMap<JobId, Place>>>);

struct Place {
    /// Taken by the one connection that steers the stream.
    unclaimed: Option<Claim>,
    lanes: mpsc::Sender<Channel>,
    _end: DropGuard,
}

struct Claim {
    test: Test,
    lanes: mpsc::Receiver<Channel>,
    ended: CancellationToken,
}

/// Dropping it ends the stream.
pub(crate) struct Expecting {
    expected: Expected,
    job: JobId,
}

impl Drop for Expecting {
    fn drop(&mut self) {
        self.expected.0.lock().remove(&self.job);
    }
}

impl Expected {
    pub(super) fn admit(&self, test: Test) -> Result<Expecting, String> {
        let job = test.job.id;
        let mut places = self.0.lock();
        let Entry::Vacant(place) = places.entry(job) else {
            return Err(format!("job {job} is already under way"));
        };
        let ((sender, lanes), ended) = (mpsc::channel(tcp::MAX_LANES), CancellationToken::new());
        let _end = ended.clone().drop_guard();
        place.insert(Place { unclaimed: Some(Claim { test, lanes, ended }), lanes: sender, _end });
        Ok(Expecting { expected: self.clone(), job })
    }

    /// Takes over a connection that is to carry the data of `job`.
    pub(crate) async fn add_lane(&self, mut lane: Channel, job: JobId) -> io::Result<()> {
        let lanes = self.0.lock().get(&job).map(|place| place.lanes.clone());
        let Some(seat) = lanes.and_then(|lanes| lanes.try_reserve_owned().ok()) else {
            return lane.send(&unexpected(job)).await;
        };
        lane.send(&Answer::Expected).await?;
        seat.send(lane);
        Ok(())
    }
}

/// Takes over the connection that is to steer `job`, until either end is done with it.
pub(crate) async fn serve(shared: &Shared, mut control: Channel, job: JobId) -> io::Result<()> {
    let claim = shared.streams.0.lock().get_mut(&job).and_then(|place| place.unclaimed.take());
    let Some(Claim { test, lanes, ended }) = claim else {
        return control.send(&unexpected(job)).await;
    };
    let follow = async {
        control.send(&Answer::Expected).await?;
        if test.stream.route.transport.is_rdma() {
            drop(lanes);
            rdma::follow(shared, &test, &mut control).await
        } else {
            tcp::follow(&test, &mut control, lanes).await
        }
    };
    ended.run_until_cancelled(follow).await.unwrap_or(Ok(()))
}

fn unexpected(job: JobId) -> Answer {
    Answer::Refused(Fault::new(Failure::Refused, format!("no stream is expected for job {job}")))
}

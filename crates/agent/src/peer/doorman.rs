//! Counts what is turned away from the probe port, and says so without flooding the log.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_model::vocabulary;

const LOG_INTERVAL: Duration = Duration::from_secs(60);

vocabulary! {
    pub enum Rejection {
        Garbage = "garbage",
        WrongKey = "wrong_key",
        /// The caller hung up or fell silent during the handshake.
        Unfinished = "unfinished",
        Crowded = "crowded",
    }
}

pub(crate) struct Doorman {
    port: u16,
    /// How many, and when the last was logged.
    rejected: Mutex<BTreeMap<Rejection, (u64, Option<Instant>)>>,
}

impl Doorman {
    pub(crate) fn new(port: u16) -> Self {
        Self {
            port,
            rejected: Mutex::new(Rejection::ALL.iter().map(|&why| (why, (0, None))).collect()),
        }
    }

    pub(crate) fn reject(&self, why: Rejection, peer: SocketAddr) {
        let mut rejected = self.rejected.lock();
        let (count, logged_at) = rejected.entry(why).or_default();
        *count += 1;
        if logged_at.is_some_and(|at| at.elapsed() < LOG_INTERVAL) {
            return;
        }
        *logged_at = Some(Instant::now());
        let (port, peer) = (self.port, peer.ip().to_canonical());
        let stranger = "If another service is expected on this port, move ours with --probe-ports; otherwise let only agents through to it";
        let (what, cure) = match why {
            Rejection::Garbage => ("sent garbage, not railsight's probe protocol", stranger),
            Rejection::Unfinished => {
                ("connected but never finished railsight's handshake", stranger)
            }
            Rejection::Crowded => ("found too many other callers in mid-handshake", stranger),
            Rejection::WrongKey => (
                "holds the wrong key",
                "Point both agents at the same server; give `railsight ping` the agent or admin token",
            ),
        };
        tracing::warn!(
            "probe port {port}: turned away {peer}, which {what} ({count} such so far). {cure}"
        );
    }

    pub(crate) fn counts(&self) -> Vec<(Rejection, u64)> {
        self.rejected.lock().iter().map(|(&why, &(count, _))| (why, count)).collect()
    }
}

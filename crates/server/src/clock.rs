//! The server's idea of now.

use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;

/// Wall time that never steps back, since windows and deadlines are reckoned in it.
pub(crate) struct Clock(Mutex<(Timestamp, Instant)>);

impl Clock {
    pub(crate) fn new() -> Self {
        Self(Mutex::new((Timestamp::now(), Instant::now())))
    }

    pub(crate) fn now(&self) -> Timestamp {
        let mut anchor = self.0.lock();
        let (wall, instant) = (Timestamp::now(), Instant::now());
        let steady = anchor.0 + (instant - anchor.1);
        if wall > steady {
            *anchor = (wall, instant);
        }
        wall.max(steady)
    }
}

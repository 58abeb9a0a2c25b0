//! A large fleet's map takes a while to make, so pages share one, and it is renewed beside them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_server::Desk;

use super::Map;

/// A map is renewed once it is this many times as old as it took to make.
const THRIFT: u32 = 30;
const RENEWED_AFTER: Duration = Duration::from_secs(15);
/// Nobody waits for a map that takes longer than this, unless the last is older than `MAX_AGE`.
const QUICK: Duration = Duration::from_millis(50);
const MAX_AGE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Made {
    map: Arc<Map>,
    at: Instant,
    took: Duration,
}

impl Made {
    fn is_due(&self) -> bool {
        self.at.elapsed() >= (self.took * THRIFT).min(RENEWED_AFTER)
    }
}

#[derive(Clone, Default)]
pub(crate) struct MapCache {
    latest: Arc<Mutex<Option<Made>>>,
    making: Arc<Mutex<()>>,
}

impl MapCache {
    pub(crate) fn get(&self, desk: &Desk) -> Arc<Map> {
        let latest = self.latest.lock().clone();
        match latest {
            Some(made) if !made.is_due() => made.map,
            Some(made) if made.took > QUICK && made.at.elapsed() < MAX_AGE => {
                self.prepare(desk);
                made.map
            }
            _ => self.renew(desk),
        }
    }

    /// Returns at once.
    pub(crate) fn prepare(&self, desk: &Desk) {
        if !self.making.is_locked() && self.latest.lock().as_ref().is_none_or(Made::is_due) {
            let (cache, desk) = (self.clone(), desk.clone());
            tokio::task::spawn_blocking(move || cache.renew(&desk));
        }
    }

    fn renew(&self, desk: &Desk) -> Arc<Map> {
        let _making = self.making.lock();
        if let Some(made) = self.latest.lock().as_ref().filter(|made| !made.is_due()) {
            return made.map.clone();
        }
        let at = Instant::now();
        let map = Arc::new(Map::new(desk.cabling()));
        let _dropped_after_the_lock =
            self.latest.lock().replace(Made { map: map.clone(), at, took: at.elapsed() });
        map
    }
}

//! A large fleet's map takes a while to make, so pages share one, and it is renewed beside them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_server::Desk;

use super::Map;

/// A map is renewed once it is this many times as old as it took to make.
const THRIFT: u32 = 30;
const RENEWED_AFTER: Duration = Duration::from_secs(15);
/// Nobody waits for a map that takes longer than this, as long as there is an older one.
const QUICK: Duration = Duration::from_millis(250);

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
    /// With its age.
    pub(crate) fn get(&self, desk: &Desk) -> (Arc<Map>, Duration) {
        let latest = self.latest.lock().clone();
        match latest.filter(|made| !made.is_due() || made.took > QUICK) {
            Some(made) => {
                self.prepare(desk);
                (made.map, made.at.elapsed())
            }
            None => (self.renew(desk), Duration::ZERO),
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

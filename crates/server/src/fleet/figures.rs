//! Many paths' figures in brief, for a heatmap.

use jiff::Timestamp;
use railsight_analysis::{Classes, PathClass, Track};
use railsight_api::PathState;
use railsight_model::{Micros, NodeName, Path, PathId};

use super::Fleet;
use super::views::Freshness;

/// Their median rides out one slow report, and still shows a fault within a few.
const LATEST_REPORTS: usize = 5;
/// One lost probe ends its round, so a lossy path has a report without answers now and then.
const SILENT_REPORTS: usize = 3;
const NOTABLE_SLOWNESS: f64 = 2.0;
const NOTABLE_LOSS: f64 = 0.005;

#[derive(Clone, Debug, PartialEq)]
pub struct PathFigure {
    pub id: PathId,
    pub source: NodeName,
    pub target: NodeName,
    pub state: PathState,
    /// The median of the latest few reports. None unless the path answers now.
    pub round_trip: Option<Micros>,
    /// Of the path's class.
    pub baseline: Option<Micros>,
    pub sent: u64,
    pub lost: u64,
}

impl Fleet {
    pub(crate) fn path_figures(
        &self,
        mut is_wanted: impl FnMut(&Path) -> bool,
        now: Timestamp,
    ) -> Vec<PathFigure> {
        let (freshness, mut figures) = (self.freshness(now), Vec::new());
        let classes = Classes::of(&self.measurements, &self.fabric).with_tracks(&self.measurements);
        for (class, tracks) in classes {
            let baseline = self.baselines.get(&class);
            let wanted = tracks.into_iter().filter(|track| is_wanted(&track.path));
            figures.extend(wanted.map(|track| figure(track, baseline, freshness)));
        }
        figures
    }

    pub(crate) fn path_figure(&self, id: PathId, now: Timestamp) -> Option<PathFigure> {
        let track = self.measurements.track(id)?;
        let baseline = self.baselines.get(&PathClass::of(&track.path, &self.fabric));
        Some(figure(track, baseline, self.freshness(now)))
    }
}

impl PathFigure {
    /// How many times its class's baseline it takes.
    pub fn slowness(&self) -> Option<f64> {
        Some(self.round_trip?.0 / self.baseline?.0)
    }

    /// Its loss or its slowness, whichever is worse. At about 1, it is worth a look.
    pub(super) fn trouble(&self) -> f64 {
        let loss = self.lost.saturating_sub(1) as f64 / self.sent.max(1) as f64;
        (self.slowness().unwrap_or(0.0) / NOTABLE_SLOWNESS).max(loss / NOTABLE_LOSS)
    }
}

fn figure(track: &Track, baseline: Option<Micros>, freshness: Freshness) -> PathFigure {
    let has_answered = || track.samples().rev().take(SILENT_REPORTS).any(|it| it.answered > 0);
    let state = match freshness.state_of(track) {
        PathState::Failed if has_answered() => PathState::Ok,
        state => state,
    };
    PathFigure {
        id: track.path.id,
        source: track.path.source.node.clone(),
        target: track.path.target.node.clone(),
        state,
        round_trip: latest_median(track).filter(|_| state == PathState::Ok),
        baseline,
        sent: track.sent(),
        lost: track.lost(),
    }
}

fn latest_median(track: &Track) -> Option<Micros> {
    let latest = track.samples().rev().take(LATEST_REPORTS);
    // On the stack, since a heatmap asks this of every path.
    let (mut medians, mut count) = ([Micros(0.0); LATEST_REPORTS], 0);
    for median in latest.filter_map(|sample| sample.p50) {
        (medians[count], count) = (median, count + 1);
    }
    let medians = &mut medians[..count];
    medians.sort_by(|a, b| a.0.total_cmp(&b.0));
    medians.get(medians.len() / 2).copied()
}

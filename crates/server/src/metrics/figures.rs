//! Latency and loss by class and by host, so that a view of the fleet need read no path's series.

use railsight_api::Figures;
use railsight_formats::exposition::{Exposition, Family, Labels};

/// What has no recent probes has no series.
pub(super) fn render(
    page: &mut Exposition,
    round_trip: &Family,
    loss: &Family,
    all: &[(Labels, &Figures)],
) {
    let summaries = all.iter().filter_map(|(labels, it)| Some((labels, it.round_trip?)));
    let round_trips = summaries.flat_map(|(labels, summary)| {
        [("p50", summary.p50_us), ("p99", summary.p99_us)]
            .map(|(name, time)| (labels.clone().with("statistic", name), time.seconds()))
    });
    page.gauge(round_trip, round_trips);
    let probed = all.iter().filter(|(_, it)| it.sent > 0);
    page.gauge(loss, probed.map(|(labels, it)| (labels.clone(), it.lost as f64 / it.sent as f64)));
}

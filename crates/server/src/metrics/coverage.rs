//! How much of the fabric is measured: nine series, whatever its size.

use railsight_api::CoverageCounts;
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};

pub(super) fn render(page: &mut Exposition, it: &CoverageCounts) {
    let mut gauge = |family, label, counts: &[(&str, usize)]| {
        let series =
            counts.iter().map(|&(value, n)| (Labels::default().with(label, value), n as f64));
        page.gauge(family, series);
    };
    gauge(
        catalogue::COVERAGE_NICS,
        "state",
        &[("measured", it.nics - it.nics_unmeasured), ("unmeasured", it.nics_unmeasured)],
    );
    gauge(
        catalogue::COVERAGE_LINKS,
        "state",
        &[
            ("covered", it.links_covered()),
            ("thin", it.links_thin),
            ("unmeasured", it.links_unmeasured),
        ],
    );
    gauge(
        catalogue::COVERAGE_PATHS,
        "course",
        &[
            ("exact", it.paths_exact),
            ("candidates", it.paths_candidates),
            ("sprayed", it.paths_sprayed),
            ("unknown", it.paths_unknown),
        ],
    );
}

//! The bandwidth matrix: a series for each slice, or past a cap, for each class.

use std::collections::HashMap;

use railsight_analysis::bandwidth::{Class, Family, Outlook, Series, Slice};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_model::{Collective, Freshness, Mesh, Outcome, Site, Tag};

struct Row {
    labels: Labels,
    busbw_gb_per_s: f64,
    latency_us: f64,
}

pub(super) fn render(page: &mut Exposition, outlook: &Outlook, max_series: usize) {
    let matrix = outlook.matrix;
    let mut exported_per_class = Vec::new();
    for &family in Family::ALL {
        let slices = || {
            let series = matrix.pairs().flat_map(|(_, pair)| &pair.series);
            let series = series.filter(move |series| Family::of(series.kind.collective) == family);
            series.flat_map(|series| series.slices.iter().map(move |slice| (series, slice)))
        };
        let per_class = slices().nth(max_series).is_some();
        exported_per_class.push((Labels::default().with("family", family), f64::from(per_class)));
        let (rows, scope) = if per_class {
            (
                by_class(outlook, slices(), max_series),
                " Past the cap on series, so this is each class's median.",
            )
        } else {
            (slices().map(|(series, slice)| by_slice(outlook, series, slice)).collect(), "")
        };
        let column =
            |value: fn(&Row) -> f64| rows.iter().map(move |row| (row.labels.clone(), value(row)));
        let last_success = matrix
            .last_success(family)
            .map(|at| (Labels::default(), at.as_millisecond() as f64 / 1e3));
        let runs = Outcome::ALL.iter().map(|&outcome| {
            (
                Labels::default().with("outcome", outcome),
                matrix.totals().get(&(family, outcome)).copied().unwrap_or(0),
            )
        });
        match family {
            Family::Nccl => {
                page.gauge(&catalogue::NCCL_BUSBW.noting(scope), column(|row| row.busbw_gb_per_s));
                page.gauge(&catalogue::NCCL_LATENCY.noting(scope), column(|row| row.latency_us));
                page.gauge(catalogue::NCCL_BENCH_LAST_SUCCESS, last_success);
                page.counter(catalogue::NCCL_BENCH_RUN, runs);
            }
            Family::Stream => {
                page.gauge(
                    &catalogue::STREAM_RATE.noting(scope),
                    column(|row| (row.busbw_gb_per_s * 1e9).round()),
                );
                page.gauge(catalogue::STREAM_LAST_SUCCESS, last_success);
                page.counter(catalogue::STREAM_RUNS, runs);
            }
        }
    }
    page.gauge(catalogue::BANDWIDTH_PER_CLASS, exported_per_class);
}

fn labels(
    collective: Collective,
    size_bytes: u64,
    sites: [&Site; 2],
    mesh: Mesh,
    ranks: Option<u32>,
    freshness: Freshness,
) -> Labels {
    let [src, dst] = sites;
    Labels::default()
        .with("collective", collective)
        .with("size_bytes", size_bytes)
        .with("src_provider", or_empty(&src.provider))
        .with("src_region", or_empty(&src.region))
        .with("dst_provider", or_empty(&dst.provider))
        .with("dst_region", or_empty(&dst.region))
        .with("src_gpu_model", or_empty(&src.gpu_model))
        .with("dst_gpu_model", or_empty(&dst.gpu_model))
        .with("mesh", mesh)
        .with("ranks", ranks.map(|ranks| ranks.to_string()).unwrap_or_default())
        .with("freshness", freshness)
}

fn or_empty(tag: &Option<Tag>) -> &str {
    tag.as_ref().map_or("", Tag::as_str)
}

fn by_slice(outlook: &Outlook, series: &Series, slice: &Slice) -> Row {
    let (matrix, kind, latest) = (outlook.matrix, &series.kind, slice.latest);
    let (sites, freshness) =
        (series.ends.map(|end| matrix.site(end)), outlook.rules.freshness(latest.at, outlook.now));
    let labels = labels(kind.collective, slice.size_bytes, sites, kind.mesh, kind.ranks, freshness)
        .with("src_node", matrix.name(series.ends[0]))
        .with("dst_node", matrix.name(series.ends[1]))
        .with("rail", kind.rail.as_ref().map_or("", |rail| rail.as_str()))
        .with("transport", or_empty(&kind.transport))
        .with("tool", or_empty(&kind.tool));
    Row { labels, busbw_gb_per_s: latest.busbw.0, latency_us: latest.latency.0 }
}

/// Should even the classes be too many, those with the most pairs are kept.
fn by_class<'a>(
    outlook: &Outlook,
    slices: impl Iterator<Item = (&'a Series, &'a Slice)>,
    max_series: usize,
) -> Vec<Row> {
    let mut members: HashMap<_, (Class, Vec<f64>, Vec<f64>)> = HashMap::new();
    for (series, slice) in slices.filter(|(series, _)| series.judges()) {
        let key = (
            Class::key(outlook.matrix, series, slice),
            outlook.rules.freshness(slice.latest.at, outlook.now),
        );
        let (_, busbws, latencies) = members
            .entry(key)
            .or_insert_with(|| (Class::of(outlook.matrix, series, slice), Vec::new(), Vec::new()));
        busbws.push(slice.latest.busbw.0);
        latencies.push(slice.latest.latency.0);
    }
    let mut classes: Vec<_> =
        members.into_iter().map(|((_, freshness), class)| (freshness, class)).collect();
    classes.sort_by(|(x, a), (y, b)| (b.1.len(), &a.0, x).cmp(&(a.1.len(), &b.0, y)));
    let median = |mut values: Vec<f64>| {
        let middle = values.len() / 2;
        *values.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let row = |(freshness, (class, busbws, latencies)): (Freshness, (Class, _, _))| Row {
        labels: labels(
            class.collective,
            class.size_bytes,
            class.sites.each_ref(),
            class.mesh,
            class.ranks,
            freshness,
        )
        .with("rail", if class.per_rail { "each" } else { "" }),
        busbw_gb_per_s: median(busbws),
        latency_us: median(latencies),
    };
    classes.into_iter().take(max_series).map(row).collect()
}

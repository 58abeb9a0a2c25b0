//! The flow collector, and the traffic of services and devices. No conversation has a series.

use railsight_api::{ExporterList, TrafficQuery};
use railsight_flows::{ExporterStatus, Row, Scope};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};

use crate::traffic::Collector;

const MAX_EXPORTERS: usize = 2048;
/// The busiest so many of each.
const SCOPES: [(Scope, usize); 2] = [(Scope::Service, 64), (Scope::Device, MAX_EXPORTERS)];

pub(super) fn render(page: &mut Exposition, collector: &Collector) {
    let list = collector.exporters();
    if list.collector.listeners.is_empty() {
        return;
    }
    render_intake(page, &list);
    page.counter(catalogue::FLOW_EVICTED, [(Labels::default(), collector.evicted().flows)]);

    let mut rows = Vec::new();
    for (scope, limit) in SCOPES {
        let view = collector.view(&TrafficQuery { by: Some(scope), ..Default::default() }, limit);
        let mut found = view.map(|view| view.rows).unwrap_or_default();
        // A switch that exports from two addresses must not have two series of one name.
        found.sort_by(|a, b| a.name.cmp(&b.name));
        found.dedup_by(|a, b| a.name == b.name);
        let labels = |row: &Row| Labels::default().with("scope", scope).with("name", &row.name);
        rows.extend(found.into_iter().map(|row| (labels(&row), row)));
    }
    render_rows(page, &rows);
}

fn render_intake(page: &mut Exposition, ExporterList { collector, exporters }: &ExporterList) {
    let counts = collector.counts;
    let rejected = [
        ("malformed_datagram", counts.malformed_datagrams),
        ("unsupported_datagram", counts.unsupported_datagrams),
        ("refused_datagram", counts.refused_datagrams),
        ("refused_template", counts.refused_templates),
        ("set_without_template", counts.sets_without_template),
        ("skipped_record", counts.skipped_records),
    ];
    page.counter(
        catalogue::FLOW_REJECTED,
        rejected.map(|(what, count)| (Labels::default().with("what", what), count)),
    );
    let mut each = |family, count: fn(&ExporterStatus) -> u64| {
        let series = exporters.iter().take(MAX_EXPORTERS).map(|exporter| {
            let labels = Labels::default().with("exporter", exporter.address);
            (labels.with("export", exporter.export), count(exporter))
        });
        page.counter(family, series);
    };
    each(catalogue::FLOW_DATAGRAMS, |of| of.datagrams);
    each(catalogue::FLOW_RECORDS, |of| of.records);
    each(catalogue::FLOW_LOST_DATAGRAMS, |of| of.lost_datagrams);
}

fn render_rows(page: &mut Exposition, rows: &[(Labels, Row)]) {
    let mut each = |family, value: fn(&Row) -> Option<f64>| {
        let series = rows.iter().filter_map(|(labels, row)| Some((labels.clone(), value(row)?)));
        page.gauge(family, series);
    };
    each(catalogue::TRAFFIC_RATE, |row| Some(row.gbit_per_s * 1e9 / 8.0));
    each(catalogue::TRAFFIC_MARKED_RATIO, |row| row.marked_ratio);
    each(catalogue::TRAFFIC_DROP_RATIO, |row| row.drop_ratio);
    each(catalogue::TRAFFIC_LATENCY, |row| Some(row.latency_us?.seconds()));
    let scores = rows.iter().flat_map(|(labels, Row { scores, .. })| {
        let parts = [
            ("congestion", scores.congestion),
            ("latency", scores.latency),
            ("drops", scores.drops),
            ("performance", scores.performance),
        ];
        parts.map(|(part, score)| Some((labels.clone().with("part", part), score?.into())))
    });
    page.gauge(catalogue::TRAFFIC_SCORE, scores.flatten());
}

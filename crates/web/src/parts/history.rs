//! Charts of what probes have measured.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use railsight_api::{LatencyPoint, LatencySeries, PathState, PathStatus};
use railsight_model::{Finding, Histogram, NicName, NodeName, Operation, PathResult, Period};
use railsight_server::Refusal;

use super::chart::{Axis, Chart, Line, seconds};
use super::controls::choice;
use super::paths::{kind_title, loss};
use super::unit::Unit;
use crate::view::View;

const WINDOWS: [&str; 4] = ["1h", "1d", "7d", "30d"];
/// Reports are read for so many of the paths' sources, and so many in all.
const MAX_SOURCES: usize = 4;
const MAX_REPORTS: u32 = 1200;
const POINTS: i64 = 60;

/// When the finding was open.
pub(crate) fn shade(finding: &Finding, now: Timestamp) -> (String, Range<Timestamp>) {
    (format!("{} open", finding.id), finding.opened_at..finding.resolved_at.unwrap_or(now))
}

/// The window that `since=` asks for, else the shortest that shows how `finding` began.
pub(crate) fn window(
    view: &View,
    finding: Option<&Finding>,
) -> Result<(Duration, Markup), Refusal> {
    let age =
        finding.map_or(Duration::from_hours(1), |it| Period::between(it.opened_at, view.now).0);
    let mut windows = WINDOWS.iter().filter_map(|window| window.parse::<Period>().ok());
    let fitting = windows.find(|window| window.0 > age.mul_f64(1.2));
    let chosen = view.value("since")?.or(fitting).unwrap_or(Period::from_secs(30 * 86_400));
    Ok((chosen.0, choice(view, "since", chosen, WINDOWS.map(|window| (window, window)))))
}

/// One NIC's round trips and loss, before those of the host's other NICs. Without a name, it is the
/// NIC that has been slowest.
pub(crate) fn of_nic(
    view: &View,
    (node, nic): (&NodeName, Option<&NicName>),
    window: Duration,
    finding: Option<&Finding>,
) -> Result<Markup, Refusal> {
    let history = view.wait(view.desk.latency(node.clone(), window))?;
    let slowness = |series: &&LatencySeries| {
        let ratios = series.points.iter().filter_map(|it| Some(it.p50_us?.0 / it.baseline_us?.0));
        (ratios.fold(0.0, f64::max) * 100.0) as u64
    };
    let nic = nic.or_else(|| Some(&history.series.iter().rev().max_by_key(slowness)?.nic));
    let (own, others): (Vec<_>, Vec<_>) =
        history.series.iter().partition(|it| Some(&it.nic) == nic);
    let is_alike = |other: &LatencySeries| {
        own.iter().any(|own| (own.transport, own.kind) == (other.transport, other.kind))
    };
    let middle = history.step_s as f64 / 2.0;
    let chart = |title: &str, unit, value: fn(&LatencyPoint) -> Option<f64>| {
        let points = |series: &LatencySeries| {
            let at = |point: &LatencyPoint| (seconds(point.at) + middle).min(seconds(view.now));
            Vec::from_iter(series.points.iter().filter_map(|it| Some((at(it), value(it)?))))
        };
        let named = own.iter().map(|it| Line::new(kind_title(it.kind), points(it)));
        let rest = others
            .iter()
            .filter(|it| is_alike(it))
            .map(|it| Line { name: None, points: points(it) });
        let transport = own.first().map_or("", |series| series.transport.title());
        let title = format!("{node} {} {transport} {title}", nic.map_or("", NicName::as_str));
        let axis = Axis::Time(view.now - window..view.now);
        let chart = Chart::new(title, unit, axis, named.chain(rest).collect());
        Chart { background: "other NICs", shade: finding.map(|it| shade(it, view.now)), ..chart }
            .show("Nothing was measured in this time. Choose a longer one.")
    };
    Ok(html! { div.pair {
        (chart("round trip", Unit::Micros, |point| Some(point.p50_us?.0)))
        (chart("loss", Unit::Ratio, |it| loss(it.sent, it.lost)))
    } })
}

/// The probes of one step in time.
#[derive(Default)]
struct Slot {
    round_trips: Histogram,
    /// Of the small probes, and of those that fill the MTU.
    sent: [u64; 2],
    lost: [u64; 2],
}

impl Slot {
    fn add(&mut self, result: &PathResult, judged: Operation) {
        result.round_trips.get(&judged).into_iter().for_each(|it| self.round_trips.merge(it));
        let sizes =
            [(result.answered(), result.lost), (result.large.answered.into(), result.large.lost)];
        for (size, (answered, lost)) in sizes.into_iter().enumerate() {
            self.sent[size] += answered + u64::from(lost);
            self.lost[size] += u64::from(lost);
        }
    }

    fn loss(&self, size: usize) -> Option<f64> {
        loss(self.sent[size], self.lost[size])
    }
}

/// The kept results of those of the paths that start at the first few sources.
fn results(view: &View, paths: &[&PathStatus]) -> Result<Vec<(Timestamp, PathResult)>, Refusal> {
    let mut seen = HashSet::new();
    let sources = paths.iter().map(|it| &it.path.source.node).filter(|&it| seen.insert(it));
    let sources = Vec::from_iter(sources.take(MAX_SOURCES));
    let wanted: HashSet<_> = paths.iter().map(|it| it.path.id).collect();
    let mut results = Vec::new();
    for source in &sources {
        for report in view.wait(view.desk.reports(source, MAX_REPORTS / sources.len() as u32))? {
            let of_paths = report.results.into_iter().filter(|it| wanted.contains(&it.path));
            results.extend(of_paths.map(|result| (report.measured_at, result)));
        }
    }
    Ok(results)
}

/// The round trips and loss of some paths together, from the reports that are still kept.
pub(crate) fn of_paths(
    view: &View,
    paths: &[PathStatus],
    finding: Option<&Finding>,
) -> Result<Markup, Refusal> {
    let Some(transport) = paths.first().map(|it| it.path.route.transport) else {
        return Ok(html! {});
    };
    let is_alike =
        |it: &&PathStatus| it.path.route.transport == transport && it.state != PathState::Isolated;
    let results = results(view, &Vec::from_iter(paths.iter().filter(is_alike)))?;
    let start = results.iter().map(|(at, _)| *at).min().unwrap_or(view.now);
    let step = (view.now.as_second() - start.as_second()) / POINTS;
    // Round, so that the points hold still from one update to the next.
    let step = [5, 10, 20, 30, 60].into_iter().find(|&round| round >= step).unwrap_or(step);
    let (mut slots, mut all) = (BTreeMap::<i64, Slot>::new(), Slot::default());
    for (at, result) in &results {
        for slot in [slots.entry(at.as_second() / step * step).or_default(), &mut all] {
            slot.add(result, Operation::judged_over(transport));
        }
    }
    let line = |name, value: &dyn Fn(&Slot) -> Option<f64>| {
        Line::new(name, slots.iter().filter_map(|(&at, slot)| Some((at as f64, value(slot)?))))
    };
    let quantile = |name, share| line(name, &|slot| Some(slot.round_trips.quantile(share)?.0));
    let mut losses = vec![line("probes", &|slot| slot.loss(0))];
    // Large probes are few, so their line is mere noise unless they fare far worse.
    if all.lost[1] >= 5 && all.loss(1) > all.loss(0).map(|small| 3.0 * small) {
        losses.push(line("probes that fill the MTU", &|slot| slot.loss(1)));
    }
    let charted = HashSet::<_>::from_iter(results.iter().map(|(_, result)| result.path)).len();
    let of = if paths.len() > 1 { format!(" on {charted} of the paths") } else { String::new() };
    let chart = |title, unit, lines| {
        let title = format!("{} {title}{of}", transport.title());
        let shade = finding.map(|it| shade(it, view.now)).filter(|(_, time)| time.end > start);
        Chart { shade, ..Chart::new(title, unit, Axis::Time(start..view.now), lines) }
            .show("No probe has been answered in the reports that are kept.")
    };
    Ok(html! { div.pair {
        (chart("round trip", Unit::Micros, vec![quantile("median", 0.5), quantile("p99", 0.99)]))
        (chart("loss", Unit::Ratio, losses))
    } })
}

//! Line charts, as SVG.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use jiff::Timestamp;
use maud::{Markup, html};

use super::unit::Unit;
use super::words::nothing;

const WIDTH: f64 = 580.0;
const HEIGHT: f64 = 190.0;
/// The plot within that.
const ACROSS: Range<f64> = 66.0..568.0;
const DOWN: Range<f64> = 10.0..166.0;
/// A line with no more points has a dot on each.
const MAX_DOTS: usize = 40;
/// The columns that tell their values when pointed at.
const READOUTS: f64 = 84.0;
/// Lines differ in their dashes too.
const STYLES: usize = 4;

#[derive(Clone)]
pub(crate) enum Axis {
    /// Points are at seconds since the epoch.
    Time(Range<Timestamp>),
    /// Points are at the base-2 logarithm of bytes.
    Size,
}

pub(crate) struct Line {
    /// None for the background: the others that a line is held against.
    pub name: Option<String>,
    /// From left to right.
    pub points: Vec<(f64, f64)>,
}

pub(crate) struct Chart {
    pub title: String,
    pub unit: Unit,
    pub axis: Axis,
    pub lines: Vec<Line>,
    /// What the unnamed lines are.
    pub background: &'static str,
    /// A level to draw, with its name.
    pub rule: Option<(&'static str, f64)>,
    /// A time to shade, with its name.
    pub shade: Option<(String, Range<Timestamp>)>,
}

pub(crate) fn seconds(at: Timestamp) -> f64 {
    at.as_millisecond() as f64 / 1e3
}

impl Line {
    pub(crate) fn new(name: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: Some(name.to_string()), points: points.into_iter().collect() }
    }
}

/// Turns values into places.
struct Scale {
    across: Range<f64>,
    top: f64,
}

impl Scale {
    fn x(&self, value: f64) -> f64 {
        let share = (value - self.across.start) / (self.across.end - self.across.start);
        tenths(ACROSS.start + share.clamp(0.0, 1.0) * (ACROSS.end - ACROSS.start))
    }

    fn y(&self, value: f64) -> f64 {
        tenths(DOWN.end - value / self.top * (DOWN.end - DOWN.start))
    }
}

pub(crate) fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Chart {
    pub(crate) fn new(title: impl ToString, unit: Unit, axis: Axis, lines: Vec<Line>) -> Self {
        Self {
            title: title.to_string(),
            unit,
            axis,
            lines,
            background: "",
            rule: None,
            shade: None,
        }
    }

    pub(crate) fn show(mut self, if_empty: &str) -> Markup {
        self.lines.retain(|line| !line.points.is_empty());
        let named = Vec::from_iter(self.lines.iter().filter(|line| line.name.is_some()));
        if named.is_empty() {
            return html! { figure.chart { figcaption { b { (self.title) } } (nothing(if_empty)) } };
        }
        let values = self.lines.iter().flat_map(|line| &line.points).map(|point| point.1);
        let least = if self.unit == Unit::Ratio { 0.01 } else { 1e-6 };
        let levels = levels(values.chain(self.rule.map(|rule| rule.1)).fold(least, f64::max));
        let scale = Scale { across: self.across(), top: levels[levels.len() - 1] };
        let style = |place: usize| format!("line{}", place % STYLES);
        html! {
            figure.chart {
                figcaption {
                    b { (self.title) }
                    @for (place, line) in named.iter().enumerate() {
                        (key(&style(place), line.name.as_deref().unwrap_or_default()))
                    }
                    @if named.len() < self.lines.len() { (key("others", self.background)) }
                    @if let Some((name, _)) = self.rule { (key("rule", name)) }
                    @if let Some((name, _)) = &self.shade { span { i.shade {} (name) } }
                }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(self.title) {
                    @if let Some((_, time)) = &self.shade {
                        @let [start, end] = [time.start, time.end].map(|at| scale.x(seconds(at)));
                        rect.shade x=(start) y=(DOWN.start) width=(tenths(end - start).max(1.0))
                            height=(DOWN.end - DOWN.start) {}
                    }
                    @for &level in &levels {
                        path.grid d={ "M" (ACROSS.start) " " (scale.y(level)) "H" (ACROSS.end) } {}
                        text.end x=(ACROSS.start - 6.0) y=(scale.y(level) + 3.5) {
                            (self.unit.show(level)
                                .replace(".00 ", " ")
                                .replace(".0 ", " ")
                                .replace(".0%", "%"))
                        }
                    }
                    @for (at, label) in self.ticks(&scale.across) {
                        text.middle x=(scale.x(at).min(WIDTH - 22.0)) y=(DOWN.end + 16.0) { (label) }
                    }
                    @for line in self.lines.iter().filter(|line| line.name.is_none()) {
                        (self.stroke(line, "others", &scale))
                    }
                    @if let Some((_, level)) = self.rule {
                        path.stroke.rule d={ "M" (ACROSS.start) " " (scale.y(level)) "H" (ACROSS.end) } {}
                    }
                    @for (place, line) in named.iter().enumerate().rev() {
                        (self.stroke(line, &style(place), &scale))
                    }
                    (self.readouts(&named, &scale))
                }
            }
        }
    }

    fn across(&self) -> Range<f64> {
        let places = self.lines.iter().flat_map(|line| &line.points).map(|point| point.0);
        let (start, end) = match &self.axis {
            Axis::Time(time) => (seconds(time.start), seconds(time.end)),
            Axis::Size => places.fold((f64::MAX, f64::MIN), |(a, b), at| (a.min(at), b.max(at))),
        };
        start..end.max(start + 1.0)
    }

    fn ticks(&self, across: &Range<f64>) -> Vec<(f64, String)> {
        const STEPS_S: [f64; 15] = [
            5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 10_800.0, 21_600.0,
            43_200.0, 86_400.0, 172_800.0, 432_000.0,
        ];
        let least = (across.end - across.start) / 7.0;
        let (step, format) = match STEPS_S.into_iter().find(|&step| step >= least).unwrap_or(least)
        {
            _ if matches!(self.axis, Axis::Size) => (least.ceil(), ""),
            step if step < 60.0 => (step, "%H:%M:%S"),
            step if step < 43_200.0 => (step, "%H:%M"),
            step if step < 86_400.0 => (step, "%a %H:%M"),
            step => (step, "%b %-d"),
        };
        let steps = (across.start / step).ceil() as i64..=(across.end / step).floor() as i64;
        steps.map(|count| count as f64 * step).map(|at| (at, self.place(at, format))).collect()
    }

    fn place(&self, at: f64, time_format: &str) -> String {
        match self.axis {
            Axis::Size => Unit::Bytes.show(at.exp2().round()),
            Axis::Time(_) => Timestamp::from_second(at as i64)
                .unwrap_or_default()
                .strftime(time_format)
                .to_string(),
        }
    }

    /// A line is broken where time passed without a point: nothing was measured there.
    fn stroke(&self, line: &Line, style: &str, scale: &Scale) -> Markup {
        let mut steps = Vec::from_iter(line.points.windows(2).map(|pair| pair[1].0 - pair[0].0));
        steps.sort_by(f64::total_cmp);
        let usual = steps.get(steps.len() / 2).filter(|_| matches!(self.axis, Axis::Time(_)));
        let longest = usual.map_or(f64::MAX, |usual| usual * 3.5);
        let (mut stroke, mut dots) = (String::new(), String::new());
        for run in line.points.chunk_by(|a, b| b.0 - a.0 <= longest) {
            for (place, &(at, value)) in run.iter().enumerate() {
                let (x, y) = (scale.x(at), scale.y(value));
                _ = write!(stroke, "{}{x} {y}", if place == 0 { 'M' } else { 'L' });
                if run.len() == 1 || line.points.len() <= MAX_DOTS && line.name.is_some() {
                    _ = write!(dots, "M{x} {y}h0");
                }
            }
        }
        html! {
            path class={ "stroke " (style) } d=(stroke) {}
            path class={ "stroke dots " (style) } d=(dots) {}
        }
    }

    /// Each tells the highest value of each line within it.
    fn readouts(&self, lines: &[&Line], scale: &Scale) -> Markup {
        let width = (ACROSS.end - ACROSS.start) / READOUTS;
        let mut columns = BTreeMap::<i64, (f64, BTreeMap<usize, f64>)>::new();
        for (place, line) in lines.iter().enumerate() {
            for &(at, value) in &line.points {
                let column =
                    columns.entry((scale.x(at) / width) as i64).or_insert((at, BTreeMap::new()));
                let highest = column.1.entry(place).or_insert(value);
                *highest = highest.max(value);
            }
        }
        html! { @for (column, (at, values)) in columns {
            rect.readout x=(tenths(column as f64 * width)) y=(DOWN.start) width=(tenths(width))
                height=(DOWN.end - DOWN.start) {
                title {
                    (self.place(at, "%b %-d %H:%M:%S"))
                    @for (line, value) in values {
                        " · " (lines[line].name.as_deref().unwrap_or_default()) " "
                        (self.unit.show(value))
                    }
                }
            }
        } }
    }
}

fn key(style: &str, name: &str) -> Markup {
    html! {
        span {
            svg.key viewBox="0 0 22 8" aria-hidden="true" {
                path class={ "stroke " (style) } d="M1 4H21" {}
            }
            (name)
        }
    }
}

/// From 0 to `highest` or just above, in a few round steps.
fn levels(highest: f64) -> Vec<f64> {
    let power = 10_f64.powf((highest / 4.0).log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|step| step * power);
    let step = steps.into_iter().find(|step| step * 5.0 >= highest).unwrap_or(10.0 * power);
    (0..=(highest / step).ceil() as usize).map(|count| count as f64 * step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_round_and_reach_the_highest_value() {
        assert_eq!(levels(370.0), [0.0, 100.0, 200.0, 300.0, 400.0]);
        for highest in [1e-6, 0.01, 0.043, 1.0, 4.1, 19.0, 39.9, 5e6] {
            let levels = levels(highest);
            assert!((3..=7).contains(&levels.len()) && levels[levels.len() - 1] >= highest * 0.999);
        }
    }

    #[test]
    fn a_line_does_not_bridge_a_time_without_figures() {
        let time = Timestamp::UNIX_EPOCH..Timestamp::from_second(100).unwrap();
        let line = Line::new("a", [0.0, 1.0, 2.0, 90.0, 91.0].map(|at| (at, 1.0)));
        let chart = Chart::new("", Unit::Count, Axis::Time(time), Vec::new());
        let stroke = chart.stroke(&line, "", &Scale { across: 0.0..100.0, top: 1.0 }).0;
        let (line, _dots) = stroke.split_once("</path>").unwrap();
        assert_eq!((line.matches('M').count(), line.matches('L').count()), (2, 3));
    }
}

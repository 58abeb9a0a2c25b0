//! Prometheus's text format, version 0.0.4.
//!
//! The official Rust client writes only OpenMetrics, whose counters `promtool check metrics` takes
//! for undocumented, and its families keep a series until it is deleted by hand. Writing from a
//! snapshot means that a series exists exactly as long as the thing it describes.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Duration;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    Counter,
    Histogram,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Counter => "counter",
            Self::Histogram => "histogram",
        }
    }
}

/// What the series of one name have in common. See the [catalogue](crate::catalogue).
#[derive(Clone, Debug)]
pub struct Family {
    pub name: Cow<'static, str>,
    pub kind: Kind,
    /// Names with spaces between them. A series may lack one that ends in `?`.
    pub(crate) labels: &'static str,
    pub help: Cow<'static, str>,
}

impl Family {
    pub fn label_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.labels.split_whitespace().map(|name| name.trim_end_matches('?'))
    }

    /// The same family, with `note` at the end of its help.
    pub fn noting(&self, note: &str) -> Self {
        Self { help: format!("{}{note}", self.help).into(), ..self.clone() }
    }

    fn declares(&self, Labels(labels): &Labels) -> bool {
        let plain = labels.replace(r"\\", "").replace("\\\"", "");
        let names = plain.split_terminator('"').step_by(2).map(|it| it.trim_matches([',', '=']));
        let names = Vec::from_iter(names);
        names.iter().all(|&name| self.label_names().any(|declared| declared == name))
            && self.labels.split_whitespace().all(|it| it.ends_with('?') || names.contains(&it))
    }
}

/// A series's labels, escaped once and reused across families.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(String);

impl Labels {
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        let comma = if self.0.is_empty() { "" } else { "," };
        let value =
            value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        self.0.extend([comma, name, "=\"", &value, "\""]);
        self
    }
}

/// Counts of observations in fixed buckets, as Prometheus wants a histogram.
#[derive(Clone, Debug)]
pub struct Buckets {
    bounds: &'static [f64],
    /// One more than `bounds`: the last takes what is above them all.
    counts: Vec<u64>,
    sum: f64,
}

impl Buckets {
    pub fn new(bounds: &'static [f64]) -> Self {
        Self { bounds, counts: vec![0; bounds.len() + 1], sum: 0.0 }
    }

    pub fn observe(&mut self, value: f64) {
        self.counts[self.bounds.partition_point(|&bound| bound < value)] += 1;
        self.sum += value;
    }
}

/// A page of metrics. A family without series is left out.
#[derive(Debug, Default)]
pub struct Exposition(String);

impl Exposition {
    pub fn gauge(&mut self, family: &Family, series: impl IntoIterator<Item = (Labels, f64)>) {
        self.family(family, Kind::Gauge, series, |page, labels, value| {
            page.sample(&family.name, "", &labels, value)
        });
    }

    /// Its name ends in `_total`.
    pub fn counter(&mut self, family: &Family, series: impl IntoIterator<Item = (Labels, u64)>) {
        self.family(family, Kind::Counter, series, |page, labels, value| {
            page.sample(&family.name, "", &labels, value)
        });
    }

    /// A counter of time. Its name ends in `_seconds_total`.
    pub fn timer(&mut self, family: &Family, series: impl IntoIterator<Item = (Labels, Duration)>) {
        self.family(family, Kind::Counter, series, |page, labels, time| {
            page.sample(&family.name, "", &labels, time.as_secs_f64())
        });
    }

    pub fn histogram<'a>(
        &mut self,
        family: &Family,
        series: impl IntoIterator<Item = (Labels, &'a Buckets)>,
    ) {
        self.family(family, Kind::Histogram, series, |page, labels, buckets| {
            let bounds = buckets.bounds.iter().map(f64::to_string).chain(["+Inf".into()]);
            let mut total = 0;
            for (bound, count) in bounds.zip(&buckets.counts) {
                total += count;
                page.sample(&family.name, "_bucket", &labels.clone().with("le", bound), total);
            }
            page.sample(&family.name, "_sum", &labels, buckets.sum);
            page.sample(&family.name, "_count", &labels, total);
        });
    }

    pub fn finish(self) -> String {
        self.0
    }

    fn family<T>(
        &mut self,
        family: &Family,
        kind: Kind,
        series: impl IntoIterator<Item = (Labels, T)>,
        write: impl Fn(&mut Self, Labels, T),
    ) {
        let mut series = series.into_iter().peekable();
        if let Some((labels, _)) = series.peek() {
            let (name, help) = (&*family.name, &*family.help);
            // So every test that scrapes a daemon holds the catalogue to what is exported.
            debug_assert!(family.kind == kind, "{name} is not declared as a {kind:?}");
            debug_assert!(family.declares(labels), "{name} is not declared with {labels:?}");
            let kind = family.kind.as_str();
            self.0.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        }
        series.for_each(|(labels, value)| write(self, labels, value));
    }

    fn sample(&mut self, name: &str, suffix: &str, Labels(labels): &Labels, value: impl Display) {
        let (open, close) = if labels.is_empty() { ("", "") } else { ("{", "}") };
        let _cannot_fail = writeln!(self.0, "{name}{suffix}{open}{labels}{close} {value}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn family(name: &'static str, kind: Kind, labels: &'static str) -> Family {
        Family { name: name.into(), kind, labels, help: "Help.".into() }
    }

    #[test]
    fn a_series_has_the_declared_labels_and_no_others() {
        let family = family("up", Kind::Gauge, "node nic?");
        let node = Labels::default().with("node", "a\",b=\\");
        assert!(family.declares(&node) && family.declares(&node.clone().with("nic", "")));
        assert!(!family.declares(&node.with("port", 1)));
        assert!(!family.declares(&Labels::default().with("nic", "eth0")));
    }

    #[test]
    fn a_label_value_cannot_start_a_series_of_its_own() {
        let mut page = Exposition::default();
        page.gauge(
            &family("up", Kind::Gauge, "switch"),
            [(Labels::default().with("switch", "a\"} 1\nevil{b=\"\\"), 1.5)],
        );
        assert_eq!(page.finish().lines().last(), Some(r#"up{switch="a\"} 1\nevil{b=\"\\"} 1.5"#));
    }

    #[test]
    fn buckets_are_cumulative_and_include_their_bound() {
        let mut buckets = Buckets::new(&[1.0, 2.0]);
        [1.0, 1.5, 9.0].into_iter().for_each(|value| buckets.observe(value));
        let mut page = Exposition::default();
        page.counter(&family("none_total", Kind::Counter, ""), []);
        page.histogram(&family("t", Kind::Histogram, ""), [(Labels::default(), &buckets)]);
        let expected = "# HELP t Help.\n# TYPE t histogram\nt_bucket{le=\"1\"} 1\nt_bucket{le=\"2\"} 2\n\
                        t_bucket{le=\"+Inf\"} 3\nt_sum 11.5\nt_count 3\n";
        assert_eq!(page.finish(), expected);
    }
}

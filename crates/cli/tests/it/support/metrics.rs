//! Reading a page of metrics.

use std::collections::BTreeMap;
use std::process::Command;

use super::process::run;

#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Debug)]
pub(crate) struct Page(pub String);

impl Page {
    /// The series of one name that have all of `labels`.
    pub(crate) fn select(&self, name: &str, labels: &[(&str, &str)]) -> Vec<Series> {
        let parse = |line: &str| {
            let (pairs, value) = line.strip_prefix(name)?.strip_prefix('{')?.rsplit_once("\"} ")?;
            let pairs = pairs.split("\",").filter_map(|pair| pair.split_once("=\""));
            Some(Series {
                labels: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
                value: value.parse().ok()?,
            })
        };
        let has_labels = |series: &Series| {
            labels
                .iter()
                .all(|&(name, value)| series.labels.get(name).is_some_and(|have| have == value))
        };
        self.0.lines().filter_map(parse).filter(has_labels).collect()
    }

    pub(crate) fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.select(name, labels).iter().map(|series| series.value).sum()
    }

    /// All that `promtool check metrics` has to say.
    pub(crate) fn promtool_remarks(&self) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.0).unwrap();
        let outcome =
            run(Command::new("promtool").args(["check", "metrics"]).stdin(file.reopen().unwrap()));
        assert_eq!(outcome.code == Some(0), outcome.stderr.is_empty(), "{outcome:?}");
        outcome.stderr.lines().map(Into::into).collect()
    }
}

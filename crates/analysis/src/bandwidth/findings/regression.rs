//! Figures that have fallen from what they were, and stayed there.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Bandwidth, Evidence, FindingKind, Subject, text};

use super::{BandwidthSuspicions, measured, pair_subject, retest, warning};
use crate::Topic;
use crate::bandwidth::class::{ClassKey, quantile};
use crate::bandwidth::matrix::sorted;
use crate::bandwidth::pair::SUSTAINED;
use crate::bandwidth::{Figure, Question, Slice, Survey};

/// Runs within this of a class's latest belong to its present.
const ONE_PASS: Duration = Duration::from_secs(12 * 3600);

pub(super) fn check(survey: &Survey, found: &mut BandwidthSuspicions) {
    let fallen_classes = check_classes(survey, found);
    for edge in &survey.edges {
        let Some(usual) =
            edge.figure().filter(|&usual| !fallen_classes.contains(&survey.class_key(usual)))
        else {
            continue;
        };
        // Some faults show only under the heaviest load.
        let largest =
            usual.series.slices.last().filter(|slice| slice.size_bytes > Question::USUAL_SIZE);
        let largest = largest
            .map(|slice| Figure { slice, ..usual })
            .filter(|largest| largest.at() >= usual.at());
        let fall = |figure: Figure<'_>| fall(figure.slice, survey.outlook.rules.regression_ratio);
        let Some((figure, fall)) =
            [usual].into_iter().chain(largest).find_map(|figure| Some((figure, fall(figure)?)))
        else {
            continue;
        };
        let ends @ [a, b] = sorted(survey.names(edge.ends));
        found.suspect(Topic::PairBandwidth(a.clone(), b.clone()), || {
            let since = format!("its last {} runs were low, the first of them {} ago", fall.runs, survey.age(fall.since));
            warning(
                FindingKind::BandwidthRegression,
                pair_subject(ends),
                format!("{a} ↔ {b} has fallen from {} to {} in {}", fall.from, figure.busbw(), survey.question.collective),
                [measured(survey, figure, Some(fall.from)), since.into()],
                format!(
                    "See what changed then with `railsight events --node {a}` and `--node {b}`. After the repair, run {}.",
                    retest(survey, &format!("{a} {b}"))
                ),
            )
        });
    }
}

struct Fall {
    from: Bandwidth,
    since: Timestamp,
    runs: usize,
}

fn fall(slice: &Slice, ratio: f64) -> Option<Fall> {
    let from = slice.past_level()?;
    let low = || slice.history().rev().take_while(|reading| reading.busbw.0 < from.0 * ratio);
    Some(Fall { from, since: low().last()?.at, runs: low().count() })
        .filter(|fall| fall.runs >= SUSTAINED)
}

/// When a whole class falls, as after a driver update, that is one finding and not one for each pair.
fn check_classes(survey: &Survey, found: &mut BandwidthSuspicions) -> HashSet<ClassKey> {
    let mut classes: HashMap<ClassKey, Vec<Figure>> = HashMap::new();
    for figure in survey.edges.iter().filter_map(|edge| edge.figure()) {
        classes.entry(survey.class_key(figure)).or_default().push(figure);
    }
    let mut has_fallen = |key: ClassKey, figures: &[Figure]| {
        let start = figures.iter().map(|figure| figure.at()).max()? - ONE_PASS;
        let present: Vec<_> = figures.iter().filter(|figure| figure.at() >= start).collect();
        let readings = figures.iter().flat_map(|figure| figure.slice.history());
        let mut past: Vec<_> = readings.filter(|old| old.at < start).map(|old| old.busbw).collect();
        // One slow host that is retested with many peers must not pass for the class.
        let hosts: HashSet<_> = present.iter().flat_map(|figure| figure.series.ends).collect();
        let is_in_all = |host| present.iter().all(|figure| figure.series.ends.contains(host));
        if present.len() < SUSTAINED.max(figures.len() / 4)
            || past.len() < SUSTAINED
            || hosts.iter().any(is_in_all)
        {
            return None;
        }
        let mut levels: Vec<_> =
            figures.iter().filter_map(|figure| figure.slice.past_level()).collect();
        let from = quantile(&mut past, 0.5)?.max(quantile(&mut levels, 0.5).unwrap_or_default());
        let mut now: Vec<_> = present.iter().map(|figure| figure.busbw()).collect();
        let to = quantile(&mut now, 0.75)
            .filter(|to| to.0 < from.0 * survey.outlook.rules.regression_ratio)?;

        let class = key.spelt_out(survey.outlook.matrix).to_string();
        let pairs = text::count(present.len(), "pair");
        let summary = Evidence {
            busbw_gb_per_s: Some(to),
            expected_gb_per_s: Some(from),
            ..format!("three in four of the {pairs} measured last are at or below {to}").into()
        };
        found.suspect(Topic::ClassBandwidth(class.clone()), || {
            warning(
                FindingKind::BandwidthRegression,
                Subject::Class { class: class.clone() },
                format!("a whole class has fallen from {from} to {to}: {class}"),
                [summary].into_iter().chain(present.iter().map(|&&figure| measured(survey, figure, Some(from)))),
                "Look for what these hosts share and what changed: driver, firmware, NCCL's version or settings, the switches' configuration, the provider's network.".into(),
            )
        });
        Some(key)
    };
    classes.iter().filter_map(|(&key, figures)| has_fallen(key, figures)).collect()
}

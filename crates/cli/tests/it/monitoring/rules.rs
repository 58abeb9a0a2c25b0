//! The rule file, its cases and its runbook.

use std::collections::BTreeSet;
use std::process::Command;

use railsight_model::FindingKind;
use serde_json::{Value, json};

use super::prometheus::Prometheus;
use super::{in_repository, read};
use crate::support::cluster::{Home, list};
use crate::support::process::run;

#[track_caller]
fn promtool(arguments: &str) {
    let folder = in_repository("deploy/prometheus");
    let outcome = run(Command::new("promtool").args(arguments.split(' ')).current_dir(folder));
    assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn promtool_passes_the_rules_their_cases_and_the_example() {
    promtool("check rules --lint-fatal rules.yml");
    promtool("check config --syntax-only prometheus.yml");
    promtool("test rules rules.test.yml");
}

/// Each word that follows `marker`, and the text from there to the next marker.
fn entries<'a>(text: &'a str, marker: &str) -> Vec<(&'a str, &'a str)> {
    text.split(marker).skip(1).map(|entry| entry.split_once([',', '\n']).unwrap()).collect()
}

#[test]
fn every_alert_has_a_runbook_entry_a_case_that_fires_and_one_that_does_not() {
    let [rules, cases, runbook] =
        ["deploy/prometheus/rules.yml", "deploy/prometheus/rules.test.yml", "docs/alerts.md"]
            .map(read);
    let (alerts, runbook) = (entries(&rules, "- alert: "), entries(&runbook, "\n### "));
    let names =
        |entries: &[(&str, &str)]| BTreeSet::from_iter(entries.iter().map(|it| it.0.to_owned()));
    assert!(!alerts.is_empty());
    assert_eq!(names(&runbook), names(&alerts));
    for (name, rule) in &alerts {
        let link = format!("runbook_url: docs/alerts.md#{}\n", name.to_lowercase());
        assert!(rule.contains(&link), "{name} lacks {link}");
    }
    for (name, entry) in runbook {
        assert!(entry.contains("`railsight "), "the entry of {name} names no command");
    }
    let (quiet, firing): (Vec<_>, Vec<_>) =
        entries(&cases, "alertname: ").into_iter().partition(|it| it.1.contains("exp_alerts: []"));
    assert_eq!(names(&quiet), names(&alerts));
    assert_eq!(names(&firing), names(&alerts));
}

#[test]
fn every_kind_of_finding_raises_exactly_one_alert() {
    // These two have rules on the tests' own metrics.
    let left_out = [FindingKind::BenchStale, FindingKind::BenchFailureRate];
    let kinds = FindingKind::ALL.iter().filter(|kind| !left_out.contains(kind));
    let finding = |kind, severity| {
        let labels = format!(r#"id="{kind} {severity}", kind="{kind}", severity="{severity}""#);
        json!({"series": format!("railsight_finding_info{{{labels}}}"), "values": "1"})
    };
    let series =
        Vec::from_iter(kinds.flat_map(|it| [finding(it, "warning"), finding(it, "critical")]));
    let amiss = "railsight_finding_info unless on (id) count by (id) (ALERTS) == 1";
    let cases = json!({
        "rule_files": [in_repository("deploy/prometheus/rules.yml")],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [
            {"expr": amiss, "exp_samples": []},
            {"expr": "count(railsight_finding_info)", "exp_samples": [{"labels": "{}", "value": series.len()}]},
        ]}],
    });
    let home = Home::new();
    promtool(&format!("test rules {}", home.write("kinds.yml", cases.to_string()).display()));
}

/// The rules that Prometheus has not evaluated well, and the selectors in them that match nothing.
///
/// A rule's own result is empty while all is well, so it would not show a wrong name or label.
pub(super) fn without_data(prometheus: &Prometheus) -> Vec<String> {
    let groups = prometheus.get("rules", &[]);
    let rules = Vec::from_iter(list(&groups["groups"]).iter().flat_map(|it| list(&it["rules"])));
    let unwell = rules.iter().filter(|rule| rule["health"] != "ok").map(|rule| rule.to_string());
    let query = |rule: &&Value| selectors(rule["query"].as_str().unwrap());
    let mut selectors = BTreeSet::from_iter(rules.iter().flat_map(query));
    assert!(selectors.contains(r#"railsight_hosts{state="unmeasured"}"#), "{selectors:?}");
    // Only a real agent has this one. The tests of recovery read it there.
    assert!(selectors.remove("railsight_agent_server_up"));
    unwell.chain(selectors.into_iter().filter(|it| prometheus.now(it).is_empty())).collect()
}

/// Those of findings come without their matchers, since the demo has few kinds.
fn selectors(query: &str) -> Vec<String> {
    let starts = ["railsight_", "railsight:", "fabric_nccl_"].map(|it| query.match_indices(it));
    let selector = |(start, _)| {
        let rest: &str = &query[start..];
        let is_in_name = |it: char| it.is_ascii_alphanumeric() || "_:".contains(it);
        let (name, after) = rest.split_at(rest.find(|it| !is_in_name(it)).unwrap_or(rest.len()));
        let has_matchers = after.starts_with('{') && name != "railsight_finding_info";
        let matchers = if has_matchers { &after[..=after.find('}').unwrap()] } else { "" };
        format!("{name}{matchers}")
    };
    starts.into_iter().flatten().map(selector).collect()
}

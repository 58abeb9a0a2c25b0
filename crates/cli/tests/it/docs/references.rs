//! The tables of metrics and of findings, which are generated into pages that are otherwise prose.

use std::fs;

use railsight_ethernet::Metric;
use railsight_formats::catalogue::{self, Group};
use railsight_formats::exposition::Family;
use railsight_formats::port_series::{NICS, SWITCHES};
use railsight_model::FindingKind;

use super::ROOT;

/// Each block stands between `<!-- generated: NAME -->` and `<!-- end -->`, and the page has no other.
fn assert_generated(page: &str, blocks: &[(&str, String)]) {
    let file = format!("{ROOT}/docs/{page}");
    let mut text = fs::read_to_string(&file).unwrap();
    for (name, block) in blocks {
        let marker = format!("<!-- generated: {name} -->\n");
        let (before, rest) = text.split_once(&marker).unwrap_or_else(|| panic!("no {marker}"));
        let (_, after) = rest.split_once("<!-- end -->").unwrap();
        text = format!("{before}{marker}\n{block}\n<!-- end -->{after}");
    }
    assert_eq!(text.matches("<!-- generated:").count(), blocks.len(), "blocks in {page}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &text).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == text,
        "docs/{page} is out of date; run this test with UPDATE_DOCS=1"
    );
}

/// A column that is empty throughout is left out.
fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter(rows);
    let columns = Vec::from_iter((0..N).filter(|&n| rows.iter().any(|row| !row[n].is_empty())));
    let top = [heads.map(String::from), heads.map(|_| "---".into())];
    String::from_iter(top.iter().chain(&rows).map(|row| {
        let cells = columns.iter().map(|&n| format!("| {} ", row[n].replace('|', "\\|")));
        String::from_iter(cells).replace("|  ", "| ") + "|\n"
    }))
}

fn code<'a>(words: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(words.map(|word| format!("`{word}`"))).join(", ")
}

fn row(family: &Family, labels: String) -> [String; 4] {
    [format!("`{}`", family.name), family.kind.as_str().into(), labels, family.help.to_string()]
}

fn families(Group { families, .. }: &Group) -> String {
    let is_shared = |name: &&str| families.iter().all(|it| it.label_names().any(|n| n == *name));
    let rows = families.iter().map(|it| row(it, code(it.label_names().filter(|n| !is_shared(n)))));
    let shared = code(families[0].label_names().filter(is_shared));
    if shared.is_empty() {
        return table(["name", "type", "labels", "help"], rows);
    }
    format!("Labels: {shared}.\n\n{}", table(["name", "type", "further labels", "help"], rows))
}

fn port_counters() -> String {
    let prefixes = [NICS, SWITCHES].into_iter().flatten().map(|prefix| {
        let labels = code(prefix.family(Metric::TxBytes).unwrap().label_names());
        [format!("`{}`", prefix.name), labels]
    });
    let [any, _] = NICS;
    let counters = Metric::ALL.iter().filter_map(|&metric| any.family(metric)).map(|mut family| {
        family.name = family.name.replacen(any.name, "PREFIX", 1).into();
        row(&family, String::new())
    });
    [table(["PREFIX", "labels"], prefixes), table(["name", "type", "", "help"], counters)]
        .join("\n")
}

#[test]
fn the_committed_reference_of_metrics_is_the_generated_one() {
    let mut blocks = Vec::from_iter(catalogue::groups().map(|it| (it.name, families(it))));
    blocks.push(("port-counters", port_counters()));
    assert_generated("metrics.md", &blocks);
}

#[test]
fn the_committed_reference_of_findings_is_the_generated_one() {
    let mut kinds = FindingKind::ALL.to_vec();
    kinds.sort_by_key(|kind| kind.as_str());
    let rows = kinds.into_iter().filter_map(|kind| {
        let it = kind.description()?;
        let guides = it.guides.iter().map(|(title, link)| format!("[{title}]({link})"));
        let guides = Vec::from_iter(guides).join(", ");
        Some([format!("`{kind}`"), it.meaning.into(), it.cure.into(), guides])
    });
    assert_generated(
        "findings.md",
        &[("kinds", table(["kind", "meaning", "cure", "guide"], rows))],
    );
}

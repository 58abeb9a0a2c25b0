//! The dashboards' queries, filled in as Grafana would.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::in_repository;
use super::prometheus::Prometheus;
use crate::support::cluster::{Home, list};
use crate::support::process::run;

/// These count nothing in the demo, so their panels' filters are opened to let zeros through.
const IDLE: [&str; 1] = ["railsight_ib_port_transmit_wait_total"];

fn boards(folder: &Path) -> Vec<Value> {
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    files.sort();
    assert!(!files.is_empty());
    files.iter().map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn the_json_is_what_its_source_builds() {
    let (home, build) = (Home::new(), in_repository("deploy/grafana/source/build.py"));
    let outcome = run(Command::new("python3").arg("-B").arg(build).arg(home.path()));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    let is_current = boards(home.path()) == boards(&in_repository("deploy/grafana"));
    assert!(is_current, "run python3 deploy/grafana/source/build.py");
}

/// The variables and panels that Grafana would show empty, or with a label missing.
pub(super) fn without_data(prometheus: &Prometheus) -> Vec<String> {
    let lossiest = prometheus.now("topk(1, railsight_path_loss_ratio)");
    let node = lossiest.first().map_or("", |series| text(&series["metric"]["source_node"]));
    let mut amiss = Vec::new();
    for board in boards(&in_repository("deploy/grafana")) {
        let mut viewer = Viewer::new(prometheus, node);
        for variable in list(&board["templating"]["list"]) {
            amiss.extend(viewer.choose(variable).err());
        }
        let panels = list(&board["panels"]);
        for panel in panels.iter().filter(|panel| panel["type"] != "row") {
            amiss.extend(
                list(&panel["targets"]).iter().filter_map(|it| viewer.draw(panel, it).err()),
            );
        }
        let mark = prometheus.now(&viewer.fill(text(&panels[0]["targets"][0]["expr"])));
        let shown = mark.first().map(|series| {
            let words = &panels[0]["fieldConfig"]["defaults"]["mappings"][0]["options"];
            text(&words[text(&series["value"][1])]["text"])
        });
        if shown != Some("SIMULATED") {
            amiss.push(format!("{} is marked {shown:?}", board["title"]));
        }
    }
    amiss
}

/// Someone who opens a dashboard, and changes nothing but the host.
struct Viewer<'a> {
    prometheus: &'a Prometheus,
    node: &'a str,
    values: Vec<(String, String)>,
}

impl<'a> Viewer<'a> {
    fn new(prometheus: &'a Prometheus, node: &'a str) -> Self {
        let spans = ["__rate_interval", "__interval", "__range"];
        Self { prometheus, node, values: spans.map(|name| (name.into(), "1m".into())).into() }
    }

    fn fill(&self, query: &str) -> String {
        let put = |query: String, (name, value): &(String, String)| {
            query.replace(&format!("${name}"), value)
        };
        self.values.iter().fold(query.into(), put)
    }

    fn choose(&mut self, variable: &Value) -> Result<(), String> {
        let (name, query) = (text(&variable["name"]), self.fill(text(&variable["query"])));
        let mut options = Vec::from_iter(query.split(',').map(str::to_owned));
        if variable["type"] == "query" {
            let arguments = query.strip_prefix("label_values(").unwrap().strip_suffix(')').unwrap();
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            options = self.prometheus.label_values(series, label);
        }
        let wanted = if name == "node" { self.node } else { text(&variable["current"]["value"]) };
        let usual = options.iter().find(|&option| option == wanted).or(options.first());
        let value = variable["allValue"].as_str().or(usual.map(String::as_str));
        self.values.push((name.into(), value.unwrap_or_default().into()));
        usual.map(drop).ok_or(query)
    }

    fn draw(&self, panel: &Value, target: &Value) -> Result<(), String> {
        let mut query = self.fill(text(&target["expr"]));
        if IDLE.iter().any(|metric| query.contains(metric)) {
            query = query.replace("> 0", ">= 0");
        }
        let series = match target["instant"] == true {
            true => self.prometheus.now(&query),
            false => self.prometheus.lately(&query),
        };
        let is_missing = |label: &&str| series.iter().all(|it| it["metric"].get(label).is_none());
        match labels_shown(panel, target).into_iter().find(is_missing) {
            _ if series.is_empty() => Err(query),
            Some(label) => Err(format!("no {label} from {query}")),
            None => Ok(()),
        }
    }
}

/// In the legend, or as a table's columns and rows.
fn labels_shown<'a>(panel: &'a Value, target: &'a Value) -> Vec<&'a str> {
    let legend = text(&target["legendFormat"]).split("{{").skip(1);
    let mut labels = Vec::from_iter(legend.map(|rest| rest.split_once("}}").unwrap().0));
    for step in panel["transformations"].as_array().into_iter().flatten() {
        let options = &step["options"];
        labels.extend(options["include"]["names"].as_array().into_iter().flatten().map(text));
        labels.extend(["rowField", "columnField"].iter().filter_map(|it| options[it].as_str()));
    }
    // The demo's hosts have no region.
    labels.retain(|it| *it != "Value" && !it.contains("region"));
    labels
}

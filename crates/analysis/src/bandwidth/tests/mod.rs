//! Made-up runs against the matrix, on a fixed clock.

mod findings;
mod gate;
mod matrix;
mod place;

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::*;

use super::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SIZE: u64 = 16 << 20;

fn node(name: &str) -> NodeName {
    name.parse().unwrap()
}

fn hours_ago(hours: f64) -> Timestamp {
    NOW - Duration::from_secs_f64(hours * 3600.0)
}

/// `pair` is two names with a space between. The run is an hour old.
fn run(pair: &str, busbw: f64) -> Run {
    let (src, dst) = pair.split_once(' ').unwrap();
    let (collective, mesh) = Default::default();
    Run {
        src_node: node(src),
        dst_node: node(dst),
        src_site: Site::default(),
        dst_site: Site::default(),
        kind: RunKind { collective, mesh, ranks: None, rail: None, transport: None, tool: None },
        at: hours_ago(1.0),
        outcome: Outcome::Success,
        detail: None,
        points: vec![Point {
            size_bytes: SIZE,
            busbw_gb_per_s: Bandwidth(busbw),
            algbw_gb_per_s: None,
            latency_us: Micros(100.0),
        }],
    }
}

trait Vary: Sized {
    fn with(self, change: impl FnOnce(&mut Run)) -> Run;

    fn aged(self, hours: f64) -> Run {
        self.with(|run| run.at = hours_ago(hours))
    }

    fn relayed(self) -> Run {
        self.with(|run| run.kind.mesh = Mesh::HubRelay)
    }

    fn on_rail(self, rail: &str) -> Run {
        self.with(|run| run.kind.rail = Some(RailName::lossy(rail)))
    }

    fn over(self, transport: &str) -> Run {
        self.with(|run| run.kind.transport = Some(Tag::lossy(transport)))
    }

    fn sized(self, size_bytes: u64) -> Run {
        self.with(|run| run.points[0].size_bytes = size_bytes)
    }

    fn ended(self, outcome: Outcome) -> Run {
        self.with(|run| (run.outcome, run.points) = (outcome, Vec::new()))
    }

    fn between(self, src: &str, dst: &str) -> Run {
        let site = |region| Site { region: Some(Tag::lossy(region)), ..Site::default() };
        self.with(|run| (run.src_site, run.dst_site) = (site(src), site(dst)))
    }
}

impl Vary for Run {
    fn with(mut self, change: impl FnOnce(&mut Run)) -> Run {
        change(&mut self);
        self
    }
}

/// Every pair of `h0`, `h1`, …
fn all_pairs(hosts: usize, mut busbw: impl FnMut(usize, usize) -> f64) -> Vec<Run> {
    let pairs = (0..hosts).flat_map(|b| (0..b).map(move |a| (a, b)));
    pairs.map(|(a, b)| run(&format!("h{a} h{b}"), busbw(a, b))).collect()
}

fn at_least(busbw: f64) -> Requirement {
    Requirement { min_busbw_gb_per_s: Some(Bandwidth(busbw)), ..Requirement::default() }
}

#[derive(Default)]
struct Lab {
    matrix: Matrix,
    meshes: Meshes,
    rules: Rules,
    doubts: Doubts,
    out_of_service: HashSet<NodeName>,
}

impl Lab {
    fn with(runs: impl IntoIterator<Item = Run>) -> Self {
        let mut lab = Self::default();
        lab.add(runs);
        lab
    }

    fn add(&mut self, runs: impl IntoIterator<Item = Run>) {
        runs.into_iter().for_each(|run| self.matrix.record(run));
        self.doubts = self.suspicions().doubts;
    }

    fn outlook(&self) -> Outlook<'_> {
        let Self { matrix, meshes, rules, doubts, out_of_service } = self;
        Outlook { now: NOW, matrix, meshes, rules, doubts, out_of_service }
    }

    fn gate(&self, nodes: &str, requirement: &Requirement) -> GateReport {
        let nodes: Vec<_> = nodes.split(' ').map(node).collect();
        let report = super::gate(self.outlook(), &nodes, requirement, Vec::new());
        assert_eq!(report.verdict == GateVerdict::Pass, report.reasons.is_empty(), "{report:#?}");
        report
    }

    /// The kinds of the gate's reasons.
    fn objections(&self, nodes: &str, requirement: &Requirement) -> Vec<&'static str> {
        self.gate(nodes, requirement).reasons.iter().map(|reason| reason.kind.as_str()).collect()
    }

    fn weakest(&self, nodes: &str) -> Option<f64> {
        Some(self.gate(nodes, &Requirement::default()).weakest?.busbw_gb_per_s.0)
    }

    fn suspicions(&self) -> BandwidthSuspicions {
        let hosts = HostFacts {
            fabric: &Fabric::default(),
            layout: &Layout::default(),
            been_direct: Vec::new(),
        };
        BandwidthSuspicions::new(self.outlook(), &hosts)
    }

    /// Each written as its kind and its hosts.
    fn findings(&self) -> Vec<String> {
        let briefly = |diagnosis: Diagnosis| {
            diagnosis
                .subject
                .nodes()
                .iter()
                .fold(diagnosis.kind.to_string(), |text, node| format!("{text} {node}"))
        };
        self.suspicions().diagnoses.into_values().map(briefly).collect()
    }
}

/// A seeded stream of numbers below 1.
fn random(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

const NONE: [&str; 0] = [];

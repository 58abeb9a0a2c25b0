//! Times `layout` and `plan` for 4,096 hosts with 8 rails: `cargo bench -p railsight-plan`.

#[path = "../tests/plan/fabrics.rs"]
mod fabrics;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use railsight_model::{Fabric, NicId, Path, Plan, ProbeSettings, Strategy};
use railsight_plan::{Settings, layout, plan};

use crate::fabrics::{grid, rail_optimised, routed, switched};

const HOSTS: usize = 4096;
const RAILS: usize = 8;
const RUNS: usize = 7;

fn main() {
    println!("{HOSTS} hosts x {RAILS} rails; layout and plan, median of {RUNS} runs\n");
    println!("fabric                      strategy       ms    paths  most out  most in");
    report("groups of 32, /31s", &rail_optimised(&[32; HOSTS / 32], RAILS, routed));
    report("groups of 32, shared /16s", &rail_optimised(&[32; HOSTS / 32], RAILS, switched));
    report("groups of 16, /31s", &rail_optimised(&[16; HOSTS / 16], RAILS, routed));
    report("groups of 1, /31s", &rail_optimised(&[1; HOSTS], RAILS, routed));
    report("no LLDP, /31s", &grid(HOSTS, RAILS, routed));
}

fn report(name: &str, fabric: &Fabric) {
    for &strategy in Strategy::ALL {
        let (time, plan) = measure(fabric, &Settings { strategy, ..Settings::default() });
        println!(
            "{name:27} {strategy:9} {:7} {:8} {:9} {:8}",
            time.as_millis(),
            plan.paths.len(),
            heaviest_load(&plan, |path| &path.source),
            heaviest_load(&plan, |path| &path.target),
        );
    }
}

fn measure(fabric: &Fabric, settings: &Settings) -> (Duration, Plan) {
    let mut last = Plan::default();
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        let plan = plan(fabric, &layout(fabric, settings), settings, &ProbeSettings::default());
        let time = start.elapsed();
        last = plan;
        time
    });
    times.sort();
    (times[RUNS / 2], last)
}

fn heaviest_load(plan: &Plan, end: fn(&Path) -> &NicId) -> usize {
    let mut loads = HashMap::<_, usize>::new();
    for path in &plan.paths {
        *loads.entry(end(path)).or_default() += 1;
    }
    loads.into_values().max().unwrap_or(0)
}

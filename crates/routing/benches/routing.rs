//! Times routing and repair on 8,192 hosts in three levels: `cargo bench -p railsight-routing`.
//! An argument picks the cases whose names contain it.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use railsight_model::ib::{Engine, Lmc, PortId, PortNumber, Topology};
use railsight_routing::{Options, RouteError, Router, Update, verify};
use railsight_sim::shapes::{self, FatTree};

const TREE: FatTree = FatTree { radix: 64, hosts: 8192, levels: 3, rails: 1 };
const RUNS: usize = 5;

fn main() {
    let mut intact = shapes::fat_tree(TREE);
    shapes::assign_lids(&mut intact, Lmc::ZERO);
    let intact = &intact;
    println!(
        "{} hosts in {} levels; CPU time, least and median of {RUNS} runs\n",
        TREE.hosts, TREE.levels
    );
    println!("case                          least ms  median ms   writes  waves    moved");

    report("first update", || Router::new(Options::default()), |router| router.update(intact));
    for (name, switch, port) in [
        ("leaf uplink", "leaf0100", 40),
        ("first leaf's uplink", "leaf0000", 33),
        ("spine uplink", "spine0100", 40),
    ] {
        let damaged = &without(intact, switch, |number| number == port);
        report(&format!("{name} lost"), || after(&[intact]), |router| router.update(damaged));
        report(&format!("{name} back"), || after(&[intact, damaged]), |r| r.update(intact));
    }
    let damaged = &without(intact, "spine0100", |_| true);
    report("spine lost", || after(&[intact]), |router| router.update(damaged));
    let damaged = &without(intact, "leaf0100", |number| number == 1);
    report("adapter lost", || after(&[intact]), |router| router.update(damaged));
    let taking_over = || {
        let (tables, mut router) =
            (after(&[intact]).tables().clone(), Router::new(Options::default()));
        intact.switches().for_each(|(switch, _)| router.found(switch, tables.of(switch).clone()));
        router
    };
    report("takeover", taking_over, |router| router.update(intact));
    let check = |router: &mut Router| {
        assert!(verify(intact, router.tables())?.is_sound());
        Ok(Update::default())
    };
    report("verify", || after(&[intact]), check);

    let damaged = &without(intact, "leaf0100", |number| number == 40);
    report("link never seen before", || after(&[damaged]), |router| router.update(intact));
    for percent in [1, 5] {
        let mut damaged = intact.clone();
        shapes::remove_links(&mut damaged, 2 * TREE.hosts * percent / 100, 1);
        let name = format!("{percent}% of links missing");
        report(&name, || Router::new(Options::default()), |router| router.update(&damaged));
    }
    for engine in [Engine::Updn, Engine::Minhop] {
        let router = || Router::new(Options { engine, roots: Vec::new() });
        report(&format!("engine {engine}"), router, |router| router.update(intact));
    }
}

fn without(intact: &Topology, switch: &str, unplug: impl Fn(u8) -> bool) -> Topology {
    let mut topology = intact.clone();
    let (id, node) = intact.switches().find(|(_, node)| node.description == switch).expect(switch);
    for (number, _) in node.cables().filter(|&(PortNumber(number), _)| unplug(number)) {
        topology.disconnect(PortId { node: id, number });
    }
    topology
}

fn after(history: &[&Topology]) -> Router {
    let mut router = Router::new(Options::default());
    for topology in history {
        router.update(topology).expect("the tree has routes");
    }
    router
}

fn report(
    name: &str,
    prepare: impl Fn() -> Router,
    work: impl Fn(&mut Router) -> Result<Update, RouteError>,
) {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|filter| !name.contains(&filter)) {
        return;
    }
    let mut runs = [(); RUNS].map(|()| {
        let mut router = prepare();
        let start = cpu_time();
        let update = work(&mut router).expect("the tree has routes");
        let writes: usize = update.waves.iter().map(Vec::len).sum();
        (cpu_time() - start, writes, update.waves.len(), update.moved)
    });
    runs.sort();
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let (median, writes, waves, moved) = runs[RUNS / 2];
    let (least, median) = (millis(runs[0].0), millis(median));
    println!("{name:29} {least:8.1} {median:10.1} {writes:8} {waves:6} {moved:8}");
}

fn cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask for its own usage");
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}

use super::*;

/// One run every two hours up to now.
pub(super) fn history(pair: &str, figures: &[f64]) -> Vec<Run> {
    figures
        .iter()
        .rev()
        .enumerate()
        .map(|(back, &busbw)| run(pair, busbw).aged(2.0 * back as f64))
        .collect()
}

#[test]
fn a_noisy_fleet_of_unlike_classes_raises_nothing() {
    let (mut random, mut lab) = (random(1), Lab::default());
    let region = |host: &NodeName| if host.as_str() < "h4" { "us" } else { "eu" };
    for night in 0..30 {
        let runs = all_pairs(8, |a, b| {
            (if (a < 4) == (b < 4) { 100.0 } else { 2.0 }) * (0.92 + 0.16 * random())
        });
        let placed = |run: Run| {
            let (src, dst) = (region(&run.src_node), region(&run.dst_node));
            run.between(src, dst).aged(24.0 * f64::from(night))
        };
        lab.add(runs.into_iter().map(placed));
    }
    assert_eq!(lab.findings(), NONE);
}

#[test]
fn a_slow_host_is_named_and_its_peers_are_not_until_it_does_well_again() {
    let mut lab = Lab::default();
    for age in [3.0, 2.0] {
        lab.add(
            all_pairs(6, |a, b| if a == 2 || b == 2 { 40.0 } else { 100.0 })
                .into_iter()
                .map(|run| run.aged(age)),
        );
    }
    assert_eq!(lab.findings(), ["slow_node h2"]);
    lab.out_of_service.insert(node("h2"));
    assert_eq!(lab.findings(), NONE);
    lab.out_of_service.clear();
    lab.add(all_pairs(6, |_, _| 100.0));
    assert_eq!(lab.findings(), NONE);
}

#[test]
fn a_slow_nic_shows_on_its_rail_though_the_whole_node_is_fast() {
    let mut lab = Lab::with(all_pairs(5, |_, _| 360.0));
    lab.add(all_pairs(5, |_, _| 45.0).into_iter().map(|run| run.on_rail("r0")));
    lab.add(
        all_pairs(5, |_, b| if b == 4 { 20.0 } else { 45.0 })
            .into_iter()
            .map(|run| run.on_rail("r1")),
    );
    assert_eq!(lab.findings(), ["slow_node h4"]);
}

#[test]
fn one_slow_pair_of_good_hosts_takes_two_runs_and_blames_neither() {
    let mut lab = Lab::with(all_pairs(5, |a, b| if (a, b) == (0, 1) { 40.0 } else { 100.0 }));
    assert_eq!(lab.findings(), NONE);
    lab.add([run("h0 h1", 40.0).aged(0.5)]);
    assert_eq!(lab.findings(), ["slow_pair h0 h1"]);
}

#[test]
fn a_regression_must_be_sustained_and_does_not_soon_become_the_norm() {
    let findings = |figures: &[&[f64]]| Lab::with(history("a b", &figures.concat())).findings();
    assert_eq!(findings(&[&[100.0; 8], &[50.0; 2]]), NONE);
    assert_eq!(findings(&[&[100.0; 8], &[50.0; 5], &[100.0]]), NONE);
    assert_eq!(findings(&[&[300.0], &[100.0; 5]]), NONE);
    assert_eq!(findings(&[&[100.0; 3], &[50.0; 3]]), ["bandwidth_regression a b"]);
    assert_eq!(findings(&[&[100.0; 10], &[70.0; 60]]), ["bandwidth_regression a b"]);
}

#[test]
fn a_class_that_falls_together_gives_one_finding() {
    let mut lab = Lab::default();
    for night in 0..10 {
        let runs = all_pairs(5, |_, _| if night < 3 { 60.0 } else { 100.0 });
        lab.add(runs.into_iter().map(|run| run.aged(24.0 * f64::from(night))));
    }
    assert_eq!(lab.findings(), ["bandwidth_regression"]);
}

#[test]
fn falling_back_to_a_relay_is_a_finding_and_always_using_one_is_not() {
    let mut lab = Lab::with(["a b", "a c", "d e"].map(|pair| run(pair, 50.0).aged(5.0)));
    lab.add(["a b", "a c", "d e", "f g"].map(|pair| run(pair, 2.0).relayed().aged(2.0)));
    assert_eq!(lab.findings(), ["relay_fallback a", "relay_fallback d e"]);
    lab.add([run("d e", 50.0)]);
    assert_eq!(lab.findings(), ["relay_fallback a"]);
}

#[test]
fn sockets_are_a_fallback_only_where_there_was_rdma() {
    let mut lab =
        Lab::with([run("a b", 90.0).over("ib").aged(3.0), run("c d", 2.0).over("socket")]);
    lab.add([run("a b", 2.0).over("Socket").aged(2.0)]);
    assert_eq!(lab.findings(), ["nccl_socket_fallback a b"]);
    lab.add([run("a b", 90.0).over("ib")]);
    assert_eq!(lab.findings(), NONE);
}

#[test]
fn skips_neither_count_as_failures_nor_hide_them_nor_keep_the_pipeline_fresh() {
    let many = |outcome, count: u32| {
        (0..count).map(move |host| run(&format!("a h{host}"), 0.0).ended(outcome))
    };
    let mut lab = Lab::with([run("a b", 90.0).aged(40.0)]);
    lab.add(many(Outcome::Skipped, 50));
    assert_eq!(lab.findings(), ["bench_stale"]);
    lab.add([run("a b", 90.0)]);
    assert_eq!(lab.findings(), NONE);
    lab.add(many(Outcome::Timeout, 3));
    assert_eq!(lab.findings(), ["bench_failure_rate"]);
}

#[test]
fn a_host_whose_runs_all_fail_is_named_though_the_rate_is_low() {
    let mut lab = Lab::with(all_pairs(8, |_, _| 100.0));
    lab.add([run("h0 x", 0.0).ended(Outcome::Timeout)]);
    assert_eq!(lab.findings(), NONE);
    lab.add([run("h1 x", 0.0).ended(Outcome::Error)]);
    assert_eq!(lab.findings(), ["bench_failure_rate x"]);
}

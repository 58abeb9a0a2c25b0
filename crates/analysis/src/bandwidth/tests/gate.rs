use super::*;

#[test]
fn the_weakest_pair_and_every_reason_are_given() {
    let lab = Lab::with([run("a b", 90.0), run("b c", 30.0).aged(5.0), run("c a", 35.0)]);
    let report = lab.gate("a b c nobody", &at_least(40.0));
    let weakest = report.weakest.unwrap();
    assert_eq!(
        (weakest.src_node.as_str(), weakest.busbw_gb_per_s.0, weakest.age_s),
        ("b", 30.0, 5 * 3600)
    );
    assert_eq!(
        lab.objections("a b c nobody", &at_least(40.0)),
        ["below_floor", "below_floor", "unmeasured"]
    );
    assert_eq!(report.pairs, PairCounts { total: 6, measured: 3, inferred: 0, unknown: 3 });
    assert_eq!(lab.objections("a b c", &at_least(30.0)), NONE);
}

#[test]
fn stale_is_no_pass_unless_that_age_is_asked_for() {
    let lab = Lab::with([
        run("a b", 90.0).aged(30.0),
        run("c d", 90.0).aged(300.0),
        run("e f", 90.0).aged(2.0),
    ]);
    let within = |hours: u64| Requirement {
        max_age: Some(Period::from_secs(hours * 3600)),
        ..at_least(1.0)
    };
    assert_eq!(lab.objections("a b", &at_least(1.0)), ["stale"]);
    assert!(lab.gate("c d", &at_least(1.0)).reasons[0].text.contains("uncharacterized"));
    assert_eq!(lab.objections("e f", &within(1)), ["stale"]);
    assert_eq!(
        [lab.objections("a b", &within(31)), lab.objections("c d", &within(301))],
        [NONE; 2]
    );
}

#[test]
fn a_failure_stands_until_a_success_and_a_skip_changes_nothing() {
    let mut lab =
        Lab::with([run("a b", 90.0).aged(4.0), run("a b", 0.0).ended(Outcome::Skipped).aged(3.0)]);
    assert_eq!(lab.objections("a b", &at_least(1.0)), NONE);
    lab.add([run("b a", 0.0).ended(Outcome::Timeout).aged(2.0)]);
    assert_eq!(lab.objections("a b", &at_least(1.0)), ["run_failed"]);
    lab.add([run("a b", 80.0)]);
    assert_eq!(lab.objections("a b", &at_least(1.0)), NONE);
}

#[test]
fn each_class_has_its_own_floor_and_a_configured_one_wins() {
    let near = all_pairs(4, |a, b| if (a, b) == (0, 1) { 70.0 } else { 100.0 });
    let mut lab = Lab::with(near.into_iter().map(|run| run.between("us", "us")));
    lab.add((0..3).map(|host| run(&format!("h{host} far"), 1.0).between("us", "eu")));
    let usual = Requirement::default();
    assert_eq!(lab.objections("h0 h1", &usual), ["below_floor"]);
    assert_eq!(lab.objections("h1 h2 far", &usual), NONE);

    let floor = r#"{"min_busbw": "16Gb/s", "regions": ["eu", "us"]}"#;
    lab.rules.floors.push(serde_json::from_str(floor).unwrap());
    assert_eq!(lab.objections("h1 h2 far", &usual), ["below_floor"; 2]);
}

#[test]
fn the_ratio_is_against_the_pairs_relay_figure_else_its_classs_else_none() {
    let ratio = |ratio| Requirement { min_direct_ratio: Some(ratio), ..Requirement::default() };
    let mut lab = Lab::with([run("a b", 50.0), run("c d", 50.0)]);
    assert!(lab.gate("a b", &ratio(4.0)).notes.iter().any(|note| note.contains("no relay figure")));

    lab.add([run("a b", 10.0).relayed().aged(9.0), run("e f", 20.0).relayed()]);
    assert_eq!([lab.objections("a b", &ratio(5.0)), lab.objections("c d", &ratio(2.5))], [NONE; 2]);
    assert_eq!(
        [lab.objections("a b", &ratio(5.1)), lab.objections("c d", &ratio(2.6))],
        [["below_ratio"]; 2]
    );
    assert_eq!(lab.objections("e f", &ratio(1.0)), ["relayed"]);
}

#[test]
fn a_pair_that_fell_back_is_judged_as_it_is_now() {
    let mut lab = Lab::with([run("a b", 90.0).aged(3.0), run("a b", 2.0).relayed().aged(2.0)]);
    assert_eq!(lab.weakest("a b"), Some(2.0));
    lab.add([run("b a", 80.0)]);
    assert_eq!(lab.weakest("a b"), Some(80.0));
}

#[test]
fn only_the_size_and_collective_asked_for_count() {
    let stream = run("a b", 99.0).with(|run| run.kind.collective = Collective::TcpStream);
    let lab = Lab::with([
        stream,
        run("c d", 40.0).sized(1 << 20),
        run("c d", 60.0).sized((2 << 20) - 64),
        run("e f", 1.0).sized(8),
    ]);
    assert!(lab.gate("a b", &at_least(1.0)).reasons[0].text.ends_with("only with tcp_stream"));
    let at = |size| {
        lab.gate("c d", &Requirement { size_bytes: Some(size), ..at_least(1.0) })
            .weakest
            .map(|pair| pair.busbw_gb_per_s.0)
    };
    assert_eq!([at(2 << 20), at(1_500_000), at(SIZE)], [Some(60.0), Some(40.0), None]);
    assert_eq!([lab.weakest("c d"), lab.weakest("e f")], [Some(60.0), None]);
}

#[test]
fn a_sweep_that_crawled_to_a_halt_outdates_the_sizes_it_did_not_reach() {
    let crawl = run("a b", 0.001).sized(1 << 20).with(|run| run.points[0].latency_us = Micros(1e6));
    assert_eq!(Lab::with([run("a b", 90.0).aged(2.0), crawl]).weakest("a b"), Some(0.001));
}

#[test]
fn every_rail_and_direction_must_be_good_but_a_retest_replaces_its_like() {
    let mut lab = Lab::with([
        run("a b", 45.0).on_rail("r0"),
        run("a b", 9.0).on_rail("r1").over("socket").aged(2.0),
    ]);
    assert_eq!(lab.weakest("a b"), Some(9.0));
    lab.add([run("b a", 44.0).on_rail("r1").over("ib")]);
    assert_eq!(lab.weakest("a b"), Some(44.0));
    lab.add([run("a b", 46.0).on_rail("r2").aged(30.0)]);
    assert_eq!(lab.objections("a b", &at_least(1.0)), ["stale"]);
    lab.add([run("a b", 360.0)]);
    assert_eq!(lab.objections("a b", &at_least(300.0)), NONE);

    let write = |run: Run| run.with(|run| run.kind.collective = Collective::RdmaWrite);
    lab.add([run("a b", 5.0).aged(2.0), run("b a", 45.0)].map(write));
    assert_eq!(
        lab.objections("a b", &Requirement { collective: Collective::RdmaWrite, ..at_least(40.0) }),
        ["below_floor"]
    );
}

#[test]
fn a_pair_never_measured_is_inferred_from_its_best_chain_and_says_so() {
    let mut lab = Lab::with([run("a x", 90.0), run("x b", 80.0), run("c d", 90.0)]);
    let weakest = lab.gate("a b", &at_least(80.0)).weakest.unwrap();
    assert_eq!(weakest.busbw_gb_per_s.0, 80.0);
    assert!(weakest.inferred_from.unwrap().contains("through x"));
    assert_eq!(lab.objections("a b", &at_least(80.0)), NONE);
    assert_eq!(lab.objections("a b", &at_least(85.0)), ["below_floor"]);
    assert_eq!(lab.objections("a c", &at_least(1.0)), ["unlinked"]);

    // The chain still has its old good figure, but b has since done badly twice, and no finding
    // says so yet.
    lab.add([run("b c", 10.0).aged(0.5), run("b d", 12.0).aged(0.5)]);
    lab.doubts.clear();
    assert_eq!(lab.weakest("a b"), Some(12.0));
}

#[test]
fn nothing_is_inferred_between_sites_that_no_pair_has_joined() {
    let lab =
        Lab::with([run("a b", 90.0).between("us", "eu"), run("b c", 90.0).between("eu", "asia")]);
    assert_eq!(lab.objections("a c", &at_least(1.0)), ["unmeasured"]);
}

#[test]
fn reasons_past_the_limit_are_counted() {
    let hosts: Vec<_> = (0..50).map(|host| format!("h{host}")).collect();
    let report = Lab::with(all_pairs(50, |_, _| 1.0)).gate(&hosts.join(" "), &at_least(2.0));
    assert_eq!((report.reasons.len(), report.reasons_omitted), (1000, 225));
}

#[test]
fn neither_many_runs_of_slow_hosts_nor_a_fall_of_all_drags_the_floor_down() {
    let usual = Requirement::default();
    let mut runs = all_pairs(6, |a, _| if a < 2 { 10.0 } else { 100.0 });
    runs.retain(|run| [&run.src_node, &run.dst_node].map(NodeName::as_str) != ["h2", "h5"]);
    let lab = Lab::with(runs);
    assert_eq!(
        (lab.objections("h0 h3", &usual), lab.objections("h2 h3 h4 h5", &usual)),
        (vec!["below_floor"], vec![])
    );
    assert_eq!(
        Lab::with(all_pairs(3, |a, _| if a == 0 { 10.0 } else { 100.0 }))
            .objections("h0 h1", &usual),
        ["below_floor"]
    );

    let fallen =
        Lab::with(super::findings::history("a b", &[100.0, 100.0, 100.0, 10.0, 10.0, 10.0, 10.0]));
    assert_eq!(fallen.objections("a b", &usual), ["below_floor"]);
    assert_eq!(Lab::with([run("a b", 0.0)]).objections("a b", &usual), ["below_floor"]);
}

#[test]
fn a_smaller_run_does_not_mend_a_failure() {
    let with_ranks = |run: Run, ranks| run.with(|run| run.kind.ranks = Some(ranks));
    let mut lab = Lab::with(
        [run("a b", 90.0).aged(4.0), run("a b", 0.0).ended(Outcome::Timeout).aged(3.0)]
            .map(|run| with_ranks(run, 16)),
    );
    lab.add([with_ranks(run("a b", 60.0).sized(1 << 20), 16), with_ranks(run("a b", 45.0), 2)]);
    assert_eq!(lab.objections("a b", &at_least(1.0)), ["run_failed"]);
    assert_eq!(
        lab.objections("a b", &Requirement { size_bytes: Some(1 << 20), ..at_least(1.0) }),
        NONE
    );
}

#[test]
fn a_host_that_has_turned_slow_or_failing_cannot_live_on_its_older_figures() {
    let yesterday = || Lab::with(all_pairs(6, |_, _| 100.0).into_iter().map(|run| run.aged(20.0)));
    let with_three =
        |vary: fn(Run) -> Run| ["h0 h1", "h0 h2", "h0 h3"].map(|pair| vary(run(pair, 5.0)));
    let (mut slow, mut failing, mut slow_nic) = (yesterday(), yesterday(), yesterday());
    slow.add(with_three(|run| run));
    assert_eq!(
        (slow.objections("h0 h5", &at_least(40.0)), slow.objections("h0 h5", &at_least(4.0))),
        (vec!["below_floor"], vec![])
    );
    failing.add(with_three(|run| run.ended(Outcome::Timeout)));
    assert_eq!(failing.objections("h0 h5", &at_least(1.0)), ["unmeasured"]);
    slow_nic.add(
        all_pairs(4, |a, _| if a == 0 { 4.0 } else { 45.0 })
            .into_iter()
            .map(|run| run.on_rail("r1")),
    );
    assert_eq!(slow_nic.objections("h0 h5", &at_least(40.0)), ["below_floor"]);
}

#[test]
fn newer_evidence_of_another_kind_is_not_passed_over() {
    let relayed = run("a c", 2.0).relayed().with(|run| run.kind.collective = Collective::AllToAll);
    let lab = Lab::with([run("a b", 90.0), run("b c", 90.0), relayed]);
    assert_eq!(lab.objections("a c", &at_least(1.0)), ["unmeasured"]);

    let lab = Lab::with([
        run("a b", 90.0).aged(9.0),
        run("a b", 1.0).sized(SIZE / 2),
        run("a b", 2.0).sized(SIZE * 2),
    ]);
    assert_eq!(lab.weakest("a b"), Some(1.0));
    assert_eq!(Lab::with([run("a b", 5.0).aged(1.01), run("b a", 90.0)]).weakest("a b"), Some(5.0));

    let mut lab = Lab::with([run("a b", 90.0).sized(SIZE * 2)]);
    lab.rules.floors.push(serde_json::from_str(r#"{"min_busbw": "300GB/s"}"#).unwrap());
    assert_eq!(lab.objections("a b", &Requirement::default()), ["below_floor"]);
}

#[test]
fn an_uncharacterized_pair_is_inferred_only_if_it_was_good() {
    let with_old =
        |busbw| Lab::with([run("a b", 90.0), run("b c", 90.0), run("a c", busbw).aged(200.0)]);
    assert_eq!(with_old(90.0).objections("a c", &at_least(40.0)), NONE);
    assert_eq!(with_old(1.0).objections("a c", &at_least(40.0)), ["below_floor", "stale"]);
}

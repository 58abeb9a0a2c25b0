use super::*;

impl Lab {
    /// Among `h0`, `h1`, …; `group` names each one's leaf group.
    fn place(
        &self,
        hosts: usize,
        count: usize,
        requirement: &Requirement,
        group: impl Fn(usize) -> Option<usize>,
    ) -> Placement {
        let named = |host| {
            (
                node(&format!("h{host}")),
                group(host).map(|group| GroupName::lossy(&group.to_string())),
            )
        };
        let hosts: Vec<_> = (0..hosts).map(named).collect();
        let candidates = hosts.iter().map(|(node, group)| Candidate {
            node,
            group: group.as_ref(),
            obstacle: None,
        });
        let placement = place(self.outlook(), candidates.collect(), count, requirement);
        assert_eq!(placement.nodes.len() + placement.excluded.len(), hosts.len());
        placement
    }
}

fn names(placement: &Placement) -> Vec<&str> {
    placement.nodes.iter().map(NodeName::as_str).collect()
}

#[test]
fn the_set_is_as_good_as_the_best_that_the_gate_passes() {
    const HOSTS: usize = 8;
    for seed in 0..60 {
        let mut random = random(seed);
        let mut runs = all_pairs(HOSTS, |_, _| 10.0 + 90.0 * random());
        runs.retain(|_| random() < 0.3 + (seed % 8) as f64 / 10.0);
        let vary = |run: Run| match random() {
            ..0.05 => run.aged(30.0),
            ..0.1 => run.ended(Outcome::Error),
            _ => run,
        };
        let lab = Lab::with(runs.into_iter().map(vary).collect::<Vec<_>>());
        let (count, requirement) = (
            2 + seed as usize % 4,
            if seed % 3 == 0 { Requirement::default() } else { at_least(25.0) },
        );

        let weakest_if_passing = |report: GateReport| {
            Some(report.weakest.filter(|_| report.reasons.is_empty())?.busbw_gb_per_s.0)
        };
        let sets = (0_u32..1 << HOSTS).filter(|set| set.count_ones() as usize == count);
        let spelt = |set: u32| {
            (0..HOSTS)
                .filter(|host| set >> host & 1 == 1)
                .map(|host| format!("h{host}"))
                .collect::<Vec<_>>()
        };
        let best = sets
            .filter_map(|set| weakest_if_passing(lab.gate(&spelt(set).join(" "), &requirement)))
            .reduce(f64::max);
        let placed = lab
            .place(HOSTS, count, &requirement, |_| None)
            .gate
            .map(|report| weakest_if_passing(report).unwrap());
        assert_eq!(placed.is_some(), best.is_some(), "seed {seed}");
        assert!(
            placed >= best.map(|best| best * 0.998),
            "seed {seed}: {placed:?} against {best:?}"
        );
    }
}

#[test]
fn topology_decides_between_sets_that_are_as_fast_and_not_otherwise() {
    let leaf = |host: usize| Some(host / 3);
    let within_leaves = |busbw| {
        Lab::with(all_pairs(
            6,
            |a, b| if leaf(a) == leaf(b) { busbw + a as f64 / 10.0 } else { 100.0 },
        ))
    };
    let placement = within_leaves(97.0).place(6, 2, &at_least(1.0), leaf);
    assert_eq!((placement.leaf_groups, names(&placement)[0]), (1, "h3"));
    assert_eq!(within_leaves(80.0).place(6, 2, &at_least(1.0), leaf).leaf_groups, 2);

    let uneven = |host: usize| Some([0, 1, 2, 2, 3, 3, 3, 4][host]);
    let placement = Lab::with(all_pairs(8, |_, _| 100.0)).place(8, 5, &at_least(1.0), uneven);
    assert_eq!(names(&placement), ["h2", "h3", "h4", "h5", "h6"]);
}

#[test]
fn each_host_that_is_left_out_has_its_reason() {
    let mut lab = Lab::with(all_pairs(5, |_, b| [100.0, 100.0, 100.0, 60.0, 10.0][b]));
    lab.add([run("h0 h5", 100.0).aged(30.0)]);
    let placement = lab.place(7, 3, &at_least(40.0), |_| None);
    assert_eq!(names(&placement), ["h0", "h1", "h2"]);
    let reasons: Vec<_> =
        placement.excluded.iter().map(|host| format!("{} {}", host.node, host.kind)).collect();
    assert_eq!(reasons, ["h4 below_floor", "h5 stale", "h6 unmeasured", "h3 not_best"]);

    let too_many = lab.place(7, 5, &at_least(40.0), |_| None);
    assert!(too_many.nodes.is_empty() && too_many.shortfall.unwrap().contains("at most 4"));
}

#[test]
fn one_host_is_judged_by_its_best_pair_with_any_host() {
    let lab = Lab::with([run("h0 h9", 50.0), run("h1 h9", 90.0), run("h2 h9", 10.0)]);
    assert_eq!(names(&lab.place(1, 1, &at_least(40.0), |_| None)), ["h0"]);
    assert!(lab.place(1, 1, &at_least(60.0), |_| None).shortfall.is_some());
    let placement = lab.place(3, 1, &at_least(40.0), |_| None);
    let left =
        Vec::from_iter(placement.excluded.iter().map(|it| format!("{} {}", it.node, it.kind)));
    assert_eq!(
        (names(&placement), left.join(", ")),
        (vec!["h1"], "h2 below_floor, h0 not_best".into())
    );
}

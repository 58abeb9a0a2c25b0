use super::*;

#[test]
fn a_late_or_repeated_sample_never_replaces_a_newer_one() {
    let lab = Lab::with([run("a b", 90.0), run("a b", 10.0).aged(2.0), run("a b", 20.0)]);
    assert_eq!((lab.weakest("a b"), lab.matrix.readings()), (Some(90.0), 2));
    assert_eq!(lab.matrix.admission(&run("a b", 5.0).aged(2.0)), Admission::Repeated);
    assert_eq!(lab.matrix.totals()[&(Family::Nccl, Outcome::Success)], 2);
}

#[test]
fn unlike_runs_stand_side_by_side() {
    let lab = Lab::with([
        run("a b", 1.0),
        run("a b", 2.0).relayed(),
        run("a b", 3.0).on_rail("r0"),
        run("a b", 4.0).over("ib"),
        run("a b", 5.0).with(|run| run.kind.ranks = Some(16)),
        run("a b", 6.0).with(|run| run.kind.tool = Some(Tag::lossy("nccl-tests"))),
    ]);
    assert_eq!(lab.matrix.pairs().next().unwrap().1.series.len(), 6);
}

#[test]
fn a_replaced_host_inherits_nothing_even_from_late_samples() {
    let mut lab = Lab::with([run("a b", 90.0).aged(3.0), run("b c", 90.0)]);
    lab.matrix.replace(&node("a"), hours_ago(2.0));
    lab.add([run("a b", 80.0).aged(2.5)]);
    assert_eq!((lab.weakest("a b"), lab.weakest("b c")), (None, Some(90.0)));
    lab.add([run("a b", 70.0)]);
    assert_eq!(lab.weakest("a b"), Some(70.0));
}

#[test]
fn what_is_older_than_the_window_is_let_go() {
    let mut lab = Lab::with([
        run("a b", 1.0).aged(9.0),
        run("a b", 2.0),
        run("c d", 3.0).aged(9.0).relayed(),
    ]);
    lab.matrix.forget_before(hours_ago(5.0));
    assert_eq!(
        (lab.matrix.readings(), lab.matrix.pairs().len(), lab.matrix.kinds().len()),
        (1, 1, 1)
    );
}

fn host(name: &str, number: u8, peers: &[(&str, &str, bool)]) -> Host {
    let peer = |&(key, allowed, relayed): &(&str, &str, bool)| OverlayPeer {
        public_key: key.into(),
        allowed: vec![allowed.parse().unwrap()],
        relayed,
    };
    let overlay = Overlay {
        public_key: name.into(),
        addresses: vec![[10, 9, 0, number].into()],
        peers: peers.iter().map(peer).collect(),
        ..Overlay::default()
    };
    Host {
        name: node(name),
        inventory: Inventory { overlays: vec![overlay], ..Inventory::default() },
    }
}

#[test]
fn a_pair_is_direct_only_if_each_end_routes_to_the_others_own_key() {
    let to_hub = ("hub", "10.9.0.0/24", false);
    let mut labelled = Host { name: node("far"), inventory: Inventory::default() };
    labelled.inventory.labels.insert("mesh".into(), "hub-relay".into());
    let meshes = Meshes::new(&[
        host("hub", 1, &[("a", "10.9.0.2/32", false), ("c", "10.9.0.4/32", true)]),
        host("a", 2, &[to_hub, ("b", "10.9.0.3/32", false), ("c", "10.9.0.4/32", false)]),
        host("b", 3, &[to_hub, ("a", "10.9.0.2/32", false)]),
        host("c", 4, &[to_hub]),
        labelled,
    ]);
    let between = |a, b| meshes.between(&node(a), &node(b));
    assert_eq!([between("a", "b"), between("a", "hub")], [Some(Mesh::Direct); 2]);
    let relayed =
        [between("b", "c"), between("a", "c"), between("hub", "c"), between("far", "other")];
    assert_eq!(relayed, [Some(Mesh::HubRelay); 4]);
    assert_eq!(between("a", "other"), None);

    let mut lab = Lab::with([run("b c", 90.0)]);
    lab.meshes = meshes;
    assert_eq!(lab.objections("b c", &at_least(1.0)), ["unmeasured"]);
    assert_eq!(lab.findings(), ["relay_fallback b c"]);
}

use std::net::IpAddr;

use railsight_model::{NicId, NicName, RailName, Subject};

use super::*;

fn switch(name: &str, port: &str) -> DeviceRef {
    let port = Some(PortLabel::Name(port.into()));
    DeviceRef { switch: Some(name.into()), port, ..DeviceRef::default() }
}

fn address(last: u8) -> IpAddr {
    [10, 0, 0, last].into()
}

fn router(last: u8) -> DeviceRef {
    DeviceRef { address: Some(address(last)), ..DeviceRef::default() }
}

fn trunk(near: DeviceRef, far: DeviceRef) -> Cable {
    let ends = [near, far].map(|device| CableEnd { device, ..CableEnd::default() });
    Cable { ends, ..Cable::default() }
}

fn access(host: &str, rail: &str, far: DeviceRef) -> Cable {
    let near = DeviceRef { node: Some(host.into()), switch: None, ..switch("", rail) };
    let mut cable = Cable { rail: Some(RailName::lossy(rail)), ..trunk(near, far) };
    cable.ends[0].nic = Some(NicId { node: NodeName::lossy(host), nic: NicName::lossy(rail) });
    cable
}

/// Two rails share a spine, which only traces have met. One NIC has heard of no switch.
fn map() -> Map {
    let cables = vec![
        access("h10", "r0", switch("leaf b", "1")),
        access("h2", "r0", switch("leaf a", "1")),
        access("h2", "r1", switch("leaf c", "1")),
        access("h10", "r1", DeviceRef::default()),
        trunk(switch("leaf a", "up"), router(1)),
        trunk(switch("leaf b", "up"), router(2)),
        trunk(switch("leaf c", "up"), router(3)),
    ];
    let routers = [1, 2, 3].map(|last| (address(last), address(1))).into();
    Map::new(Cabling { cables, aliases: [("leaf a".into(), "A".into())].into(), routers })
}

#[test]
fn each_rail_has_its_own_leaves_and_the_spines_that_they_share() {
    let map = map();
    let names = |devices: &mut dyn Iterator<Item = DeviceIx>| {
        Vec::from_iter(devices.map(|it| map[it].name.as_str())).join(", ")
    };
    let bands = map.bands(&Selection::default()).into_iter().map(|band| {
        let leaves = names(&mut band.leaves.iter().map(|(leaf, _)| *leaf));
        let above = names(&mut band.tiers.concat().into_iter());
        format!("{}: {leaves} under {above} by {}", band.name, band.trunks.len())
    });
    let expected = [
        "r0: leaf a, leaf b under 10.0.0.1 by 2",
        "r1: leaf c, no switch known under 10.0.0.1 by 1",
    ];
    assert_eq!(Vec::from_iter(bands), expected);

    let around = vec![Spot::Cable(CableIx(6))];
    let bands = map.bands(&Selection { around, ..Selection::default() });
    assert_eq!(Vec::from_iter(bands.iter().map(|band| &band.name)), ["r1"]);
}

#[test]
fn a_cable_is_found_by_whatever_a_finding_knows_of_it() {
    let (map, uplink) = (map(), vec![Spot::Cable(CableIx(4))]);
    let bare = DeviceRef { port: None, ..switch("leaf a", "") };
    for ends in [vec![switch("leaf a", "up")], vec![router(1)], vec![bare, router(3)]] {
        assert_eq!(map.locate(&Subject::Link { ends }), uplink);
    }
    let by_alias =
        Subject::SwitchPort { switch: "A".into(), port: "up".into(), peer: None, peer_port: None };
    assert_eq!(map.locate(&by_alias), uplink);
    assert_eq!(map.cable_named("leaf a up"), Some(CableIx(4)));
    assert_eq!(map.locate(&Subject::Link { ends: vec![switch("leaf z", "up")] }), []);
    for cable in map.cables().map(Spot::Cable) {
        assert_eq!(map.locate(&map.subject(cable)), [cable]);
    }
}

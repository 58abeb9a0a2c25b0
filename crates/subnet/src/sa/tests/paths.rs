use railsight_model::ib::{Lifetime, MulticastGroup, PortNumber, Qos, VirtualLane};
use railsight_model::{Gid, Lid, Pkey};
use railsight_wire::mad::sa::{Components, PathRecord, Selector};
use railsight_wire::mad::{Mad, Method, Status};

use super::bench::*;

const QDR: u8 = 7;
const EDR: u8 = 16;
const HDR: u8 = 17;

pub(super) fn between(from: usize, to: usize) -> (PathRecord, Components) {
    let asked = *PathRecord::default().set_source(gid(from)).set_destination(gid(to));
    (asked, PathRecord::SOURCE | PathRecord::DESTINATION)
}

/// From host 0 to host 1.
fn get(
    bench: &mut Bench,
    more: Components,
    change: impl FnOnce(&mut PathRecord) -> &mut PathRecord,
) -> Result<PathRecord, Status> {
    let (mut asked, components) = between(0, 1);
    bench.ask(0, Method::GET, (*change(&mut asked), components | more))
}

#[test]
fn rdma_cm_gets_one_reversible_path_with_what_it_asked_for() {
    let more = PathRecord::PKEY
        | PathRecord::PATH_COUNT
        | PathRecord::REVERSIBLE
        | PathRecord::SERVICE_ID_HIGH
        | PathRecord::SERVICE_ID_LOW
        | PathRecord::QOS_CLASS;
    let path = get(&mut Bench::new(2), more, |asked| {
        asked.set_pkey(Pkey(0xffff)).set_path_count(1).set_reversible(true);
        asked.set_service_id(0x0106_4e20).set_qos_class(96).set_traffic_class(5)
    })
    .unwrap();
    assert_eq!((path.source_lid(), path.destination_lid()), (lid(0), lid(1)));
    assert_eq!((path.mtu(), path.rate(), path.lifetime()), (5, HDR, Lifetime(18)));
    assert_eq!((path.service_id(), path.qos_class(), path.traffic_class()), (0x0106_4e20, 96, 0));
    assert!(path.is_reversible() && path.mtu_selector() == Selector::EXACTLY);
}

#[test]
fn each_pair_of_lids_has_the_terms_of_its_routes_there_and_back() {
    let mut bench = Bench::new(2);
    let (mut asked, components) = between(0, 1);
    let mut paths = |count| {
        let paths =
            bench.table(0, (*asked.set_path_count(count), components | PathRecord::PATH_COUNT));
        Vec::from_iter(
            paths.iter().map(|p| (p.source_lid().0, p.destination_lid().0, p.mtu(), p.rate())),
        )
    };
    let all = [(4, 6, 5, HDR), (5, 7, 4, QDR), (5, 6, 4, QDR), (4, 7, 4, QDR)];
    assert_eq!(paths(127), all);
    assert_eq!(paths(2), all[..2]);
}

#[test]
fn selectors_compare_speeds_and_not_their_codes() {
    let mut bench = Bench::new(2);
    let mut rate = |selector, code| {
        let more = PathRecord::RATE_SELECTOR | PathRecord::RATE;
        get(&mut bench, more, |asked| asked.set_rate_selector(selector).set_rate(code))
            .map(|p| p.rate())
    };
    assert_eq!(rate(Selector::ABOVE, 20), Ok(HDR));
    assert_eq!(rate(Selector::ABOVE, HDR), Err(Status::NO_RECORDS));
    assert_eq!(rate(Selector::BELOW, EDR), Ok(9));
    assert_eq!(rate(Selector::EXACTLY, EDR), Ok(EDR));
    assert_eq!(rate(Selector::BEST, 0), Ok(HDR));
    assert_eq!(rate(Selector::EXACTLY, 63), Err(Status::REQUEST_INVALID));
}

#[test]
fn an_mtu_may_be_lowered_and_a_lifetime_raised_but_not_the_reverse() {
    let bench = &mut Bench::new(2);
    assert_eq!(get(bench, PathRecord::MTU, |asked| asked.set_mtu(3)).unwrap().mtu(), 3);
    let slow = PathRecord::MTU | PathRecord::DESTINATION_LID;
    let too_large = get(bench, slow, |asked| asked.set_mtu(5).set_destination_lid(Lid(7)));
    assert_eq!(too_large, Err(Status::NO_RECORDS));
    let mut lifetime =
        |code| get(bench, PathRecord::LIFETIME, |asked| asked.set_lifetime(Lifetime(code)));
    assert_eq!(lifetime(20).unwrap().lifetime(), Lifetime(20));
    assert_eq!(lifetime(17), Err(Status::NO_RECORDS));
}

#[test]
fn a_path_needs_a_full_member_at_one_end() {
    let mut bench = Bench::partitioned();
    let mut pkey = |from, to| bench.ask(1, Method::GET, between(from, to)).map(|path| path.pkey());
    assert_eq!(pkey(1, 2), Ok(BLUE.full()));
    assert_eq!(pkey(2, 1), Ok(BLUE));
    assert_eq!(pkey(2, 3), Err(Status::NO_RECORDS));
    assert_eq!(pkey(0, 4), Err(Status::NO_RECORDS), "host 1 may not know of host 4");

    let (mut asked, components) = between(2, 1);
    let mut with =
        |key| bench.ask(2, Method::GET, (*asked.set_pkey(key), components | PathRecord::PKEY));
    assert!(with(BLUE.full()).is_ok());
    assert_eq!(with(Pkey::DEFAULT.full()), Err(Status::NO_RECORDS));
}

#[test]
fn a_route_that_is_missing_loops_or_ends_elsewhere_is_no_path() {
    for wrong in [255, 1, 0, 4, 200] {
        let bench = &mut Bench::new(4);
        for lid in [4, 5] {
            bench.tables.of_mut(bench.switches[0].node).set(Lid(lid), PortNumber(wrong));
        }
        assert_eq!(bench.table(0, between(1, 0)), []);
        assert!(!get(bench, Components::NONE, |asked| asked).unwrap().is_reversible());
        let both_ways = get(bench, PathRecord::REVERSIBLE, |asked| asked.set_reversible(true));
        assert_eq!(both_ways, Err(Status::NO_RECORDS));
    }
}

#[test]
fn a_service_level_is_granted_unless_a_port_drops_it() {
    let bench = &mut Bench::new(2);
    bench.settings.qos.insert(Qos::default()).switch.sl_to_vl[3] = VirtualLane::MANAGEMENT;
    let mut level = |sl| get(bench, PathRecord::SERVICE_LEVEL, |asked| asked.set_service_level(sl));
    assert_eq!(level(2).unwrap().service_level(), 2);
    assert_eq!(level(3), Err(Status::NO_RECORDS));
}

#[test]
fn a_switch_the_port_itself_or_a_group_can_be_the_destination() {
    let mut bench = Bench::new(2);
    let mut to = |lid| {
        let asked = *between(0, 0).0.set_destination_lid(lid);
        bench
            .ask(0, Method::GET, (asked, PathRecord::SOURCE | PathRecord::DESTINATION_LID))
            .unwrap()
    };
    assert_eq!((to(SWITCH_LIDS[1]).mtu(), to(SWITCH_LIDS[1]).rate()), (3, 3));
    assert_eq!(to(lid(0)).lifetime(), Lifetime(0));
    let broadcast = MulticastGroup::ipoib_broadcast(Pkey::DEFAULT, 2);
    let path = to(Lid::FIRST_MULTICAST);
    assert_eq!((path.destination(), path.mtu(), path.source_lid()), (broadcast.mgid, 4, lid(0)));
}

#[test]
fn a_gid_of_another_subnet_is_invalid() {
    let far = Gid::new(0xfec0 << 48, guid(1));
    let answer = get(&mut Bench::new(2), Components::NONE, |asked| asked.set_destination(far));
    assert_eq!(answer, Err(Status::INVALID_GID));
}

#[test]
fn one_to_all_is_answered_where_all_to_all_is_too_much() {
    let mut bench = Bench::new(300);
    let asked = *between(1, 0).0.set_path_count(1);
    assert_eq!(bench.table(1, (asked, PathRecord::SOURCE | PathRecord::PATH_COUNT)).len(), 302);
    let all = Mad::query(Method::GET_TABLE, &asked, PathRecord::PATH_COUNT);
    assert_eq!(bench.exchange(1, all), Err(Status::NO_RESOURCES));
}

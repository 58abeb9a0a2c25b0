use railsight_model::Lid;
use railsight_model::ib::{Key, NodeKind, PortNumber};
use railsight_wire::mad::sa::*;
use railsight_wire::mad::*;

use super::bench::*;

fn node_at(lid: Lid) -> (NodeRecord, Components) {
    (*NodeRecord::default().set_lid(lid), NodeRecord::LID)
}

#[test]
fn a_get_needs_exactly_one_match_and_a_table_may_be_empty() {
    let mut bench = Bench::new(3);
    let node = bench.ask(1, Method::GET, node_at(Lid(lid(2).0 + 1))).unwrap();
    assert_eq!((node.lid(), node.info().port_guid()), (lid(2), guid(2)));
    assert_eq!(bench.ask(1, Method::GET, node_at(Lid(99))), Err(Status::NO_RECORDS));
    let any = (NodeRecord::default(), Components::NONE);
    assert_eq!(bench.ask(1, Method::GET, any), Err(Status::TOO_MANY_RECORDS));
    assert_eq!(bench.table(1, node_at(Lid(99))), []);
}

#[test]
fn every_component_narrows_a_query() {
    let mut bench = Bench::new(3);
    let mut asked = NodeRecord::default();
    asked.set_info(NodeInfo::default().set_kind(NodeKind::Switch).set_port_guid(guid(1)));
    asked.set_description(&NodeDescription::new("host2")).set_lid(lid(0));
    let mut lids = |components| {
        Vec::from_iter(bench.table(0, (asked, components)).iter().map(NodeRecord::lid))
    };
    assert_eq!(lids(NodeRecord::NODE_TYPE), SWITCH_LIDS);
    assert_eq!(lids(NodeRecord::PORT_GUID), [lid(1)]);
    assert_eq!(lids(NodeRecord::DESCRIPTION), [lid(2)]);
    assert_eq!(lids(NodeRecord::PORT_GUID | NodeRecord::LID), []);
    assert_eq!(
        bench.ask(0, Method::GET, (asked, Components(1 << 15))),
        Err(Status::REQUEST_INVALID)
    );
}

#[test]
fn what_is_not_supported_is_named_in_the_status() {
    let mut bench = Bench::new(2);
    let mut status = |change: fn(&mut Mad) -> &mut Mad| {
        let mut mad = Mad::query(Method::GET, &ClassPortInfo::default(), Components::NONE);
        change(&mut mad);
        bench.exchange(1, mad).err()
    };
    assert_eq!(status(|mad| mad), None);
    assert_eq!(status(|mad| mad.set_class_version(1)), Some(Status::BAD_VERSION));
    assert_eq!(status(|mad| mad.set_method(Method(0x14))), Some(Status::UNSUPPORTED_METHOD));
    assert_eq!(status(|mad| mad.set_method(Method::SET)), Some(Status::UNSUPPORTED_ATTRIBUTE));
    let trace = status(|mad| mad.set_attribute_id(AttributeId(0x39)));
    assert_eq!(trace, Some(Status::UNSUPPORTED_ATTRIBUTE));
}

#[test]
fn a_requester_sees_only_ports_that_it_can_talk_to() {
    let mut bench = Bench::partitioned();
    let seen =
        |bench: &mut Bench, host| Vec::from_iter(bench.all(host).iter().map(NodeRecord::lid));
    assert_eq!(seen(&mut bench, 1), [0, 1, 2, 3].map(lid));
    assert_eq!(seen(&mut bench, 2), [0, 1, 2].map(lid));
    assert_eq!(seen(&mut bench, 4), [0, 4].map(lid));
    assert_eq!(bench.all::<LinkRecord>(4), []);
    assert_eq!(bench.all::<ForwardingRecord>(4), []);
    bench.key = SA_KEY;
    assert_eq!(seen(&mut bench, 4).len(), 7);
}

#[test]
fn keys_are_shown_only_to_the_trusted_and_cannot_be_guessed() {
    let mut bench = Bench::new(2);
    let guess = *PortInfoRecord::default().set_info(PortInfo::default().set_m_key(SECRET));
    assert_eq!(bench.table(1, (guess, PortInfoRecord::M_KEY)), []);
    assert_eq!(bench.all::<SmInfoRecord>(1)[0].info().sm_key(), Key::NONE);
    let pkeys = (*PkeyRecord::default().set_lid(lid(1)), PkeyRecord::LID);
    assert_eq!(bench.ask(1, Method::GET, pkeys), Err(Status::DENIED));

    bench.key = Key(SA_KEY.0 + 1);
    assert_eq!(bench.ask(1, Method::GET, node_at(lid(1))), Err(Status::DENIED));

    bench.key = SA_KEY;
    assert_eq!(bench.table(1, (guess, PortInfoRecord::M_KEY)).len(), 4);
    assert_eq!(bench.all::<SmInfoRecord>(1)[0].info().sm_key(), SECRET);
    assert_eq!(bench.ask(1, Method::GET, pkeys).unwrap().0[8..12], [0xff, 0xff, 0, 0]);
}

#[test]
fn managers_are_found_by_one_capability_among_others() {
    let mut bench = Bench::new(3);
    let capabilities = Capabilities(Capabilities::IS_SM.0 | Capabilities::SL_MAPPING.0);
    bench.subnet[bench.hosts[2]].info.set_capabilities(capabilities);
    let mut asked = PortInfoRecord::default();
    asked.set_info(PortInfo::default().set_capabilities(Capabilities::IS_SM));
    assert_eq!(bench.table(1, (asked, PortInfoRecord::CAPABILITIES)), []);

    let mut mad = Mad::query(Method::GET, &asked, PortInfoRecord::CAPABILITIES);
    mad.set_modifier(PortInfoRecord::HAS_CAPABILITIES);
    assert_eq!(bench.exchange(1, mad).unwrap().record::<PortInfoRecord>().lid(), lid(2));
}

#[test]
fn each_cable_is_listed_both_ways_until_its_port_leaves() {
    let mut bench = Bench::new(3);
    assert_eq!(bench.all::<LinkRecord>(0).len(), 10);
    let to_host = (*LinkRecord::default().set_to_lid(lid(2)), LinkRecord::TO_LID);
    let link = bench.ask(0, Method::GET, to_host).unwrap();
    assert_eq!((link.from_lid(), link.from_port()), (SWITCH_LIDS[0], PortNumber(4)));
    bench.unplug(2);
    assert_eq!(bench.all::<LinkRecord>(0).len(), 8);
}

#[test]
fn tables_that_pile_up_unsent_make_the_administrator_busy() {
    let mut bench = Bench::new(200);
    let paths = (*PathRecord::default().set_path_count(1), PathRecord::PATH_COUNT);
    for _ in 0..8 {
        bench.deliver(1, &Mad::query(Method::GET_TABLE, &paths.0, paths.1));
    }
    let statuses: Vec<_> = bench.poll().iter().map(Mad::status).collect();
    assert_eq!((statuses[0], statuses[7]), (Status::OK, Status::BUSY));
    assert_eq!(bench.all::<NodeRecord>(1).len(), 202);
}

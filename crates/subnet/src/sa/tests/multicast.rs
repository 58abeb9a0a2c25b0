use std::net::Ipv6Addr;

use railsight_model::ib::{LinkRate, LinkSpeed, LinkWidth, MulticastGroup, Partition, Partitions};
use railsight_model::{Gid, Lid, Pkey};
use railsight_wire::mad::sa::{Components, JoinState, MemberRecord};
use railsight_wire::mad::{Method, Status};

use super::bench::*;
use crate::sa::limits;

type Asked = (MemberRecord, Components);

fn broadcast(partition: Pkey) -> Gid {
    MulticastGroup::ipoib_broadcast(partition, MulticastGroup::LINK_LOCAL).mgid
}

pub(super) fn group(number: u16) -> Gid {
    Gid(Ipv6Addr::new(0xff12, 0x401b, 0xffff, 0, 0, 0, 0, number))
}

fn solicited(number: u16) -> Gid {
    Gid(Ipv6Addr::new(0xff12, 0x601b, 0xffff, 0, 0, 1, 0xff00, number))
}

pub(super) fn member(host: usize, mgid: Gid, state: JoinState) -> Asked {
    let asked = *MemberRecord::default().set_mgid(mgid).set_port(gid(host)).set_join_state(state);
    (asked, MemberRecord::MGID | MemberRecord::PORT | MemberRecord::JOIN_STATE)
}

/// With just the components that creation needs, as rdma_cm sends them.
pub(super) fn founder(host: usize, mgid: Gid) -> Asked {
    let (mut asked, components) = member(host, mgid, JoinState::FULL);
    let more = MemberRecord::Q_KEY
        | MemberRecord::PKEY
        | MemberRecord::SERVICE_LEVEL
        | MemberRecord::FLOW_LABEL
        | MemberRecord::TRAFFIC_CLASS;
    (*asked.set_q_key(0x0123_4567).set_pkey(Pkey(0xffff)), components | more)
}

impl Bench {
    fn join(&mut self, host: usize, asked: Asked) -> Result<Lid, Status> {
        self.ask(host, Method::SET, asked).map(|record| record.mlid())
    }

    fn members(&mut self, mlid: Lid) -> Vec<(usize, bool)> {
        let members = self.with(|sa, view| sa.members(view, mlid));
        let host = |port| self.hosts.iter().position(|&host| host == port).unwrap();
        members.into_iter().map(|(port, receives)| (host(port), receives)).collect()
    }

    fn apply(&mut self, partitions: &Partitions) -> Vec<String> {
        self.with(|sa, view| sa.apply_partitions(view, partitions))
    }
}

fn with_blue(service_level: u8) -> Partitions {
    let mut partitions = Partitions::default();
    let groups = vec![MulticastGroup { service_level, ..MulticastGroup::ipoib_broadcast(BLUE, 2) }];
    partitions.0.insert(0, Partition { key: BLUE, groups, ..partitions.0[0].clone() });
    partitions
}

#[test]
fn join_states_add_up_and_are_left_one_by_one() {
    let (mut bench, mlid) = (Bench::new(3), Lid::FIRST_MULTICAST);
    let asked = |state| member(1, broadcast(Pkey::DEFAULT), state);
    bench.join(1, asked(JoinState::SEND_ONLY)).unwrap();
    assert_eq!(bench.members(mlid), [(1, false)]);
    let record = bench.ask(1, Method::SET, asked(JoinState::FULL)).unwrap();
    assert_eq!((record.join_state(), record.q_key(), record.scope()), (JoinState(5), 0xb1b, 2));
    assert_eq!(bench.members(mlid), [(1, true)]);
    assert_eq!(bench.sa.take_changed_groups(), [mlid]);

    bench.join(1, asked(JoinState::FULL)).unwrap();
    assert_eq!(bench.sa.take_changed_groups(), []);
    bench.ask(1, Method::DELETE, asked(JoinState::FULL)).unwrap();
    assert_eq!(bench.members(mlid), [(1, false)]);
    assert_eq!(bench.ask(1, Method::DELETE, asked(JoinState::FULL)), Err(Status::REQUEST_INVALID));
    bench.ask(1, Method::DELETE, asked(JoinState::SEND_ONLY)).unwrap();
    assert_eq!((bench.members(mlid), bench.sa.groups()), (vec![], vec![mlid]));
}

#[test]
fn a_group_ends_with_its_last_full_member_and_frees_its_mlid() {
    let mut bench = Bench::new(4);
    let mlid = bench.join(1, founder(1, group(1))).unwrap();
    bench.join(2, member(2, group(1), JoinState::SEND_ONLY_FULL)).unwrap();
    bench.join(3, member(3, group(1), JoinState::NON_MEMBER)).unwrap();
    bench.unplug(1);
    assert_eq!(bench.members(mlid), [(2, false), (3, true)]);
    bench.sa.take_changed_groups();
    bench.ask(2, Method::DELETE, member(2, group(1), JoinState::SEND_ONLY_FULL)).unwrap();
    assert_eq!((bench.sa.take_changed_groups(), bench.members(mlid)), (vec![mlid], vec![]));
    assert_eq!(bench.join(2, founder(2, group(2))), Ok(mlid));
}

#[test]
fn creating_needs_a_full_member_all_its_components_and_an_mgid_of_its_own() {
    let mut bench = Bench::partitioned();
    let (mut asked, components) = founder(1, group(1));
    let without_key = (asked, components - MemberRecord::Q_KEY);
    assert_eq!(bench.join(1, without_key), Err(Status::INSUFFICIENT_COMPONENTS));
    let sender = (*asked.set_join_state(JoinState::SEND_ONLY), components);
    for refused in [sender, founder(1, gid(2)), founder(1, broadcast(BLUE))] {
        assert_eq!(bench.join(1, refused), Err(Status::REQUEST_INVALID));
    }
    let unnamed = bench.ask(1, Method::SET, founder(1, Gid(Ipv6Addr::UNSPECIFIED))).unwrap();
    assert_eq!(unnamed.mgid().0.segments()[..3], [0xff12, 0xa01b, 0xfe80]);
}

#[test]
fn a_new_group_suits_every_adapter_unless_its_founder_wants_more() {
    let mut bench = Bench::new(3);
    let slow = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Qdr };
    bench.subnet.topology[bench.hosts[2]].rate = Some(slow);
    bench.with(|sa, view| sa.port_joined(view, guid(2)));
    let modest = bench.ask(1, Method::SET, founder(1, group(1))).unwrap();
    assert_eq!((modest.mtu(), modest.rate()), (4, 7));

    let fast = |host| {
        let (mut asked, components) = founder(host, group(2));
        (*asked.set_rate(16), components | MemberRecord::RATE)
    };
    assert_eq!(bench.join(2, fast(2)), Err(Status::REQUEST_INVALID));
    assert_eq!(bench.ask(1, Method::SET, fast(1)).unwrap().mtu(), 4);
    assert_eq!(bench.join(2, founder(2, group(2))), Err(Status::REQUEST_INVALID));
}

#[test]
fn a_join_that_disagrees_with_the_group_is_refused() {
    let mut bench = Bench::new(2);
    assert_eq!(bench.join(1, founder(1, broadcast(Pkey::DEFAULT))), Err(Status::REQUEST_INVALID));
    assert_eq!(bench.members(Lid::FIRST_MULTICAST), []);
}

#[test]
fn only_the_trusted_act_for_others_or_see_them() {
    let mut bench = Bench::new(3);
    let other = member(2, broadcast(Pkey::DEFAULT), JoinState::FULL);
    assert_eq!(bench.join(1, other), Err(Status::DENIED));
    bench.key = SA_KEY;
    assert!(bench.ask(1, Method::SET, other).unwrap().is_proxy());
    assert_eq!(bench.all::<MemberRecord>(1)[0].port(), gid(2));

    bench.key = Default::default();
    assert_eq!(bench.ask(1, Method::DELETE, other), Err(Status::DENIED));
    assert_eq!(bench.table(1, other), []);
    assert_eq!(bench.table(2, other).len(), 1);
    assert!(bench.all::<MemberRecord>(1)[0].port().0.is_unspecified());
}

#[test]
fn a_partitions_group_is_for_its_members_for_as_long_as_they_are() {
    let mut bench = Bench::partitioned();
    assert!(bench.apply(&with_blue(3)).is_empty());
    let asked = |host| member(host, broadcast(BLUE), JoinState::FULL);
    let mlid = bench.join(1, asked(1)).unwrap();
    bench.join(2, asked(2)).unwrap();
    assert_eq!(bench.join(4, asked(4)), Err(Status::REQUEST_INVALID));
    assert_eq!([2, 4].map(|host| bench.all::<MemberRecord>(host).len()), [2, 1]);
    assert_eq!(bench.table(1, super::paths::between(1, 2))[0].service_level(), 3);

    bench.set_keys(2, &[Pkey::DEFAULT]);
    let [problem] = bench.apply(&with_blue(4)).try_into().unwrap();
    assert!(problem.contains("keeps its old parameters"), "{problem}");
    assert_eq!(bench.members(mlid), [(1, true)]);
    bench.set_keys(1, &[Pkey::DEFAULT]);
    bench.apply(&Partitions::default());
    assert_eq!(bench.sa.groups(), [Lid::FIRST_MULTICAST]);
}

#[test]
fn mlids_end_where_the_smallest_switch_table_does() {
    let mut bench = Bench::new(2);
    for number in 1..MLIDS {
        assert_eq!(bench.join(1, founder(1, group(number))), Ok(Lid(0xc000 + number)));
    }
    assert_eq!(bench.join(1, founder(1, group(MLIDS))), Err(Status::NO_RESOURCES));
    assert!(bench.apply(&with_blue(0))[0].starts_with("no multicast LID is left"));
}

#[test]
fn solicited_node_groups_share_an_mlid_when_they_run_short() {
    let mut bench = Bench::new(20);
    let mut join = |host| bench.join(host, founder(host, solicited(host as u16))).unwrap().0;
    let mlids: Vec<_> = (0..20).map(&mut join).collect();
    assert_eq!(mlids[..4], [0xc001, 0xc002, 0xc003, 0xc003]);
    bench.unplug(2);
    assert_eq!(bench.members(Lid(0xc003)), Vec::from_iter((3..20).map(|host| (host, true))));
    assert_eq!(bench.join(1, founder(1, group(1))), Ok(Lid(0xc004)));
}

#[test]
fn one_port_can_join_only_so_many_groups() {
    let mut bench = Bench::new(3);
    let most = limits::MEMBERSHIPS_PER_PORT as u16;
    for number in 0..most {
        bench.join(1, founder(1, solicited(number))).unwrap();
    }
    assert_eq!(bench.join(1, founder(1, solicited(most))), Err(Status::NO_RESOURCES));
    assert!(bench.join(1, founder(1, solicited(0))).is_ok());
    assert!(bench.join(2, founder(2, solicited(most))).is_ok());
}

//! Hosts that ask a running manager's administrator, as Linux's drivers do.

use std::collections::VecDeque;
use std::net::Ipv6Addr;

use railsight_model::ib::{Key, LinkRate, LinkSpeed, LinkWidth, Mtu, MulticastGroup, PortId};
use railsight_model::{Gid, Lid, Pkey};
use railsight_sim::ib::SimulatedPort;
use railsight_subnet::manager::{Brief, Order};
use railsight_wire::mad::sa::{Components, InformInfo, JoinState, LinkRecord, MemberRecord};
use railsight_wire::mad::sa::{NodeRecord, PathRecord, PortInfoRecord, Record, Report};
use railsight_wire::mad::sa::{Selector, ServiceRecord, SmInfoRecord};
use railsight_wire::mad::{Address, Arrival, Mad, MadPort, Method, Status};
use railsight_wire::mad::{TransactionId, TrapNumber};

use crate::support::{Lab, partitions, seconds, small_tree, three_levels, with_priority};

struct Client<'a> {
    lab: &'a Lab,
    at: PortId,
    port: SimulatedPort,
    key: Key,
    requests: u32,
    reports: VecDeque<(Address, Mad)>,
}

fn gid(lab: &Lab, port: PortId) -> Gid {
    Gid::new(lab.port_info(port).subnet_prefix(), lab.plan[port].guid.unwrap())
}

impl<'a> Client<'a> {
    fn new(lab: &'a Lab, host: usize) -> Self {
        let at = lab.host(host);
        Self {
            lab,
            at,
            port: lab.attach(at),
            key: Key::NONE,
            requests: 0,
            reports: VecDeque::new(),
        }
    }

    /// Asks again whenever no response comes.
    fn exchange(&mut self, mut request: Mad) -> Result<Mad, Status> {
        let administrator = Address::general(self.lab.port_info(self.at).master_lid());
        for _ in 0..20 {
            self.requests += 1;
            request.set_transaction(TransactionId(self.requests)).set_sa_key(self.key);
            self.port.request(administrator, &request, seconds(60)).unwrap();
            while let Some(Arrival::Mad(from, mad)) = self.next_arrival() {
                match mad.status() {
                    _ if mad.method() == Method::REPORT => self.reports.push_back((from, mad)),
                    Status::OK => return Ok(mad),
                    status => return Err(status),
                }
            }
        }
        panic!("the administrator does not answer");
    }

    fn next_arrival(&mut self) -> Option<Arrival> {
        self.port.receive(self.port.now() + seconds(61)).unwrap()
    }

    fn ask<R: Record>(
        &mut self,
        method: Method,
        record: &R,
        given: Components,
    ) -> Result<R, Status> {
        Ok(self.exchange(Mad::query(method, record, given))?.record())
    }

    fn all<R: Record>(&mut self) -> Vec<R> {
        let request = Mad::query(Method::GET_TABLE, &R::default(), Components::NONE);
        self.exchange(request).unwrap().records()
    }

    fn path_to(&mut self, host: usize, pkey: Pkey) -> Result<PathRecord, Status> {
        let mut asked = PathRecord::default();
        asked
            .set_source(gid(self.lab, self.at))
            .set_destination(gid(self.lab, self.lab.host(host)));
        let ends = PathRecord::SOURCE | PathRecord::DESTINATION;
        let given = ends | PathRecord::PATH_COUNT | PathRecord::TRAFFIC_CLASS | PathRecord::PKEY;
        self.ask(Method::GET, asked.set_path_count(1).set_pkey(pkey.full()), given)
    }

    /// IPoIB's first join, which tells it the parameters of the link.
    fn join_broadcast(&mut self, pkey: Pkey) -> Result<MemberRecord, Status> {
        let mut asked = MemberRecord::default();
        asked.set_mgid(MulticastGroup::ipoib_broadcast(pkey, MulticastGroup::LINK_LOCAL).mgid);
        asked
            .set_port(gid(self.lab, self.at))
            .set_pkey(pkey.full())
            .set_join_state(JoinState::FULL);
        self.ask(Method::SET, &asked, MemberRecord::PKEY | membership())
    }

    /// IPoIB's later joins, which create a group like the broadcast group if there is none.
    fn join_ip_group(&mut self, number: u16, state: JoinState) -> MemberRecord {
        let mut asked = self.join_broadcast(Pkey::DEFAULT).unwrap();
        asked.set_mgid(Gid(Ipv6Addr::new(0xff12, 0x401b, 0xffff, 0, 0, 0, 0, number)));
        asked.set_mtu_selector(Selector::EXACTLY).set_rate_selector(Selector::EXACTLY);
        let open = MemberRecord::MLID | MemberRecord::SCOPE | MemberRecord::PROXY;
        let given =
            MemberRecord::ALL - open - MemberRecord::LIFETIME_SELECTOR - MemberRecord::LIFETIME;
        self.ask(Method::SET, asked.set_join_state(state), given).unwrap()
    }

    fn next_report(&mut self) -> Option<(Address, Mad)> {
        self.reports.pop_front().or_else(|| match self.next_arrival()? {
            Arrival::Mad(from, mad) => Some((from, mad)),
            Arrival::Unanswered(_) => None,
        })
    }

    /// Answers every report until no more come.
    fn hear_out(&mut self) -> Vec<(TrapNumber, Gid)> {
        let mut heard = Vec::new();
        while let Some((from, mad)) = self.next_report() {
            self.port.respond(from, &mad.response(Status::OK), Mad::BYTES).unwrap();
            let notice = mad.record::<Report>().notice();
            heard.push((notice.number(), notice.gid()));
        }
        heard
    }
}

fn membership() -> Components {
    MemberRecord::MGID | MemberRecord::PORT | MemberRecord::JOIN_STATE
}

/// What each of `senders` sends reaches each other one of `receivers` once, and nobody else.
#[track_caller]
fn assert_delivery(lab: &Lab, mlid: Lid, senders: &[usize], receivers: &[usize]) {
    for &sender in senders {
        let others = receivers.iter().filter(|&&host| host != sender).map(|&host| lab.host(host));
        let reached = lab.multicast_receivers(lab.host(sender), mlid);
        assert_eq!(reached, Ok(others.collect()), "from host {sender}");
    }
}

/// Hosts 1 and 5 are full members of partition 0x10, and the hosts in `limited` are limited ones.
fn tenants(lab: &Lab, limited: &[usize]) -> Brief {
    let guid = |host| lab.plan[lab.host(host)].guid.unwrap();
    let limited: String =
        limited.iter().map(|&host| format!(", 0x{}=limited", guid(host))).collect();
    let text = format!(
        "Default=0x7fff, ipoib : ALL=limited, SELF=full;
         blue=0x10, ipoib, sl=2 : 0x{}=full, 0x{}=full{limited};",
        guid(1),
        guid(5)
    );
    Brief { partitions: partitions(&text), ..Brief::default() }
}

#[test]
fn long_tables_arrive_whole_over_a_fabric_that_loses_and_reorders() {
    let lab = Lab::new(three_levels());
    let _manager = lab.bring_up(lab.host(0), Brief::default());
    lab.change_faults(|faults| {
        (faults.loss, faults.reordering, faults.duplication) = (0.02, 0.3, 0.02)
    });
    let mut client = Client::new(&lab, 20);

    let mut nodes: Vec<_> = client.all::<NodeRecord>();
    nodes.sort_by_key(|node| node.description().text());
    let mut expected: Vec<_> = lab
        .lids()
        .iter()
        .map(|(port, &lid)| (lab.plan[port.node].description.clone(), lid))
        .collect();
    expected.sort();
    assert_eq!(Vec::from_iter(nodes.iter().map(|n| (n.description().text(), n.lid()))), expected);
    assert_eq!(client.all::<LinkRecord>().len(), 2 * lab.plan.links().count());
    let ports = lab.plan.nodes().map(|(_, node)| node.port_numbers().count());
    assert_eq!(client.all::<PortInfoRecord>().len(), ports.sum::<usize>());
    assert!(client.all::<ServiceRecord>().is_empty());
}

#[test]
fn a_path_has_the_mtu_and_rate_of_the_weakest_link_that_packets_cross() {
    let lab = Lab::new(small_tree());
    let weak = lab.port("leaf0001", 5);
    lab.set_mtu_cap(weak, Mtu::BYTES_2048);
    lab.set_rate(weak, LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Edr });
    let _manager = lab.bring_up(lab.host(0), Brief::default());

    let crosses = |from, to| {
        let exits = lab.trace(lab.host(from), lab.lid(lab.host(to))).unwrap();
        exits.iter().any(|&exit| exit == weak || lab.plan[exit].peer() == Some(weak))
    };
    let mut weak_paths = 0;
    for from in 4..8 {
        let mut client = Client::new(&lab, from);
        for to in 0..16 {
            let path = client.path_to(to, Pkey::DEFAULT).unwrap();
            let is_weak = crosses(from, to) || crosses(to, from);
            assert_eq!(path.destination_lid(), lab.lid(lab.host(to)));
            assert_eq!((path.mtu(), path.rate()), if is_weak { (4, 16) } else { (5, 17) });
            weak_paths += usize::from(is_weak);
        }
    }
    assert!((1..48).contains(&weak_paths));
}

#[test]
fn tenants_see_and_join_only_what_their_partitions_allow_before_and_after_a_reload() {
    let (lab, blue) = (Lab::new(small_tree()), Pkey(0x10));
    let manager = lab.bring_up(lab.host(0), tenants(&lab, &[9, 13]));
    let [mut full, mut limited, mut outsider] = [1, 9, 2].map(|host| Client::new(&lab, host));
    let seen = |client: &mut Client| {
        let mut names: Vec<_> =
            client.all::<NodeRecord>().iter().map(|n| n.description().text()).collect();
        names.sort();
        names.join(" ").replace("host000", "")
    };
    assert_eq!(seen(&mut full), "00 01 05 09 13");
    assert_eq!(seen(&mut limited), "00 01 05 09");
    assert_eq!(seen(&mut outsider), "00 02");
    assert_eq!(limited.path_to(5, blue).unwrap().service_level(), 2);
    assert_eq!(limited.path_to(13, blue), Err(Status::NO_RECORDS));
    assert_eq!(outsider.join_broadcast(blue), Err(Status::REQUEST_INVALID));
    let mlid = full.join_broadcast(blue).unwrap().mlid();
    limited.join_broadcast(blue).unwrap();
    assert_delivery(&lab, mlid, &[1, 9], &[1, 9]);

    manager.order(Order::Repartition(tenants(&lab, &[2]).partitions));
    lab.wait_for("the reload", || manager.log().contains("in force"));
    outsider.join_broadcast(blue).unwrap();
    assert_eq!(seen(&mut limited), "00 09");
    assert_delivery(&lab, mlid, &[1, 2], &[1, 2]);
}

#[test]
fn keys_are_given_only_for_the_sa_key() {
    let lab = Lab::new(small_tree());
    let (m_key, sm_key, sa_key) = (Key(0x1111), Key(0x2222), Key(0x3333));
    let brief = |priority| {
        let mut brief = with_priority(priority);
        (brief.settings.m_key, brief.settings.sm_key, brief.settings.sa_key) =
            (m_key, sm_key, sa_key);
        brief
    };
    let manager = lab.bring_up(lab.host(0), brief(9));
    let _standby = lab.start(lab.host(15), brief(1));
    lab.wait_for("the standby", || manager.status().standby_managers == 1);

    let mut client = Client::new(&lab, 7);
    let asked = *PortInfoRecord::default().set_lid(lab.lid(lab.host(3)));
    let mut keys_for = |key| {
        client.key = key;
        let port = client.ask(Method::GET, &asked, PortInfoRecord::LID)?;
        let managers = client.all::<SmInfoRecord>();
        assert_eq!(
            Vec::from_iter(managers.iter().map(SmInfoRecord::lid)),
            [0, 15].map(|n| lab.lid(lab.host(n)))
        );
        Ok([port.info().m_key(), managers[0].info().sm_key()])
    };
    assert_eq!(keys_for(Key::NONE), Ok([Key::NONE; 2]));
    assert_eq!(keys_for(sm_key), Err(Status::DENIED));
    assert_eq!(keys_for(sa_key), Ok([m_key, sm_key]));
}

#[test]
fn ipoib_reaches_each_member_once_whichever_links_are_lost() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let (receivers, everybody) = ([0, 1, 6, 15], [0, 1, 6, 10, 15]);
    let joined = receivers.map(|host| Client::new(&lab, host).join_ip_group(1, JoinState::FULL));
    let mlid = Client::new(&lab, 10).join_ip_group(1, JoinState::SEND_ONLY_FULL).mlid();
    assert_eq!(joined.map(|record| record.mlid()), [mlid; 4]);
    let assert_both = |receivers: &[usize]| {
        assert_delivery(&lab, Lid::FIRST_MULTICAST, &everybody, &everybody);
        assert_delivery(&lab, mlid, &[0, 1, 10, 15], receivers);
    };
    assert_both(&receivers);

    // Between them, these losses take every uplink of the leaf, and so that of each tree.
    for lost in [[5, 6, 7], [8, 7, 6]] {
        let uplinks = lost.map(|number| lab.port("leaf0001", number));
        for uplink in uplinks {
            manager.after(|| lab.unlink(uplink));
            assert_both(&receivers);
        }
        uplinks.into_iter().for_each(|uplink| lab.relink(uplink));
        lab.wait_for("the links", || {
            manager.status().links == lab.plan.links().count() && manager.status().is_up
        });
        assert_both(&receivers);
    }

    Client::new(&lab, 6).ask(Method::DELETE, &joined[2], membership()).unwrap();
    assert_both(&[0, 1, 15]);
}

#[test]
fn a_new_master_carries_broadcasts_again_once_the_members_have_registered() {
    let lab = Lab::new(small_tree());
    let first = lab.bring_up(lab.host(0), with_priority(9));
    let second = lab.start(lab.host(15), with_priority(1));
    lab.wait_for("the standby", || first.status().standby_managers == 1);
    let join = |host| Client::new(&lab, host).join_broadcast(Pkey::DEFAULT).unwrap().mlid();
    assert_eq!([2, 6, 10].map(join), [Lid::FIRST_MULTICAST; 3]);

    second.after(|| first.process().kill());
    assert_eq!([2, 6, 14].map(join), [Lid::FIRST_MULTICAST; 3]);
    assert_delivery(&lab, Lid::FIRST_MULTICAST, &[2, 6, 14], &[2, 6, 14]);
}

#[test]
fn a_subscriber_hears_of_a_port_and_its_group_leaving_and_of_its_return() {
    let lab = Lab::new(small_tree());
    let manager = lab.bring_up(lab.host(0), Brief::default());
    let (mut subscriber, wanderer) = (Client::new(&lab, 3), lab.host(12));
    let group = Client::new(&lab, 12).join_ip_group(7, JoinState::FULL).mgid();
    let own_notices = *InformInfo::to(TrapNumber(0xffff)).set_producer(4);
    for info in [own_notices, InformInfo::to(TrapNumber::LINK_STATE_CHANGED)] {
        subscriber.ask(Method::SET, &info, Components::NONE).unwrap();
    }

    let port = gid(&lab, wanderer);
    manager.after(|| lab.unlink(wanderer));
    let (_, ignored) = subscriber.next_report().unwrap();
    let trap = ignored.record::<Report>().notice();
    assert_eq!(trap.number(), TrapNumber::LINK_STATE_CHANGED);
    let expected = [
        (TrapNumber::PORT_LEFT, port),
        (TrapNumber::GROUP_DELETED, group),
        (trap.number(), trap.gid()),
    ];
    assert_eq!(subscriber.hear_out(), expected, "the first is repeated, as it was not answered");

    manager.after(|| lab.relink(wanderer));
    assert_eq!(subscriber.hear_out(), [expected[2], (TrapNumber::PORT_JOINED, port)]);
}

#[test]
fn a_service_is_found_until_its_lease_ends() {
    let lab = Lab::new(small_tree());
    let _manager = lab.bring_up(lab.host(0), Brief::default());
    let mut service = ServiceRecord::default();
    service.set_id(0x1234).set_port(gid(&lab, lab.host(4))).set_lease(30);
    let given = ServiceRecord::SERVICE_ID | ServiceRecord::PORT | ServiceRecord::LEASE;
    Client::new(&lab, 4).ask(Method::SET, &service, given).unwrap();

    let mut client = Client::new(&lab, 9);
    let mut find_after = |time| {
        lab.run_for(seconds(time));
        client.ask(Method::GET, &service, ServiceRecord::SERVICE_ID).map(|found| found.port())
    };
    assert_eq!(find_after(29), Ok(service.port()));
    assert_eq!(find_after(2), Err(Status::NO_RECORDS));
}

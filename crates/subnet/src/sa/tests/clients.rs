//! Services and subscriptions.

use std::time::Duration;

use railsight_model::Lid;
use railsight_wire::mad::sa::{Components, InformInfo, InformRecord, Report, ServiceRecord};
use railsight_wire::mad::{Method, Notice, Status, TrapNumber};

use super::bench::*;
use super::multicast::{founder, group};
use crate::sa::limits;

const ANY_TRAP: TrapNumber = TrapNumber(0xffff);

pub(super) fn service(host: usize, id: u64) -> (ServiceRecord, Components) {
    let record = *ServiceRecord::default().set_id(id).set_port(gid(host));
    (record, ServiceRecord::SERVICE_ID | ServiceRecord::PORT)
}

#[test]
fn a_lease_runs_down_unless_it_is_renewed() {
    let mut bench = Bench::new(3);
    let (mut record, components) = service(1, 7);
    let leased = (*record.set_lease(10), components | ServiceRecord::LEASE);
    bench.ask(1, Method::SET, service(1, 8)).unwrap();
    let leases_after = |bench: &mut Bench, seconds| {
        bench.now += Duration::from_secs(seconds);
        Vec::from_iter(bench.all(2).iter().map(ServiceRecord::lease))
    };
    for _ in 0..2 {
        bench.ask(1, Method::SET, leased).unwrap();
        assert_eq!(leases_after(&mut bench, 6), [4, ServiceRecord::FOR_EVER]);
    }
    assert_eq!(leases_after(&mut bench, 4), [ServiceRecord::FOR_EVER]);
    bench.unplug(1);
    bench.key = SA_KEY;
    assert!(leases_after(&mut bench, 0).is_empty());
}

#[test]
fn a_service_is_changed_only_by_its_port_and_with_its_key() {
    let mut bench = Bench::new(3);
    let (mut record, components) = service(1, 7);
    let locked = (*record.set_key([9; 16]), components | ServiceRecord::KEY);
    assert_eq!(bench.ask(2, Method::SET, locked), Err(Status::DENIED));
    assert_eq!(bench.ask(1, Method::SET, locked).unwrap().key(), [0; 16]);
    assert_eq!(bench.table(2, locked), []);
    for method in [Method::SET, Method::DELETE] {
        assert_eq!(bench.ask(1, method, service(1, 7)), Err(Status::DENIED));
        assert_eq!(bench.ask(2, method, locked), Err(Status::DENIED));
    }
    bench.key = SA_KEY;
    assert_eq!(bench.ask(2, Method::GET, service(1, 7)).unwrap().key(), [9; 16]);
    bench.key = Default::default();
    bench.ask(1, Method::DELETE, locked).unwrap();
    assert_eq!(bench.ask(1, Method::DELETE, locked), Err(Status::NO_RECORDS));
}

#[test]
fn a_service_is_seen_only_by_those_who_reach_it_in_its_partition() {
    let mut bench = Bench::partitioned();
    let blue = |host| {
        let (mut record, components) = service(host, 7);
        (*record.set_pkey(BLUE.full()), components | ServiceRecord::PKEY)
    };
    assert_eq!(bench.ask(4, Method::SET, blue(4)), Err(Status::REQUEST_INVALID));
    bench.ask(2, Method::SET, blue(2)).unwrap();
    assert_eq!([0, 1, 2, 3, 4].map(|host| bench.all::<ServiceRecord>(host).len()), [0, 1, 1, 0, 0]);
}

impl Bench {
    fn subscribe(&mut self, host: usize, info: InformInfo) -> Result<InformInfo, Status> {
        self.ask(host, Method::SET, (info, Components::NONE))
    }

    /// To whom each report went, and its trap's number.
    fn told(&mut self) -> Vec<(Lid, u16)> {
        self.poll();
        let reports = self.reports.drain(..);
        reports.map(|(to, mad)| (to.lid, mad.record::<Report>().notice().number().0)).collect()
    }

    fn trap(&mut self, number: TrapNumber, issuer: Lid) {
        let trap = *Notice::default().set_generic(true).set_number(number).set_issuer(issuer);
        self.with(|sa, view| sa.forward(view, &trap));
    }
}

#[test]
fn one_port_can_register_only_so_much() {
    let mut bench = Bench::new(3);
    let services = (0..).take_while(|&id| bench.ask(1, Method::SET, service(1, id)).is_ok());
    assert_eq!(services.count(), limits::SERVICES_PER_PORT);
    let to = |number| InformInfo::to(TrapNumber(number));
    let subscriptions = (0..).take_while(|&number| bench.subscribe(1, to(number)).is_ok());
    assert_eq!(subscriptions.count(), limits::SUBSCRIPTIONS_PER_PORT);
    assert_eq!(bench.subscribe(1, to(99)), Err(Status::NO_RESOURCES));
    assert!(bench.subscribe(2, to(99)).is_ok() && bench.ask(2, Method::SET, service(2, 0)).is_ok());
}

#[test]
fn a_report_is_repeated_until_its_subscriber_answers_or_seems_gone() {
    let mut bench = Bench::new(4);
    for host in [1, 2] {
        bench.subscribe(host, InformInfo::to(TrapNumber::PORT_LEFT)).unwrap();
    }
    bench.unplug(3);
    bench.poll();
    let [(_, first), (_, second)] = std::mem::take(&mut bench.reports).try_into().unwrap();
    let report: Report = first.record();
    assert_eq!((report.notice().gid(), report.issuer()), (gid(3), gid(0)));
    // Host 1 answers its own report, and also one that is not its to answer.
    bench.deliver(1, &first.response(Status::OK));
    bench.deliver(1, &second.response(Status::OK));
    assert_eq!(bench.told(), []);
    let repeats = (0..20).flat_map(|_| {
        bench.now += Duration::from_secs(1);
        bench.told()
    });
    assert_eq!(Vec::from_iter(repeats), [(lid(2), 65); 7]);
}

#[test]
fn subscribers_hear_only_of_what_they_may_see() {
    let mut bench = Bench::partitioned();
    let secrets = InformInfo::to(TrapNumber::BAD_M_KEY);
    assert_eq!(bench.subscribe(1, secrets), Err(Status::DENIED));
    for host in [1, 4] {
        bench.subscribe(host, InformInfo::to(ANY_TRAP)).unwrap();
    }
    assert_eq!(bench.all::<InformRecord>(4).len(), 1);
    bench.key = SA_KEY;
    bench.subscribe(0, secrets).unwrap();
    assert_eq!(bench.all::<InformRecord>(4).len(), 3);

    bench.trap(TrapNumber::BAD_M_KEY, lid(1));
    assert_eq!(bench.told(), [(lid(0), 256)]);
    let (mut blue, components) = founder(2, group(1));
    blue.set_pkey(BLUE).set_mgid(railsight_model::Gid("ff12::1".parse().unwrap()));
    bench.ask(2, Method::SET, (blue, components)).unwrap();
    bench.unplug(2);
    assert_eq!(bench.told(), [66, 65, 67].map(|number| (lid(1), number)));
}

#[test]
fn a_subscription_selects_by_issuer_until_it_is_ended() {
    let mut bench = Bench::new(4);
    let mut range = *InformInfo::to(ANY_TRAP).set_first_lid(lid(1)).set_last_lid(lid(2));
    let mut named = *InformInfo::to(TrapNumber::LOCAL_CHANGE).set_gid(gid(2));
    for info in [range, range, named] {
        bench.subscribe(1, info).unwrap();
    }
    let told_of = |bench: &mut Bench| {
        [0, 1, 2, 3].map(|host| {
            bench.trap(TrapNumber::LOCAL_CHANGE, lid(host));
            bench.told().len()
        })
    };
    assert_eq!(told_of(&mut bench), [0, 1, 1, 0]);
    bench.subscribe(1, *range.set_subscribe(0)).unwrap();
    assert_eq!(told_of(&mut bench), [0, 0, 1, 0]);
    assert_eq!(bench.subscribe(2, *named.set_subscribe(0)), Err(Status::REQUEST_INVALID));
}

#[test]
fn reports_for_a_silent_subscriber_are_bounded_and_paced() {
    let mut bench = Bench::new(2);
    bench.subscribe(1, InformInfo::to(ANY_TRAP)).unwrap();
    for _ in 0..limits::REPORTS_PER_PORT + 10 {
        bench.trap(TrapNumber::LINK_STATE_CHANGED, SWITCH_LIDS[0]);
    }
    let bursts: Vec<_> =
        std::iter::repeat_with(|| bench.told().len()).take_while(|&n| n > 0).collect();
    assert_eq!((bursts[0], bursts.iter().sum()), (128, limits::REPORTS_PER_PORT));
}

//! Whatever arrives, the administrator keeps going and keeps its secrets.

use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use railsight_model::Lid;
use railsight_wire::mad::sa::*;
use railsight_wire::mad::{AttributeId, Mad, Method, Status, TrapNumber};

use super::bench::*;
use super::clients::service;
use super::multicast::{founder, group, member};
use super::paths::between;

fn mad<R: Record>(method: Method, (record, components): (R, Components)) -> Mad {
    Mad::query(method, &record, components)
}

/// A sound request from `host`, with up to three bytes or components changed, or else all.
fn damaged_request(host: usize, below: &mut impl FnMut(usize) -> usize) -> Mad {
    let (other, number) = (below(5), below(12));
    let state = JoinState(below(16) as u8);
    let mut request = match below(9) {
        0 => mad(Method::GET, between(host, other)),
        1 => mad(Method::GET_TABLE, between(host, other)),
        2 => mad(Method::SET, founder(host, group(number as u16))),
        3 => mad(Method::SET, member(host, group(number as u16), state)),
        4 => mad(Method::DELETE, member(host, group(number as u16), state)),
        5 => mad([Method::SET, Method::DELETE][below(2)], service(host, number as u64)),
        6 => mad(Method::SET, (InformInfo::to(TrapNumber(60 + number as u16)), Components::NONE)),
        _ => {
            let mut table = mad(Method::GET_TABLE, (NodeRecord::default(), Components::NONE));
            table.set_attribute_id(AttributeId(below(0x40) as u16));
            table
        }
    };
    for _ in 0..[0, 1, 2, 3, 600][below(5)] {
        if below(2) == 0 {
            request.bytes_mut()[below(128)] = below(256) as u8;
        } else {
            request.set_components(Components(request.components().0 ^ 1 << below(23)));
        }
    }
    request
}

#[test]
fn damaged_requests_leak_no_key_and_leave_nothing_behind() {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let mut below = |bound: usize| rng.next_u32() as usize % bound;
    let mut bench = Bench::partitioned();
    let mut statuses = BTreeSet::new();
    for _ in 0..60_000 {
        let host = below(6);
        let request = damaged_request(host, &mut below);
        bench.deliver(host, &request);
        bench.now += Duration::from_millis(below(100) as u64);
        for response in bench.poll() {
            assert_eq!(response.transaction(), request.transaction());
            assert!(!response.bytes().windows(8).any(|bytes| bytes == SECRET.0.to_be_bytes()));
            statuses.insert(response.status());
        }
        bench.reports.clear();
    }
    assert!(statuses.contains(&Status::OK) && statuses.len() >= 10, "{statuses:?}");

    (1..5).for_each(|host| bench.unplug(host));
    bench.with(|sa, view| sa.port_left(view, guid(0)));
    bench.key = SA_KEY;
    assert_eq!(bench.sa.groups(), [Lid::FIRST_MULTICAST]);
    assert_eq!(bench.all::<ServiceRecord>(0), []);
    assert_eq!(bench.all::<InformRecord>(0), []);
}

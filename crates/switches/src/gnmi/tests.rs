//! Notifications in, reports out, on a clock that the tests turn.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use railsight_ethernet::{Metric, PortReport};

use super::decode::apply;
use super::proto::{Notification, Path, PathElem, Typed, TypedValue, Update};
use super::*;
use crate::vendor::pattern::elements;
use crate::{Protocol, Vendors};

const BYTES: &str = "/interfaces/interface[name=e1]/state/counters/out-octets";
const MARKS: &str =
    "/qos/interfaces/interface[interface-id=e1]/output/queues/queue[name=3]/state/ecn-marked-pkts";

struct Stream {
    start: Instant,
    clock: Clock,
    facts: Facts,
}

fn path(text: &str) -> Path {
    let elem = elements(text, '/').unwrap().into_iter();
    let elem = elem.map(|it| PathElem { name: it.name, key: it.keys.into_iter().collect() });
    Path { elem: elem.collect(), ..Path::default() }
}

fn notification(second: u64, at: &str, value: Typed) -> Notification {
    let update = Update { path: Some(path(at)), val: Some(TypedValue { value: Some(value) }) };
    // The switch's clock is years behind.
    let timestamp = (second.cast_signed() + 1000) * 1_000_000_000;
    Notification { timestamp, update: vec![update], ..Notification::default() }
}

impl Stream {
    fn new() -> Self {
        static VENDORS: std::sync::LazyLock<Vendors> =
            std::sync::LazyLock::new(|| Vendors::load(None).unwrap());
        let dialect = VENDORS.get("openconfig").unwrap().dialects[&Protocol::Gnmi].clone();
        let facts = Facts::new(dialect, Duration::from_secs(10));
        Self { start: Instant::now(), clock: Clock::default(), facts }
    }

    fn hear(&mut self, second: u64, notification: Notification) {
        let heard = self.start + Duration::from_secs(second);
        apply(notification, heard, &mut self.clock, &mut self.facts).unwrap();
    }

    fn count(&mut self, second: u64, at: &str, total: u64) {
        self.hear(second, notification(second, at, Typed::Uint(total)));
    }

    fn ports(&self, second: u64) -> Vec<PortReport> {
        assemble::report(&self.facts, self.start + Duration::from_secs(second)).unwrap().ports
    }

    /// The age, and the totals in the order of their metrics.
    fn totals(&self, second: u64) -> (u32, Vec<u64>) {
        let port = self.ports(second).remove(0);
        (port.age_ms, port.readings.into_values().collect())
    }
}

#[test]
fn totals_that_come_at_different_times_are_given_for_one_time() {
    let mut stream = Stream::new();
    stream.count(0, BYTES, 0);
    stream.count(4, MARKS, 40);
    stream.count(10, BYTES, 1000);
    assert_eq!(stream.totals(11), (7000, vec![400, 40]));
    stream.count(14, MARKS, 140);
    assert_eq!(stream.totals(15), (5000, vec![1000, 100]));
}

#[test]
fn a_sample_that_was_held_up_is_as_old_as_its_stamp() {
    let mut stream = Stream::new();
    stream.count(0, BYTES, 0);
    stream.hear(17, notification(10, BYTES, Typed::Uint(1000)));
    assert_eq!(stream.totals(18), (8000, vec![1000]));
}

#[test]
fn a_total_that_is_stamped_with_its_last_change_holds_its_port_back_by_one_sample_only() {
    let mut stream = Stream::new();
    for second in [0, 5, 10, 15] {
        stream.count(second, BYTES, second * 100);
        stream.hear(second, notification(0, MARKS, Typed::Uint(7)));
    }
    assert_eq!(stream.totals(15), (5000, vec![1000, 7]));
}

#[test]
fn a_counter_that_stops_coming_is_unknown_until_its_pace_is_learnt() {
    let mut stream = Stream::new();
    stream.count(0, MARKS, 1);
    stream.count(40, BYTES, 5);
    assert_eq!(stream.ports(41)[0].readings, [(Metric::TxBytes.of_port(), 5)].into());
    stream.count(60, MARKS, 2);
    assert_eq!(stream.totals(110), (50_000, vec![2]));
}

#[test]
fn a_deletion_takes_only_what_lies_under_it() {
    let mut stream = Stream::new();
    stream.count(0, BYTES, 1);
    stream.count(0, &BYTES.replace("e1", "e2"), 2);
    let (prefix, delete) = (Some(path("/interfaces")), vec![path("interface[name=e1]")]);
    stream.hear(1, Notification { prefix, delete, ..Notification::default() });
    assert_eq!(stream.ports(1).into_iter().map(|port| port.name).collect::<Vec<_>>(), ["e2"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_message_costs_no_other_port_its_total(
        timestamp: i64,
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
    ) {
        let json = br#"{"mtu": 9000, "oper-status": "UP", "counters": {"out-octets": "1e19"}}"#;
        let update = notification(0, "/interfaces/interface[name=other]/state", Typed::Json(json.into()));
        let mut bytes = Notification { timestamp, ..update }.encode_to_vec();
        edits.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        let mut stream = Stream::new();
        stream.count(0, BYTES, 7);
        Notification::decode(bytes.as_slice()).into_iter().for_each(|it| stream.hear(1, it));
        let port = stream.ports(2).into_iter().find(|port| port.name == "e1");
        prop_assert_eq!(port.unwrap().readings[&Metric::TxBytes.of_port()], 7);
    }
}

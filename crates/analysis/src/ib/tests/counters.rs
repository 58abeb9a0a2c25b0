use std::time::Duration;

use railsight_model::ib::{Counter, Counters};

use super::*;

/// Readings a second apart, alike at each of these ports of leaf0001.
fn counting(ports: &[u8], counter: Counter, readings: &[u64]) -> Snapshot {
    let mut snapshot = healthy();
    for (second, &value) in (0..).zip(readings) {
        let mut counters = Counters::default();
        counters.set(counter, value, counter.basic_bits());
        let at =
            |&n| (port(&snapshot.topology, "leaf0001", n), (Duration::from_secs(second), counters));
        snapshot.sweeps.push(ports.iter().map(at).collect());
    }
    snapshot
}

#[test]
fn a_rising_counter_gives_the_finding_of_its_kind() {
    for (counter, by, kind) in [
        (Counter::SymbolErrors, 10, FindingKind::SymbolErrors),
        (Counter::LinkDowned, 1, FindingKind::LinkErrors),
        (Counter::TransmitDiscards, 500, FindingKind::PacketDiscards),
    ] {
        let found = diagnose(&counting(&[2], counter, &[7, 7 + by]));
        assert_one(&found, kind, &["leaf0001[2] ↔ host00005[1]"]);
    }
}

#[test]
fn a_total_a_reset_and_a_few_errors_are_no_rate() {
    for readings in [&[5000][..], &[5000, 5000], &[5000, 40], &[0, 9]] {
        assert_eq!(alarms(&counting(&[2], Counter::SymbolErrors, readings)), []);
    }
    let total = diagnose(&counting(&[2], Counter::SymbolErrors, &[5000]));
    assert_one(&total, FindingKind::LinkErrors, &["unknown age", "5000 symbol errors"]);
}

#[test]
fn a_full_counter_is_a_warning_only_if_it_counts_physical_errors() {
    let errors = counting(&[2], Counter::SymbolErrors, &[65535, 65535]);
    assert_one(&alarms(&errors), FindingKind::CounterSaturated, &["host00005"]);
    let waits = counting(&[2, 3], Counter::TransmitWait, &[u32::MAX.into()]);
    assert_one(&diagnose(&waits), FindingKind::CounterSaturated, &["Info"]);
}

#[test]
fn congestion_is_blamed_on_the_host_that_is_waited_for() {
    let found = diagnose(&counting(&[6, 2, 5], Counter::TransmitWait, &[0, 90_000_000]));
    assert_one(&found, FindingKind::Congestion, &["host00005[1] is congested, with 3 ports"]);
    assert_eq!(diagnose(&counting(&[2], Counter::TransmitWait, &[0, 5000])), []);
}

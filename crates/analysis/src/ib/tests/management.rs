use SmState::{Master, Standby};
use railsight_model::Lid;

use super::*;

#[test]
fn no_manager_is_one_finding_however_many_links_wait() {
    let mut snapshot = Snapshot { topology: tree(16, 1), managers: Some(vec![]), ..healthy() };
    snapshot.ports.values_mut().for_each(|port| port.stage = Some(Stage::Initialize));
    let victims = ["32 links not active", "22 ports without a LID"];
    assert_one(&diagnose(&snapshot), FindingKind::NoMasterSm, &victims);
    snapshot.managers = None;
    assert_one(&diagnose(&snapshot), FindingKind::NoMasterSm, &victims);
}

#[test]
fn the_second_manager_must_be_a_standby_of_lower_priority() {
    let silent = Manager { standing: None, ..manager(1, Standby, 0) };
    for (second, kind, phrase) in [
        (None, FindingKind::NoStandbySm, "Info"),
        (Some(manager(1, Standby, 9)), FindingKind::SmPriority, "equal"),
        (Some(manager(1, Standby, 12)), FindingKind::SmPriority, "lower priority"),
        (Some(manager(1, Master, 3)), FindingKind::TwoMasterSms, "host00001"),
        (Some(silent), FindingKind::SmUnresponsive, "host00001"),
    ] {
        let managers = Some([manager(0, Master, 9)].into_iter().chain(second).collect());
        assert_one(&diagnose(&Snapshot { managers, ..healthy() }), kind, &[phrase]);
    }
}

#[test]
fn a_port_that_names_another_master_is_found() {
    let mut snapshot = healthy();
    snapshot.ports.get_mut(&NodeId(7).port(PortNumber(1))).unwrap().master_lid = Some(Lid(99));
    assert_one(&diagnose(&snapshot), FindingKind::TwoMasterSms, &["host00007", "LID 99"]);
}

#[test]
fn a_shared_lid_guid_or_description_names_both_holders() {
    let [a, b] = [3, 9].map(|host| NodeId(host).port(PortNumber(1)));
    let (mut lid, mut guid, mut description) = (healthy(), healthy(), healthy());
    lid.topology[b].lids = lid.topology[a].lids;
    guid.topology[b].guid = guid.topology[a].guid;
    description.topology[b.node].description = "host00003".into();
    let both = ["leaf0000[4]", "leaf0002[2]"];
    assert_one(&diagnose(&lid), FindingKind::BadLid, &both);
    assert_one(&diagnose(&guid), FindingKind::DuplicateGuid, &both);
    assert_one(&diagnose(&description), FindingKind::DuplicateDescription, &both);
}

/// The first four hosts hold `tenant`, and the rest `others`.
fn partitioned(tenant: &[u16], others: &[u16]) -> Snapshot {
    let mut snapshot = healthy();
    for (port, status) in &mut snapshot.ports {
        let pkeys = if port.node.0 < 4 { tenant } else { others };
        status.pkeys = Some(pkeys.iter().copied().map(Pkey).collect());
    }
    snapshot
}

#[test]
fn pkey_mistakes_show_in_the_tables() {
    for (snapshot, phrase) in [
        (partitioned(&[0xffff, 0x8002], &[0xffff]), "isolate nothing"),
        (partitioned(&[0x7fff, 0x0002], &[0xffff]), "Nobody can talk in partition 0x0002"),
        (partitioned(&[0x8002], &[0xffff]), "lacks 4 ports"),
    ] {
        assert_one(&diagnose(&snapshot), FindingKind::PartitionMistake, &[phrase]);
    }
    let isolated = partitioned(&[0x7fff, 0x8002], &[0x7fff, 0x8003]);
    assert_eq!(diagnose(&isolated), []);
    let sizes = crate::ib::reach(&isolated).into_iter().map(|r| (r.full.len(), r.limited.len()));
    assert_eq!(Vec::from_iter(sizes), [(4, 0), (12, 0), (0, 16)]);
}

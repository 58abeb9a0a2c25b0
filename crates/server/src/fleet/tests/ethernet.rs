//! What becomes of the opinions of Ethernet's watchers.

use railsight_analysis::Watcher;
use railsight_api::{HostMode, ModeRequest};

use super::*;

fn about_h1(kind: FindingKind) -> Diagnosis {
    let (interface, address, switch, port) = Default::default();
    let nic = NicName::lossy("mlx5_0");
    Diagnosis {
        kind,
        severity: Severity::Warning,
        subject: Subject::Nic(PortRef { node: node("h1"), nic, interface, address, switch, port }),
        summary: kind.to_string(),
        evidence: Vec::new(),
        action: String::new(),
    }
}

/// The watcher has its say each second, with h1 in sight or not.
fn watch(cluster: &mut Cluster, seconds: u32, is_in_sight: bool, kinds: &[FindingKind]) {
    for _ in 0..seconds {
        let opinions = cluster.fleet.opinions();
        let diagnoses = kinds.iter().copied().map(about_h1).collect();
        opinions.put(Watcher::Congestion, diagnoses, Duration::ZERO);
        opinions.note_in_sight(is_in_sight.then(|| "h1".into()), cluster.now);
        cluster.run(1);
    }
}

#[test]
fn a_root_keeps_its_finding_when_its_type_changes() {
    let mut cluster = Cluster::settled(2);
    watch(&mut cluster, 2, true, &[FindingKind::SlowReceiver]);
    watch(&mut cluster, 2, true, &[FindingKind::HostStorm]);
    assert_eq!(cluster.open(), ["host_storm h1 mlx5_0"]);
    watch(&mut cluster, 6, true, &[]);
    assert_eq!((cluster.open().len(), cluster.ever().len()), (0, 1));
}

#[test]
fn a_severity_that_wavers_stays_at_its_worst_until_it_has_really_eased() {
    let mut cluster = Cluster::settled(2);
    let mut after = |seconds, severity| {
        for _ in 0..seconds {
            let diagnosis = Diagnosis { severity, ..about_h1(FindingKind::CrcErrors) };
            cluster.fleet.opinions().put(Watcher::Congestion, vec![diagnosis], Duration::ZERO);
            cluster.run(1);
        }
        cluster.fleet.findings()[0].diagnosis.severity
    };
    let (warning, critical) = (Severity::Warning, Severity::Critical);
    let course = [
        (5, warning),
        (1, critical),
        (200, warning),
        (1, critical),
        (200, warning),
        (110, warning),
    ];
    let said = course.map(|(seconds, severity)| after(seconds, severity));
    assert_eq!(said, [warning, critical, critical, critical, critical, warning]);
}

#[test]
fn a_finding_outlasts_a_restart_and_its_devices_silence_but_not_for_ever() {
    let mut cluster = Cluster::settled(2);
    watch(&mut cluster, 2, true, &[FindingKind::CrcErrors]);
    watch(&mut cluster, 60, false, &[]);
    cluster.restart_server(Duration::from_secs(1));
    cluster.run(20);
    watch(&mut cluster, 14 * 60, false, &[]);
    assert_eq!(cluster.open(), ["crc_errors h1 mlx5_0"]);
    watch(&mut cluster, 60, false, &[]);
    assert_eq!(cluster.events(EventKind::FindingResolved), ["no longer watched: crc_errors"]);
}

#[test]
fn a_host_in_maintenance_is_blamed_only_for_pausing_others() {
    let mut cluster = Cluster::settled(2);
    let kinds = [FindingKind::CrcErrors, FindingKind::HostStorm];
    watch(&mut cluster, 2, true, &kinds);
    let request = ModeRequest { mode: HostMode::Maintenance, duration: None, reason: None };
    cluster.commit(cluster.fleet.decide_mode(&node("h1"), request, cluster.now)).unwrap();
    watch(&mut cluster, 2, true, &kinds);
    assert_eq!(cluster.open(), ["host_storm h1 mlx5_0"]);
}

#[test]
fn a_cable_that_only_the_switch_knows_of_puts_its_host_in_a_leaf_group() {
    let mut cluster = Cluster::new(4);
    let cables = (0..2).map(|rail| {
        let nic = cluster.nic("h3", rail);
        (NicId { node: node("h3"), nic: nic.name.clone() }, std::mem::take(&mut nic.neighbours))
    });
    let cables = cables.collect();
    let largest_group = |cluster: &mut Cluster| {
        cluster.run(2);
        cluster.fleet.status(cluster.now).groups.iter().map(|group| group.nodes.len()).max()
    };
    assert_eq!(largest_group(&mut cluster), Some(3));
    cluster.fleet.note_cables(cables);
    assert_eq!(largest_group(&mut cluster), Some(4));
}

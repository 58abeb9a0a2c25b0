//! Links that are physically up and carry no data. A port that is down may be unused on purpose.

use std::collections::BTreeSet;

use railsight_model::ib::{PortId, PortNumber, Snapshot, Stage};
use railsight_model::{Diagnosis, FindingKind, Severity};

use super::wording::{Culprit, by_culprit, cable, device, ends, evidence, link};

fn stage(snapshot: &Snapshot, port: PortId) -> Option<Stage> {
    snapshot.ports.get(&port)?.stage
}

/// Whether the link in `port` is up, and known not to be active at both ends.
pub(super) fn is_stuck(snapshot: &Snapshot, port: PortId) -> bool {
    let far = snapshot.topology[port].peer().and_then(|far| stage(snapshot, far));
    let stages = [stage(snapshot, port), far];
    stages.iter().flatten().any(|&stage| stage >= Stage::Initialize)
        && stages.iter().flatten().any(|&stage| stage != Stage::Active)
}

/// One end of each stuck link, except those that lead to a dead end.
pub(super) fn stuck(snapshot: &Snapshot) -> BTreeSet<PortId> {
    let dead: BTreeSet<_> = snapshot.dead_ends.iter().map(|end| end.port).collect();
    let ports = snapshot.ports.keys().copied().filter(|&port| {
        port.number != PortNumber::MANAGEMENT && is_stuck(snapshot, port) && !dead.contains(&port)
    });
    ports.map(|port| ends(&snapshot.topology, port)[0]).collect()
}

/// Links between nodes wait for a manager, and none is active.
pub(super) fn none_active(snapshot: &Snapshot) -> bool {
    let mut ports = snapshot.ports.iter().filter(|(port, _)| port.number != PortNumber::MANAGEMENT);
    ports.all(|(_, status)| status.stage != Some(Stage::Active))
        && snapshot.topology.links().any(|(near, _)| is_stuck(snapshot, near))
}

pub(super) fn check(snapshot: &Snapshot) -> Vec<Diagnosis> {
    let topology = &snapshot.topology;
    let states = |port| {
        let state = |end| {
            Some(format!("{} is in state {}", topology.port_name(end), stage(snapshot, end)?))
        };
        ends(topology, port).into_iter().filter_map(state).collect::<Vec<_>>().join(", and ")
    };
    let faults = stuck(snapshot).into_iter().map(|port| (port, states(port))).collect();
    let diagnosis = |(culprit, faults): (Culprit, Vec<(PortId, String)>)| {
        let (subject, what) = match culprit {
            Culprit::Switch(switch) => (
                device(topology, switch),
                format!("{} links of {} are", faults.len(), topology[switch].name()),
            ),
            Culprit::Cable(port) => (link(topology, port), format!("{} is", cable(topology, port))),
        };
        Diagnosis {
            kind: FindingKind::LinkNotActive,
            severity: Severity::Warning,
            subject,
            summary: format!("{what} up but not active"),
            evidence: evidence(faults.into_iter().map(|(_, states)| states)),
            action: "Only a subnet manager makes a link active. See that one runs, and in its \
                     log why it left this out."
                .into(),
        }
    };
    by_culprit(topology, faults).into_iter().map(diagnosis).collect()
}

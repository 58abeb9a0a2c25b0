//! Puts bad paths into words.

use std::collections::BTreeSet;

use railsight_model::{
    Diagnosis, Evidence, Failure, FindingKind, Micros, NicId, NodeName, PortRef, RailName,
    Severity, Subject, text,
};

use crate::World;
use crate::baseline::ranked;
use crate::blame::ends;
use crate::verdict::{Loss, Verdict};

const MAX_EVIDENCE: usize = 8;

/// How a path is bad, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    Cut,
    Loss,
    Delay,
}

impl Symptom {
    pub(crate) fn shows_in(self, verdict: &Verdict) -> bool {
        match self {
            Self::Cut => verdict.cut.is_some(),
            Self::Loss => verdict.loss.is_some(),
            Self::Delay => verdict.slow_against.is_some(),
        }
    }

    fn severity(self, paths: &[&Verdict]) -> Severity {
        // RDMA recovers from loss by resending whole windows, so a few percent stall a job.
        let crippling =
            self == Self::Cut || self == Self::Loss && total_loss(paths).ratio() >= 0.02;
        if crippling { Severity::Critical } else { Severity::Warning }
    }

    fn kind_between_nics(self) -> FindingKind {
        match self {
            Self::Cut => FindingKind::PathDown,
            Self::Loss => FindingKind::PathLossy,
            Self::Delay => FindingKind::PathSlow,
        }
    }

    /// Completes a sentence whose subject is singular.
    fn predicate(self, paths: &[&Verdict]) -> String {
        let over = paths.first().map_or("", |verdict| verdict.path.route.transport.title());
        let median = |of: fn(&Verdict) -> Option<Micros>| {
            ranked(&mut paths.iter().filter_map(|verdict| of(verdict)).collect::<Vec<_>>(), 0.5)
                .unwrap_or_default()
        };
        match self {
            Self::Cut => format!("carries no {over} probes"),
            Self::Loss => {
                format!("loses {} of {over} probes", text::percent(total_loss(paths).ratio()))
            }
            Self::Delay => format!(
                "is slow: {over} round trips take {}, against a baseline of {}",
                median(|v| v.latency),
                median(|v| v.slow_against)
            ),
        }
    }

    fn evidence(self, world: &World, paths: &[&Verdict]) -> Vec<Evidence> {
        let of_path = |verdict: &&Verdict| {
            let path = verdict.path;
            let ends = format!("{} → {}", world.label(&path.source), world.label(&path.target));
            match (self, verdict.cut, verdict.loss, verdict.latency.zip(verdict.slow_against)) {
                (Self::Cut, failure @ Some(reason), ..) => {
                    Evidence { failure, ..format!("{ends}: {reason}").into() }
                }
                (Self::Loss, _, Some(Loss { sent, lost }), _) => Evidence {
                    sent: Some(sent),
                    lost: Some(lost),
                    ..format!("{ends}: {lost} of {sent} probes lost").into()
                },
                (Self::Delay, .., Some((latency, baseline))) => Evidence {
                    round_trip_us: Some(latency),
                    baseline_us: Some(baseline),
                    ..format!("{ends}: {latency}, baseline {baseline}").into()
                },
                _ => ends.into(),
            }
        };
        // One flow label stands for the others between the same two NICs.
        let mut seen = BTreeSet::new();
        let mut evidence: Vec<_> = paths
            .iter()
            .filter(|verdict| seen.insert(ends(verdict)))
            .take(MAX_EVIDENCE)
            .map(of_path)
            .collect();
        let more = paths.len() - evidence.len();
        evidence
            .extend((more > 0).then(|| format!("and {}", text::count(more, "more path")).into()));
        evidence
    }
}

fn total_loss(paths: &[&Verdict]) -> Loss {
    let losses = || paths.iter().filter_map(|verdict| verdict.loss);
    Loss { sent: losses().map(|loss| loss.sent).sum(), lost: losses().map(|loss| loss.lost).sum() }
}

pub(crate) fn cable_of(port: &PortRef) -> String {
    match (&port.switch, &port.port) {
        (Some(switch), Some(far)) => format!("the cable from {port} to {switch} port {far}"),
        _ => format!("the cable of {port}"),
    }
}

pub(crate) fn nic(
    world: &World,
    symptom: Symptom,
    nic: &NicId,
    paths: &[&Verdict],
) -> Option<Diagnosis> {
    let port = world.port(nic)?;
    let cable = cable_of(&port);
    let (kind, action) = match symptom {
        Symptom::Cut => (
            FindingKind::NicDown,
            format!(
                "Its link is up, so check the switch port's VLAN, routes and filters, then {cable}."
            ),
        ),
        Symptom::Loss => (
            FindingKind::NicLossy,
            format!(
                "Look for CRC errors and drops at both ends of {cable}, then clean, reseat or replace it."
            ),
        ),
        Symptom::Delay => (
            FindingKind::NicSlow,
            format!(
                "Look for queueing and pause frames at both ends of {cable}, then at the NIC's PCIe link and its host's load."
            ),
        ),
    };
    Some(Diagnosis {
        kind,
        severity: symptom.severity(paths),
        summary: format!("{port} {}", symptom.predicate(paths)),
        subject: Subject::Nic(port),
        evidence: symptom.evidence(world, paths),
        action,
    })
}

pub(crate) fn pair(world: &World, symptom: Symptom, paths: &[&Verdict]) -> Diagnosis {
    let nics: BTreeSet<_> = paths.iter().flat_map(|verdict| ends(verdict)).collect();
    let ends: Vec<_> = nics.into_iter().filter_map(|nic| world.port(nic)).collect();
    let names: Vec<_> = ends.iter().map(ToString::to_string).collect();
    Diagnosis {
        kind: symptom.kind_between_nics(),
        severity: symptom.severity(paths),
        summary: format!("the path between {} {}", names.join(" and "), symptom.predicate(paths)),
        subject: Subject::Path { ends },
        evidence: symptom.evidence(world, paths),
        action: "No other path singles out either end. Check both cables and the switches between them, or run \
                 `railsight ping` to each from a third host."
            .into(),
    }
}

pub(crate) fn rail(
    world: &World,
    symptom: Symptom,
    rail: &RailName,
    paths: &[&Verdict],
) -> Diagnosis {
    Diagnosis {
        kind: symptom.kind_between_nics(),
        severity: symptom.severity(paths),
        subject: Subject::Rail { rail: rail.clone() },
        summary: format!(
            "on {}, rail {rail} {}",
            text::count(paths.len(), "path"),
            symptom.predicate(paths)
        ),
        evidence: symptom.evidence(world, paths),
        action: "No single NIC explains it. Check the switches and uplinks that these paths share."
            .into(),
    }
}

pub(crate) fn unreachable_host(world: &World, node: &NodeName, paths: &[&Verdict]) -> Diagnosis {
    let nics: BTreeSet<_> =
        paths.iter().flat_map(|verdict| ends(verdict)).filter(|nic| nic.node == *node).collect();
    let only_port = nics.first().filter(|_| nics.len() == 1).and_then(|nic| world.port(nic));
    let name = only_port.as_ref().map_or_else(|| node.to_string(), ToString::to_string);
    let subject = only_port.map_or_else(|| Subject::Host { node: node.clone() }, Subject::Nic);
    let contact = world.fabric.hosts.get(node).map(|host| &host.inventory.contact);
    let port = contact
        .map(|c| format!("port {} at {}", c.probe_port, text::list(&c.addresses)))
        .unwrap_or_default();
    let is_target = paths.iter().any(|verdict| verdict.path.target.node == *node);
    let what = if is_target { "cannot be reached by its peers" } else { "cannot reach its peers" };
    unreachable(world, subject, format!("{name} {what}"), &port, paths)
}

pub(crate) fn unreachable_rail(world: &World, rail: &RailName, paths: &[&Verdict]) -> Diagnosis {
    let summary = format!(
        "hosts cannot reach each other on {} of rail {rail}",
        text::count(paths.len(), "path")
    );
    unreachable(
        world,
        Subject::Rail { rail: rail.clone() },
        summary,
        "the agents' probe ports",
        paths,
    )
}

fn unreachable(
    world: &World,
    subject: Subject,
    summary: String,
    probe_port: &str,
    paths: &[&Verdict],
) -> Diagnosis {
    let failure = paths.iter().find_map(|verdict| verdict.cut).unwrap_or(Failure::Other);
    let over_udp = paths.iter().any(|verdict| !verdict.path.route.transport.is_rdma());
    let advertise = "or start the agent with --advertise and an address that its peers can reach";
    let action = match failure {
        Failure::Authentication => "Point both agents at the same server, which hands out the key that they share.".into(),
        Failure::AgentUnreachable => format!("Let TCP through to {probe_port}, {advertise}."),
        _ if over_udp => format!("Let UDP through to {probe_port}, {advertise}."),
        _ if failure.is_loss() => "Check addresses, routes, VLANs and partitions, and that no filter drops RDMA (RoCE v2 is UDP \
             port 4791). Leave out NICs that are not meant to meet with --nics."
            .into(),
        _ => "The agents' logs say what the device refused.".into(),
    };
    Diagnosis {
        kind: FindingKind::PeerUnreachable,
        severity: Severity::Warning,
        subject,
        summary: format!("{summary}: {failure}"),
        evidence: Symptom::Cut.evidence(world, paths),
        action,
    }
}

//! What a switch's counters show without a rate. A total may date from a fault that was mended long
//! ago, so it is a warning only if the file shows that the fault lasts.

use railsight_ethernet::{Metric, Priority};
use railsight_formats::nic::shares;
use railsight_model::text::{count, printable};
use railsight_model::{Diagnosis, FindingKind, Severity, Subject};

use super::Port;
use crate::inspect::cells::joined;

/// Stands for a switch that the file does not name.
const UNNAMED_SWITCH: &str = "SWITCH";
const PORTS_SHOWN: usize = 8;
const DROPS: [Metric; 3] = [Metric::TxDrops, Metric::RxDrops, Metric::WredDrops];
const STORMS: [Metric; 3] =
    [Metric::WatchdogStorms, Metric::WatchdogRestores, Metric::WatchdogDrops];

struct Rule {
    kind: FindingKind,
    severity: Severity,
    applies: fn(&Port) -> bool,
    /// What the port has.
    what: &'static str,
    evidence: &'static [Metric],
    action: &'static str,
}

/// Of the rules of one kind, a port comes under the first that applies.
const RULES: [Rule; 7] = [
    Rule {
        kind: FindingKind::WatchdogFired,
        severity: Severity::Warning,
        applies: |port| port.total(Metric::WatchdogActive) > Some(0),
        what: "a queue that the PFC watchdog finds in a pause storm now",
        evidence: &[
            Metric::WatchdogActive,
            Metric::WatchdogStorms,
            Metric::WatchdogRestores,
            Metric::WatchdogDrops,
        ],
        action: "The far end of the cable does not stop pausing. If it is a host, run `railsight \
                 doctor` there and read its kernel's log; if it is a switch, read its pauses next.",
    },
    Rule {
        kind: FindingKind::WatchdogFired,
        severity: Severity::Warning,
        applies: |port| port.rise(Metric::WatchdogStorms) > Some(0),
        what: "met a pause storm between the file's readings",
        evidence: &STORMS,
        action: "Read the log of the far end of the cable for a stall. If there was none, lengthen \
                 the watchdog's detection time.",
    },
    Rule {
        kind: FindingKind::WatchdogFired,
        severity: Severity::Info,
        applies: |port| port.total(Metric::WatchdogStorms) > Some(0),
        what: "met a pause storm at some time",
        evidence: &STORMS,
        action: "Read it again after a job. If it rises, look at the far end of the cable.",
    },
    Rule {
        kind: FindingKind::PacketDiscards,
        severity: Severity::Warning,
        applies: drops_rdma,
        what: "dropped RoCE or lossless packets between the file's readings",
        evidence: &DROPS,
        action: "Check that PFC and ECN are on for that priority at both ends of the cable, and \
                 that the port has enough headroom.",
    },
    Rule {
        kind: FindingKind::PacketDiscards,
        severity: Severity::Info,
        applies: |port| DROPS.into_iter().any(|metric| port.total(metric) > Some(0)),
        what: "dropped packets",
        evidence: &DROPS,
        action: "Read it again after a job. If it rises on RDMA's priority, check that PFC and ECN \
                 are on for that priority.",
    },
    Rule {
        kind: FindingKind::Paused,
        severity: Severity::Info,
        applies: |port| port.rise(Metric::PauseReceived) > Some(0),
        what: "been paused between the file's readings",
        evidence: &[Metric::PauseReceived],
        action: "Some pauses are normal under load. If jobs are slow, look at the far end of the \
                 cable, which sends them.",
    },
    Rule {
        kind: FindingKind::PfcOff,
        severity: Severity::Info,
        applies: |Port { dumped, .. }| {
            dumped.pfc_mode.as_deref() == Some("on") && dumped.is_pfc_on == Some(false)
        },
        what: "PFC set to on, but not in operation",
        evidence: &[],
        action: "Nothing, if the link is down. Otherwise look for a class with `pause pfc-cos` in \
                 `show policy-map system type network-qos`.",
    },
];

pub(super) fn check(file: &str, ports: &[Port]) -> Vec<Diagnosis> {
    let mut found = Vec::<Diagnosis>::new();
    for (index, rule) in RULES.iter().enumerate() {
        let before = RULES[..index].iter().filter(|other| other.kind == rule.kind);
        let is_case = |port: &&Port| {
            (rule.applies)(port) && !before.clone().any(|other| (other.applies)(port))
        };
        let mut cases = Vec::from_iter(ports.iter().filter(is_case));
        cases.sort_by_key(|port| std::cmp::Reverse(rule.weight(port)));
        // A few faults are each somebody's to mend. Anything else is told once.
        let is_each = rule.severity == Severity::Warning && cases.len() <= PORTS_SHOWN;
        for group in cases.chunks(if is_each { 1 } else { usize::MAX }) {
            let new = rule.diagnosis(file, group);
            if !found.iter().any(|old| old.kind == new.kind && old.subject == new.subject) {
                found.push(new);
            }
        }
    }
    found
}

/// Whether drops have risen among RoCE's packets, or on a priority that the file shows to have PFC.
fn drops_rdma(port: &Port) -> bool {
    let is_lossless = |priority: Priority| {
        let reading = |metric: Metric| port.totals.get(&metric.of_class(priority)).copied();
        reading(Metric::WatchdogActive).is_some() || reading(Metric::PauseSent) > Some(0)
    };
    DROPS.into_iter().any(|metric| {
        port.dumped.is_roce_only && port.rise(metric) > Some(0)
            || shares(&port.rises, metric).any(|(priority, rise)| rise > 0 && is_lossless(priority))
    })
}

impl Rule {
    /// The worst ports are named first.
    fn weight(&self, port: &Port) -> (Option<u64>, Option<u64>) {
        let most =
            |of: fn(&Port, Metric) -> _| self.evidence.iter().filter_map(|it| of(port, *it)).max();
        (most(Port::rise), most(Port::total))
    }

    fn diagnosis(&self, file: &str, ports: &[&Port]) -> Diagnosis {
        let (subject, who) = match ports {
            [only] => (subject(only), format!("{} has", only.name())),
            _ => (Subject::File { file: file.into() }, count(ports.len(), "port") + " have"),
        };
        let line = |port: &&Port| {
            let figures = joined(self.evidence.iter().filter_map(|it| figure(port, *it)), ", ");
            let figures = figures.unwrap_or_else(|| self.what.into());
            printable(&format!("{}: {figures}", port.name())).into_owned()
        };
        let rest =
            (ports.len() > PORTS_SHOWN).then(|| format!("and {} more", ports.len() - PORTS_SHOWN));
        Diagnosis {
            kind: self.kind,
            severity: self.severity,
            subject,
            summary: printable(&format!("{who} {}", self.what)).into_owned(),
            evidence: ports
                .iter()
                .take(PORTS_SHOWN)
                .map(line)
                .chain(rest)
                .map(Into::into)
                .collect(),
            action: self.action.into(),
        }
    }
}

/// `tx_drops 90 on priority 3 (up by 4)`.
fn figure(port: &Port, metric: Metric) -> Option<String> {
    let total = port.total(metric).filter(|&total| total > 0)?;
    let busy = shares(&port.totals, metric).filter(|&(_, share)| share > 0).map(|it| it.0);
    let on = joined(busy, ",").map(|priorities| format!(" on priority {priorities}"));
    let rise = port.rise(metric).map(|rise| format!(" (up by {rise})"));
    Some([format!("{metric} {total}")].into_iter().chain(on).chain(rise).collect())
}

fn subject(Port { dumped, .. }: &Port) -> Subject {
    let switch = dumped.switch.as_deref().unwrap_or(UNNAMED_SWITCH).into();
    Subject::SwitchPort { switch, port: dumped.name.clone(), peer: None, peer_port: None }
}

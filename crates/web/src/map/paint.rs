//! Which colour each cable and device gets.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use railsight_api::{HostState, HostStatus};
use railsight_model::Finding;
use railsight_server::{Strain, Usage};

use super::{CableIx, DeviceIx, Map, Spot};
use crate::parts::tone::{Tone, legend};
use crate::parts::unit::Unit;

const LOAD_STEPS: [f64; 4] = [0.4, 0.7, 0.85, 0.95];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lens {
    Health,
    Load,
    Congestion,
}

impl Lens {
    /// With its name in a URL, and its title.
    pub(crate) const ALL: [(Self, &str, &str); 3] = [
        (Self::Health, "health", "Health"),
        (Self::Load, "load", "Load"),
        (Self::Congestion, "congestion", "Congestion"),
    ];

    pub(crate) fn legend(self) -> Markup {
        let meanings: &[&str; 5] = match self {
            Self::Health => {
                &["no finding", "silenced, or for information", "warning", "", "critical, or down"]
            }
            Self::Load => &["under 40% of the link", "40%", "70%", "85%", "95% or more"],
            Self::Congestion => &[
                "quiet",
                "ECN marks, or short waits",
                "",
                "pauses, or long waits",
                "drops or errors",
            ],
        };
        let unknown =
            (Tone::Unknown, if self == Self::Health { "not measured" } else { "no counters" });
        let scale =
            Tone::SCALE.into_iter().zip(*meanings).filter(|(_, meaning)| !meaning.is_empty());
        legend(scale.chain([unknown]), html! {})
    }
}

pub(crate) struct Paint<'a> {
    map: &'a Map,
    pub lens: Lens,
    /// The worst at each spot.
    findings: HashMap<Spot, &'a Finding>,
    unmeasured: HashSet<DeviceIx>,
}

impl<'a> Paint<'a> {
    /// `findings` must come worst first.
    pub(crate) fn new(
        map: &'a Map,
        lens: Lens,
        findings: &'a [Finding],
        hosts: &[HostStatus],
    ) -> Self {
        let spots = |finding: &'a Finding| {
            map.locate(&finding.diagnosis.subject).into_iter().map(move |it| (it, finding))
        };
        let unmeasured = hosts.iter().filter(|host| host.state != HostState::Measured);
        Self {
            map,
            lens,
            findings: findings.iter().rev().flat_map(spots).collect(),
            unmeasured: unmeasured.filter_map(|host| map.host(&host.node)).collect(),
        }
    }

    /// For a host's cable, the host's own will do.
    pub(crate) fn finding(&self, spot: Spot) -> Option<&'a Finding> {
        let own = self.findings.get(&spot).copied();
        let Spot::Cable(cable) = spot else { return own };
        let host = Some(self.map.ends(cable)[0]).filter(|&near| !self.map[near].is_switch);
        let hosts = host.and_then(|host| self.findings.get(&Spot::Device(host)).copied());
        hosts.into_iter().chain(own).max_by_key(|finding| Tone::of_finding(finding))
    }

    fn usages(&self, cable: CableIx) -> impl Iterator<Item = Usage> {
        self.map[cable].ends.iter().filter_map(|end| end.usage)
    }

    pub(crate) fn load(&self, cable: CableIx) -> Option<f64> {
        self.usages(cable).filter_map(|usage| usage.load).reduce(f64::max)
    }

    pub(crate) fn strain(&self, cable: CableIx) -> Option<Strain> {
        self.usages(cable).filter_map(|usage| usage.strain).max()
    }

    pub(crate) fn cable(&self, cable: CableIx) -> Tone {
        match self.lens {
            Lens::Health => self.health(cable),
            Lens::Load => self.load(cable).map_or(Tone::Unknown, |load| Tone::of(load, LOAD_STEPS)),
            Lens::Congestion => match self.strain(cable) {
                None => Tone::Unknown,
                Some(Strain::None) => Tone::Calm,
                Some(Strain::Queueing) => Tone::Low,
                Some(Strain::Stopped) => Tone::High,
                Some(Strain::Losing) => Tone::Worst,
            },
        }
    }

    pub(crate) fn health(&self, cable: CableIx) -> Tone {
        let (facts, near) = (&self.map[cable], self.map.ends(cable)[0]);
        // A sweep watches a cable that no probe crosses.
        let is_unseen =
            self.unmeasured.contains(&near) || facts.paths == Some(0) && facts.subnet.is_none();
        match self.finding(Spot::Cable(cable)) {
            Some(finding) => Tone::of_finding(finding),
            None if is_unseen => Tone::Unknown,
            // An adapter without an agent may simply be switched off.
            None if facts.is_down
                && facts.ends[0].device.node.is_some()
                && facts.rail.is_none() =>
            {
                Tone::Unknown
            }
            None if facts.is_down => Tone::Worst,
            None => Tone::Calm,
        }
    }

    /// A switch's health is its own. Its load and congestion are its worst port's.
    pub(crate) fn switch(&self, switch: DeviceIx) -> Tone {
        match (self.lens, self.finding(Spot::Device(switch))) {
            (Lens::Health, Some(finding)) => Tone::of_finding(finding),
            (Lens::Health, None) if self.map[switch].href().is_none() => Tone::Unknown,
            (Lens::Health, None) if !self.is_watched(switch) => Tone::Unknown,
            (Lens::Health, None) => Tone::Calm,
            _ => self.worst(&self.map[switch].cables),
        }
    }

    fn is_watched(&self, switch: DeviceIx) -> bool {
        self.map[switch].cables.iter().any(|&cable| self.health(cable) != Tone::Unknown)
    }

    pub(crate) fn worst(&self, cables: &[CableIx]) -> Tone {
        let tones = cables.iter().map(|&cable| self.cable(cable));
        tones
            .filter(|&tone| self.lens == Lens::Health || tone != Tone::Unknown)
            .max()
            .unwrap_or(Tone::Unknown)
    }

    /// Why the cable has its colour, in words.
    pub(crate) fn reason(&self, cable: CableIx) -> String {
        match (self.lens, self.finding(Spot::Cable(cable))) {
            (Lens::Health, Some(finding)) => {
                format!("{} {}", finding.id, finding.diagnosis.summary)
            }
            (Lens::Health, None) if self.map[cable].is_down => "down".into(),
            (Lens::Health, None) if self.health(cable) == Tone::Unknown => "not measured".into(),
            (Lens::Health, None) => "no finding".into(),
            (Lens::Load, _) => self
                .load(cable)
                .map_or("no counters".into(), |it| format!("{} load", Unit::Ratio.show(it))),
            (Lens::Congestion, _) => self.strain_title(cable).unwrap_or("no counters").into(),
        }
    }

    pub(crate) fn strain_title(&self, cable: CableIx) -> Option<&'static str> {
        Some(match (self.strain(cable)?, self.map[cable].subnet.is_some()) {
            (Strain::None, _) => "quiet",
            (Strain::Queueing, false) => "ECN marks",
            (Strain::Queueing, true) => "short waits for credit",
            (Strain::Stopped, false) => "PFC pauses",
            (Strain::Stopped, true) => "long waits for credit",
            (Strain::Losing, _) => "drops or errors",
        })
    }
}

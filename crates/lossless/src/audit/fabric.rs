//! The scene as the checks see it: each end of each cable, with its role and its network.

use railsight_ethernet::{NicFacts, PortReport, PortSettings, PortState, Priority, Scene};

use super::intent::Intent;
use super::networks;
use super::outcome::Outcome;
use super::roles::{self, Role};

/// A port that reports, or a switch's port that is known only by what it tells a host.
pub(crate) struct End<'a> {
    /// Its place among the fabric's ends, and in the scene if it reports.
    pub(crate) id: usize,
    pub(crate) state: Option<&'a PortState>,
    pub(crate) role: Role,
    pub(super) network: usize,
    far: Option<usize>,
    /// What it says of itself by DCBX, as the far end hears it.
    advertised: Option<&'a PortSettings>,
}

impl<'a> End<'a> {
    pub(crate) fn is_host(&self) -> bool {
        self.state.is_some_and(PortState::is_host)
    }

    pub(super) fn port(&self) -> Option<&'a PortReport> {
        self.state.map(PortState::port)
    }

    pub(super) fn nic(&self) -> Option<&'a NicFacts> {
        self.port()?.nic.as_ref()
    }

    /// By its own report, or failing that by DCBX.
    pub(crate) fn setting<T>(&self, pick: impl Fn(&'a PortSettings) -> Option<T>) -> Option<T> {
        self.port().and_then(|port| pick(&port.settings)).or_else(|| pick(self.advertised?))
    }

    pub(crate) fn rate_gbit_per_s(&self) -> Option<f64> {
        self.state?.gbit_per_s()
    }

    /// A NIC's driver, or a switch's vendor.
    pub(super) fn make(&self) -> Option<&'a str> {
        self.nic().map_or(&self.state?.owner().vendor, |nic| &nic.driver).as_deref()
    }

    /// The code point that a host's jobs send with.
    pub(super) fn job_dscp(&self) -> Option<u8> {
        Some(self.nic()?.traffic_class? >> 2)
    }

    pub(super) fn priority_of(&self, dscp: u8) -> Option<Priority> {
        self.setting(|settings| settings.dscp_to_priority.get(&dscp).copied())
    }

    /// Where the map is unknown, the top three bits are the likeliest answer.
    pub(super) fn likely_job_priority(&self) -> Option<Priority> {
        self.job_dscp().and_then(|dscp| self.priority_of(dscp).or(Priority::new(dscp >> 3)))
    }

    pub(super) fn has_pfc_on(&self, priority: Priority) -> Option<bool> {
        self.setting(|settings| settings.pfc).map(|pfc| pfc.contains(priority))
    }

    pub(crate) fn has_ecn_on(&self, priority: Priority) -> Option<bool> {
        self.setting(|settings| settings.ecn).map(|ecn| ecn.contains(priority))
    }
}

pub(crate) struct Fabric<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) ends: Vec<End<'a>>,
    /// By network.
    intents: Vec<Intent>,
    /// By end.
    priorities: Vec<Priority>,
}

impl<'a> Fabric<'a> {
    pub(crate) fn new(scene: &'a Scene) -> Self {
        let roles = roles::of(scene);
        let (networks, count) = networks::of(scene, &roles);
        let reporting = scene.ports.iter().enumerate().map(|(id, state)| End {
            id,
            state: Some(state),
            role: roles[id],
            network: networks[id],
            far: state.peer.map(|far| far.0),
            advertised: state.peer.and_then(|far| scene[far].port().advertised.as_ref()),
        });
        let mut ends: Vec<_> = reporting.collect();
        for (near, state) in scene.ports.iter().enumerate() {
            let advertised = state.port().advertised.as_ref();
            if state.is_host() && state.peer.is_none() && advertised.is_some() {
                let (id, role, network) = (ends.len(), roles[near], networks[near]);
                ends.push(End { id, state: None, role, network, far: Some(near), advertised });
                ends[near].far = Some(id);
            }
        }
        let mut members = vec![Vec::new(); count];
        ends.iter().for_each(|end| members[end.network].push(end));
        let intents = members.iter().map(|members| Intent::of(members)).collect();
        let mut fabric = Self { scene, ends, intents, priorities: Vec::new() };
        fabric.priorities = fabric.ends.iter().map(|end| fabric.find_priority(end)).collect();
        fabric
    }

    pub(crate) fn far(&self, end: &End) -> Option<&End<'a>> {
        end.far.map(|far| &self.ends[far])
    }

    pub(super) fn intent(&self, end: &End) -> &Intent {
        &self.intents[end.network]
    }

    /// The one that RoCE takes here.
    pub(super) fn priority(&self, end: &End) -> Priority {
        self.priorities[end.id]
    }

    /// A host may have one of its own, as storage often does, if both ends of its cable make it lossless.
    fn find_priority(&self, end: &End) -> Priority {
        let is_lossless = |&own: &Priority| {
            let far = self.far(end).and_then(|far| far.has_pfc_on(own));
            (end.has_pfc_on(own), far) == (Some(true), Some(true))
        };
        end.likely_job_priority().filter(is_lossless).unwrap_or(self.intent(end).priority)
    }

    pub(super) fn roce_ends(&self) -> impl Iterator<Item = &End<'a>> {
        self.ends.iter().filter(|end| end.role == Role::Roce)
    }

    /// An outcome for every end: `judge`'s for those that `is_concerned` takes.
    pub(super) fn judge(
        &self,
        is_concerned: impl Fn(&End<'a>) -> bool,
        judge: impl Fn(&End<'a>) -> Outcome,
    ) -> Vec<Outcome> {
        let outcome = |end| if is_concerned(end) { judge(end) } else { Outcome::NotConcerned };
        self.ends.iter().map(outcome).collect()
    }

    pub(super) fn judge_roce(&self, judge: impl Fn(&End<'a>) -> Outcome) -> Vec<Outcome> {
        self.judge(|end| end.role == Role::Roce, judge)
    }
}

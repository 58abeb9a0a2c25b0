//! One look at all ports, and what the checks make of it.

use std::sync::Arc;

use railsight_api::{CongestionQuery, PauseRoot};
use railsight_ethernet::{Device, PortIndex, Scene, SwitchNames};
use railsight_flows::Feeder;
use railsight_lossless::advice::advise;
use railsight_lossless::audit::{Audit, audit};
use railsight_lossless::ecmp;
use railsight_lossless::pauses::{Limits, trace};
use railsight_model::{Diagnosis, Neighbour, NicId};

use super::jams::marked_share;
use super::roots::{Sink, root};
use super::sums::{DeviceLoad, by_device};
use super::views::{Trouble, trouble};
use crate::fleet::Cables;

/// Each takes a walk through all flows, so only the gravest roots get theirs.
const ROOTS_WITH_FLOWS: usize = 16;

#[derive(Default)]
pub(crate) struct Picture {
    pub scene: Arc<Scene>,
    /// With the advice on thresholds among its findings.
    pub audit: Audit,
    pub roots: Vec<PauseRoot>,
    pub imbalances: Vec<Diagnosis>,
    /// Worked out once for all readers: each port's trouble, its sums by device, and the ports that
    /// mark much.
    pub troubles: Vec<Trouble>,
    pub(super) troubled_devices: Arc<[DeviceLoad]>,
    pub(super) marking: Vec<(PortIndex, f64)>,
}

impl Picture {
    pub(super) fn of(scene: Scene, limits: &Limits, feeders: impl Fn(Sink) -> Vec<Feeder>) -> Self {
        let mut audit = audit(&scene);
        audit.findings.extend(advise(&scene));
        let roots = trace(&scene, limits).into_iter().enumerate().map(|(place, trace)| {
            let sink = Sink::of(&trace, &scene).filter(|_| place < ROOTS_WITH_FLOWS);
            root(trace, sink.map(&feeders).unwrap_or_default(), &scene)
        });
        let (roots, imbalances) = (roots.collect(), ecmp::check(&scene, limits));
        let troubles = scene.ports.iter().map(trouble).collect();
        let marking =
            scene.iter().filter_map(|(index, _)| Some((index, marked_share(&scene, index)?)));
        let marking = marking.collect();
        let (scene, troubled_devices) = (scene.into(), Arc::default());
        let picture = Self { scene, audit, roots, imbalances, troubles, troubled_devices, marking };
        let troubled = picture.asked(&CongestionQuery::default());
        Self { troubled_devices: by_device(&picture.scene, &troubled).into(), ..picture }
    }

    pub(super) fn congestion_diagnoses(&self) -> Vec<Diagnosis> {
        self.roots.iter().map(|root| &root.diagnosis).chain(&self.imbalances).cloned().collect()
    }

    /// The devices that have rates, and so can clear a finding.
    pub(super) fn in_sight(&self) -> Vec<String> {
        let with_rates = self.scene.ports.iter().filter(|port| !port.span.is_zero());
        let mut names: Vec<_> = with_rates.map(|port| port.device().name()).collect();
        names.dedup();
        names.into_iter().map(Into::into).collect()
    }

    /// The hosts' cables that only the switch has heard of.
    pub(super) fn cables(&self, names: &SwitchNames) -> Cables {
        let mut cables = Cables::new();
        for near in self.scene.ports.iter().filter(|near| near.port().neighbour.is_none()) {
            if let (Device::Host(node), Some(nic)) = (near.device(), &near.port().nic)
                && let Some(far) = near.peer.map(|far| &self.scene[far])
                && let Some(switch) = names.of(far.device())
            {
                let id = NicId { node: node.clone(), nic: nic.name.clone() };
                cables.entry(id).or_default().push(Neighbour {
                    interface: near.port().name.clone(),
                    switch: Some(switch.into()),
                    chassis_id: switch.into(),
                    port: far.port().name.clone(),
                    ..Neighbour::default()
                });
            }
        }
        cables
    }
}

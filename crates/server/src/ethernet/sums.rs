//! The loads of a device's ports, added up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use railsight_api::Load;
use railsight_ethernet::{PortIndex, Scene};

use super::views::{Trouble, busy_classes, load};

/// Some ports together: the sums of their rates, and the share that the busiest one transmits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadSum {
    pub ports: usize,
    pub load: Load,
}

#[derive(Clone, Debug, Default)]
pub struct DeviceLoad {
    pub device: String,
    pub whole: LoadSum,
    pub classes: BTreeMap<u8, LoadSum>,
}

impl LoadSum {
    /// What none of the ports counts stays unknown.
    pub fn add(&mut self, ports: usize, more: &Load) {
        let sum = &mut self.load;
        for (sum, more) in [
            (&mut sum.ecn_marks_per_s, more.ecn_marks_per_s),
            (&mut sum.ce_received_per_s, more.ce_received_per_s),
            (&mut sum.pauses_sent_per_s, more.pauses_sent_per_s),
            (&mut sum.pauses_received_per_s, more.pauses_received_per_s),
            (&mut sum.drops_per_s, more.drops_per_s),
            (&mut sum.crc_errors_per_s, more.crc_errors_per_s),
        ] {
            *sum = sum.iter().copied().chain(more).reduce(|a, b| a + b);
        }
        sum.transmit_ratio =
            sum.transmit_ratio.into_iter().chain(more.transmit_ratio).reduce(f64::max);
        self.ports += ports;
    }
}

/// The device with the worst port comes first. `ports` are in the order of the scene.
pub(super) fn by_device(scene: &Scene, ports: &[(PortIndex, Trouble)]) -> Vec<DeviceLoad> {
    let add_up = |ports: &[(PortIndex, Trouble)]| {
        let device = scene[ports[0].0].device().name().into();
        let mut sums = DeviceLoad { device, ..DeviceLoad::default() };
        for port in ports.iter().map(|&(index, _)| &scene[index]) {
            sums.whole.add(1, &load(port, None));
            for class in busy_classes(port) {
                sums.classes.entry(class.get()).or_default().add(1, &load(port, Some(class)));
            }
        }
        (ports.iter().map(|&(_, trouble)| trouble).max(), sums)
    };
    let devices = ports.chunk_by(|a, b| scene[a.0].device() == scene[b.0].device());
    let mut devices = Vec::from_iter(devices.map(add_up));
    devices.sort_by_key(|&(worst, _)| Reverse(worst));
    devices.into_iter().map(|(_, sums)| sums).collect()
}

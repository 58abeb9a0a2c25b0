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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use railsight_api::CongestionQuery;
    use railsight_ethernet::Observatory;
    use railsight_lossless::pauses::Limits;
    use serde_json::json;

    use crate::ethernet::Picture;

    fn picture() -> Picture {
        let mut observatory = Observatory::new(Duration::from_secs(60));
        for second in [0, 10] {
            let port = |(name, series, rate): (&str, &str, i64)| json!({"name": name, "readings": {series: rate * second}});
            let marking =
                [("p1", "ecn_marked/3", 5), ("p2", "ecn_marked/3", 7), ("p3", "ecn_marked/3", 0)];
            let dropping =
                [("p1", "ecn_marked/3", 1), ("p2", "tx_drops/0", 2), ("p3", "tx_bytes/3", 9)];
            for (switch, ports) in [("a", marking), ("b", dropping)] {
                let report = json!({"device": {"switch": switch}, "ports": ports.map(port)});
                let at = Timestamp::from_second(second).unwrap();
                observatory.record(serde_json::from_value(report).unwrap(), at).unwrap();
            }
        }
        Picture::of(observatory.scene(), &Limits::default(), |_| Vec::new())
    }

    #[test]
    fn troubled_ports_are_added_up_by_device_and_class_with_the_worst_first() {
        let (picture, troubled) = (picture(), CongestionQuery::default());
        let [b, a] = &picture.device_loads(&troubled)[..] else { panic!("two devices") };
        assert_eq!((&*b.device, b.whole.ports, b.whole.load.drops_per_s), ("b", 2, Some(2.0)));
        assert_eq!((a.whole.ports, a.whole.load.ecn_marks_per_s), (2, Some(12.0)));
        assert_eq!(a.whole.load.drops_per_s, None);
        assert_eq!((b.classes[&0].ports, b.classes[&3].load.ecn_marks_per_s), (1, Some(1.0)));

        let named = CongestionQuery { device: Some("A".into()), ..CongestionQuery::default() };
        assert_eq!(picture.device_loads(&named)[0].whole.ports, 3);
        let of_class = picture.ports_busy_in(3, &troubled, 9);
        let names = Vec::from_iter(of_class.iter().map(|it| format!("{} {}", it.device, it.port)));
        assert_eq!(names, ["a p2", "a p1", "b p1"]);
    }
}

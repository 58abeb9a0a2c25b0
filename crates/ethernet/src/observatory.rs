//! Keeps each device's latest reports, and joins them into a [`Scene`].

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::names::{device_key, port_key};
use crate::{Device, DeviceReport, PortIndex, PortReport, PortState, Scene, Series};

const MAX_DEVICES: usize = 20_000;
/// Of one device.
pub const MAX_PORTS: usize = 2048;
/// Of one port. A source that reports more often than this allows has its steps joined.
const STEPS_IN_A_WINDOW: u32 = 4;
/// Readings whose times differ by less are one reading, reported twice.
const SHORTEST_STEP: Duration = Duration::from_millis(50);

/// A limit that a report would pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused(pub String);

/// What a port's totals rose by between two readings. Those that stood still are left out.
#[derive(Clone)]
struct Step {
    from: Timestamp,
    to: Timestamp,
    rises: Vec<(Series, u64)>,
}

#[derive(Clone)]
struct Track {
    report: Arc<DeviceReport>,
    heard_at: Timestamp,
    /// For each of the report's ports, oldest first.
    steps: Vec<VecDeque<Step>>,
}

/// A copy shares the reports, so it is quick to make.
#[derive(Clone)]
pub struct Observatory {
    window: Duration,
    tracks: BTreeMap<Device, Arc<Track>>,
}

impl Observatory {
    /// Rates are over the last `window`, or a port's last two readings if those are further apart.
    pub fn new(window: Duration) -> Self {
        Self { window, tracks: BTreeMap::new() }
    }

    pub fn record(&mut self, mut report: DeviceReport, now: Timestamp) -> Result<(), Refused> {
        if report.ports.len() > MAX_PORTS {
            return Err(Refused(format!("{} has more than {MAX_PORTS} ports", report.device)));
        } else if self.tracks.len() >= MAX_DEVICES && !self.tracks.contains_key(&report.device) {
            return Err(Refused(format!("there are {MAX_DEVICES} devices already")));
        }
        report.ports.shrink_to_fit();
        let old = self.tracks.remove(&report.device).map(Arc::unwrap_or_clone);
        let (old_report, old_at, old_steps) = match old {
            Some(Track { report, heard_at, steps }) => (Some(report), heard_at, steps),
            None => (None, now, Vec::new()),
        };
        let old_ports = old_report.iter().flat_map(|report| &report.ports).zip(old_steps);
        let mut before: FxHashMap<_, _> =
            old_ports.map(|(port, steps)| (port.name.as_str(), (port, steps))).collect();
        let steps = report.ports.iter().map(|port| {
            let Some((old, mut steps)) = before.remove(port.name.as_str()) else {
                return VecDeque::new();
            };
            let (from, to) = (read_at(old, old_at), read_at(port, now));
            let rises = rises(old, port);
            if from + SHORTEST_STEP <= to || !rises.is_empty() {
                self.add_step(&mut steps, Step { from, to: to.max(from + SHORTEST_STEP), rises });
            }
            steps
        });
        let track = Track { steps: steps.collect(), report: report.into(), heard_at: now };
        self.tracks.insert(track.report.device.clone(), track.into());
        Ok(())
    }

    fn add_step(&self, steps: &mut VecDeque<Step>, step: Step) {
        let start = step.to - self.window;
        match steps.back_mut() {
            Some(last) if step.to < last.from + self.window / STEPS_IN_A_WINDOW => {
                let mut sums = BTreeMap::new();
                add_up(&mut sums, last.rises.iter().chain(&step.rises));
                (last.to, last.rises) = (step.to, sums.into_iter().collect());
            }
            _ => steps.push_back(step),
        }
        while steps.len() > 1 && steps.pop_front_if(|oldest| oldest.from < start).is_some() {}
    }

    pub fn forget(&mut self, is_gone: impl Fn(&Device, Timestamp) -> bool) {
        self.tracks.retain(|device, track| !is_gone(device, track.heard_at));
    }

    pub fn scene(&self) -> Scene {
        let mut ports = Vec::new();
        for Track { report, steps, .. } in self.tracks.values().map(Arc::as_ref) {
            for (place, (port, steps)) in report.ports.iter().zip(steps).enumerate() {
                let ends = steps.front().zip(steps.back());
                let span =
                    ends.map(|(first, last)| last.to.duration_since(first.from).unsigned_abs());
                let totals =
                    port.readings.keys().filter(|s| span.is_some() && !s.metric.is_level());
                let mut rises = totals.map(|&series| (series, 0)).collect();
                add_up(&mut rises, steps.iter().flat_map(|step| &step.rises));
                let (report, span) = (report.clone(), span.unwrap_or_default());
                ports.push(PortState { report, place, peer: None, rises, span });
            }
        }
        connect(&mut ports);
        Scene { ports }
    }
}

fn read_at(port: &PortReport, reported_at: Timestamp) -> Timestamp {
    reported_at - Duration::from_millis(port.age_ms.into())
}

/// A total that has fallen was reset, which costs only its own step.
fn rises(old: &PortReport, new: &PortReport) -> Vec<(Series, u64)> {
    let totals = new.readings.iter().filter(|(series, _)| !series.metric.is_level());
    let rise = |(&series, &is): (&Series, &u64)| {
        Some((series, is.checked_sub(*old.readings.get(&series)?).filter(|&rise| rise > 0)?))
    };
    let mut rises: Vec<_> = totals.filter_map(rise).collect();
    rises.shrink_to_fit();
    rises
}

fn add_up<'a>(sums: &mut BTreeMap<Series, u64>, rises: impl Iterator<Item = &'a (Series, u64)>) {
    for &(series, rise) in rises {
        let sum = sums.entry(series).or_default();
        *sum = sum.saturating_add(rise);
    }
}

/// LLDP at either end makes a cable. A name that two ports answer to finds neither.
fn connect(ports: &mut [PortState]) {
    let mut by_name = FxHashMap::<_, Option<usize>>::default();
    for (index, state) in ports.iter().enumerate() {
        let (owner, port) = (state.owner(), state.port());
        for device in owner.names() {
            for name in port.aliases.iter().chain([&port.name]) {
                let holder = by_name.entry(key(device, name)).or_insert(Some(index));
                holder.take_if(|holder| *holder != index);
            }
        }
    }
    for near in 0..ports.len() {
        let heard = ports[near].port().neighbour.as_ref();
        if let Some(far) = heard.and_then(|peer| *by_name.get(&key(&peer.device, &peer.port))?)
            && near != far
            && ports[near].peer.is_none()
            && ports[far].peer.is_none()
        {
            (ports[near].peer, ports[far].peer) = (Some(PortIndex(far)), Some(PortIndex(near)));
        }
    }
}

fn key(device: &str, port: &str) -> (String, String) {
    (device_key(device), port_key(port))
}

#[cfg(test)]
mod tests {
    use railsight_model::NodeName;

    use super::*;
    use crate::{Metric, Peer, Priority};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn leaf(pauses: u64, crc_errors: u64) -> DeviceReport {
        let class = Priority::new(3).unwrap();
        let readings = [
            (Metric::PauseSent.of_class(class), pauses),
            (Metric::CrcErrors.of_port(), crc_errors),
        ];
        let port =
            PortReport { name: "Eth1/7".into(), readings: readings.into(), ..Default::default() };
        DeviceReport::new(Device::Switch("leaf1".into()), vec![port])
    }

    #[test]
    fn a_rate_takes_two_readings_covers_the_window_and_survives_a_reset() {
        let mut observatory = Observatory::new(Duration::from_secs(20));
        let mut rates = |second, pauses, crc_errors| {
            observatory.record(leaf(pauses, crc_errors), at(second)).unwrap();
            let port = observatory.scene().ports.remove(0);
            [Metric::PauseSent, Metric::CrcErrors, Metric::TxDrops].map(|m| port.rate(m, None))
        };
        assert_eq!(rates(0, 5000, 70), [None; 3]);
        assert_eq!(rates(10, 5100, 70), [Some(10.0), Some(0.0), None]);
        assert_eq!(rates(20, 40, 90), [Some(5.0), Some(1.0), None]);
        assert_eq!(rates(30, 40, 90), [Some(0.0), Some(1.0), None]);
        assert_eq!(rates(130, 140, 90), [Some(1.0), Some(0.0), None]);
    }

    #[test]
    fn lldp_at_one_end_makes_a_cable_however_it_spells_the_other() {
        let neighbour =
            Some(Peer { device: "LEAF1.example.net".into(), port: "Ethernet1/7".into() });
        let port = PortReport { name: "ens1".into(), neighbour, ..Default::default() };
        let mut observatory = Observatory::new(Duration::from_secs(20));
        let host = DeviceReport::new(Device::Host(NodeName::lossy("gpu1")), vec![port]);
        for report in [leaf(0, 0), host] {
            observatory.record(report, at(0)).unwrap();
        }
        let scene = observatory.scene();
        assert_eq!(scene.far_end(PortIndex(1)), Some(("gpu1".into(), "ens1".into())));
    }
}

//! Ports' rates, as the API gives them.

use std::cmp::Reverse;
use std::sync::Arc;

use railsight_api::{
    Congestion, CongestionQuery, DeviceType, FleetAudit, Load, PortLoad, PriorityLoad, SwitchStatus,
};
use railsight_ethernet::{Metric, PortIndex, PortState, Priority, Scene};
use railsight_model::text;

use super::picture::Picture;
use super::sums::{DeviceLoad, by_device};
use crate::fleet::Refusal;

/// Losses, pauses, marks and traffic a second: an order in which the worst port is the greatest.
pub(crate) type Trouble = [u64; 4];

impl Picture {
    /// The ports of one device, or else all, or else those with more than traffic.
    pub(super) fn asked(
        &self,
        CongestionQuery { device, all, .. }: &CongestionQuery,
    ) -> Vec<(PortIndex, Trouble)> {
        let is_asked = |port: &PortState, [trouble @ .., _]: Trouble| match device {
            Some(name) => name.eq_ignore_ascii_case(port.device().name()),
            None => *all || trouble.iter().any(|&it| it > 0),
        };
        let ports = self.scene.iter().zip(self.troubles.iter().copied());
        let asked = ports.filter(|&((_, port), trouble)| is_asked(port, trouble));
        asked.map(|((index, _), trouble)| (index, trouble)).collect()
    }

    fn worst_first(&self, query: &CongestionQuery) -> Vec<PortIndex> {
        let mut ports = self.asked(query);
        ports.sort_by_key(|&(_, trouble)| Reverse(trouble));
        ports.into_iter().map(|(index, _)| index).collect()
    }

    pub(crate) fn device_loads(&self, query: &CongestionQuery) -> Arc<[DeviceLoad]> {
        match query {
            CongestionQuery { device: None, all: false, .. } => self.troubled_devices.clone(),
            _ => by_device(&self.scene, &self.asked(query)).into(),
        }
    }

    pub(crate) fn ports_busy_in(
        &self,
        class: u8,
        query: &CongestionQuery,
        limit: usize,
    ) -> Vec<PortLoad> {
        let is_busy =
            |&port: &PortIndex| busy_classes(&self.scene[port]).any(|it| it.get() == class);
        let ports = self.worst_first(query).into_iter().filter(is_busy);
        ports.take(limit).map(|port| port_load(&self.scene, port)).collect()
    }

    pub(crate) fn congestion(
        &self,
        query: &CongestionQuery,
        limit: usize,
        switches: Vec<SwitchStatus>,
    ) -> Result<Congestion, Refusal> {
        let ports = self.worst_first(query);
        if let Some(name) = &query.device
            && ports.is_empty()
            && !switches.iter().any(|it| it.name.eq_ignore_ascii_case(name))
        {
            let name = text::excerpt(name);
            return Err(Refusal::NotFound(format!(
                "no host or switch named {name} reports Ethernet ports. `railsight congestion --all` lists those that do"
            )));
        }
        Ok(Congestion {
            hosts: self.devices(PortState::is_host),
            switches,
            roots: self.roots.clone(),
            total: ports.len(),
            ports: ports.iter().take(limit).map(|&port| port_load(&self.scene, port)).collect(),
        })
    }

    pub(crate) fn fleet_audit(&self) -> FleetAudit {
        FleetAudit {
            hosts: self.devices(PortState::is_host),
            switches: self.devices(|port| !port.is_host()),
            findings: self.audit.findings.clone(),
            checks: self.audit.checks.clone(),
        }
    }

    fn devices(&self, is_counted: fn(&PortState) -> bool) -> usize {
        let devices = self.scene.ports.chunk_by(|a, b| a.device() == b.device());
        devices.filter(|ports| ports.iter().any(is_counted)).count()
    }
}

pub(crate) fn trouble(port: &PortState) -> Trouble {
    use Metric::{CeReceived, CrcErrors, EcnMarked, PauseReceived, PauseSent};
    use Metric::{RxBytes, RxDrops, TxBytes, TxDrops, WatchdogStorms, WredDrops};
    let kinds: [&[Metric]; 4] = [
        &[TxDrops, RxDrops, WredDrops, CrcErrors, WatchdogStorms],
        &[PauseSent, PauseReceived],
        &[EcnMarked, CeReceived],
        &[TxBytes, RxBytes],
    ];
    kinds.map(|kind| kind.iter().filter_map(|&m| port.rate(m, None)).sum::<f64>().ceil() as u64)
}

/// Those in which a counter rose or a queue is not empty.
pub(super) fn busy_classes(port: &PortState) -> impl Iterator<Item = Priority> + use<> {
    let levels = port.port().readings.iter().filter(|(series, _)| series.metric.is_level());
    let busy = port.rises.iter().chain(levels).filter(|&(_, &figure)| figure > 0);
    let bits =
        busy.filter_map(|(series, _)| series.class).fold(0_u8, |bits, it| bits | 1 << it.get());
    Priority::all().filter(move |class| bits >> class.get() & 1 == 1)
}

fn port_load(scene: &Scene, index: PortIndex) -> PortLoad {
    let (state, (peer, peer_port)) = (&scene[index], scene.far_end(index).unzip());
    let priorities = busy_classes(state)
        .map(|class| PriorityLoad { priority: class.get(), load: load(state, Some(class)) });
    PortLoad {
        device: state.device().name().into(),
        device_type: if state.is_host() { DeviceType::Host } else { DeviceType::Switch },
        port: state.port().name.clone(),
        peer,
        peer_port,
        rate_gbit_per_s: state.port().rate_gbit_per_s,
        window_s: state.span.as_secs_f64(),
        load: load(state, None),
        priorities: priorities.collect(),
    }
}

pub(super) fn load(port: &PortState, class: Option<Priority>) -> Load {
    let rate = |metric| port.rate(metric, class);
    // Some switches count WRED's drops among the queue's, and some only by themselves.
    let outward = [rate(Metric::TxDrops), rate(Metric::WredDrops)].into_iter().flatten();
    let drops = outward.reduce(f64::max).into_iter().chain(rate(Metric::RxDrops));
    Load {
        transmit_ratio: port.utilisation(Metric::TxBytes, class),
        receive_ratio: port.utilisation(Metric::RxBytes, class),
        ecn_marks_per_s: rate(Metric::EcnMarked),
        ce_received_per_s: rate(Metric::CeReceived),
        pauses_sent_per_s: rate(Metric::PauseSent),
        pauses_received_per_s: rate(Metric::PauseReceived),
        drops_per_s: drops.reduce(|a, b| a + b),
        crc_errors_per_s: rate(Metric::CrcErrors),
        queue_bytes: port.level(Metric::QueueBytes, class),
        queue_peak_bytes: port.level(Metric::QueuePeakBytes, class),
        watchdog_events: port.rise(Metric::WatchdogStorms, class),
    }
}

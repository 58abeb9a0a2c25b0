//! The counters and settings of RoCE ports, on hosts and on switches.

use std::net::IpAddr;
use std::time::Duration;

use railsight_ethernet::{Dcbx, Device, DeviceReport, Metric, NicFacts, Peer, PortReport};
use railsight_ethernet::{PortSettings, Priorities, Readings, Trust};
use railsight_model::{TrafficClass, Transport};

use super::inventory::{FIRMWARE, MTU_BYTES, RATE_GBIT_PER_S, RDMA_MTU_BYTES};
use super::routes::Lane;
use super::wiring::End;
use super::{CableIndex, Fabric, Harm, HostIndex, NicIndex, Part, SwitchIndex};
use crate::ethernet::{LOSSY, ROCE};

/// A NIC that is slow but alive lets go again soon after each frame.
const PAUSE_FRAME_US: f64 = 5.0;
/// A NIC answers a run of marks with one notification.
const MARKS_PER_CNP: f64 = 8.0;

fn packets(bytes: f64) -> f64 {
    bytes / f64::from(RDMA_MTU_BYTES)
}

impl Fabric {
    /// None for a host without RoCE.
    pub fn host_report(&self, host: HostIndex, now: Duration) -> Option<DeviceReport> {
        let port = |nic: NicIndex| {
            self.rails_at(self[nic].leaf).ethernet()?;
            let mut port = self.port_report(self[nic].cable, End::Nic(nic), now);
            // The simulated jobs never resend.
            port.readings.insert(Metric::Timeouts.of_port(), 0);
            Some(PortReport { nic: Some(self.nic_facts(nic)), ..port })
        };
        let ports: Vec<_> = self.nics_of(host).filter_map(port).collect();
        (!ports.is_empty()).then(|| DeviceReport::new(Device::Host(self.name(host).clone()), ports))
    }

    pub fn watched_switches(&self) -> impl Iterator<Item = SwitchIndex> {
        self.switches().filter(|&switch| self.is_watched(switch))
    }

    pub(super) fn is_watched(&self, switch: SwitchIndex) -> bool {
        self.rails_at(switch).ethernet().is_some_and(|ethernet| ethernet.is_watched)
    }

    /// None while it is dead.
    pub fn switch_report(&self, switch: SwitchIndex, now: Duration) -> Option<DeviceReport> {
        if self.has(Part::Switch(switch), Harm::Dead, now) {
            return None;
        }
        let ethernet = self.rails_at(switch).ethernet()?;
        let (mut addresses, mut ports) = (vec![self.loopback_address(switch).into()], Vec::new());
        for (socket, cable) in self.sockets(switch) {
            let mut port = self.port_report(cable, End::Port(socket), now);
            port.if_index = Some(socket.number as u32);
            // The gateway that a leaf's hosts share is on a VLAN, and not on a port.
            let is_on_port = ethernet.routes_hosts || self[cable].lower.switch().is_some();
            let owner = if is_on_port { &mut port.addresses } else { &mut addresses };
            owner.extend(
                (!ethernet.is_bridged).then(|| IpAddr::from(self.port_address(cable, socket))),
            );
            ports.push(port);
        }
        addresses.dedup();
        Some(DeviceReport {
            aliases: vec![self.chassis_id(switch)],
            addresses,
            ..DeviceReport::new(Device::Switch(self[switch].name.clone()), ports)
        })
    }

    fn label(&self, end: End) -> Peer {
        match end {
            End::Nic(nic) => {
                Peer { device: self.name(self.host_of(nic)).to_string(), port: self.interface(nic) }
            }
            End::Port(socket) => {
                Peer { device: self[socket.switch].name.clone(), port: socket.name() }
            }
        }
    }

    fn port_report(&self, cable: CableIndex, end: End, now: Duration) -> PortReport {
        let is_dead = |end: End| match end {
            End::Nic(nic) => self.is_down(nic, now),
            End::Port(socket) => self.has(Part::Switch(socket.switch), Harm::Dead, now),
        };
        let is_up = !self[cable].ends().into_iter().any(is_dead);
        let ethernet = self.rails_at(self[cable].upper.switch).ethernet();
        let has_lldp =
            self[cable].lower.switch().is_some() || ethernet.is_some_and(|it| it.has_lldp);
        let lossless = Some(Priorities::from_iter([ROCE]));
        let dscp = TrafficClass::CONVENTIONAL_LOSSLESS.0 >> 2;
        PortReport {
            name: self.label(end).port,
            is_up: Some(is_up),
            rate_gbit_per_s: is_up.then_some(RATE_GBIT_PER_S),
            neighbour: (is_up && has_lldp).then(|| self.label(self[cable].far_from(end))),
            readings: self.readings(cable, end != self[cable].lower, now),
            settings: PortSettings {
                mtu_bytes: Some(MTU_BYTES),
                trust: Some(Trust::Dscp),
                dscp_to_priority: [(0, LOSSY), (dscp, ROCE)].into(),
                pfc: lossless,
                global_pause: Some(false),
                ecn: lossless,
                dcbx: Some(Dcbx::Off),
                watchdog: end.switch().map(|_| true),
                ..PortSettings::default()
            },
            ..PortReport::default()
        }
    }

    fn readings(&self, cable: CableIndex, at_upper_end: bool, now: Duration) -> Readings {
        let [out, back] = [!at_upper_end, at_upper_end].map(|is_up| Lane { cable, is_up });
        let (sent_us, received_us) = (self.time_paused(back, now), self.time_paused(out, now));
        let (sent, received) = (self.bytes_carried(out, now), self.bytes_carried(back, now));
        let of_class = [
            (Metric::TxBytes, sent),
            (Metric::RxBytes, received),
            (Metric::TxPackets, packets(sent)),
            (Metric::RxPackets, packets(received)),
            (Metric::PauseSent, sent_us / PAUSE_FRAME_US),
            (Metric::PauseReceived, received_us / PAUSE_FRAME_US),
            (Metric::PauseSentMicros, sent_us),
            (Metric::PauseReceivedMicros, received_us),
            (Metric::RxDrops, 0.0),
        ];
        let errors = (Metric::CrcErrors.of_port(), self.errors(cable, at_upper_end, now));
        let marks = self.design.has_jobs.then(|| self.marks(out, back, now));
        let of_class = of_class.into_iter().chain(marks.into_iter().flatten());
        of_class.map(|(it, total)| (it.of_class(ROCE), total as u64)).chain([errors]).collect()
    }

    /// A switch counts the marks that it makes, and a NIC those that reach it.
    fn marks(&self, out: Lane, back: Lane, now: Duration) -> [(Metric, f64); 2] {
        if self.tail(out).switch().is_some() {
            let marked = packets(self.bytes_marked(out, now));
            return [(Metric::EcnMarked, marked), (Metric::QueueBytes, self.queue(out, now).0)];
        }
        let marked = packets(self.bytes_marked(back, now));
        [(Metric::CeReceived, marked), (Metric::CnpSent, marked / MARKS_PER_CNP)]
    }

    fn nic_facts(&self, nic: NicIndex) -> NicFacts {
        NicFacts {
            driver: Some("mlx5_core".into()),
            firmware: Some(FIRMWARE.into()),
            addresses: vec![self.address(nic)],
            gid_types: vec![Transport::RoceV2],
            default_gid_type: Some(Transport::RoceV2),
            traffic_class: Some(TrafficClass::CONVENTIONAL_LOSSLESS.0),
            active_mtu_bytes: Some(RDMA_MTU_BYTES),
            is_routed: self.rails_at(self[nic].leaf).ethernet().map(|it| !it.is_bridged),
            ..NicFacts::new(self.nic_id(nic).nic, Transport::RoceV2)
        }
    }
}

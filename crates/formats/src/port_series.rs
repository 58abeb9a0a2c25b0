//! Ethernet ports' counters as Prometheus's series, alike for NICs and switches.

use std::time::Duration;

use railsight_ethernet::{Metric, PortReport};

use crate::exposition::{Exposition, Family, Kind, Labels};
use crate::nic::{shares, total};

/// How the names of some families begin, and which labels they have.
#[derive(Debug)]
pub struct Prefix {
    pub name: &'static str,
    labels: &'static str,
}

/// Whole ports, and their priorities. They stand apart so that a sum counts nothing twice.
pub type Prefixes = [Prefix; 2];

pub const NICS: Prefixes = [
    Prefix { name: "railsight_nic", labels: "node nic interface" },
    Prefix { name: "railsight_nic_priority", labels: "node nic interface priority" },
];
pub const SWITCHES: Prefixes = [
    Prefix { name: "railsight_switch", labels: "switch port peer peer_port" },
    Prefix { name: "railsight_switch_priority", labels: "switch port peer peer_port priority" },
];

impl Prefix {
    /// `railsight_nic_crc_errors_total` and the like.
    pub fn family(&self, metric: Metric) -> Option<Family> {
        let (kind, name) = match metric.as_str().strip_suffix("_us") {
            Some(name) => (Kind::Counter, format!("{}_{name}_seconds_total", self.name)),
            None if metric.is_level() => (Kind::Gauge, format!("{}_{metric}", self.name)),
            None => (Kind::Counter, format!("{}_{metric}_total", self.name)),
        };
        Some(Family { name: name.into(), kind, labels: self.labels, help: help(metric)?.into() })
    }

    fn write(
        &self,
        page: &mut Exposition,
        metric: Metric,
        series: impl Iterator<Item = (Labels, u64)>,
    ) {
        let Some(family) = self.family(metric) else { return };
        if metric.is_level() {
            page.gauge(&family, series.map(|(labels, level)| (labels, level as f64)));
        } else if metric.as_str().ends_with("_us") {
            page.timer(&family, series.map(|(labels, us)| (labels, Duration::from_micros(us))));
        } else {
            page.counter(&family, series);
        }
    }
}

pub fn write(page: &mut Exposition, prefixes: &Prefixes, ports: &[(Labels, &PortReport)]) {
    let [of_ports, of_priorities] = prefixes;
    for &metric in Metric::ALL {
        let whole = ports
            .iter()
            .filter_map(|(labels, port)| Some((labels.clone(), total(&port.readings, metric)?)));
        of_ports.write(page, metric, whole);
        let classes = ports.iter().flat_map(|(labels, port)| {
            shares(&port.readings, metric)
                .map(|(class, n)| (labels.clone().with("priority", class), n))
        });
        of_priorities.write(page, metric, classes);
    }
}

fn help(metric: Metric) -> Option<&'static str> {
    use Metric::*;
    Some(match metric {
        TxBytes => "Bytes sent.",
        RxBytes => "Bytes received.",
        TxPackets => "Packets sent.",
        RxPackets => "Packets received.",
        EcnMarked => "Packets that the port marked because its own queue was filling.",
        CeReceived => "RoCE packets that arrived marked for congestion.",
        CnpSent => "Congestion notifications sent.",
        CnpHandled => "Congestion notifications that slowed a sender here.",
        CnpIgnored => "Congestion notifications that were ignored.",
        PauseSent => "Frames by which the port stopped its peer.",
        PauseReceived => "Frames by which its peer stopped the port.",
        PauseSentMicros => "Time for which the port stopped its peer.",
        PauseReceivedMicros => "Time for which its peer stopped the port.",
        TxDrops => "Packets dropped on their way out.",
        RxDrops => "Packets dropped on their way in, for want of buffer.",
        WredDrops => "Packets that WRED dropped.",
        CrcErrors => "Frames that arrived damaged.",
        FecCorrected => "Bits, or on some devices blocks, that FEC has corrected.",
        FecUncorrected => "Blocks that FEC could not correct.",
        // A NIC's have a family already, from the inventory.
        LinkDowns => return None,
        WatchdogStorms => "Times the PFC watchdog has shut the queue down.",
        WatchdogRestores => "Times the PFC watchdog has opened the queue again.",
        WatchdogDrops => "Packets that the PFC watchdog dropped.",
        PauseStormEvents => "Times the NIC has noticed that it pauses its peer without end.",
        Timeouts => "Times that RDMA sent again for want of an acknowledgement.",
        SequenceErrors => "RDMA packets out of order, seen here or told by the peer.",
        OutOfBuffer => "RDMA packets for which no receive buffer was ready.",
        PcieStalls => "Seconds in which the PCIe link held the NIC back, for each direction.",
        QueueBytes => "How deep the queue was when it was read.",
        QueuePeakBytes => "The deepest that the queue has been since the switch last cleared that.",
        WatchdogActive => "Queues that the PFC watchdog has shut down just now.",
    })
}

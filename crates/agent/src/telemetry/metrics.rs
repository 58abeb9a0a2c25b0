//! The ports' counters as Prometheus's series.

use std::time::Duration;

use railsight_ethernet::{DeviceReport, PortReport};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_formats::nic::is_per_queue;
use railsight_formats::port_series;

use super::Taken;

/// Older totals would pass for a port on which nothing happens.
const STALE: Duration = Duration::from_secs(60);
/// Of one port. mlx5 has some 400 beside those of its rings.
const MAX_RAW_COUNTERS: usize = 640;

pub(crate) fn write(page: &mut Exposition, node: &Labels, Taken { at, reading }: &Taken) {
    page.gauge(catalogue::NIC_READING_AGE, [(node.clone(), at.elapsed().as_secs_f64())]);
    if at.elapsed() > STALE {
        return;
    }
    write_ports(page, node, &reading.report);
    let raw = reading.report.ports.iter().zip(&reading.counters).flat_map(|(port, counters)| {
        let labels = labels(node, port);
        // The driver's come last, since only they can be too many.
        let kept = counters.iter().rev().filter(|(_, name, _)| !is_per_queue(name));
        kept.take(MAX_RAW_COUNTERS).map(move |(source, name, value)| {
            (labels.clone().with("source", source.as_str()).with("counter", name), value)
        })
    });
    page.counter(catalogue::NIC_RAW, raw);
}

pub(crate) fn write_ports(page: &mut Exposition, node: &Labels, report: &DeviceReport) {
    let ports: Vec<_> = report.ports.iter().map(|it| (labels(node, it), it)).collect();
    port_series::write(page, &port_series::NICS, &ports);
}

fn labels(node: &Labels, port: &PortReport) -> Labels {
    let nic = port.nic.as_ref().map_or("", |nic| nic.name.as_str());
    node.clone().with("nic", nic).with("interface", &port.name)
}

#[cfg(test)]
mod tests {
    use railsight_ethernet::Device;
    use railsight_formats::nic::{Counters, Source};
    use railsight_host::ethernet::Reading;
    use railsight_model::NodeName;
    use tokio::time::Instant;

    use super::*;

    #[test]
    fn priorities_stand_apart_time_is_in_seconds_and_raw_counters_are_bounded() {
        let mut counters = Counters::default();
        let named = [("tx_prio3_pause_duration", 1_500_000), ("tx_prio4_pause_duration", 500_000)];
        counters.add(Source::Ethtool, named.map(|(name, value)| (name.into(), value)));
        counters.add(Source::Ethtool, (0..5000).map(|n| (format!("odd_{n}"), 0)));
        counters.add(Source::Ethtool, [("tx7_bytes".into(), 1)]);
        counters.add(Source::HwCounters, [("np_cnp_sent".into(), 9)]);
        let port =
            PortReport { name: "ens1".into(), readings: counters.readings(), ..Default::default() };
        let report = DeviceReport::new(Device::Host(NodeName::lossy("gpu1")), vec![port]);
        let taken =
            Taken { at: Instant::now(), reading: Reading { report, counters: vec![counters] } };
        let mut page = Exposition::default();
        write(&mut page, &Labels::default().with("node", "gpu1"), &taken);
        let page = page.finish().replace(r#"node="gpu1",nic="",interface="ens1""#, "");
        for line in [
            "railsight_nic_pause_sent_seconds_total{} 2\n",
            "railsight_nic_priority_pause_sent_seconds_total{,priority=\"3\"} 1.5\n",
            "railsight_nic_cnp_sent_total{} 9\n",
            "railsight_nic_raw_total{,source=\"hw_counters\",counter=\"np_cnp_sent\"} 9\n",
        ] {
            assert!(page.contains(line), "{line}");
        }
        assert_eq!(page.matches("railsight_nic_raw_total{").count(), MAX_RAW_COUNTERS);
        assert!(!page.contains("tx7_bytes"));
    }
}

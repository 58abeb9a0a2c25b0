//! Unifabric's gauge, so that its dashboards and alerts keep working.

use std::collections::BTreeMap;

use railsight_api::{AssignedPath, PathState};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_model::{Failure, Inventory, Operation, Strategy};

use crate::board::Snapshot;

/// The latest rounds of all flow labels between two NICs, which Unifabric's labels do not tell apart.
#[derive(Default)]
struct Series {
    means_us: Vec<f64>,
    failure: Option<Failure>,
}

pub(crate) fn write(
    page: &mut Exposition,
    snapshot: &Snapshot,
    inventory: &Inventory,
    alias: bool,
) {
    let mut series: BTreeMap<(Labels, Operation), Series> = BTreeMap::new();
    for (assigned, score) in
        snapshot.paths().filter(|(assigned, _)| assigned.path.route.transport.is_rdma())
    {
        // Unifabric's own strategy shows rails that are kept apart as failed. Ours raises no alarm.
        if score.state(assigned) == PathState::Isolated
            && snapshot.assignment.strategy != Strategy::Topo
        {
            continue;
        }
        let labels = labels(assigned, snapshot, inventory);
        for times in &score.round_trips {
            let series = series.entry((labels.clone(), times.operation)).or_default();
            match times.latest_mean {
                Some(mean) => series.means_us.push(mean.0),
                None => series.failure = Some(score.latest.failure.unwrap_or(Failure::Other)),
            }
        }
    }
    let sample = |((labels, operation), series): (&(Labels, Operation), &Series)| {
        let (state, error, mean) = match series.failure {
            Some(failure) => ("failed", failure.as_str(), 0.0),
            None => {
                ("success", "", series.means_us.iter().sum::<f64>() / series.means_us.len() as f64)
            }
        };
        let value = if *operation == Operation::Write { mean / 2.0 } else { mean };
        (
            labels
                .clone()
                .with("operation", operation)
                .with("state", state)
                .with("error_msg", error),
            value,
        )
    };
    page.gauge(catalogue::UNIFABRIC_RDMA_LATENCY, series.iter().map(sample));
    if alias {
        page.gauge(catalogue::UNIFARIC_RDMA_LATENCY, series.iter().map(sample));
    }
}

fn labels(
    AssignedPath { path, target }: &AssignedPath,
    snapshot: &Snapshot,
    inventory: &Inventory,
) -> Labels {
    fn or_empty(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let nic = inventory.nic(&path.source.nic);
    let device =
        nic.and_then(|nic| nic.rdma.as_ref()).map_or(path.source.nic.as_str(), |rdma| &rdma.device);
    Labels::default()
        .with("source_node", &path.source.node)
        .with("source_rdma_device", device)
        .with("source_ifname", or_empty(nic.and_then(|nic| nic.interface.as_ref())))
        .with("source_ip", or_empty(path.route.source_ip))
        .with("source_group", or_empty(snapshot.assignment.group.as_ref()))
        .with("target_node", &path.target.node)
        .with("target_rdma_device", or_empty(target.device.as_ref()))
        .with("target_ifname", or_empty(target.interface.as_ref()))
        .with("target_ip", or_empty(path.route.target_ip))
        .with("target_group", or_empty(target.group.as_ref()))
        .with("latency_type", path.kind)
        .with("test_strategy", snapshot.assignment.strategy)
}

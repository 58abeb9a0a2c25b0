//! The flow labels that `cover` gives a pair of NICs.

use railsight_model::{FlowLabel, Route};

use crate::endpoint::Endpoint;

const DISTINCT_LABELS: usize = FlowLabel::DISTINCT as usize;

/// In ascending order. They depend on nothing but the two NICs, so other hosts never move them.
pub(crate) fn labels(
    source: &Endpoint,
    target: &Endpoint,
    route: &Route,
    across_leaves: usize,
) -> Vec<FlowLabel> {
    let across_leaves = across_leaves.clamp(1, DISTINCT_LABELS);
    let count = if !route.transport.spreads_by_flow_label() {
        1
    } else if source.leaf != target.leaf {
        across_leaves
    } else if !source.leaf.is_heard() && is_routed(source, route) {
        // It may leave its leaf, but so may every path of this NIC: they share the allowance.
        across_leaves.div_ceil(2)
    } else {
        1
    };
    if count == 1 {
        return vec![FlowLabel::FIRST];
    }
    // Pairs start at different labels, in case a switch hashes little else.
    let pair = source.fingerprint() ^ target.fingerprint().rotate_left(32);
    let first = (pair % (DISTINCT_LABELS - count + 1) as u64) as u32;
    (first..).take(count).map(FlowLabel::nth).collect()
}

fn is_routed(source: &Endpoint, route: &Route) -> bool {
    let is_on_link = |ip| source.nic.addresses.iter().any(|address| address.ip.contains(&ip));
    !route.target_ip.is_some_and(is_on_link)
}

//! What a node's description says about it.

use railsight_model::ib::Node;

/// A switch's own adapter for in-network reduction, which has no cable and runs no job.
pub(super) fn is_aggregation_node(node: &Node) -> bool {
    !node.is_switch() && node.description.contains("Aggregation Node")
}

/// The firmware's words, or a host's before it has a name. Many nodes share these.
pub(super) fn is_unnamed(node: &Node) -> bool {
    let description = node.description.trim();
    description.is_empty()
        || description.starts_with("localhost")
        || ["Mellanox Technologies", "Voltaire", "NVIDIA"].iter().any(|v| description.ends_with(v))
}

/// The host and the adapter in `gpu12 mlx5_3` or `gpu12-r3`.
pub(super) fn host_and_adapter(node: &Node) -> Option<(&str, &str)> {
    if node.is_switch() || is_unnamed(node) || is_aggregation_node(node) {
        return None;
    }
    let description = node.description.trim();
    let is_rail = |(_, suffix): &(&str, &str)| {
        suffix.strip_prefix('r').is_some_and(|number| number.parse::<u8>().is_ok())
    };
    description.split_once(' ').or_else(|| description.rsplit_once('-').filter(is_rail))
}

/// Shared by the same adapter of hosts that differ only in their numbers.
pub(super) fn family(node: &Node) -> String {
    if is_unnamed(node) {
        return node.description.clone();
    }
    let (host, adapter) = host_and_adapter(node).unwrap_or((&node.description, ""));
    host.chars().filter(|c| !c.is_ascii_digit()).chain(adapter.chars()).collect()
}

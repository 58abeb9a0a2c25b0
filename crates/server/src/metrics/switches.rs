//! Ethernet switches, and each port's counters as last reported. Hosts' ports are their agents'.

use std::cmp::Reverse;

use railsight_api::SwitchState;
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};
use railsight_formats::port_series;

use crate::ethernet::trouble;
use crate::keeper::Handle;

pub(super) fn render(page: &mut Exposition, handle: &Handle) {
    let switches = handle.ethernet.switches(handle.now());
    page.gauge(
        catalogue::SWITCH_UP,
        switches.iter().map(|switch| {
            let labels = Labels::default().with("switch", &switch.name);
            (labels, f64::from(switch.state == SwitchState::Reporting))
        }),
    );
    if switches.is_empty() {
        return;
    }
    let scene = handle.scene();
    let in_use = scene.iter().filter(|(_, it)| !it.is_host() && it.port().is_up != Some(false));
    let mut ports: Vec<_> = in_use.collect();
    // Past the cap, those in trouble stay. Traffic is left out of the order, so that the rest hold still.
    ports.sort_by_cached_key(|(_, port)| {
        let [losses, pauses, marks, _] = trouble(port).map(|rate| rate > 0);
        Reverse([losses, pauses, marks])
    });
    let left_out = ports.split_off(handle.ethernet.policy.max_metric_ports.min(ports.len())).len();
    page.gauge(catalogue::SWITCH_PORTS_LEFT_OUT, [(Labels::default(), left_out as f64)]);
    let labelled = ports.into_iter().map(|(index, state)| {
        let (peer, peer_port) = scene.far_end(index).unwrap_or_default();
        let labels =
            Labels::default().with("switch", state.device()).with("port", &state.port().name);
        (labels.with("peer", peer).with("peer_port", peer_port), state.port())
    });
    let ports: Vec<_> = labelled.collect();
    page.gauge(
        catalogue::SWITCH_RATE,
        ports.iter().filter_map(|(labels, it)| Some((labels.clone(), it.rate_gbit_per_s? * 125e6))),
    );
    port_series::write(page, &port_series::SWITCHES, &ports);
}

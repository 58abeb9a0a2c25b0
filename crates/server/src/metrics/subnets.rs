//! InfiniBand subnets, and each port's counters as the latest sweep read them.

use jiff::Timestamp;
use railsight_analysis::ib::errors;
use railsight_api::SubnetStatus;
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Family, Labels};
use railsight_model::ib::{Counter, Counters, LinkRate, PortId, SmState};

use crate::fleet::Fleet;

struct Port {
    labels: Labels,
    rate: Option<LinkRate>,
    counters: Option<Counters>,
}

/// A family, its counter, and how many of its units one count is.
const TRAFFIC: [(&Family, Counter, u64); 5] = [
    (catalogue::IB_PORT_TRANSMIT_BYTES, Counter::TransmitData, 4),
    (catalogue::IB_PORT_RECEIVE_BYTES, Counter::ReceiveData, 4),
    (catalogue::IB_PORT_TRANSMIT_PACKETS, Counter::TransmitPackets, 1),
    (catalogue::IB_PORT_RECEIVE_PACKETS, Counter::ReceivePackets, 1),
    (catalogue::IB_PORT_TRANSMIT_WAIT, Counter::TransmitWait, 1),
];

pub(super) fn render(
    page: &mut Exposition,
    fleet: &Fleet,
    subnets: &[SubnetStatus],
    now: Timestamp,
) {
    let of = |subnet: &SubnetStatus| Labels::default().with("subnet", subnet.id);
    let mut each = |family, value: &dyn Fn(&SubnetStatus) -> f64| {
        page.gauge(family, subnets.iter().map(|subnet| (of(subnet), value(subnet))));
    };
    each(catalogue::IB_SWEEP_AGE, &|subnet| now.duration_since(subnet.swept_at).as_secs_f64());
    each(catalogue::IB_SWITCHES, &|subnet| subnet.switches as f64);
    each(catalogue::IB_ADAPTERS, &|subnet| subnet.adapters as f64);
    each(catalogue::IB_LINKS, &|subnet| subnet.links as f64);
    each(catalogue::IB_MISSING_LINKS, &|subnet| subnet.missing_links as f64);
    let managers = subnets.iter().flat_map(|subnet| {
        [SmState::Master, SmState::Standby].map(|state| {
            let count = subnet.managers.iter().filter(|m| m.state == Some(state)).count();
            (of(subnet).with("state", state), count as f64)
        })
    });
    page.gauge(catalogue::IB_MANAGERS, managers);

    if !subnets.is_empty() {
        let (ports, left_out) = ports(fleet, subnets);
        page.gauge(catalogue::IB_PORTS_LEFT_OUT, [(Labels::default(), left_out as f64)]);
        render_ports(page, &ports);
    }
}

/// Past the cap, ports with errors come first and adapters' last: their switches count the same traffic.
fn ports(fleet: &Fleet, subnets: &[SubnetStatus]) -> (Vec<Port>, usize) {
    let (watches, hosts) = (fleet.watches(), fleet.hosts_by_port());
    // Counters that stand still would read as an idle port.
    let fresh = watches.iter().zip(subnets).filter(|(_, subnet)| !subnet.stale);
    let mut ports = Vec::new();
    for (watch, _) in fresh {
        let links = watch.record.snapshot.topology.links();
        ports.extend(links.flat_map(|(near, far)| [(watch, near, far), (watch, far, near)]));
    }
    ports.sort_by_cached_key(|&(watch, port, _)| {
        let node = &watch.record.snapshot.topology[port.node];
        let is_clean = watch.counters.get(&port).is_none_or(|(_, c)| errors(c).next().is_none());
        (is_clean, !node.is_switch(), node.guid, port.number)
    });
    let most = fleet.policy().subnets.max_metric_ports.min(ports.len());
    let left_out = ports.split_off(most).len();
    let ports = ports.into_iter().map(|(watch, port, peer)| {
        let topology = &watch.record.snapshot.topology;
        let host = |end: PortId| hosts.get(&topology[end].guid?).map(|node| node.as_str());
        let labels = Labels::default()
            .with("subnet", watch.record.id)
            .with("guid", format_args!("0x{}", topology[port.node].guid))
            .with("name", topology[port.node].name())
            .with("port", port.number)
            .with("peer", topology[peer.node].name())
            .with("peer_port", peer.number)
            .with("node", host(port).or_else(|| host(peer)).unwrap_or_default());
        let counters = watch.counters.get(&port).map(|&(_, counters)| counters);
        Port { labels, rate: topology[port].rate, counters }
    });
    (ports.collect(), left_out)
}

fn render_ports(page: &mut Exposition, ports: &[Port]) {
    let rate = |port: &Port| Some((port.labels.clone(), f64::from(port.rate?.megabits()) * 125e3));
    page.gauge(catalogue::IB_PORT_RATE, ports.iter().filter_map(rate));
    let read = || ports.iter().filter_map(|port| Some((&port.labels, port.counters.as_ref()?)));
    for (family, counter, scale) in TRAFFIC {
        let moving = read().filter(|(_, counters)| !counters.is_saturated(counter));
        let total = |(labels, counters): (&Labels, &Counters)| {
            Some((labels.clone(), counters.get(counter)?.wrapping_mul(scale)))
        };
        page.counter(family, moving.filter_map(total));
    }
    let counted = read().flat_map(|(labels, counters)| {
        errors(counters)
            .map(move |(counter, total)| (labels.clone().with("counter", counter), total))
    });
    page.counter(catalogue::IB_PORT_ERRORS, counted);
    let saturated = read().flat_map(|(labels, counters)| {
        let full = Counter::ALL.iter().filter(|&&counter| counters.is_saturated(counter));
        full.map(move |counter| (labels.clone().with("counter", counter), 1.0))
    });
    page.gauge(catalogue::IB_PORT_COUNTER_SATURATED, saturated);
}

//! The server's `/metrics`. Series per path come from the agents, so these grow only with hosts,
//! apart from the bandwidth matrix, switches' ports and traffic, which have caps.

mod bandwidth;
mod coverage;
mod figures;
pub(crate) mod findings;
mod notifications;
mod subnets;
mod switches;
mod traffic;

use railsight_api::{ClassStatus, HostState};
use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};

use crate::fleet::Fleet;
use crate::keeper::Handle;
use crate::traffic::Collector;

pub(crate) fn render(handle: &Handle, collector: &Collector) -> String {
    let mut page = Exposition::default();
    render_fleet(&mut page, &handle.fleet(), handle.now());
    page.counter(catalogue::REQUESTS_REFUSED, [(Labels::default(), handle.turned_away())]);
    notifications::render(&mut page, handle);
    switches::render(&mut page, handle);
    traffic::render(&mut page, collector);
    page.finish()
}

fn render_fleet(page: &mut Exposition, fleet: &Fleet, now: jiff::Timestamp) {
    let status = fleet.status(now);
    let label = |name, value: &dyn std::fmt::Display| Labels::default().with(name, value);

    page.gauge(
        catalogue::SERVER_INFO,
        [(label("version", &status.version).with("strategy", status.strategy), 1.0)],
    );
    page.counter(catalogue::REPORTS_STORED, [(Labels::default(), fleet.reports_stored())]);

    findings::render(page, &status);

    let in_state = |state| status.hosts.iter().filter(|host| host.state == state).count();
    page.gauge(
        catalogue::HOSTS,
        HostState::ALL.iter().map(|&state| (label("state", &state), in_state(state) as f64)),
    );
    let reporting = status.hosts.iter().filter(|host| host.state != HostState::Retired);
    page.gauge(
        catalogue::HOST_REPORT_AGE,
        reporting.map(|host| {
            (label("node", &host.node), now.duration_since(host.last_seen_at).as_secs_f64())
        }),
    );

    let mut per_class = |family, value: fn(&ClassStatus) -> Option<f64>| {
        page.gauge(
            family,
            status.classes.iter().filter_map(|class| Some((class_labels(class), value(class)?))),
        );
    };
    per_class(catalogue::CLASS_PATHS, |class| Some(class.figures.paths as f64));
    per_class(catalogue::CLASS_FAILED_PATHS, |class| Some(class.figures.paths_failed as f64));
    per_class(catalogue::CLASS_BASELINE, |class| Some(class.baseline_us?.seconds()));
    let classes = status.classes.iter().map(|class| (class_labels(class), &class.figures));
    figures::render(
        page,
        catalogue::CLASS_ROUND_TRIP,
        catalogue::CLASS_LOSS_RATIO,
        &Vec::from_iter(classes),
    );
    let hosts = status.hosts.iter().map(|host| (label("node", &host.node), &host.figures));
    figures::render(
        page,
        catalogue::HOST_ROUND_TRIP,
        catalogue::HOST_LOSS_RATIO,
        &Vec::from_iter(hosts),
    );
    coverage::render(page, &fleet.coverage(0, now).totals);
    bandwidth::render(page, &fleet.outlook(now), fleet.policy().bandwidth.max_series);
    subnets::render(page, fleet, &status.subnets, now);
}

fn class_labels(class: &ClassStatus) -> Labels {
    Labels::default()
        .with("network", class.network)
        .with("transport", class.transport)
        .with("latency_type", class.kind)
        .with("software", class.software)
        .with("regions", class.regions.join(","))
}

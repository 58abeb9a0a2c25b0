//! How each receiver of notifications fares.

use railsight_formats::exposition::{Exposition, Labels};

use crate::keeper::Handle;
use crate::notify::Tally;

pub(super) fn render(page: &mut Exposition, handle: &Handle) {
    let tallies = Vec::from_iter(handle.couriers.iter().map(|it| (it.name(), it.tally())));
    let each = || tallies.iter().map(|(name, it)| (Labels::default().with("receiver", name), it));
    let mut counter = |name, help, value: fn(&Tally) -> u64| {
        page.counter(name, help, each().map(|(labels, tally)| (labels, value(tally))));
    };
    counter(
        "railsight_notifications_delivered_total",
        "Notifications that the receiver has taken.",
        |tally| tally.delivered,
    );
    counter(
        "railsight_notifications_dropped_total",
        "Notifications that were given up: rejected, too old or too many.",
        |tally| tally.dropped,
    );
    counter(
        "railsight_notification_failures_total",
        "Requests to the receiver that failed.",
        |tally| tally.failed_requests,
    );
    page.gauge(
        "railsight_notifications_waiting",
        "Notifications that are not delivered yet.",
        each().map(|(labels, tally)| (labels, tally.waiting as f64)),
    );
    page.gauge(
        "railsight_notification_receiver_up",
        "Whether the last request to the receiver succeeded.",
        each().filter_map(|(labels, tally)| Some((labels, f64::from(tally.is_up?)))),
    );
}

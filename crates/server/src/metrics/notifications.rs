//! How each receiver of notifications fares.

use railsight_formats::catalogue;
use railsight_formats::exposition::{Exposition, Labels};

use crate::keeper::Handle;
use crate::notify::Tally;

pub(super) fn render(page: &mut Exposition, handle: &Handle) {
    let tallies = Vec::from_iter(handle.couriers.iter().map(|it| (it.name(), it.tally())));
    let each = || tallies.iter().map(|(name, it)| (Labels::default().with("receiver", name), it));
    let mut counter = |family, value: fn(&Tally) -> u64| {
        page.counter(family, each().map(|(labels, tally)| (labels, value(tally))));
    };
    counter(catalogue::NOTIFICATIONS_DELIVERED, |tally| tally.delivered);
    counter(catalogue::NOTIFICATIONS_DROPPED, |tally| tally.dropped);
    counter(catalogue::NOTIFICATION_FAILURES, |tally| tally.failed_requests);
    page.gauge(
        catalogue::NOTIFICATIONS_WAITING,
        each().map(|(labels, tally)| (labels, tally.waiting as f64)),
    );
    page.gauge(
        catalogue::NOTIFICATION_RECEIVER_UP,
        each().filter_map(|(labels, tally)| Some((labels, f64::from(tally.is_up?)))),
    );
}

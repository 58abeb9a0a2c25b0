//! What the tables of hosts' and switches' dumps share.

use std::fmt::Display;

use railsight_ethernet::{Metric, Readings};
use railsight_formats::nic::shares;

use crate::output::Table;

/// None without rows.
pub(super) fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Option<String> {
    let (mut table, mut rows) = (Table::new(headings), rows.peekable());
    rows.peek()?;
    for row in rows {
        table.row(&Vec::from_iter(row.iter().map(|cell| cell as &dyn Display)));
    }
    Some(table.to_string())
}

pub(super) fn joined(items: impl IntoIterator<Item: Display>, between: &str) -> Option<String> {
    items.into_iter().map(|item| item.to_string()).reduce(|all, next| all + between + &next)
}

/// `0: 12, 3: 900`, without the priorities that count nothing.
pub(super) fn by_priority(readings: &Readings, metric: Metric) -> String {
    let busy = shares(readings, metric).filter(|&(_, share)| share > 0);
    joined(busy.map(|(priority, share)| format!("{priority}: {share}")), ", ").unwrap_or_default()
}

//! How much clients can make the administrator hold or do. Past these, the answer is NO_RESOURCES.

/// Of one table: all the ports of the largest subnets fit. With this much waiting to be sent,
/// further tables are refused as BUSY.
pub(super) const TABLE_BYTES: usize = 16 << 20;
/// Routes traced for one query: enough from one port to every LID, or among 256 ports.
pub(super) const PATHS: usize = 1 << 16;

pub(super) const GROUPS: usize = 1 << 16;
pub(super) const MEMBERSHIPS: usize = 1 << 20;
pub(super) const MEMBERSHIPS_PER_PORT: usize = 1 << 10;

pub(super) const SERVICES: usize = 1 << 16;
pub(super) const SERVICES_PER_PORT: usize = 1 << 8;

pub(super) const SUBSCRIPTIONS: usize = 1 << 16;
pub(super) const SUBSCRIPTIONS_PER_PORT: usize = 1 << 5;

/// That wait to be sent or answered. Further ones are dropped.
pub(super) const REPORTS: usize = 1 << 17;
pub(super) const REPORTS_PER_PORT: usize = 1 << 14;

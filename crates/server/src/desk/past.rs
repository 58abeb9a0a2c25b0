//! What the store remembers.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::Entry;
use railsight_analysis::latency::{HostPeriod, Resolution, joined};
use railsight_api::{LatencyHistory, StoredReport};
use railsight_model::{Event, Finding, FindingId, NodeName};
use railsight_store::StoreError;

use super::Desk;
use crate::fleet::{Refusal, latency_history};
use crate::keeper::Handle;

impl Desk {
    /// Open, silenced or resolved.
    pub async fn finding(&self, id: FindingId) -> Result<Finding, Refusal> {
        Ok(self.entry(id).await?.finding)
    }

    pub(super) async fn entry(&self, id: FindingId) -> Result<Entry, Refusal> {
        if let Some(open) = self.handle.fleet().open_entry(id) {
            return Ok(open);
        }
        self.handle.store.finding(id).await?.ok_or_else(|| {
            Refusal::NotFound(format!(
                "there is no finding {id}. `railsight findings --all` lists them"
            ))
        })
    }

    /// Latest first.
    pub async fn resolved_findings(&self, limit: u32) -> Result<Vec<Finding>, Refusal> {
        Ok(self.handle.store.resolved_findings(limit).await?)
    }

    /// Latest first.
    pub async fn events(
        &self,
        time: RangeInclusive<Timestamp>,
        limit: usize,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>, Refusal> {
        Ok(self.handle.store.events_where(time, limit, is_wanted).await?)
    }

    /// The latest, oldest first.
    pub async fn reports(&self, node: &NodeName, limit: u32) -> Result<Vec<StoredReport>, Refusal> {
        Ok(self.handle.store.reports(node, limit).await?)
    }

    pub async fn latency(
        &self,
        node: NodeName,
        window: Duration,
    ) -> Result<LatencyHistory, Refusal> {
        self.handle.fleet().knows(&node)?;
        let resolution =
            if window <= Resolution::FINE_FOR { Resolution::Fine } else { Resolution::Hourly };
        let since = resolution.floor(self.now() - window);
        let periods = periods(&self.handle, std::slice::from_ref(&node), resolution, since).await?;
        Ok(latency_history(node, resolution, &periods.concat()))
    }
}

/// For each of the hosts, its stored and its open periods that start at `since` or later.
pub(crate) async fn periods(
    handle: &Handle,
    nodes: &[NodeName],
    resolution: Resolution,
    since: Timestamp,
) -> Result<Vec<Vec<HostPeriod>>, StoreError> {
    // Under one lock, since each may wait for the keeper.
    let open: Vec<_> = {
        let fleet = handle.fleet();
        nodes.iter().map(|node| fleet.unstored_latency(node)).collect()
    };
    let mut stored = handle.store.latency(nodes, resolution, since..Timestamp::MAX).await?;
    let join = |(node, mut open): (_, Vec<HostPeriod>)| {
        open.retain(|period| period.start >= since);
        joined(stored.remove(node).unwrap_or_default(), open, resolution)
    };
    Ok(nodes.iter().zip(open).map(join).collect())
}

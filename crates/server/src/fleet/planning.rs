//! Following the hosts with the fabric, its layout and the plan.

use std::collections::{HashMap, HashSet};
use std::mem::replace;

use railsight_api::HostMode;
use railsight_model::{Fabric, LinkState, NicName, Path};
use railsight_store::HostRecord;

use super::locating::{plan_of, redraw};
use super::{Fleet, Hold};

/// Whether the plan is the same with either record. Most are stored again only for their history.
pub(super) fn is_alike(a: &HostRecord, b: &HostRecord) -> bool {
    (&a.host, &a.service, &a.unused_ports) == (&b.host, &b.service, &b.unused_ports)
}

/// What is replaced is handed out of each change, since freeing it takes time too.
pub(super) fn replan(fleet: &mut impl Hold) {
    if fleet.seating_is_stale {
        let seating = fleet.subnets.reseated();
        fleet.change(|fleet| replace(&mut fleet.subnets.seating, seating));
    }
    let fabric = fleet.in_service();
    if fabric != fleet.fabric {
        let policy = &fleet.policy;
        let layout = railsight_plan::layout(&fabric, &policy.plan);
        let plan = railsight_plan::plan(&fabric, &layout, &policy.plan, &policy.probes);
        let still_fits = |path: &&Path| {
            let ends = [&path.source, &path.target];
            railsight_plan::path_across(&fabric, &layout, &policy.probes, ends, path.flow_label)
                .is_some_and(|same| same == **path)
        };
        let planned: HashSet<_> = plan.paths.iter().map(|path| path.id).collect();
        let added = fleet.added_paths().filter(still_fits).cloned();
        let plan = plan_of(plan.paths.into_iter().chain(added).collect());
        let tracks = fleet.measurements.succession(plan, |path| fleet.has_answered(path));
        fleet.change(|fleet| {
            fleet.locating.cover.leave_to_the_plan(|path| planned.contains(&path));
            let old = fleet.measurements.hand_over(tracks);
            (old, replace(&mut fleet.fabric, fabric), replace(&mut fleet.layout, layout))
        });
        fleet.change(Fleet::forget_unplanned_paths);
    }
    fleet.change(|fleet| {
        (fleet.plan_is_stale, fleet.seating_is_stale) = (false, false);
        fleet.follow_hosts();
        fleet.forget_unplanned_traces();
    });
    redraw(fleet);
}

impl Fleet {
    fn has_answered(&self, path: &Path) -> bool {
        let source = self.records.get(&path.source.node);
        source.is_some_and(|record| record.history.answered_paths.contains(&path.id))
    }

    fn forget_unplanned_paths(&mut self) {
        for record in self.records.values_mut() {
            record.history.answered_paths.retain(|&path| self.measurements.track(path).is_some());
        }
    }

    /// The active hosts, with no network on the NICs that are not meant to work.
    fn in_service(&self) -> Fabric {
        let active =
            || self.records.values().filter(|record| record.service.mode == HostMode::Active);
        // A port that has never been up is still missed where most hosts have theirs up.
        let mut up_less_down: HashMap<&NicName, isize> = HashMap::new();
        for nic in active().flat_map(|record| record.host.probed_nics()) {
            *up_less_down.entry(&nic.name).or_default() +=
                if nic.state == LinkState::Up { 1 } else { -1 };
        }
        let host = |record: &HostRecord| {
            let mut host = record.host.clone();
            for nic in &mut host.inventory.nics {
                let expected =
                    record.history.expects(nic) || up_less_down.get(&nic.name) > Some(&0);
                let wanted = expected && !record.unused_ports.contains(&nic.name);
                nic.network = nic
                    .network
                    .filter(|network| wanted && self.policy.plan.networks.contains(network));
            }
            self.with_cables(host)
        };
        active().map(host).collect()
    }
}

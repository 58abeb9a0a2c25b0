//! Deciding what of a batch of runs is stored.

use std::collections::HashSet;

use jiff::Timestamp;
use railsight_analysis::bandwidth::Admission;
use railsight_api::{Receipt, Sample};
use railsight_model::{Event, EventKind, Mesh, NodeName, Outcome, Run, Site};
use railsight_store::{Change, LogEntry};

use super::samples::{check_point, into_runs, shortened};
use crate::fleet::sync::MAX_HOSTS;
use crate::fleet::{Decision, Fleet, Refusal};

/// About a gigabyte of memory.
const MAX_READINGS: usize = 20_000_000;
const MAX_KINDS: usize = 4096;

impl Fleet {
    pub(crate) fn decide_samples(
        &self,
        samples: Vec<Sample>,
        now: Timestamp,
    ) -> Result<(Vec<Change>, Receipt), Refusal> {
        let mesh_of = |sample: &Sample| self.mesh(&sample.src_node, &sample.dst_node);
        let mut runs = into_runs(samples, mesh_of, now).map_err(Refusal::Invalid)?;
        runs.iter_mut().for_each(|run| self.add_sites(run));
        self.decide_runs(runs, now)
    }

    /// Adds what the server knows to a run of our own agents, and drops figures that cannot be true.
    pub(crate) fn complete(&self, mut run: Run) -> Run {
        run.kind.mesh = self.mesh(&run.src_node, &run.dst_node);
        run.detail = run.detail.map(shortened);
        run.points.retain(|point| check_point(point).is_ok());
        run.points.sort_by_key(|point| point.size_bytes);
        self.add_sites(&mut run);
        run
    }

    fn mesh(&self, a: &NodeName, b: &NodeName) -> Mesh {
        self.bandwidths.meshes.between(a, b).unwrap_or_default()
    }

    fn add_sites(&self, run: &mut Run) {
        for (node, site) in [(&run.src_node, &mut run.src_site), (&run.dst_node, &mut run.dst_site)]
        {
            if let Some(record) = self.records.get(node) {
                *site = std::mem::take(site).or(&Site::of(&record.host.inventory));
            }
        }
    }

    pub(crate) fn decide_runs(
        &self,
        mut runs: Vec<Run>,
        now: Timestamp,
    ) -> Result<(Vec<Change>, Receipt), Refusal> {
        let kept_since = now - self.policy.retention.bandwidth.0;
        let (mut receipt, mut seen) = (Receipt::default(), HashSet::new());
        let is_first: Vec<_> = (runs.iter())
            .map(|run| {
                let sizes: Vec<_> = run.points.iter().map(|point| point.size_bytes).collect();
                seen.insert((&run.src_node, &run.dst_node, &run.kind, run.at, run.outcome, sizes))
            })
            .collect();
        let mut is_first = is_first.into_iter();
        runs.retain(|run| {
            let admission = match is_first.next() {
                _ if run.at < kept_since => Admission::Obsolete,
                Some(false) => Admission::Repeated,
                _ => self.bandwidths.matrix.admission(run),
            };
            *match admission {
                Admission::New => &mut receipt.stored,
                Admission::Repeated => &mut receipt.repeated,
                Admission::Obsolete => &mut receipt.expired,
            } += run.points.len() + usize::from(run.outcome != Outcome::Success);
            admission == Admission::New
        });
        if runs.is_empty() {
            return Ok((Vec::new(), receipt));
        }
        self.check_room(&runs, receipt.stored)?;
        Ok((vec![Change::Bandwidth(LogEntry::Runs(runs))], receipt))
    }

    fn check_room(&self, runs: &[Run], samples: usize) -> Result<(), Refusal> {
        let matrix = &self.bandwidths.matrix;
        let nodes = runs.iter().flat_map(|run| [&run.src_node, &run.dst_node]);
        let new_nodes: HashSet<_> = nodes.filter(|node| matrix.index(node).is_none()).collect();
        let new_kinds: HashSet<_> =
            runs.iter().map(|run| &run.kind).filter(|kind| !matrix.has_kind(kind)).collect();
        let fault = if matrix.nodes().len() + new_nodes.len() > MAX_HOSTS {
            format!("src_node, dst_node: the matrix holds at most {MAX_HOSTS} hosts")
        } else if matrix.kinds().len() + new_kinds.len() > MAX_KINDS {
            format!(
                "ranks, rail, transport, tool: the matrix holds at most {MAX_KINDS} combinations of these with collective and mesh"
            )
        } else if matrix.readings() + samples > MAX_READINGS {
            format!("the matrix holds at most {MAX_READINGS} samples. Shorten retention.bandwidth")
        } else {
            return Ok(());
        };
        Err(Refusal::Conflict(fault))
    }

    /// For a host without an agent, which would have told us.
    pub(crate) fn decide_replacement(&self, node: &NodeName, now: Timestamp) -> Decision {
        if self.bandwidths.matrix.index(node).is_none() {
            return Err(Refusal::NotFound(format!(
                "{node} has no bandwidth figures. `railsight matrix` lists those that have"
            )));
        }
        let summary =
            format!("{node} is said to be another machine; its bandwidth figures are forgotten");
        Ok(vec![
            Change::Bandwidth(LogEntry::Replaced { node: node.clone(), at: now }),
            Change::Event(Event::on_host(now, EventKind::HostReplaced, node, summary)),
        ])
    }
}

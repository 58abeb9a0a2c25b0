//! What the bandwidth matrix has on the job's own pairs. Slow hosts and fallbacks come as findings.

use railsight_model::{Clue, ClueKind, NodeName, Period, Requirement, WeakestPair};

use super::Inquiry;
use crate::bandwidth::{Outlook, gate};

impl Inquiry {
    pub fn read_bandwidth(&mut self, outlook: Outlook) {
        let nodes: Vec<NodeName> = self.job.hosts.keys().cloned().collect();
        let is_known = nodes.iter().any(|node| outlook.matrix.index(node).is_some());
        if is_known && nodes.len() == 1 {
            return;
        }
        let report = is_known.then(|| gate(outlook, &nodes, &Requirement::default(), Vec::new()));
        let weakest = report.and_then(|report| report.weakest);
        let Some(pair) = weakest.filter(|pair| pair.inferred_from.is_none()) else {
            let text =
                "their NCCL bandwidth is not measured; `railsight bench` does that on idle hosts";
            return self.note_unwatched(text.into());
        };
        let WeakestPair {
            src_node, dst_node, busbw_gb_per_s: busbw, floor_gb_per_s: floor, ..
        } = &pair;
        let is_fresh = pair.age_s < outlook.rules.fresh_for.0.as_secs();
        let slows = is_fresh && floor.is_some_and(|floor| *busbw < floor);
        let floor = floor.map(|floor| format!(", against a floor of {floor}")).unwrap_or_default();
        let text = format!(
            "their weakest pair, {src_node} ↔ {dst_node}, reached {busbw} in all_reduce {} ago{floor}",
            Period::roughly(pair.age_s)
        );
        self.goes_on |= slows;
        let began_at = slows.then_some(pair.measured_at);
        self.clues.push(Clue { began_at, ..Clue::new(ClueKind::Bandwidth, slows, text) });
    }
}

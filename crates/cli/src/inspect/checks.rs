//! What can be wrong with a benchmark's run, judged by its own output alone.

use railsight_model::{ByteSize, Diagnosis, Evidence, FindingKind, Point, Severity, Subject, text};

/// Under this size, changes of protocol make healthy sweeps dip.
const COLLAPSE_FROM: ByteSize = ByteSize(1 << 20);
const COLLAPSE_SHARE: f64 = 0.5;

/// One run of one file.
pub(super) struct Place<'a> {
    pub file: &'a str,
    pub run: usize,
}

impl Place<'_> {
    pub(super) fn failed(&self, why: &str, rows: usize, action: &str) -> Diagnosis {
        let evidence =
            vec![format!("The file holds {} of it.", text::count(rows, "whole row")).into()];
        self.warning(FindingKind::RunFailed, &format!("failed: {why}"), evidence, action)
    }

    pub(super) fn single_rank(&self) -> Diagnosis {
        self.warning(
            FindingKind::SingleRank,
            "had one rank, so it says nothing about a fabric",
            vec![String::from("Its figures are those of a copy within one GPU.").into()],
            "Build nccl-tests with MPI=1, and start it with the launcher of that same MPI; \
             under Slurm, check srun's --mpi.",
        )
    }

    /// Bandwidth should rise with the size and then stay level. `points` ascend.
    pub(super) fn collapse(&self, points: &[Point]) -> Option<Diagnosis> {
        let last = points.last().filter(|last| last.size_bytes >= COLLAPSE_FROM.0)?;
        let best =
            points.iter().max_by(|a, b| a.busbw_gb_per_s.0.total_cmp(&b.busbw_gb_per_s.0))?;
        let share = last.busbw_gb_per_s.0 / best.busbw_gb_per_s.0;
        let at =
            |point: &Point| format!("{} at {}", point.busbw_gb_per_s, ByteSize(point.size_bytes));
        (share < COLLAPSE_SHARE).then(|| {
            self.warning(
                FindingKind::BandwidthCollapse,
                &format!(
                    "falls to {} of its best bandwidth as messages grow",
                    text::percent(share)
                ),
                vec![Evidence {
                    text: format!("{}, but {}.", at(best), at(last)),
                    busbw_gb_per_s: Some(last.busbw_gb_per_s),
                    expected_gb_per_s: Some(best.busbw_gb_per_s),
                    ..Evidence::default()
                }],
                "Run it again, and watch the NICs and switches on its path for drops, \
                 retransmissions and pause frames.",
            )
        })
    }

    fn warning(
        &self,
        kind: FindingKind,
        predicate: &str,
        evidence: Vec<Evidence>,
        action: &str,
    ) -> Diagnosis {
        Diagnosis {
            kind,
            severity: Severity::Warning,
            subject: Subject::File { file: self.file.into() },
            summary: format!("Run {} {predicate}", self.run),
            evidence,
            action: action.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::{Bandwidth, Micros};

    use super::*;

    fn collapses(first_size: u64, rates: &[f64]) -> bool {
        let point = |(step, &rate)| Point {
            size_bytes: first_size << step,
            busbw_gb_per_s: Bandwidth(rate),
            algbw_gb_per_s: None,
            latency_us: Micros(1.0),
        };
        let points: Vec<_> = rates.iter().enumerate().map(point).collect();
        Place { file: "log", run: 1 }.collapse(&points).is_some()
    }

    #[test]
    fn only_a_sweep_that_ends_low_at_large_sizes_has_collapsed() {
        assert!(collapses(1 << 20, &[8.0, 9.0, 6.0, 2.0]));
        assert!(!collapses(1 << 20, &[8.0, 2.0, 9.0, 7.0]));
        assert!(!collapses(1 << 10, &[8.0, 9.0, 6.0, 2.0]));
        assert!(!collapses(1 << 20, &[0.0, 0.0]));
    }
}

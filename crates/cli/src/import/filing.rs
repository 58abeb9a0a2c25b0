//! Which collective and which pairs of hosts each run is stored under.

use std::fmt;

use anyhow::{Context, bail, ensure};
use railsight_model::{Collective, NodeName, text};
use serde::Serialize;

use super::Facts;
use super::logged::Logged;

/// What becomes of one run.
#[derive(Default, Serialize)]
pub(super) struct Filing {
    pub file: String,
    /// Counts from 1 in each file.
    pub run: usize,
    pub collective: Option<Collective>,
    /// Each is a source and a destination. None, for a run that is left out.
    pub pairs: Vec<[NodeName; 2]>,
    pub sizes: usize,
    pub failure: Option<String>,
    /// Why it is not stored.
    pub left_out: Option<&'static str>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub logged: Logged,
}

impl Filing {
    pub(super) fn is_problem(&self) -> bool {
        self.failure.is_some() || self.left_out.is_some()
    }

    pub(super) fn place(&self) -> String {
        format!("{}, run {}", self.file, self.run)
    }

    fn settle(&mut self, facts: &Facts, is_only_run: bool) -> anyhow::Result<()> {
        let is_empty = self.logged.points.is_empty() && self.failure.is_none();
        self.left_out = self
            .logged
            .unfit
            .or(is_empty.then_some("none of its rows has a size and figures that can be true"));
        if self.left_out.is_some() {
            return Ok(());
        }
        self.sizes = self.logged.points.len();
        if self.logged.bad_rows > 0 {
            let rows = text::count(self.logged.bad_rows, "row");
            self.notes
                .push(format!("left out {rows} with figures that are garbled or cannot be true"));
        }
        match (collective(&self.logged, facts.collective, is_only_run), self.pairs(facts)) {
            (Ok(collective), Ok(pairs)) => {
                (self.collective, self.pairs) = (Some(collective), pairs)
            }
            (Err(first), Err(second)) => bail!("{first}; and {second}"),
            (Err(error), _) | (_, Err(error)) => return Err(error),
        }
        Ok(())
    }

    fn pairs(&mut self, facts: &Facts) -> anyhow::Result<Vec<[NodeName; 2]>> {
        let hosts = &self.logged.hosts;
        if let (Some(src), Some(dst)) = (&facts.src, &facts.dst) {
            self.notes.extend(match hosts.as_slice() {
                [] | [_, _] => None,
                [host] => Some(format!("all its ranks were on {host}, so its data may never have crossed from {src} to {dst}")),
                more => Some(format!("it ran on {} hosts, but is stored for {src} and {dst} alone", more.len())),
            });
            return Ok(vec![[src.clone(), dst.clone()]]);
        }
        let nodes: Vec<NodeName> = match hosts.as_slice() {
            [] => bail!("it names no hosts: give --src and --dst"),
            [host] => {
                bail!("all its ranks were on {host}: give --src and --dst to store it all the same")
            }
            hosts => hosts
                .iter()
                .map(|host| host.parse())
                .collect::<Result<_, _>>()
                .context("give --src and --dst")?,
        };
        if nodes.len() > 2 {
            self.notes.push(format!(
                "it ran on {} hosts, so its one result is stored for each pair of neighbours in rank order",
                nodes.len()
            ));
        }
        Ok(nodes.array_windows().cloned().collect())
    }
}

impl fmt::Display for Filing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.place())?;
        if let Some(why) = self.left_out {
            return write!(f, "not stored: {why}");
        }
        let pairs = text::list(self.pairs.iter().map(|[src, dst]| format!("{src} to {dst}")));
        let collective = self.collective.map_or("", Collective::as_str);
        write!(f, "{collective}, {}, {pairs}", text::count(self.sizes, "size"))?;
        self.failure.iter().try_for_each(|why| write!(f, "; marked as failed: {why}"))
    }
}

pub(super) fn file_runs(
    file: &str,
    runs: Vec<Logged>,
    facts: &Facts,
) -> anyhow::Result<Vec<Filing>> {
    let is_only_run = runs.len() == 1;
    let file_run = |(run, logged): (usize, Logged)| {
        let (collective, failure) = (logged.collective, logged.failure.clone());
        let mut filing =
            Filing { file: file.into(), run, collective, failure, logged, ..Filing::default() };
        filing.settle(facts, is_only_run).with_context(|| filing.place())?;
        Ok(filing)
    };
    (1..).zip(runs).map(file_run).collect()
}

fn collective(
    run: &Logged,
    given: Option<Collective>,
    is_only_run: bool,
) -> anyhow::Result<Collective> {
    match (run.collective, given) {
        (Some(named), Some(given)) if named != given && is_only_run => {
            bail!("it ran {named}, not {given}: leave --collective out")
        }
        (Some(named), _) => Ok(named),
        (None, Some(given)) => {
            let is_possible = given.is_nccl() == run.is_nccl && given != Collective::TcpStream;
            ensure!(is_possible, "{} does not run {given}: give another --collective", run.tool);
            Ok(given)
        }
        (None, None) => {
            let example = if run.is_nccl { Collective::AllReduce } else { Collective::RdmaWrite };
            bail!("it does not name its collective: give one, as in --collective {example}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(collective: Option<Collective>, hosts: &[&str]) -> Logged {
        let hosts = hosts.iter().map(ToString::to_string).collect();
        let failure = Some("cut off".into());
        Logged {
            tool: "nccl-tests",
            is_nccl: true,
            collective,
            hosts,
            failure,
            ..Logged::default()
        }
    }

    fn outcome(runs: Vec<Logged>, facts: &Facts) -> String {
        match file_runs("f", runs, facts) {
            Ok(filed) => filed.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn the_given_collective_fills_in_and_never_overrules() {
        let given = |collective| Facts { collective: Some(collective), ..Facts::default() };
        let named = || logged(Some(Collective::AllReduce), &["a", "b"]);
        let unnamed = || logged(None, &["a", "b"]);
        let both = outcome(vec![named(), unnamed()], &given(Collective::Gather));
        assert!(both.contains("run 1: all_reduce") && both.contains("run 2: gather"), "{both}");
        assert!(
            outcome(vec![named()], &given(Collective::Gather))
                .contains("ran all_reduce, not gather")
        );
        assert!(
            outcome(vec![unnamed()], &given(Collective::RdmaRead))
                .contains("does not run rdma_read")
        );
    }

    #[test]
    fn many_hosts_are_filed_by_neighbours() {
        let filed =
            outcome(vec![logged(Some(Collective::AllReduce), &["c", "a", "b"])], &Facts::default());
        assert!(filed.contains(", c to a, a to b;"), "{filed}");
    }

    #[test]
    fn every_missing_flag_is_named_at_once() {
        let error = outcome(vec![logged(None, &["a"])], &Facts::default());
        assert!(error.contains("--collective") && error.contains("--src and --dst"), "{error}");
    }
}

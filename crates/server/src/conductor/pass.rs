//! One pass: rounds of bouts, until nothing is left to learn.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::bandwidth::BISECTION_TOOL;
use railsight_api::{LeftOut, Order, Pairing, PassState, PassStatus, Progress as JobProgress};
use railsight_model::{JobId, NodeName, Outcome, PassId, Run, Tag};
use railsight_plan::rounds::max_rounds;

use super::Desk;
use super::bout::{Attempt, Bout, Ending, runs_of};
use super::budget::Overrun;
use super::cohort::{self, Cohort};
use super::pairing::{self, Progress};
use super::recipe::{Recipe, tariff};
use crate::fleet::Fleet;

pub(super) struct Pass {
    pub status: PassStatus,
    /// Those that still take part.
    pub hosts: HashSet<NodeName>,
    /// Ended, and not yet handed to the store.
    pub unsaved: Vec<Run>,
    recipe: Recipe,
    cohorts: Vec<Cohort>,
    progress: Progress,
    rounds_left: usize,
    bouts: Vec<Bout>,
    bout_of: HashMap<NodeName, usize>,
}

impl Pass {
    pub(super) fn new(
        id: PassId,
        fleet: &Fleet,
        nodes: &[NodeName],
        recipe: Recipe,
        now: Timestamp,
    ) -> Self {
        let (cohorts, left_out, focus) = match nodes {
            [node] => {
                let (cohorts, left_out) = cohort::form(
                    fleet,
                    &cohort::with_peers(fleet, node, &recipe, now),
                    &recipe,
                    now,
                );
                (cohorts, left_out, Some(node.clone()))
            }
            _ => {
                let (cohorts, left_out) = cohort::form(fleet, nodes, &recipe, now);
                (cohorts, left_out, None)
            }
        };
        let hosts: HashSet<_> =
            cohorts.iter().flat_map(|cohort| cohort.hosts.iter().cloned()).collect();
        Self {
            status: PassStatus {
                id,
                state: PassState::Queued,
                scheduled: recipe.scheduled,
                requested_at: now,
                ended_at: None,
                hosts: hosts.len(),
                rounds: 0,
                pairs: Vec::new(),
                gpu_minutes: 0.0,
                between_providers_bytes: 0,
                left_out,
                notes: Vec::new(),
                runs: Vec::new(),
            },
            rounds_left: match recipe.pairing {
                Pairing::Cover => max_rounds(hosts.len()),
                Pairing::AllPairs => 2 * hosts.len() + max_rounds(hosts.len()),
                Pairing::Bisection => 1,
            },
            hosts,
            unsaved: Vec::new(),
            recipe,
            cohorts,
            progress: Progress {
                started_at: now,
                focus,
                tries: HashMap::new(),
                overruns: Vec::new(),
            },
            bouts: Vec::new(),
            bout_of: HashMap::new(),
        }
    }

    pub(super) fn begin(&mut self, now: Timestamp) {
        (self.status.state, self.progress.started_at) = (PassState::Running, now);
    }

    /// What the first round would be, and the most that it could cost.
    pub(super) fn into_dry_run(mut self, fleet: &Fleet, now: Timestamp) -> PassStatus {
        self.choose_round(fleet, now);
        for bout in &self.bouts {
            for cost in bout.waiting.iter().map(|job| bout.tariff.cost(job, Duration::MAX)) {
                self.status.gpu_minutes += cost.gpu_seconds / 60.0;
                self.status.between_providers_bytes += cost.bytes;
            }
        }
        PassStatus { state: PassState::Planned, ..self.status }
    }

    fn choose_round(&mut self, fleet: &Fleet, now: Timestamp) {
        self.bouts.clear();
        for Cohort { method, hosts } in &self.cohorts {
            let present = hosts.iter().filter(|node| self.hosts.contains(node));
            let hosts: Vec<_> =
                present.filter_map(|node| fleet.available_host(node, now).ok()).collect();
            for ends in
                pairing::next_round(fleet, &self.recipe, *method, &hosts, &self.progress, now)
            {
                let mut pair = ends.map(|end| hosts[end]);
                // The same host leads each time, so that a pair's runs stay one series.
                pair.sort_by_key(|host| &host.name);
                let (nodes, waiting) = (
                    pair.map(|host| host.name.clone()),
                    self.recipe.jobs(fleet, *method, pair).into(),
                );
                self.bouts.push(Bout { nodes, tariff: tariff(pair), waiting, current: None });
            }
        }
        self.status.pairs = self.bouts.iter().map(|bout| bout.nodes.clone()).collect();
        self.bout_of.clear();
        for (index, nodes) in self.status.pairs.iter().enumerate() {
            self.bout_of.extend(nodes.iter().map(|node| (node.clone(), index)));
        }
    }

    /// Ends what is overdue, and starts what can start. Every run that is not in `unsaved` must be in
    /// the matrix, since the next round is chosen from that.
    pub(super) fn advance(&mut self, fleet: &Fleet, desk: &mut Desk, now: Timestamp) {
        let gone = self
            .hosts
            .iter()
            .filter_map(|node| Some((node.clone(), fleet.available_host(node, now).err()?)));
        for (node, reason) in gone.collect::<Vec<_>>() {
            let outcome = if fleet.outlook(now).out_of_service.contains(&node) {
                Outcome::Skipped
            } else {
                Outcome::Error
            };
            self.withdraw(&node, outcome, format!("{node}: {reason}"), desk, now);
        }
        (0..self.bouts.len()).for_each(|bout| self.settle(bout, desk, now));
        self.fund(desk, now);

        while self.bouts.iter().all(Bout::is_over) && self.unsaved.is_empty() {
            self.choose_round(fleet, now);
            if self.bouts.is_empty() || self.rounds_left == 0 {
                if !self.bouts.is_empty() && self.recipe.pairing != Pairing::Bisection {
                    self.status.notes.push("the pass reached its limit of rounds; the pairs that are left come first in the next".into());
                }
                if self.status.rounds == 0 && self.status.notes.is_empty() {
                    self.status.notes.push("no pair was run: none lacks a figure, or none has the route, rail and GPUs that it takes".into());
                }
                return self.end(PassState::Finished, desk, now);
            }
            self.rounds_left -= 1;
            for bout in &self.bouts {
                *self.progress.tries.entry(Progress::key(bout.nodes.each_ref())).or_default() += 1;
            }
            self.fund(desk, now);
            self.status.rounds += usize::from(!self.bouts.iter().all(Bout::is_over));
        }
    }

    pub(super) fn end(&mut self, state: PassState, desk: &mut Desk, now: Timestamp) {
        for bout in 0..self.bouts.len() {
            self.close_attempt(bout, desk, now);
        }
        desk.woken.extend(self.hosts.drain());
        (self.bouts, self.bout_of, self.cohorts, self.status.pairs) = Default::default();
        (self.status.state, self.status.ended_at) = (state, Some(now));
    }

    /// Takes a host out of the pass. The job that it is in ends with `outcome`.
    pub(super) fn withdraw(
        &mut self,
        node: &NodeName,
        outcome: Outcome,
        detail: String,
        desk: &mut Desk,
        now: Timestamp,
    ) {
        let ending = Ending::dropping(node, outcome, detail);
        match self.bout_of.get(node) {
            Some(&bout) => self.conclude(bout, ending, desk, now),
            None => self.leave_out(node, &ending, desk),
        }
    }

    pub(super) fn take_progress(
        &mut self,
        node: &NodeName,
        progress: JobProgress,
        desk: &mut Desk,
        now: Timestamp,
    ) {
        if let Some(&bout) = self.bout_of.get(node)
            && let Some(attempt) = &mut self.bouts[bout].current
        {
            attempt.note(node, progress, now);
            self.settle(bout, desk, now);
        }
    }

    /// The hosts that have a job.
    pub(super) fn loaded(&self) -> impl Iterator<Item = &NodeName> {
        self.bouts.iter().filter(|bout| bout.current.is_some()).flat_map(|bout| &bout.nodes)
    }

    pub(super) fn order(&self, node: &NodeName) -> Order {
        let attempt = self.bout_of.get(node).and_then(|&bout| self.bouts[bout].current.as_ref());
        if self.hosts.contains(node) {
            attempt.map_or(Order::Wait, Attempt::order)
        } else {
            Order::Leave
        }
    }

    fn settle(&mut self, bout: usize, desk: &mut Desk, now: Timestamp) {
        let Some(attempt) = &self.bouts[bout].current else { return };
        if let Some(ending) = attempt.ending(now) {
            self.conclude(bout, ending, desk, now);
            let _waits_for_funds = self.hand_out(bout, desk, now);
        } else if attempt.is_ready() {
            let is_ready = |bout: &Bout| {
                bout.is_over() || bout.current.as_ref().is_some_and(Attempt::is_ready)
            };
            let starting = match self.recipe.pairing {
                Pairing::Bisection if self.bouts.iter().all(is_ready) => &mut self.bouts[..],
                Pairing::Bisection => &mut [],
                _ => &mut self.bouts[bout..=bout],
            };
            for Bout { nodes, current, .. } in starting {
                current.iter_mut().for_each(|attempt| attempt.running_since = Some(now));
                desk.woken.extend(nodes.clone());
            }
        }
    }

    fn conclude(&mut self, bout: usize, mut ending: Ending, desk: &mut Desk, now: Timestamp) {
        if let Some(node) = ending.drops.take() {
            self.leave_out(&node, &ending, desk);
            self.bouts[bout].waiting.clear();
        }
        if self.recipe.pairing == Pairing::Bisection {
            ending.result.tool = Some(Tag::lossy(BISECTION_TOOL));
        }
        if let Some(attempt) = self.close_attempt(bout, desk, now) {
            self.unsaved.extend(runs_of(&attempt.job, ending.result, now));
        }
    }

    fn leave_out(&mut self, node: &NodeName, ending: &Ending, desk: &mut Desk) {
        if self.hosts.remove(node) {
            let detail = ending.result.detail.as_deref().unwrap_or_default();
            let reason = detail.strip_prefix(&format!("{node}: ")).unwrap_or(detail).into();
            self.status.left_out.push(LeftOut { node: node.clone(), reason });
            desk.woken.push(node.clone());
        }
    }

    fn close_attempt(&mut self, bout: usize, desk: &mut Desk, now: Timestamp) -> Option<Attempt> {
        let Bout { nodes, tariff, current, .. } = &mut self.bouts[bout];
        let attempt = current.take()?;
        let ran_for = attempt.running_since.map(|since| now.duration_since(since).unsigned_abs());
        let cost = ran_for.map(|time| tariff.cost(&attempt.job, time)).unwrap_or_default();
        desk.purse.settle(attempt.charge, cost);
        desk.woken.extend(nodes.clone());
        self.status.gpu_minutes += cost.gpu_seconds / 60.0;
        self.status.between_providers_bytes += cost.bytes;
        Some(attempt)
    }

    fn hand_out(&mut self, bout: usize, desk: &mut Desk, now: Timestamp) -> Result<(), Overrun> {
        let Bout { nodes, tariff, waiting, current: current @ None } = &mut self.bouts[bout] else {
            return Ok(());
        };
        let Some(next) = waiting.front() else { return Ok(()) };
        let charge = desk.purse.charge(tariff.cost(next, Duration::MAX), now)?;
        *current = waiting.pop_front().map(|mut job| {
            job.id = JobId(desk.next_id());
            Attempt::new(job, charge, now)
        });
        desk.woken.extend(nodes.clone());
        Ok(())
    }

    /// Hands out the jobs that the budgets allow, most needed first.
    fn fund(&mut self, desk: &mut Desk, now: Timestamp) {
        let unfunded: Vec<_> = (0..self.bouts.len())
            .filter_map(|bout| Some((bout, self.hand_out(bout, desk, now).err()?)))
            .collect();
        // Jobs under way will give most of their GPU time back.
        let may_wait = self.recipe.pairing != Pairing::Bisection
            && self.bouts.iter().any(|bout| bout.current.is_some());
        for (bout, overrun) in unfunded {
            if !(may_wait && overrun == Overrun::GpuTime) {
                self.bouts[bout].waiting.clear();
                self.progress.tries.remove(&Progress::key(self.bouts[bout].nodes.each_ref()));
                if !self.progress.overruns.contains(&overrun) {
                    self.progress.overruns.push(overrun);
                    self.status.notes.push(desk.purse.explain(overrun));
                }
            }
        }
    }
}

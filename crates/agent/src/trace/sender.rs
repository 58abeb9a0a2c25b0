//! Sends the packets of traces and soundings, within their budget.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use railsight_api::Assignment;
use railsight_model::{Operation, Way};

use super::budget::{Budget, Spender};
use super::flow::Flow;
use super::shots::{Aim, Fate, ShotId, Shots};
use super::walk::{Brief, Reply, Walk};

pub(super) struct Sender {
    pub shots: Shots,
    /// The start of the present step.
    pub now: Instant,
    /// A packet unanswered for this long is lost.
    pub timeout: Duration,
    budgets: HashMap<IpAddr, Budget>,
}

impl Sender {
    pub(super) fn new() -> Self {
        let (now, timeout) = (Instant::now(), Duration::ZERO);
        Self { shots: Shots::new(), now, timeout, budgets: HashMap::new() }
    }

    pub(super) fn begin_step(&mut self, now: Instant, timeout: Duration) {
        (self.now, self.timeout) = (now, timeout);
        self.shots.gather(now, timeout);
    }

    pub(super) fn has_plenty(&mut self, source: IpAddr) -> bool {
        self.budgets.get_mut(&source).is_none_or(|budget| budget.has_plenty(self.now))
    }

    /// Counts on a large probe in every round, as there is while they are lost.
    pub(super) fn leave_room_for(&mut self, Assignment { paths, settings, .. }: &Assignment) {
        let per_round = f64::from(settings.count + u32::from(settings.large));
        let per_operation = per_round / settings.interval.0.as_secs_f64();
        let mut rates: HashMap<_, _> = self.budgets.keys().map(|&source| (source, 0.0)).collect();
        for route in paths.iter().map(|assigned| assigned.path.route) {
            if let Some(source) = route.source_ip {
                let operations = Operation::all_over(route.transport).len() as f64;
                *rates.entry(source).or_default() += per_operation * operations;
            }
        }
        rates.into_iter().for_each(|(source, rate)| self.budget(source).leave_room_for(rate));
    }

    pub(super) fn may_send(&mut self, flow: &Flow, spender: Spender) -> bool {
        let now = self.now;
        self.budget(flow.from.ip.to_canonical()).spend(spender, now)
    }

    fn budget(&mut self, source: IpAddr) -> &mut Budget {
        self.budgets.entry(source).or_insert_with(|| Budget::new(self.now))
    }
}

/// Takes a [`Walk`] along a flow, one packet at a time.
pub(super) struct Walker {
    flow: Flow,
    walk: Walk,
    awaited: Option<(ShotId, u8)>,
}

impl Walker {
    pub(super) fn new(flow: Flow, brief: Brief) -> Box<Self> {
        Box::new(Self { flow, walk: Walk::new(brief), awaited: None })
    }

    /// Returns the way once it is complete.
    pub(super) fn step(&mut self, sender: &mut Sender) -> Option<Way> {
        if let Some((id, ttl)) = self.awaited {
            let reply = match sender.shots.fate(id)? {
                Fate::Expired { router, .. } => Reply::Router(router),
                Fate::ReachedTarget => Reply::Target,
                Fate::Lost | Fate::Void => Reply::Silence,
            };
            self.walk.note(ttl, reply);
            self.awaited = None;
        }
        let Some(ttl) = self.walk.next_ttl() else { return Some(self.walk.way()) };
        if sender.may_send(&self.flow, Spender::Trace) {
            match sender.shots.fire(&self.flow, Aim { ttl, bytes: 0, expected: None }) {
                Some(id) => self.awaited = Some((id, ttl)),
                None => self.walk.note(ttl, Reply::Silence),
            }
        }
        None
    }
}

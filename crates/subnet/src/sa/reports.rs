//! Reports on their way to subscribers, which are repeated until they are answered.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use railsight_model::ib::Lifetime;
use railsight_model::{Guid, Lid};
use railsight_wire::mad::sa::{Components, Report};
use railsight_wire::mad::{Address, Mad, Method, TransactionId};
use rustc_hash::FxHashMap;

use super::{Outgoing, limits};

/// After these, the subscriber's process is taken to be gone.
const ATTEMPTS: u8 = 8;
/// Sent at one time, so that a rack that goes dark does not overrun the subscribers' queues.
const BURST: usize = 128;
/// Set in our transaction ids, to keep them apart from those of the manager's SMPs.
const TRANSACTION_MARK: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Listener {
    pub port: Guid,
    pub address: Address,
    pub response_time: Lifetime,
}

impl Listener {
    fn patience(self) -> Duration {
        let stated = Duration::from_nanos(4096 << self.response_time.0);
        stated.clamp(Duration::from_secs(1), Duration::from_secs(8))
    }
}

struct Pending {
    listener: Listener,
    report: Report,
    attempts: u8,
}

/// The queues may name reports that have since been answered.
#[derive(Default)]
pub(super) struct Reports {
    pending: FxHashMap<TransactionId, Pending>,
    per_port: FxHashMap<Guid, usize>,
    unsent: VecDeque<TransactionId>,
    repeats: BTreeSet<(Instant, TransactionId)>,
    made: u32,
}

impl Reports {
    pub(super) fn add(&mut self, listener: Listener, report: Report) {
        let of_port = self.per_port.entry(listener.port).or_default();
        if *of_port >= limits::REPORTS_PER_PORT || self.pending.len() >= limits::REPORTS {
            return;
        }
        *of_port += 1;
        self.made = self.made.wrapping_add(1);
        let id = TransactionId(self.made | TRANSACTION_MARK);
        self.pending.insert(id, Pending { listener, report, attempts: 0 });
        self.unsent.push_back(id);
    }

    pub(super) fn acknowledge(&mut self, from: Lid, id: TransactionId) {
        if self.pending.get(&id).is_some_and(|pending| pending.listener.address.lid == from) {
            self.remove(id);
        }
    }

    fn remove(&mut self, id: TransactionId) {
        if let Some(pending) = self.pending.remove(&id) {
            self.per_port.entry(pending.listener.port).and_modify(|count| *count -= 1);
        }
    }

    pub(super) fn forget_port(&mut self, port: Guid) {
        if self.per_port.remove(&port).is_some_and(|count| count > 0) {
            self.pending.retain(|_, pending| pending.listener.port != port);
        }
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Vec<Outgoing> {
        let mut due = Vec::new();
        while due.len() < BURST
            && let Some(id) = self.next_due(now)
        {
            let Some(pending) = self.pending.get_mut(&id) else { continue };
            if pending.attempts == ATTEMPTS {
                self.remove(id);
                continue;
            }
            pending.attempts += 1;
            self.repeats.insert((now + pending.listener.patience(), id));
            let mut mad = Mad::query(Method::REPORT, &pending.report, Components::NONE);
            mad.set_transaction(id);
            due.push(Outgoing::Report { to: pending.listener.address, mad });
        }
        due
    }

    /// News comes before repeats, so that a silent subscriber does not hold up the others.
    fn next_due(&mut self, now: Instant) -> Option<TransactionId> {
        self.unsent.pop_front().or_else(|| {
            self.repeats.first().filter(|&&(time, _)| time <= now)?;
            self.repeats.pop_first().map(|(_, id)| id)
        })
    }
}

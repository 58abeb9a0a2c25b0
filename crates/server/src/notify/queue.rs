//! The notices that wait for one receiver, and when to try it again.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use railsight_store::Notice;

pub(super) const MAX_WAITING: usize = 10_000;
pub(super) const MAX_AGE: Duration = Duration::from_hours(24);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Of those that a receiver asks for.
const LONGEST_WISH: Duration = Duration::from_mins(10);
/// After so many, a notice makes way for those behind it.
const MAX_REJECTIONS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Failure {
    /// Safe to log.
    pub cause: String,
    /// The receiver works, and does not want this request.
    pub is_rejection: bool,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub waiting: usize,
    pub delivered: u64,
    pub dropped: u64,
    pub failed_requests: u64,
    /// Whether the last request succeeded.
    pub is_up: Option<bool>,
}

#[derive(Default)]
pub(super) struct Queue {
    waiting: VecDeque<Notice>,
    done_through: u64,
    pause: Duration,
    resume_at: Option<Timestamp>,
    rejections: u32,
    tally: Tally,
}

impl Queue {
    pub(super) fn tally(&self) -> Tally {
        Tally { waiting: self.waiting.len(), ..self.tally }
    }

    /// The last notice that has left the queue.
    pub(super) fn done_through(&self) -> u64 {
        self.done_through
    }

    pub(super) fn add(&mut self, notices: Vec<Notice>) {
        self.waiting.extend(notices);
    }

    /// Gives up the oldest of too many, and those that have waited too long. Returns how many.
    pub(super) fn trim(&mut self, now: Timestamp) -> u64 {
        let expired = self.waiting.partition_point(|notice| notice.at + MAX_AGE < now);
        let count = expired.max(self.waiting.len().saturating_sub(MAX_WAITING));
        let dropped = self.remove_first(count);
        self.tally.dropped += dropped;
        dropped
    }

    /// None during the pause after a failure.
    pub(super) fn next(&self, at_most: usize, now: Timestamp) -> Option<Vec<Notice>> {
        let may_try = self.resume_at.is_none_or(|at| at <= now);
        may_try.then(|| self.waiting.iter().take(at_most).cloned().collect())
    }

    pub(super) fn succeeded(&mut self, sent: &[Notice]) {
        self.tally.delivered += self.remove(sent);
        (self.pause, self.resume_at, self.tally.is_up) = (Duration::ZERO, None, Some(true));
    }

    /// Returns how many of the notices are given up.
    pub(super) fn failed(&mut self, sent: &[Notice], failure: &Failure, now: Timestamp) -> u64 {
        self.tally.failed_requests += 1;
        self.tally.is_up = Some(false);
        self.rejections += u32::from(failure.is_rejection && !sent.is_empty());
        if self.rejections >= MAX_REJECTIONS {
            let dropped = self.remove(sent);
            self.tally.dropped += dropped;
            (self.pause, self.rejections) = (Duration::ZERO, 0);
            return dropped;
        }
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let wish = failure.retry_after.unwrap_or_default().min(LONGEST_WISH);
        self.resume_at = Some(now + self.pause.max(wish));
        0
    }

    /// Some may have been trimmed while they were on their way.
    fn remove(&mut self, sent: &[Notice]) -> u64 {
        let last = sent.last().map_or(0, |notice| notice.sequence);
        self.remove_first(self.waiting.partition_point(|notice| notice.sequence <= last))
    }

    fn remove_first(&mut self, count: usize) -> u64 {
        if let Some(last) = self.waiting.drain(..count).next_back() {
            (self.done_through, self.rejections) = (last.sequence, 0);
        }
        count as u64
    }
}

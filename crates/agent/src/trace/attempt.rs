//! One trace of a path: a knock, and then both directions at once.

use std::time::{Duration, Instant};

use railsight_api::AssignedPath;
use railsight_model::{Trace, TrafficClass, Transport, Way};
use tokio::runtime::Handle;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::back::{self, BackOrder, Replies};
use super::flow::Flow;
use super::knock::{Knock, Knocking, Welcome};
use super::schedule::Errand;
use super::sender::{Sender, Walker};
use super::walk::Brief;
use crate::peer::Key;
use crate::round::Lengths;

/// After this long the way out is reported without the way back: the peer may be behind the fault.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the path's owner knows of it.
pub(super) struct Subject<'a> {
    pub assigned: &'a AssignedPath,
    pub known: Option<&'a Trace>,
    /// By the probes' own echoes, which unlike a knock have the very 5-tuple.
    pub lengths: Option<Lengths>,
}

pub(super) struct Attempt {
    flow: Flow,
    errand: Errand,
    key: Key,
    began: Instant,
    out: Out,
    back: Back,
    told_of_out: bool,
}

enum Out {
    Knocking(Knock),
    Walking(Box<Walker>),
    Done(Way),
}

enum Back {
    Asked(oneshot::Receiver<Option<Way>>),
    Done(Option<Way>),
}

impl Attempt {
    pub(super) fn new(
        assigned: &AssignedPath,
        flow: Flow,
        errand: Errand,
        key: Key,
        now: Instant,
    ) -> Self {
        let tag = key.echo_tag(&assigned.path.target.node);
        let out = Out::Knocking(Knock::new(tag, assigned.target.contact.probe_port));
        Self { flow, errand, key, began: now, out, back: Back::Done(None), told_of_out: false }
    }

    pub(super) fn is_sending(&self) -> bool {
        !matches!(self.out, Out::Done(_))
    }

    pub(super) fn is_over(&self) -> bool {
        !self.is_sending() && matches!(self.back, Back::Done(_))
    }

    /// Returns what there is to report, if there is something new.
    pub(super) fn step(
        &mut self,
        subject: &Subject,
        sender: &mut Sender,
        runtime: &Handle,
    ) -> Option<Trace> {
        if let Out::Knocking(knock) = &mut self.out
            && let Knocking::Over(welcome) = knock.step(&self.flow, sender)
        {
            self.set_off(subject, welcome.as_ref(), runtime);
        }
        if let Out::Walking(walker) = &mut self.out
            && let Some(way) = walker.step(sender)
        {
            self.out = Out::Done(way);
        }
        if let Back::Asked(answer) = &mut self.back {
            match answer.try_recv() {
                Err(TryRecvError::Empty) => {}
                answer => self.back = Back::Done(answer.ok().flatten()),
            }
        }
        let Out::Done(out) = &self.out else { return None };
        let back = match &self.back {
            Back::Done(back) => back.clone(),
            Back::Asked(_) if self.told_of_out || sender.now - self.began < PATIENCE => {
                return None;
            }
            Back::Asked(_) => None,
        };
        self.told_of_out = true;
        let back = back.or_else(|| subject.known?.back.clone());
        Some(Trace { path: subject.assigned.path.id, out: out.clone(), back })
    }

    fn set_off(&mut self, subject: &Subject, welcome: Option<&Welcome>, runtime: &Handle) {
        let lengths = subject.lengths.or_else(|| welcome?.lengths);
        let out = self.brief(lengths.map(|it| it.out), subject.known.map(|known| &known.out));
        self.out = Out::Walking(Walker::new(self.flow.clone(), out));

        let known = subject.known.and_then(|known| known.back.as_ref());
        let brief = self.brief(lengths.map(|it| it.back), known);
        if brief.length.map(usize::from) == Some(brief.given.iter().flatten().count()) {
            let way = Way { hops: brief.given, arrived: true, varies: brief.varied };
            self.back = Back::Done(Some(way));
        } else if let (Some(welcome), Some(replies)) = (welcome, self.replies(subject.assigned)) {
            let order =
                BackOrder { ticket: welcome.ticket, knock_port: welcome.port, replies, brief };
            let asking = back::ask(subject.assigned.clone(), self.key.clone(), order);
            let (mut answer, answered) = oneshot::channel();
            runtime.spawn(async move {
                tokio::select! {
                    way = asking => drop(answer.send(way)),
                    () = answer.closed() => {}
                }
            });
            self.back = Back::Asked(answered);
        }
    }

    fn brief(&self, length: Option<u8>, known: Option<&Way>) -> Brief {
        let still_holds = |known: &&Way| match length.map(usize::from) {
            Some(length) if known.arrived => known.hops.len() == length,
            Some(length) => known.hops.len() <= length,
            None => true,
        };
        let given = known.filter(|_| self.errand == Errand::Gaps).filter(still_holds);
        Brief {
            length,
            given: given.map(|known| known.hops.clone()).unwrap_or_default(),
            varied: known.is_some_and(|known| known.varies),
        }
    }

    fn replies(&self, assigned: &AssignedPath) -> Option<Replies> {
        Some(match assigned.path.route.transport {
            Transport::Udp => Replies::Udp { port: self.flow.socket.address().ok()?.port() },
            _ => Replies::RoceV2 {
                flow_label: assigned.path.flow_label,
                traffic_class: TrafficClass(self.flow.traffic_class),
            },
        })
    }
}

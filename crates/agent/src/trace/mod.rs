//! Finds the routers on each path, by sending its own 5-tuple with a short TTL.
//!
//! `schedule` says when, `walk` with which TTL and `budget` how fast; none of them reads a clock or
//! a socket. `driver` is the one thread that sends.

mod attempt;
mod back;
mod budget;
mod driver;
mod flow;
mod knock;
mod ledger;
mod schedule;
mod sender;
mod shots;
mod sounder;
mod tracked;
mod walk;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_api::Assignment;
use railsight_model::{PathId, SoundingOrder, Way};
use railsight_wire::echo::Tag;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub(crate) use self::back::{BackOrder, serve as trace_back};
pub(crate) use self::flow::ROCE_OVERHEAD_BYTES;
use crate::Shared;
use crate::round::{Lengths, Round};
use crate::udp::{Doorway, StampedSocket};

/// What the rest of the agent sees of tracing.
pub(crate) struct Tracer {
    pub ledger: Mutex<ledger::Ledger>,
    messages: mpsc::Sender<Message>,
    /// Collected at the next step. They are too many to wake the thread for.
    rounds: Mutex<Vec<(PathId, Symptoms)>>,
    tickets: Mutex<back::Tickets>,
    /// Replies to UDP probes leave from it, and so must their traces.
    probe_port: Arc<StampedSocket>,
}

/// The thread's end of a [`Tracer`].
pub(crate) struct Inbox(mpsc::Receiver<Message>);

enum Message {
    Assign(Arc<Assignment>),
    Sound(Vec<SoundingOrder>),
    Resend,
    TraceBack(flow::Flow, walk::Brief, oneshot::Sender<Way>),
}

/// What a round of probes says about its route.
struct Symptoms {
    fastest: Option<Duration>,
    lost: bool,
    lengths: Option<Lengths>,
    large_bytes: Option<usize>,
}

impl Tracer {
    pub(crate) fn new(probe_port: Arc<StampedSocket>) -> (Self, Inbox) {
        let (messages, inbox) = mpsc::channel();
        let (ledger, rounds, tickets) = Default::default();
        (Self { ledger, messages, rounds, tickets, probe_port }, Inbox(inbox))
    }

    pub(crate) fn assign(&self, assignment: Arc<Assignment>) {
        self.tell(Message::Assign(assignment));
    }

    /// In place of those ordered before.
    pub(crate) fn sound(&self, orders: Vec<SoundingOrder>) {
        self.tell(Message::Sound(orders));
    }

    /// Puts all that is known into the ledger again.
    pub(crate) fn resend(&self) {
        self.tell(Message::Resend);
    }

    pub(crate) fn observe(&self, path: PathId, round: &Round) {
        if round.samples.is_empty() && round.lost == 0 {
            // Nothing was sent, so the fault is none of the route's.
            return;
        }
        let symptoms = Symptoms {
            fastest: round.samples.iter().map(|sample| sample.round_trip).min(),
            lost: round.lost > 0 || round.large.lost > 0,
            lengths: round.lengths,
            large_bytes: round.large_bytes,
        };
        self.rounds.lock().push((path, symptoms));
    }

    /// For a knock from `theirs`, whose answer leaves by `ours`.
    pub(crate) fn issue_ticket(&self, ours: Doorway, theirs: SocketAddr) -> Tag {
        self.tickets.lock().issue(ours, theirs, Instant::now())
    }

    fn tell(&self, message: Message) {
        let _the_agent_may_be_stopping = self.messages.send(message);
    }
}

/// On a thread of its own, because a look at the routing table waits for a sick device's driver.
pub(crate) fn start(inbox: Inbox, shared: Arc<Shared>, stop: CancellationToken) {
    let driver = driver::Driver::new(shared, Handle::current());
    std::thread::spawn(move || driver.run(&inbox.0, &stop));
}

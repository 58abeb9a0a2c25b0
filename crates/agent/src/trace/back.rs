//! Having the target's agent trace the way back, which is hashed apart from the way out.
//!
//! A request names no address. It brings a ticket that was sent to the address in answer to a
//! knock, so a peer can have nothing traced but the way to itself.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use railsight_api::{AssignedPath, random_bytes};
use railsight_model::{Failure, FlowLabel, TrafficClass, Way};
use railsight_wire::echo::Tag;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::flow::Flow;
use super::walk::Brief;
use super::{Message, Tracer};
use crate::Shared;
use crate::fault::Fault;
use crate::peer::{Answer, Key, Request, dial};
use crate::udp::Doorway;

const MAX_TICKETS: usize = 1024;
const TICKET_LIFE: Duration = Duration::from_secs(30);
/// Long enough for silent hops and a budget that is running low.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BackOrder {
    pub(super) ticket: Tag,
    /// The port that the knock left from.
    pub(super) knock_port: u16,
    pub(super) replies: Replies,
    pub(super) brief: Brief,
}

/// What the target sends on the path.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Replies {
    Udp { port: u16 },
    RoceV2 { flow_label: FlowLabel, traffic_class: TrafficClass },
}

struct Ticket {
    value: Tag,
    ours: Doorway,
    theirs: SocketAddr,
    issued_at: Instant,
}

/// The oldest first.
#[derive(Default)]
pub(super) struct Tickets(VecDeque<Ticket>);

impl Tickets {
    pub(super) fn issue(&mut self, ours: Doorway, theirs: SocketAddr, now: Instant) -> Tag {
        let is_stale = |ticket: &Ticket| now - ticket.issued_at > TICKET_LIFE;
        while self.0.len() >= MAX_TICKETS || self.0.front().is_some_and(is_stale) {
            self.0.pop_front();
        }
        let value = random_bytes();
        self.0.push_back(Ticket { value, ours, theirs, issued_at: now });
        value
    }

    fn redeem(&mut self, value: Tag, now: Instant) -> Option<Ticket> {
        let number = u128::from_ne_bytes;
        let at = self.0.iter().position(|ticket| number(ticket.value) == number(value))?;
        self.0.remove(at).filter(|ticket| now - ticket.issued_at <= TICKET_LIFE)
    }
}

/// On a connection of its own, so that a try which crossed the faulty link does not hold up the next.
pub(super) async fn ask(assigned: AssignedPath, key: Key, order: BackOrder) -> Option<Way> {
    let AssignedPath { path, target } = &assigned;
    let exchange = async {
        let (mut channel, _) = dial(&target.contact, Some(&path.target.node), &key).await?;
        let sent = channel.send(&Request::TraceBack(order)).await;
        sent.map_err(|error| Fault::new(Failure::AgentUnreachable, error))?;
        match channel.await_answer().await? {
            Answer::Traced(way) if way.hops.len() <= Way::MAX_HOPS => Ok(way),
            Answer::Refused(fault) => Err(fault.at_the_peer()),
            _ => Err(Fault::new(Failure::Protocol, "the peer's answer is no trace")),
        }
    };
    let way = timeout(ANSWER_TIMEOUT, exchange).await.ok()?;
    way.inspect_err(|fault| tracing::debug!("no trace from {}: {fault}", path.target)).ok()
}

pub(crate) async fn serve(order: BackOrder, shared: &Shared) -> Answer {
    let traced = async {
        let flow = flow_of(&order, shared)?;
        let (answer, answered) = oneshot::channel();
        shared.tracer.tell(Message::TraceBack(flow, order.brief, answer));
        answered.await.map_err(|_| Fault::new(Failure::Refused, "too many traces are under way"))
    };
    traced.await.map_or_else(Answer::Refused, Answer::Traced)
}

fn flow_of(order: &BackOrder, shared: &Shared) -> Result<Flow, Fault> {
    let Tracer { tickets, probe_port, .. } = &shared.tracer;
    let Ticket { ours, mut theirs, .. } = (tickets.lock().redeem(order.ticket, Instant::now()))
        .ok_or_else(|| Fault::new(Failure::Refused, "the ticket is unknown, used or too old"))?;
    match order.replies {
        Replies::Udp { .. } if theirs.port() != order.knock_port => {
            Err(Fault::new(Failure::Refused, "NAT hides the port that replies go to"))
        }
        Replies::Udp { port } => {
            theirs.set_port(port);
            Ok(Flow::udp(probe_port.clone(), ours, theirs))
        }
        Replies::RoceV2 { flow_label, traffic_class } => {
            let inventory = shared.inventory.borrow().clone();
            let ends = (ours.ip.to_canonical(), theirs.ip().to_canonical());
            Flow::roce(&shared.outlets, &inventory.nics, ends, flow_label, traffic_class)
                .map_err(|error| Fault::new(Failure::NoAddress, error))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_good_once_and_briefly_for_the_address_that_it_went_to() {
        let (mut tickets, now) = (Tickets::default(), Instant::now());
        let ours = Doorway { ip: [192, 0, 2, 1].into(), interface: 0 };
        let peer = |last| SocketAddr::from(([192, 0, 2, last], 50_000));
        let [first, second] = [2, 3].map(|last| tickets.issue(ours, peer(last), now));
        assert!(tickets.redeem([0; 16], now).is_none());
        assert_eq!(tickets.redeem(second, now).map(|ticket| ticket.theirs), Some(peer(3)));
        assert!(tickets.redeem(second, now).is_none());
        assert!(tickets.redeem(first, now + TICKET_LIFE * 2).is_none());
        for _ in 0..MAX_TICKETS * 2 {
            tickets.issue(ours, peer(2), now);
        }
        assert_eq!(tickets.0.len(), MAX_TICKETS);
    }
}

//! An echo from the far agent's probe port. It counts the routers in both directions, silent or
//! not, and shows that agent that the source address is ours.

use std::net::SocketAddr;
use std::time::Instant;

use railsight_api::random_bytes;
use railsight_wire::echo::{Echo, HEADER_BYTES, Purpose, Tag};

use super::budget::Spender;
use super::flow::Flow;
use super::sender::Sender;
use crate::round::Lengths;
use crate::udp::{Marks, StampedSocket};

/// Each is from another port, so that one black hole does not take them all.
const KNOCKS: u32 = 4;

pub(super) struct Knock {
    request: Echo,
    probe_port: u16,
    sent: u32,
    awaited: Option<(StampedSocket, Instant)>,
}

pub(super) struct Welcome {
    pub lengths: Option<Lengths>,
    pub ticket: Tag,
    /// The port that the knock left from.
    pub port: u16,
}

pub(super) enum Knocking {
    Waiting,
    Over(Option<Welcome>),
}

impl Knock {
    pub(super) fn new(tag: Tag, probe_port: u16) -> Self {
        let request = Echo::request(Purpose::Knock, tag, u64::from_ne_bytes(random_bytes()));
        Self { request, probe_port, sent: 0, awaited: None }
    }

    pub(super) fn step(&mut self, flow: &Flow, sender: &mut Sender) -> Knocking {
        if let Some((socket, sent_at)) = &self.awaited {
            if let welcome @ Some(_) = self.welcome_on(socket) {
                return Knocking::Over(welcome);
            }
            if sender.now - *sent_at < sender.timeout {
                return Knocking::Waiting;
            }
        }
        if self.sent == KNOCKS {
            return Knocking::Over(None);
        }
        if sender.may_send(flow, Spender::Trace) {
            self.sent += 1;
            self.awaited = self.send(flow);
        }
        Knocking::Waiting
    }

    fn send(&self, flow: &Flow) -> Option<(StampedSocket, Instant)> {
        let socket = StampedSocket::bind((flow.from.ip, 0).into()).ok()?;
        let to = SocketAddr::new(flow.to.ip(), self.probe_port);
        let marks = Marks { traffic_class: flow.traffic_class, ..Marks::ECHO };
        let sent_at = socket.send(&self.request.encode(), flow.from, to, marks).ok()?;
        Some((socket, sent_at))
    }

    fn welcome_on(&self, socket: &StampedSocket) -> Option<Welcome> {
        let mut heard = None;
        socket.drain(&mut [[0; HEADER_BYTES]; 2], |header, arrival| {
            let is_ours = |echo: &Echo| echo.number == self.request.number && echo.held.is_some();
            heard = heard.or(Echo::decode(header).filter(is_ours).map(|echo| (echo, arrival.ttl)));
        });
        let (echo, ttl) = heard?;
        let lengths = Lengths::from_ttls(echo.arrival_ttl, ttl);
        Some(Welcome { lengths, ticket: echo.tag, port: socket.address().ok()?.port() })
    }
}

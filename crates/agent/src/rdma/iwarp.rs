//! The responder's side of iWARP, where rdma_cm connects the queue pairs.
//!
//! Anybody can knock at an rdma_cm listener, so a request must bring a ticket, good for one
//! connection, that its sender was given after the handshake.

use std::collections::hash_map::{Entry, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use railsight_api::random_bytes;
use railsight_model::Failure;
use railsight_verbs::{ErrorKind, QueuePair, cm};

use super::Rdma;
use super::end::Port;
use crate::fault::Fault;
use crate::peer::Offer;
use crate::ports;

/// How soon a listener that nobody needs any more gives up its port.
const IDLE_CHECK: Duration = Duration::from_secs(10);

/// The traffic class belongs to a listener, so each class has its own.
type Place = (IpAddr, u8);

#[derive(Clone, Default)]
pub(super) struct Listeners(Arc<Mutex<HashMap<Place, Arc<Listening>>>>);

struct Listening {
    port: u16,
    /// The tickets that are out, each with its queue pair once it has been redeemed.
    tickets: Mutex<HashMap<cm::Ticket, Option<QueuePair>>>,
}

/// Dropping it closes the connection that it let in.
pub(super) struct Ticket {
    value: cm::Ticket,
    listening: Arc<Listening>,
}

impl Ticket {
    pub(super) fn value(&self) -> cm::Ticket {
        self.value
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _closed_after_unlocking = self.listening.tickets.lock().remove(&self.value);
    }
}

impl Listeners {
    /// Returns the port to connect to, and a ticket for it.
    pub(super) fn expect(
        &self,
        shared: &Rdma,
        port: &Port,
        offer: &Offer,
    ) -> Result<(u16, Ticket), Fault> {
        let ip = offer
            .route
            .target_ip
            .filter(|&ip| port.nic.addresses.iter().any(|address| address.ip.addr() == ip));
        let ip = ip.ok_or_else(|| {
            Fault::new(
                Failure::NoAddress,
                format!("{} no longer has that address", port.nic.label()),
            )
        })?;
        let place = (ip, offer.traffic_class.0);
        let mut listeners = self.0.lock();
        let listening = match listeners.entry(place) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let (listener, port) = bind(shared, port, place)?;
                let listening =
                    entry.insert(Arc::new(Listening { port, tickets: Mutex::default() })).clone();
                let (listeners, served) = (self.clone(), listening.clone());
                std::thread::spawn(move || listeners.serve(place, listener, &served));
                listening
            }
        };
        let value = random_bytes();
        listening.tickets.lock().insert(value, None);
        Ok((listening.port, Ticket { value, listening }))
    }

    /// Until the device goes, or no ticket is out.
    fn serve(&self, place: Place, mut listener: cm::Listener, listening: &Listening) {
        loop {
            let outcome = listener
                .next_request(IDLE_CHECK)
                .map(|request| request.map(|request| listening.redeem(request)));
            let mut listeners = self.0.lock();
            if outcome.is_err() || outcome == Ok(None) && listening.tickets.lock().is_empty() {
                listeners.remove(&place);
                return;
            }
        }
    }
}

impl Listening {
    /// A request that is merely dropped is rejected.
    fn redeem(&self, request: cm::Request) {
        let mut tickets = self.tickets.lock();
        if let Some(unredeemed @ None) =
            request.ticket().and_then(|ticket| tickets.get_mut(&ticket))
        {
            *unredeemed = request.accept().inspect_err(|error| tracing::debug!("{error}")).ok();
        }
    }
}

fn bind(
    shared: &Rdma,
    port: &Port,
    (ip, traffic_class): Place,
) -> Result<(cm::Listener, u16), Fault> {
    let range = shared.probe_ports.as_ref();
    for number in ports::candidates(range) {
        match cm::Listener::bind(&port.device.verbs, (ip, number).into(), traffic_class) {
            Ok(listener) => return Ok((listener, number)),
            Err(error) if error.kind == ErrorKind::AddressInUse => {}
            Err(error) => return Err(shared.fault(&error)),
        }
    }
    Err(shared.report(
        Failure::Refused,
        ports::none_free(range, format!("iWARP needs one on {ip}, and all are in use")),
    ))
}

//! Probes many UDP paths together.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::thread;
use std::time::{Duration, Instant};

use railsight_api::{AssignedPath, random_bytes};
use railsight_model::{Failure, FlowLabel, LinkState, Nic, Operation, ProbeSettings, Timing};
use railsight_wire::echo::{Echo, HEADER_BYTES};

use super::PAUSE;
use super::doors::Doors;
use super::socket::{Arrival, Doorway, StampedSocket, readable};
use crate::peer::Key;
use crate::round::{Fault, Round, Sample};
use crate::whereabouts::unspecified_like;

/// Unlike an RDMA probe, each datagram costs both hosts some ten microseconds of kernel time. Many
/// paths share this many, so that cost stops growing with the plan until each is down to one.
const PROBES_PER_ROUND: usize = 1024;
/// So much may be sent before pausing. It fits a receive buffer of the default size, which would
/// otherwise lose what the network did not.
const BURST_BYTES: usize = 128 << 10;
/// What the kernel charges a buffer for each datagram, beyond its length.
const DATAGRAM_OVERHEAD_BYTES: usize = 1024;

pub(crate) struct Prober<'a> {
    paths: &'a [AssignedPath],
    settings: &'a ProbeSettings,
    flows: Vec<Flow>,
    /// Probes are numbered on from a random start, so a late or forged reply matches none.
    next_number: u64,
}

/// A socket for each source address and flow label: a source port is UDP's flow label.
struct Flow {
    source: (IpAddr, FlowLabel),
    bound: IpAddr,
    socket: StampedSocket,
}

/// The probes of one round.
struct Flight {
    first_number: u64,
    /// Each probe's path and time of sending, until it is answered.
    probes: Vec<Option<(usize, Instant)>>,
    unanswered: usize,
    rounds: Vec<Round>,
}

impl<'a> Prober<'a> {
    pub(crate) fn new(paths: &'a [AssignedPath], settings: &'a ProbeSettings) -> Self {
        Self {
            paths,
            settings,

            flows: Vec::new(),
            next_number: u64::from_ne_bytes(random_bytes()) >> 1,
        }
    }

    /// One round for each path, in order. Blocks until all is answered or has timed out.
    pub(crate) fn round(&mut self, nics: &[Nic], key: &Key) -> Vec<Round> {
        let rounds = vec![Round::default(); self.paths.len()];
        let mut flight =
            Flight { first_number: self.next_number, probes: Vec::new(), unanswered: 0, rounds };
        let mut datagram = vec![0; HEADER_BYTES.max(self.settings.size.0 as usize)];
        let burst = BURST_BYTES / (datagram.len() + DATAGRAM_OVERHEAD_BYTES);
        let count =
            (PROBES_PER_ROUND / self.paths.len().max(1)).clamp(1, self.settings.count as usize);
        let (doors, mut tags) = (Doors::of(nics), HashMap::new());

        for (index, assigned) in self.paths.iter().enumerate() {
            let target = &assigned.path.target.node;
            let tag = *tags.entry(target).or_insert_with(|| key.echo_tag(target));
            let sent = self.way_out(assigned, nics, &doors).and_then(|(flow, from, to)| {
                for _ in 0..count {
                    let number = flight.first_number + flight.probes.len() as u64;
                    datagram[..HEADER_BYTES]
                        .copy_from_slice(&Echo { tag, number, held: None }.encode());
                    flight.probes.push(Some((index, Instant::now())));
                    if let Err(error) = self.flows[flow].socket.send(&datagram, from, to) {
                        flight.probes.pop();
                        return Err(fault(&error));
                    }
                    flight.unanswered += 1;
                    if flight.probes.len().is_multiple_of(burst) {
                        self.collect(&mut flight, Duration::ZERO);
                    }
                }
                Ok(())
            });
            sent.unwrap_or_else(|fault| flight.rounds[index].fail(fault));
        }

        let deadline = Instant::now() + self.settings.timeout.0;
        while flight.unanswered > 0 && Instant::now() < deadline {
            self.collect(&mut flight, deadline.saturating_duration_since(Instant::now()));
        }
        self.next_number += flight.probes.len() as u64;
        for (index, _) in flight.probes.into_iter().flatten() {
            flight.rounds[index].fail(Fault::new(Failure::Timeout, "no echo"));
        }
        flight.rounds
    }

    fn way_out(
        &mut self,
        assigned: &AssignedPath,
        nics: &[Nic],
        doors: &Doors,
    ) -> Result<(usize, Doorway, SocketAddr), Fault> {
        let path = &assigned.path;
        let nic = nics.iter().find(|nic| nic.name == path.source.nic);
        if nic.is_some_and(|nic| nic.state == LinkState::Down) {
            return Err(Fault::new(Failure::LocalPortDown, format!("{} is down", path.source.nic)));
        }
        let target = path
            .route
            .target_ip
            .ok_or_else(|| Fault::new(Failure::NoAddress, "the target has none"))?;
        let any = unspecified_like(target);
        let source = (path.route.source_ip.unwrap_or(any), path.flow_label);
        let flow = match self.flows.iter().position(|flow| flow.source == source) {
            Some(flow) => flow,
            None => {
                // Behind NAT the address that peers know is none of ours.
                let bind = |ip| StampedSocket::bind((ip, 0).into()).map(|socket| (socket, ip));
                let (socket, bound) =
                    bind(source.0).or_else(|_| bind(any)).map_err(|error| fault(&error))?;
                self.flows.push(Flow { source, bound, socket });
                self.flows.len() - 1
            }
        };
        let from = doors.way_out(self.flows[flow].bound);
        Ok((flow, from, SocketAddr::new(target, assigned.target.contact.probe_port)))
    }

    fn collect(&self, flight: &mut Flight, wait: Duration) {
        thread::sleep(PAUSE);
        let mut headers = [[0; HEADER_BYTES]; 32];
        for ready in readable(self.flows.iter().map(|flow| &flow.socket), wait) {
            self.flows[ready].socket.drain(&mut headers, |header, arrival| {
                if let Some(Echo { number, held: Some(held), .. }) = Echo::decode(header) {
                    flight.land(number, held, arrival);
                }
            });
        }
    }
}

impl Flight {
    fn land(&mut self, number: u64, held: Duration, arrival: &Arrival) {
        let probe = self
            .probes
            .get_mut(number.wrapping_sub(self.first_number) as usize)
            .and_then(Option::take);
        if let Some((index, sent_at)) = probe {
            let (round_trip, timing) = round_trip(arrival.read_at - sent_at, arrival.waited, held);
            self.rounds[index].samples.push(Sample {
                operation: Operation::Echo,
                round_trip,
                timing,
            });
            self.unanswered -= 1;
        }
    }
}

/// `elapsed` is monotonic. The corrections come from wall clocks, and are used only if they fit in it.
fn round_trip(elapsed: Duration, waited: Option<Duration>, held: Duration) -> (Duration, Timing) {
    match waited.and_then(|waited| elapsed.checked_sub(waited + held)) {
        Some(on_the_way) => (on_the_way, Timing::Kernel),
        None => (elapsed, Timing::Woken),
    }
}

fn fault(error: &io::Error) -> Fault {
    let failure = match error.kind() {
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::NetworkDown => {
            Failure::NoRoute
        }
        // What a blackhole route gives.
        ErrorKind::InvalidInput => Failure::NoRoute,
        // A full queue, or a filter on this host, dropped it.
        ErrorKind::WouldBlock | ErrorKind::PermissionDenied => Failure::Timeout,
        ErrorKind::AddrNotAvailable => Failure::NoAddress,
        _ => Failure::Other,
    };
    Fault::new(failure, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stepped_wall_clock_never_gives_a_negative_round_trip() {
        let micros = Duration::from_micros;
        assert_eq!(
            round_trip(micros(2100), Some(micros(2000)), micros(30)),
            (micros(70), Timing::Kernel)
        );
        assert_eq!(
            round_trip(micros(2100), Some(micros(9_000_000)), micros(30)),
            (micros(2100), Timing::Woken)
        );
        assert_eq!(round_trip(micros(2100), None, micros(30)), (micros(2100), Timing::Woken));
    }
}

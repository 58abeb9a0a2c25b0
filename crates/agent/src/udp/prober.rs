//! Probes many UDP paths together.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use railsight_api::{AssignedPath, random_bytes};
use railsight_model::{Failure, FlowLabel, LinkState, Nic, Path, PathId, ProbeSettings};
use railsight_wire::echo::{Echo, HEADER_BYTES, Purpose, Tag};

use super::doors::Doors;
use super::flight::{Flight, Probe};
use super::socket::{Doorway, Marks, StampedSocket, readable};
use super::{Bounce, Complaint, Outlets, PAUSE, largest_payload, path_mtu, shot};
use crate::fault::Fault;
use crate::large::Cadence;
use crate::peer::Key;
use crate::round::Round;
use crate::whereabouts::unspecified_like;

/// Unlike an RDMA probe, each datagram costs both hosts some ten microseconds of kernel time. Many
/// paths share this many, so that cost stops growing with the plan until each is down to one.
const PROBES_PER_ROUND: usize = 1024;
/// So much may be sent before pausing. It fits a receive buffer of the default size, which would
/// otherwise lose what the network did not.
const BURST_BYTES: usize = 128 << 10;
/// What the kernel charges a buffer for each datagram, beyond its length.
const DATAGRAM_OVERHEAD_BYTES: usize = 1024;
/// Large probes on their way to one target, which has other peers to leave room for.
const LARGE_WINDOW: usize = 2;
/// One that has been out for this long is probably in no buffer, and makes way for the next.
const LARGE_WINDOW_TIME: Duration = Duration::from_millis(20);

pub(crate) struct Prober {
    outlets: Arc<Outlets>,
    /// A socket for each source address and flow label, with the address that it is bound to. A
    /// source port is UDP's flow label.
    sockets: HashMap<(IpAddr, FlowLabel), (Arc<StampedSocket>, IpAddr)>,
    cadences: HashMap<PathId, Cadence>,
    /// Probes are numbered on from a random start, so a late or forged reply matches none.
    next_number: u64,
}

/// How one path's probes are sent.
struct Lane {
    socket: Arc<StampedSocket>,
    from: Doorway,
    to: SocketAddr,
    tag: Tag,
}

/// A round in progress. A path that cannot be probed has no lane.
struct Sortie<'a> {
    lanes: &'a [Option<Lane>],
    /// Those of the lanes, each once.
    sockets: Vec<&'a StampedSocket>,
    flight: Flight,
    /// Charged to receive buffers since the last pause.
    burst_bytes: usize,
}

impl Prober {
    pub(crate) fn new(outlets: Arc<Outlets>) -> Self {
        let next_number = u64::from_ne_bytes(random_bytes()) >> 1;
        Self { outlets, sockets: HashMap::new(), cadences: HashMap::new(), next_number }
    }

    /// Closes the sockets that `paths` do not need. The others keep their ports, and so their routes.
    pub(crate) fn keep_only(&mut self, paths: &[AssignedPath]) {
        let paths = || paths.iter().map(|assigned| &assigned.path);
        let sources: HashSet<_> = paths().filter_map(source_of).collect();
        let ids: HashSet<_> = paths().map(|path| path.id).collect();
        self.sockets.retain(|source, _| sources.contains(source));
        self.cadences.retain(|id, _| ids.contains(id));
    }

    pub(crate) fn has_probed(&self, path: PathId) -> bool {
        self.cadences.contains_key(&path)
    }

    /// One round for each path, in order. Blocks until all is answered or has timed out.
    pub(crate) fn round(
        &mut self,
        paths: &[AssignedPath],
        settings: &ProbeSettings,
        nics: &[Nic],
        key: &Key,
    ) -> Vec<Round> {
        let mut flight = Flight::new(self.next_number, paths.len());
        let (doors, mut tags) = (Doors::of(nics), HashMap::new());
        let (mut lanes, mut large_due) = (Vec::new(), Vec::new());
        for (index, assigned) in paths.iter().enumerate() {
            let (id, target) = (assigned.path.id, &assigned.path.target.node);
            let tag = *tags.entry(target).or_insert_with(|| key.echo_tag(target));
            let lane = self.lane(assigned, nics, &doors, tag);
            lanes.push(lane.map_err(|fault| flight.rounds[index].fail(fault)).ok());
            let cadence = self.cadences.entry(id).or_insert_with(|| Cadence::new(id));
            large_due.extend((settings.large && cadence.is_due()).then_some(index));
        }

        let sockets = self.sockets.values().map(|(socket, _)| &**socket).collect();
        let mut sortie = Sortie { lanes: &lanes, sockets, flight, burst_bytes: 0 };
        let count = (PROBES_PER_ROUND / paths.len().max(1)).clamp(1, settings.count as usize);
        sortie.send_small(count, settings.size.0 as usize, &large_due);
        sortie.see_through(count, settings.timeout.0, large_due);

        self.next_number = sortie.flight.next_number();
        let was_refused = |probe: &Probe| {
            lanes[probe.path].as_ref().is_some_and(|lane| lane.was_too_big_since(probe.sent_at))
        };
        let rounds = sortie.flight.end(was_refused);
        for (assigned, round) in paths.iter().zip(&rounds) {
            self.cadences.entry(assigned.path.id).and_modify(|cadence| cadence.note(round.large));
        }
        rounds
    }

    fn lane(
        &mut self,
        assigned: &AssignedPath,
        nics: &[Nic],
        doors: &Doors,
        tag: Tag,
    ) -> Result<Lane, Fault> {
        let path = &assigned.path;
        let nic = nics.iter().find(|nic| nic.name == path.source.nic);
        if nic.is_some_and(|nic| nic.state == LinkState::Down) {
            return Err(Fault::new(Failure::LocalPortDown, format!("{} is down", path.source.nic)));
        }
        let (target, source) = (path.route.target_ip.zip(source_of(path)))
            .ok_or_else(|| Fault::new(Failure::NoAddress, "the target has none"))?;
        if !self.sockets.contains_key(&source) {
            let socket = self.outlets.for_udp(source.0, source.1).map_err(|error| fault(&error))?;
            let bound = socket.address().map_err(|error| fault(&error))?.ip();
            self.sockets.insert(source, (socket, bound));
        }
        let (socket, bound) = self.sockets[&source].clone();
        let to = SocketAddr::new(target, assigned.target.contact.probe_port);
        Ok(Lane { socket, from: doors.way_out(bound), to, tag })
    }
}

fn source_of(path: &Path) -> Option<(IpAddr, FlowLabel)> {
    Some((path.route.source_ip.or(path.route.target_ip.map(unspecified_like))?, path.flow_label))
}

impl Lane {
    /// Such a router is in order, and the kernel now knows the path's MTU.
    fn was_too_big_since(&self, sent_at: Instant) -> bool {
        let is_mine = |bounce: &Bounce| {
            bounce.complaint == Complaint::TooBig
                && bounce.was_going_to(self.to)
                && shot::number(&bounce.quoted).is_none()
        };
        self.socket.take_bounces(is_mine).iter().any(|bounce| bounce.at + PAUSE >= sent_at)
    }
}

impl Sortie<'_> {
    /// The first probe of a path whose large one is due asks how large that may be.
    fn send_small(&mut self, count: usize, bytes: usize, large_due: &[usize]) {
        let mut datagram = vec![0; HEADER_BYTES.max(bytes)];
        for path in 0..self.lanes.len() {
            let gauges = large_due.binary_search(&path).is_ok();
            let sent = (0..count).try_for_each(|nth| {
                let purpose = if gauges && nth == 0 { Purpose::Gauge } else { Purpose::Probe };
                self.send(path, purpose, &mut datagram)
            });
            sent.unwrap_or_else(|error| self.flight.rounds[path].fail(fault(&error)));
        }
    }

    /// Waits for the echoes. A path's large probe leaves once its small ones are all back, so that
    /// one timeout serves for the losses of both.
    fn see_through(&mut self, count: usize, timeout: Duration, mut large_due: Vec<usize>) {
        let last_start = Instant::now() + timeout;
        let (mut deadline, mut held_back) = (last_start, false);
        while self.flight.unanswered > 0 || held_back {
            let left = deadline.saturating_duration_since(Instant::now());
            self.collect(if held_back { left.min(PAUSE) } else { left });
            if left.is_zero() {
                return;
            }
            held_back = false;
            large_due.retain(|&path| {
                if self.flight.rounds[path].samples.len() < count || Instant::now() > last_start {
                    return true;
                }
                if !self.has_room_for_large(path) {
                    held_back = true;
                    return true;
                }
                if self.send_large(path).is_some() {
                    deadline = Instant::now() + timeout;
                }
                false
            });
        }
    }

    fn has_room_for_large(&self, path: usize) -> bool {
        let target = |path: usize| self.lanes[path].as_ref().map(|lane| lane.to);
        let now = Instant::now();
        let recent = (self.flight.large_in_the_air())
            .take_while(|probe| now - probe.sent_at < LARGE_WINDOW_TIME);
        recent.filter(|probe| target(probe.path) == target(path)).count() < LARGE_WINDOW
    }

    /// It fits the kernel's path MTU, and so leaves with don't-fragment set. One that cannot be
    /// sent says nothing of the network, and is not counted.
    fn send_large(&mut self, path: usize) -> Option<()> {
        let lane = self.lanes[path].as_ref()?;
        let mtu = path_mtu(lane.from, lane.to)?.min(self.flight.far_mtus[path]?);
        let bytes = largest_payload(mtu, lane.to.ip()).max(HEADER_BYTES);
        self.flight.rounds[path].large_bytes = Some(bytes);
        self.send(path, Purpose::Large, &mut vec![0; bytes]).ok()
    }

    fn send(&mut self, path: usize, purpose: Purpose, datagram: &mut [u8]) -> io::Result<()> {
        let Some(lane) = &self.lanes[path] else { return Ok(()) };
        let echo = Echo::request(purpose, lane.tag, self.flight.next_number());
        datagram[..HEADER_BYTES].copy_from_slice(&echo.encode());
        let sent_at = lane.socket.send(datagram, lane.from, lane.to, Marks::ECHO)?;
        self.flight.launch(Probe { path, sent_at, is_large: purpose == Purpose::Large });
        self.burst_bytes += datagram.len().next_power_of_two() + DATAGRAM_OVERHEAD_BYTES;
        if self.burst_bytes >= BURST_BYTES {
            self.collect(Duration::ZERO);
        }
        Ok(())
    }

    fn collect(&mut self, wait: Duration) {
        thread::sleep(PAUSE);
        self.burst_bytes = 0;
        let mut headers = [[0; HEADER_BYTES]; 8];
        for socket in readable(&self.sockets, wait) {
            socket.drain(&mut headers, |header, arrival| {
                if let Some(echo) = Echo::decode(header) {
                    self.flight.land(&echo, arrival);
                }
            });
        }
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
        _ if error.raw_os_error() == Some(nix::libc::ENOBUFS) => Failure::Timeout,
        ErrorKind::AddrNotAvailable => Failure::NoAddress,
        _ => Failure::Other,
    };
    Fault::new(failure, error)
}

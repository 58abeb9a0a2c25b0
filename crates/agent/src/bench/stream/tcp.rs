//! A stream over several TCP connections, its lanes, to the follower's probe port.
//!
//! The follower does the timing, since only it knows what has arrived. Each size has new lanes,
//! and resetting them discards what the sockets still hold, so a slow path ends on time.
//!
//! ```text
//! for each size:
//!   lead                        follower
//!     opens the lanes     ──>
//!     Begin               ──>
//!                         <──   Listening
//!     data                ══>
//!                         <──   Delivery, once the allowance is used up
//! ```

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use railsight_model::{Failure, JobId, Nic, Point};
use serde::{Deserialize, Serialize};
use socket2::SockRef;
use tokio::net::TcpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::meter::{Allowance, Delivery, Meter};
use super::pattern::{self, Tape};
use super::{Test, announce, key};
use crate::fault::Fault;
use crate::peer::{Channel, Request, dial_from};
use crate::{Shared, udp};

/// One connection is limited by its window on a long path, and by its core on a fast one.
const MIN_LANES: usize = 4;
pub(super) const MAX_LANES: usize = 16;
const GBIT_PER_S_PER_LANE: f64 = 12.5;
/// How soon a lane that is stuck notices that it should stop.
const STOP_CHECK: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Begin {
    lanes: usize,
}

#[derive(Serialize, Deserialize)]
struct Listening {}

pub(super) async fn lead(
    shared: &Shared,
    test: &Test,
    control: &mut Channel,
    points: &mut Vec<Point>,
) -> Result<(), Fault> {
    for &allowance in &test.allowances {
        let lanes = open_lanes(shared, test).await?;
        let source = Arc::new(Source::new(test.job.id, allowance));
        let _stop_at_the_end = source.stop.clone().drop_guard();
        let Listening {} = control.exchange(&Begin { lanes: lanes.len() }).await?;
        // A lane that has sent its share is kept open here. What becomes of one, the follower says.
        let mut senders = JoinSet::new();
        for lane in lanes {
            let source = source.clone();
            senders.spawn_blocking(move || source.pour(&lane).map(|()| lane));
        }
        let verdict: Result<Delivery, Fault> = control.await_answer().await?;
        points.push(verdict.map_err(Fault::at_the_peer)?.point(allowance.size));
    }
    Ok(())
}

async fn open_lanes(shared: &Shared, test: &Test) -> Result<Vec<TcpStream>, Fault> {
    let inventory = shared.inventory.borrow().clone();
    let nic = inventory.nic(&test.source);
    let rate = nic.and_then(|nic| nic.rate_gbit_per_s).unwrap_or_default();
    let count = ((rate / GBIT_PER_S_PER_LANE).ceil() as usize).clamp(MIN_LANES, MAX_LANES);
    let no_address = || Fault::new(Failure::NoAddress, format!("{} has no address", test.target));
    let ip = test.stream.route.target_ip.ok_or_else(no_address)?;
    let target = SocketAddr::new(ip, test.job.follower.contact.probe_port);
    let failed = move |error| Fault::new(Failure::Other, format!("TCP to {target}: {error}"));

    let mut opening = JoinSet::new();
    for _ in 0..count {
        let socket = bind(test, &inventory.nics, target).map_err(failed)?;
        let (job, node, key) = (test.job.id, test.job.follower.node.clone(), key(shared)?);
        opening.spawn(async move {
            let mut lane = dial_from(socket, target, &node, &key).await?;
            announce(&mut lane, &Request::Lane(job)).await?;
            into_lane(lane).map_err(failed)
        });
    }
    opening.join_all().await.into_iter().collect()
}

/// A socket that leaves through the job's NIC, by the same rules as UDP probes.
fn bind(test: &Test, nics: &[Nic], target: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if target.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    let Some(ip) = test.stream.route.source_ip else { return Ok(socket) };
    match socket.bind((ip, 0).into()) {
        // Behind NAT the address that peers know is none of ours.
        Err(error) if error.kind() == ErrorKind::AddrNotAvailable => return Ok(socket),
        bound => bound?,
    }
    let Some(interface) = udp::interface_for(nics, ip) else { return Ok(socket) };
    // The option is the same for both families.
    match SockRef::from(&socket).bind_device_by_index_v4(Some(interface)) {
        // Before Linux 5.7 this takes CAP_NET_RAW. Routing then decides.
        Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
        _ => Ok(socket),
    }
}

fn into_lane(channel: Channel) -> io::Result<TcpStream> {
    let lane = channel.into_blocking()?;
    lane.set_read_timeout(Some(STOP_CHECK))?;
    lane.set_write_timeout(Some(STOP_CHECK))?;
    SockRef::from(&lane).set_linger(Some(Duration::ZERO))?;
    Ok(lane)
}

/// What the lead's lanes share for one size.
struct Source {
    tape: Tape,
    write_bytes: u64,
    unclaimed_bytes: AtomicU64,
    stop: CancellationToken,
}

impl Source {
    fn new(job: JobId, allowance: Allowance) -> Self {
        Self {
            tape: Tape::new(job, allowance.size),
            write_bytes: u64::from(allowance.size).min(Tape::PERIOD as u64),
            unclaimed_bytes: allowance.bytes().into(),
            stop: CancellationToken::new(),
        }
    }

    fn pour(&self, mut lane: impl Write) -> io::Result<()> {
        let (mut position, mut claimed) = (0, 0);
        while !self.stop.is_cancelled() {
            if position == claimed {
                let take = |left: u64| (left > 0).then(|| left.saturating_sub(self.write_bytes));
                match self.unclaimed_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, take) {
                    Ok(left) => claimed += left.min(self.write_bytes),
                    Err(_) => break,
                }
            }
            match lane.write(self.tape.at(position, (claimed - position) as usize)) {
                Err(error) if is_pause(&error) => {}
                written => position += written? as u64,
            }
        }
        Ok(())
    }
}

pub(super) async fn follow(
    test: &Test,
    control: &mut Channel,
    mut arriving: mpsc::Receiver<Channel>,
) -> io::Result<()> {
    for &allowance in &test.allowances {
        let Begin { lanes: count } = control.receive().await?;
        let mut lanes = Vec::new();
        for _ in 0..count.min(MAX_LANES) {
            let Ok(Some(lane)) = control.unless_closed(arriving.recv()).await else {
                return Ok(());
            };
            lanes.push(into_lane(lane)?);
        }
        let sink = Arc::new(Sink::new(test.job.id, allowance));
        let _stop_at_the_end = sink.stop.clone().drop_guard();
        let mut readers = JoinSet::new();
        for lane in lanes {
            let sink = sink.clone();
            readers.spawn_blocking(move || sink.drain(lane));
        }
        control.send(&Listening {}).await?;
        // The first to end has seen the allowance used up, or has failed.
        let Ok(Some(verdict)) = control.unless_closed(readers.join_next()).await else { break };
        control.send(&verdict?).await?;
    }
    Ok(())
}

/// What the follower's lanes share for one size.
struct Sink {
    tape: Tape,
    size: u32,
    meter: Mutex<Meter>,
    start: Instant,
    stop: CancellationToken,
}

impl Sink {
    fn new(job: JobId, allowance: Allowance) -> Self {
        Self {
            tape: Tape::new(job, allowance.size),
            size: allowance.size,
            meter: Meter::new(allowance).into(),
            start: Instant::now(),
            stop: CancellationToken::new(),
        }
    }

    fn drain(&self, mut lane: impl Read) -> Result<Delivery, Fault> {
        let broken = |cause| Fault::new(Failure::Reset, format!("the stream broke off: {cause}"));
        let (mut buffer, mut position) = (vec![0; Tape::PERIOD], 0);
        loop {
            let length = match lane.read(&mut buffer) {
                Ok(0) => return Err(broken(ErrorKind::UnexpectedEof.into())),
                Err(error) if is_pause(&error) => 0,
                read => read.map_err(broken)?,
            };
            if buffer[..length] != *self.tape.at(position, length) {
                return Err(pattern::corrupted(self.size));
            }
            position += length as u64;
            let mut meter = self.meter.lock();
            if !meter.is_done() {
                meter.record(length as u64, self.start.elapsed());
            }
            if meter.is_done() || self.stop.is_cancelled() {
                return Ok(meter.figure());
            }
        }
    }
}

fn is_pause(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_allowance_is_sent_and_one_wrong_bit_in_it_is_noticed() {
        for size in [1000, 1 << 20] {
            let allowance = Allowance::new(size, Duration::from_secs(600), 2_500_500);
            let mut wire = Vec::new();
            Source::new(JobId(7), allowance).pour(&mut wire).unwrap();
            assert_eq!(wire.len() as u64, allowance.bytes());

            let receive = |job, wire: &[u8]| Sink::new(JobId(job), allowance).drain(wire);
            assert!(receive(7, &wire).is_ok());
            assert!(receive(7, &wire[..2_000_000]).unwrap_err().detail.contains("broke off"));
            assert!(receive(8, &wire).is_err());
            wire[1_999_999] ^= 4;
            assert!(receive(7, &wire).unwrap_err().detail.contains("did not arrive as they were"));
        }
    }
}

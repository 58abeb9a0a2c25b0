//! A port's `umad` device.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use railsight_model::Lid;
use railsight_wire::mad::{Address, Arrival, Class, Mad, MadPort, TransactionId};

use crate::abi::{GlobalRoute, Header};
use crate::descriptor::Descriptor;
use crate::{LocalPort, agents};

/// The well-known Q_Key of queue pair 1.
const GENERAL_Q_KEY: u32 = 0x8001_0000;
/// How often the kernel repeats a window of a long response that is not acknowledged.
const RMPP_RETRIES: u32 = 3;
/// How many requests with a global route header can await their responses.
const GLOBAL_ROUTES: usize = 4096;

/// With this many responses due, letting them gather for a moment costs less than waking for each.
const STREAM: usize = 32;
const GATHERING: Duration = Duration::from_micros(150);

/// A request's sender, and both halves of its transaction id.
type Exchange = (Lid, u32, TransactionId);

pub struct Umad {
    port: LocalPort,
    /// Held open, it sets IsSM.
    issm: Option<Descriptor>,
    device: Device,
    /// The last of a class does its sending.
    agents: Vec<(Class, u32)>,
    /// Virtual functions share a LID, so a response to one needs the GID that its request bore.
    global_routes: VecDeque<(Exchange, GlobalRoute)>,
    has_sent: bool,
    /// Roughly: it goes to zero whenever the port falls quiet.
    responses_due: usize,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

enum Device {
    Kernel(Descriptor),
    /// Never closed, since the preload crashes on a MAD that comes afterwards.
    Preload(&'static Descriptor),
}

impl Device {
    fn open(path: &Path) -> io::Result<Self> {
        let descriptor = open(path)?;
        if !descriptor.is_simulated() {
            descriptor.enable_pkey_index()?;
            return Ok(Self::Kernel(descriptor));
        }
        // The preload queues a MAD of an unregistered class on the last of its eight descriptors,
        // and crashes unless that is open.
        let mut spares: Vec<_> = (1..8).map_while(|_| open(path).ok()).collect();
        std::mem::forget(spares.pop());
        Ok(Self::Preload(Box::leak(Box::new(descriptor))))
    }

    fn descriptor(&self) -> &Descriptor {
        match self {
            Self::Kernel(descriptor) => descriptor,
            Self::Preload(descriptor) => descriptor,
        }
    }

    /// The preload keeps to the old header, whatever it is asked.
    fn header_bytes(&self) -> usize {
        match self {
            Self::Kernel(_) => Header::BYTES,
            Self::Preload(_) => Header::OLD_BYTES,
        }
    }
}

impl Umad {
    /// Until [`MadPort::claim_for_manager`], it can share the port with any other program.
    pub fn open(port: &LocalPort) -> io::Result<Self> {
        let device = Device::open(file(port, port.umad.as_deref())?)?;
        let agents = agents::register_clients(device.descriptor(), port)
            .map_err(|error| explained(error, format!("{port} refuses management datagrams")))?;
        Ok(Self {
            port: port.clone(),
            issm: None,
            device,
            agents,
            global_routes: VecDeque::new(),
            has_sent: false,
            responses_due: 0,
            outgoing: Vec::new(),
            incoming: vec![0; Header::BYTES + Mad::BYTES],
        })
    }

    fn header(&self, to: Address, class: Class) -> io::Result<Header> {
        let Some(&(_, id)) = self.agents.iter().rfind(|agent| agent.0 == class) else {
            let message = format!("{} cannot send MADs of class {:#04x}", self.port, class.0);
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        };
        Ok(Header {
            id,
            qpn: to.queue_pair.to_be_bytes(),
            qkey: if class.is_subnet_management() { 0 } else { GENERAL_Q_KEY }.to_be_bytes(),
            lid: to.lid.0.to_be_bytes(),
            sl: to.service_level,
            path_bits: to.path_bits,
            pkey_index: to.pkey_index,
            ..Header::default()
        })
    }

    fn send(&mut self, header: Header, message: &[u8]) -> io::Result<()> {
        self.outgoing.clear();
        self.outgoing.extend_from_slice(&header.to_bytes()[..self.device.header_bytes()]);
        self.outgoing.extend_from_slice(message);
        match self.device.descriptor().write(&self.outgoing) {
            Ok(()) => self.has_sent = true,
            // Others can cause these: by asking again while we still answer, or from an address that
            // cannot be answered. The datagram is lost, as any may be, and the port is sound.
            Err(error) if self.has_sent && concerns_one_datagram(&error) => {}
            Err(error) => return Err(explained(error, format!("cannot send on {}", self.port))),
        }
        Ok(())
    }

    /// The next thing in the queue that the caller should know of.
    fn take(&mut self) -> io::Result<Option<Arrival>> {
        let header_bytes = self.device.header_bytes();
        loop {
            let outcome = self.device.descriptor().read(&mut self.incoming);
            let header = Header::from_bytes(&self.incoming[..header_bytes]);
            match outcome {
                Ok(length) => {
                    let mad = self.incoming.get(header_bytes..length).map(Mad::from_bytes);
                    if let Some(arrival) = mad.and_then(|mad| self.arrival(&header, mad)) {
                        self.responses_due = self.responses_due.saturating_sub(1);
                        return Ok(Some(arrival));
                    }
                }
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => return Ok(None),
                    // ENOSPC: a long message stays in the queue, and its header tells its length.
                    ErrorKind::StorageFull if header.length as usize > self.incoming.len() => {
                        self.incoming.resize(header.length as usize, 0);
                    }
                    _ => return Err(explained(error, format!("cannot receive on {}", self.port))),
                },
            }
        }
    }

    fn arrival(&mut self, header: &Header, mad: Mad) -> Option<Arrival> {
        let is_request = !mad.method().is_response();
        if header.status != 0 {
            // One of our own has come back. A response bears the transaction id of somebody else.
            return is_request.then(|| Arrival::Unanswered(mad.transaction()));
        }
        let from = Address {
            lid: Lid(u16::from_be_bytes(header.lid)),
            queue_pair: u32::from_be_bytes(header.qpn),
            service_level: header.sl,
            pkey_index: header.pkey_index,
            path_bits: header.path_bits,
        };
        if is_request && header.global.grh_present != 0 {
            self.global_routes.truncate(GLOBAL_ROUTES - 1);
            self.global_routes.push_front((exchange(from, &mad), header.global));
        }
        Some(Arrival::Mad(from, mad))
    }

    fn take_global_route(&mut self, exchange: Exchange) -> Option<GlobalRoute> {
        let index = self.global_routes.iter().position(|entry| entry.0 == exchange)?;
        Some(self.global_routes.remove(index)?.1)
    }
}

impl MadPort for Umad {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn request(&mut self, to: Address, mad: &Mad, timeout: Duration) -> io::Result<()> {
        // With no timeout the kernel expects no response, and drops the one that comes.
        let timeout_ms = timeout.as_millis().clamp(1, i32::MAX as u128) as u32;
        self.responses_due += 1;
        self.send(Header { timeout_ms, ..self.header(to, mad.class())? }, mad.bytes())
    }

    fn respond(&mut self, to: Address, mad: &Mad, length: usize) -> io::Result<()> {
        let mut header = self.header(to, mad.class())?;
        header.global = self.take_global_route(exchange(to, mad)).unwrap_or_default();
        if mad.class() == Class::DIRECTED && mad.directed_destination() == Lid::PERMISSIVE {
            header.lid = Lid::PERMISSIVE.0.to_be_bytes();
        }
        if mad.is_segmented() {
            header.retries = RMPP_RETRIES;
        }
        self.send(header, mad.as_sent(length))
    }

    fn receive(&mut self, deadline: Instant) -> io::Result<Option<Arrival>> {
        if let Some(arrival) = self.take()? {
            return Ok(Some(arrival));
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Ok(None);
        }
        if self.responses_due >= STREAM {
            std::thread::sleep(GATHERING.min(left));
            if let Some(arrival) = self.take()? {
                return Ok(Some(arrival));
            }
        }
        self.device.descriptor().wait(left);
        let arrival = self.take()?;
        if arrival.is_none() {
            self.responses_due = 0;
        }
        Ok(arrival)
    }

    fn claim_for_manager(&mut self) -> io::Result<()> {
        if self.issm.is_some() {
            return Ok(());
        }
        let (port, device) = (&self.port, self.device.descriptor());
        let path = file(port, port.issm.as_deref())?;
        let refusal = |error: io::Error| match error.kind() {
            // Its methods are taken, or its issm device is.
            ErrorKind::InvalidInput | ErrorKind::WouldBlock => io::Error::new(
                ErrorKind::AddrInUse,
                format!(
                    "another subnet manager is running on {port}: stop it, or use another port"
                ),
            ),
            _ => error,
        };
        // IsSM draws queries at once, so the agents come first.
        let servers = agents::register_servers(device, port).map_err(refusal)?;
        match open(path) {
            Ok(issm) => self.issm = Some(issm),
            Err(error) => return agents::unregister(device, &servers).and(Err(refusal(error))),
        }
        self.agents.extend(servers);
        Ok(())
    }
}

fn exchange(peer: Address, mad: &Mad) -> Exchange {
    (peer.lid, mad.agent(), mad.transaction())
}

fn concerns_one_datagram(error: &io::Error) -> bool {
    use libc::{EAGAIN, EINVAL, ENOBUFS, ENOENT, ENOMEM};
    matches!(error.raw_os_error(), Some(EAGAIN | EINVAL | ENOBUFS | ENOENT | ENOMEM))
}

fn file<'a>(port: &LocalPort, path: Option<&'a Path>) -> io::Result<&'a Path> {
    path.ok_or_else(|| {
        let message = format!("{port} lacks a device file for subnet management");
        io::Error::new(ErrorKind::NotFound, message)
    })
}

fn open(path: &Path) -> io::Result<Descriptor> {
    Descriptor::open(path, libc::O_RDWR).map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::PermissionDenied => ". Run as root, or as a user who may write to it",
            ErrorKind::NotFound => ". In a container, pass /dev/infiniband in",
            _ => "",
        };
        io::Error::new(error.kind(), format!("cannot open {}: {error}{advice}", path.display()))
    })
}

fn explained(error: io::Error, what: String) -> io::Error {
    io::Error::new(error.kind(), format!("{what}: {error}"))
}

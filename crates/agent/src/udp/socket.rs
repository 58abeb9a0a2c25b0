//! A UDP socket that tells when and where each datagram arrived.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant, SystemTime};

use nix::cmsg_space;
use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, MultiHeaders, RecvMsg, SockaddrStorage,
    recvmmsg, sendmsg, setsockopt, sockopt,
};
use nix::sys::time::TimeSpec;
use socket2::{Domain, Socket, Type};

/// The kernel grants at most `net.core.rmem_max`.
const RECEIVE_BUFFER_BYTES: usize = 2 << 20;

pub(crate) struct StampedSocket(Socket);

/// Our side of a datagram's journey.
#[derive(Clone, Copy)]
pub(super) struct Doorway {
    pub ip: IpAddr,
    /// 0 leaves the choice to routing.
    pub interface: u32,
}

pub(super) struct Arrival {
    length: usize,
    pub from: SocketAddr,
    pub to: Option<Doorway>,
    pub read_at: Instant,
    /// How long it lay in the socket. None if the wall clock, which stamps use, was set back.
    pub waited: Option<Duration>,
}

impl Arrival {
    fn of(message: &RecvMsg<SockaddrStorage>, read_at: Instant, wall: SystemTime) -> Option<Self> {
        let from = message.address?;
        let from = from
            .as_sockaddr_in()
            .map(|&from| from.into())
            .or_else(|| from.as_sockaddr_in6().map(|&from| from.into()))?;
        let mut arrival = Self { length: message.bytes, from, to: None, read_at, waited: None };
        for item in message.cmsgs().ok()? {
            match item {
                ControlMessageOwned::ScmTimestampns(stamp) => {
                    arrival.waited =
                        wall.duration_since(SystemTime::UNIX_EPOCH + Duration::from(stamp)).ok();
                }
                ControlMessageOwned::Ipv4PacketInfo(info) => {
                    arrival.to = Some(Doorway {
                        ip: info.ipi_addr.s_addr.to_ne_bytes().into(),
                        interface: info.ipi_ifindex.cast_unsigned(),
                    });
                }
                ControlMessageOwned::Ipv6PacketInfo(info) => {
                    arrival.to = Some(Doorway {
                        ip: info.ipi6_addr.s6_addr.into(),
                        interface: info.ipi6_ifindex,
                    });
                }
                _ => {}
            }
        }
        Some(arrival)
    }
}

impl StampedSocket {
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::DGRAM.nonblocking(), None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
            setsockopt(&socket, sockopt::Ipv6RecvPacketInfo, &true)?;
        } else {
            setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?;
        }
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        socket.bind(&address.into())?;
        Ok(Self(socket))
    }

    /// Empties the socket. A datagram longer than `N` is cut short.
    pub(super) fn drain<const N: usize>(
        &self,
        buffers: &mut [[u8; N]],
        mut take: impl FnMut(&mut [u8], &Arrival),
    ) {
        loop {
            let arrivals = self.receive(buffers);
            for (buffer, arrival) in buffers.iter_mut().zip(&arrivals) {
                arrival.iter().for_each(|arrival| take(&mut buffer[..arrival.length], arrival));
            }
            if arrivals.len() < buffers.len() {
                return;
            }
        }
    }

    /// As many datagrams as there are buffers, in one system call.
    fn receive<const N: usize>(&self, buffers: &mut [[u8; N]]) -> Vec<Option<Arrival>> {
        let mut headers =
            MultiHeaders::preallocate(buffers.len(), Some(cmsg_space!(TimeSpec, in6_pktinfo)));
        let mut parts: Vec<_> =
            buffers.iter_mut().map(|buffer| [IoSliceMut::new(buffer)]).collect();
        let messages =
            recvmmsg(self.0.as_raw_fd(), &mut headers, &mut parts, MsgFlags::empty(), None);
        let (read_at, wall) = (Instant::now(), SystemTime::now());
        messages.into_iter().flatten().map(|message| Arrival::of(&message, read_at, wall)).collect()
    }

    pub(super) fn send(&self, datagram: &[u8], from: Doorway, to: SocketAddr) -> io::Result<()> {
        let send = |control| {
            sendmsg(
                self.0.as_raw_fd(),
                &[IoSlice::new(datagram)],
                &[control],
                MsgFlags::empty(),
                Some(&SockaddrStorage::from(to)),
            )
        };
        match from.ip {
            IpAddr::V4(ip) => send(ControlMessage::Ipv4PacketInfo(&in_pktinfo {
                ipi_ifindex: from.interface.cast_signed(),
                ipi_spec_dst: in_addr { s_addr: u32::from_ne_bytes(ip.octets()) },
                ipi_addr: in_addr { s_addr: 0 },
            })),
            IpAddr::V6(ip) => send(ControlMessage::Ipv6PacketInfo(&in6_pktinfo {
                ipi6_ifindex: from.interface,
                ipi6_addr: in6_addr { s6_addr: ip.octets() },
            })),
        }?;
        Ok(())
    }
}

impl AsFd for StampedSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Waits for datagrams, and returns the positions of the sockets that have some.
pub(super) fn readable<'a>(
    sockets: impl IntoIterator<Item = &'a StampedSocket>,
    timeout: Duration,
) -> Vec<usize> {
    let mut polled: Vec<_> =
        sockets.into_iter().map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
    let _an_interruption_only_ends_it_early =
        poll(&mut polled, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX));
    (0..polled.len()).filter(|&at| polled[at].any() == Some(true)).collect()
}

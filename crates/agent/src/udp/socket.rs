//! A UDP socket that tells when and where each datagram arrived.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant, SystemTime};

use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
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
    pub length: usize,
    pub from: SocketAddr,
    pub to: Option<Doorway>,
    pub read_at: Instant,
    /// How long it lay in the socket. None if the wall clock, which stamps use, was set back.
    pub waited: Option<Duration>,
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

    /// None once the socket is empty.
    pub(super) fn receive(&self, buffer: &mut [u8]) -> Option<Arrival> {
        let mut control = [0_u64; 16].map(u64::to_ne_bytes);
        let mut parts = [IoSliceMut::new(buffer)];
        let message = recvmsg::<SockaddrStorage>(
            self.0.as_raw_fd(),
            &mut parts,
            Some(control.as_flattened_mut()),
            MsgFlags::empty(),
        )
        .ok()?;
        let (read_at, wall) = (Instant::now(), SystemTime::now());
        let from = message.address?;
        let from = from
            .as_sockaddr_in()
            .map(|&from| from.into())
            .or_else(|| from.as_sockaddr_in6().map(|&from| from.into()))?;
        let mut arrival = Arrival { length: message.bytes, from, to: None, read_at, waited: None };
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
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    let mut polled: Vec<_> =
        sockets.into_iter().map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
    let _an_interruption_only_ends_it_early =
        poll(&mut polled, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX));
    (0..polled.len()).filter(|&at| polled[at].any() == Some(true)).collect()
}

//! Just enough generic netlink to dump one family's table.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, sockopt};
use nix::sys::time::TimeVal;

/// `struct nlmsghdr`, `struct genlmsghdr` and `struct nlattr`.
const MESSAGE_HEADER: usize = 16;
const COMMAND_HEADER: usize = 4;
const ATTRIBUTE_HEADER: usize = 4;
const ALIGNMENT: usize = 4;
/// The kernel makes no datagram of a dump larger.
const DATAGRAM_BYTES: usize = 32 << 10;

pub(super) struct Netlink {
    socket: OwnedFd,
    buffer: Vec<u8>,
}

/// A command with one attribute, which names what is asked for.
pub(super) struct Request<'a> {
    pub(super) family: u16,
    pub(super) command: u8,
    pub(super) version: u8,
    pub(super) attribute: u16,
    pub(super) name: &'a str,
}

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        let (flags, protocol) = (SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkGeneric);
        let socket = socket::socket(AddressFamily::Netlink, SockType::Raw, flags, protocol)?;
        socket::setsockopt(&socket, sockopt::ReceiveTimeout, &TimeVal::new(1, 0))?;
        Ok(Self { socket, buffer: vec![0; DATAGRAM_BYTES] })
    }

    pub(super) fn family(&mut self, name: &str) -> io::Result<u16> {
        let request = Request {
            family: libc::GENL_ID_CTRL as u16,
            command: libc::CTRL_CMD_GETFAMILY as u8,
            version: 1,
            attribute: libc::CTRL_ATTR_FAMILY_NAME as u16,
            name,
        };
        let mut id = None;
        self.exchange(&request, libc::NLM_F_ACK, |message| {
            id = attribute(message, libc::CTRL_ATTR_FAMILY_ID as u16).and_then(|id| u16_at(id, 0));
        })?;
        id.ok_or_else(malformed)
    }

    /// Hands the attributes of each message to `each`.
    pub(super) fn dump(&mut self, request: &Request, each: impl FnMut(&[u8])) -> io::Result<()> {
        self.exchange(request, libc::NLM_F_DUMP, each)
    }

    fn exchange(
        &mut self,
        request: &Request,
        flags: i32,
        mut each: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let socket = self.socket.as_raw_fd();
        socket::send(socket, &request.encode(flags), MsgFlags::empty())?;
        loop {
            let length = socket::recv(socket, &mut self.buffer, MsgFlags::empty())?;
            let mut rest = &self.buffer[..length];
            while !rest.is_empty() {
                let (kind, flags, body) = next_message(&mut rest).ok_or_else(malformed)?;
                if flags & libc::NLM_F_DUMP_INTR != 0 {
                    return Err(io::Error::other("they changed while they were read"));
                }
                if matches!(kind, libc::NLMSG_DONE | libc::NLMSG_ERROR) {
                    return match body.first_chunk().copied().map_or(0, i32::from_ne_bytes) {
                        0 => Ok(()),
                        code => Err(io::Error::from_raw_os_error(code.saturating_neg())),
                    };
                }
                each(body.get(COMMAND_HEADER..).ok_or_else(malformed)?);
            }
        }
    }
}

impl Drop for Netlink {
    /// WireGuard sends its private and preshared keys unasked.
    fn drop(&mut self) {
        self.buffer.fill(0);
        std::hint::black_box(&self.buffer);
    }
}

impl Request<'_> {
    fn encode(&self, flags: i32) -> Vec<u8> {
        let attribute = ATTRIBUTE_HEADER + self.name.len() + 1;
        let length = MESSAGE_HEADER + COMMAND_HEADER + attribute.next_multiple_of(ALIGNMENT);
        let mut message = Vec::with_capacity(length);
        message.extend((length as u32).to_ne_bytes());
        message.extend(self.family.to_ne_bytes());
        message.extend(((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes());
        message.resize(MESSAGE_HEADER, 0);
        message.extend([self.command, self.version, 0, 0]);
        message.extend((attribute as u16).to_ne_bytes());
        message.extend(self.attribute.to_ne_bytes());
        message.extend(self.name.as_bytes());
        message.resize(length, 0);
        message
    }
}

/// Its type, its flags and its body.
fn next_message<'a>(rest: &mut &'a [u8]) -> Option<(i32, i32, &'a [u8])> {
    let length = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
    let (kind, flags, body) =
        (u16_at(rest, 4)?, u16_at(rest, 6)?, rest.get(MESSAGE_HEADER..length)?);
    *rest = rest.get(length.next_multiple_of(ALIGNMENT)..).unwrap_or_default();
    Some((kind.into(), flags.into(), body))
}

/// The type and the value of each.
fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (length, kind) = (usize::from(u16_at(rest, 0)?), u16_at(rest, 2)?);
        let value = rest.get(ATTRIBUTE_HEADER..length)?;
        rest = rest.get(length.next_multiple_of(ALIGNMENT)..).unwrap_or_default();
        Some((kind & libc::NLA_TYPE_MASK as u16, value))
    })
}

pub(super) fn attribute(bytes: &[u8], wanted: u16) -> Option<&[u8]> {
    attributes(bytes).find_map(|(kind, value)| (kind == wanted).then_some(value))
}

/// The items of an attribute that is a list.
pub(super) fn items(bytes: &[u8], list: u16) -> impl Iterator<Item = &[u8]> {
    attributes(attribute(bytes, list).unwrap_or_default()).map(|(_, item)| item)
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn malformed() -> io::Error {
    io::Error::other("the kernel's answer is malformed")
}

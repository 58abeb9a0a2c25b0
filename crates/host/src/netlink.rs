//! Just enough netlink to ask one question or dump one table.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, sockopt};
use nix::sys::time::TimeVal;

/// `struct nlmsghdr` and `struct nlattr`.
const MESSAGE_HEADER: usize = 16;
const ATTRIBUTE_HEADER: usize = 4;
const ALIGNMENT: usize = 4;
/// The kernel makes no datagram of a dump larger.
const DATAGRAM_BYTES: usize = 32 << 10;

pub(crate) struct Netlink {
    socket: OwnedFd,
    buffer: Vec<u8>,
    /// Of the latest request.
    sequence: u32,
}

pub(crate) struct Request<'a> {
    /// The type of message, which in generic netlink is the family's number.
    pub(crate) kind: u16,
    /// What stands before the attributes. Each reply begins with as many bytes.
    pub(crate) header: &'a [u8],
    pub(crate) attributes: Vec<u8>,
}

impl Netlink {
    pub(crate) fn open(protocol: SockProtocol) -> io::Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC;
        let socket = socket::socket(AddressFamily::Netlink, SockType::Raw, flags, protocol)?;
        socket::setsockopt(&socket, sockopt::ReceiveTimeout, &TimeVal::new(1, 0))?;
        Ok(Self { socket, buffer: vec![0; DATAGRAM_BYTES], sequence: 0 })
    }

    pub(crate) fn family(&mut self, name: &str) -> io::Result<u16> {
        let reply = self.get(&Request {
            kind: libc::GENL_ID_CTRL as u16,
            header: &[libc::CTRL_CMD_GETFAMILY as u8, 1, 0, 0],
            attributes: named(libc::CTRL_ATTR_FAMILY_NAME as u16, name),
        })?;
        let id = attribute(&reply, libc::CTRL_ATTR_FAMILY_ID as u16);
        id.and_then(|id| u16_at(id, 0)).ok_or_else(malformed)
    }

    /// The attributes of the one reply.
    pub(crate) fn get(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        let mut reply = Vec::new();
        self.exchange(request, libc::NLM_F_ACK, |message| reply = message.to_vec())?;
        Ok(reply)
    }

    /// Hands the attributes of each message to `each`.
    pub(crate) fn dump(&mut self, request: &Request, each: impl FnMut(&[u8])) -> io::Result<()> {
        self.exchange(request, libc::NLM_F_DUMP, each)
    }

    fn exchange(
        &mut self,
        request: &Request,
        flags: i32,
        mut each: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let socket = self.socket.as_raw_fd();
        self.sequence = self.sequence.wrapping_add(1);
        socket::send(socket, &request.encode(flags, self.sequence), MsgFlags::empty())?;
        loop {
            let length = socket::recv(socket, &mut self.buffer, MsgFlags::empty())?;
            let mut rest = &self.buffer[..length];
            while !rest.is_empty() {
                // A request that was given up may have left replies behind.
                let is_ours = rest.get(8..12) == Some(&self.sequence.to_ne_bytes());
                let (kind, flags, body) = next_message(&mut rest).ok_or_else(malformed)?;
                if !is_ours {
                    continue;
                }
                if flags & libc::NLM_F_DUMP_INTR != 0 {
                    return Err(io::Error::other("they changed while they were read"));
                }
                if matches!(kind, libc::NLMSG_DONE | libc::NLMSG_ERROR) {
                    return match body.first_chunk().copied().map_or(0, i32::from_ne_bytes) {
                        0 => Ok(()),
                        code => Err(io::Error::from_raw_os_error(code.saturating_neg())),
                    };
                }
                each(body.get(request.header.len()..).ok_or_else(malformed)?);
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
    fn encode(&self, flags: i32, sequence: u32) -> Vec<u8> {
        let length = MESSAGE_HEADER + self.header.len() + self.attributes.len();
        let mut message = Vec::with_capacity(length);
        message.extend((length as u32).to_ne_bytes());
        message.extend(self.kind.to_ne_bytes());
        message.extend(((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes());
        message.extend(sequence.to_ne_bytes());
        message.resize(MESSAGE_HEADER, 0);
        message.extend(self.header);
        message.extend(&self.attributes);
        message
    }
}

/// One attribute, with its padding.
pub(crate) fn encoded(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = ATTRIBUTE_HEADER + value.len();
    let mut bytes = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(length.next_multiple_of(ALIGNMENT), 0);
    bytes
}

pub(crate) fn named(kind: u16, name: &str) -> Vec<u8> {
    encoded(kind, &[name.as_bytes(), &[0]].concat())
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
pub(crate) fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (length, kind) = (usize::from(u16_at(rest, 0)?), u16_at(rest, 2)?);
        let value = rest.get(ATTRIBUTE_HEADER..length)?;
        rest = rest.get(length.next_multiple_of(ALIGNMENT)..).unwrap_or_default();
        Some((kind & libc::NLA_TYPE_MASK as u16, value))
    })
}

pub(crate) fn attribute(bytes: &[u8], wanted: u16) -> Option<&[u8]> {
    attributes(bytes).find_map(|(kind, value)| (kind == wanted).then_some(value))
}

/// The items of an attribute that is a list.
pub(crate) fn items(bytes: &[u8], list: u16) -> impl Iterator<Item = &[u8]> {
    attributes(attribute(bytes, list).unwrap_or_default()).map(|(_, item)| item)
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn malformed() -> io::Error {
    io::Error::other("the kernel's answer is malformed")
}

#[cfg(test)]
pub(crate) mod tests {
    use std::process::Command;

    const PRELUDE: &str = "
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <linux/netlink.h>
#include <linux/dcbnl.h>
#include <linux/ethtool_netlink.h>
static char bytes[4096];
static size_t end;
static void finish(size_t start, int type) {
    memcpy(bytes + start, &(struct nlattr){end - start, type}, NLA_HDRLEN);
    end = NLA_ALIGN(end);
}
#define NEST(type, ...) { size_t start = end; end += NLA_HDRLEN; __VA_ARGS__; finish(start, type); }
#define put(type, value, size) NEST(type, memcpy(bytes + end, value, size); end += size)
#define PUT(type, of, ...) put(type, (&(of){__VA_ARGS__}), sizeof(of))
";

    /// The attributes that `statements` lay out by the kernel's headers. Needs a C compiler.
    pub(crate) fn written_in_c(statements: &str) -> Vec<u8> {
        let dir = tempfile::tempdir().unwrap();
        let (source, program) = (dir.path().join("reply.c"), dir.path().join("reply"));
        let main = format!("int main(void) {{\n{statements}\nfwrite(bytes, 1, end, stdout);\n}}\n");
        std::fs::write(&source, format!("{PRELUDE}{main}")).unwrap();
        let compiled = Command::new("cc").arg(&source).arg("-o").arg(&program).output().unwrap();
        assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
        Command::new(program).output().unwrap().stdout
    }
}

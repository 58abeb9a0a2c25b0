//! The kernel's announcements of changes to links, addresses and routes. Their content is not read.

use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, MsgFlags, NetlinkAddr};
use nix::sys::socket::{SockFlag, SockProtocol, SockType};

/// To links and addresses, and to `more` groups.
pub(crate) fn subscribe(more: i32) -> nix::Result<OwnedFd> {
    const GROUPS: i32 = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR;
    let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    let netlink =
        socket::socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute)?;
    socket::bind(netlink.as_raw_fd(), &NetlinkAddr::new(0, (GROUPS | more).cast_unsigned()))?;
    Ok(netlink)
}

/// Whether there was news. `ENOBUFS` means that there was more than the socket could hold.
pub(crate) fn drain(netlink: &OwnedFd) -> bool {
    const MOST_MESSAGES: usize = 4096;
    let receive = |_| socket::recv(netlink.as_raw_fd(), &mut [0], MsgFlags::empty());
    let news = (0..MOST_MESSAGES).map(receive);
    news.take_while(|message| matches!(message, Ok(_) | Err(Errno::ENOBUFS))).count() > 0
}

//! Waiting for the libraries' file descriptors.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};
use std::{io, ptr};

use crate::error::check;

pub(crate) fn set_nonblocking(fd: RawFd) -> io::Result<()> {
    // SAFETY: this request takes an integer and touches no memory.
    check(unsafe { libc::fcntl(fd, libc::F_SETFL, libc::O_NONBLOCK) })
}

/// Whether `fd` had something to read, or an error to report, before `timeout` passed.
pub(crate) fn readable(fd: RawFd, timeout: Duration) -> io::Result<bool> {
    let start = Instant::now();
    loop {
        let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let left = timespec(timeout.saturating_sub(start.elapsed()));
        // SAFETY: `watched` is one valid entry, and the signal mask is optional.
        let ready = unsafe { libc::ppoll(&mut watched, 1, &left, ptr::null()) };
        match check(ready.min(0)) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|()| ready > 0),
        }
    }
}

pub(crate) fn timespec(duration: Duration) -> libc::timespec {
    libc::timespec {
        tv_sec: duration.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: duration.subsec_nanos().into(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_wait_ends_with_data_or_with_the_timeout() {
        let (reader, mut writer) = io::pipe().unwrap();
        assert!(!readable(reader.as_raw_fd(), Duration::from_micros(100)).unwrap());
        writer.write_all(b"x").unwrap();
        assert!(readable(reader.as_raw_fd(), Duration::MAX).unwrap());
    }
}

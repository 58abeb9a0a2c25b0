//! Failures, sorted by what would cure them.

use std::ffi::c_int;
use std::{fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// libibverbs or librdmacm is not installed.
    NoLibrary,
    NoDevice,
    /// The device is in sysfs, but lacks a driver in libibverbs or a node in `/dev/infiniband`.
    NoProvider,
    Permission,
    /// `RLIMIT_MEMLOCK` leaves no room for the memory that the device must pin.
    LockedMemory,
    AddressInUse,
    NoRoute,
    Timeout,
    Refused,
    /// The device cannot do this at all: EFA, for one, has no RC queue pairs.
    Unsupported,
    Other,
}

/// Reads as a clause that names the call, the device and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} failed on {device}: {cause}")]
pub struct Error {
    pub kind: ErrorKind,
    call: &'static str,
    device: String,
    cause: String,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        call: &'static str,
        device: &str,
        cause: impl fmt::Display,
    ) -> Self {
        Self { kind, call, device: device.into(), cause: cause.to_string() }
    }

    pub(crate) fn os(call: &'static str, device: &str, cause: io::Error) -> Self {
        Self::new(ErrorKind::of(&cause), call, device, cause)
    }

    /// For calls that pin memory: registering it, and on hardware making any queue.
    pub(crate) fn pinning(call: &'static str, device: &str, cause: io::Error) -> Self {
        match locked_memory_limit().filter(|&limit| exceeds(limit, &cause)) {
            Some(limit) => {
                let cause = format!("the locked-memory limit of {} KiB is too low", limit / 1024);
                Self::new(ErrorKind::LockedMemory, call, device, cause)
            }
            None => Self::os(call, device, cause),
        }
    }

    /// For calls that look up the next hop, where a timeout means that ARP or ND went unanswered.
    pub(crate) fn unresolved(self) -> Self {
        match self.kind {
            ErrorKind::Timeout => {
                let cause = "the next hop did not answer address resolution".into();
                Self { kind: ErrorKind::NoRoute, cause, ..self }
            }
            _ => self,
        }
    }
}

impl ErrorKind {
    pub(crate) fn of(cause: &io::Error) -> Self {
        match cause.raw_os_error() {
            // EIO answers every call on a device that has been removed.
            Some(libc::ENODEV | libc::ENXIO | libc::EIO) => Self::NoDevice,
            Some(libc::EACCES | libc::EPERM) => Self::Permission,
            Some(libc::EADDRINUSE) => Self::AddressInUse,
            Some(libc::ENETUNREACH | libc::EHOSTUNREACH | libc::ENETDOWN) => Self::NoRoute,
            Some(libc::ETIMEDOUT) => Self::Timeout,
            Some(libc::ECONNREFUSED | libc::ECONNRESET) => Self::Refused,
            Some(libc::EOPNOTSUPP | libc::ENOSYS | libc::EPROTONOSUPPORT) => Self::Unsupported,
            _ => Self::Other,
        }
    }
}

/// Reads a return value. Some calls return an `errno`, others -1 with `errno` set.
pub(crate) fn check(result: c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        errno => Err(io::Error::from_raw_os_error(errno.saturating_abs())),
    }
}

/// An operation that a provider may have left out of its table.
pub(crate) fn provided<F>(operation: Option<F>) -> io::Result<F> {
    operation.ok_or_else(|| io::Error::from_raw_os_error(libc::EOPNOTSUPP))
}

/// The kernel refuses to pin with EPERM when the limit is zero, and with ENOMEM beyond it.
fn exceeds(limit: u64, cause: &io::Error) -> bool {
    matches!((cause.raw_os_error(), limit), (Some(libc::EPERM), 0) | (Some(libc::ENOMEM), _))
}

fn locked_memory_limit() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_call_the_device_and_the_cause() {
        let error = Error::os("ibv_create_qp", "efa_0", check(libc::EOPNOTSUPP).unwrap_err());
        assert_eq!(error.kind, ErrorKind::Unsupported);
        assert!(error.to_string().starts_with("ibv_create_qp failed on efa_0: Operation not supp"));
    }

    #[test]
    fn a_denial_is_blamed_on_locked_memory_only_when_the_limit_is_zero() {
        let errno = io::Error::from_raw_os_error;
        assert!(exceeds(0, &errno(libc::EPERM)));
        assert!(!exceeds(65_536, &errno(libc::EPERM)));
        assert!(exceeds(65_536, &errno(libc::ENOMEM)));
        assert!(!exceeds(0, &errno(libc::EINVAL)));
    }
}

//! What verbs' errors mean, and what cures them.

use railsight_model::{Failure, Problem};
use railsight_verbs::{Error, ErrorKind, ProbeError};

use crate::fault::Fault;

pub(super) fn failure(error: &Error) -> Failure {
    match error.kind {
        ErrorKind::NoDevice | ErrorKind::NoProvider | ErrorKind::NoLibrary => Failure::NoDevice,
        ErrorKind::Permission => Failure::Permission,
        ErrorKind::LockedMemory => Failure::LockedMemory,
        ErrorKind::NoRoute => Failure::NoRoute,
        ErrorKind::Timeout => Failure::Timeout,
        ErrorKind::Refused => Failure::Refused,
        ErrorKind::AddressInUse | ErrorKind::Unsupported | ErrorKind::Other => Failure::Other,
    }
}

pub(super) fn problem(error: &Error) -> Problem {
    let cure = match error.kind {
        ErrorKind::NoLibrary => {
            "Install rdma-core's libraries (on Debian: libibverbs1, librdmacm1 and ibverbs-providers)."
        }
        ErrorKind::NoProvider => {
            "Install the device's provider (on Debian: ibverbs-providers) and load ib_uverbs and rdma_ucm; a container also needs /dev/infiniband."
        }
        ErrorKind::Permission => {
            "Give this user read and write access to /dev/infiniband/* (rdma-core's udev rules do), or run the agent as root."
        }
        ErrorKind::LockedMemory => {
            "Raise the memlock limit (`ulimit -l unlimited`, or LimitMEMLOCK=infinity in its systemd unit), or grant CAP_IPC_LOCK."
        }
        ErrorKind::Unsupported => "Leave the device out with --nics, or use --transport udp.",
        _ => "Look in `dmesg` for errors of its driver.",
    };
    Problem::new(error.to_string(), cure)
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(failure(&error), error)
    }
}

impl From<ProbeError> for Fault {
    fn from(error: ProbeError) -> Self {
        let failure = match error {
            ProbeError::Timeout => Failure::Timeout,
            ProbeError::RemoteAccess => Failure::RemoteAccess,
            ProbeError::Flushed => Failure::Reset,
            ProbeError::Other(_) => Failure::Other,
        };
        Self::new(failure, error)
    }
}

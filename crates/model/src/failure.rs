//! Why a path gave no measurement.

use crate::vocabulary;

vocabulary! {
    /// A fixed set, because it becomes a metric label.
    pub enum Failure {
        /// The probe, or the connection request, was not answered in time.
        Timeout = "connection timeout",
        /// The target's address could not be resolved or routed to.
        NoRoute = "no route to host",
        Refused = "connection refused",
        Reset = "connection reset",
        LocalPortDown = "local port down",
        RemotePortDown = "remote port down",
        /// The peer's agent did not answer on its probe port.
        AgentUnreachable = "agent unreachable",
        Authentication = "authentication failed",
        NoDevice = "no such device",
        /// The port no longer has the address, GID or partition that the plan names.
        NoAddress = "address not available",
        Permission = "permission denied",
        LockedMemory = "locked memory limit",
        QueuePairLimit = "queue pair limit",
        RemoteAccess = "remote access error",
        Protocol = "protocol error",
        #[serde(other)]
        Other = "device error",
    }
}

impl Failure {
    /// Whether a packet was due to cross the fabric and did not. The rest are faults of an agent,
    /// or a port's state, which its own host reports.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Timeout | Self::NoRoute)
    }
}

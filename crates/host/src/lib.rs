//! What this machine has: RDMA ports, interfaces and LLDP neighbours.

//! Tests on the kernel's own RDMA drivers, in a virtual machine.
//!
//! Each test boots `lab/rdma-vm`, which runs this same test binary, and that one test, inside.
//! A boot is slow, so a test is a sequence of named steps.

mod faults;
mod iwarp;
mod mesh;
mod routed;
mod separate_hosts;
mod streams;
mod umad;

use crate::support::cluster::{Agent, Cluster};

/// Node `i` of a folded lab, where all nodes see all devices and each must pick its own.
fn agent(cluster: &Cluster, node: usize, arguments: &str) -> Agent {
    cluster.agent(&format!("node-{node}"), &format!("--nics 'interface=n{node}r*' {arguments}"))
}

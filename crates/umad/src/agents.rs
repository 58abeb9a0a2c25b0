//! Agents: the kernel's record of who sends and receives each class of MAD on a port.

use std::ffi::c_ulong;
use std::io;

use railsight_wire::mad::{Class, Method};

use crate::LocalPort;
use crate::abi::Registration;
use crate::descriptor::Descriptor;

const CLASSES: [Class; 4] =
    [Class::DIRECTED, Class::LID_ROUTED, Class::ADMINISTRATION, Class::PERFORMANCE];

const GET_TRACE_TABLE: Method = Method(0x13);
const GET_MULTI: Method = Method(0x14);

/// The requests that a manager is sent. On a port, each can have only one recipient.
const SERVED: [(Class, &[Method]); 3] = [
    (Class::DIRECTED, &[Method::GET, Method::SET]),
    (Class::LID_ROUTED, &[Method::GET, Method::SET, Method::TRAP]),
    (
        Class::ADMINISTRATION,
        &[Method::GET, Method::SET, Method::GET_TABLE, GET_TRACE_TABLE, GET_MULTI, Method::DELETE],
    ),
];

/// Agents that hear only the responses to their own requests, and so disturb nobody.
pub(crate) fn register_clients(
    device: &Descriptor,
    port: &LocalPort,
) -> io::Result<Vec<(Class, u32)>> {
    register(device, port, &CLASSES.map(|class| (class, &[][..])))
}

pub(crate) fn register_servers(
    device: &Descriptor,
    port: &LocalPort,
) -> io::Result<Vec<(Class, u32)>> {
    register(device, port, &SERVED)
}

/// Registers an agent for each class that the port has a queue pair for, or else for none.
fn register(
    device: &Descriptor,
    port: &LocalPort,
    wanted: &[(Class, &[Method])],
) -> io::Result<Vec<(Class, u32)>> {
    let mut agents = Vec::new();
    for &(class, methods) in wanted {
        if port.carries_smps || !class.is_subnet_management() {
            match device.register(registration(class, methods)) {
                Ok(agent) => agents.push((class, agent)),
                Err(error) => return unregister(device, &agents).and(Err(error)),
            }
        }
    }
    Ok(agents)
}

pub(crate) fn unregister(device: &Descriptor, agents: &[(Class, u32)]) -> io::Result<()> {
    agents.iter().try_for_each(|&(_, agent)| device.unregister(agent))
}

fn registration(class: Class, methods: &[Method]) -> Registration {
    let is_administration = class == Class::ADMINISTRATION;
    let mut method_mask = Registration::default().method_mask;
    for method in methods.iter().map(|method| u32::from(method.0)) {
        method_mask[(method / c_ulong::BITS) as usize] |= 1 << (method % c_ulong::BITS);
    }
    Registration {
        method_mask,
        qpn: u8::from(!class.is_subnet_management()),
        mgmt_class: class.0,
        mgmt_class_version: if is_administration { 2 } else { 1 },
        // The kernel then cuts up long messages, and joins them.
        rmpp_version: is_administration.into(),
        ..Registration::default()
    }
}

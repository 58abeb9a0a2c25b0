//! What the jobs on a running subnet would lose if we took it over. Writes nothing.

use std::io;

use railsight_model::ib::{Key, PortId};
use railsight_model::{Pkey, text};
use railsight_wire::mad::Capabilities;

use super::{Brief, pkeys, qos};
use crate::exchange::Exchange;
use crate::{Subnet, read};

/// How the adapters inside NVIDIA's switches that do SHARP's arithmetic describe themselves.
const AGGREGATION_NODE: &str = "Aggregation Node";

#[derive(Default)]
pub(super) struct Objections {
    /// One sentence for each loss.
    pub all: Vec<String>,
    /// Some ports did not answer, perhaps because the subnet has changed since its discovery.
    pub is_uncertain: bool,
}

pub(super) fn objections(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    brief: &Brief,
) -> io::Result<Objections> {
    let mut running: Vec<_> =
        subnet.ports_in_use().filter(|&port| subnet.is_running(port)).collect();
    if running.iter().all(|port| port.number.0 == 0) {
        return Ok(Objections::default());
    }
    running.sort_by_key(|&port| subnet.topology[port.node].is_switch());
    let (other_qos, faults) = qos::compare(exchange, subnet, &brief.settings, &running)?;
    let faults = faults.into_iter().chain(read::pkeys(exchange, subnet, &running)?);
    let unread: Vec<_> =
        faults.filter(|fault| fault.refusal.is_none()).map(|fault| fault.port).collect();
    let objections = [
        some(subnet, &unread)
            .map(|those| format!("the P_Key and QoS tables of {those} could not be read")),
        partitions(subnet, brief, &running),
        lmc(subnet, brief, &running),
        prefix(subnet, brief, &running),
        m_key(subnet, brief, &running),
        quality_of_service(subnet, &other_qos),
        adaptive_routing(exchange, subnet)?,
        sharp(subnet, &running),
    ];
    Ok(Objections {
        all: objections.into_iter().flatten().collect(),
        is_uncertain: !unread.is_empty(),
    })
}

/// `3 ports (leaf1[2] among them)`.
fn some(subnet: &Subnet, ports: &[PortId]) -> Option<String> {
    let first = subnet.topology.port_name(*ports.first()?);
    Some(if ports.len() == 1 {
        first
    } else {
        format!("{} ({first} among them)", text::count(ports.len(), "port"))
    })
}

fn end_ports(subnet: &Subnet, ports: &[PortId], test: impl Fn(PortId) -> bool) -> Vec<PortId> {
    ports.iter().copied().filter(|&port| subnet.is_end_port(port) && test(port)).collect()
}

pub(super) fn key_list(keys: &[Pkey]) -> String {
    let keys: Vec<_> = keys.iter().filter(|key| !key.is_empty()).collect();
    if keys.is_empty() { "none".into() } else { text::list(keys) }
}

fn partitions(subnet: &Subnet, brief: &Brief, running: &[PortId]) -> Option<String> {
    let policy = pkeys::Policy::new(&brief.partitions, brief.settings.allow_both_pkeys);
    let change = |port: PortId| {
        let owner = read::pkey_owner(subnet, port).filter(|_| subnet[port].done.reading_pkeys)?;
        let (present, info) = (&subnet[port].pkeys, &subnet[owner].info);
        let table = |is_manager| {
            policy
                .keys(subnet, owner, is_manager)
                .arrange(present, read::pkey_capacity(subnet, port))
                .0
        };
        // What the file gives to SELF passes from one manager's port to the next. That is no loss.
        let has_manager =
            info.capabilities().has(Capabilities::IS_SM) || info.lid() == info.master_lid();
        let wanted = table(false);
        (wanted != *present && !(has_manager && table(true) == *present)).then_some((port, wanted))
    };
    let (ports, tables): (Vec<_>, Vec<_>) = running.iter().filter_map(|&port| change(port)).unzip();
    some(subnet, &ports).map(|those| {
        let (from, to) = (key_list(&subnet[ports[0]].pkeys), key_list(&tables[0]));
        format!(
            "it would change the P_Key tables of {those} from [{from}] to [{to}]: give the subnet's own partitions file"
        )
    })
}

fn prefix(subnet: &Subnet, Brief { settings, .. }: &Brief, running: &[PortId]) -> Option<String> {
    let wanted = settings.subnet_prefix;
    let ports = end_ports(subnet, running, |port| subnet[port].info.subnet_prefix() != wanted);
    let (those, present) = (some(subnet, &ports)?, subnet[ports[0]].info.subnet_prefix());
    Some(format!(
        "it would change the subnet prefix of {those} from {present:#018x} to {wanted:#018x}: give an opensm.conf whose subnet_prefix is the subnet's"
    ))
}

fn m_key(subnet: &Subnet, Brief { settings, .. }: &Brief, running: &[PortId]) -> Option<String> {
    let has_another = |port: PortId| match subnet[port].info.m_key() {
        Key::NONE => {
            subnet[port].info.m_key_protection() > 0 && settings.m_key_protection_level == 0
        }
        key => key != settings.m_key,
    };
    let those = some(subnet, &end_ports(subnet, running, has_another))?;
    Some(format!("the M_Key of {those} is not ours: set m_key in opensm.conf"))
}

fn lmc(subnet: &Subnet, Brief { settings, .. }: &Brief, running: &[PortId]) -> Option<String> {
    let wanted = settings.lmc.get();
    let differs =
        |port: PortId| wanted != 0 && port.number.0 != 0 && subnet[port].info.lmc() != wanted;
    let those = some(subnet, &end_ports(subnet, running, differs))?;
    Some(format!("it would change the LIDs of {those}, whose LMC is not {wanted}"))
}

fn quality_of_service(subnet: &Subnet, ports: &[PortId]) -> Option<String> {
    some(subnet, ports).map(|those| {
        format!(
            "it would change the QoS tables (SL-to-VL or arbitration) of {those}: give the opensm.conf that has the subnet's qos options"
        )
    })
}

fn adaptive_routing(exchange: &mut Exchange, subnet: &mut Subnet) -> io::Result<Option<String>> {
    let answers = read::adaptive_routing(exchange, subnet)?;
    let enabled: Vec<_> = answers.into_iter().filter(|&(_, is_on)| is_on).collect();
    Ok((!enabled.is_empty()).then(|| {
        let names = text::list(enabled.iter().map(|&(switch, _)| subnet.topology[switch].name()));
        format!("it would lose adaptive routing, which is on in {names} and which railsight does not manage")
    }))
}

fn sharp(subnet: &Subnet, running: &[PortId]) -> Option<String> {
    let nodes = end_ports(subnet, running, |port| {
        subnet.topology[port.node].description.contains(AGGREGATION_NODE)
    });
    (!nodes.is_empty()).then(|| {
        let count = text::count(nodes.len(), "active aggregation node");
        format!("it would lose SHARP, which has {count} here and which railsight does not manage")
    })
}

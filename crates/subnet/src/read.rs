//! What both a manager and a scan read after discovery: forwarding tables, P_Key tables and SMInfo.

use std::collections::BTreeMap;
use std::io;

use railsight_model::ib::{NodeId, PortId, PortNumber, Table};
use railsight_model::{Lid, Pkey};
use railsight_wire::mad::{AttributeId, Capabilities, PkeyBlock, PortInfo, PortState};
use railsight_wire::mad::{SmInfo, SwitchInfo};

use crate::Subnet;
use crate::exchange::Exchange;
use crate::smp::{Fault, Smp};

const NVIDIA: u32 = 0x02c9;

/// The highest LID that `switch` forwards. `None` if its table is not in force, and holds anything.
pub(crate) fn top(switch: &SwitchInfo) -> Option<Lid> {
    Some(switch.linear_top()).filter(|top| top.is_unicast() && top.0 < switch.linear_cap())
}

/// The routes in force on `switches`. The table of one with a fault has gaps.
pub(crate) fn tables(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    switches: impl IntoIterator<Item = NodeId>,
) -> io::Result<(BTreeMap<NodeId, Table>, Vec<Fault>)> {
    let blank = |switch: NodeId| {
        (switch, top(&subnet[switch].switch).map(Table::empty).unwrap_or_default())
    };
    let mut tables: BTreeMap<_, _> = switches.into_iter().map(blank).collect();
    let blocks = |(&switch, table): (&NodeId, &Table)| {
        let port = switch.port(PortNumber::MANAGEMENT);
        (0..table.blocks().len() as u16).map(move |block| (port, block))
    };
    let steps: Vec<_> = tables.iter().flat_map(blocks).collect();
    let faults = exchange.each(
        subnet,
        steps,
        |_, _, &block| Smp::get(AttributeId::LINEAR_FORWARDING, block.into()),
        |_, port, block, entries| {
            tables.get_mut(&port.node)?.blocks_mut()[usize::from(block)] = entries;
            None
        },
    )?;
    for (&switch, table) in &mut tables {
        let in_force = top(&subnet[switch].switch).map_or(0, |top| top.index() + 1);
        table.entries_mut()[in_force..].fill(PortNumber::NO_ROUTE.0);
    }
    Ok((tables, faults))
}

/// Whether it is on, for each switch that answers. No standard attribute tells, so only NVIDIA's
/// are asked: the lowest bit in the first word of their AdaptiveRoutingInfo.
pub(crate) fn adaptive_routing(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
) -> io::Result<BTreeMap<NodeId, bool>> {
    let theirs = subnet.switches().filter(|port| subnet.topology[port.node].vendor_id == NVIDIA);
    let steps: Vec<_> = theirs.map(|port| (port, ())).collect();
    let mut answers = BTreeMap::new();
    exchange.each(
        subnet,
        steps,
        |_, _, ()| Smp::get(AttributeId::ADAPTIVE_ROUTING_INFO, 0),
        |_, port, (), info| {
            answers.insert(port.node, info[3] & 1 == 1);
            None
        },
    )?;
    Ok(answers)
}

pub(crate) fn trimmed(mut table: Vec<Pkey>) -> Box<[Pkey]> {
    table.iter_mut().filter(|key| key.is_empty()).for_each(|key| *key = Pkey(0));
    while table.pop_if(|key| key.is_empty()).is_some() {}
    table.into()
}

/// The end port whose keys `port` is to hold. Ports between switches pass everything.
pub(crate) fn pkey_owner(subnet: &Subnet, port: PortId) -> Option<PortId> {
    let owner = if subnet.is_end_port(port) {
        Some(port)
    } else {
        subnet.topology[port].peer().filter(|&far| subnet.is_end_port(far))
    };
    owner.filter(|_| pkey_capacity(subnet, port) > 0)
}

pub(crate) fn pkey_capacity(subnet: &Subnet, port: PortId) -> usize {
    let device = &subnet[port.node];
    let is_end = subnet.is_end_port(port);
    usize::from(if is_end { device.info.partition_cap() } else { device.switch.enforcement_cap() })
}

/// Reads the P_Key tables that are not yet known.
pub(crate) fn pkeys(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    ports: &[PortId],
) -> io::Result<Vec<Fault>> {
    let unread =
        |&&port: &&PortId| !subnet[port].done.reading_pkeys && pkey_owner(subnet, port).is_some();
    let steps: Vec<_> = ports.iter().filter(unread).map(|&port| (port, Vec::new())).collect();
    exchange.each(
        subnet,
        steps,
        |_, port, so_far: &Vec<Pkey>| {
            Smp::get(
                AttributeId::PKEY_TABLE,
                PkeyBlock::modifier(port.number, so_far.len() / PkeyBlock::KEYS),
            )
        },
        |subnet, port, mut table, block| {
            table.extend(PkeyBlock::from(block).0);
            let capacity = pkey_capacity(subnet, port);
            if table.len() < capacity && !is_as_after_reset(subnet, port) {
                return Some(table);
            }
            table.truncate(capacity);
            (subnet[port].pkeys, subnet[port].done.reading_pkeys) = (trimmed(table), true);
            None
        },
    )
}

/// A port that no manager has touched holds the default key and no other, so one block tells all.
fn is_as_after_reset(subnet: &Subnet, port: PortId) -> bool {
    let end = subnet.end_info(port);
    subnet[port].info.state() == PortState::INITIALIZE
        && !end.lid().is_unicast()
        && !end.capabilities().has(Capabilities::PKEYS_SURVIVE_RESET)
}

pub(crate) fn runs_a_manager(info: &PortInfo) -> bool {
    info.capabilities().has(Capabilities::IS_SM)
        && !info.capabilities().has(Capabilities::SM_DISABLED)
}

/// The SMInfo of those `ports` that answer `question`.
pub(crate) fn managers(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    ports: &[PortId],
    question: Smp,
) -> io::Result<Vec<(PortId, SmInfo)>> {
    let mut answers = Vec::new();
    exchange.each(
        subnet,
        ports.iter().map(|&port| (port, ())),
        |_, _, ()| question,
        |_, port, (), reply| {
            answers.push((port, SmInfo(reply)));
            None
        },
    )?;
    Ok(answers)
}

//! SL-to-VL and arbitration tables.
//!
//! With QoS settings, every table is compared with them. Without, any table that treats all lanes
//! alike will do, and one that does not is replaced by the standard one.

use std::collections::BTreeSet;
use std::io;

use railsight_model::ib::{LaneShare, PortId, PortNumber, PortQos, SlToVl};
use railsight_model::ib::{SmSettings, VirtualLane};
use railsight_wire::mad::{ArbitrationBlock, Attribute, AttributeId, Capabilities};
use railsight_wire::mad::{PortInfo, SlToVlTable};

use crate::Subnet;
use crate::exchange::Exchange;
use crate::smp::{Fault, Smp};

/// One SMP's worth of a port's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    /// For packets that came in by this port, or by any.
    Map(Option<PortNumber>),
    Arbitration {
        high: bool,
        block: usize,
        entries: usize,
    },
}

impl Part {
    /// With `every_input`, a switch that has a map for each pair of ports gives them all.
    fn all(subnet: &Subnet, port: PortId, every_input: bool) -> impl Iterator<Item = Self> + use<> {
        let (node, info) = (&subnet.topology[port.node], &subnet[port].info);
        let takes_part = port.number.0 != 0 || node.enhanced_port_0;
        let has_lanes = takes_part && info.vl_cap() > 1;
        let has_map = has_lanes || takes_part && node.is_switch();
        let has_map = has_map
            && (!subnet.is_end_port(port) || info.capabilities().has(Capabilities::SL_MAPPING));
        let one_by_one =
            node.is_switch() && every_input && !subnet[port.node].switch.optimised_sl_to_vl();
        let inputs = (0..=if one_by_one { node.port_count() } else { 0 }).filter(move |_| has_map);
        let sizes = [(false, info.arbitration_low_cap()), (true, info.arbitration_high_cap())];
        let blocks = sizes.into_iter().filter(move |_| has_lanes).flat_map(|(high, size)| {
            (0..2).filter_map(move |block| {
                let rest = usize::from(size).saturating_sub(block * ArbitrationBlock::ENTRIES);
                let entries = rest.min(ArbitrationBlock::ENTRIES);
                (entries > 0).then_some(Self::Arbitration { high, block, entries })
            })
        });
        inputs.map(move |input| Self::Map(one_by_one.then_some(PortNumber(input)))).chain(blocks)
    }

    fn get(self, subnet: &Subnet, port: PortId) -> Smp {
        let number =
            if subnet.topology[port.node].is_switch() { port.number } else { PortNumber(0) };
        match self {
            Self::Map(input) => Smp::get(
                AttributeId::SL_TO_VL,
                SlToVlTable::modifier(input.unwrap_or(number), number),
            ),
            Self::Arbitration { high, block, .. } => {
                Smp::get(AttributeId::ARBITRATION, ArbitrationBlock::modifier(number, high, block))
            }
        }
    }

    fn set(self, subnet: &Subnet, port: PortId, qos: &PortQos) -> Smp {
        let Smp { attribute, modifier, .. } = self.get(subnet, port);
        let is_for_all = self == Self::Map(None) && subnet.topology[port.node].is_switch();
        let flag = if is_for_all { SlToVlTable::ALL_INPUTS } else { 0 };
        Smp::set(attribute, modifier | flag, self.contents(qos, lanes(subnet, port)))
    }

    /// Lanes that the link does not have are folded onto those that it has.
    fn contents(self, qos: &PortQos, lanes: u8) -> Attribute {
        let fold = |lane: VirtualLane| {
            if lane == VirtualLane::MANAGEMENT { lane } else { VirtualLane(lane.0 % lanes) }
        };
        match self {
            Self::Map(_) => SlToVlTable(qos.sl_to_vl.map(fold)).into(),
            Self::Arbitration { high, block, entries } => {
                let table = if high { &qos.high } else { &qos.low };
                let mut shares = table.iter().skip(block * ArbitrationBlock::ENTRIES).take(entries);
                let share =
                    |_| shares.next().map(|&share| LaneShare { lane: fold(share.lane), ..share });
                ArbitrationBlock(std::array::from_fn(share).map(Option::unwrap_or_default)).into()
            }
        }
    }

    fn agree(self, a: Attribute, b: Attribute) -> bool {
        match self {
            Self::Map(_) => SlToVlTable::from(a) == SlToVlTable::from(b),
            Self::Arbitration { entries, .. } => {
                let served = |table| {
                    ArbitrationBlock::from(table)
                        .0
                        .into_iter()
                        .take(entries)
                        .filter(|s| s.weight > 0)
                };
                served(a).eq(served(b))
            }
        }
    }
}

fn lanes(subnet: &Subnet, port: PortId) -> u8 {
    PortInfo::lanes(subnet[port].info.operational_vls())
}

/// What has been seen so far of a port's tables.
#[derive(Clone, Copy, Default)]
struct Reading {
    next: usize,
    /// The number of lanes that the map deals the service levels out to.
    dealt_to: Option<u8>,
    weights: [u16; 16],
}

impl Reading {
    /// Whether the tables may still be plain.
    fn add(&mut self, part: Part, contents: Attribute) -> bool {
        match part {
            Part::Map(_) => self.dealt_to = dealt_to(&SlToVlTable::from(contents).0),
            Part::Arbitration { entries, .. } => {
                for share in &ArbitrationBlock::from(contents).0[..entries] {
                    self.weights[usize::from(share.lane.0)] += u16::from(share.weight);
                }
                return true;
            }
        }
        self.dealt_to.is_some()
    }

    fn serves_lanes_alike(&self, lanes: u8) -> bool {
        let used = &self.weights[..self.dealt_to.unwrap_or(1).min(lanes).into()];
        used.len() == 1 || used.iter().all(|&weight| weight > 0 && weight == used[0])
    }
}

/// `n` if service level `s` takes lane `s mod n`. Devices differ on the last, which is left out.
fn dealt_to(map: &SlToVl) -> Option<u8> {
    (1..=15).find(|lanes| (0..15).all(|level| map[usize::from(level)].0 == level % lanes))
}

/// Marks the ports whose tables are right as done. Returns those whose tables are not.
pub(super) fn compare(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    ports: &[PortId],
) -> io::Result<(Vec<PortId>, Vec<Fault>)> {
    let is_exact = settings.qos.is_some();
    let mut ports: Vec<_> = ports.iter().copied().filter(|&port| !subnet[port].done.qos).collect();
    ports.retain(|&port| {
        subnet[port].done.qos = Part::all(subnet, port, false).next().is_none();
        !subnet[port].done.qos
    });
    ports.sort_unstable();
    // A switch has thousands of tables, which are all as they left the factory or all set by a
    // manager. Without settings to hold them to, its first and last port speak for the rest.
    let same_switch = |a: &PortId, b: &PortId| {
        !is_exact && a.node == b.node && subnet.topology[a.node].is_switch()
    };
    let groups: Vec<_> = ports.chunk_by(same_switch).collect();
    let witnesses = |group: &[PortId]| BTreeSet::from([group[0], group[group.len() - 1]]);
    let part = |subnet: &Subnet, port, index| Part::all(subnet, port, is_exact).nth(index);
    let mut wrong = BTreeSet::new();
    let faults = exchange.each(
        subnet,
        groups.iter().flat_map(|group| witnesses(group)).map(|port| (port, Reading::default())),
        |subnet, port, reading| {
            part(subnet, port, reading.next).unwrap_or(Part::Map(None)).get(subnet, port)
        },
        |subnet, port, mut reading, found| {
            let (this, lanes) = (part(subnet, port, reading.next)?, lanes(subnet, port));
            reading.next += 1;
            let is_last = part(subnet, port, reading.next).is_none();
            let is_right = match subnet.qos(settings, port) {
                Some(qos) => this.agree(found, this.contents(qos, lanes)),
                None => reading.add(this, found) && (!is_last || reading.serves_lanes_alike(lanes)),
            };
            if !is_right {
                wrong.insert(port);
            }
            subnet[port].done.qos = is_right && is_last;
            (is_right && !is_last).then_some(reading)
        },
    )?;
    let mut differing = Vec::new();
    for group in groups {
        let is_right = witnesses(group).iter().all(|&port| subnet[port].done.qos);
        group.iter().for_each(|&port| subnet[port].done.qos = is_right);
        if !witnesses(group).is_disjoint(&wrong) {
            differing.extend(group);
        }
    }
    Ok((differing, faults))
}

/// Writes all the tables of `ports`.
pub(super) fn write(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    settings: &SmSettings,
    ports: &[PortId],
) -> io::Result<Vec<Fault>> {
    let standard = PortQos::default();
    let steps =
        ports.iter().filter_map(|&port| Some((port, (Part::all(subnet, port, true).next()?, 1))));
    let steps: Vec<_> = steps.collect();
    exchange.each(
        subnet,
        steps,
        |subnet, port, (part, _)| {
            part.set(subnet, port, subnet.qos(settings, port).unwrap_or(&standard))
        },
        |subnet, port, (_, written), _| {
            let next = Part::all(subnet, port, true).nth(written);
            subnet[port].done.qos = next.is_none();
            Some((next?, written + 1))
        },
    )
}

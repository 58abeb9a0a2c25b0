//! Follows cables by directed route, and brings a [`Subnet`] up to date with what is there. Writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use railsight_model::Guid;
use railsight_model::ib::{Node, NodeId, NodeKind, PortId, PortNumber};
use railsight_wire::mad::{
    Attribute, AttributeId, NodeDescription, NodeInfo, PortInfo, PortState, SwitchInfo,
};
use rustc_hash::FxHashMap;

use crate::Subnet;
use crate::agenda::Agenda;
use crate::exchange::{Exchange, Job};
use crate::smp::{Fault, Reply, Smp};
use crate::subnet::Done;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Description,
    Switch,
    Port,
    /// NodeInfo from the far end of the cable.
    Probe,
}

/// Why a link that is up leads nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeadEnd {
    Unanswered(Fault),
    /// It claims a GUID that the port in the subnet has.
    Duplicate(Guid, PortId),
    /// Its NodeInfo contradicts itself.
    Senseless,
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// End ports that could not be reached before, or have been reset.
    pub arrived: BTreeSet<PortId>,
    pub linked: Vec<(PortId, PortId)>,
    pub lost: Vec<(PortId, PortId)>,
    /// Ports without a link in use that are now down.
    pub fell: Vec<PortId>,
    /// Switches that reported a change.
    pub stirred: BTreeSet<NodeId>,
    pub dead_ends: BTreeMap<PortId, DeadEnd>,
    /// Of nodes that were there before.
    pub faults: Vec<Fault>,
}

/// When to follow a cable: each turn begins when all of the earlier ones are done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    Now,
    Later,
    Last,
}

/// What is known of a subnet before it is explored.
pub(crate) trait Foresight {
    /// The answer that `step` would get, if there is no need to ask.
    fn recall(&mut self, subnet: &Subnet, port: PortId, step: Step) -> Option<Attribute>;

    fn turn(&mut self, subnet: &Subnet, port: PortId) -> Turn;
}

/// Discovers the whole subnet. `None` if our own node does not answer.
pub(crate) fn discover(exchange: &mut Exchange) -> io::Result<Option<(Subnet, Changes)>> {
    discover_with(exchange, None)
}

/// Discovers the whole subnet, but does not ask what `foresight` knows, unless something is amiss.
pub(crate) fn discover_with(
    exchange: &mut Exchange,
    foresight: Option<&mut dyn Foresight>,
) -> io::Result<Option<(Subnet, Changes)>> {
    /// A node that is missed may be the master, so dead ends are doubted.
    const ROUNDS: usize = 3;
    let local = exchange.ask_local(AttributeId::NODE_INFO)?.map(NodeInfo);
    let Some((local, kind)) = local.and_then(|info| Some((info, sensible(&info)?))) else {
        return Ok(None);
    };
    exchange.reception.me.set_guid(local.port_guid());
    let mut subnet = Subnet::new(&local, kind);
    let mut changes = Changes::default();
    let steps = first_steps(&subnet, subnet.local);
    explore_with(exchange, &mut subnet, &mut changes, steps, foresight)?;
    if !changes.faults.is_empty() {
        return Ok(None);
    }
    for _ in 1..ROUNDS {
        let steps: Vec<_> = changes.dead_ends.keys().map(|&port| (port, Step::Port)).collect();
        if !steps.is_empty() {
            subnet.vary_routes();
            explore(exchange, &mut subnet, &mut changes, steps)?;
        }
    }
    prefer_running_twins(exchange, &mut subnet, &mut changes)?;
    subnet.prune();
    Ok(Some((subnet, changes)))
}

/// Of two nodes with one GUID, the first that is met stays. But if only the other is in use, that one.
fn prefer_running_twins(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    changes: &mut Changes,
) -> io::Result<()> {
    let is_active = |subnet: &Subnet, port: PortId| subnet[port].info.state() >= PortState::ACTIVE;
    for (near, why) in changes.dead_ends.clone() {
        let DeadEnd::Duplicate(_, taken) = why else { continue };
        let (first, node) = (subnet.topology.end_port(taken), &subnet.topology[taken.node]);
        let mut cables =
            node.cables().filter(|&(number, _)| node.is_switch() || number == taken.number);
        let is_idle = cables.all(|(_, far)| !is_active(subnet, far));
        drop(cables);
        if is_idle && is_active(subnet, near) && first != subnet.local {
            let neighbours = subnet.unplug(first);
            subnet.retrace();
            for ports in [vec![near], changes.dead_ends.keys().copied().chain(neighbours).collect()]
            {
                explore(
                    exchange,
                    subnet,
                    changes,
                    ports.into_iter().map(|port| (port, Step::Port)).collect(),
                )?;
            }
        }
    }
    Ok(())
}

/// Does `steps`, follows every link that they show to be new, and adds what it finds to `changes`.
pub(crate) fn explore(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    changes: &mut Changes,
    steps: Vec<(PortId, Step)>,
) -> io::Result<()> {
    explore_with(exchange, subnet, changes, steps, None)
}

fn explore_with(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    changes: &mut Changes,
    steps: Vec<(PortId, Step)>,
    foresight: Option<&mut dyn Foresight>,
) -> io::Result<()> {
    let mut explorer = Explorer {
        changes,
        foresight,
        postponed: BTreeMap::new(),
        sightings: FxHashMap::default(),
        entered_from: FxHashMap::default(),
        unreadable: BTreeMap::new(),
    };
    exchange.run(subnet, &mut explorer, steps)?;
    while let Some((_, steps)) = explorer.postponed.pop_first() {
        exchange.run(subnet, &mut explorer, steps)?;
    }
    explorer.foresight = None;
    // What contradicts our picture may have been moved, so the other side is read again and has its say.
    let steps = explorer.other_sides(subnet);
    exchange.run(subnet, &mut explorer, steps)?;
    let steps = explorer.unsettled().into_iter().map(|(near, _)| (near, Step::Probe));
    exchange.run(subnet, &mut explorer, steps)?;
    explorer.conclude(subnet);
    Ok(())
}

fn sensible(info: &NodeInfo) -> Option<NodeKind> {
    let kind = info.kind()?;
    let ports = u8::from(kind != NodeKind::Switch)..=info.port_count();
    let is_sound = info.port_count() <= Node::MAX_PORTS
        && ports.contains(&info.local_port().0)
        && info.node_guid().0 != 0
        && info.port_guid().0 != 0;
    is_sound.then_some(kind)
}

/// What to read of an end port that has just been reached.
fn first_steps(subnet: &Subnet, port: PortId) -> Vec<(PortId, Step)> {
    let mut steps = vec![(port, Step::Description), (port, Step::Port)];
    let node = &subnet.topology[port.node];
    if node.is_switch() {
        // SwitchInfo goes first, so that any later change of a port shows in the next reading of it.
        steps.insert(0, (port, Step::Switch));
        // Neighbours are often cabled alike. Were all to start at port 1, one switch would get every probe.
        let count = u32::from(node.port_count());
        let nth = |n| PortNumber(((n + port.node.0) % count + 1) as u8);
        steps.extend((0..count).map(|n| (port.node.port(nth(n)), Step::Port)));
    }
    steps
}

struct Explorer<'a, 'f> {
    changes: &'a mut Changes,
    foresight: Option<&'f mut dyn Foresight>,
    postponed: BTreeMap<Turn, Vec<(PortId, Step)>>,
    /// Probes that met a GUID which the subnet has already: the port where it has it.
    /// Between switches, that is a link once the probe from the other side agrees.
    sightings: FxHashMap<PortId, PortId>,
    /// The port through which each new end port was found.
    entered_from: FxHashMap<PortId, PortId>,
    unreadable: BTreeMap<PortId, Fault>,
}

impl Job for Explorer<'_, '_> {
    type Step = Step;
    type Request = Smp;

    fn request(&self, subnet: &Subnet, port: PortId, step: &Step) -> Option<Smp> {
        let smp = match step {
            Step::Description => Smp::get(AttributeId::NODE_DESCRIPTION, 0),
            Step::Switch => Smp::get(AttributeId::SWITCH_INFO, 0),
            Step::Port => Smp::port_info(port),
            Step::Probe if subnet.topology[port].peer().is_some() => return None,
            Step::Probe => Smp { goes_beyond: true, ..Smp::get(AttributeId::NODE_INFO, 0) },
        };
        subnet.reaches(port).then_some(smp)
    }

    fn recall(&mut self, subnet: &Subnet, port: PortId, step: &Step) -> Option<Attribute> {
        self.foresight.as_mut()?.recall(subnet, port, *step)
    }

    fn reply(
        &mut self,
        subnet: &mut Subnet,
        port: PortId,
        step: Step,
        reply: Reply,
        agenda: &mut Agenda<Step>,
    ) {
        match (step, reply) {
            (Step::Description, Ok(text)) => {
                subnet[port.node].description = NodeDescription(text);
                subnet.topology[port.node].description = NodeDescription(text).text();
            }
            (Step::Switch, Ok(info)) => {
                subnet[port.node].switch = SwitchInfo(info);
                subnet.topology[port.node].enhanced_port_0 = SwitchInfo(info).enhanced_port_0();
            }
            (Step::Port, Ok(info)) => self.read_port(subnet, port, PortInfo(info), agenda),
            (Step::Probe, Ok(info)) => self.meet(subnet, port, &NodeInfo(info), agenda),
            (Step::Probe, Err(fault)) => {
                self.changes.dead_ends.insert(port, DeadEnd::Unanswered(fault));
            }
            // A node can do without a name.
            (Step::Description, Err(Fault { refusal: Some(_), .. })) => {}
            // And a switch without a port, such as the unused half of one that can be split.
            (Step::Port, Err(Fault { refusal: Some(_), .. }))
                if !subnet.is_end_port(port) && subnet.topology[port].peer().is_none() => {}
            (_, Err(fault)) => match subnet.topology.end_port(port) {
                new if self.entered_from.contains_key(&new) => {
                    self.unreadable.insert(new, fault);
                }
                _ => self.changes.faults.push(fault),
            },
        }
    }
}

impl Explorer<'_, '_> {
    fn read_port(
        &mut self,
        subnet: &mut Subnet,
        port: PortId,
        info: PortInfo,
        agenda: &mut Agenda<Step>,
    ) {
        let before = std::mem::replace(&mut subnet[port].info, info);
        self.changes.dead_ends.remove(&port);
        // A switch can restart between two sweeps without ever being out of reach.
        if subnet.topology[port].lids.is_some()
            && before.lid().is_unicast()
            && !info.lid().is_unicast()
        {
            subnet[port].done = Done::default();
            self.changes.arrived.insert(port);
        }
        // A state goes backwards only if the link has been down, and then its cable may lead elsewhere.
        if !info.is_up() || info.state() < before.state() {
            if let Some(far) = subnet.topology.disconnect(port) {
                self.changes.lost.push((port, far));
                if subnet.leads_on(port) && subnet.leads_on(far) {
                    subnet.retrace();
                }
            } else if before.is_up() {
                self.changes.fell.push(port);
            }
        }
        let is_open = subnet.topology[port].peer().is_none() && !subnet[port].is_parked;
        if info.is_up() && is_open && subnet.leads_on(port) {
            match self.foresight.as_mut().map_or(Turn::Now, |known| known.turn(subnet, port)) {
                Turn::Now => agenda.push(port, Step::Probe),
                turn => self.postponed.entry(turn).or_default().push((port, Step::Probe)),
            }
        }
    }

    /// The cable in `near` leads to `info`.
    fn meet(
        &mut self,
        subnet: &mut Subnet,
        near: PortId,
        info: &NodeInfo,
        agenda: &mut Agenda<Step>,
    ) {
        self.sightings.remove(&near);
        let Some(kind) = sensible(info).filter(|_| info.local_port().0 != 0) else {
            self.changes.dead_ends.insert(near, DeadEnd::Senseless);
            return;
        };
        let namesake = subnet.topology.find(info.node_guid());
        let known = namesake.filter(|&node| {
            (subnet.topology[node].kind, subnet[node].info.port_count())
                == (kind, info.port_count())
        });
        let far = match known {
            Some(node) => Some(node.port(info.local_port())),
            None => namesake.map(|node| node.port(subnet[node].info.local_port())),
        };
        let holder = subnet.port_with_guid(info.port_guid());
        match far.into_iter().chain(holder).find(|&port| subnet.reaches(port)) {
            Some(far) if subnet.topology[near].peer() == Some(far) => {}
            Some(far) if self.sightings.get(&far) == Some(&near) => {
                self.sightings.remove(&far);
                self.link(subnet, near, far);
            }
            Some(taken) => {
                self.sightings.insert(near, taken);
            }
            None => {
                let node = known.unwrap_or_else(|| subnet.add(info, kind));
                self.enter(subnet, near, node.port(info.local_port()), info, agenda);
            }
        }
    }

    fn enter(
        &mut self,
        subnet: &mut Subnet,
        near: PortId,
        far: PortId,
        info: &NodeInfo,
        agenda: &mut Agenda<Step>,
    ) {
        let end_port = subnet.topology.end_port(far);
        subnet.unplug(end_port);
        subnet.set_guid(end_port, info.port_guid());
        subnet[far.node].info = *info;
        if subnet.topology[far.node].is_switch() {
            subnet.set_route(far.node, subnet.route_beyond(near));
            subnet[far.node].is_mute = false;
        }
        for (port, step) in first_steps(subnet, end_port) {
            subnet[port] = Default::default();
            agenda.push(port, step);
        }
        self.link(subnet, near, far);
        self.entered_from.insert(end_port, near);
        self.changes.arrived.insert(end_port);
    }

    fn link(&mut self, subnet: &mut Subnet, near: PortId, far: PortId) {
        subnet.topology.connect(near, far);
        self.changes.linked.push((near, far));
        for port in [near, far] {
            subnet[port].done = Done::default();
            self.changes.dead_ends.remove(&port);
        }
    }

    fn unsettled(&self) -> Vec<(PortId, PortId)> {
        let mut sightings: Vec<_> =
            self.sightings.iter().map(|(&near, &far)| (near, far)).collect();
        sightings.sort_unstable();
        sightings
    }

    fn other_sides(&self, subnet: &mut Subnet) -> Vec<(PortId, Step)> {
        let mut steps = Vec::new();
        for (_, far) in self.unsettled() {
            subnet[far].is_parked = false;
            let witness =
                if subnet.leads_on(far) { Some(far) } else { subnet.topology[far].peer() };
            steps.extend(witness.map(|port| (port, Step::Port)));
        }
        steps
    }

    fn conclude(mut self, subnet: &mut Subnet) {
        for (near, taken) in self.unsettled() {
            let end_port = subnet.topology.end_port(taken);
            let failed = self.changes.faults.iter().find(|fault| fault.port.node == taken.node);
            let why = match (
                failed.or(self.unreadable.get(&end_port)),
                self.changes.dead_ends.get(&taken),
            ) {
                (Some(&fault), _) | (_, Some(&DeadEnd::Unanswered(fault))) => {
                    DeadEnd::Unanswered(fault)
                }
                _ => DeadEnd::Duplicate(subnet.topology[end_port].guid.unwrap_or(Guid(0)), taken),
            };
            self.changes.dead_ends.insert(near, why);
        }
        for (&port, &fault) in &self.unreadable {
            let neighbours = subnet.unplug(port);
            self.changes
                .dead_ends
                .extend(neighbours.into_iter().map(|near| (near, DeadEnd::Unanswered(fault))));
        }
        if !self.unreadable.is_empty() {
            subnet.retrace();
        }
        let Changes { arrived, linked, dead_ends, .. } = &mut self.changes;
        arrived.retain(|&port| subnet.reaches(port));
        dead_ends.retain(|&port, _| subnet.reaches(port) && subnet.topology[port].peer().is_none());
        linked.retain(|&(near, far)| {
            subnet.topology[near].peer() == Some(far) && subnet.reaches(near)
        });
        let ends = linked.iter().flat_map(|&(near, far)| [near, far]);
        for port in ends.chain(arrived.iter().copied()).chain([subnet.local]) {
            subnet.topology[port].rate = subnet[port].info.rate(subnet.end_info(port));
        }
    }
}

//! A subnet whose switches take a router's writes, and the fabrics that the tests share.

use railsight_model::ib::{Engine, LidRange, Lmc, Node, NodeId, NodeKind};
use railsight_model::ib::{PortId, PortNumber, Table, Tables, Topology};
use railsight_model::{Guid, Lid};
use railsight_routing::{Options, Router, Update, Write};
use railsight_sim::shapes::{self, Dice, FatTree};

use crate::judge::{End, Judge};

pub(crate) struct Subnet {
    pub topology: Topology,
    pub router: Router,
    /// What the switches hold.
    pub tables: Tables,
    dice: Dice,
}

impl Subnet {
    /// With blank switches.
    pub(crate) fn new(topology: Topology, engine: Engine) -> Self {
        let router = Router::new(Options { engine, roots: Vec::new() });
        Self { topology, router, tables: Tables::default(), dice: Dice::new(1) }
    }

    pub(crate) fn routed(topology: Topology, engine: Engine) -> Self {
        let mut subnet = Self::new(topology, engine);
        subnet.update();
        subnet
    }

    /// With another manager's tables, and before the first update.
    pub(crate) fn taken_over(topology: Topology, tables: Tables, engine: Engine) -> Self {
        let mut subnet = Self { tables, ..Self::new(topology, engine) };
        for (switch, _) in subnet.topology.switches() {
            subnet.router.found(switch, subnet.tables.of(switch).clone());
        }
        subnet
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge { topology: &self.topology, tables: &self.tables }
    }

    pub(crate) fn engine(&self) -> Engine {
        self.router.choice().unwrap().engine
    }

    pub(crate) fn update(&mut self) -> Update {
        let update = self.router.update(&self.topology).unwrap();
        self.apply(&update);
        update
    }

    /// Lands each wave's writes in a random order, and judges the states on the way and the last.
    pub(crate) fn apply(&mut self, update: &Update) {
        let may_deadlock = update.warnings.iter().any(|warning| warning.contains("can deadlock"));
        let began_sound = self.judge().count(End::Circles) == 0 && !self.judge().has_credit_loop();
        for wave in &update.waves {
            let mut writes: Vec<_> = wave.iter().collect();
            self.dice.shuffle(&mut writes);
            for some in writes.chunks(writes.len().div_ceil(3)) {
                some.iter().for_each(|write| self.land(write));
                if began_sound {
                    assert_eq!(self.judge().count(End::Circles), 0, "a forwarding loop on the way");
                    assert!(
                        may_deadlock || !self.judge().has_credit_loop(),
                        "a credit loop on the way"
                    );
                }
            }
        }
        for (switch, _) in self.topology.switches() {
            assert_eq!(self.tables.of(switch), self.router.tables().of(switch));
        }
        assert!(self.judge().reaches_everything());
        assert_eq!(self.judge().has_credit_loop(), may_deadlock);
    }

    fn land(&mut self, write: &Write) {
        let (table, block) = (self.tables.of_mut(write.switch), usize::from(write.block));
        table.grow_to(Lid((block * Table::BLOCK_LIDS) as u16));
        table.blocks_mut()[block] = write.ports;
    }

    /// Updates, and counts the entries that changed though their route arrived.
    pub(crate) fn valid_routes_moved(&mut self) -> usize {
        let before = self.tables.clone();
        self.update();
        let judge = Judge { topology: &self.topology, tables: &before };
        let moved = |&(from, to, lid, _): &(NodeId, PortId, Lid, usize)| {
            before.of(from).get(lid) != self.tables.of(from).get(lid)
                && judge.route(from, to, lid).1 == End::Arrives
        };
        judge.possible_routes().into_iter().filter(moved).count()
    }

    pub(crate) fn reboot(&mut self, switch: NodeId) {
        *self.tables.of_mut(switch) = Table::default();
        self.router.found(switch, Table::default());
    }
}

pub(crate) fn addressed(mut topology: Topology) -> Topology {
    shapes::assign_lids(&mut topology, Lmc::ZERO);
    topology
}

pub(crate) fn tree(radix: usize, hosts: usize, levels: usize) -> Topology {
    addressed(shapes::fat_tree(FatTree { radix, hosts, levels, rails: 1 }))
}

/// Trees, trees with an adapter on every switch, rings and irregular graphs, in turn.
pub(crate) fn any_fabric(seed: u64) -> Topology {
    let size = Dice::new(seed).below(6);
    match seed % 6 {
        0 => tree(8, 12 + 4 * size, 2),
        1 => tree(6, 15 + 3 * size, 3),
        2 => with_adapter_on_every_switch(&tree(8, 16 + 2 * size, 2)),
        3 => with_adapter_on_every_switch(&tree(6, 21, 3)),
        4 => addressed(shapes::ring(3 + size, 2)),
        _ => addressed(shapes::irregular(seed, 5 + size, 4 + 2 * size, 14)),
    }
}

pub(crate) fn named(topology: &Topology, name: &str) -> NodeId {
    topology.nodes().find(|(_, node)| node.description == name).unwrap().0
}

pub(crate) fn port(topology: &Topology, name: &str, number: u8) -> PortId {
    named(topology, name).port(PortNumber(number))
}

pub(crate) fn free_port(topology: &Topology, switch: NodeId) -> PortId {
    let ports = (1..=topology[switch].port_count()).map(|number| switch.port(PortNumber(number)));
    ports.into_iter().find(|&port| topology[port].peer().is_none()).unwrap()
}

/// Cables a new adapter, with the next LID, to the first free port of `switch`.
pub(crate) fn add_adapter(topology: &mut Topology, switch: NodeId) -> PortId {
    let guid = Guid(0x0300_0000 + topology.node_count() as u64);
    let port = topology.add(Node::new(guid, NodeKind::Adapter, 2)).port(PortNumber(1));
    topology[port].lids = LidRange::new(Lid(topology.top_lid().0 + 1), Lmc::ZERO);
    topology.connect(port, free_port(topology, switch));
    port
}

/// The same fabric with its nodes added in `order`, and `spare` more ports on each switch.
pub(crate) fn rebuilt(original: &Topology, order: &[NodeId], spare: u8) -> Topology {
    let mut topology = Topology::default();
    for node in order.iter().map(|&id| &original[id]) {
        let ports = node.port_count() + if node.is_switch() { spare } else { 0 };
        let id = topology.add(Node::new(node.guid, node.kind, ports));
        topology[id].description.clone_from(&node.description);
    }
    for (near, far) in original.links() {
        let same = |end: PortId| topology.find(original[end.node].guid).unwrap().port(end.number);
        let (near, far) = (same(near), same(far));
        topology.connect(near, far);
    }
    addressed(topology)
}

pub(crate) fn with_spare_ports(topology: &Topology, spare: u8) -> Topology {
    rebuilt(topology, &topology.nodes().map(|(id, _)| id).collect::<Vec<_>>(), spare)
}

/// As switches that have aggregation nodes appear.
pub(crate) fn with_adapter_on_every_switch(original: &Topology) -> Topology {
    let mut topology = with_spare_ports(original, 1);
    for (switch, _) in original.switches() {
        add_adapter(&mut topology, switch);
    }
    topology
}

pub(crate) fn writes(update: &Update) -> usize {
    update.waves.iter().map(Vec::len).sum()
}

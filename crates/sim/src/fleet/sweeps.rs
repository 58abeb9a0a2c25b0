//! InfiniBand subnets: their addresses, their forwarding tables, and what a sweep finds.
//!
//! Management datagrams pass where data does not, so only a dead switch or NIC changes the topology.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use railsight_model::ib::{
    Counter, Counters, Forwarding, LidRange, LinkRate, LinkSpeed, LinkWidth,
};
use railsight_model::ib::{Lmc, Manager, Node, NodeId, NodeKind, PortId, PortNumber, PortStatus};
use railsight_model::ib::{Priority, SmState, Snapshot, Stage, Topology};
use railsight_model::{Guid, Lid, Pkey};
use railsight_routing::{Options, Router};

use super::wiring::{End, Socket};
use super::{CableIndex, DesignError, Fabric, Harm, HostIndex, Medium, Part, SwitchIndex};

pub(super) const SUBNET_PREFIX: u64 = 0xfe80 << 48;
const ADAPTER_GUIDS: u64 = 0x0200_0000_1000_0000;
const SWITCH_GUIDS: u64 = 0x0200_0000_2000_0000;
const RATE: LinkRate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Ndr };
/// What jobs send through every port: a fifth of its rate.
const WORDS_PER_S: f64 = 2.5e9;
const WORDS_PER_PACKET: u64 = 1024;
/// Every host is a full member.
const SHARED_PARTITION: Pkey = Pkey(0x10);
/// The first half of the hosts, of which the first two serve the others.
const TENANT_PARTITION: Pkey = Pkey(0x20);

/// A subnet's graph, and what each of its parts is in the fabric.
#[derive(Default)]
struct Graph {
    topology: Topology,
    switches: HashMap<SwitchIndex, NodeId>,
    /// The lower end first.
    cables: Vec<(CableIndex, [PortId; 2])>,
}

fn management(switch: SwitchIndex) -> End {
    End::Port(Socket { switch, number: 0 })
}

impl Fabric {
    pub(super) fn node_guid(&self, end: End) -> Guid {
        match end {
            End::Nic(nic) => Guid(ADAPTER_GUIDS + 2 * u64::from(nic.0)),
            End::Port(socket) => Guid(SWITCH_GUIDS + u64::from(socket.switch.0)),
        }
    }

    pub(super) fn port_guid(&self, end: End) -> Guid {
        Guid(self.node_guid(end).0 + u64::from(end.switch().is_none()))
    }

    /// Every subnet uses the same ones.
    pub(super) fn lid(&self, end: End) -> Lid {
        let place = match end {
            End::Nic(nic) => self.host_of(nic).0,
            End::Port(Socket { switch, .. }) => {
                let first = self.planes[self[switch].plane].switches.start;
                self.design.hosts + (switch.0 - first) as usize
            }
        };
        Lid(u16::try_from(place + 1).unwrap_or(u16::MAX))
    }

    pub(super) fn pkeys(&self, end: End) -> Vec<Pkey> {
        let host = match end {
            End::Nic(nic) if self.design.has_partitions => self.host_of(nic).0,
            _ => return vec![Pkey::DEFAULT.full()],
        };
        let tenant = if host < 2 { TENANT_PARTITION.full() } else { TENANT_PARTITION };
        let tenant = (host < self.design.hosts / 2).then_some(tenant);
        [Pkey::DEFAULT, SHARED_PARTITION.full()].into_iter().chain(tenant).collect()
    }

    /// The master, and its standby: the last two switches of the subnet that `switch` is in.
    fn managers(&self, switch: SwitchIndex) -> impl Iterator<Item = SwitchIndex> + use<> {
        self.planes[self[switch].plane].switches.clone().rev().take(2).map(SwitchIndex)
    }

    pub(super) fn master_lid(&self, switch: SwitchIndex) -> Lid {
        self.lid(management(self.managers(switch).next().unwrap_or(switch)))
    }

    pub(super) fn route_subnets(&mut self) -> Result<(), DesignError> {
        for plane in 0..self.planes.len() {
            if self.design.networks[self.planes[plane].network].medium != Medium::InfiniBand {
                continue;
            }
            let Graph { topology, switches, .. } = self.graph(plane, Duration::ZERO);
            let mut router = Router::new(Options::default());
            router.reroute(&topology).map_err(|error| DesignError(error.to_string()))?;
            for (switch, node) in switches {
                self.switches[switch.0 as usize].table = router.tables().of(node).clone();
            }
        }
        Ok(())
    }

    fn living_switches(&self, plane: usize, now: Duration) -> impl Iterator<Item = SwitchIndex> {
        let all = self.planes[plane].switches.clone().map(SwitchIndex);
        all.filter(move |&switch| !self.has(Part::Switch(switch), Harm::Dead, now))
    }

    fn graph(&self, plane: usize, now: Duration) -> Graph {
        let mut graph = Graph::default();
        for switch in self.living_switches(plane, now) {
            let node = self.add_node(&mut graph.topology, management(switch));
            graph.switches.insert(switch, node);
        }
        for (socket, cable) in self.living_switches(plane, now).flat_map(|it| self.sockets(it)) {
            let port = |Socket { switch, number }| {
                Some(graph.switches.get(&switch)?.port(PortNumber(number as u8)))
            };
            let lower = match self[cable].lower {
                _ if socket != self[cable].upper => None,
                End::Nic(nic) if self.is_down(nic, now) => None,
                end @ End::Nic(_) => {
                    Some(self.add_node(&mut graph.topology, end).port(PortNumber(1)))
                }
                End::Port(lower) => port(lower),
            };
            if let Some((lower, upper)) = lower.zip(port(socket)) {
                graph.topology.connect(lower, upper);
                (graph.topology[lower].rate, graph.topology[upper].rate) = (Some(RATE), Some(RATE));
                graph.cables.push((cable, [lower, upper]));
            }
        }
        graph
    }

    fn add_node(&self, topology: &mut Topology, end: End) -> NodeId {
        let (kind, ports, addressed) = match end {
            End::Nic(_) => (NodeKind::Adapter, 1, PortNumber(1)),
            End::Port(Socket { switch, .. }) => {
                (NodeKind::Switch, self[switch].ports.len() as u8, PortNumber::MANAGEMENT)
            }
        };
        let id = topology.add(Node::new(self.node_guid(end), kind, ports));
        topology[id].description = self.description(end);
        let port = &mut topology[id.port(addressed)];
        (port.guid, port.lids) =
            (Some(self.port_guid(end)), LidRange::new(self.lid(end), Lmc::ZERO));
        id
    }

    /// As rdma-ndd writes an adapter's.
    pub(super) fn description(&self, end: End) -> String {
        match end {
            End::Nic(nic) => format!("{} {}", self.nic_id(nic).node, self.nic_id(nic).nic),
            End::Port(socket) => self[socket.switch].name.clone(),
        }
    }

    /// The leaf that this port of the host is on, while it is up.
    fn leaf_at(&self, host: HostIndex, port: Guid, now: Duration) -> Option<SwitchIndex> {
        let nic = self.nics_of(host).find(|&nic| self.port_guid(End::Nic(nic)) == port)?;
        (*self.medium_of(nic) == Medium::InfiniBand && !self.is_down(nic, now))
            .then(|| self[nic].leaf)
    }

    /// None if the host has no such port, or it is down.
    pub fn sweep(&self, host: HostIndex, port: Guid, now: Duration) -> Option<Snapshot> {
        let leaf = self.leaf_at(host, port, now)?;
        let Graph { topology, switches, cables } = self.graph(self[leaf].plane, now);
        let active = PortStatus { stage: Some(Stage::Active), ..PortStatus::default() };
        let addressed = PortStatus {
            master_lid: Some(self.master_lid(leaf)),
            subnet_prefix: Some(SUBNET_PREFIX),
            pkeys: Some(vec![Pkey::DEFAULT.full()]),
            ..active.clone()
        };
        let cabled = cables.iter().flat_map(|(_, ends)| ends).map(|&end| (end, active.clone()));
        let ports = cabled.chain(topology.addressed().map(|(end, _)| (end, addressed.clone())));
        let mut ports: BTreeMap<_, _> = ports.collect();
        for (cable, [lower, _]) in &cables {
            if let (end @ End::Nic(_), Some(status)) = (self[*cable].lower, ports.get_mut(lower)) {
                status.pkeys = Some(self.pkeys(end));
            }
        }
        let running = self.managers(leaf).filter_map(|switch| switches.get(&switch));
        let standings = [(SmState::Master, 15), (SmState::Standby, 14)];
        let manager = |(node, (state, priority)): (&NodeId, _)| Manager {
            port: node.port(PortNumber::MANAGEMENT),
            standing: Priority::new(priority).map(|priority| (state, priority)),
        };
        let read = |&(cable, ends): &(CableIndex, [PortId; 2])| {
            [false, true]
                .map(|upper| (ends[usize::from(upper)], (now, self.counters(cable, upper, now))))
        };
        let origin =
            topology.addressed().map(|(end, _)| end).find(|&end| topology[end].guid == Some(port));
        Some(Snapshot {
            origin,
            ports,
            managers: Some(running.zip(standings).map(manager).collect()),
            sweeps: vec![cables.iter().flat_map(read).collect()],
            topology,
            ..Snapshot::default()
        })
    }

    fn counters(&self, cable: CableIndex, at_upper_end: bool, now: Duration) -> Counters {
        let words = (now.as_secs_f64() * WORDS_PER_S) as u64;
        let errors = self.errors(cable, at_upper_end, now);
        let mut counters = Counters::default();
        for &counter in Counter::ALL {
            let total = match counter {
                Counter::SymbolErrors | Counter::ReceiveErrors => errors,
                Counter::TransmitData | Counter::ReceiveData => words,
                Counter::TransmitPackets | Counter::ReceivePackets => words / WORDS_PER_PACKET,
                _ => 0,
            };
            counters.set(counter, total, 64);
        }
        counters
    }

    pub fn forwarding(&self, host: HostIndex, port: Guid, now: Duration) -> Option<Forwarding> {
        let leaf = self.leaf_at(host, port, now)?;
        let mut forwarding = Forwarding::default();
        for switch in self.living_switches(self[leaf].plane, now) {
            let guid = self.node_guid(management(switch));
            forwarding.tables.insert(guid, self[switch].table.clone());
            forwarding.adaptive.extend(self.rails_at(leaf).tree.sprays.then_some(guid));
        }
        Some(forwarding)
    }
}

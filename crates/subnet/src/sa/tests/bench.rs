//! Two switches with a fast and a slow cable between them, and hosts on each in turn.
//!
//! A host has two LIDs. The first is routed over the fast cable, the second over the slow one.

use std::time::Instant;

use railsight_model::ib::{Key, LidRange, LinkRate, LinkSpeed, LinkWidth, Lmc, Mtu, NodeKind};
use railsight_model::ib::{Partitions, PortId, PortNumber, SmSettings, Tables};
use railsight_model::{Gid, Guid, Lid, Pkey};
use railsight_wire::mad::sa::{Components, Record};
use railsight_wire::mad::{Address, Mad, Method, NodeDescription, NodeInfo, SmInfo, Status};

use crate::Subnet;
use crate::sa::{Administrator, Outgoing, View};

pub(super) const SA_KEY: Key = Key(0x5a5a_0001_0002_0003);
/// Serves as the M_Key and the SM_Key.
pub(super) const SECRET: Key = Key(0x5ec2_e75e_c2e7_5ec2);
pub(super) const BLUE: Pkey = Pkey(0x10);
pub(super) const SWITCH_LIDS: [Lid; 2] = [Lid(1), Lid(2)];
pub(super) const MLIDS: u16 = 8;
const FAST: PortNumber = PortNumber(1);
const SLOW: PortNumber = PortNumber(2);

pub(super) fn guid(host: usize) -> Guid {
    Guid(0x1000 + host as u64)
}

pub(super) fn gid(host: usize) -> Gid {
    Gid::new(0xfe80 << 48, guid(host))
}

pub(super) fn lid(host: usize) -> Lid {
    Lid(4 + 2 * host as u16)
}

pub(super) struct Bench {
    pub subnet: Subnet,
    pub tables: Tables,
    pub settings: SmSettings,
    pub hosts: Vec<PortId>,
    pub switches: [PortId; 2],
    pub now: Instant,
    /// What requests carry.
    pub key: Key,
    pub sa: Administrator,
    /// Those sent since a test last took them.
    pub reports: Vec<(Address, Mad)>,
    managers: [SmInfo; 1],
}

fn node_info(kind: NodeKind, guid: Guid, ports: u8) -> NodeInfo {
    let mut info = NodeInfo::default();
    info.set_kind(kind).set_node_guid(guid).set_port_guid(guid);
    *info.set_port_count(ports).set_local_port(PortNumber(1))
}

fn cable(subnet: &mut Subnet, ends: [PortId; 2], speed: LinkSpeed, mtu: Mtu) {
    subnet.topology.connect(ends[0], ends[1]);
    for end in ends {
        subnet.topology[end].rate = Some(LinkRate { width: LinkWidth::X4, speed });
        subnet[end].info.set_mtu_cap(Mtu::LARGEST.code());
    }
    subnet[ends[1]].info.set_mtu_cap(mtu.code());
}

fn address(subnet: &mut Subnet, port: PortId, guid: Guid, lid: Lid, lmc: u8) {
    subnet.set_guid(port, guid);
    subnet.set_lids(port, LidRange::new(lid, Lmc::new(lmc).unwrap()));
    subnet[port].info.set_lid(lid).set_m_key(SECRET);
    subnet[port].pkeys = [Pkey::DEFAULT.full()].into();
}

impl Bench {
    /// The manager is on host 0, and everybody is a full member of the default partition.
    pub(super) fn new(hosts: usize) -> Self {
        let adapter = |host| node_info(NodeKind::Adapter, guid(host), 1);
        let mut subnet = Subnet::new(&adapter(0), NodeKind::Adapter);
        let switches = SWITCH_LIDS.map(|lid| {
            let info = node_info(NodeKind::Switch, Guid(lid.0.into()), 2 + hosts.div_ceil(2) as u8);
            let port = subnet.add(&info, NodeKind::Switch).port(PortNumber::MANAGEMENT);
            address(&mut subnet, port, info.port_guid(), lid, 0);
            subnet[port].info.set_mtu_cap(3).set_width_active(2).set_speed_active(1);
            subnet[port.node].switch.set_multicast_cap(MLIDS);
            port
        });
        let between = |number| switches.map(|switch| switch.node.port(number));
        cable(&mut subnet, between(FAST), LinkSpeed::Hdr, Mtu::LARGEST);
        cable(&mut subnet, between(SLOW), LinkSpeed::Qdr, Mtu::BYTES_2048);
        let mut tables = Tables::default();
        for side in 0..2 {
            tables.of_mut(switches[side].node).set(SWITCH_LIDS[side], PortNumber::MANAGEMENT);
            tables.of_mut(switches[1 - side].node).set(SWITCH_LIDS[side], FAST);
        }

        let add_host = |host: usize| {
            let node = match host {
                0 => subnet.local.node,
                _ => subnet.add(&adapter(host), NodeKind::Adapter),
            };
            let (port, exit) = (node.port(PortNumber(1)), PortNumber(3 + (host / 2) as u8));
            let (near, far) = (switches[host % 2].node, switches[1 - host % 2].node);
            subnet[node].description = NodeDescription::new(&format!("host{host}"));
            address(&mut subnet, port, guid(host), lid(host), 1);
            cable(&mut subnet, [port, near.port(exit)], LinkSpeed::Hdr, Mtu::LARGEST);
            for (lid, across) in [(lid(host), FAST), (Lid(lid(host).0 + 1), SLOW)] {
                tables.of_mut(near).set(lid, exit);
                tables.of_mut(far).set(lid, across);
            }
            port
        };
        let mut bench = Self {
            hosts: (0..hosts).map(add_host).collect(),
            subnet,
            tables,
            settings: SmSettings { sa_key: SA_KEY, ..SmSettings::default() },
            switches,
            now: Instant::now(),
            key: Key::NONE,
            sa: Administrator::default(),
            reports: Vec::new(),
            managers: [*SmInfo::default().set_guid(guid(0)).set_sm_key(SECRET)],
        };
        assert!(
            bench.with(|sa, view| sa.apply_partitions(view, &Partitions::default())).is_empty()
        );
        bench
    }

    /// Only the manager is a full member of the default partition. Host 1 is a full member of
    /// [`BLUE`], hosts 2 and 3 are limited members, and host 4 is an outsider.
    pub(super) fn partitioned() -> Self {
        let mut bench = Self::new(5);
        for switch in bench.switches {
            bench.subnet[switch].pkeys = [Pkey::DEFAULT].into();
        }
        bench.set_keys(1, &[Pkey::DEFAULT, BLUE.full()]);
        bench.set_keys(2, &[Pkey::DEFAULT, BLUE]);
        bench.set_keys(3, &[Pkey::DEFAULT, BLUE]);
        bench.set_keys(4, &[Pkey::DEFAULT]);
        bench
    }

    pub(super) fn set_keys(&mut self, host: usize, keys: &[Pkey]) {
        self.subnet[self.hosts[host]].pkeys = keys.into();
    }

    pub(super) fn with<T>(&mut self, act: impl FnOnce(&mut Administrator, View) -> T) -> T {
        let Self { subnet, tables, settings, managers, sa, .. } = self;
        act(sa, View { subnet, tables, settings, managers })
    }

    pub(super) fn unplug(&mut self, host: usize) {
        self.subnet.set_lids(self.hosts[host], None);
        self.subnet.topology.disconnect(self.hosts[host]);
        self.with(|sa, view| sa.port_left(view, guid(host)));
    }

    pub(super) fn deliver(&mut self, host: usize, mad: &Mad) {
        let now = self.now;
        self.with(|sa, view| sa.receive(view, Address::general(lid(host)), mad, now));
    }

    /// Returns the responses, and keeps the reports.
    pub(super) fn poll(&mut self) -> Vec<Mad> {
        let mut responses = Vec::new();
        for outgoing in self.sa.poll(self.now) {
            match outgoing {
                Outgoing::Response { mad, length, .. } => {
                    assert_eq!(mad.bytes().len(), length.max(Mad::BYTES));
                    assert!(mad.is_rmpp() || length == Mad::BYTES);
                    responses.push(mad);
                }
                Outgoing::Report { to, mad } => self.reports.push((to, mad)),
            }
        }
        responses
    }

    pub(super) fn exchange(&mut self, host: usize, mut request: Mad) -> Result<Mad, Status> {
        self.deliver(host, request.set_sa_key(self.key));
        let [response] = self.poll().try_into().unwrap();
        assert_eq!(response.method(), request.method().response());
        if response.status() == Status::OK { Ok(response) } else { Err(response.status()) }
    }

    pub(super) fn ask<R: Record>(
        &mut self,
        host: usize,
        method: Method,
        (record, components): (R, Components),
    ) -> Result<R, Status> {
        Ok(self.exchange(host, Mad::query(method, &record, components))?.record())
    }

    pub(super) fn table<R: Record>(&mut self, host: usize, query: (R, Components)) -> Vec<R> {
        self.exchange(host, Mad::query(Method::GET_TABLE, &query.0, query.1)).unwrap().records()
    }

    pub(super) fn all<R: Record>(&mut self, host: usize) -> Vec<R> {
        self.table(host, (R::default(), Components::NONE))
    }
}

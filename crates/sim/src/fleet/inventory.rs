//! What an agent says of its host.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use ipnet::IpNet;
use railsight_model::ib::SweepPort;
use railsight_model::{Address, Contact, Gid, GidEntry, Gpu, Inventory, LinkState, Neighbour, Nic};
use railsight_model::{Overlay, OverlayPeer, RdmaPort, Transport};

use super::sweeps::SUBNET_PREFIX;
use super::wiring::End;
use super::{Fabric, HostIndex, Medium, NicIndex, SwitchIndex};

/// Set aside for benchmarks by RFC 2544, and routed nowhere.
const MANAGEMENT_ADDRESSES: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const PROBE_PORT: u16 = 5029;
const GPUS: usize = 8;
const GPU_MODEL: &str = "NVIDIA H100 80GB HBM3";
pub(super) const FIRMWARE: &str = "28.43.1014";
pub(super) const RATE_GBIT_PER_S: f64 = 400.0;
pub(super) const MTU_BYTES: u32 = 9000;
pub(super) const RDMA_MTU_BYTES: u32 = 4096;
const OVERLAY_MTU_BYTES: u32 = 1420;

impl Fabric {
    pub fn inventory(&self, host: HostIndex, now: Duration) -> Inventory {
        let nics = || self.nics_of(host);
        let on_overlay =
            || nics().filter(|&nic| matches!(self.medium_of(nic), Medium::Overlay { .. }));
        let can_sweep =
            |&nic: &NicIndex| *self.medium_of(nic) == Medium::InfiniBand && !self.is_down(nic, now);
        let sweep_port = |nic| SweepPort {
            name: format!("{}:1", self.nic_id(nic).nic),
            guid: self.port_guid(End::Nic(nic)),
        };
        let gpu = |number: usize| Gpu {
            model: GPU_MODEL.into(),
            uuid: format!("GPU-00000000-0000-0000-{number:04x}-{:012x}", host.0),
            pci_address: format!("0000:{:02x}:00.0", 0x18 + 0x10 * number),
        };
        let management = Ipv4Addr::from_bits(MANAGEMENT_ADDRESSES.to_bits() + host.0 as u32);
        Inventory {
            machine_id: Some(format!("{:032x}", host.0 + 1)),
            agent_version: env!("CARGO_PKG_VERSION").into(),
            labels: on_overlay()
                .flat_map(|nic| self.site(nic))
                .chain([("simulated".into(), "true".into())])
                .collect(),
            contact: Contact { addresses: vec![management.into()], probe_port: PROBE_PORT },
            nics: nics().map(|nic| self.describe_nic(nic, now)).collect(),
            sweep_ports: nics().filter(can_sweep).map(sweep_port).collect(),
            gpus: (0..GPUS).map(gpu).collect(),
            overlays: on_overlay().map(|nic| self.overlay(nic)).collect(),
            ..Inventory::default()
        }
    }

    pub(super) fn interface(&self, nic: NicIndex) -> String {
        match self.medium_of(nic) {
            Medium::Overlay { .. } => self.nic_id(nic).nic.to_string(),
            _ => format!("eth{}", self.rail_of(nic)),
        }
    }

    pub(super) fn address(&self, nic: NicIndex) -> IpNet {
        let (address, prefix, _) = self.addressing(nic);
        IpNet::new_assert(address.into(), prefix)
    }

    pub(super) fn chassis_id(&self, switch: SwitchIndex) -> String {
        let [a, b, c, d] = switch.0.to_be_bytes();
        format!("02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}")
    }

    fn describe_nic(&self, index: NicIndex, now: Duration) -> Nic {
        let (rails, is_up) = (self.rails_at(self[index].leaf), !self.is_down(index, now));
        let mut nic = Nic {
            network: Some(rails.network),
            state: if is_up { LinkState::Up } else { LinkState::Down },
            link_downs: self.link_downs(index, now),
            ..Nic::named(self.nic_id(index).nic)
        };
        let (interface, ip) = (self.interface(index), self.address(index));
        let port = |technology| RdmaPort {
            firmware: Some(FIRMWARE.into()),
            node_guid: Some(self.node_guid(End::Nic(index))),
            active_mtu_bytes: Some(RDMA_MTU_BYTES),
            ..RdmaPort::new(nic.name.as_str(), 1, technology)
        };
        match &rails.medium {
            Medium::Roce(ethernet) => {
                let (gid, transport) = (ip.addr().into(), Transport::RoceV2);
                let gids = vec![GidEntry { gid, transport, interface: Some(interface.clone()) }];
                nic.rdma = Some(RdmaPort { gids, ..port(transport) });
                nic.mtu_bytes = Some(MTU_BYTES);
                nic.neighbours.extend((ethernet.has_lldp && is_up).then(|| self.neighbour(index)));
            }
            Medium::InfiniBand => {
                let (own, transport) = (End::Nic(index), Transport::InfiniBand);
                let gid = Gid::new(SUBNET_PREFIX, self.port_guid(own));
                nic.rdma = Some(RdmaPort {
                    gids: vec![GidEntry { gid, transport, interface: None }],
                    lid: is_up.then(|| self.lid(own)),
                    sm_lid: is_up.then(|| self.master_lid(self[index].leaf)),
                    pkeys: self.pkeys(own),
                    ..port(transport)
                });
            }
            Medium::Overlay { .. } => nic.mtu_bytes = Some(OVERLAY_MTU_BYTES),
        }
        nic.rate_gbit_per_s = (is_up && nic.rdma.is_some()).then_some(RATE_GBIT_PER_S);
        if rails.medium != Medium::InfiniBand {
            nic.addresses.push(Address { ip, interface: interface.clone() });
            nic.interface = Some(interface);
        }
        nic
    }

    fn neighbour(&self, nic: NicIndex) -> Neighbour {
        let socket = self[self[nic].cable].upper;
        Neighbour {
            interface: self.interface(nic),
            switch: Some(self[socket.switch].name.clone()),
            chassis_id: self.chassis_id(socket.switch),
            port: socket.name(),
            ..Neighbour::default()
        }
    }

    fn site(&self, nic: NicIndex) -> BTreeMap<String, String> {
        let rails = self.rails_at(self[nic].leaf);
        let Medium::Overlay { providers } = rails.medium else { return BTreeMap::new() };
        let region = self.host_of(nic).0 / rails.tree.hosts_per_leaf;
        let provider = format!("provider{}", region % providers + 1);
        [("provider".into(), provider), ("region".into(), format!("region{}", region + 1))].into()
    }

    fn overlay(&self, own: NicIndex) -> Overlay {
        let key = |nic: NicIndex| format!("{:A>43}=", nic.0);
        let ip = |nic| IpAddr::from(self.addressing(nic).0);
        let peer = |nic| OverlayPeer {
            public_key: key(nic),
            allowed: vec![ip(nic).into()],
            relayed: false,
        };
        let others = self.hosts().map(|host| self.nic(host, self.rail_of(own)));
        Overlay {
            interface: self.interface(own),
            public_key: key(own),
            addresses: vec![ip(own)],
            peers: others.filter(|&nic| nic != own).map(peer).collect(),
        }
    }
}

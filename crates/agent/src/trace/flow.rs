//! A 5-tuple that can be sent with any TTL.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use nix::errno::Errno;
use nix::net::if_::if_nametoindex;
use railsight_api::AssignedPath;
use railsight_model::{FlowLabel, Nic, ProbeSettings, RdmaPort, TrafficClass, Transport};
use railsight_wire::packet::ROCE_V2_PORT;

use crate::Shared;
use crate::udp::{self, Doorway, Outlets, StampedSocket};

/// What the packet of an RDMA Write holds beside its data: BTH, RETH and ICRC.
pub(crate) const ROCE_OVERHEAD_BYTES: usize = 12 + 16 + 4;

#[derive(Clone)]
pub(super) struct Flow {
    pub socket: Arc<StampedSocket>,
    pub from: Doorway,
    pub to: SocketAddr,
    pub traffic_class: u8,
    /// RoCE's. It heeds no ICMP, where UDP probes follow the kernel's path MTU.
    pub fixed_mtu_bytes: Option<u32>,
}

impl Flow {
    /// That of a path's probes. A UDP path's socket is the one that they are sent from.
    pub(super) fn of(
        assigned: &AssignedPath,
        nics: &[Nic],
        settings: &ProbeSettings,
        shared: &Shared,
    ) -> io::Result<Self> {
        let path = &assigned.path;
        let (source, target) =
            path.route.source_ip.zip(path.route.target_ip).ok_or(Errno::EDESTADDRREQ)?;
        match path.route.transport {
            Transport::RoceV2 => {
                let (port, _) = rdma_doorway(nics, source)?;
                let class = shared.rdma.traffic_class(settings, port, Transport::RoceV2);
                Self::roce(&shared.outlets, nics, (source, target), path.flow_label, class)
            }
            Transport::Udp => {
                let socket = shared.outlets.for_udp(source, path.flow_label)?;
                let from = udp::way_out(nics, socket.address()?.ip());
                Ok(Self::udp(socket, from, (target, assigned.target.contact.probe_port).into()))
            }
            // iWARP's TCP port belongs to the driver, and the rest cross no router.
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub(super) fn udp(socket: Arc<StampedSocket>, from: Doorway, to: SocketAddr) -> Self {
        Self { socket, from, to, traffic_class: 0, fixed_mtu_bytes: None }
    }

    pub(super) fn roce(
        outlets: &Outlets,
        nics: &[Nic],
        (source, target): (IpAddr, IpAddr),
        label: FlowLabel,
        class: TrafficClass,
    ) -> io::Result<Self> {
        let (port, from) = rdma_doorway(nics, source)?;
        let mut to = SocketAddr::new(target, ROCE_V2_PORT);
        // Soft RoCE leaves the IPv6 header's label at 0. The field is in network byte order.
        if let (SocketAddr::V6(to), false) = (&mut to, port.software) {
            to.set_flowinfo(label.get().to_be());
        }
        let fixed_mtu_bytes = Some(port.active_mtu_bytes.unwrap_or(256));
        let socket = outlets.for_roce(source, label)?;
        Ok(Self { socket, from, to, traffic_class: class.0, fixed_mtu_bytes })
    }

    /// The payload that fills the MTU at this end.
    pub(super) fn large_bytes(&self) -> Option<usize> {
        match self.fixed_mtu_bytes {
            Some(mtu) => Some(mtu as usize + ROCE_OVERHEAD_BYTES),
            None => Some(udp::largest_payload(udp::path_mtu(self.from, self.to)?, self.to.ip())),
        }
    }
}

/// Where packets from `ip` leave this host.
pub(super) fn doorway(nics: &[Nic], transport: Transport, ip: IpAddr) -> Doorway {
    let of_rdma = transport.is_rdma().then(|| rdma_doorway(nics, ip).ok()).flatten();
    of_rdma.map_or_else(|| udp::way_out(nics, ip), |(_, doorway)| doorway)
}

/// A queue pair sends through the interface of its GID, whatever other routes there are.
fn rdma_doorway(nics: &[Nic], ip: IpAddr) -> io::Result<(&RdmaPort, Doorway)> {
    let holder = nics.iter().filter(|nic| nic.network.is_some()).find_map(|nic| {
        let address = nic.addresses.iter().find(|address| address.ip.addr() == ip)?;
        Some((nic.rdma.as_ref()?, address.interface.as_str()))
    });
    let (port, interface) = holder.ok_or(Errno::EADDRNOTAVAIL)?;
    Ok((port, Doorway { ip, interface: if_nametoindex(interface)? }))
}

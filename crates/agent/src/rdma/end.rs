//! One end of an InfiniBand or RoCE path. Prober and responder set theirs up alike.

use std::net::IpAddr;

use railsight_api::random_bytes;
use railsight_host::Sysfs;
use railsight_model::{Failure, Gid, Lid, LinkState, Nic, NicName, RdmaPort, Route, Transport};
use railsight_verbs::{Connection, Error, GlobalRoute, Mtu, PortStatus, QueuePair, Role};

use super::devices::OpenDevice;
use super::{Rdma, no_such_nic};
use crate::fault::Fault;
use crate::peer::{End, Offer};

/// A port that is up, with its device open.
pub(super) struct Port<'a> {
    pub nic: &'a Nic,
    pub rdma: &'a RdmaPort,
    pub device: OpenDevice,
    pub status: PortStatus,
}

impl<'a> Port<'a> {
    pub(super) fn find(shared: &Rdma, nics: &'a [Nic], name: &NicName) -> Result<Self, Fault> {
        let nic = nics.iter().find(|nic| nic.name == *name && nic.network.is_some());
        let (nic, rdma) =
            nic.and_then(|nic| Some((nic, nic.rdma.as_ref()?))).ok_or_else(|| no_such_nic(name))?;
        let device = shared.devices.open(&rdma.device).map_err(|error| shared.fault(&error))?;
        let status = device.verbs.port(rdma.port).map_err(|error| shared.fault(&error))?;
        if !status.active || nic.state == LinkState::Down {
            return Err(Fault::new(
                Failure::LocalPortDown,
                format!("{} is not active", nic.label()),
            ));
        }
        Ok(Self { nic, rdma, device, status })
    }
}

pub(super) struct LocalEnd {
    pub pair: QueuePair,
    pub end: End,
    port: u8,
    mtu: Mtu,
    gid_index: u8,
    pkey_index: u16,
}

impl LocalEnd {
    /// Looks up the GID and the partition afresh: their indexes move when addresses and links do.
    pub(super) fn new(
        shared: &Rdma,
        port: &Port,
        role: Role,
        route: &Route,
        ip: Option<IpAddr>,
    ) -> Result<Self, Fault> {
        let (sysfs, RdmaPort { device, port: number, gids, .. }) = (Sysfs::system(), port.rdma);
        let missing = |what: String| {
            Fault::new(Failure::NoAddress, format!("{} has no {what}", port.nic.label()))
        };
        let (gid, interface) = if route.transport == Transport::InfiniBand {
            (gids.first().map(|entry| entry.gid), None)
        } else {
            let address = port.nic.addresses.iter().find(|address| Some(address.ip.addr()) == ip);
            (ip.map(Gid::from), address.map(|address| address.interface.as_str()))
        };
        let gid = gid.ok_or_else(|| missing("GID".into()))?;
        let gid_index = sysfs.gid_index(device, *number, gid, route.transport, interface);
        let gid_index = gid_index
            .ok_or_else(|| missing(format!("{} GID for {}", route.transport.title(), gid.ip())))?;
        let index_of = |pkey| {
            sysfs
                .pkey_index(device, *number, pkey)
                .ok_or_else(|| missing(format!("partition {pkey}")))
        };
        let pkey_index = route.pkey.map_or(Ok(0), index_of)?;

        let pair =
            QueuePair::new(&port.device.verbs, role).map_err(|error| shared.fault(&error))?;
        let PortStatus { lid, mtu, requires_grh, .. } = port.status;
        let end = End {
            queue_pair: pair.number(),
            // Random, so that a straggler from the last connection cannot pass for an answer.
            first_psn: u32::from_ne_bytes(random_bytes()) & 0xff_ffff,
            lid: Lid(lid),
            gid,
            mtu_bytes: mtu.bytes(),
            requires_grh: requires_grh || route.transport != Transport::InfiniBand,
        };
        Ok(Self { pair, end, port: *number, mtu, gid_index, pkey_index })
    }

    pub(super) fn mtu_with(&self, remote: &End) -> Mtu {
        Mtu::from_bytes(remote.mtu_bytes).map_or(self.mtu, |theirs| theirs.min(self.mtu))
    }

    pub(super) fn connect(&mut self, remote: &End, offer: &Offer) -> Result<(), Error> {
        let global = GlobalRoute {
            gid_index: self.gid_index,
            remote_gid: remote.gid.0,
            flow_label: offer.flow_label.get(),
            traffic_class: offer.traffic_class.0,
        };
        self.pair.connect(&Connection {
            port: self.port,
            pkey_index: self.pkey_index,
            mtu: self.mtu_with(remote),
            local_psn: self.end.first_psn,
            remote_psn: remote.first_psn,
            remote_number: remote.queue_pair,
            remote_lid: remote.lid.0,
            service_level: offer.service_level.get(),
            global: (self.end.requires_grh || remote.requires_grh).then_some(global),
        })
    }
}

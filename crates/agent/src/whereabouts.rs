//! The address by which other hosts know this one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};

use railsight_api::ServerUrl;
use railsight_model::{Contact, Nic};

use crate::Settings;

/// Peers try this many of the NICs' addresses, should the host's own be out of their reach.
const SPARE_ADDRESSES: usize = 3;

pub(crate) struct Whereabouts {
    server: ServerUrl,
    listen: IpAddr,
    advertise: Option<IpAddr>,
    own: IpAddr,
    /// The whole cluster is on this machine, so the probe port stays off the network.
    loopback_only: bool,
}

impl Whereabouts {
    pub(crate) fn new(settings: &Settings, server: ServerUrl) -> Self {
        let (listen, advertise) = (settings.listen.ip(), settings.advertise);
        let mut whereabouts = Self {
            server,
            listen,
            advertise,
            own: Ipv4Addr::LOCALHOST.into(),
            loopback_only: false,
        };
        whereabouts.own =
            whereabouts.find().or_else(railsight_host::primary_address).unwrap_or(whereabouts.own);
        let selection = &settings.selection;
        whereabouts.loopback_only = whereabouts.own.is_loopback()
            && listen.is_loopback()
            && selection.gpu.is_none()
            && selection.storage.is_none();
        whereabouts
    }

    /// Follows a change of address, but keeps the last one while there is no route to the server.
    pub(crate) fn refresh(&mut self) {
        if !self.loopback_only {
            self.own = self.find().unwrap_or(self.own);
        }
    }

    fn find(&self) -> Option<IpAddr> {
        let listen = Some(self.listen).filter(|ip| !ip.is_unspecified());
        let outward = |ip: &IpAddr| !ip.is_loopback();
        (self.advertise.filter(|&ip| is_local(ip)).or(listen.filter(outward))).or_else(|| {
            let toward_server =
                self.server.host_and_port().to_socket_addrs().ok()?.find_map(source_toward)?;
            Some(toward_server).filter(outward).or(listen).or_else(railsight_host::primary_address)
        })
    }

    /// An address of this host.
    pub(crate) fn own(&self) -> IpAddr {
        self.own
    }

    /// The address that NAT gives it, if the user named one.
    pub(crate) fn translated(&self) -> Option<IpAddr> {
        self.advertise.filter(|&advertised| advertised != self.own)
    }

    /// None: every address.
    pub(crate) fn probe_ip(&self) -> Option<IpAddr> {
        self.loopback_only.then_some(self.own)
    }

    pub(crate) fn contact(&self, nics: &[Nic], probe_port: u16) -> Contact {
        let mut addresses = vec![self.advertise.unwrap_or(self.own)];
        if self.advertise.is_none() && !self.loopback_only {
            let probed = nics.iter().filter(|nic| nic.network.is_some());
            let spare = probed
                .filter_map(|nic| nic.addresses.iter().find(|address| !address.is_link_local()));
            addresses.extend(
                spare
                    .map(|address| address.ip.addr())
                    .filter(|&ip| ip != self.own)
                    .take(SPARE_ADDRESSES),
            );
        }
        Contact { addresses, probe_port }
    }
}

pub(crate) fn unspecified_like(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

fn is_local(ip: IpAddr) -> bool {
    UdpSocket::bind((ip, 0)).is_ok()
}

/// Connecting a UDP socket asks the routing table and sends nothing.
fn source_toward(target: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind((unspecified_like(target.ip()), 0)).ok()?;
    socket.connect(target).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

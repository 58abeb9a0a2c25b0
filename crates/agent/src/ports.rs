//! Finding a free probe port.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use railsight_model::{PortRange, Problem};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

use crate::udp::StampedSocket;

/// Unifabric's, so that a site's firewall rules still fit.
const USUAL: PortRange = PortRange(20000..=20010);
/// Where the user set no range, these follow the usual ones.
const OVERFLOW: PortRange = PortRange(20011..=21999);

/// The ports to try, in order.
pub(crate) fn candidates(range: Option<&PortRange>) -> impl Iterator<Item = u16> + use<> {
    tried(range).0
}

fn tried(range: Option<&PortRange>) -> PortRange {
    range.cloned().unwrap_or(PortRange(*USUAL.0.start()..=*OVERFLOW.0.end()))
}

pub(crate) fn none_free(range: Option<&PortRange>, cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!("cannot open a probe port in {}: {cause}", tried(range)),
        "Stop the programs that hold the ports (`ss -ltunp` names them), or choose another range with --probe-ports.",
    )
}

/// One port number, taken for both TCP and UDP.
pub(crate) struct ProbePort {
    pub number: u16,
    pub tcp: TcpListener,
    pub udp: Arc<StampedSocket>,
}

impl ProbePort {
    /// Without `ip`, on every address of both families.
    pub(crate) fn bind(ip: Option<IpAddr>, range: Option<&PortRange>) -> Result<Self, Problem> {
        let has_ipv6 = Socket::new(Domain::IPV6, Type::DGRAM, None).is_ok();
        let ip = ip.unwrap_or(if has_ipv6 {
            Ipv6Addr::UNSPECIFIED.into()
        } else {
            Ipv4Addr::UNSPECIFIED.into()
        });
        for number in candidates(range) {
            match Self::bind_one((ip, number).into()) {
                Ok(port) => {
                    if range.is_none() && !USUAL.0.contains(&number) {
                        tracing::warn!(
                            "probe ports {USUAL} are all in use, so this agent takes {number}. Let it through your firewall, or set --probe-ports"
                        );
                    }
                    return Ok(port);
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(none_free(range, error)),
            }
        }
        Err(none_free(range, "address already in use"))
    }

    fn bind_one(address: SocketAddr) -> io::Result<Self> {
        let udp = Arc::new(StampedSocket::bind(address)?);
        let tcp = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
        if address.is_ipv6() {
            tcp.set_only_v6(false)?;
        }
        tcp.set_reuse_address(true)?;
        tcp.bind(&address.into())?;
        tcp.listen(1024)?;
        Ok(Self { number: address.port(), tcp: TcpListener::from_std(tcp.into())?, udp })
    }
}

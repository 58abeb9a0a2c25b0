//! The active end of a connection: propose it, let the peer answer, and conclude.

use std::net::SocketAddr;
use std::time::Duration;

use railsight_host::job_service_level;
use railsight_model::{Failure, FlowLabel, Nic, NicName, ProbeSettings, Route, Transport};
use railsight_verbs::{QueuePair, RemoteMemory, Role, cm};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::Rdma;
use super::devices::OpenDevice;
use super::end::{LocalEnd, Port};
use crate::fault::Fault;
use crate::peer::{Answer, Offer};

const IWARP_CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

/// What to connect.
pub(crate) struct Course {
    pub source: NicName,
    pub target: NicName,
    pub route: Route,
    pub flow_label: FlowLabel,
}

/// A connected queue pair.
pub(crate) struct Link {
    pub pair: QueuePair,
    pub memory: RemoteMemory,
    /// The most data that one of its packets holds.
    pub mtu_bytes: u32,
    pub device_removed: CancellationToken,
    pub place: OwnedSemaphorePermit,
}

/// Our half of a connection, made before the peer is asked for its own. Both steps block.
pub(crate) struct Proposal {
    pub offer: Offer,
    role: Role,
    device: OpenDevice,
    local: Option<LocalEnd>,
    mtu_bytes: u32,
    place: OwnedSemaphorePermit,
}

impl Proposal {
    pub(crate) fn new(
        rdma: &Rdma,
        nics: &[Nic],
        course: Course,
        role: Role,
        settings: &ProbeSettings,
    ) -> Result<Self, Fault> {
        let Course { source, target, route, flow_label } = course;
        let port = Port::find(rdma, nics, &source)?;
        let place = rdma.place()?;
        let local = match route.transport {
            Transport::Iwarp => None,
            _ => Some(LocalEnd::new(rdma, &port, role, &route, route.source_ip)?),
        };
        let traffic_class = rdma.traffic_class(settings, port.rdma, route.transport);
        let usual_level = match route.transport {
            Transport::InfiniBand => job_service_level().unwrap_or_default(),
            _ => traffic_class.priority(),
        };
        let offer = Offer {
            nic: target,
            route,
            flow_label,
            traffic_class,
            service_level: settings.service_level.unwrap_or(usual_level),
            end: local.as_ref().map(|local| local.end),
        };
        let mtu_bytes = port.status.mtu.bytes();
        Ok(Self { offer, role, device: port.device, local, mtu_bytes, place })
    }

    pub(crate) fn conclude(self, rdma: &Rdma, answer: Answer) -> Result<Link, Fault> {
        let Self { offer, role, device, local, mut mtu_bytes, place } = self;
        let (pair, memory) = match (answer, local, offer.route.source_ip.zip(offer.route.target_ip))
        {
            (Answer::Connected { end, memory }, Some(mut local), _) => {
                mtu_bytes = local.mtu_with(&end).bytes();
                (local.connect(&end, &offer).map(|()| local.pair), memory)
            }
            (Answer::Listening { port, ticket, memory }, None, Some((source, target))) => {
                let target = SocketAddr::new(target, port);
                (
                    cm::connect(
                        &device.verbs,
                        role,
                        source,
                        target,
                        offer.traffic_class.0,
                        ticket,
                        IWARP_CONNECT_TIMEOUT,
                    ),
                    memory,
                )
            }
            (Answer::Refused(fault), ..) => return Err(fault.at_the_peer()),
            _ => {
                return Err(Fault::new(
                    Failure::Protocol,
                    "the peer's answer does not fit the offer",
                ));
            }
        };
        Ok(Link {
            pair: pair.map_err(|error| rdma.fault(&error))?,
            memory: memory.into(),
            mtu_bytes,
            device_removed: device.removed,
            place,
        })
    }
}

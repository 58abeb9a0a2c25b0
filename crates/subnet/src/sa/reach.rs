//! What the subnet says of ports: their names, their partitions, and what the way between them carries.

use railsight_model::ib::{LidRange, Mtu, PortId, PortNumber, RateCode, VirtualLane};
use railsight_model::{Gid, Guid, Lid, Pkey};
use railsight_wire::mad::Status;

use super::View;

/// Valid on every subnet, whatever its own prefix.
const LINK_LOCAL_PREFIX: u64 = 0xfe80 << 48;
/// A route that is longer has a loop.
const MAX_HOPS: usize = 64;

/// The largest packets and the highest rate that some links all carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Capacity {
    pub mtu: Mtu,
    pub megabits: u32,
}

impl Capacity {
    pub(super) const UNLIMITED: Self = Self { mtu: Mtu::LARGEST, megabits: u32::MAX };

    pub(super) fn and(self, other: Self) -> Self {
        Self { mtu: self.mtu.min(other.mtu), megabits: self.megabits.min(other.megabits) }
    }
}

impl View<'_> {
    pub(super) fn present(self, guid: Guid) -> Option<PortId> {
        self.subnet.port_with_guid(guid).filter(|&port| self.lids(port).is_some())
    }

    pub(super) fn lids(self, port: PortId) -> Option<LidRange> {
        self.subnet.topology[port].lids
    }

    /// Zero for a port that has left.
    pub(super) fn lid(self, port: PortId) -> Lid {
        self.lids(port).map_or(Lid(0), LidRange::base)
    }

    pub(super) fn guid(self, port: PortId) -> Guid {
        self.subnet.topology[port].guid.unwrap_or(Guid(0))
    }

    pub(super) fn gid(self, guid: Guid) -> Gid {
        Gid::new(self.settings.subnet_prefix, guid)
    }

    /// Refuses the GIDs of other subnets: we know no routers.
    pub(super) fn guid_in(self, gid: Gid) -> Result<Guid, Status> {
        let is_ours = [self.settings.subnet_prefix, LINK_LOCAL_PREFIX].contains(&gid.prefix());
        if is_ours { Ok(gid.guid()) } else { Err(Status::INVALID_GID) }
    }

    /// As a full or a limited member.
    pub(super) fn is_in(self, port: PortId, partition: Pkey) -> bool {
        self.subnet[port].pkeys.iter().any(|key| key.reaches(partition.full()))
    }

    /// The keys of `from` that `to` accepts, in the order of its table.
    pub(super) fn shared_keys(self, from: PortId, to: PortId) -> impl Iterator<Item = Pkey> {
        let accepted = &self.subnet[to].pkeys;
        // A packet to the port itself crosses no link, so a limited member can send it too.
        let reaches = move |key: &Pkey| {
            from == to && !key.is_empty() || accepted.iter().any(|&other| key.reaches(other))
        };
        self.subnet[from].pkeys.iter().copied().filter(reaches)
    }

    /// Of the cable in `port`, or of a management port itself.
    pub(super) fn capacity(self, port: PortId) -> Capacity {
        let link = &self.subnet.topology[port];
        let mtu = |end: PortId| self.subnet[end].info.largest_mtu();
        let own_rate = || self.subnet[port].info.rate(&self.subnet[port].info);
        let slowest = || RateCode::all().map(RateCode::megabits).min().unwrap_or_default();
        Capacity {
            mtu: mtu(port).min(mtu(link.peer().unwrap_or(port))),
            megabits: link.rate.or_else(own_rate).map_or_else(slowest, |rate| rate.megabits()),
        }
    }

    /// Follows the forwarding tables from the end port `from`. `None` unless a packet for `lid`
    /// with `service_level` gets to `to`.
    pub(super) fn trace(
        self,
        from: PortId,
        (to, lid): (PortId, Lid),
        service_level: u8,
    ) -> Option<Capacity> {
        let topology = &self.subnet.topology;
        let mut capacity = self.capacity(from).and(self.capacity(to));
        let mut at = from;
        for _ in 0..MAX_HOPS {
            if at == to {
                return Some(capacity);
            }
            let exit = if topology[at.node].is_switch() {
                let number = self.tables.of(at.node).get(lid)?;
                topology[at.node].port(number).map(|_| at.node.port(number))?
            } else {
                Some(at).filter(|&at| at == from)?
            };
            if exit.number == PortNumber::MANAGEMENT {
                return (exit == to).then_some(capacity);
            }
            if self.drops(exit, service_level) {
                return None;
            }
            capacity = capacity.and(self.capacity(exit));
            at = topology[exit].peer()?;
        }
        None
    }

    fn drops(self, exit: PortId, service_level: u8) -> bool {
        self.subnet.qos(self.settings, exit).is_some_and(|qos| {
            qos.sl_to_vl.get(usize::from(service_level)) == Some(&VirtualLane::MANAGEMENT)
        })
    }
}

//! The multicast groups and their members.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use railsight_model::ib::{MulticastGroup, Partitions};
use railsight_model::{Gid, Guid, Lid, Pkey};
use railsight_wire::mad::sa::{JoinState, MemberRecord};
use railsight_wire::mad::{Status, TrapNumber};
use rustc_hash::FxHashMap;

use super::mlids::Mlids;
use super::reach::Capacity;
use super::wish::Terms;
use super::{View, limits};

pub(super) struct Group {
    /// Without a port or a join state.
    pub record: MemberRecord,
    pub terms: Terms,
    pub members: BTreeMap<Guid, Member>,
    full_members: usize,
    /// A partition's group, which needs no members.
    is_permanent: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub state: JoinState,
    pub is_proxy: bool,
}

impl Group {
    /// It has its MLID once it is added.
    pub(super) fn new(mut record: MemberRecord, terms: Terms) -> Self {
        terms.write_to_group(&mut record);
        record.set_scope(record.mgid().0.octets()[1]).set_port(Gid(Ipv6Addr::UNSPECIFIED));
        record.set_join_state(JoinState::NONE).set_proxy(false);
        Self { record, terms, members: BTreeMap::new(), full_members: 0, is_permanent: false }
    }

    fn of_partition(view: View, pkey: Pkey, group: &MulticastGroup) -> Self {
        let mut record = MemberRecord::default();
        record.set_mgid(group.mgid).set_pkey(pkey.full()).set_q_key(group.q_key);
        record.set_service_level(group.service_level).set_traffic_class(group.traffic_class);
        record.set_flow_label(group.flow_label);
        let lifetime = view.settings.subnet_timeout;
        let terms = Terms { mtu: group.mtu, rate: group.rate, lifetime };
        Self { is_permanent: true, ..Self::new(record, terms) }
    }

    pub(super) fn state_of(&self, port: Guid) -> JoinState {
        self.members.get(&port).map_or(JoinState::NONE, |member| member.state)
    }
}

/// What the whole subnet allows a new group.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    /// A group within it is open to every adapter.
    pub capacity: Capacity,
    mlids: u16,
}

impl Survey {
    fn of(view: View) -> Self {
        let topology = &view.subnet.topology;
        let mut survey = Self { capacity: Capacity::UNLIMITED, mlids: Mlids::MOST };
        for (end, _) in topology.addressed() {
            let node = &topology[end.node];
            if !node.is_switch() {
                survey.capacity = survey.capacity.and(view.capacity(end));
                continue;
            }
            // A slow link between switches only delays packets, but a small MTU drops them.
            let mtus = node.cables().map(|(number, _)| view.capacity(end.node.port(number)).mtu);
            survey.capacity.mtu = mtus.fold(survey.capacity.mtu, Ord::min);
            // A switch without a table takes no part in multicast, and should not end it for all.
            if let room @ 1.. = view.subnet[end.node].switch.multicast_cap() {
                survey.mlids = survey.mlids.min(room);
            }
        }
        survey
    }
}

#[derive(Default)]
pub(super) struct Groups {
    by_mgid: BTreeMap<Gid, Group>,
    by_port: FxHashMap<Guid, BTreeSet<Gid>>,
    memberships: usize,
    mlids: Mlids,
    /// Kept until a port comes or goes, so that creating a group needs no walk over the subnet.
    survey: Option<Survey>,
    invented_mgids: u32,
    changed: BTreeSet<Lid>,
    news: Vec<(TrapNumber, MemberRecord)>,
}

impl Groups {
    pub(super) fn get(&self, mgid: Gid) -> Option<&Group> {
        self.by_mgid.get(&mgid)
    }

    /// The groups that have `mgid` and `mlid`, where those are given.
    pub(super) fn find(
        &self,
        mgid: Option<Gid>,
        mlid: Option<Lid>,
    ) -> impl Iterator<Item = &Group> {
        let candidates: Vec<_> = match (mgid, mlid) {
            (Some(mgid), _) => Vec::from_iter(self.get(mgid)),
            (None, Some(mlid)) => {
                self.mlids.groups_at(mlid).filter_map(|at| self.get(at)).collect()
            }
            (None, None) => self.by_mgid.values().collect(),
        };
        candidates
            .into_iter()
            .filter(move |group| mlid.is_none_or(|mlid| group.record.mlid() == mlid))
    }

    /// A partition's paths have the service level of its broadcast group: `sl=` in `partitions.conf`.
    pub(super) fn service_level_of(&self, partition: Pkey) -> u8 {
        let broadcast = MulticastGroup::ipoib_broadcast(partition, MulticastGroup::LINK_LOCAL);
        let group = self.get(broadcast.mgid).filter(|group| group.is_permanent);
        group.map_or(0, |group| group.record.service_level())
    }

    pub(super) fn survey(&mut self, view: View) -> Survey {
        *self.survey.get_or_insert_with(|| Survey::of(view))
    }

    pub(super) fn forget_survey(&mut self) {
        self.survey = None;
    }

    /// A free MGID of the form that IBA 15.2.5.17.2 keeps for the administrator.
    pub(super) fn invent_mgid(&mut self, view: View, scope: u8) -> Gid {
        let signature = 0xff10_a01b | u128::from(scope) << 16;
        let prefix = signature << 96 | u128::from(view.settings.subnet_prefix) << 32;
        loop {
            self.invented_mgids = self.invented_mgids.wrapping_add(1);
            let mgid = Gid((prefix | u128::from(self.invented_mgids)).into());
            if self.get(mgid).is_none() {
                return mgid;
            }
        }
    }

    pub(super) fn add(&mut self, view: View, mut group: Group) -> Result<(), Status> {
        if self.by_mgid.len() >= limits::GROUPS {
            return Err(Status::NO_RESOURCES);
        }
        let (mgid, room) = (group.record.mgid(), self.survey(view).mlids);
        let mlid =
            self.mlids.assign(mgid, group.record.pkey(), room).ok_or(Status::NO_RESOURCES)?;
        group.record.set_mlid(mlid);
        self.news.push((TrapNumber::GROUP_CREATED, group.record));
        self.by_mgid.insert(mgid, group);
        Ok(())
    }

    pub(super) fn has_room_for(&self, port: Guid, mgid: Gid) -> bool {
        let joined = self.by_port.get(&port);
        joined.is_some_and(|joined| joined.contains(&mgid))
            || self.memberships < limits::MEMBERSHIPS
                && joined.map_or(0, BTreeSet::len) < limits::MEMBERSHIPS_PER_PORT
    }

    /// Joins or leaves. A group that is not a partition's ends with its last full member.
    pub(super) fn set_member(&mut self, mgid: Gid, port: Guid, member: Member) {
        let Some(group) = self.by_mgid.get_mut(&mgid) else { return };
        let (old, new) = (group.state_of(port), member.state);
        group.full_members += usize::from(new.is_full());
        group.full_members -= usize::from(old.is_full());
        if old != new {
            self.changed.insert(group.record.mlid());
        }
        if new == JoinState::NONE {
            group.members.remove(&port);
            self.unlist(port, mgid);
        } else {
            group.members.insert(port, member);
            self.memberships += usize::from(self.by_port.entry(port).or_default().insert(mgid));
        }
        self.remove_if_deserted(mgid);
    }

    fn expel(&mut self, mgid: Gid, port: Guid) {
        self.set_member(mgid, port, Member { state: JoinState::NONE, is_proxy: false });
    }

    fn unlist(&mut self, port: Guid, mgid: Gid) {
        let was_listed = self.by_port.get_mut(&port).is_some_and(|joined| joined.remove(&mgid));
        self.memberships -= usize::from(was_listed);
    }

    fn remove_if_deserted(&mut self, mgid: Gid) {
        if self.get(mgid).is_some_and(|group| group.is_permanent || group.full_members > 0) {
            return;
        }
        let Some(group) = self.by_mgid.remove(&mgid) else { return };
        group.members.keys().for_each(|&port| self.unlist(port, mgid));
        self.mlids.release(group.record.mlid(), mgid);
        self.changed.insert(group.record.mlid());
        self.news.push((TrapNumber::GROUP_DELETED, group.record));
    }

    pub(super) fn forget_port(&mut self, port: Guid) {
        self.forget_survey();
        for mgid in self.by_port.get(&port).cloned().unwrap_or_default() {
            self.expel(mgid, port);
        }
        self.by_port.remove(&port);
    }

    pub(super) fn apply_partitions(&mut self, view: View, partitions: &Partitions) -> Vec<String> {
        self.forget_survey();
        let wanted: Vec<_> = (partitions.0.iter())
            .flat_map(|partition| partition.groups.iter().map(|group| (partition.key, group)))
            .map(|(pkey, group)| Group::of_partition(view, pkey, group))
            .collect();
        let kept: BTreeSet<_> = wanted.iter().map(|group| group.record.mgid()).collect();

        let mut outsiders = Vec::new();
        for (&mgid, group) in &mut self.by_mgid {
            group.is_permanent = kept.contains(&mgid);
            let is_in =
                |guid| view.present(guid).is_some_and(|at| view.is_in(at, group.record.pkey()));
            outsiders.extend(
                group.members.keys().filter(|&&guid| !is_in(guid)).map(|&guid| (mgid, guid)),
            );
        }
        outsiders.into_iter().for_each(|(mgid, port)| self.expel(mgid, port));
        Vec::from_iter(self.by_mgid.keys().copied())
            .into_iter()
            .for_each(|mgid| self.remove_if_deserted(mgid));
        wanted.into_iter().filter_map(|group| self.establish(view, group).err()).collect()
    }

    fn establish(&mut self, view: View, mut group: Group) -> Result<(), String> {
        let mgid = group.record.mgid();
        let name = format!("multicast group {} of partition {}", mgid.0, group.record.pkey());
        let Some(old) = self.by_mgid.get_mut(&mgid) else {
            return self
                .add(view, group)
                .map_err(|_| format!("no multicast LID is left for {name}"));
        };
        group.record.set_mlid(old.record.mlid());
        if old.members.is_empty() {
            *old = group;
        } else if old.record != group.record {
            // Its members would not learn of the change, and newcomers could not talk to them.
            return Err(format!("{name} has members, so it keeps its old parameters"));
        }
        Ok(())
    }

    #[cfg(test)]
    pub(super) fn mlids(&self) -> impl Iterator<Item = Lid> {
        self.mlids.in_use()
    }

    /// Over all the groups that share `mlid`.
    pub(super) fn states_at(&self, mlid: Lid) -> BTreeMap<Guid, JoinState> {
        let mut states = BTreeMap::new();
        for (&port, member) in self.find(None, Some(mlid)).flat_map(|group| &group.members) {
            let state = states.entry(port).or_insert(JoinState::NONE);
            *state = state.with(member.state);
        }
        states
    }

    pub(super) fn take_changed(&mut self) -> Vec<Lid> {
        std::mem::take(&mut self.changed).into_iter().collect()
    }

    /// The groups that have been created and deleted since the last call.
    pub(super) fn take_news(&mut self) -> Vec<(TrapNumber, MemberRecord)> {
        std::mem::take(&mut self.news)
    }
}

//! MCMemberRecord (IBA 15.2.5.17): creating, joining, leaving and listing multicast groups.

use railsight_model::Guid;
use railsight_model::ib::{MulticastGroup, PortId};
use railsight_wire::mad::Status;
use railsight_wire::mad::sa::{Components, JoinState, MemberRecord, Pattern};

use super::View;
use super::groups::{Group, Groups, Member};
use super::reach::Capacity;
use super::request::{Answer, Query, Request};
use super::wish::Wishes;

/// What a request says of a group, as against one member.
struct Conditions {
    query: Query<MemberRecord>,
    wishes: Wishes,
    plain: Pattern<MemberRecord>,
}

impl Conditions {
    fn of(request: &Request) -> Result<Self, Status> {
        let query = request.query::<MemberRecord>()?;
        let terms = Wishes::group_components();
        let member = MemberRecord::PORT | MemberRecord::JOIN_STATE | MemberRecord::PROXY;
        // A group is looked up by its MGID, which in a join may be zero.
        let plain = query.pattern_without(terms | member | MemberRecord::PKEY | MemberRecord::MGID);
        Ok(Self { wishes: Wishes::for_group(&query)?, plain, query })
    }

    fn hold_for(&self, group: &Group) -> bool {
        let pkey = self.query.given(MemberRecord::PKEY, MemberRecord::pkey);
        self.plain.matches(&group.record)
            && self.wishes.allow(group.terms)
            && pkey.is_none_or(|pkey| pkey.full() == group.record.pkey().full())
    }

    /// The port that joins or leaves, and in which ways.
    fn subject(&self, request: &Request, also: Components) -> Result<(PortId, JoinState), Status> {
        self.query.require(MemberRecord::PORT | MemberRecord::JOIN_STATE | also)?;
        let port = request.acting_for(self.query.asked.port())?;
        match self.query.asked.join_state() {
            JoinState::NONE => Err(Status::REQUEST_INVALID),
            state => Ok((port, state)),
        }
    }
}

pub(super) fn join(request @ &Request { view, .. }: &Request, groups: &mut Groups) -> Answer {
    let conditions = Conditions::of(request)?;
    let (port, state) = conditions.subject(request, Components::NONE)?;
    let (guid, mut mgid) = (view.guid(port), conditions.query.asked.mgid());
    if !groups.has_room_for(guid, mgid) {
        return Err(Status::NO_RESOURCES);
    }
    if let Some(group) = groups.get(mgid) {
        admit(view, &conditions, group, port)?;
    } else {
        let group = design(view, &conditions, groups, port)?;
        admit(view, &conditions, &group, port)?;
        mgid = group.record.mgid();
        groups.add(view, group)?;
    }
    let group = groups.get(mgid).ok_or(Status::NO_RESOURCES)?;
    // Linux takes the state in the response for all that the port has joined.
    let state = state.with(group.state_of(guid));
    let member = Member { state, is_proxy: port != request.sender.port };
    let mut record = record_of(view, group, guid, member);
    groups.set_member(mgid, guid, member);
    request.confirm(record.set_port(conditions.query.asked.port()))
}

/// The group that a first member asks for.
fn design(
    view: View,
    Conditions { query, wishes, .. }: &Conditions,
    groups: &mut Groups,
    creator: PortId,
) -> Result<Group, Status> {
    let mut record = query.asked;
    // MLIDs are ours to choose.
    if !record.join_state().is_full() || query.has(MemberRecord::MLID) {
        return Err(Status::REQUEST_INVALID);
    }
    query.require(
        MemberRecord::Q_KEY
            | MemberRecord::PKEY
            | MemberRecord::SERVICE_LEVEL
            | MemberRecord::FLOW_LABEL
            | MemberRecord::TRAFFIC_CLASS,
    )?;
    if record.mgid().0.is_unspecified() {
        let scope = query.given(MemberRecord::SCOPE, MemberRecord::scope);
        record.set_mgid(groups.invent_mgid(view, scope.unwrap_or(MulticastGroup::LINK_LOCAL)));
    }
    // An IP group's MGID names its partition (RFC 4391), and no other partition may take it.
    let is_foreign = matches!(
        record.mgid().0.segments(),
        [_, 0x401b | 0x601b, pkey, ..] if pkey != record.pkey().full().0 && pkey != record.pkey().0
    );
    if !record.mgid().0.is_multicast() || is_foreign {
        return Err(Status::REQUEST_INVALID);
    }
    // As far as the wishes allow, the group is one that every adapter can join.
    let own = view.capacity(creator);
    let common = own.and(groups.survey(view).capacity);
    let capacities =
        [common, Capacity { mtu: common.mtu, ..own }, Capacity { mtu: own.mtu, ..common }, own];
    let grant = |capacity| wishes.grant(capacity, view.settings.subnet_timeout);
    Ok(Group::new(record, capacities.into_iter().find_map(grant).ok_or(Status::REQUEST_INVALID)?))
}

fn admit(view: View, conditions: &Conditions, group: &Group, port: PortId) -> Result<(), Status> {
    let link = view.capacity(port);
    let fits = conditions.hold_for(group)
        && view.is_in(port, group.record.pkey())
        && group.terms.mtu <= link.mtu
        && group.terms.rate.megabits() <= link.megabits;
    if fits { Ok(()) } else { Err(Status::REQUEST_INVALID) }
}

/// The response has the ways in which the port has left.
pub(super) fn leave(request @ &Request { view, .. }: &Request, groups: &mut Groups) -> Answer {
    let conditions = Conditions::of(request)?;
    let (port, leaving) = conditions.subject(request, MemberRecord::MGID)?;
    let (guid, mgid) = (view.guid(port), conditions.query.asked.mgid());
    let group = groups.get(mgid).filter(|group| conditions.hold_for(group));
    let group = group.ok_or(Status::REQUEST_INVALID)?;
    let member = *group.members.get(&guid).ok_or(Status::REQUEST_INVALID)?;
    let state = member.state.without(leaving);
    if state == member.state {
        return Err(Status::REQUEST_INVALID);
    }
    let left = Member { state: member.state.without(state), ..member };
    let mut record = record_of(view, group, guid, left);
    groups.set_member(mgid, guid, Member { state, ..member });
    request.confirm(record.set_port(conditions.query.asked.port()))
}

/// The trusted see every member. Others see each group once, and their own part in it if they ask.
pub(super) fn list(request @ &Request { view, sender, .. }: &Request, groups: &Groups) -> Answer {
    let conditions = Conditions::of(request)?;
    let query = &conditions.query;
    let port = query.given(MemberRecord::PORT, MemberRecord::port);
    let port = port.map(|gid| view.guid_in(gid)).transpose()?;
    let state = query.given(MemberRecord::JOIN_STATE, MemberRecord::join_state);
    let is_proxy = query.given(MemberRecord::PROXY, MemberRecord::is_proxy);

    let found = groups.find(
        query.given(MemberRecord::MGID, MemberRecord::mgid),
        query.given(MemberRecord::MLID, MemberRecord::mlid),
    );
    let visible = found.filter(|group| {
        sender.sees_partition(view, group.record.pkey()) && conditions.hold_for(group)
    });
    let records = visible.flat_map(|group| {
        let record = |(&guid, &member)| record_of(view, group, guid, member);
        match port {
            Some(guid) if sender.is_trusted || guid == view.guid(sender.port) => {
                Vec::from_iter(group.members.get_key_value(&guid).map(record))
            }
            Some(_) => Vec::new(),
            None if sender.is_trusted && !group.members.is_empty() => {
                group.members.iter().map(record).collect()
            }
            None => vec![group.record],
        }
    });
    request.list(records.filter(|record| {
        state.is_none_or(|state| record.join_state() == state)
            && is_proxy.is_none_or(|is_proxy| record.is_proxy() == is_proxy)
    }))
}

fn record_of(view: View, group: &Group, port: Guid, member: Member) -> MemberRecord {
    let mut record = group.record;
    *record.set_port(view.gid(port)).set_join_state(member.state).set_proxy(member.is_proxy)
}

//! The records that describe the subnet's devices and cables.
//!
//! Any LID of a port finds it, and its record gives the first. Keys are blanked before a record is
//! compared, so that a query cannot be used to guess them.

use railsight_model::ib::{Key, PortId};
use railsight_wire::mad::sa::{ForwardingRecord, GuidRecord, LinkRecord, NodeRecord};
use railsight_wire::mad::sa::{PkeyRecord, PortInfoRecord, SmInfoRecord, SwitchInfoRecord};
use railsight_wire::mad::{PkeyBlock, Status};

use super::View;
use super::request::{Answer, Request};

/// The ports that `end` stands for: all those of a switch, or else just itself.
fn ports_behind(view: View, end: PortId) -> impl Iterator<Item = PortId> {
    view.subnet.ports_of(end.node).filter(move |&port| is_switch(view, end) || port == end)
}

fn is_switch(view: View, port: PortId) -> bool {
    view.subnet.topology[port.node].is_switch()
}

pub(super) fn nodes(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<NodeRecord>()?;
    let pattern = query.pattern_without(NodeRecord::LID);
    let ports = request.visible_ports(
        query.given(NodeRecord::LID, NodeRecord::lid),
        query.given(NodeRecord::PORT_GUID, |asked| asked.info().port_guid()),
    );
    let records = ports.into_iter().map(|port| {
        let device = &view.subnet[port.node];
        let mut info = device.info;
        info.set_port_guid(view.guid(port)).set_local_port(port.number);
        let mut record = NodeRecord::default();
        *record.set_lid(view.lid(port)).set_info(&info).set_description(&device.description)
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

pub(super) fn ports(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<PortInfoRecord>()?;
    // The options tell what the requester understands, and describe no port.
    let mut handled = PortInfoRecord::LID | PortInfoRecord::OPTIONS;
    let (mut first, mut second) = (0, 0);
    if request.mad.modifier() & PortInfoRecord::HAS_CAPABILITIES != 0 {
        handled = handled | PortInfoRecord::CAPABILITIES;
        first = query.asked.info().capabilities().0;
    }
    if request.mad.modifier() & PortInfoRecord::HAS_SECOND_CAPABILITIES != 0 {
        handled = handled | PortInfoRecord::SECOND_CAPABILITIES;
        second = query.asked.info().second_capabilities();
    }
    let pattern = query.pattern_without(handled);

    let ends = request.visible_ports(query.given(PortInfoRecord::LID, PortInfoRecord::lid), None);
    let ports =
        ends.into_iter().flat_map(|end| ports_behind(view, end).map(move |port| (end, port)));
    let records = ports.filter_map(|(end, port)| {
        let mut info = view.subnet[port].info;
        if !request.sender.is_trusted {
            info.set_m_key(Key::NONE);
        }
        let is_capable =
            info.capabilities().0 & first == first && info.second_capabilities() & second == second;
        let mut record = PortInfoRecord::default();
        is_capable.then(|| *record.set_lid(view.lid(end)).set_port(port.number).set_info(&info))
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

pub(super) fn links(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<LinkRecord>()?;
    let pattern = query.pattern_without(LinkRecord::FROM_LID | LinkRecord::TO_LID);
    let topology = &view.subnet.topology;
    let to_lid = query.given(LinkRecord::TO_LID, LinkRecord::to_lid);
    let ends = request.visible_ports(query.given(LinkRecord::FROM_LID, LinkRecord::from_lid), None);
    let records = ends.into_iter().flat_map(|end| ports_behind(view, end)).filter_map(|from| {
        let to = topology[from].peer()?;
        let far_end = topology.end_port(to);
        let lids = view.lids(far_end).filter(|lids| to_lid.is_none_or(|lid| lids.contains(lid)))?;
        let mut record = LinkRecord::default();
        record.set_from_lid(view.lid(topology.end_port(from))).set_from_port(from.number);
        record.set_to_lid(lids.base()).set_to_port(to.number);
        request.sender.sees(view, far_end).then_some(record)
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

pub(super) fn managers(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<SmInfoRecord>()?;
    let pattern = query.pattern_without(SmInfoRecord::LID);
    let lid = query.given(SmInfoRecord::LID, SmInfoRecord::lid);
    let records = view.managers.iter().copied().filter_map(|mut info| {
        let port = request.visible_ports(lid, Some(info.guid())).pop()?;
        if !request.sender.is_trusted {
            info.set_sm_key(Key::NONE);
        }
        Some(*SmInfoRecord::default().set_lid(view.lid(port)).set_info(&info))
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

pub(super) fn switches(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<SwitchInfoRecord>()?;
    let pattern = query.pattern_without(SwitchInfoRecord::LID);
    let ends =
        request.visible_ports(query.given(SwitchInfoRecord::LID, SwitchInfoRecord::lid), None);
    let records = ends.into_iter().filter(|&end| is_switch(view, end)).map(|end| {
        *SwitchInfoRecord::default().set_lid(view.lid(end)).set_info(&view.subnet[end.node].switch)
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

pub(super) fn forwarding_tables(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<ForwardingRecord>()?;
    let pattern = query.pattern_without(ForwardingRecord::LID);
    let ends =
        request.visible_ports(query.given(ForwardingRecord::LID, ForwardingRecord::lid), None);
    let records = ends.into_iter().filter(|&end| is_switch(view, end)).flat_map(|end| {
        view.tables.of(end.node).blocks().iter().zip(0..).map(move |(ports, block)| {
            *ForwardingRecord::default().set_lid(view.lid(end)).set_block(block).set_ports(ports)
        })
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

/// For the trusted alone, since whoever knows a P_Key can try to use it (IBA 15.4.1).
/// Gives the blocks that hold keys.
pub(super) fn pkey_tables(request @ &Request { view, .. }: &Request) -> Answer {
    if !request.sender.is_trusted {
        return Err(Status::DENIED);
    }
    let query = request.query::<PkeyRecord>()?;
    let pattern = query.pattern_without(PkeyRecord::LID);
    let ends = request.visible_ports(query.given(PkeyRecord::LID, PkeyRecord::lid), None);
    let records = ends.into_iter().flat_map(|end| ports_behind(view, end)).flat_map(|port| {
        let lid = view.lid(view.subnet.topology.end_port(port));
        view.subnet[port].pkeys.chunks(PkeyBlock::KEYS).zip(0..).map(move |(keys, block)| {
            let keys = PkeyBlock::of(keys, 0);
            let mut record = PkeyRecord::default();
            *record.set_lid(lid).set_port(port.number).set_block(block).set_keys(&keys.into())
        })
    });
    request.list(records.filter(|record| pattern.matches(record)))
}

/// Each port has just its own GUID: we assign no aliases.
pub(super) fn guids(request @ &Request { view, .. }: &Request) -> Answer {
    let query = request.query::<GuidRecord>()?;
    let pattern = query.pattern_without(GuidRecord::LID);
    let ends = request.visible_ports(query.given(GuidRecord::LID, GuidRecord::lid), None);
    let records = ends
        .into_iter()
        .map(|end| *GuidRecord::default().set_lid(view.lid(end)).set_first_guid(view.guid(end)));
    request.list(records.filter(|record| pattern.matches(record)))
}

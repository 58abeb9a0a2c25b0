//! Talking to other subnet managers.

use std::cmp::Reverse;
use std::io;

use railsight_model::Guid;
use railsight_model::ib::PortId;
use railsight_wire::mad::{Address, AttributeId, Class, Mad, Method, Notice};
use railsight_wire::mad::{PortInfo, SmControl, SmInfo, TrapNumber};

use crate::Subnet;
use crate::exchange::Exchange;
use crate::read::{self, runs_a_manager};
use crate::smp::Smp;

/// Whether `a` should be master rather than `b`.
pub(super) fn outranks(a: &SmInfo, b: &SmInfo) -> bool {
    rank(a) > rank(b)
}

pub(super) fn rank(manager: &SmInfo) -> impl Ord + use<> {
    (manager.priority(), Reverse(manager.guid()))
}

/// The ports, other than ours, that said they run a manager when they were last read.
pub(super) fn ports(subnet: &Subnet) -> Vec<PortId> {
    subnet
        .end_ports()
        .filter(|&port| port != subnet.local && runs_a_manager(&subnet[port].info))
        .collect()
}

/// A manager that runs on our own port. To be asked before we claim it.
pub(super) fn housemate(exchange: &mut Exchange) -> io::Result<Option<SmInfo>> {
    if !exchange
        .ask_local(AttributeId::PORT_INFO)?
        .is_some_and(|info| runs_a_manager(&PortInfo(info)))
    {
        return Ok(None);
    }
    Ok(exchange.ask_local(AttributeId::SM_INFO)?.map(SmInfo))
}

/// `the manager at host07 (0x…, priority 3)`.
pub(super) fn describe(subnet: &Subnet, manager: &SmInfo) -> String {
    let (guid, priority) = (manager.guid(), manager.priority());
    match subnet.port_with_guid(guid) {
        Some(port) => format!(
            "the manager at {} (0x{guid}, priority {priority})",
            subnet.topology[port.node].name()
        ),
        None => format!("the manager at 0x{guid} (priority {priority})"),
    }
}

/// It carries our own SMInfo, from which another railsight learns of us at once.
fn question(me: &SmInfo) -> Smp {
    Smp { contents: me.0, ..Smp::get(AttributeId::SM_INFO, 0) }
}

/// The SMInfo of those that answer.
pub(super) fn ask(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    ports: &[PortId],
) -> io::Result<Vec<SmInfo>> {
    let question = question(&exchange.reception.introduce());
    let answers = read::managers(exchange, subnet, ports, question)?;
    // It is known by its port, whatever it calls itself.
    let named =
        |(port, mut info): (PortId, SmInfo)| Some(*info.set_guid(subnet.topology[port].guid?));
    Ok(answers.into_iter().filter_map(named).collect())
}

/// Asks without waiting. The answer comes to the reception.
pub(super) fn poll(exchange: &mut Exchange, subnet: &Subnet, port: PortId) -> io::Result<()> {
    let me = exchange.reception.introduce();
    exchange.post(subnet, port, &question(&me)).map(drop)
}

/// Reads `ports` again, and returns those that answer and still run a manager.
pub(super) fn still_running(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    ports: &[PortId],
) -> io::Result<Vec<PortId>> {
    let mut running = Vec::new();
    exchange.each(
        subnet,
        ports.iter().map(|&port| (port, ())),
        |_, port, ()| Smp::port_info(port),
        |subnet, port, (), reply| {
            subnet[port].info.set_capabilities(PortInfo(reply).capabilities());
            running.extend(runs_a_manager(&PortInfo(reply)).then_some(port));
            None
        },
    )?;
    Ok(running)
}

#[derive(PartialEq, Eq)]
pub(super) enum Answer {
    Agreed,
    Refused,
    None,
}

pub(super) fn order(
    exchange: &mut Exchange,
    subnet: &mut Subnet,
    guid: Guid,
    control: SmControl,
) -> io::Result<Answer> {
    let Some(port) = subnet.port_with_guid(guid) else { return Ok(Answer::None) };
    let smp = Smp::set(AttributeId::SM_INFO, control.0, exchange.reception.introduce().0);
    let faults = exchange.each(subnet, [(port, ())], |_, _, ()| smp, |_, _, (), _| None)?;
    Ok(faults
        .first()
        .map_or(Answer::Agreed, |fault| fault.refusal.map_or(Answer::None, |_| Answer::Refused)))
}

/// Makes the manager with `guid` look at us again, which it may otherwise put off until its next sweep.
pub(super) fn nudge(exchange: &mut Exchange, subnet: &Subnet, guid: Guid) -> io::Result<()> {
    const INFORMATIONAL: u8 = 4;
    let ours = &subnet[subnet.local].info;
    let theirs = subnet.port_with_guid(guid).map(|port| subnet[port].info.lid());
    let Some(to) = theirs.filter(|lid| lid.is_unicast() && ours.lid().is_unicast()) else {
        return Ok(());
    };
    let mut notice = Notice::default();
    notice.set_generic(true).set_severity(INFORMATIONAL).set_number(TrapNumber::LOCAL_CHANGE);
    notice.set_producer(subnet[subnet.local.node].info.node_type().into());
    notice.set_issuer(ours.lid()).set_lid(ours.lid()).set_capabilities(ours.capabilities());
    notice.set_other_changes(true).set_sm_priority_changed(true);
    let mut trap = Mad::new(Class::LID_ROUTED, Method::TRAP, AttributeId::NOTICE);
    trap.set_attribute(&notice.0);
    exchange.request(Address::smp(to), trap).map(drop)
}

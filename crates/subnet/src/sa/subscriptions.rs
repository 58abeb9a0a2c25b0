//! InformInfo (IBA 13.4.8.3 and 15.2.5.12): who wants to hear of which notices, and who may.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use railsight_model::ib::PortId;
use railsight_model::{Gid, Guid, Lid, Pkey};
use railsight_wire::mad::sa::{InformInfo, InformRecord, MemberRecord, Report};
use railsight_wire::mad::{Address, Notice, Status, TrapNumber};

use super::reports::Listener;
use super::request::{Answer, Request, Sender};
use super::{View, limits};

/// A notice, and what decides who may hear of it.
pub(super) struct Announcement {
    pub report: Report,
    topic: Topic,
}

enum Topic {
    Port(PortId),
    Partition(Pkey),
    /// For the trusted alone.
    Secret,
}

impl Announcement {
    pub(super) fn of_port(view: View, number: TrapNumber, port: Guid) -> Self {
        let topic = view.subnet.port_with_guid(port).map_or(Topic::Secret, Topic::Port);
        Self::own(view, number, view.gid(port), topic)
    }

    pub(super) fn of_group(view: View, number: TrapNumber, group: &MemberRecord) -> Self {
        Self::own(view, number, group.mgid(), Topic::Partition(group.pkey()))
    }

    fn own(view: View, number: TrapNumber, about: Gid, topic: Topic) -> Self {
        const SUBNET_MANAGEMENT: u8 = 3;
        const CLASS_MANAGER: u32 = 4;
        let mut notice = Notice::default();
        notice.set_generic(true).set_severity(SUBNET_MANAGEMENT).set_producer(CLASS_MANAGER);
        notice.set_number(number).set_issuer(view.lid(view.subnet.local)).set_gid(about);
        let issuer = view.gid(view.guid(view.subnet.local));
        Self { report: *Report::default().set_notice(&notice).set_issuer(issuer), topic }
    }

    pub(super) fn of_trap(view: View, trap: &Notice) -> Self {
        let issuer = view.subnet.port_with_lid(trap.issuer());
        let gid = issuer.map_or(Gid(Ipv6Addr::UNSPECIFIED), |port| view.gid(view.guid(port)));
        let is_secret = trap.is_generic() && shows_keys(trap.number());
        Self {
            report: *Report::default().set_notice(trap).set_issuer(gid),
            topic: issuer.filter(|_| !is_secret).map_or(Topic::Secret, Topic::Port),
        }
    }

    fn is_open_to(&self, view: View, subscriber: Sender) -> bool {
        match self.topic {
            Topic::Port(port) => subscriber.sees(view, port),
            Topic::Partition(pkey) => subscriber.sees_partition(view, pkey),
            Topic::Secret => subscriber.is_trusted,
        }
    }
}

fn shows_keys(number: TrapNumber) -> bool {
    (TrapNumber::BAD_M_KEY..=TrapNumber::BAD_PKEY_AT_SWITCH).contains(&number)
}

struct Subscription {
    index: u16,
    /// With the queue pair that it came from.
    info: InformInfo,
    subscriber: Sender,
    address: Address,
}

impl Subscription {
    fn wants(&self, notice: &Notice, issuer: Gid) -> bool {
        let info = &self.info;
        let is_about_gid = notice.is_generic()
            && (TrapNumber::PORT_JOINED..=TrapNumber::GROUP_DELETED).contains(&notice.number());
        let is_from_there = || match (info.gid(), info.first_lid()) {
            (gid, _) if !gid.0.is_unspecified() => {
                gid == issuer || is_about_gid && gid == notice.gid()
            }
            (_, Lid::PERMISSIVE) => true,
            (_, first) => (first..=info.last_lid().max(first)).contains(&notice.issuer()),
        };
        [TrapNumber(0xffff), notice.number()].contains(&info.number())
            && info.is_generic() == u8::from(notice.is_generic())
            && [0xffff, notice.severity().into()].contains(&info.severity())
            && [0xff_ffff, notice.producer()].contains(&info.producer())
            && is_from_there()
    }

    /// Whether `other` asks for the same notices at the same queue pair.
    fn is(&self, mut other: InformInfo) -> bool {
        *other.set_subscribe(1).set_response_time(self.info.response_time()) == self.info
    }
}

#[derive(Default)]
pub(super) struct Subscriptions {
    by_port: BTreeMap<Guid, Vec<Subscription>>,
    count: usize,
}

impl Subscriptions {
    pub(super) fn set(
        &mut self,
        request @ &Request { view, sender, from, .. }: &Request,
    ) -> Answer {
        let asked: InformInfo = request.mad.record();
        let (first, last) = (asked.first_lid(), asked.last_lid());
        let is_backwards = first != Lid::PERMISSIVE && last != Lid(0) && last < first;
        if asked.subscribe() > 1 || asked.is_generic() > 1 || is_backwards {
            return Err(Status::REQUEST_INVALID);
        }
        if asked.is_generic() == 1 && shows_keys(asked.number()) && !sender.is_trusted {
            return Err(Status::DENIED);
        }
        // The field is for ending a subscription that was made from another queue pair.
        let mut info = asked;
        if asked.subscribe() == 1 || asked.queue_pair() == 0 {
            info.set_queue_pair(from.queue_pair);
        }
        let own = self.by_port.entry(view.guid(sender.port)).or_default();
        let known = own.iter().position(|subscription| subscription.is(info));
        let new = |index| Subscription { index, info, subscriber: sender, address: from };
        match (asked.subscribe(), known) {
            (0, None) => return Err(Status::REQUEST_INVALID),
            (0, Some(place)) => {
                own.remove(place);
                self.count -= 1;
            }
            (_, Some(place)) => own[place] = new(own[place].index),
            (_, None) => {
                let mut indexes = 0..limits::SUBSCRIPTIONS_PER_PORT as u16;
                let index = indexes.find(|&index| own.iter().all(|other| other.index != index));
                let index = index.filter(|_| self.count < limits::SUBSCRIPTIONS);
                own.push(new(index.ok_or(Status::NO_RESOURCES)?));
                self.count += 1;
            }
        }
        request.confirm(&asked)
    }

    /// Only the trusted see the subscriptions of other ports.
    pub(super) fn list(&self, request @ &Request { view, sender, .. }: &Request) -> Answer {
        let query = request.query::<InformRecord>()?;
        let pattern = query.pattern_without(InformRecord::SUBSCRIBER);
        let port = query.given(InformRecord::SUBSCRIBER, InformRecord::subscriber);
        let port = port.map(|gid| view.guid_in(gid)).transpose()?;
        let visible = self.by_port.iter().filter(|&(&guid, _)| {
            port.is_none_or(|port| port == guid)
                && (sender.is_trusted || guid == view.guid(sender.port))
        });
        let records = visible.flat_map(|(&guid, subscriptions)| {
            subscriptions.iter().map(move |Subscription { index, info, .. }| {
                *InformRecord::default()
                    .set_subscriber(view.gid(guid))
                    .set_index(*index)
                    .set_info(info)
            })
        });
        request.list(records.filter(|record| pattern.matches(record)))
    }

    /// Each queue pair once, however many of its subscriptions match.
    pub(super) fn listeners(&self, view: View, announcement: &Announcement) -> Vec<Listener> {
        let (notice, issuer) = (announcement.report.notice(), announcement.report.issuer());
        let mut listeners: Vec<Listener> = Vec::new();
        for (&port, subscriptions) in &self.by_port {
            let first = listeners.len();
            for subscription @ &Subscription { subscriber, address, info, .. } in subscriptions {
                if subscription.wants(&notice, issuer)
                    && announcement.is_open_to(view, subscriber)
                    && listeners[first..]
                        .iter()
                        .all(|told| told.address.queue_pair != address.queue_pair)
                    && let Some(lids) = view.lids(subscriber.port)
                {
                    let lid = if lids.contains(address.lid) { address.lid } else { lids.base() };
                    let address = Address { lid, ..address };
                    listeners.push(Listener { port, address, response_time: info.response_time() });
                }
            }
        }
        listeners
    }

    pub(super) fn forget_port(&mut self, port: Guid) {
        self.count -= self.by_port.remove(&port).map_or(0, |subscriptions| subscriptions.len());
    }
}

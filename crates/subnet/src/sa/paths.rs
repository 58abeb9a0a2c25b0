//! PathRecord (IBA 15.2.5.16): how one port can send to another, or to a multicast group.

use railsight_model::ib::{Lifetime, PortId};
use railsight_model::{Gid, Lid, Pkey};
use railsight_wire::mad::sa::PathRecord;
use railsight_wire::mad::{Method, Status};

use super::groups::{Group, Groups};
use super::request::{Answer, Query, Request};
use super::wish::Wishes;
use super::{View, limits};

pub(super) fn list(request: &Request, groups: &Groups) -> Answer {
    let query = request.query::<PathRecord>()?;
    let search = Search {
        view: request.view,
        groups,
        wishes: Wishes::for_path(&query)?,
        source: End {
            gid: query.given(PathRecord::SOURCE, PathRecord::source),
            lid: query.given(PathRecord::SOURCE_LID, PathRecord::source_lid),
        },
        destination: End {
            gid: query.given(PathRecord::DESTINATION, PathRecord::destination),
            lid: query.given(PathRecord::DESTINATION_LID, PathRecord::destination_lid),
        },
        query,
    };
    let paths = if search.query.asked.is_raw() {
        // No switch is set up to pass packets without a transport header.
        Vec::new()
    } else if search.destination.is_multicast() {
        search.to_groups(request)?
    } else {
        search.between_ports(request)?
    };
    request.list(paths.into_iter())
}

/// One end of the paths that are asked for. With neither name it is any port.
#[derive(Clone, Copy)]
struct End {
    gid: Option<Gid>,
    lid: Option<Lid>,
}

impl End {
    fn is_multicast(self) -> bool {
        self.gid.is_some_and(|gid| gid.0.is_multicast())
            || self.lid.is_some_and(|lid| lid >= Lid::FIRST_MULTICAST)
    }

    fn ports(self, request: &Request) -> Result<Vec<PortId>, Status> {
        let guid = self.gid.map(|gid| request.view.guid_in(gid)).transpose()?;
        Ok(request.visible_ports(self.lid, guid))
    }

    /// The first and the number of the LIDs of `port` that are meant.
    fn lids(self, view: View, port: PortId) -> (Lid, u16) {
        match (self.lid, view.lids(port)) {
            (None, Some(lids)) => (lids.base(), lids.lmc().lid_count()),
            (lid, _) => (lid.unwrap_or(Lid(0)), 1),
        }
    }

    /// The GID as it was asked for, since a port has two.
    fn gid(self, view: View, port: PortId) -> Gid {
        self.gid.unwrap_or_else(|| view.gid(view.guid(port)))
    }
}

struct Search<'a> {
    view: View<'a>,
    groups: &'a Groups,
    query: Query<PathRecord>,
    wishes: Wishes,
    source: End,
    destination: End,
}

impl Search<'_> {
    fn between_ports(&self, request: &Request) -> Result<Vec<PathRecord>, Status> {
        let (sources, destinations) =
            (self.source.ports(request)?, self.destination.ports(request)?);
        if sources.len() * destinations.len() > limits::PATHS {
            return Err(Status::NO_RESOURCES);
        }
        let per_pair = match self.query.asked.path_count() {
            _ if request.mad.method() == Method::GET => 1,
            0 => usize::MAX,
            count => count.into(),
        };
        let mut paths = Vec::new();
        let mut traces_left = limits::PATHS;
        for (&from, &to) in sources.iter().flat_map(|a| destinations.iter().map(move |b| (a, b))) {
            let Some(pkey) = self.pkey(from, to) else { continue };
            let before = paths.len();
            for (lids, preference) in self.lid_pairs(from, to) {
                traces_left = traces_left.checked_sub(1).ok_or(Status::NO_RESOURCES)?;
                paths.extend(self.path((from, lids.0), (to, lids.1), pkey, preference));
                if paths.len() - before == per_pair {
                    break;
                }
            }
        }
        Ok(paths)
    }

    /// Linux asks with the full member's key even where it holds the limited one.
    fn pkey(&self, from: PortId, to: PortId) -> Option<Pkey> {
        let mut shared = self.view.shared_keys(from, to);
        match self.query.given(PathRecord::PKEY, PathRecord::pkey) {
            Some(asked) => shared.any(|key| key.full() == asked.full()).then_some(asked),
            None => shared.next(),
        }
    }

    /// With their preference. First come the pairs that share no LID, and so differ both ways.
    fn lid_pairs(&self, from: PortId, to: PortId) -> impl Iterator<Item = ((Lid, Lid), u8)> {
        let (source, sources) = self.source.lids(self.view, from);
        let (destination, destinations) = self.destination.lids(self.view, to);
        (0..sources.min(destinations)).flat_map(move |round| {
            (0..sources.max(destinations)).map(move |n| {
                let (there, back) =
                    if destinations >= sources { (n, n + round) } else { (n + round, n) };
                let lids =
                    (Lid(source.0 + back % sources), Lid(destination.0 + there % destinations));
                (lids, round as u8)
            })
        })
    }

    fn path(
        &self,
        from: (PortId, Lid),
        to: (PortId, Lid),
        pkey: Pkey,
        preference: u8,
    ) -> Option<PathRecord> {
        let Self { view, query, .. } = self;
        let service_level = query
            .given(PathRecord::SERVICE_LEVEL, PathRecord::service_level)
            .unwrap_or_else(|| self.groups.service_level_of(pkey));
        let there = view.trace(from.0, to, service_level)?;
        let back = view.trace(to.0, from, service_level);
        if query.asked.is_reversible() && back.is_none()
            || query.has(PathRecord::PREFERENCE) && query.asked.preference() != preference
        {
            return None;
        }
        let capacity = back.map_or(there, |back| back.and(there));
        let lifetime = if from.0 == to.0 { Lifetime(0) } else { view.settings.subnet_timeout };

        // Within a subnet any service id, QoS class, traffic class, flow label and hop limit will do.
        let mut path = query.asked;
        self.wishes.grant(capacity, lifetime)?.write_to_path(&mut path);
        path.set_source(self.source.gid(*view, from.0)).set_source_lid(from.1);
        path.set_destination(self.destination.gid(*view, to.0)).set_destination_lid(to.1);
        path.set_pkey(pkey).set_service_level(service_level).set_reversible(back.is_some());
        Some(*path.set_path_count(0).set_preference(preference))
    }

    /// A group's terms are the same for every sender, so one that is not named stays open.
    fn to_groups(&self, request: &Request) -> Result<Vec<PathRecord>, Status> {
        let source = match self.source {
            End { gid: None, lid: None } => None,
            named => match named.ports(request)?.first() {
                None => return Ok(Vec::new()),
                port => port.copied(),
            },
        };
        let groups = self.groups.find(self.destination.gid, self.destination.lid);
        let usable = groups.filter(|group| {
            request.sender.sees_partition(self.view, group.record.pkey())
                && source.is_none_or(|port| self.view.is_in(port, group.record.pkey()))
        });
        Ok(usable.filter_map(|group| self.path_to_group(source, group)).collect())
    }

    fn path_to_group(&self, source: Option<PortId>, group: &Group) -> Option<PathRecord> {
        let Group { record, terms, .. } = group;
        let mut path = self.query.asked;
        if let Some(port) = source {
            path.set_source(self.source.gid(self.view, port));
            path.set_source_lid(self.source.lids(self.view, port).0);
        }
        terms.write_to_path(&mut path);
        path.set_destination(record.mgid()).set_destination_lid(record.mlid());
        path.set_pkey(record.pkey()).set_service_level(record.service_level());
        path.set_traffic_class(record.traffic_class()).set_flow_label(record.flow_label());
        path.set_hop_limit(record.hop_limit()).set_reversible(true);
        path.set_path_count(0).set_preference(0);

        let terms_asked = Wishes::path_components();
        let handled =
            terms_asked | PathRecord::PKEY | PathRecord::PATH_COUNT | PathRecord::REVERSIBLE;
        let pkey = self.query.given(PathRecord::PKEY, PathRecord::pkey);
        let fits = self.wishes.allow(*terms)
            && pkey.is_none_or(|pkey| pkey.full() == record.pkey().full())
            && self.query.pattern_without(handled).matches(&path);
        fits.then_some(path)
    }
}

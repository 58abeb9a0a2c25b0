//! The rail of every probed NIC: as configured, or else as inferred.

mod infer;
mod member;
mod name;

use std::collections::{HashMap, HashSet};

use railsight_model::{Fabric, Host, Network, Nic, NicId, RailName, Transport};

use self::member::{Member, Subnets};
use crate::tally::group_by;
use crate::{RailsBy, Settings};

pub(crate) fn assign(fabric: &Fabric, settings: &Settings) -> HashMap<NicId, RailName> {
    let mut rails = HashMap::new();
    // The names that earlier networks use. The GPU network is first, and keeps the plain ones.
    let mut foreign = HashSet::new();
    for &network in Network::ALL {
        let nics = fabric.hosts.values().flat_map(|host| {
            let nics = host.probed_nics().filter(move |nic| nic.network == Some(network));
            nics.map(move |nic| (host, nic))
        });
        let mut by_rail = group_by(nics, |(_, nic)| configured_rail(nic, settings));
        let unclaimed = by_rail.remove(&None).unwrap_or_default();
        let mut reserved: HashSet<_> =
            foreign.iter().chain(settings.named_rails.keys()).cloned().collect();

        for (name, nics) in by_rail.into_iter().filter_map(|(name, nics)| Some((name?, nics))) {
            let name = match foreign.contains(name) {
                true => name::claim(name.as_str(), network, &mut reserved),
                false => name.clone(),
            };
            rails.extend(nics.into_iter().map(|(host, nic)| (host.nic_id(nic), name.clone())));
        }
        // One technology's NICs say nothing about another's, though both may be on one subnet.
        for nics in group_by(unclaimed, |(_, nic)| technology(nic)).into_values() {
            let mut taken = reserved.clone();
            for (name, members) in unconfigured_rails(&nics, settings.rails_by) {
                let name = name::claim(&name, network, &mut taken);
                rails.extend(members.iter().map(|m| (m.host.nic_id(m.nic), name.clone())));
            }
        }
        foreign = rails.values().cloned().collect();
    }
    rails
}

fn configured_rail<'a>(nic: &Nic, settings: &'a Settings) -> Option<&'a RailName> {
    settings.named_rails.iter().find(|(_, filter)| filter.matches_nic(nic)).map(|(name, _)| name)
}

/// The two versions of RoCE count as one technology.
fn technology(nic: &Nic) -> Transport {
    match nic.technology() {
        Transport::RoceV1 => Transport::RoceV2,
        other => other,
    }
}

/// The rails of `nics`, each with the name that it would like.
fn unconfigured_rails<'a>(
    nics: &[(&'a Host, &'a Nic)],
    by: RailsBy,
) -> Vec<(String, Vec<Member<'a>>)> {
    let members = Member::all(nics);
    let label = |member: &Member| member.nic.label().to_owned();
    let subnet = |member: &Member| member::subnets(member.nic).next().map(|net| net.to_string());
    match by {
        RailsBy::Name => group_by(members, label).into_iter().collect(),
        RailsBy::Subnet => {
            group_by(members, |m| subnet(m).unwrap_or_else(|| label(m))).into_iter().collect()
        }
        RailsBy::Auto => {
            let subnets = Subnets::of(&members);
            let rails = infer::rails(members, &subnets);
            rails.into_iter().map(|rail| (name::describe(&rail, &subnets), rail)).collect()
        }
    }
}

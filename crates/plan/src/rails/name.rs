//! Names for inferred rails. They follow the majority, so that one host seldom changes them.

use std::collections::HashSet;

use ipnet::IpNet;
use railsight_model::{Network, RailName, Transport};

use super::infer::usual_position;
use super::member::{Member, Subnet, SubnetKind, Subnets};
use crate::tally::{counts, most_common};

/// What the rail's NICs have in common: a subnet, a name, or at least their position.
pub(super) fn describe(rail: &[Member], subnets: &Subnets) -> String {
    // Hosts without RDMA come from anywhere, and no subnet or name of theirs would last.
    let is_plain = |m: &&Member| m.is_only_nic && m.nic.technology() == Transport::Udp;
    if 2 * rail.iter().filter(is_plain).count() > rail.len() {
        return Transport::Udp.to_string();
    }
    let subnet = SubnetKind::ALL.into_iter().find_map(|kind| own_subnet(rail, kind, subnets));
    subnet
        .map(|subnet| subnet.to_string())
        .or_else(|| shared_name(rail.iter().map(|member| member.nic.label())))
        .or_else(|| shared_name(rail.iter().map(|member| member.nic.name.as_str())))
        .unwrap_or_else(|| format!("rail{}", usual_position(rail)))
}

/// The subnet of most of the rail, unless the rail has one for each leaf or for each cable.
fn own_subnet(rail: &[Member], kind: SubnetKind, subnets: &Subnets) -> Option<IpNet> {
    let sizes = counts(rail.iter().filter_map(|member| subnets.telling(kind, member)));
    let (&Subnet::Ip(subnet), &size) = sizes.iter().find(|&(_, &size)| 2 * size > rail.len())?
    else {
        return None;
    };
    let is_per_leaf = sizes.values().filter(|&&size| size > 1).count() > 1;
    let is_per_cable = size == 1 && subnet.max_prefix_len() - subnet.prefix_len() <= 2;
    (!is_per_leaf && !is_per_cable).then_some(subnet)
}

fn shared_name<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Option<String> {
    let quorum = names.len().min(2);
    most_common(names).filter(|&(_, count)| count >= quorum).map(|(name, _)| name.to_owned())
}

/// Takes `wish` as the name of a rail of `network`, or a numbered form of it if that is taken.
pub(super) fn claim(wish: &str, network: Network, taken: &mut HashSet<RailName>) -> RailName {
    let wish = match network {
        Network::Gpu => wish.to_owned(),
        Network::Storage => format!("{network}:{wish}"),
    };
    let mut name = RailName::lossy(&wish);
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        // Cut short enough for the number to survive, even at four bytes a character.
        name = RailName::lossy(&format!("{wish:.56}#{number}"));
    }
    name
}

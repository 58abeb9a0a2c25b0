//! The multicast groups that a rule creates.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv6Addr;

use railsight_model::ib::{Mtu, MulticastGroup, Partition, RateCode};
use railsight_model::{Gid, Lid, ParseError, Pkey};

use super::rules::Rule;
use crate::remark::Warnings;
use crate::{Remark, number};

/// As many as there are multicast LIDs.
const MAX_GROUPS: usize = (Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0) as usize;
/// The second word of an IPv4 and of an IPv6 group's GID. The third is the partition key (RFC 4391).
const IP_SIGNATURES: [u16; 2] = [0x401b, 0x601b];

/// An `mgid=` line.
pub(super) struct Group {
    pub line: usize,
    pub mgid: Ipv6Addr,
    pub flags: Flags,
}

#[derive(Clone, Default)]
pub(super) struct Flags {
    rate: Option<RateCode>,
    mtu: Option<Mtu>,
    q_key: Option<u32>,
    service_level: u8,
    traffic_class: u8,
    flow_label: u32,
    scopes: BTreeSet<u8>,
}

impl Flags {
    /// `false` if there is no such flag.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<bool, ParseError> {
        let bad = |expected| ParseError::new(format!("{name}={value}"), expected);
        let (byte, word) = (number::literal::<u8>(value), number::literal::<u32>(value));
        let nibble = byte.filter(|&n| n <= 0xf);
        match name {
            "rate" => {
                self.rate =
                    Some(byte.and_then(RateCode::new).ok_or(bad("a rate code from 2 to 24"))?)
            }
            "mtu" => {
                self.mtu = Some(
                    byte.and_then(Mtu::new)
                        .ok_or(bad("an MTU code from 1 (256 bytes) to 5 (4096)"))?,
                )
            }
            "Q_Key" => self.q_key = Some(word.ok_or(bad("a Q_Key of 32 bits"))?),
            "sl" => self.service_level = nibble.ok_or(bad("a service level from 0 to 15"))?,
            "TClass" => self.traffic_class = byte.ok_or(bad("a traffic class from 0 to 255"))?,
            "FlowLabel" => {
                self.flow_label =
                    word.filter(|n| n >> 20 == 0).ok_or(bad("a flow label of 20 bits"))?
            }
            "scope" => self.scopes.extend([nibble.ok_or(bad("a scope from 0 to 15"))?]),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// What a rule's definition passes on to the rule's `mgid=` lines.
    pub(super) fn inherited(&self) -> Self {
        Self { traffic_class: 0, ..self.clone() }
    }

    /// A group for each scope.
    fn groups(&self, mgid: Ipv6Addr, key: Pkey) -> impl Iterator<Item = MulticastGroup> {
        let usual = self.scopes.is_empty().then_some(MulticastGroup::LINK_LOCAL);
        self.scopes.iter().copied().chain(usual).map(move |scope| {
            let customary = MulticastGroup::ipoib_broadcast(key, scope);
            let mut words = mgid.segments();
            words[0] = words[0] & !0xf | u16::from(scope);
            if is_ip(mgid) && words[2] == 0 {
                words[2] = key.full().0;
            }
            MulticastGroup {
                mgid: Gid(words.into()),
                q_key: self.q_key.unwrap_or(if is_ip(mgid) { customary.q_key } else { 0 }),
                mtu: self.mtu.unwrap_or(customary.mtu),
                rate: self.rate.unwrap_or(customary.rate),
                service_level: self.service_level,
                traffic_class: self.traffic_class,
                flow_label: self.flow_label,
            }
        })
    }
}

/// All the groups so far, each with its partition and its line.
#[derive(Default)]
pub(super) struct Groups(HashMap<Gid, (MulticastGroup, Pkey, usize)>);

impl Groups {
    /// As in OpenSM, a group that cannot be made costs only itself, and the first of two counts.
    pub(super) fn add(
        &mut self,
        rule: &Rule,
        partition: &mut Partition,
        warnings: &mut Warnings,
    ) -> Result<(), Remark> {
        let key = partition.key;
        let broadcast = MulticastGroup::ipoib_broadcast(key, MulticastGroup::LINK_LOCAL).mgid.0;
        let link_local = Flags { scopes: BTreeSet::new(), ..rule.flags.clone() };
        if rule.ipoib && rule.flags.scopes.iter().any(|&scope| scope != MulticastGroup::LINK_LOCAL)
        {
            warnings.at(rule.line, "the broadcast group keeps scope 2, as it does in OpenSM");
        }
        let broadcast = rule.ipoib.then_some((rule.line, broadcast, &link_local));
        let listed = rule.groups.iter().map(|group| (group.line, group.mgid, &group.flags));
        for (line, mgid, flags) in broadcast.into_iter().chain(listed) {
            for group in flags.groups(mgid, key) {
                let objection = match self.0.get(&group.mgid) {
                    Some(&(known, owner, _)) if (known, owner) == (group, key) => continue,
                    Some((_, _, first)) => Some(format!("line {first} defines it otherwise")),
                    None => objection(&group, partition).map(Into::into),
                };
                if let Some(why) = objection {
                    warnings.at(line, format_args!("group {} is left out: {why}", group.mgid.0));
                } else if self.0.len() == MAX_GROUPS {
                    return Err(Remark::at(
                        line,
                        format!("a subnet has at most {MAX_GROUPS} groups"),
                    ));
                } else {
                    self.0.insert(group.mgid, (group, key, line));
                    partition.groups.push(group);
                }
            }
        }
        Ok(())
    }
}

fn objection(group: &MulticastGroup, partition: &Partition) -> Option<&'static str> {
    if !is_ip(group.mgid.0) {
        return None;
    } else if group.mgid.0.segments()[2] != partition.key.full().0 {
        return Some("its third word is neither 0 nor this partition's key with the top bit set");
    }
    let scope = group.mgid.0.octets()[1] & 0xf;
    let broadcast = MulticastGroup::ipoib_broadcast(partition.key, scope).mgid;
    match partition.groups.iter().find(|other| other.mgid == broadcast) {
        _ if group.mgid == broadcast => None,
        None => Some("an IP group needs `ipoib`, and the scope of the broadcast group"),
        Some(broadcast) => ((broadcast.mtu, broadcast.rate) != (group.mtu, group.rate))
            .then_some("its MTU and rate are not those of the broadcast group"),
    }
}

fn is_ip(mgid: Ipv6Addr) -> bool {
    IP_SIGNATURES.contains(&mgid.segments()[1])
}

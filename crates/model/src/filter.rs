//! Choosing NICs by name or by address, in Unifabric's syntax.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use crate::{Nic, ParseError, serde_as_text};

/// `interface=ens*,!ens9` or `cidr=172.17.0.0/16`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NicFilter {
    /// Anchored patterns with `*` and `?`. An exclusion wins; exclusions alone admit all the rest.
    Interface {
        include: Vec<String>,
        exclude: Vec<String>,
    },
    Cidr(Vec<IpNet>),
}

impl NicFilter {
    /// Whether the filter takes something known by all of `names` that holds `addresses`.
    pub fn matches(&self, names: &[&str], addresses: &[IpAddr]) -> bool {
        match self {
            Self::Interface { include, exclude } => {
                let hit = |pattern: &String| names.iter().any(|name| glob(pattern, name));
                !exclude.iter().any(hit) && (include.is_empty() || include.iter().any(hit))
            }
            Self::Cidr(nets) => nets.iter().any(|net| addresses.iter().any(|ip| net.contains(ip))),
        }
    }

    /// Whether the filter takes `nic`, by its interface, its RDMA device or an address.
    pub fn matches_nic(&self, nic: &Nic) -> bool {
        let device = nic.rdma.as_ref().map_or(nic.name.as_str(), |rdma| &rdma.device);
        let addresses: Vec<_> = nic.addresses.iter().map(|address| address.ip.addr()).collect();
        self.matches(&[nic.label(), nic.name.as_str(), device], &addresses)
    }
}

fn glob(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // matched[n]: the pattern so far matches the name's first n characters.
    let mut matched = vec![false; name.len() + 1];
    matched[0] = true;
    for symbol in pattern.chars() {
        if symbol == '*' {
            (1..matched.len()).for_each(|n| matched[n] |= matched[n - 1]);
        } else {
            for n in (1..matched.len()).rev() {
                matched[n] = matched[n - 1] && (symbol == '?' || symbol == name[n - 1]);
            }
            matched[0] = false;
        }
    }
    matched[name.len()]
}

impl FromStr for NicFilter {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || {
            ParseError::new(text, "a NIC filter such as interface=ens*,!ens9 or cidr=172.17.0.0/16")
        };
        let (kind, list) = text.split_once('=').ok_or_else(invalid)?;
        let items: Vec<_> =
            list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        match kind.trim() {
            _ if items.is_empty() || items.contains(&"!") => Err(invalid()),
            "interface" => Ok(Self::Interface {
                include: items
                    .iter()
                    .filter(|item| !item.starts_with('!'))
                    .map(|&item| item.into())
                    .collect(),
                exclude: items
                    .iter()
                    .filter_map(|item| item.strip_prefix('!'))
                    .map(Into::into)
                    .collect(),
            }),
            "cidr" => items
                .iter()
                .map(|item| item.parse().map_err(|_| invalid()))
                .collect::<Result<_, _>>()
                .map(Self::Cidr),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for NicFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, items): (_, Vec<_>) = match self {
            Self::Interface { include, exclude } => (
                "interface",
                include.iter().cloned().chain(exclude.iter().map(|p| format!("!{p}"))).collect(),
            ),
            Self::Cidr(nets) => ("cidr", nets.iter().map(ToString::to_string).collect()),
        };
        write!(f, "{kind}={}", items.join(","))
    }
}

serde_as_text!(NicFilter);

#[cfg(test)]
mod tests {
    use super::*;

    fn takes(filter: &str, name: &str) -> bool {
        filter.parse::<NicFilter>().unwrap().matches(&[name], &["172.17.3.141".parse().unwrap()])
    }

    #[test]
    fn patterns_are_anchored() {
        assert!(takes("interface=ens*", "ens841np0"));
        assert!(takes("interface=ib?,e*np0", "ens841np0"));
        assert!(!takes("interface=ns*", "ens841np0"));
        assert!(!takes("interface=ens", "ens841np0"));
        assert!(!takes("interface=ib?", "ib10"));
    }

    #[test]
    fn an_exclusion_wins_wherever_it_stands() {
        assert!(!takes("interface=!ens9,ens*", "ens9"));
        assert!(!takes("interface=ens*, !ens9", "ens9"));
        assert!(takes("interface=!ens9", "eth0"));
    }

    #[test]
    fn a_prefix_takes_the_addresses_in_it() {
        assert!(takes("cidr=172.17.0.0/16", "x"));
        assert!(!takes("cidr=172.18.0.0/16,fd00::/8", "x"));
    }

    #[test]
    fn malformed_filters_are_refused() {
        for bad in ["", "ens*", "interface=", "interface=!", "name=eth0", "cidr=10.0.0.0/33"] {
            assert!(bad.parse::<NicFilter>().is_err(), "{bad}");
        }
    }
}

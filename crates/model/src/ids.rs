//! Identifiers.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ParseError, serde_as_text, text};

/// Declares a name: cheap to clone, and safe to print because it holds no control characters.
macro_rules! name {
    ($(#[$meta:meta])* $name:ident, $expected:literal, $allowed:expr) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            const MAX_BYTES: usize = 253;

            /// The nearest valid name, for text that cannot be refused.
            pub fn lossy(text: &str) -> Self {
                let allowed: fn(char) -> bool = $allowed;
                let mut name: String = text.chars().map(|c| if allowed(c) { c } else { '_' }).collect();
                name.truncate(name.floor_char_boundary(Self::MAX_BYTES));
                Self(if name.is_empty() { "_".into() } else { name.into() })
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let allowed: fn(char) -> bool = $allowed;
                if (1..=Self::MAX_BYTES).contains(&text.len()) && text.chars().all(allowed) {
                    Ok(Self(text.into()))
                } else {
                    Err(ParseError::new(text, $expected))
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        serde_as_text!($name);
    };
}

name!(
    /// A host, as its operators call it. Safe to paste into a shell command.
    NodeName,
    "a node name: use 1 to 253 letters, digits, `-`, `_` or `.`",
    |c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
);
name!(
    /// A NIC within its host: `mlx5_0` for an RDMA device's first port, `mlx4_0/2` for a later one,
    /// and the interface's name where there is no RDMA device.
    NicName,
    "a NIC name: use 1 to 253 bytes without control characters",
    |c| !text::is_unsafe(c)
);
name!(
    /// The NICs, one or a few on each host, that jobs connect to each other.
    RailName,
    "a rail name: use 1 to 253 bytes without control characters",
    |c| !text::is_unsafe(c)
);
name!(
    /// The hosts under one set of leaf switches.
    GroupName,
    "a leaf group name",
    |c| !text::is_unsafe(c)
);

name!(
    /// A word that sorts measurements: a provider, a region, a GPU model, a tool.
    Tag,
    "a label: use 1 to 253 bytes without control characters",
    |c| !text::is_unsafe(c)
);

/// Declares a 64-bit identifier written as 16 hexadecimal digits, since JSON numbers hold only 53 bits.
macro_rules! hex_id {
    ($(#[$meta:meta])* $name:ident, $expected:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:016x}", self.0)
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let digits = text.strip_prefix("0x").unwrap_or(text);
                u64::from_str_radix(digits, 16).map(Self).map_err(|_| ParseError::new(text, $expected))
            }
        }

        serde_as_text!($name);
    };
}

hex_id!(
    /// One run of an agent, from its start to its exit.
    BootId,
    "a boot id of 16 hexadecimal digits"
);
hex_id!(
    /// An InfiniBand globally unique identifier.
    Guid,
    "a GUID of 16 hexadecimal digits"
);
hex_id!(
    /// A path keeps its id for as long as it has the same ends, transport and flow label.
    PathId,
    "a path id of 16 hexadecimal digits"
);

hex_id!(
    /// Rounds of bandwidth tests that were started together.
    PassId,
    "a pass id of 16 hexadecimal digits"
);
hex_id!(
    /// One bandwidth test within a pass.
    JobId,
    "a job id of 16 hexadecimal digits"
);

/// A hash of `parts` that is the same on every machine and in every release.
pub(crate) fn stable_hash(parts: &[&[u8]]) -> u64 {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(part);
        context.update(&[0]);
    }
    context.finish().as_ref()[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}

/// A NIC anywhere in the fabric.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct NicId {
    pub node: NodeName,
    pub nic: NicName,
}

impl fmt::Display for NicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.nic)
    }
}

/// An InfiniBand local identifier. Unique only within its subnet.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub struct Lid(pub u16);

impl Lid {
    pub const LAST_UNICAST: Self = Self(0xbfff);
    pub const FIRST_MULTICAST: Self = Self(0xc000);
    /// Addresses whichever port receives the packet.
    pub const PERMISSIVE: Self = Self(0xffff);

    pub fn is_unicast(self) -> bool {
        (1..=Self::LAST_UNICAST.0).contains(&self.0)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Display for Lid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An InfiniBand partition key: a membership bit and a 15-bit partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pkey(pub u16);

impl Pkey {
    /// The partition that every port is in, as a limited member holds it.
    pub const DEFAULT: Self = Self(0x7fff);
    const FULL_MEMBER: u16 = 0x8000;

    pub fn full(self) -> Self {
        Self(self.0 | Self::FULL_MEMBER)
    }

    pub fn limited(self) -> Self {
        Self(self.partition())
    }

    pub fn is_full(self) -> bool {
        self == self.full()
    }

    /// Whether this marks a free place in a port's table.
    pub fn is_empty(self) -> bool {
        self.partition() == 0
    }

    pub fn partition(self) -> u16 {
        self.0 & !Self::FULL_MEMBER
    }

    /// Two limited members of a partition cannot talk to each other.
    pub fn reaches(self, other: Self) -> bool {
        self.partition() != 0
            && self.partition() == other.partition()
            && (self.0 | other.0) & Self::FULL_MEMBER != 0
    }
}

impl fmt::Display for Pkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x}", self.0)
    }
}

impl FromStr for Pkey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = match text.strip_prefix("0x") {
            Some(digits) => u16::from_str_radix(digits, 16),
            None => text.parse(),
        };
        number.map(Self).map_err(|_| ParseError::new(text, "a partition key such as 0x7fff"))
    }
}

serde_as_text!(Pkey);

/// A port's global identifier. On RoCE it is one of the interface's IP addresses.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[schema(value_type = String)]
pub struct Gid(pub Ipv6Addr);

impl Gid {
    pub fn new(prefix: u64, port: Guid) -> Self {
        Self(Ipv6Addr::from_bits(u128::from(prefix) << 64 | u128::from(port.0)))
    }

    pub fn guid(self) -> Guid {
        Guid(self.0.to_bits() as u64)
    }

    /// The InfiniBand subnet prefix.
    pub fn prefix(self) -> u64 {
        (self.0.to_bits() >> 64) as u64
    }

    pub fn ip(self) -> IpAddr {
        self.0.to_canonical()
    }
}

impl From<IpAddr> for Gid {
    fn from(ip: IpAddr) -> Self {
        Self(match ip {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        })
    }
}

/// Picks one of several equal-cost routes: RoCE v2 derives its UDP source port from it.
///
/// Never zero, because with zero the driver chooses a new one for every queue pair.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(try_from = "u32")]
pub struct FlowLabel(u32);

impl FlowLabel {
    pub const FIRST: Self = Self(1);
    /// Labels up to this one each give RoCE v2 a different UDP source port.
    pub const DISTINCT: u32 = 0x3fff;
    const MAX: u32 = (1 << 20) - 1;

    /// The label that is `index` places after the first.
    pub fn nth(index: u32) -> Self {
        Self(index % Self::MAX + 1)
    }

    pub fn get(self) -> u32 {
        self.0
    }
}

impl TryFrom<u32> for FlowLabel {
    type Error = ParseError;

    fn try_from(label: u32) -> Result<Self, ParseError> {
        match label {
            1..=Self::MAX => Ok(Self(label)),
            _ => Err(ParseError::new(label, "a flow label from 1 to 1048575")),
        }
    }
}

impl fmt::Display for FlowLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_names_hold_nothing_that_a_shell_or_terminal_acts_on() {
        assert!("gpu-017.dc_1".parse::<NodeName>().is_ok());
        for bad in ["", "a b", "a;b", "$(x)", "a\x1b[0m", &"a".repeat(254)] {
            assert!(bad.parse::<NodeName>().is_err(), "{bad:?}");
        }
        assert_eq!(NodeName::lossy("a b\n").as_str(), "a_b_");
        assert_eq!(NicName::lossy(&"é".repeat(200)).as_str().len(), 252);
    }

    #[test]
    fn limited_members_reach_only_full_members_of_their_partition() {
        assert!(Pkey(0x7fff).reaches(Pkey(0xffff)));
        assert!(!Pkey(0x7fff).reaches(Pkey(0x7fff)));
        assert!(!Pkey(0x8001).reaches(Pkey(0x8002)));
        assert!(!Pkey(0x8000).reaches(Pkey(0x8000)));
    }

    #[test]
    fn a_flow_label_is_never_zero() {
        assert!(serde_json::from_str::<FlowLabel>("0").is_err());
        assert!(serde_json::from_str::<FlowLabel>("1048576").is_err());
        assert_eq!(FlowLabel::nth(FlowLabel::MAX), FlowLabel::FIRST);
    }
}

//! Identifiers, units and the nouns that every other crate shares: the [`Fabric`], the [`Plan`]
//! of what to measure on it, the [`Report`]s that come back, and the [`Finding`]s drawn from them.

mod bandwidth;
mod course;
mod event;
mod explanation;
mod fabric;
mod failure;
mod filter;
mod finding;
mod histogram;
pub mod ib;
mod ids;
mod islands;
mod layout;
mod nic;
mod observation;
mod overlay;
pub mod packing;
mod path;
mod probe;
mod route;
mod subject;
pub mod text;
mod trace;
mod units;
mod wiring;

pub use bandwidth::{Bandwidth, Collective, Freshness, Mesh, Outcome, Point, Run, RunKind, Site};
pub use bandwidth::{BenchAbilities, Curve, Gpu, Job, JobEnd, JobResult, NcclRunner, Stream, Test};
pub use bandwidth::{
    Exclusion, GateReport, GateVerdict, PairCounts, Placement, Reason, ReasonKind,
};
pub use bandwidth::{Requirement, WeakestPair};
pub use course::{Certainty, Course, Leg, LinkCoverage};
pub use event::{Event, EventKind};
pub use explanation::{BlindSpot, Clue, ClueKind, Explanation, Rival, RivalBasis, Slowed};
pub use explanation::{Retest, RetestState};
pub use fabric::{Contact, Fabric, Host, Inventory, Problem};
pub use failure::Failure;
pub use filter::NicFilter;
pub use finding::{Acknowledgement, Diagnosis, Evidence, Severity};
pub use finding::{Finding, FindingId, FindingKind, FindingState, KindDescription};
pub use histogram::{Histogram, RecentHistogram, Summary};
pub use ids::{BootId, FlowLabel, Gid, GroupName, Guid, Lid, NicId, NicName, NodeName, PathId};
pub use ids::{JobId, PassId, Pkey, RailName, Tag};
pub use islands::Islands;
pub use layout::{Layout, LeafGroup};
pub use nic::SubnetMark;
pub use nic::{Address, GidEntry, LinkState, Neighbour, Network, Nic, RdmaPort, Transport};
pub use observation::{LargeProbes, Operation, PathResult, Report, Timing};
pub use overlay::{Overlay, OverlayPeer};
pub use path::{Path, PathKind, Plan, Strategy};
pub use probe::{ProbeSettings, ServiceLevel, TrafficClass};
pub use route::{RoceVersion, Route};
pub use subject::{DeviceRef, PortLabel, PortRef, Subject};
pub use trace::{Sounding, SoundingOrder, Trace, Way};
pub use units::{ByteSize, Micros, Period, PortRange};
pub use wiring::{AddressOwner, SwitchPort, Wiring};

/// Text that is not a valid value of the type it was read as.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not {expected}", text::excerpt(.found))]
pub struct ParseError {
    found: String,
    expected: &'static str,
}

impl ParseError {
    pub fn new(found: impl ToString, expected: &'static str) -> Self {
        Self { found: found.to_string(), expected }
    }
}

/// Serialises a type as the text of its `Display`, and reads it back with its `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::text::deserialize(deserializer)
            }
        }

        impl utoipa::ToSchema for $type {}

        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                <String as utoipa::PartialSchema>::schema()
            }
        }
    };
}
pub(crate) use serde_as_text;

/// Declares an enum whose variants each have one spelling: in JSON, in metric labels and on screen.
///
/// A variant marked `#[serde(other)]` takes the words of later releases.
// As a `literal`, a word would come wrapped, and utoipa would not see the renaming.
#[macro_export]
macro_rules! vocabulary {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:tt,)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(word))
            }
        }
    };
}

//! The fabric's shape, as worked out from addresses, names and LLDP.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{GroupName, NicId, NodeName, RailName};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The rail of every probed NIC. No rail has NICs of two networks.
    pub rails: HashMap<NicId, RailName>,
    pub groups: BTreeMap<GroupName, LeafGroup>,
    /// A host without an LLDP neighbour is in no group.
    pub group_of: HashMap<NodeName, GroupName>,
}

/// The hosts whose GPU NICs are cabled to the same leaf switches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LeafGroup {
    pub name: GroupName,
    /// Sorted.
    pub switches: Vec<String>,
    /// Sorted. Includes the hosts that share only some of the switches.
    pub nodes: Vec<NodeName>,
}

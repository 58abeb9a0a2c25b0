//! Why a subnet gets no new tables.

use railsight_model::Lid;

/// The paths take memory in proportion to the square of the number of switches.
pub const MAX_SWITCHES: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    #[error("the new tables failed verification: {0}")]
    Unsound(String),
    #[error("{first} and {second} both have LID {lid}")]
    DuplicateLid { lid: Lid, first: String, second: String },
    #[error("the subnet has {0} switches, and at most {MAX_SWITCHES} can be routed")]
    TooManySwitches(usize),
}

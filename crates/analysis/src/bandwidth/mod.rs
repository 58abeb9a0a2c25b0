//! The bandwidth matrix, and what follows from it.
//!
//! ```text
//! runs ──> matrix ──> survey: one figure a pair, and a floor a class ──> findings, the schedule
//!                        └──> inference: the pairs never measured ──> gate ──> place
//! ```

mod class;
mod figure;
mod findings;
mod gate;
mod inference;
mod matrix;
mod mesh;
mod pair;
mod place;
mod rules;
mod survey;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use railsight_model::NodeName;

pub use class::{Calibration, Class, Floor};
pub use figure::{Figure, Question, Scope};
pub use findings::{BandwidthSuspicions, HostFacts};
pub use gate::gate;
pub use matrix::{Admission, Matrix, NodeIndex};
pub use mesh::Meshes;
pub use pair::{BISECTION_TOOL, Mishap, Pair, Reading, Series, Slice};
pub use place::{Candidate, place};
pub use rules::{FloorOverride, Rules};
pub use survey::{Edge, Standing, Survey};
pub use tally::{Family, RunTotals};

/// The hosts that are found to be slow or failing, and since when. Their earlier figures, however
/// fresh, are of better days.
pub type Doubts = HashMap<(Family, NodeIndex), Timestamp>;

/// All that a question about bandwidth may look at.
#[derive(Clone, Copy)]
pub struct Outlook<'a> {
    pub now: Timestamp,
    pub matrix: &'a Matrix,
    pub meshes: &'a Meshes,
    pub rules: &'a Rules,
    pub doubts: &'a Doubts,
    /// Hosts in maintenance or retired. Their figures count for nothing.
    pub out_of_service: &'a HashSet<NodeName>,
}

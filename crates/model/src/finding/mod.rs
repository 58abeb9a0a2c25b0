//! Problems: what is wrong, how we know, and what to do.

mod kind;

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::kind::{FindingKind, KindDescription};
use crate::{Bandwidth, Failure, Micros, ParseError, Subject, vocabulary};

vocabulary! {
    pub enum Severity {
        Info = "info",
        Warning = "warning",
        Critical = "critical",
    }
}

vocabulary! {
    pub enum FindingState {
        Open = "open",
        /// Still wrong, but an operator asked not to be told.
        Silenced = "silenced",
        Resolved = "resolved",
    }
}

/// Counts up from 1, so that it is quick to type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FindingId(pub u32);

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("F{}", self.0))
    }
}

impl FromStr for FindingId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let digits = text.strip_prefix(['F', 'f']).unwrap_or(text);
        digits.parse().map(Self).map_err(|_| ParseError::new(text, "a finding id such as F12"))
    }
}

crate::serde_as_text!(FindingId);

/// One fact behind a finding: a sentence, and the figures in it for programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_trip_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busbw_gb_per_s: Option<Bandwidth>,
    /// What `busbw_gb_per_s` was held against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_gb_per_s: Option<Bandwidth>,
    /// From 0 to 1: how likely `suspect` is the cause, or without one, the finding's own subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// Another cause that the probes cannot tell from the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Box<Subject>>,
}

impl From<String> for Evidence {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// What a check concludes at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    #[schema(value_type = String, example = "nic_slow")]
    pub kind: FindingKind,
    pub severity: Severity,
    pub subject: Subject,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    /// What to do next.
    pub action: String,
}

/// Somebody has said that they are on it. The finding stays as much of an alarm as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Acknowledgement {
    pub at: Timestamp,
    /// Who, or which ticket.
    pub note: Option<String>,
}

/// A diagnosis that held for long enough to be told. It opens, persists and resolves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub id: FindingId,
    pub state: FindingState,
    pub opened_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silenced_until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<Acknowledgement>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

impl Finding {
    /// Whether somebody should act on it now.
    pub fn is_alarm(&self) -> bool {
        self.state == FindingState::Open && self.diagnosis.severity >= Severity::Warning
    }
}

//! One scale of colours for everything. It gets darker as it gets worse (lighter, in the dark
//! theme), so it can be read without telling red from green.

use maud::{Markup, html};
use railsight_model::{Finding, FindingState, Severity};

/// Nothing that is unknown may be folded into something that looks calm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    #[default]
    Calm,
    Unknown,
    Low,
    Medium,
    High,
    Worst,
}

impl Tone {
    pub(crate) const SCALE: [Self; 5] =
        [Self::Calm, Self::Low, Self::Medium, Self::High, Self::Worst];

    /// `steps` are where each tone after the first begins.
    pub(crate) fn of(value: f64, steps: [f64; 4]) -> Self {
        Self::SCALE[steps.iter().filter(|&&step| value >= step).count()]
    }

    pub(crate) fn of_finding(finding: &Finding) -> Self {
        match (finding.state, finding.diagnosis.severity) {
            (FindingState::Open, Severity::Critical) => Self::Worst,
            (FindingState::Open, Severity::Warning) => Self::Medium,
            _ => Self::Low,
        }
    }

    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Calm => "t0",
            Self::Unknown => "tu",
            Self::Low => "t1",
            Self::Medium => "t2",
            Self::High => "t3",
            Self::Worst => "t4",
        }
    }
}

pub(crate) fn legend<'a>(
    entries: impl IntoIterator<Item = (Tone, &'a str)>,
    rest: Markup,
) -> Markup {
    html! {
        p.legend {
            @for (tone, meaning) in entries { span { i class=(tone.class()) {} (meaning) } }
            (rest)
        }
    }
}

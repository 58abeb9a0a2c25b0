//! Holding one pair against a requirement.

use std::cell::OnceCell;

use railsight_model::{Bandwidth, Mesh, Period, Reason, ReasonKind, Requirement, text};

use crate::bandwidth::class::{Calibrations, Census};
use crate::bandwidth::inference::Inference;
use crate::bandwidth::{Edge, Figure, Floor, Pair, Standing, Survey};

/// How a figure falls short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::bandwidth) enum Shortfall {
    BelowFloor(Bandwidth),
    /// Nothing at all, where there is no floor to say so.
    Zero,
    Relayed,
    BelowRatio {
        relay: Bandwidth,
        own: bool,
    },
}

pub(in crate::bandwidth) struct Judge<'a> {
    pub survey: &'a Survey<'a>,
    pub requirement: &'a Requirement,
    /// What each class measures through a relay, whichever way its pairs go now.
    relayed: Calibrations,
    inference: OnceCell<Inference<'a>>,
}

impl<'a> Judge<'a> {
    pub(in crate::bandwidth) fn new(survey: &'a Survey<'a>, requirement: &'a Requirement) -> Self {
        let mut judge = Self {
            survey,
            requirement,
            relayed: Calibrations::default(),
            inference: OnceCell::new(),
        };
        if requirement.min_direct_ratio.is_some() {
            let (matrix, mut census) = (survey.outlook.matrix, Census::default());
            for figure in matrix.pairs().filter_map(|(_, pair)| judge.own_relay_figure(pair)) {
                census.count(matrix, figure);
            }
            judge.relayed = census.calibrate(&survey.outlook, &survey.question);
        }
        judge
    }

    /// Costly, and not needed where every pair has been measured.
    pub(in crate::bandwidth) fn inference(&self) -> &Inference<'a> {
        self.inference.get_or_init(|| Inference::new(self.survey))
    }

    fn own_relay_figure<'b>(&self, pair: &'b Pair) -> Option<Figure<'b>> {
        pair.figures(&self.survey.question, Mesh::HubRelay).max_by_key(|figure| figure.at())
    }

    /// For the pairs of the class of `like`.
    pub(in crate::bandwidth) fn floor(&self, like: Figure) -> Option<Bandwidth> {
        self.requirement.min_busbw_gb_per_s.or_else(|| self.survey.floor(like))
    }

    /// The same, for an edge that has a figure.
    pub(super) fn floor_of(&self, edge: &Edge) -> Option<Bandwidth> {
        self.requirement
            .min_busbw_gb_per_s
            .or_else(|| self.survey.calibration_of(edge).floor.map(Floor::get))
    }

    /// The pair's own, else its class's; and whether it is its own.
    pub(super) fn relay_figure(
        &self,
        like: Figure,
        pair: Option<&Pair>,
    ) -> Option<(Bandwidth, bool)> {
        let own = pair.and_then(|pair| self.own_relay_figure(pair));
        own.map(|own| (own.busbw(), true)).or_else(|| {
            Some((
                self.relayed.get(self.survey.class_key(like).over(Mesh::HubRelay))?.median,
                false,
            ))
        })
    }

    fn is_nothing(&self, busbw: Bandwidth) -> bool {
        busbw.0 <= 0.0 && self.requirement.min_busbw_gb_per_s.is_none()
    }

    /// Judges `busbw` for a pair of the class of `like`.
    pub(in crate::bandwidth) fn shortfalls(
        &self,
        busbw: Bandwidth,
        like: Figure,
        pair: Option<&Pair>,
    ) -> impl Iterator<Item = Shortfall> + use<> {
        let floor = self.floor(like).filter(|&floor| busbw < floor).map(Shortfall::BelowFloor);
        let floor = floor.or(self.is_nothing(busbw).then_some(Shortfall::Zero));
        let ratio = self.requirement.min_direct_ratio.and_then(|ratio| {
            if like.series.kind.mesh == Mesh::HubRelay {
                return Some(Shortfall::Relayed);
            }
            let (relay, own) = self.relay_figure(like, pair)?;
            (busbw.0 < relay.0 * ratio).then_some(Shortfall::BelowRatio { relay, own })
        });
        floor.into_iter().chain(ratio)
    }

    /// The least that passes for a pair of the class of `like` that was never measured.
    pub(in crate::bandwidth) fn bar(&self, like: Figure) -> Bandwidth {
        let by_ratio =
            self.requirement.min_direct_ratio.map_or(0.0, |ratio| match like.series.kind.mesh {
                Mesh::Direct => {
                    self.relay_figure(like, None).map_or(0.0, |(relay, _)| relay.0 * ratio)
                }
                Mesh::HubRelay => f64::INFINITY,
            });
        let anything = Bandwidth(f64::MIN_POSITIVE);
        let floor = self
            .requirement
            .min_busbw_gb_per_s
            .unwrap_or(self.survey.floor(like).unwrap_or(anything).max(anything));
        floor.max(Bandwidth(by_ratio))
    }

    /// Its figure, if that is fresh and good enough.
    pub(in crate::bandwidth) fn passing(&self, edge: &Edge) -> Option<Bandwidth> {
        let Standing::Fresh(figure) = edge.standing else { return None };
        let busbw = edge.gist.busbw;
        let passes = match self.requirement.min_direct_ratio {
            None => {
                !self.is_nothing(busbw) && self.floor_of(edge).is_none_or(|floor| busbw >= floor)
            }
            Some(_) => self.shortfalls(busbw, figure, Some(edge.pair)).next().is_none(),
        };
        passes.then_some(busbw)
    }

    /// The rest of a sentence whose subject is a figure.
    pub(in crate::bandwidth) fn explain(
        &self,
        shortfall: Shortfall,
        busbw: Bandwidth,
        like: Figure,
    ) -> (ReasonKind, String) {
        match shortfall {
            Shortfall::BelowFloor(floor) => {
                let calibration = self.survey.calibration(like);
                let origin = calibration.filter(|_| self.requirement.min_busbw_gb_per_s.is_none());
                let origin =
                    origin.map(|class| format!(", {}", class.origin())).unwrap_or_default();
                (ReasonKind::BelowFloor, format!("is below the floor of {floor}{origin}"))
            }
            Shortfall::Zero => (ReasonKind::BelowFloor, "is no bandwidth at all".into()),
            Shortfall::Relayed => {
                (ReasonKind::Relayed, "goes through a relay, and a direct path is required".into())
            }
            Shortfall::BelowRatio { relay, own } => (
                ReasonKind::BelowRatio,
                format!(
                    "is {:.2} times {} relay figure of {relay}, and the ratio must be {}",
                    busbw.0 / relay.0,
                    if own { "its own" } else { "its class's" },
                    self.requirement.min_direct_ratio.unwrap_or_default()
                ),
            ),
        }
    }

    /// Everything that is wrong with a measured pair.
    pub(in crate::bandwidth) fn objections(&self, edge: &Edge) -> Vec<Reason> {
        let survey = self.survey;
        let reason = |(kind, text)| Reason::new(kind, survey.names(edge.ends), text);
        let unknown = match edge.standing {
            Standing::Fresh(_) => None,
            Standing::Stale(figure) => {
                let max_age: Period =
                    self.requirement.max_age.unwrap_or(survey.outlook.rules.fresh_for);
                Some((
                    ReasonKind::Stale,
                    format!("{} is stale: older than {max_age}", survey.describe(figure)),
                ))
            }
            Standing::Failed(mishap) => {
                let detail =
                    mishap.detail.as_ref().map(|detail| format!(": {}", text::printable(detail)));
                let text = format!(
                    "{}: its last {} run ended in {} {} ago{}",
                    survey.label(edge.ends),
                    mishap.kind.collective,
                    mishap.outcome,
                    survey.age(mishap.at),
                    detail.unwrap_or_default()
                );
                Some((ReasonKind::RunFailed, text))
            }
            Standing::Rerouted(mesh) => Some((
                ReasonKind::Unmeasured,
                format!(
                    "{} is {mesh} now, and has no recent figure as such",
                    survey.label(edge.ends)
                ),
            )),
        };
        let short = edge.figure().into_iter().flat_map(|figure| {
            self.shortfalls(figure.busbw(), figure, Some(edge.pair)).map(move |shortfall| {
                let (kind, rest) = self.explain(shortfall, figure.busbw(), figure);
                (kind, format!("{} {rest}", survey.describe(figure)))
            })
        });
        unknown.into_iter().chain(short).map(reason).collect()
    }
}

//! Pairs that should be alike, and the floor that follows from what they measure.

use std::fmt;
use std::hash::Hash;

use railsight_model::{Bandwidth, ByteSize, Collective, Mesh, Site, text};
use rustc_hash::FxHashMap;

use super::matrix::{SiteIndex, sorted};
use super::{Figure, Matrix, NodeIndex, Outlook, Question, Series, Slice};

/// With fewer pairs a median cannot tell which of them is normal.
const MIN_PAIRS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    pub collective: Collective,
    pub sites: [Site; 2],
    pub mesh: Mesh,
    pub ranks: Option<u32>,
    pub per_rail: bool,
    pub size_bytes: u64,
}

impl Class {
    pub fn of(matrix: &Matrix, series: &Series, slice: &Slice) -> Self {
        ClassKey::of(matrix, Figure { series, slice }).spelt_out(matrix)
    }

    /// Equal where [`Self::of`] would be, and far cheaper.
    pub fn key(matrix: &Matrix, series: &Series, slice: &Slice) -> impl Hash + Eq + use<> {
        ClassKey::of(matrix, Figure { series, slice })
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}, {}", self.collective, ByteSize(self.size_bytes), self.mesh)?;
        self.ranks.iter().try_for_each(|ranks| write!(f, ", {ranks} ranks"))?;
        f.write_str(if self.per_rail { ", one rail" } else { "" })?;
        match &self.sites {
            [a, b] if a != b => write!(f, ", {a} to {b}"),
            [site, _] if !site.is_unknown() => write!(f, ", {site}"),
            _ => Ok(()),
        }
    }
}

/// A [`Class`] within one matrix, cheap to hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClassKey {
    collective: Collective,
    pub sites: [SiteIndex; 2],
    pub mesh: Mesh,
    ranks: Option<u32>,
    per_rail: bool,
    size_bytes: u64,
}

impl ClassKey {
    pub(super) fn of(matrix: &Matrix, Figure { series, slice }: Figure) -> Self {
        Self {
            collective: series.kind.collective,
            sites: sorted(series.ends.map(|end| matrix.site_index(end))),
            mesh: series.kind.mesh,
            ranks: series.kind.ranks,
            per_rail: series.kind.rail.is_some(),
            size_bytes: nominal(slice.size_bytes),
        }
    }

    pub(super) fn over(self, mesh: Mesh) -> Self {
        Self { mesh, ..self }
    }

    pub(super) fn spelt_out(self, matrix: &Matrix) -> Class {
        let Self { collective, sites, mesh, ranks, per_rail, size_bytes } = self;
        let sites = sorted(sites.map(|site| matrix.site_at(site).clone()));
        Class { collective, sites, mesh, ranks, per_rail, size_bytes }
    }
}

/// The size that was asked for: nccl-tests rounds it down to what the ranks can share.
pub(super) fn nominal(size_bytes: u64) -> u64 {
    let power = size_bytes.checked_next_power_of_two().unwrap_or(size_bytes);
    if power - size_bytes <= power / 64 { power } else { size_bytes }
}

/// What the pairs of one class measure.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub class: Class,
    pub pairs: usize,
    /// Of their latest figures.
    pub median: Bandwidth,
    /// What its sound hosts reach, or used to. None while there is too little to tell.
    pub usual: Option<Bandwidth>,
    pub floor: Option<Floor>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Floor {
    Calibrated(Bandwidth),
    Configured(Bandwidth),
}

impl Floor {
    pub fn get(self) -> Bandwidth {
        let (Self::Calibrated(floor) | Self::Configured(floor)) = self;
        floor
    }
}

impl Calibration {
    /// Where the floor comes from, to follow it in a sentence.
    pub(super) fn origin(&self) -> String {
        match self.floor {
            Some(Floor::Configured(_)) => "as configured for its class".into(),
            _ => format!(
                "as its class usually reaches {} over {}",
                self.usual.unwrap_or(self.median),
                text::count(self.pairs, "pair")
            ),
        }
    }
}

/// Sorts figures, one for each pair, into their classes.
#[derive(Default)]
pub(super) struct Census {
    places: FxHashMap<ClassKey, usize>,
    classes: Vec<(ClassKey, Members)>,
}

#[derive(Default)]
struct Members {
    latest: Vec<Bandwidth>,
    /// What each host's pairs reach, or used to.
    by_host: FxHashMap<NodeIndex, Vec<Bandwidth>>,
    has_history: bool,
}

impl Members {
    /// Each host has one vote, since slow ones are measured more often than the rest. It votes
    /// high, since its peers may be the slow ones.
    fn usual(&mut self) -> Option<Bandwidth> {
        let mut votes: Vec<_> =
            self.by_host.values_mut().filter_map(|own| quantile(own, 0.75)).collect();
        quantile(&mut votes, 0.5)
    }
}

impl Census {
    /// Returns the place of its class in [`Calibrations::all`].
    pub(super) fn count(&mut self, matrix: &Matrix, figure: Figure) -> usize {
        let place = *self.places.entry(ClassKey::of(matrix, figure)).or_insert_with_key(|&key| {
            self.classes.push((key, Members::default()));
            self.classes.len() - 1
        });
        let (members, past) = (&mut self.classes[place].1, figure.slice.past_level());
        members.latest.push(figure.busbw());
        members.has_history |= past.is_some();
        for end in figure.series.ends {
            members
                .by_host
                .entry(end)
                .or_default()
                .push(figure.busbw().max(past.unwrap_or_default()));
        }
        place
    }

    pub(super) fn calibrate(self, outlook: &Outlook, question: &Question) -> Calibrations {
        let calibration = |(key, mut members): (ClassKey, Members)| {
            let (class, pairs) = (key.spelt_out(outlook.matrix), members.latest.len());
            let median = quantile(&mut members.latest, 0.5).unwrap_or_default();
            let usual = members.usual().filter(|_| pairs >= MIN_PAIRS || members.has_history);
            let calibrated = usual
                .map(|usual| Floor::Calibrated(Bandwidth(usual.0 * outlook.rules.floor_ratio)));
            let configured = outlook.rules.floors.iter().find(|floor| floor.fits(&class, question));
            let floor = configured.map(|floor| Floor::Configured(floor.min_busbw)).or(calibrated);
            Calibration { class, pairs, median, usual, floor }
        };
        Calibrations {
            places: self.places,
            all: self.classes.into_iter().map(calibration).collect(),
        }
    }
}

#[derive(Default)]
pub(super) struct Calibrations {
    places: FxHashMap<ClassKey, usize>,
    pub all: Vec<Calibration>,
}

impl Calibrations {
    pub(super) fn place(&self, key: ClassKey) -> Option<usize> {
        self.places.get(&key).copied()
    }

    pub(super) fn get(&self, key: ClassKey) -> Option<&Calibration> {
        self.all.get(self.place(key)?)
    }
}

/// Between two figures, the higher: faults make a pair slower, never faster.
pub(super) fn quantile(figures: &mut [Bandwidth], share: f64) -> Option<Bandwidth> {
    let index = (figures.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*figures.select_nth_unstable_by(index, |a, b| a.0.total_cmp(&b.0)).1)
}

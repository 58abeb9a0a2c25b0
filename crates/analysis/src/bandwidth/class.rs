//! Pairs that should be alike, and the floor that follows from what they measure.

use std::fmt;
use std::hash::Hash;

use railsight_model::{Bandwidth, ByteSize, Collective, Mesh, Site, text};
use rustc_hash::FxHashMap;

use super::matrix::{SiteIndex, sorted};
use super::{Figure, Matrix, Outlook, Series, Slice};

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
    pub median: Bandwidth,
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
                "from its class's median of {} over {}",
                self.median,
                text::count(self.pairs, "pair")
            ),
        }
    }
}

/// Sorts figures, one for each pair, into their classes.
#[derive(Default)]
pub(super) struct Census {
    places: FxHashMap<ClassKey, usize>,
    members: Vec<(ClassKey, Vec<Bandwidth>)>,
}

impl Census {
    /// Returns the place of its class in [`Calibrations::all`].
    pub(super) fn count(&mut self, matrix: &Matrix, figure: Figure) -> usize {
        let place = *self.places.entry(ClassKey::of(matrix, figure)).or_insert_with_key(|&key| {
            self.members.push((key, Vec::new()));
            self.members.len() - 1
        });
        self.members[place].1.push(figure.busbw());
        place
    }

    pub(super) fn calibrate(self, outlook: &Outlook) -> Calibrations {
        let calibration = |(key, mut figures): (ClassKey, Vec<Bandwidth>)| {
            let (class, pairs) = (key.spelt_out(outlook.matrix), figures.len());
            let median = quantile(&mut figures, 0.5).unwrap_or_default();
            let configured = outlook.rules.floors.iter().find(|floor| floor.fits(&class));
            let calibrated = (pairs >= MIN_PAIRS)
                .then_some(Floor::Calibrated(Bandwidth(median.0 * outlook.rules.floor_ratio)));
            let floor = configured.map(|floor| Floor::Configured(floor.min_busbw)).or(calibrated);
            Calibration { class, pairs, median, floor }
        };
        Calibrations {
            places: self.places,
            all: self.members.into_iter().map(calibration).collect(),
        }
    }
}

#[derive(Default)]
pub(super) struct Calibrations {
    places: FxHashMap<ClassKey, usize>,
    pub all: Vec<Calibration>,
}

impl Calibrations {
    pub(super) fn get(&self, key: ClassKey) -> Option<&Calibration> {
        self.all.get(*self.places.get(&key)?)
    }
}

/// Between two figures, the higher: faults make a pair slower, never faster.
pub(super) fn quantile(figures: &mut [Bandwidth], share: f64) -> Option<Bandwidth> {
    let index = (figures.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*figures.select_nth_unstable_by(index, |a, b| a.0.total_cmp(&b.0)).1)
}

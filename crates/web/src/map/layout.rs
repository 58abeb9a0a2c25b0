//! Where a band's switches and hosts go, and how much of their names fits.

use std::collections::HashMap;

use super::bands::Band;
use super::{DeviceIx, tier_name};
use crate::parts::chart::tenths;

pub(super) const WIDTH: f64 = 1200.0;
/// For the band's name and the tiers'.
pub(super) const GUTTER: f64 = 150.0;
pub(super) const LETTER: f64 = 6.0;
/// A row with more switches makes the drawing wider than the page.
pub(super) const NARROWEST: f64 = 7.0;
const WIDEST: f64 = 130.0;

#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Tile {
    pub(super) fn middle(self) -> f64 {
        tenths(self.x + self.width / 2.0)
    }

    /// `count` tiles side by side within this one, each in the middle of its share.
    pub(super) fn row(self, count: usize) -> impl Iterator<Item = Self> {
        let share = self.width / count as f64;
        let width = (share - (share / 7.0).clamp(1.0, 8.0)).min(WIDEST);
        (0..count).map(move |at| Self {
            x: self.x + share * (at as f64 + 0.5) - width / 2.0,
            width,
            ..self
        })
    }
}

/// Where a band's things are.
pub(super) struct Places {
    pub switches: HashMap<DeviceIx, Tile>,
    /// The room of each leaf's hosts.
    pub racks: Vec<Tile>,
    /// From the top, each with its title.
    pub rows: Vec<(String, Tile)>,
    pub is_unfolded: bool,
    pub has_host_lines: bool,
}

impl Places {
    pub(super) fn new(band: &Band, width: f64, is_tall: bool) -> Self {
        let (height, gap) = if is_tall { (24.0, 74.0) } else { (16.0, 26.0) };
        let mut row = Tile { x: GUTTER, y: 18.0, width: width - GUTTER, height };
        let (mut switches, mut rows) = (HashMap::new(), Vec::new());
        let leaves = Vec::from_iter(band.leaves.iter().map(|(leaf, _)| *leaf));
        for (tier, members) in
            Vec::from_iter([&leaves].into_iter().chain(&band.tiers)).into_iter().enumerate().rev()
        {
            switches.extend(members.iter().copied().zip(row.row(members.len())));
            rows.push((tier_name(tier), row));
            row.y += height + if tier > 0 { gap } else { 0.0 };
        }
        let share = row.width / leaves.len() as f64;
        let most = band.leaves.iter().map(|(_, cables)| cables.len()).max().unwrap_or(1);
        let is_unfolded = share / most as f64 >= NARROWEST || leaves.len() == 1;
        let has_host_lines = is_unfolded && (is_tall || share > 2.0 * WIDEST);
        row.y += if has_host_lines { gap / 2.0 } else { 3.0 };
        row.height = if share / most as f64 > 4.0 * LETTER { height } else { 11.0 };
        rows.push(("hosts".into(), row));
        let margin = (share / 7.0).clamp(1.0, 8.0);
        let rack =
            |at| Tile { x: row.x + share * at as f64 + margin / 2.0, width: share - margin, ..row };
        Self {
            switches,
            racks: (0..leaves.len()).map(rack).collect(),
            rows,
            is_unfolded,
            has_host_lines,
        }
    }

    pub(super) fn bottom(&self) -> f64 {
        self.rows.last().map_or(0.0, |(_, row)| row.y + row.height)
    }
}

/// The name, or as much of its end as fits, if that is enough to know it by.
pub(super) fn fit(name: &str, width: f64) -> Option<String> {
    let (room, length) = ((width / LETTER) as usize, name.chars().count());
    match room {
        _ if length <= room => (length > 0).then(|| name.into()),
        10.. => Some(format!("…{}", String::from_iter(name.chars().skip(length + 1 - room)))),
        _ => None,
    }
}

/// The name, or else the first number in which it differs from its neighbour's.
pub(super) fn label(name: &str, neighbour: &str, width: f64) -> Option<String> {
    fn runs(name: &str) -> impl Iterator<Item = &[u8]> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    }
    fit(name, width).or_else(|| {
        let (own, _) = runs(name).zip(runs(neighbour)).find(|(own, other)| own != other)?;
        fit(str::from_utf8(own).ok().filter(|_| own[0].is_ascii_digit())?, width)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_narrow_tile_has_the_number_that_tells_it_from_its_neighbour() {
        let label = |name, neighbour, width| super::label(name, neighbour, width);
        assert_eq!(label("spine12-r2", "spine13-r2", 70.0).as_deref(), Some("spine12-r2"));
        assert_eq!(label("spine12-r2", "spine13-r2", 20.0).as_deref(), Some("12"));
        assert_eq!(label("r2-gpu0007", "r2-gpu0008", 26.0).as_deref(), Some("0007"));
        assert_eq!(label("alpha-é1", "bravo-é1", 20.0), None);
    }
}

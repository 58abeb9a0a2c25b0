//! Bands as SVG. What would be too small to see is folded into its worst colour.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use maud::{Markup, html};

use super::bands::Band;
use super::{CableIx, DeviceIx, Lens, Map, Paint, Selection, Spot, tier_name};
use crate::href::Href;
use crate::parts::chart::tenths;
use crate::parts::roster::from_to;
use crate::parts::tone::Tone;
use crate::parts::unit::counted;

const WIDTH: f64 = 1200.0;
/// For the band's name and the tiers'.
const GUTTER: f64 = 150.0;
const LETTER: f64 = 6.0;
/// A row with more switches makes the drawing wider than the page.
const NARROWEST: f64 = 7.0;
const WIDEST: f64 = 130.0;
/// A band with more has only its remarkable cables drawn, and of those the worst so many.
const MAX_TRUNKS: usize = 300;
const MAX_REMARKABLE: usize = 40;
const MAX_BANDS: usize = 40;
const MAX_CALLOUTS: usize = 8;

pub(crate) struct Drawing<'a> {
    pub map: &'a Map,
    pub paint: &'a Paint<'a>,
    /// These stand out, and the rest fades.
    pub lit: HashSet<Spot>,
    /// Where a leaf's folded hosts lead, given the first of them.
    pub unfold: &'a dyn Fn(DeviceIx) -> Option<Href>,
}

#[derive(Clone, Copy)]
struct Tile {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Tile {
    fn middle(self) -> f64 {
        tenths(self.x + self.width / 2.0)
    }

    /// `count` tiles side by side within this one, each in the middle of its share.
    fn row(self, count: usize) -> impl Iterator<Item = Self> {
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
struct Places {
    switches: HashMap<DeviceIx, Tile>,
    /// The room of each leaf's hosts.
    racks: Vec<Tile>,
    /// From the top, each with its title.
    rows: Vec<(String, Tile)>,
    is_unfolded: bool,
    has_host_lines: bool,
}

impl Places {
    fn new(band: &Band, width: f64, is_tall: bool) -> Self {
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

    fn bottom(&self) -> f64 {
        self.rows.last().map_or(0.0, |(_, row)| row.y + row.height)
    }
}

impl Drawing<'_> {
    /// None if the selection has no cable.
    pub(crate) fn show(&self, selection: &Selection) -> Option<Markup> {
        let bands = self.map.bands(selection);
        let longest =
            |band: &Band| band.tiers.iter().map(Vec::len).fold(band.leaves.len(), usize::max);
        let lone = |band: &Band| if band.leaves.len() == 1 { band.leaves[0].1.len() } else { 0 };
        let most = bands.iter().map(|band| longest(band).max(lone(band))).max()?;
        let width = WIDTH.max(GUTTER + most as f64 * NARROWEST);
        Some(html! {
            (self.paint.lens.legend())
            div.scroll.map.focused[!self.lit.is_empty()].wide[width > WIDTH] {
                @for band in bands.iter().take(MAX_BANDS) { (self.band(band, width, bands.len() == 1)) }
            }
            @if bands.len() > MAX_BANDS { p.more { "The first " (MAX_BANDS) " of " (counted(bands.len(), "rail")) ". Choose one to see it." } }
        })
    }

    fn band(&self, band: &Band, width: f64, is_tall: bool) -> Markup {
        let places = Places::new(band, width, is_tall);
        let height = places.bottom() + 18.0;
        let mut switches = Vec::from_iter(&places.switches);
        switches.sort_by_key(|(switch, _)| **switch);
        html! {
            svg viewBox={ "0 0 " (width) " " (height) } width=(width) role="group" aria-label=(band.name) {
                a href=(Href::to("/topology").with("rail", &band.name)) {
                    text.name x="0" y="30" { (fit(&band.name, GUTTER - 52.0).unwrap_or_default()) title { "Rail " (band.name) } }
                }
                @for (title, row) in &places.rows { text.end.tier x=(GUTTER - 8.0) y=(row.y + row.height / 2.0 + 3.5) { (title) } }
                (self.trunks(band, &places))
                @for ((leaf, cables), &rack) in band.leaves.iter().zip(&places.racks) {
                    (self.hosts(cables, places.switches[leaf], rack, &places))
                }
                @for (&switch, &tile) in switches { (self.switch(switch, tile)) }
                @if band.leaves.len() > 1 || band.leaves[0].1.len() > 8 { (self.host_names(band, &places)) }
                (self.callouts(&places, width))
            }
        }
    }

    fn is_lit(&self, cable: CableIx) -> bool {
        let near = self.map.ends(cable)[0];
        self.lit.contains(&Spot::Cable(cable))
            || !self.map[near].is_switch && self.lit.contains(&Spot::Device(near))
    }

    fn is_near_light(&self, switch: DeviceIx) -> bool {
        !self.lit.is_empty()
            && (self.lit.contains(&Spot::Device(switch))
                || self.map[switch]
                    .cables
                    .iter()
                    .any(|&cable| self.lit.contains(&Spot::Cable(cable))))
    }

    /// A finding is what somebody who clicks on a red thing wants.
    fn href(&self, spot: Spot, usual: Option<Href>) -> Option<Href> {
        let finding = self
            .paint
            .finding(spot)
            .filter(|_| self.paint.lens == Lens::Health && !self.lit.contains(&spot));
        finding.map(|finding| Href::finding(finding.id)).or(usual)
    }

    fn trunks(&self, band: &Band, places: &Places) -> Markup {
        let course = |cable: CableIx| {
            let mut ends = self.map.ends(cable).map(|end| places.switches[&end]);
            ends.sort_by(|a, b| a.y.total_cmp(&b.y));
            let [upper, lower] = ends;
            match upper.y == lower.y {
                true => format!(
                    "M{} {}Q{} {} {} {1}",
                    upper.middle(),
                    upper.y,
                    tenths((upper.middle() + lower.middle()) / 2.0),
                    upper.y - 24.0,
                    lower.middle()
                ),
                false => format!(
                    "M{} {}L{} {}",
                    upper.middle(),
                    upper.y + upper.height,
                    lower.middle(),
                    lower.y
                ),
            }
        };
        let is_folded = band.trunks.len() > MAX_TRUNKS;
        let least =
            if is_folded && self.paint.lens != Lens::Health { Tone::High } else { Tone::Unknown };
        let ranked =
            band.trunks.iter().map(|&cable| (self.is_lit(cable), self.paint.cable(cable), cable));
        let is_remarkable = |&(is_lit, tone, _): &(bool, Tone, _)| {
            is_lit || tone >= least && (tone != Tone::Unknown || self.paint.lens == Lens::Health)
        };
        let (mut remarkable, plain): (Vec<_>, Vec<_>) = ranked.partition(is_remarkable);
        remarkable.sort();
        let left_out = if is_folded { remarkable.len().saturating_sub(MAX_REMARKABLE) } else { 0 };
        let rows = &places.rows[..places.rows.len() - 1];
        html! {
            @if is_folded {
                @for pair in rows.windows(2) {
                    @let (upper, lower) = (pair[0].1, pair[1].1);
                    rect.mesh x=(upper.x) y=(upper.y + upper.height + 2.0) width=(upper.width) height=(lower.y - upper.y - upper.height - 4.0) {
                        title { (counted(band.trunks.len(), "cable")) ", of which only the worst are drawn" }
                    }
                }
            } @else {
                path.wire d=(String::from_iter(plain.into_iter().map(|(.., cable)| course(cable)))) {}
            }
            @for &(is_lit, tone, cable) in &remarkable[left_out..] {
                a href=[self.href(Spot::Cable(cable), self.map.cable_href(cable))] tabindex=[(!is_lit && tone < Tone::High).then_some(-1)]
                    class={ "trunk " (tone.class()) @if is_lit { " lit" } @if self.map[cable].is_down { " down" } @if self.paint.lens == Lens::Health && tone > Tone::Unknown { " bold" } } {
                    path.halo d=(course(cable)) {} path d=(course(cable)) {}
                    title { (self.map.cable_name(cable)) ": " (self.paint.reason(cable)) }
                }
            }
        }
    }

    fn switch(&self, switch: DeviceIx, tile: Tile) -> Markup {
        let device = &self.map[switch];
        let href = self.href(Spot::Device(switch), device.href());
        self.tile(
            tile,
            (self.paint.switch(switch), self.is_near_light(switch)),
            href,
            &device.name,
            &device.name,
        )
    }

    fn hosts(&self, cables: &[CableIx], leaf: Tile, rack: Tile, places: &Places) -> Markup {
        let host = |cable: CableIx| self.map.ends(cable)[0];
        if !places.is_unfolded {
            let (tone, is_lit) =
                (self.paint.worst(cables), cables.iter().any(|&it| self.is_lit(it)));
            let mut title = format!("{}: {}", self.range(cables), counted(cables.len(), "NIC"));
            if let Some(&worst) =
                cables.iter().find(|&&it| tone > Tone::Calm && self.paint.cable(it) == tone)
            {
                _ = write!(
                    title,
                    ". {}: {}",
                    self.map.end_name(worst, 0),
                    self.paint.reason(worst)
                );
            }
            let href = (self.unfold)(host(cables[0]))
                .or_else(|| self.map[self.map.ends(cables[0])[1]].href());
            return self.tile(rack, (tone, is_lit), href, "", &title);
        }
        let tiles = Vec::from_iter(cables.iter().copied().zip(rack.row(cables.len())));
        let course = |tile: Tile| {
            format!("M{} {}L{} {}", leaf.middle(), leaf.y + leaf.height, tile.middle(), tile.y)
        };
        html! {
            @if places.has_host_lines {
                path.wire d=(String::from_iter(tiles.iter().map(|&(_, tile)| course(tile)))) {}
                @for &(cable, tile) in tiles.iter().filter(|(cable, _)| self.lit.contains(&Spot::Cable(*cable))) {
                    g class={ "trunk lit " (self.paint.cable(cable).class()) } { path.halo d=(course(tile)) {} path d=(course(tile)) {} }
                }
            }
            @for &(cable, tile) in &tiles {
                @let device = &self.map[host(cable)];
                @let title = format!("{}: {}", self.map.cable_name(cable), self.paint.reason(cable));
                (self.tile(tile, (self.paint.cable(cable), self.is_lit(cable)), self.href(Spot::Cable(cable), device.href()), &device.name, &title))
            }
        }
    }

    fn tile(
        &self,
        tile: Tile,
        (tone, is_lit): (Tone, bool),
        href: Option<Href>,
        name: &str,
        title: &str,
    ) -> Markup {
        let is_alarm = self.paint.lens == Lens::Health && tone >= Tone::Medium;
        let label = fit(name, tile.width - 4.0)
            .filter(|_| tile.height > 12.0)
            .or(is_alarm.then(|| "!".into()));
        html! {
            a href=[href] tabindex=[(!is_lit && !is_alarm).then_some(-1)] class={ "tile " (tone.class()) @if is_lit { " lit" } } {
                rect x=(tenths(tile.x)) y=(tile.y) width=(tenths(tile.width)) height=(tile.height) rx="2" {}
                @if let Some(label) = label { text.middle x=(tile.middle()) y=(tile.y + tile.height / 2.0 + 3.5) { (label) } }
                title { (title) }
            }
        }
    }

    fn range(&self, cables: &[CableIx]) -> String {
        let [first, last] =
            [0, cables.len() - 1].map(|at| &self.map[self.map.ends(cables[at])[0]].name);
        from_to(first, last)
    }

    /// Under as many leaves as there is room for. Each unfolds its group.
    fn host_names(&self, band: &Band, places: &Places) -> Markup {
        let share = places.racks[0].width;
        let leaves_each = (16.0 * LETTER / share).ceil() as usize;
        html! { @for (leaves, racks) in band.leaves.chunks(leaves_each).zip(places.racks.chunks(leaves_each)) {
            @let cables = &leaves[0].1;
            @let room = share * leaves.len() as f64;
            @let host = self.map.ends(cables[0])[0];
            a href=[(self.unfold)(host)] tabindex="-1" {
                @if leaves_each == 1 {
                    text.middle.tier x=(racks[0].middle()) y=(places.bottom() + 12.0) { (fit(&self.range(cables), room).unwrap_or_default()) }
                } @else if self.map[host].name.chars().count() as f64 * LETTER < room {
                    text.tier x=(tenths(racks[0].x)) y=(places.bottom() + 12.0) { (self.map[host].name) }
                }
            }
        } }
    }

    /// The names of lit switches whose tiles are too small for them.
    fn callouts(&self, places: &Places, width: f64) -> Markup {
        let length = |switch: DeviceIx| self.map[switch].name.chars().count() as f64 * LETTER;
        let is_due = |(switch, tile): &(&DeviceIx, &Tile)| {
            length(**switch) > tile.width - 4.0 && self.is_near_light(**switch)
        };
        let mut due = Vec::from_iter(places.switches.iter().filter(is_due));
        due.sort_by_key(|(switch, _)| **switch);
        html! { @for &(&switch, tile) in due.iter().filter(|_| due.len() <= MAX_CALLOUTS) {
            @let half = (length(switch) / 2.0).min(width / 4.0) + 4.0;
            text.middle.callout x=(tile.middle().clamp(GUTTER + half, width - half)) y=(tile.y - 5.0) { (self.map[switch].name) }
        } }
    }
}

/// The name, or as much of its end as fits: that is where the names in a row differ.
fn fit(name: &str, width: f64) -> Option<String> {
    let (room, length) = ((width / LETTER) as usize, name.chars().count());
    if length <= room {
        return (length > 0).then(|| name.into());
    }
    let number = &name[name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
    match room {
        10.. => Some(format!("…{}", String::from_iter(name.chars().skip(length + 1 - room)))),
        _ => (1..=room).contains(&number.len()).then(|| number.into()),
    }
}

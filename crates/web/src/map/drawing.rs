//! Bands as SVG. What would be too small to see is folded into its worst colour.

use std::collections::HashSet;
use std::fmt::Write;

use maud::{Markup, html};

use super::bands::Band;
use super::layout::{GUTTER, LETTER, NARROWEST, Places, Tile, WIDTH, fit, label};
use super::{CableIx, DeviceIx, Lens, Map, Paint, Selection, Spot};
use crate::href::Href;
use crate::parts::chart::tenths;
use crate::parts::roster::from_to;
use crate::parts::tone::Tone;
use crate::parts::unit::counted;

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
            @if bands.len() > MAX_BANDS {
                p.more {
                    "The first " (MAX_BANDS) " of " (counted(bands.len(), "rail"))
                    ". Choose one to see it."
                }
            }
        })
    }

    fn band(&self, band: &Band, width: f64, is_tall: bool) -> Markup {
        let places = Places::new(band, width, is_tall);
        let height = places.bottom() + 18.0;
        let leaves = Vec::from_iter(band.leaves.iter().map(|(leaf, _)| *leaf));
        html! {
            svg viewBox={ "0 0 " (width) " " (height) } width=(width) role="group" aria-label=(band.name) {
                a href=(Href::to("/topology").with("rail", &band.name)) {
                    text.name x="0" y="30" {
                        (fit(&band.name, GUTTER - 52.0).unwrap_or_default())
                        title { "Rail " (band.name) }
                    }
                }
                @for (title, row) in &places.rows {
                    text.end.tier x=(GUTTER - 8.0) y=(row.y + row.height / 2.0 + 3.5) { (title) }
                }
                (self.trunks(band, &places))
                @for ((leaf, cables), &rack) in band.leaves.iter().zip(&places.racks) {
                    (self.hosts(cables, places.switches[leaf], rack, &places))
                }
                @for row in band.tiers.iter().chain([&leaves]) {
                    @for (place, switch) in row.iter().enumerate() {
                        (self.switch(*switch, beside(row, place), places.switches[switch]))
                    }
                }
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
        let is_health = self.paint.lens == Lens::Health;
        let least = match (is_folded, is_health) {
            (false, true) => Tone::Unknown,
            (true, false) => Tone::High,
            _ => Tone::Low,
        };
        let ranked =
            band.trunks.iter().map(|&cable| (self.is_lit(cable), self.paint.cable(cable), cable));
        let (mut remarkable, plain): (Vec<_>, Vec<_>) =
            ranked.partition(|&(is_lit, tone, _)| is_lit || tone >= least);
        let unprobed =
            plain.iter().filter(|(_, tone, _)| is_health && *tone == Tone::Unknown).count();
        remarkable.sort();
        let left_out = if is_folded { remarkable.len().saturating_sub(MAX_REMARKABLE) } else { 0 };
        let rows = &places.rows[..places.rows.len() - 1];
        html! {
            @if is_folded {
                @for pair in rows.windows(2) {
                    @let (upper, lower) = (pair[0].1, pair[1].1);
                    rect.mesh x=(upper.x) y=(upper.y + upper.height + 2.0) width=(upper.width)
                        height=(lower.y - upper.y - upper.height - 4.0) {
                        title { (counted(band.trunks.len(), "cable")) ", of which only the worst are drawn" }
                    }
                }
                text.end.tier x=(rows[0].1.x + rows[0].1.width - 6.0)
                    y=(rows[0].1.y + rows[0].1.height + 17.0) {
                    (counted(band.trunks.len(), "cable")) @if unprobed > 0 { ", " (unprobed) " not measured" }
                }
            } @else {
                path.wire d=(String::from_iter(plain.into_iter().map(|(.., cable)| course(cable)))) {}
            }
            @for &(is_lit, tone, cable) in &remarkable[left_out..] {
                a href=[self.href(Spot::Cable(cable), self.map.cable_href(cable))]
                    tabindex=[(!is_lit && tone < Tone::High).then_some(-1)]
                    class={
                        "trunk " (tone.class())
                        @if is_lit { " lit" }
                        @if self.map[cable].is_down { " down" }
                        @if is_health && tone > Tone::Unknown { " bold" }
                    } {
                    path.halo d=(course(cable)) {} path d=(course(cable)) {}
                    title { (self.map.cable_name(cable)) ": " (self.paint.reason(cable)) }
                }
            }
        }
    }

    fn switch(&self, switch: DeviceIx, neighbour: DeviceIx, tile: Tile) -> Markup {
        let (device, look) =
            (&self.map[switch], (self.paint.switch(switch), self.is_near_light(switch)));
        let href = self.href(Spot::Device(switch), device.href());
        self.tile(tile, look, href, Some([switch, neighbour]), &device.name)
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
            return self.tile(rack, (tone, is_lit), href, None, &title);
        }
        let tiles = Vec::from_iter(cables.iter().copied().zip(rack.row(cables.len())));
        let course = |tile: Tile| {
            format!("M{} {}L{} {}", leaf.middle(), leaf.y + leaf.height, tile.middle(), tile.y)
        };
        html! {
            @if places.has_host_lines {
                path.wire d=(String::from_iter(tiles.iter().map(|&(_, tile)| course(tile)))) {}
                @for &(cable, tile) in tiles.iter().filter(|(cable, _)| self.lit.contains(&Spot::Cable(*cable))) {
                    g class={ "trunk lit " (self.paint.cable(cable).class()) } {
                        path.halo d=(course(tile)) {} path d=(course(tile)) {}
                    }
                }
            }
            @for (place, &(cable, tile)) in tiles.iter().enumerate() {
                @let named = [cable, beside(cables, place)].map(host);
                @let device = &self.map[host(cable)];
                @let title = format!("{}: {}", self.map.cable_name(cable), self.paint.reason(cable));
                (self.tile(
                    tile,
                    (self.paint.cable(cable), self.is_lit(cable)),
                    self.href(Spot::Cable(cable), device.href()),
                    Some(named),
                    &title,
                ))
            }
        }
    }

    fn tile(
        &self,
        tile: Tile,
        (tone, is_lit): (Tone, bool),
        href: Option<Href>,
        device_and_neighbour: Option<[DeviceIx; 2]>,
        title: &str,
    ) -> Markup {
        let is_alarm = self.paint.lens == Lens::Health && tone >= Tone::Medium;
        let names = device_and_neighbour
            .filter(|_| tile.height > 12.0)
            .map(|it| it.map(|it| &self.map[it].name));
        let label = names.and_then(|[name, neighbour]| label(name, neighbour, tile.width - 2.0));
        let label = label.or(is_alarm.then(|| "!".into()));
        html! {
            a href=[href] tabindex=[(!is_lit && !is_alarm).then_some(-1)]
                class={ "tile " (tone.class()) @if is_lit { " lit" } } {
                rect x=(tenths(tile.x)) y=(tile.y) width=(tenths(tile.width)) height=(tile.height) rx="2" {}
                @if let Some(label) = label {
                    text.middle x=(tile.middle()) y=(tile.y + tile.height / 2.0 + 3.5) { (label) }
                }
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
                    text.middle.tier x=(racks[0].middle()) y=(places.bottom() + 12.0) {
                        (fit(&self.range(cables), room).unwrap_or_default())
                    }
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
            text.middle.callout x=(tile.middle().clamp(GUTTER + half, width - half)) y=(tile.y - 5.0) {
                (self.map[switch].name)
            }
        } }
    }
}

/// The next in the row, or for the last, the one before it.
fn beside<T: Copy>(row: &[T], place: usize) -> T {
    *row.get(place + 1).unwrap_or(&row[place.saturating_sub(1)])
}

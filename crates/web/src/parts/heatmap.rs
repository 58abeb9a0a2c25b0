//! Hosts against hosts. Each cell shows the worst of what it holds, and opens into its parts.

use maud::{Markup, html};
use railsight_model::NodeName;
use railsight_server::Refusal;

use super::roster::{Roster, Span};
use super::tone::Tone;
use crate::href::Href;
use crate::view::View;

/// The part of the square that `from=` and `to=` ask for.
pub(crate) struct Square<'a> {
    roster: &'a Roster,
    /// Of the rows, and of the columns.
    spans: [Span; 2],
    bins: [Vec<Span>; 2],
}

pub(crate) struct Tile {
    pub text: String,
    pub tone: Tone,
    /// A further class, for a pattern over the colour.
    pub mark: &'static str,
    pub title: String,
    /// Where it leads if it is a single pair of hosts.
    pub href: Href,
}

impl<'a> Square<'a> {
    /// Up to `unfolded` hosts are shown singly, even if they are in several groups.
    pub(crate) fn new(view: &View, roster: &'a Roster, unfolded: usize) -> Result<Self, Refusal> {
        let spans = [roster.span(view.text("from"))?, roster.span(view.text("to"))?];
        let bins = spans.each_ref().map(|span| roster.split(span, unfolded));
        Ok(Self { roster, spans, bins })
    }

    /// The row and the column.
    pub(crate) fn cell(&self, ends: [&NodeName; 2]) -> Option<[usize; 2]> {
        let bin = |axis: usize| {
            let place = self.roster.place(ends[axis]).filter(|it| self.spans[axis].contains(it))?;
            Some(self.bins[axis].partition_point(|bin| bin.end <= place))
        };
        Some([bin(0)?, bin(1)?])
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.spans.iter().all(|span| *span == self.roster.all())
    }

    pub(crate) fn title(&self, view: &View, arrow: &str) -> Markup {
        html! {
            @if self.is_whole() { "All hosts" } @else {
                a href=(view.here().without("from").without("to")) { "All hosts" } " › "
                (self.roster.label(&self.spans[0])) " " (arrow) " " (self.roster.label(&self.spans[1]))
            }
        }
    }

    /// `tile` is given the items of each cell that has any.
    pub(crate) fn show<T>(
        &self,
        view: &View,
        corner: &str,
        items: impl Iterator<Item = ([usize; 2], T)>,
        tile: impl Fn(&[T]) -> Tile,
    ) -> Markup {
        let [rows, columns] = &self.bins;
        let mut cells = Vec::from_iter((0..rows.len() * columns.len()).map(|_| Vec::new()));
        items.for_each(|([row, column], item)| cells[row * columns.len() + column].push(item));
        let labels = |bins: &[Span]| Vec::from_iter(bins.iter().map(|bin| self.roster.label(bin)));
        let (row_labels, column_labels) = (labels(rows), labels(columns));
        let open = |row: &Span, column: &Span| {
            view.here()
                .with("from", self.roster.parameter(row))
                .with("to", self.roster.parameter(column))
        };
        let head = |bin: &Span, label: &str, zoomed: Href| {
            let href =
                if bin.len() == 1 { Href::host(self.roster.host(bin.start)) } else { zoomed };
            html! { a href=(href) tabindex="-1" { (label) } }
        };
        // One stop for the Tab key. The arrow keys do the rest.
        let entrance = cells.iter().position(|items| !items.is_empty());
        html! {
            div.scroll { table.heat.dense[columns.len() > 12].tiny[columns.len() > 36] {
                thead { tr {
                    td.corner { (corner) }
                    @for (bin, label) in columns.iter().zip(&column_labels) {
                        th scope="col" { (head(bin, label, open(&self.spans[0], bin))) }
                    }
                } }
                tbody { @for (y, row) in rows.iter().enumerate() { tr {
                    th scope="row" { (head(row, &row_labels[y], open(row, &self.spans[1]))) }
                    @for (x, column) in columns.iter().enumerate() {
                        @let at = y * columns.len() + x;
                        @if cells[at].is_empty() { td {} } @else {
                            @let tile = tile(&cells[at]);
                            @let href = if row.len() * column.len() == 1 { tile.href } else {
                                open(row, column)
                            };
                            td { a class={ (tile.tone.class()) " " (tile.mark) } href=(href)
                                tabindex=(if entrance == Some(at) { 0 } else { -1 })
                                title={ (row_labels[y]) ", " (column_labels[x]) ": " (tile.title) } {
                                    (tile.text)
                                }
                                }
                        }
                    }
                } } }
            } }
        }
    }
}

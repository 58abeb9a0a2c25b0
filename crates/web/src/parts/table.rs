//! A table that sorts by any column, grows on request, and exports all its rows as CSV.

use std::cmp::Ordering;
use std::fmt::Display;

use jiff::Timestamp;
use maud::{Markup, html};
use railsight_model::{NodeName, text};

use super::unit::{Unit, grouped};
use super::words::{self, Mood};
use crate::href::Href;
use crate::view::View;

const USUAL_ROWS: usize = 25;
const MORE_ROWS: usize = 1000;
const MAX_ROWS: usize = 100_000;

/// What a cell is sorted and exported by.
pub(crate) enum Value {
    Unknown,
    Number(f64),
    Text(String),
}

pub(crate) struct Cell {
    value: Value,
    markup: Markup,
}

impl Cell {
    pub(crate) fn new(text: impl Display, markup: Markup) -> Self {
        Self { value: Value::Text(text.to_string()), markup }
    }

    pub(crate) fn unknown() -> Self {
        Self { value: Value::Unknown, markup: html! { span.faint { "–" } } }
    }

    pub(crate) fn text(text: impl Display) -> Self {
        Self::new(&text, html! { (text) })
    }

    pub(crate) fn any(text: Option<impl Display>) -> Self {
        text.map_or_else(Self::unknown, Self::text)
    }

    pub(crate) fn link(text: impl Display, href: impl Into<Option<Href>>) -> Self {
        Self::new(&text, words::link(&text, href.into()))
    }

    pub(crate) fn host(node: &NodeName) -> Self {
        Self::link(node, Href::host(node))
    }

    pub(crate) fn badge(mood: Mood, text: impl Display) -> Self {
        Self::new(&text, mood.badge(&text))
    }

    pub(crate) fn ago(at: Timestamp, now: Timestamp) -> Self {
        Self::new(at.strftime("%FT%TZ"), words::ago(at, now))
    }

    pub(crate) fn number(unit: Unit, number: Option<f64>) -> Self {
        number.map_or_else(Self::unknown, |number| Self {
            value: Value::Number(number),
            markup: html! { span.faint[number == 0.0] { (unit.show(number)) } },
        })
    }

    /// The same value, shown within or instead of its usual markup.
    pub(crate) fn shown(self, show: impl FnOnce(Markup) -> Markup) -> Self {
        Self { value: self.value, markup: show(self.markup) }
    }
}

struct Column<'a, T> {
    title: String,
    unit: Option<Unit>,
    /// Its text may wrap.
    is_prose: bool,
    cell: Box<dyn Fn(&T) -> Cell + 'a>,
}

pub(crate) struct Table<'a, T> {
    /// Unique on its page.
    id: &'static str,
    title: String,
    rows: Vec<T>,
    columns: Vec<Column<'a, T>>,
    total: usize,
    usual_rows: usize,
    note: Option<Markup>,
}

/// How many rows are worth fetching for the table `id`.
pub(crate) fn rows_wanted(view: &View, id: &str) -> usize {
    let is_sorted = view.text("sort").is_some_and(|sort| sort.split('.').next() == Some(id));
    match (view.text("csv") == Some(id) || is_sorted, view.text("more") == Some(id)) {
        (true, _) => MAX_ROWS,
        (_, true) => MORE_ROWS,
        _ => USUAL_ROWS,
    }
}

impl<'a, T> Table<'a, T> {
    pub(crate) fn new(
        id: &'static str,
        title: impl Display,
        rows: impl IntoIterator<Item = T>,
    ) -> Self {
        let (title, rows) = (title.to_string(), Vec::from_iter(rows));
        let (total, usual_rows) = (rows.len(), USUAL_ROWS);
        Self { id, title, rows, columns: Vec::new(), total, usual_rows, note: None }
    }

    /// For when only the first rows were fetched.
    pub(crate) fn of(self, total: usize) -> Self {
        Self { total, ..self }
    }

    pub(crate) fn first(self, usual_rows: usize) -> Self {
        Self { usual_rows, ..self }
    }

    pub(crate) fn note(self, note: Markup) -> Self {
        Self { note: Some(note), ..self }
    }

    pub(crate) fn column(self, title: impl Display, cell: impl Fn(&T) -> Cell + 'a) -> Self {
        self.add(title, None, false, Box::new(cell))
    }

    pub(crate) fn prose(self, title: &str, cell: impl Fn(&T) -> Cell + 'a) -> Self {
        self.add(title, None, true, Box::new(cell))
    }

    pub(crate) fn number(
        self,
        title: &str,
        unit: Unit,
        of: impl Fn(&T) -> Option<f64> + 'a,
    ) -> Self {
        self.figure(title, unit, move |row| Cell::number(unit, of(row)))
    }

    pub(crate) fn count(self, title: &str, of: impl Fn(&T) -> usize + 'a) -> Self {
        self.number(title, Unit::Count, move |row| Some(of(row) as f64))
    }

    /// A number with markup of its own.
    pub(crate) fn figure(
        self,
        title: impl Display,
        unit: Unit,
        cell: impl Fn(&T) -> Cell + 'a,
    ) -> Self {
        self.add(title, Some(unit), false, Box::new(cell))
    }

    fn add(
        mut self,
        title: impl Display,
        unit: Option<Unit>,
        is_prose: bool,
        cell: Box<dyn Fn(&T) -> Cell + 'a>,
    ) -> Self {
        self.columns.push(Column { title: title.to_string(), unit, is_prose, cell });
        self
    }

    /// Nothing at all if it has no rows.
    pub(crate) fn show_if_any(self, view: &View) -> Markup {
        let is_empty = self.rows.is_empty();
        let shown = self.show(view, "");
        if is_empty {
            html! {}
        } else {
            shown
        }
    }

    /// `if_empty` says what to do about that.
    pub(crate) fn show(mut self, view: &View, if_empty: &str) -> Markup {
        let (id, order) = (self.id, self.order(view));
        if let Some((column, is_falling)) = order {
            self.sort(column, is_falling);
        }
        if view.text("csv") == Some(id) {
            view.export.replace(Some(self.csv(view.is_simulated)));
        }
        let is_grown = view.text("more") == Some(id);
        let shown = self.rows.len().min(if is_grown { MORE_ROWS } else { self.usual_rows });
        let with = |key, value: &dyn Display| view.href.clone().with(key, value);
        html! {
            section.card id=(id) {
                header {
                    h2 { (self.title) @if self.total > 0 { " " span.faint { (grouped(self.total as u64)) } } }
                    @if shown > 0 {
                        a.export href=(with("csv", &id)) download aria-label={ (self.title) " as CSV" } {
                            "CSV"
                        }
                    }
                }
                @if let Some(note) = self.note.as_ref().filter(|_| shown > 0) { div.hint { (note) } }
                @if shown == 0 { (words::nothing(if_empty)) } @else {
                    div.scroll { table {
                        thead { tr { @for (place, column) in self.columns.iter().enumerate() {
                            @let is_falling = order.filter(|it| it.0 == place).map(|it| it.1);
                            // Of figures, the largest are of interest first.
                            @let next = if is_falling.map_or(column.unit.is_some(), |it| !it) {
                                "down"
                            } else { "up" };
                            th.number[column.unit.is_some()] scope="col"
                                aria-sort=[is_falling.map(|it| if it { "descending" } else { "ascending" })] {
                                a href={ (with("sort", &format!("{id}.{place}.{next}"))) "#" (id) } {
                                    (column.title)
                                }
                            }
                        } } }
                        tbody { @for row in &self.rows[..shown] { tr {
                            @for column in &self.columns {
                                td.number[column.unit.is_some()].prose[column.is_prose] {
                                    ((column.cell)(row).markup)
                                }
                            }
                        } } }
                    } }
                    @if shown < self.total {
                        p.more {
                            "The first " (grouped(shown as u64)) ". "
                            @if is_grown { "The CSV has more." } @else {
                                a href={ (with("more", &id)) "#" (id) } { "Show more" }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The column, and whether it falls, from `sort=ID.COLUMN.up` or `.down`.
    fn order(&self, view: &View) -> Option<(usize, bool)> {
        let (column, way) =
            view.text("sort")?.strip_prefix(self.id)?.strip_prefix('.')?.split_once('.')?;
        Some((column.parse().ok().filter(|&it| it < self.columns.len())?, way == "down"))
    }

    /// What is unknown goes last either way.
    fn sort(&mut self, column: usize, is_falling: bool) {
        let key = |row: &T| match (self.columns[column].cell)(row).value {
            Value::Unknown => None,
            Value::Number(number) => Some((number, Vec::new())),
            Value::Text(text) => Some((0.0, text::natural_key(&text))),
        };
        let mut rows: Vec<_> = self.rows.drain(..).map(|row| (key(&row), row)).collect();
        rows.sort_by(|(a, _), (b, _)| match (a, b) {
            (Some(a), Some(b)) => {
                let rising: Ordering = a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1));
                if is_falling { rising.reverse() } else { rising }
            }
            _ => a.is_none().cmp(&b.is_none()),
        });
        self.rows = rows.into_iter().map(|(_, row)| row).collect();
    }

    fn csv(&self, is_simulated: bool) -> String {
        let mark = |text: &str| is_simulated.then(|| Value::Text(text.into()));
        let title = |column: &Column<T>| match column.unit.and_then(Unit::name) {
            Some(unit) => Value::Text(format!("{} ({unit})", column.title)),
            None => Value::Text(column.title.clone()),
        };
        let head = self.columns.iter().map(title).chain(mark("Simulated")).collect();
        let line =
            |row| self.columns.iter().map(|it| (it.cell)(row).value).chain(mark("true")).collect();
        super::csv::write(std::iter::once(head).chain(self.rows.iter().take(MAX_ROWS).map(line)))
    }
}

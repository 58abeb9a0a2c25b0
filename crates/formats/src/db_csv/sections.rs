//! The file's tables: `START_NAME`, a header, rows, and `END_NAME`.

use crate::remark::Warnings;
use crate::{number, transcript};

pub(super) struct Section {
    pub name: String,
    pub line: usize,
    pub is_closed: bool,
    pub columns: Vec<String>,
    separator: char,
    /// Each with its line.
    lines: Vec<(usize, String)>,
}

pub(super) struct Row<'a> {
    pub line: usize,
    columns: &'a [String],
    pub cells: Vec<&'a str>,
}

const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// The name after `START_` or `END_`. A spreadsheet pads such a line with empty cells.
pub(super) fn marker<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let line = line.trim_end_matches([',', ';', '\t', ' ', '"']);
    let name = line.rsplit([' ', '\t', ':', '"', '>']).next()?.strip_prefix(mark)?;
    name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_').then_some(name)
}

pub(super) fn read(text: &str) -> Vec<Section> {
    let (mut sections, mut prefix_words) = (Vec::<Section>::new(), 0);
    let is_open = !text.ends_with(['\n', '\r']);
    for line in transcript::lines(text) {
        let content = transcript::unquoted(&line.text).trim_end();
        if let Some(name) = marker(content, "START_") {
            prefix_words = content.split_whitespace().take_while(|w| !w.contains(name)).count();
            sections.push(Section {
                name: name.into(),
                line: line.number,
                is_closed: false,
                columns: Vec::new(),
                separator: ',',
                lines: Vec::new(),
            });
        } else if let Some(section) = sections.last_mut().filter(|section| !section.is_closed) {
            section.is_closed = marker(content, "END_") == Some(&section.name);
            // Where the file is cut, the last cell may lack digits.
            if !(section.is_closed || line.is_last && is_open) {
                section.add(line.number, without_words(content, prefix_words));
            }
        }
    }
    sections
}

fn without_words(line: &str, count: usize) -> &str {
    (0..count).fold(line, |line, _| line.split_once([' ', '\t']).unwrap_or_default().1.trim_start())
}

impl Section {
    fn add(&mut self, number: usize, line: &str) {
        let is_foreign = line.starts_with('#') || line.starts_with("ibwarn:");
        if is_foreign || line.trim_matches(SEPARATORS).is_empty() {
            return;
        }
        if !self.columns.is_empty() {
            self.lines.extend(line.contains(self.separator).then(|| (number, line.into())));
        } else if let Some(separator) = SEPARATORS.into_iter().find(|&c| line.contains(c)) {
            self.separator = separator;
            let names = cells(line.trim_end_matches(separator), separator);
            self.columns = names.into_iter().map(String::from).collect();
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// Gives each row to `take`, which returns `None` for one that makes no sense. Rows hold
    /// keys, so no warning quotes one.
    pub(super) fn each(&self, warnings: &mut Warnings, mut take: impl FnMut(&Row) -> Option<()>) {
        let (name, width) = (&self.name, self.columns.len());
        for (line, text) in &self.lines {
            let cells = cells(text, self.separator);
            let found = cells.len();
            if !cells.get(width..).is_some_and(|rest| rest.iter().all(|cell| cell.is_empty())) {
                warnings.at(*line, format_args!("this row has {found} cells, and not {width}"));
            } else if take(&Row { line: *line, columns: &self.columns, cells }).is_none() {
                let cause = format_args!("this row of {name} names no known node or port");
                warnings.at(*line, cause);
            }
        }
    }
}

impl Row<'_> {
    pub(super) fn text(&self, column: &str) -> Option<&str> {
        let index = self.columns.iter().position(|name| name.eq_ignore_ascii_case(column))?;
        self.cells.get(index).copied()
    }

    pub(super) fn number<T: TryFrom<u64>>(&self, column: &str) -> Option<T> {
        value(self.text(column)?)
    }
}

/// `None` for `N/A` and `-1`.
pub(super) fn value<T: TryFrom<u64>>(cell: &str) -> Option<T> {
    number::hex_digits(cell).map_or_else(|| number::decimal(cell), number::hex)
}

fn cells(line: &str, separator: char) -> Vec<&str> {
    const QUOTES: [char; 3] = ['"', '“', '”'];
    let mut is_quoted = false;
    let cells = line.split(|c| {
        is_quoted ^= QUOTES.contains(&c);
        c == separator && !is_quoted
    });
    cells.map(|cell| cell.trim().trim_matches(QUOTES)).collect()
}

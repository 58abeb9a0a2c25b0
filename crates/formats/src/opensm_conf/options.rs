//! The file's lines, from which each honoured option is taken by name. What is left is ignored.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use railsight_model::ib::Key;
use railsight_model::text::excerpt;

use super::{Ignored, Standing};
use crate::remark::Warnings;
use crate::{Remark, number, transcript};

pub(super) const UNSET: &str = "(null)";
const KEYS: [&str; 3] = ["m_key", "sm_key", "sa_key"];
const MAX_OPTIONS: usize = 10_000;
const MAX_NAME_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Options {
    entries: HashMap<String, Entry>,
    pub warnings: Warnings,
}

struct Entry {
    line: usize,
    value: String,
    is_taken: bool,
}

impl Options {
    /// Of two lines for one option, the later counts.
    pub(super) fn read(text: &str) -> Result<Self, Remark> {
        let mut options = Self::default();
        for line in transcript::lines(text) {
            let (number, whole) = (line.number, transcript::unquoted(&line.text));
            let content = whole.split('#').next().unwrap_or_default().trim_end();
            if content.is_empty() || transcript::is_prompt(whole) {
                continue;
            }
            let is_separator = |c: char| c.is_whitespace() || c == '=';
            let (name, value) = content.split_once(is_separator).unwrap_or((content, ""));
            if let Some(key) = misplaced_key(name, content) {
                return Err(Remark::at(
                    number,
                    format!("to set a key, begin the line with `{key} `"),
                ));
            } else if !is_name(name) {
                options.warnings.at(number, "this is not an option, and is ignored");
                continue;
            } else if options.entries.len() == MAX_OPTIONS {
                return Err(Remark::at(number, format!("there are over {MAX_OPTIONS} options")));
            }
            let value = value.trim_start_matches(is_separator).trim_matches(['"', '\'']);
            let entry =
                Entry { line: number, value: transcript::single_spaced(value), is_taken: false };
            // These have a line for each service level.
            let may_repeat = name.starts_with("cc_ca_cong_setting_");
            if let Some(earlier) =
                options.entries.get(name).filter(|e| e.value != entry.value && !may_repeat)
            {
                options
                    .warnings
                    .at(number, format_args!("`{name}` overrides line {}", earlier.line));
            }
            options.entries.insert(name.into(), entry);
        }
        Ok(options)
    }

    /// An option's line and value. It still counts as ignored.
    pub(super) fn peek(&self, name: &str) -> Option<(usize, &str)> {
        self.entries.get(name).map(|entry| (entry.line, entry.value.as_str()))
    }

    pub(super) fn text(&mut self, name: &str) -> Option<(usize, String)> {
        let entry = self.entries.get_mut(name)?;
        entry.is_taken = true;
        Some((entry.line, entry.value.clone()))
    }

    pub(super) fn take<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Remark> {
        let Some((line, value)) = self.text(name) else { return Ok(None) };
        // With a lost line ending, the next option is part of this one's value.
        let may_be_secret = name.ends_with("_key") || value.contains("key");
        let found =
            if may_be_secret { String::new() } else { format!(", not `{}`", excerpt(&value)) };
        parse(&value)
            .map(Some)
            .ok_or_else(|| Remark::at(line, format!("`{name}` takes {expected}{found}")))
    }

    pub(super) fn number<T: TryFrom<u64>>(
        &mut self,
        name: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<T>, Remark> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.take(name, &expected, |value| {
            number::literal::<u64>(value).filter(|n| range.contains(n))?.try_into().ok()
        })
    }

    /// OpenSM takes `true` and `1` to be false, which their writer cannot have meant.
    pub(super) fn switch(&mut self, name: &str) -> Result<Option<bool>, Remark> {
        self.take(name, "TRUE or FALSE, in capitals", |value| match value {
            "TRUE" => Some(true),
            _ => value.eq_ignore_ascii_case("FALSE").then_some(false),
        })
    }

    pub(super) fn key(&mut self, name: &str) -> Result<Option<Key>, Remark> {
        // NVIDIA's OpenSM takes the highest number as a request for a random key.
        let parse = |value: &str| number::literal(value).filter(|&key| key != u64::MAX).map(Key);
        self.take(
            name,
            "a number of 64 bits, with `0x` if hexadecimal, and no request for a random one",
            parse,
        )
    }

    pub(super) fn path(&mut self, name: &str) -> Option<PathBuf> {
        let (_, path) = self.text(name)?;
        (!path.is_empty() && path != UNSET).then(|| path.into())
    }

    pub(super) fn any_taken(&self) -> bool {
        self.entries.values().any(|entry| entry.is_taken)
    }

    pub(super) fn finish(
        self,
        standing: fn(&str, &str) -> Standing,
    ) -> (Vec<Ignored>, Vec<Remark>) {
        let left = self.entries.into_iter().filter(|(_, entry)| !entry.is_taken);
        let mut ignored: Vec<_> = left
            .map(|(name, entry)| Ignored {
                line: entry.line,
                standing: standing(&name, &entry.value),
                name,
            })
            .collect();
        ignored.sort_by_key(|option| option.line);
        (ignored, self.warnings.into_vec())
    }
}

/// Those of a list with commas or spaces between them.
pub(super) fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', ' ']).filter(|item| !item.is_empty())
}

/// Names are printed, so a key that has lost its `0x` or the space before it must not pass for one.
fn is_name(word: &str) -> bool {
    word.len() <= MAX_NAME_BYTES
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !word.chars().all(|c| c.is_ascii_hexdigit())
}

/// The key that a line means to set in a way that would be ignored: `M_Key 1`, `a: m_key 1`, `m_key0x1`.
fn misplaced_key(name: &str, line: &str) -> Option<&'static str> {
    let letters = |word: &str| word.replace(['_', '-'], "").to_ascii_lowercase();
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    let mut others = words.skip(usize::from(KEYS.contains(&name))).map(letters);
    others.find_map(|word| {
        KEYS.into_iter().find(|key| {
            let rest = word.strip_prefix(&letters(key));
            rest.is_some_and(|rest| rest.chars().next().is_none_or(|c| c.is_ascii_digit()))
        })
    })
}

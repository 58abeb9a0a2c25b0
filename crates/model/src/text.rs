//! Text from outside, on its way in or on its way to a person.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Deserializer, Error, Visitor};

/// Spells out the characters that could move a terminal's cursor or reorder its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text of a file as editors save it: UTF-8, or UTF-16 with a byte-order mark, and any line ending.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The start of `text`, printable and short enough to quote in an error.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 60;
    match text.char_indices().nth(LENGTH) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// Whether they are one host name, in any case, of which one may lack its domain.
pub fn is_same_host(a: &str, b: &str) -> bool {
    let shortens = |short: &str, long: &str| {
        long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
    };
    a.eq_ignore_ascii_case(b) || shortens(a, b) || shortens(b, a)
}

/// A key that sorts `leaf2` before `leaf10`.
pub fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + 20_usize.saturating_sub(run.len()), b'0');
        }
        key.extend(run);
    }
    key
}

/// `1 host`, `2 hosts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `word` as a shell must be given it, for commands that people will paste.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@=+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// A share such as `0.4%` or `31%`.
pub fn percent(ratio: f64) -> String {
    let decimals = usize::from(ratio > 0.0 && ratio < 0.0995);
    format!("{:.decimals$}%", ratio * 100.0)
}

/// The ends of a cable or a path: `a ↔ b`.
pub fn between<T: Display>(ends: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(ends.into_iter().map(|end| end.to_string())).join(" ↔ ")
}

/// How many decimals give a `value` from 1 to 999 three significant digits.
pub fn decimals(value: f64) -> usize {
    usize::from(value < 99.95) + usize::from(value < 9.995)
}

/// What the innermost source of `error` says.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads a value by its `FromStr`. A bare number counts as text: people write `size = 64`.
pub fn deserialize<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    struct Parse<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> Visitor<'_> for Parse<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }

        fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
    }

    deserializer.deserialize_any(Parse(PhantomData))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_direction_overrides_are_spelt_out() {
        assert_eq!(printable("leaf\x1b[2J\n\u{202e}1"), r"leaf\u{1b}[2J\n\u{202e}1");
        assert_eq!(printable("Zürich-葉"), "Zürich-葉");
    }

    #[test]
    fn a_shell_word_cannot_break_out_of_its_quotes() {
        assert_eq!(shell_word("mlx4_0/2"), "mlx4_0/2");
        assert_eq!(shell_word("a';$(b)"), r"'a'\'';$(b)'");
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let saved: [&[u8]; 4] =
            [b"a\n", b"\xef\xbb\xbfa\r\n", b"\xff\xfea\0\r\0", b"\xfe\xff\0a\0\n"];
        assert_eq!(saved.map(decode), ["a\n"; 4]);
    }

    #[test]
    fn long_lists_and_quotations_are_cut() {
        assert_eq!(list(1..=4), "1, 2, 3, 4");
        assert_eq!(list(1..=9), "1, 2, 3, 4 and 5 more");
        assert_eq!(excerpt(&"é".repeat(100)), "é".repeat(60) + "…");
    }
}

//! Numbers as the InfiniBand tools write them.

/// With or without `0x`.
pub(crate) fn hex<T: TryFrom<u64>>(word: &str) -> Option<T> {
    digits(hex_digits(word).unwrap_or(word), 16)
}

pub(crate) fn decimal<T: TryFrom<u64>>(word: &str) -> Option<T> {
    digits(word, 10)
}

/// As in C, which is how OpenSM reads its files: hexadecimal after `0x`, and octal after `0`.
pub(crate) fn literal<T: TryFrom<u64>>(word: &str) -> Option<T> {
    match hex_digits(word) {
        Some(word) => digits(word, 16),
        None => digits(word, if word.starts_with('0') { 8 } else { 10 }),
    }
}

pub(crate) fn hex_digits(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}

fn digits<T: TryFrom<u64>>(word: &str, radix: u32) -> Option<T> {
    u64::from_str_radix(word, radix).ok()?.try_into().ok()
}

//! Slurm's host lists, such as `gpu[001-004,007],login1`.

use railsight_model::text::excerpt;
use railsight_model::{NodeName, ParseError};

/// The most names that a list may stand for.
const MAX_NAMES: usize = 16_384;
/// No node name is longer, so expansion can stop here.
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostlistError {
    #[error("the brackets of `{}` do not pair up: write it as in `gpu[01-04,07]`", excerpt(.0))]
    Brackets(String),
    #[error("`[{}]` is not a number or a rising range: write it as in `gpu[01-04,07]`", excerpt(.0))]
    Range(String),
    #[error("the host list stands for more than {MAX_NAMES} names: give fewer at a time")]
    TooMany,
    #[error(transparent)]
    Name(#[from] ParseError),
}

/// The names in a list, in its order, repeats included. Commas or white space part its items.
pub fn expand(text: &str) -> Result<Vec<NodeName>, HostlistError> {
    let mut patterns = Vec::new();
    let mut total = 0_usize;
    for item in items(text) {
        let pattern = Pattern::read(item)?;
        total = total.saturating_add(pattern.count());
        if total > MAX_NAMES {
            return Err(HostlistError::TooMany);
        }
        patterns.push(pattern);
    }
    let mut names = Vec::with_capacity(total);
    for pattern in patterns {
        names.extend(pattern.names()?);
    }
    Ok(names)
}

/// A list for `--nodelist` that expands to `nodes`, in their order.
///
/// Only a name's last digits go into brackets, because older Slurm refuses text after them.
pub fn compress(nodes: &[NodeName]) -> String {
    let names: Vec<_> = nodes.iter().map(|node| split_number(node.as_str())).collect();
    let same_stem = |a: &(&str, Option<Span>), b: &(&str, Option<Span>)| {
        a.0 == b.0 && a.1.is_some() && b.1.is_some()
    };
    let items = names.chunk_by(same_stem).map(|group| {
        let stem = group[0].0;
        let spans = joined(group.iter().filter_map(|name| name.1));
        let spans: Vec<_> = spans.iter().map(Span::to_string).collect();
        match group {
            [_] => format!("{stem}{}", spans.concat()),
            _ => format!("{stem}[{}]", spans.join(",")),
        }
    });
    items.collect::<Vec<_>>().join(",")
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let parts_items = move |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && (c == ',' || c.is_whitespace())
    };
    text.split(parts_items).filter(|item| !item.is_empty())
}

/// One item of a list.
struct Pattern<'a> {
    /// Each bracket group, with the text before it.
    groups: Vec<(&'a str, Vec<Span>)>,
    suffix: &'a str,
}

impl<'a> Pattern<'a> {
    fn read(item: &'a str) -> Result<Self, HostlistError> {
        let unpaired = || HostlistError::Brackets(item.into());
        let (mut groups, mut rest) = (Vec::new(), item);
        while let Some((before, after)) = rest.split_once('[') {
            let (inside, after) = after.split_once(']').ok_or_else(unpaired)?;
            if before.contains(']') || inside.contains('[') {
                return Err(unpaired());
            }
            let span = |text| Span::read(text).ok_or_else(|| HostlistError::Range(text.into()));
            groups.push((before, inside.split(',').map(span).collect::<Result<_, _>>()?));
            rest = after;
        }
        if rest.contains(']') { Err(unpaired()) } else { Ok(Self { groups, suffix: rest }) }
    }

    fn count(&self) -> usize {
        let count = |spans: &[Span]| spans.iter().map(Span::count).fold(0, usize::saturating_add);
        self.groups.iter().map(|(_, spans)| count(spans)).fold(1, usize::saturating_mul)
    }

    fn names(&self) -> Result<Vec<NodeName>, ParseError> {
        let mut stems = vec![String::new()];
        for (before, spans) in &self.groups {
            let mut longer = Vec::new();
            for stem in &stems {
                for number in spans.iter().flat_map(Span::numbers) {
                    let stem = format!("{stem}{before}{number}");
                    if stem.len() > MAX_NAME_BYTES {
                        return Err(ParseError::new(stem, "a node name: use at most 253 bytes"));
                    }
                    longer.push(stem);
                }
            }
            stems = longer;
        }
        stems.into_iter().map(|stem| (stem + self.suffix).parse()).collect()
    }
}

/// Consecutive numbers, padded with zeros to the width of the first.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    last: u64,
    width: usize,
}

impl Span {
    fn read(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let number =
            |digits: &str| digits.bytes().all(|b| b.is_ascii_digit()).then(|| digits.parse());
        let (first, last) = (first.trim(), last.trim());
        let span =
            Self { first: number(first)?.ok()?, last: number(last)?.ok()?, width: first.len() };
        (span.first <= span.last && span.width <= MAX_NAME_BYTES).then_some(span)
    }

    fn count(&self) -> usize {
        usize::try_from(self.last - self.first).map_or(usize::MAX, |more| more.saturating_add(1))
    }

    fn padded(&self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }

    fn numbers(&self) -> impl Iterator<Item = String> {
        (self.first..=self.last).map(|number| self.padded(number))
    }

    fn leads_to(&self, next: &Self) -> bool {
        self.last.checked_add(1) == Some(next.first)
            && self.padded(next.first) == next.padded(next.first)
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.padded(self.first))?;
        if self.last > self.first { write!(f, "-{}", self.padded(self.last)) } else { Ok(()) }
    }
}

fn split_number(name: &str) -> (&str, Option<Span>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Span::read(&name[stem.len()..]).map_or((name, None), |number| (stem, Some(number)))
}

fn joined(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut joined: Vec<Span> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if last.leads_to(&span) => last.last = span.last,
            _ => joined.push(span),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expanded(text: &str) -> String {
        expand(text).unwrap().iter().map(NodeName::as_str).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn lists_expand_as_scontrol_shows_them() {
        for (list, names) in [
            ("gpu[001-003,007],login1", "gpu001 gpu002 gpu003 gpu007 login1"),
            ("r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02"),
            ("a[8-11]", "a8 a9 a10 a11"),
            ("a[08-011]", "a08 a09 a10 a11"),
            ("a[098-101]", "a098 a099 a100 a101"),
            ("a1[0-1]", "a10 a11"),
            ("a b,,a\n", "a b a"),
            ("", ""),
        ] {
            assert_eq!(expanded(list), names);
        }
    }

    #[test]
    fn text_may_follow_the_brackets() {
        assert_eq!(expanded("a[1-2]-ib.dc"), "a1-ib.dc a2-ib.dc");
    }

    #[test]
    fn lists_compress_as_scontrol_shows_them() {
        for (names, list) in [
            ("a1 a2 a3 a5 b a09 a10 a9 a10", "a[1-3,5],b,a[09-10,9-10]"),
            ("a1-ib a2-ib", "a1-ib,a2-ib"),
            ("a099 a100 a101", "a[099-101]"),
            ("a3 a1 a2 b7", "a[3,1-2],b7"),
        ] {
            assert_eq!(compress(&expand(names).unwrap()), list);
        }
    }

    #[test]
    fn a_malformed_list_is_refused_with_its_cause() {
        for bad in ["a[1", "a1]", "a[[1]]", "a]b[1]"] {
            assert!(matches!(expand(bad), Err(HostlistError::Brackets(_))), "{bad}");
        }
        for bad in ["a[]", "a[1,]", "a[3-1]", "a[x-y]", "a[1-]", "a[+1]", "a[1-2-3]"] {
            assert!(matches!(expand(bad), Err(HostlistError::Range(_))), "{bad}");
        }
        for bad in ["a;b[1]".into(), "[1]".repeat(100_000)] {
            assert!(matches!(expand(&bad), Err(HostlistError::Name(_))));
        }
    }

    #[test]
    fn a_vast_list_is_refused_before_it_is_expanded() {
        assert_eq!(expand("a[1-16384]").unwrap().len(), MAX_NAMES);
        for vast in ["a[1-16384],b", "a[0-18446744073709551615]", &"[0-999]".repeat(30)] {
            assert_eq!(expand(vast), Err(HostlistError::TooMany));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_compressed_list_expands_to_the_same_names(
            names in prop::collection::vec("[ab]?([019]{1,3}|9{19,21})-?", 0..24),
        ) {
            let nodes: Vec<NodeName> = names.iter().map(|name| name.parse().unwrap()).collect();
            prop_assert_eq!(expand(&compress(&nodes)), Ok(nodes));
        }

        #[test]
        fn any_text_is_read_or_refused(text in r"[a0-9\[\], é-]{0,24}") {
            prop_assert!(expand(&text).map_or(true, |names| names.len() <= MAX_NAMES));
        }
    }
}

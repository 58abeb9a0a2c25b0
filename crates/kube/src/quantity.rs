//! Amounts of CPU, memory, GPUs and the like.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

/// Thousandths of each resource, by its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Amounts(BTreeMap<String, i64>);

impl Amounts {
    pub(crate) fn one_pod() -> Self {
        Self([("pods".into(), 1000)].into())
    }

    pub(crate) fn get(&self, resource: &str) -> i64 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    fn combine(&mut self, other: &Self, how: fn(i64, i64) -> i64) {
        for (resource, &amount) in &other.0 {
            let ours = self.0.entry(resource.clone()).or_default();
            *ours = how(*ours, amount);
        }
    }

    /// A resource of which there is too little for `self` beside `used`. GPUs and other devices
    /// come first, since they are what people want to hear of.
    pub(crate) fn lacking(&self, capacity: &Self, used: &Self) -> Option<&str> {
        let is_short = |(name, wanted): &(&String, &i64)| {
            **wanted > 0 && wanted.saturating_add(used.get(name)) > capacity.get(name)
        };
        let short = self.0.iter().filter(is_short).map(|(name, _)| name.as_str());
        short.min_by_key(|name| !name.contains('/'))
    }
}

impl<'de> Deserialize<'de> for Amounts {
    /// The API server has checked them. One that we cannot read counts as more than any Node has.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts = BTreeMap::<String, String>::deserialize(deserializer)?;
        let read = |(name, text): (String, String)| (name, thousandths(&text).unwrap_or(i64::MAX));
        Ok(Self(texts.into_iter().map(read).collect()))
    }
}

fn thousandths(text: &str) -> Option<i64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |units: &[&str], unit| (1..).zip(units).find(|(_, it)| **it == unit).map(|it| it.0);
    let scale = match &text[number.len()..] {
        "" => 1.0,
        unit => None
            .or_else(|| Some(1e-3_f64.powi(power(&["m", "u", "n"], unit)?)))
            .or_else(|| Some(1e3_f64.powi(power(&["k", "M", "G", "T", "P", "E"], unit)?)))
            .or_else(|| Some(1024_f64.powi(power(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], unit)?)))?,
    };
    Some((number.parse::<f64>().ok()? * scale * 1000.0).round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_in_every_notation() {
        for (text, expected) in [
            ("8", 8000),
            ("250m", 250),
            ("0.1", 100),
            ("2Ki", 2_048_000),
            ("1.5G", 1_500_000_000_000),
            ("12e3", 12_000_000),
            ("1E", i64::MAX),
        ] {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
        assert_eq!([thousandths(""), thousandths("3x")], [None, None]);
    }
}

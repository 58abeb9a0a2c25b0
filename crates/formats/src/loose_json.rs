//! JSON as benchmarks write it with `printf`: bare words, stray commas, repeated keys, and no end
//! when the program was killed. A strict parser gives nothing of such a file.

/// Past either of these, the text counts as cut off.
const MAX_DEPTH: usize = 16;
const MAX_VALUES: usize = 2_000_000;

#[derive(Debug, PartialEq)]
pub(crate) enum Value<'a> {
    /// A string without its quotes, or a bare word. Escapes stay as they were written.
    Scalar(&'a str),
    /// An object, or a list, whose keys are empty.
    Group { members: Vec<(&'a str, Value<'a>)>, closed: bool },
}

impl<'a> Value<'a> {
    pub(crate) fn members(&self) -> &[(&'a str, Self)] {
        match self {
            Self::Scalar(_) => &[],
            Self::Group { members, .. } => members,
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|member| member.0 == key).map(|member| &member.1)
    }

    /// The values within the member `key`.
    pub(crate) fn items(&self, key: &str) -> impl Iterator<Item = &Self> {
        self.get(key).map(Self::members).unwrap_or_default().iter().map(|member| &member.1)
    }

    pub(crate) fn as_str(&self) -> Option<&'a str> {
        match self {
            Self::Scalar(text) => Some(text),
            Self::Group { .. } => None,
        }
    }

    pub(crate) fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }

    /// The text with its escapes undone. None where it is empty or null.
    pub(crate) fn string(&self, key: &str) -> Option<String> {
        let written = self.text(key).filter(|text| !matches!(*text, "" | "null"))?;
        Some(serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.into()))
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        let digits = self.text(key)?.trim();
        digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self, Self::Group { closed: true, .. })
    }
}

/// The outermost objects of `text`, whatever lies between them.
pub(crate) fn objects(text: &str) -> impl Iterator<Item = Value<'_>> {
    let mut parser = Parser { rest: text, values_left: MAX_VALUES };
    std::iter::from_fn(move || {
        parser.rest = &parser.rest[parser.rest.find('{')?..];
        parser.value(0)
    })
}

struct Parser<'a> {
    rest: &'a str,
    values_left: usize,
}

impl<'a> Parser<'a> {
    /// None at the end of the text, and for a scalar that the end may have cut.
    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        if depth > MAX_DEPTH || self.values_left == 0 {
            self.rest = "";
        }
        self.values_left = self.values_left.saturating_sub(1);
        if self.skip(&['{', '[']) {
            return Some(self.group(depth + 1));
        }
        let scalar = if self.skip(&['"']) { self.string() } else { self.word() };
        let (scalar, rest) = scalar.unzip();
        self.rest = rest.unwrap_or_default();
        scalar.map(Value::Scalar)
    }

    fn group(&mut self, depth: usize) -> Value<'a> {
        let mut members = Vec::new();
        loop {
            while self.skip(&[',', ':']) {}
            if self.skip(&['}', ']']) {
                return Value::Group { members, closed: true };
            }
            match self.member(depth) {
                Some(member) => members.push(member),
                None => return Value::Group { members, closed: false },
            }
        }
    }

    fn member(&mut self, depth: usize) -> Option<(&'a str, Value<'a>)> {
        match self.value(depth)? {
            Value::Scalar(key) if self.skip(&[':']) => Some((key, self.value(depth)?)),
            item => Some(("", item)),
        }
    }

    fn string(&self) -> Option<(&'a str, &'a str)> {
        let mut escaped = false;
        self.rest.split_once(|c| {
            let ends = c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        })
    }

    fn word(&self) -> Option<(&'a str, &'a str)> {
        let (word, rest) = self.rest.split_at(self.rest.find([',', ':', '}', ']', '\n'])?);
        Some((word.trim_end(), rest))
    }

    /// Passes white space, and then one of `marks` if it is there.
    fn skip(&mut self, marks: &[char]) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(marks).map(|rest| self.rest = rest).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_words_and_stray_commas_are_read() {
        let text = "$ cat f\n{\na : b c,\n\"d\": [1, \"x\\\"]\",],\ne: inf\n,}";
        let object = objects(text).next().unwrap();
        assert_eq!((object.text("a"), object.number("e")), (Some("b c"), Some(f64::INFINITY)));
        assert_eq!(
            object.items("d").filter_map(Value::as_str).collect::<Vec<_>>(),
            ["1", "x\\\"]"]
        );
        assert!(object.is_closed());
    }

    #[test]
    fn a_file_that_another_program_wrote_again_reads_the_same() {
        let object = objects(r#"{"size": 8.0, "host": "\u0061", "none": null}"#).next().unwrap();
        assert_eq!(object.number("size"), Some(8_u64));
        assert_eq!(["host", "none"].map(|key| object.string(key)), [Some("a".into()), None]);
    }

    #[test]
    fn a_value_that_the_end_may_have_cut_is_left_out() {
        let object = objects(r#"{"a": 12, "b": 34"#).next().unwrap();
        assert_eq!((object.number("a"), object.get("b")), (Some(12), None));
        assert!(!object.is_closed());
    }

    #[test]
    fn deep_nesting_does_not_exhaust_the_stack() {
        assert_eq!(objects(&"{".repeat(1_000_000)).count(), 1);
    }
}

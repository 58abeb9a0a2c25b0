//! The grammar: `definition : members and groups ;`, where a line ending does as well as a comma.

use std::net::Ipv6Addr;

use railsight_model::ib::{Member, Membership, Who};
use railsight_model::text::excerpt;
use railsight_model::{ParseError, Pkey};

use super::groups::{Flags, Group};
use crate::remark::Warnings;
use crate::{Remark, guid_list, number, transcript};

pub(super) struct Rule {
    pub line: usize,
    pub name: String,
    pub key: Option<Pkey>,
    pub first_in_table: bool,
    pub ipoib: bool,
    pub flags: Flags,
    default_membership: Membership,
    pub members: Vec<Member>,
    pub groups: Vec<Group>,
}

pub(super) fn read(text: &str, warnings: &mut Warnings) -> Result<Vec<Rule>, Remark> {
    let (mut rules, mut open) = (Vec::new(), None::<Rule>);
    for (number, line) in transcript::numbered(text) {
        // A list of thousands of ports may be one line, and must not be cut short.
        let line = transcript::cleaned_in_full(line);
        let line = transcript::unquoted(&line);
        if open.is_none() && transcript::is_prompt(line) {
            continue;
        }
        let mut parser = Parser { line: number, warnings };
        for part in line.split('#').next().unwrap_or_default().split_inclusive(';') {
            let (content, is_closed) = (part.trim_end_matches(';').trim(), part.ends_with(';'));
            let rule = parser.part(open.take(), content).map_err(|e| Remark::at(number, e))?;
            if is_closed {
                rules.extend(rule);
            } else {
                open = rule;
            }
        }
    }
    match open {
        Some(rule) => {
            Err(Remark::at(rule.line, "this rule has no closing `;`: is the file cut off?"))
        }
        None => Ok(rules),
    }
}

struct Parser<'a> {
    line: usize,
    warnings: &'a mut Warnings,
}

impl Parser<'_> {
    /// `text` is what one line holds of one rule.
    fn part(&mut self, open: Option<Rule>, text: &str) -> Result<Option<Rule>, ParseError> {
        let (mut rule, list) = match open {
            Some(rule) => (rule, text),
            None if text.is_empty() => return Ok(None),
            None => {
                let expected =
                    || ParseError::new(text, "the start of a rule, such as `Name=0x1 :`");
                let (definition, list) = text.split_once(':').ok_or_else(expected)?;
                let mut rule = self.definition(definition)?;
                match list.split_once(':').map(|(flag, list)| (pair(flag), list)) {
                    Some((("defmember", Some(word)), list)) => {
                        self.warn(
                            "OpenSM refuses a `:` before `defmember`, though opensm(8) shows one",
                        );
                        rule.default_membership = membership(word)?;
                        (rule, list)
                    }
                    _ => (rule, list),
                }
            }
        };
        self.list(&mut rule, list)?;
        Ok(Some(rule))
    }

    fn definition(&mut self, text: &str) -> Result<Rule, ParseError> {
        let (first, flags) = text.split_once(',').unwrap_or((text, ""));
        let (name, key) = match pair(first) {
            (key, None) if key.starts_with(|c: char| c.is_ascii_digit()) => ("", Some(key)),
            named => named,
        };
        let mut rule = Rule {
            line: self.line,
            name: transcript::single_spaced(name),
            key: key.map(|word| self.key(word)).transpose()?,
            first_in_table: false,
            ipoib: false,
            flags: Flags::default(),
            default_membership: Membership::Limited,
            members: Vec::new(),
            groups: Vec::new(),
        };
        for item in items(flags) {
            match pair(item) {
                ("indx0", None) => rule.first_in_table = true,
                ("ipoib", None) => rule.ipoib = true,
                ("defmember", word) => rule.default_membership = membership(word.unwrap_or(""))?,
                _ => self.flag(&mut rule.flags, item)?,
            }
        }
        Ok(rule)
    }

    fn key(&mut self, word: &str) -> Result<Pkey, ParseError> {
        let expected = || ParseError::new(word, "a partition key from 0x1 to 0x7fff");
        let number: u64 = number::literal(word).ok_or_else(expected)?;
        let key = Pkey(number as u16).limited();
        if number > u16::MAX.into() {
            self.warn(&format!("only the low 15 bits of a key count, which here are {key}"));
        }
        if key.is_empty() { Err(expected()) } else { Ok(key) }
    }

    fn list(&mut self, rule: &mut Rule, text: &str) -> Result<(), ParseError> {
        let mut items = items(text);
        while let Some(item) = items.next() {
            match pair(item) {
                ("mgid", gid) => {
                    let mgid = gid.and_then(|gid| gid.parse().ok()).filter(Ipv6Addr::is_multicast);
                    let mgid = mgid.ok_or_else(|| ParseError::new(item, "a multicast GID"))?;
                    let mut flags = rule.flags.inherited();
                    items.try_for_each(|item| self.flag(&mut flags, item))?;
                    rule.groups.push(Group { line: self.line, mgid, flags });
                }
                _ if item.contains(':') => {
                    return Err(ParseError::new(
                        item,
                        "a member: does the rule above lack its `;`?",
                    ));
                }
                (name, word) => {
                    let who = who(name)?;
                    let membership = word.map_or(Ok(rule.default_membership), membership)?;
                    rule.members.push(Member { who, membership });
                }
            }
        }
        Ok(())
    }

    fn flag(&mut self, flags: &mut Flags, item: &str) -> Result<(), ParseError> {
        let (name, value) = pair(item);
        if !flags.set(name, value.unwrap_or_default())? {
            self.warn(&format!("`{}` is not a known flag, and is ignored", excerpt(item)));
        }
        Ok(())
    }

    fn warn(&mut self, cause: &str) {
        self.warnings.at(self.line, cause);
    }
}

fn who(word: &str) -> Result<Who, ParseError> {
    const EXPECTED: &str = "a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF";
    Ok(match word {
        "ALL" => Who::All,
        "ALL_CAS" => Who::Adapters,
        "ALL_SWITCHES" => Who::Switches,
        "ALL_ROUTERS" => Who::Routers,
        "SELF" => Who::Manager,
        _ => Who::Port(guid_list::guid(word).ok_or_else(|| ParseError::new(word, EXPECTED))?),
    })
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// `name` or `name = value`.
fn pair(item: &str) -> (&str, Option<&str>) {
    item.split_once('=')
        .map_or((item.trim(), None), |(name, value)| (name.trim(), Some(value.trim())))
}

/// Any beginning of the word will do. OpenSM takes another word for `limited`, but a slip of the
/// finger must not cut running jobs off from each other.
fn membership(word: &str) -> Result<Membership, ParseError> {
    use Membership::{Both, Full, Limited};
    let known = [("full", Full), ("limited", Limited), ("both", Both)];
    let found = known.into_iter().find(|(name, _)| !word.is_empty() && name.starts_with(word));
    found.map(|(_, it)| it).ok_or_else(|| ParseError::new(word, "`full`, `limited` or `both`"))
}

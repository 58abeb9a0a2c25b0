//! Reads the tables. There can be millions of entries, so one that is as the tools print it takes a
//! short cut, and only other lines are cleaned and searched.

use std::collections::HashMap;

use railsight_model::ib::{PortNumber, Table};
use railsight_model::text::excerpt;
use railsight_model::{Guid, Lid};

use super::{Reading, SwitchTable};
use crate::remark::Warnings;
use crate::{Remark, number, transcript};

const MAX_SWITCHES: usize = 8_192;

/// Fails if there is no table in `text`, or if it gives a switch two routes to one LID.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let mut reader =
        Reader { owners: vec![None; Lid::FIRST_MULTICAST.index()], ..Reader::default() };
    let mut lines = transcript::numbered(text).peekable();
    while let Some((number, line)) = lines.next() {
        match plain_entry(line) {
            Some((lid, port, rest)) => reader.entry(number, lid, port, rest)?,
            None => {
                reader.line(number, &transcript::cleaned(line), lines.peek().map(|next| next.1))?
            }
        }
    }
    reader.close(None);
    if reader.switches.is_empty() {
        let cause = "there is no unicast table in it: expected the output of dump_fts or ibroute";
        return Err(Remark::general(cause));
    }
    let destinations =
        (0..=u16::MAX).zip(reader.owners).filter_map(|(lid, guid)| Some((Lid(lid), guid?)));
    let (destinations, warnings) = (destinations.collect(), reader.warnings.into_vec());
    Ok(Reading { switches: reader.switches, destinations, warnings })
}

#[derive(Default)]
struct Reader {
    switches: Vec<SwitchTable>,
    by_guid: HashMap<Guid, usize>,
    /// By LID.
    owners: Vec<Option<Guid>>,
    place: Place,
    warnings: Warnings,
}

#[derive(Default)]
enum Place {
    #[default]
    Between,
    Table {
        switch: usize,
        heading: usize,
        entries: usize,
    },
    /// In a multicast table, or among entries that have been warned of.
    Skipping,
}

impl Reader {
    /// `next` is the line after, if this one has its line ending.
    fn line(&mut self, number: usize, line: &str, next: Option<&str>) -> Result<(), Remark> {
        let words: Vec<_> = transcript::unquoted(line).split_whitespace().collect();
        let after = |first: &str, second: &str| {
            words.windows(2).position(|pair| pair[0].ends_with(first) && pair[1] == second)
        };
        if words.first().is_none_or(|word| word.starts_with('#')) {
            return Ok(());
        } else if after("Unicast", "lids").is_some() {
            // Mail wraps a heading before its GUID.
            let joined = || format!("{line} {}", transcript::unquoted(next.unwrap_or_default()));
            let whole = heading(line).filter(|_| line.trim_end().ends_with(':'));
            return self.open(number, whole.or_else(|| heading(&joined())));
        } else if after("Multicast", "mlids").is_some() {
            self.close(None);
            self.place = Place::Skipping;
        } else if let Some((lid, port)) = loose_entry(&words, next.is_some()) {
            return self.entry(number, lid, port, line);
        } else if let Some(at) = after("lids", "dumped") {
            // OpenSM's dump, which lacks the word, gives the top LID here.
            let stated = match words[..at] {
                [.., count, "valid"] => number::decimal(count),
                _ => None,
            };
            self.close(Some((number, stated)));
        } else if matches!(self.place, Place::Table { .. }) && lid(words[0]).is_some() {
            let found = excerpt(&words.join(" "));
            self.warnings.at(number, format_args!("`{found}` is not a LID and a port"));
        }
        Ok(())
    }

    fn open(&mut self, number: usize, heading: Option<(Guid, String)>) -> Result<(), Remark> {
        self.close(None);
        let Some((guid, description)) = heading else {
            self.warnings.at(number, "this table is left out: its heading has no GUID");
            self.place = Place::Skipping;
            return Ok(());
        };
        let switch = *self.by_guid.entry(guid).or_insert(self.switches.len());
        if switch == MAX_SWITCHES {
            return Err(Remark::at(number, format!("there are over {MAX_SWITCHES} switches")));
        } else if switch == self.switches.len() {
            self.switches.push(SwitchTable { guid, description, table: Table::empty(Lid(0)) });
        }
        self.place = Place::Table { switch, heading: number, entries: 0 };
        Ok(())
    }

    fn entry(
        &mut self,
        number: usize,
        lid: Lid,
        port: PortNumber,
        rest: &str,
    ) -> Result<(), Remark> {
        let Place::Table { switch, entries, .. } = &mut self.place else {
            if matches!(std::mem::replace(&mut self.place, Place::Skipping), Place::Between) {
                self.warnings
                    .at(number, "these entries are left out: no heading names their switch");
            }
            return Ok(());
        };
        *entries += 1;
        if port == PortNumber::NO_ROUTE {
            return Ok(());
        } else if !lid.is_unicast() {
            self.warnings.at(number, format_args!("{:#06x} is not a unicast LID", lid.0));
            return Ok(());
        }
        let SwitchTable { guid, table, .. } = &mut self.switches[*switch];
        if let Some(known) = table.get(lid).filter(|&known| known != port) {
            let cause =
                format!("switch 0x{guid} sends LID {lid} to port {port}, but to {known} above");
            return Err(Remark::at(number, cause));
        }
        table.set(lid, port);
        if rest.len() > "portguid".len() && self.owners[lid.index()].is_none() {
            self.owners[lid.index()] = guid_after("portguid", rest).map(|(guid, _)| guid);
        }
        Ok(())
    }

    /// `footer` is the closing line, and the number of entries that it states.
    fn close(&mut self, footer: Option<(usize, Option<usize>)>) {
        let Place::Table { heading, entries, .. } = std::mem::take(&mut self.place) else { return };
        match footer {
            None => self.warnings.at(heading, "this table has no closing line: it may be cut off"),
            Some((line, Some(stated))) if stated != entries => {
                self.warnings
                    .at(line, format_args!("the table has {entries} entries, not {stated}"));
            }
            Some(_) => {}
        }
    }
}

/// `0x0001 025` at the very start, and what follows.
fn plain_entry(line: &str) -> Option<(Lid, PortNumber, &str)> {
    let ([b'0', b'x', lid @ .., b' ', hundreds, tens, units], [] | [b' ', ..]) =
        line.as_bytes().split_first_chunk::<10>()?
    else {
        return None;
    };
    let value = |digits: &[u8], radix| {
        digits
            .iter()
            .try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix)?))
    };
    let (lid, port) = (value(lid, 16)?, value(&[*hundreds, *tens, *units], 10)?);
    Some((Lid(lid.try_into().ok()?), PortNumber(port.try_into().ok()?), line.get(10..)?))
}

fn loose_entry(words: &[&str], is_terminated: bool) -> Option<(Lid, PortNumber)> {
    let (at, lid) = words.iter().enumerate().find_map(|(at, word)| Some((at, lid(word)?)))?;
    let port = words.get(at + 1)?.trim_end_matches(':');
    let has_all_digits = is_terminated || port.len() == 3 || words.len() > at + 2;
    let is_entry = words.get(at + 2).is_none_or(|word| word.starts_with([':', '#', '(']));
    (has_all_digits && is_entry).then_some((lid, PortNumber(number::decimal(port)?)))
}

/// `0x0001`, perhaps with grep's `file:` before it.
fn lid(word: &str) -> Option<Lid> {
    let word = word.rsplit([':', '>']).next()?;
    number::hex(number::hex_digits(word).filter(|digits| digits.len() <= 4)?).map(Lid)
}

fn heading(line: &str) -> Option<(Guid, String)> {
    let (guid, rest) = guid_after("guid", line)?;
    let described = rest.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
    let description = described.unwrap_or_default().0;
    let unquoted = description.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    Some((guid, transcript::single_spaced(unquoted.unwrap_or(description))))
}

/// The GUID, with all 16 digits, that follows the first `label`, and what follows that.
fn guid_after<'a>(label: &str, text: &'a str) -> Option<(Guid, &'a str)> {
    let (digits, rest) =
        number::hex_digits(text.split_once(label)?.1.trim_start())?.split_at_checked(16)?;
    Some((Guid(number::hex(digits)?), rest))
}

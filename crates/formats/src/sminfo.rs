//! What `sminfo` prints, once or several times.
//!
//! ```text
//! sminfo: sm lid 3 sm guid 0x248a0703009c0196, activity count 38526 priority 15 state 3 SMINFO_MASTER
//! ```

use railsight_model::ib::{Priority, SmState};
use railsight_model::{Guid, Lid};

use crate::pasted::{mended, unwrapped};
use crate::remark::Warnings;
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    /// In the file's order. Empty if every query failed.
    pub answers: Vec<Answer>,
    pub warnings: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    pub lid: Lid,
    pub guid: Guid,
    pub priority: Priority,
    pub state: SmState,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    transcript::single_spaced(line).contains("sminfo: sm lid")
}

/// Whether sminfo says here that it asked, and got no answer.
pub(crate) fn is_failure(line: &str) -> bool {
    let line = transcript::single_spaced(line);
    line.contains("sminfo: iberror:") && line.ends_with("failed: query")
}

/// Fails if `text` has neither an answer nor a query that failed.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let lines = mended(text);
    let (mut answers, mut warnings) = (Vec::new(), Warnings::default());
    for (index, line) in lines.iter().enumerate() {
        let parse = |line: &str| is_telltale(line).then(|| answer(line));
        match unwrapped(&lines[index..], parse, Option::is_some) {
            Some(Some(answer)) => answers.push(answer),
            Some(None) => warnings.at(line.number, "this answer is cut off or damaged"),
            None => {}
        }
    }
    let warnings = warnings.into_vec();
    if answers.is_empty() && !lines.iter().any(|line| is_failure(&line.text)) {
        let general = || Remark::general("there is no answer in it: expected sminfo's output");
        return Err(warnings.into_iter().next().unwrap_or_else(general));
    }
    Ok(Reading { answers, warnings })
}

fn answer(line: &str) -> Option<Answer> {
    let words: Vec<_> = line.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
    let after = |label| words.windows(2).find(|pair| pair[0] == label).map(|pair| pair[1]);
    let _activity: u32 = number::decimal(after("count")?)?;
    Some(Answer {
        lid: Lid(number::decimal(after("lid")?)?),
        guid: Guid(number::hex(after("guid")?)?),
        priority: after("priority")?.parse().ok()?,
        state: *SmState::ALL.get(number::decimal::<usize>(after("state")?)?)?,
    })
}

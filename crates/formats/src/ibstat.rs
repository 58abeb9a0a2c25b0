//! What `ibstat` prints, for one host or, under `pdsh`, for many at once.
//!
//! ```text
//! CA 'mlx5_0'
//!     CA type: MT4129
//!     Port 1:
//!         State: Active
//!         Physical state: LinkUp
//! ```

use std::collections::HashMap;

use railsight_model::ib::{PortNumber, Stage};
use railsight_model::text::{count, excerpt};
use railsight_model::{Guid, Lid};

use crate::ibnetdiscover::MAX_NODES;
use crate::remark::Warnings;
use crate::sketch::port_number;
use crate::{Remark, number, transcript};

#[derive(Debug)]
pub struct Reading {
    pub adapters: Vec<Adapter>,
    pub warnings: Vec<Remark>,
}

/// Its strings are safe to print.
#[derive(Debug, Default, PartialEq)]
pub struct Adapter {
    /// The label of its lines, if they have one.
    pub host: Option<String>,
    pub name: String,
    pub model: Option<String>,
    pub firmware: Option<String>,
    pub guid: Option<Guid>,
    pub ports: Vec<Port>,
}

#[derive(Debug, PartialEq)]
pub struct Port {
    pub number: PortNumber,
    pub stage: Option<Stage>,
    /// `LinkUp`, `Polling` and so on.
    pub physical_state: Option<String>,
    pub rate_gbit_per_s: Option<f64>,
    /// This and the next are `None` unless they are unicast.
    pub lid: Option<Lid>,
    pub master_lid: Option<Lid>,
    /// Old releases do not say.
    pub is_ethernet: Option<bool>,
}

/// An adapter, and what shows whether all of it is there.
#[derive(Default)]
struct Draft {
    line: usize,
    adapter: Adapter,
    stated_ports: Option<usize>,
    /// How many ports have come as far as their GUID, which all releases print last or last but one.
    whole_ports: usize,
}

pub(crate) fn is_telltale(line: &str) -> bool {
    heading(line).is_some()
}

/// Fails if there is no adapter in `text`.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let (mut drafts, mut by_host) = (Vec::<Draft>::new(), HashMap::new());
    let mut warnings = Warnings::default();
    let is_open = transcript::is_open(text);
    for line in transcript::lines(text) {
        let words = transcript::single_spaced(transcript::unquoted(&line.text));
        let words = words.replace(['‘', '’'], "'");
        // `State:` and `Rate:` look like labels too.
        let after_label = words.split_once(": ").filter(|(label, _)| *label == line.source);
        let is_labelled =
            after_label.is_some_and(|(_, rest)| rest.contains(':') || heading(rest).is_some());
        let host = is_labelled.then_some(line.source);
        if let Some(name) = heading(&words) {
            if drafts.len() == MAX_NODES {
                return Err(Remark::at(
                    line.number,
                    format!("there are over {MAX_NODES} adapters"),
                ));
            }
            by_host.insert(host, drafts.len());
            let adapter = Adapter { host: host.map(excerpt), name, ..Adapter::default() };
            drafts.push(Draft { line: line.number, adapter, ..Draft::default() });
        } else if let Some((&index, (key, value))) = by_host.get(&host).zip(words.rsplit_once(':'))
        {
            // Where the file is cut, the last value may lack its end.
            let is_doubtful = line.is_last && is_open && !key.ends_with("Link layer");
            if !is_doubtful && drafts[index].set(key, value.trim()).is_none() {
                let found = excerpt(&words);
                warnings.at(line.number, format_args!("`{found}` is damaged, and left out"));
            }
        }
    }
    if drafts.is_empty() {
        return Err(Remark::general("there is no adapter in it: expected ibstat's output"));
    }
    drafts.iter().for_each(|draft| draft.note_gaps(&mut warnings));
    let adapters = drafts.into_iter().map(|draft| draft.adapter).collect();
    Ok(Reading { adapters, warnings: warnings.into_vec() })
}

/// `CA 'mlx5_0'`, with a colon if one port was asked for.
fn heading(line: &str) -> Option<String> {
    let (head, name) = line.strip_suffix('\'')?.split_once(" '")?;
    let kind = head.trim_end_matches(':').rsplit([' ', ':']).next()?;
    (["CA", "RNIC"].contains(&kind) && !name.contains(' ')).then(|| excerpt(name))
}

impl Draft {
    /// `None` if `key` is known and `value` is not one of its values.
    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let adapter = &mut self.adapter;
        let mut words = key.rsplit([' ', ':']);
        match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            ("type", "CA" | "RNIC") => adapter.model = Some(excerpt(value)),
            ("ports", "of") => self.stated_ports = Some(number::decimal(value)?),
            ("version", "Firmware") => adapter.firmware = Some(excerpt(value)),
            ("GUID", "Node") => adapter.guid = Some(Guid(number::hex(value)?)),
            ("GUID", "Port") => self.whole_ports += 1,
            (number, "Port") if value.is_empty() => {
                adapter.ports.push(Port::new(port_number(number)?))
            }
            key => return adapter.ports.last_mut().map_or(Some(()), |port| port.set(key, value)),
        }
        Some(())
    }

    fn note_gaps(&self, warnings: &mut Warnings) {
        let Adapter { name, ports, .. } = &self.adapter;
        let expected = self.stated_ports.unwrap_or(1).max(ports.len());
        if self.whole_ports < expected {
            let (whole, expected) = (self.whole_ports, count(expected, "port"));
            let cause = format_args!("{name} shows {whole} of {expected} in full: is it cut off?");
            warnings.at(self.line, cause);
        }
    }
}

impl Port {
    fn new(number: PortNumber) -> Self {
        Self {
            number,
            stage: None,
            physical_state: None,
            rate_gbit_per_s: None,
            lid: None,
            master_lid: None,
            is_ethernet: None,
        }
    }

    /// `key` is its last word, and the one before.
    fn set(&mut self, key: (&str, &str), value: &str) -> Option<()> {
        let lid = || number::decimal(value).map(|lid| Some(Lid(lid)).filter(|l| l.is_unicast()));
        match key {
            // A second one belongs to a port whose heading is lost.
            ("State", _) if self.stage.is_some() => return None,
            ("State", _) => self.stage = Some(stage(value)?),
            ("state", "Physical") => {
                self.physical_state = Some(excerpt(value));
                self.stage = if value == "Disabled" { Some(Stage::Disabled) } else { self.stage };
            }
            ("Rate", _) => {
                let rate = value.split(' ').next()?.parse().ok();
                self.rate_gbit_per_s = Some(rate.filter(|rate: &f64| rate.is_finite())?);
            }
            ("lid", "Base") => self.lid = lid()?,
            ("lid", "SM") => self.master_lid = lid()?,
            ("layer", "Link") => {
                let is_known = ["Ethernet", "InfiniBand", "IB", "Unknown"].contains(&value);
                self.is_ethernet = Some(is_known.then_some(value == "Ethernet")?);
            }
            _ => {}
        }
        Some(())
    }
}

fn stage(word: &str) -> Option<Stage> {
    Some(match word {
        "Down" => Stage::Down,
        "Initializing" => Stage::Initialize,
        "Armed" => Stage::Armed,
        "Active" => Stage::Active,
        _ => return None,
    })
}

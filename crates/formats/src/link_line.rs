//! A port and its link, as `iblinkinfo` and `ibqueryerrors --report-port` print them.
//!
//! ```text
//!            2 17[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  4 1[  ] "n02 HCA-1" ( )
//!            2 18[  ] ==(                    Down/ Polling)==>     [  ] "" ( )
//! 0x20 "sw1" 2 19[  ] ==( 1X      2.5 Gbps Active/  LinkUp)==> 0x11 5 1[  ] "n03" (Could be 4X )
//! ```

use railsight_model::ib::{Ceiling, LinkRate, LinkSpeed, LinkWidth, PortId, PortNumber, Stage};
use railsight_model::{Guid, Lid};

use crate::sketch::{Sketch, port_number};
use crate::{number, transcript};

pub(crate) struct Link {
    pub near: End,
    pub stage: Option<Stage>,
    rate: Option<LinkRate>,
    /// What both ends support, if that is more than they run at.
    could_be: Option<Ceiling>,
    pub far: Option<End>,
    pub is_whole: bool,
}

pub(crate) struct End {
    pub guid: Option<Guid>,
    pub lid: Lid,
    pub port: PortNumber,
    pub description: Option<String>,
}

impl Link {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (head, tail) = line.split_once("==(")?;
        let (state, tail) = tail.split_once("==>").unzip();
        let (address, quoted) = tail.and_then(|tail| tail.split_once('"')).unzip();
        let (description, hints) = quoted.and_then(|quoted| quoted.rsplit_once('"')).unzip();
        let far = address.and_then(end).zip(description).map(|(end, description)| End {
            description: Some(transcript::single_spaced(description)),
            ..end
        });
        let rate = state.and_then(|s| Some(LinkRate { width: width(s)?, speed: speed(s)? }));
        Some(Self {
            near: end(head)?,
            stage: state.and_then(stage),
            rate,
            could_be: rate.zip(hints).and_then(|(rate, hints)| ceiling(rate, hints)),
            far,
            is_whole: hints.is_some_and(|hints| hints.contains(')')),
        })
    }

    /// Records what it says of its own port. `far` is the port that its far end was found to be.
    pub(crate) fn draw(&self, sketch: &mut Sketch, near: PortId, far: Option<PortId>, line: usize) {
        let port = sketch.port(near);
        port.status.stage = self.stage;
        port.rate = self.rate;
        // A port that is down goes on showing the LID that it last had.
        port.lid = Some(self.near.lid).filter(|_| self.stage > Some(Stage::Down));
        let Some((far, end)) = far.zip(self.far.as_ref()) else { return };
        sketch.port(far).lid.get_or_insert(end.lid);
        for id in [near, far] {
            let status = &mut sketch.port(id).status;
            status.supported = status.supported.or(self.could_be);
            // The line does not tell a setting from a fault.
            status.enabled = status.supported;
        }
        sketch.cable(near, far, line);
    }
}

/// `[guid] ["description"] lid port[external port]`, read from the right so that no prefix matters.
fn end(text: &str) -> Option<End> {
    let (text, _external) = text.rsplit_once('[')?;
    let (rest, port) = last_word(text);
    let (rest, lid) = last_word(rest);
    let quoted = rest.trim_end().strip_suffix('"').and_then(|rest| rest.split_once('"'));
    let guid = last_word(quoted.map_or(rest, |(before, _)| before)).1.rsplit(':').next()?;
    Some(End {
        guid: number::hex_digits(guid).and_then(number::hex).map(Guid),
        lid: Lid(number::decimal(lid.rsplit(':').next()?)?),
        port: port_number(port).filter(|&port| port != PortNumber::MANAGEMENT)?,
        description: quoted.map(|(_, description)| transcript::single_spaced(description)),
    })
}

fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim_end();
    text.rsplit_once(char::is_whitespace).unwrap_or(("", text))
}

fn stage(state: &str) -> Option<Stage> {
    let (logical, physical) = state.split_once('/')?;
    Some(match last_word(logical).1 {
        "Down" if physical.contains("Disabled") => Stage::Disabled,
        "Down" => Stage::Down,
        "Init" | "Initialize" => Stage::Initialize,
        "Armed" => Stage::Armed,
        "Active" => Stage::Active,
        _ => return None,
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == '(' || c == ')')
}

fn width(text: &str) -> Option<LinkWidth> {
    words(text).find_map(|word| format!("{}x", word.strip_suffix('X')?).parse().ok())
}

/// From the signalling rate of one lane.
fn speed(text: &str) -> Option<LinkSpeed> {
    let speeds = words(text).filter_map(|word| match word {
        "2.5" => Some(LinkSpeed::Sdr),
        "5.0" => Some(LinkSpeed::Ddr),
        "10.0" => Some(LinkSpeed::Qdr),
        "FDR10" => Some(LinkSpeed::Fdr10),
        "14.0625" => Some(LinkSpeed::Fdr),
        "25.78125" => Some(LinkSpeed::Edr),
        "53.125" => Some(LinkSpeed::Hdr),
        "106.25" => Some(LinkSpeed::Ndr),
        "212.5" => Some(LinkSpeed::Xdr),
        _ => None,
    });
    speeds.max()
}

fn ceiling(rate: LinkRate, hints: &str) -> Option<Ceiling> {
    let wider = width(hints).filter(|&width| width > rate.width);
    let faster = speed(hints).filter(|&speed| speed > rate.speed);
    (wider.is_some() || faster.is_some()).then(|| Ceiling {
        widths: [Some(rate.width), wider, None, None, None],
        speed: faster.unwrap_or(rate.speed),
    })
}

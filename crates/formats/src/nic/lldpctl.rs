//! lldpd's neighbours, as text or JSON.

use railsight_ethernet::Peer;
use railsight_model::Transport;
use railsight_wire::lldp::{Advertisement, Heard, Sender};

use super::sections::{Line, Section, after, word_after};
use super::{Draft, Tool};
use crate::{Remark, lldpd, transcript};

pub(super) const TOOL: Tool =
    Tool { format: "lldpctl", is_telltale: |line| interface(line).is_some(), read };

pub(super) fn read_json(text: &str) -> Option<Result<Draft, Remark>> {
    let start = text.find('{')?;
    let opening = transcript::cleaned(&text[start + 1..]);
    transcript::unquoted(&opening).strip_prefix("\"lldp\"")?;
    let end = text.rfind('}').filter(|&end| end > start).map_or(text.len(), |end| end + 1);
    let lines = transcript::lines(&text[start..end]);
    let document = match text[start..end].contains('\n') {
        true => lines.map(|line| transcript::unquoted(&line.text).to_owned() + "\n").collect(),
        false => text[start..end].to_owned(),
    };
    Some(lldpd::heard(&document).map_err(Remark::general).map(|all| {
        let mut draft = Draft::new(TOOL.format);
        all.into_iter().for_each(|heard| add(&mut draft, &None, heard));
        draft
    }))
}

fn read(section: &Section, draft: &mut Draft) {
    for lines in section.lines.chunk_by(|_, next| interface(&next.text).is_none()) {
        let Some(interface) = interface(&lines[0].text) else { continue };
        match sender(lines) {
            Some(sender) => add(draft, &section.host, Heard::new(&sender, interface)),
            None => draft.warnings.at(lines[0].number, "this neighbour lacks its chassis or port"),
        }
    }
}

fn add(draft: &mut Draft, host: &Option<String>, Heard { neighbour, advertised }: Heard) {
    draft.count("neighbours", 1);
    let port = draft.port(host, &neighbour.interface);
    // Nobody sets up PFC for a port that has no need of it.
    if advertised.as_ref().is_some_and(|settings| settings.pfc.is_some()) {
        port.nic(Transport::RoceV2);
    }
    let device = neighbour.switch.unwrap_or(neighbour.chassis_id);
    port.report.neighbour = Some(Peer { device, port: neighbour.port });
    port.report.advertised = advertised;
}

/// `Interface: eth0, via: LLDP, RID: 1`.
fn interface(line: &str) -> Option<&str> {
    word_after(line, "Interface:").filter(|_| line.contains(", via: "))
}

fn sender(lines: &[Line]) -> Option<Sender> {
    let all = |key| lines.iter().filter_map(move |line| after(&line.text, key));
    let max_frame_bytes = all("MFS:").next().and_then(|size| size.parse().ok());
    let mut advertisement = Advertisement { max_frame_bytes, ..Advertisement::default() };
    // `OUI: 00,80,C2, SubType: 11, Len: 2 08,08`.
    let whole = |tlv: &str| {
        let (oui, rest) = tlv.split_once(", SubType: ")?;
        let (subtype, rest) = rest.split_once(", Len: ")?;
        lldpd::tlv(oui, subtype, rest.split_once(' ')?.1)
    };
    all("OUI:").filter_map(whole).for_each(|tlv| advertisement.add(&tlv));
    Some(Sender {
        chassis_id: all("ChassisID:").next()?.split_once(' ')?.1.into(),
        port_id: all("PortID:")
            .next()?
            .split_once(' ')
            .map(|(kind, id)| lldpd::port_id(kind, id))?,
        port_description: all("PortDescr:").next().map(Into::into),
        system_name: all("SysName:").next().map(Into::into),
        management_ips: Vec::new(),
        advertisement,
    })
}

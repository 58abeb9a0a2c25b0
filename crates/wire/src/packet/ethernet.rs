//! Ethernet, its tags, and the frames that pause a link (IEEE 802.3 annexes 31B and 31D).

use std::fmt;

use railsight_model::Transport;

use super::bytes::{be16, field};
use super::{Bytes, Content, Layer, Next, Packet, Start};
use crate::lldp;

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const CUSTOMER_TAG: u16 = 0x8100;
const SERVICE_TAG: u16 = 0x88a8;
/// What QinQ used before 802.1ad.
const OLD_SERVICE_TAG: u16 = 0x9100;
const MAC_CONTROL: u16 = 0x8808;
const ROCE_V1: u16 = 0x8915;

const LINK_PAUSE: u16 = 0x0001;
const PRIORITY_PAUSE: u16 = 0x0101;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ethernet {
    pub source: Mac,
    pub destination: Mac,
    /// Of several tags the outer one, by which a switch queues the frame.
    pub vlan: Option<Vlan>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vlan {
    pub id: u16,
}

/// Times are in quanta of 512 bits at the link's speed. Zero ends a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// 802.3x, which stops all priorities together.
    Link(u16),
    /// PFC. None leaves that priority as it is.
    Priorities([Option<u16>; 8]),
}

impl<'a> Packet<'a> {
    pub(super) fn read_ethernet(&mut self, rest: &mut Bytes<'a>) -> Next {
        let header: [u8; 14] = rest.take("no room for an Ethernet header")?;
        let (destination, source) = (Mac(field(&header, 0)), Mac(field(&header, 6)));
        self.ethernet = Some(Ethernet { source, destination, vlan: None });
        self.read_ether_type(be16(&header, 12), rest)
    }

    pub(super) fn read_ether_type(&mut self, kind: u16, rest: &mut Bytes<'a>) -> Next {
        match kind {
            IPV4 | IPV6 => return self.read_ip(rest),
            ROCE_V1 => return self.read_grh(Transport::RoceV1, rest),
            CUSTOMER_TAG | SERVICE_TAG | OLD_SERVICE_TAG => return self.read_tag(rest),
            MAC_CONTROL => self.content = mac_control(rest)?,
            lldp::ETHER_TYPE => self.content = Content::Lldp(*rest),
            _ => {}
        }
        Ok(Layer::End)
    }

    fn read_tag(&mut self, rest: &mut Bytes<'a>) -> Next {
        let tag: [u8; 4] = rest.take("no room for a VLAN tag")?;
        if let Some(ethernet) = &mut self.ethernet {
            ethernet.vlan.get_or_insert(Vlan { id: be16(&tag, 0) & 0xfff });
        }
        Ok(Layer::Start(Start::EtherType(be16(&tag, 2))))
    }
}

fn mac_control<'a>(rest: &mut Bytes<'a>) -> Result<Content<'a>, super::Flaw> {
    const FAULT: &str = "a pause frame is too short";
    Ok(match u16::from_be_bytes(rest.take(FAULT)?) {
        LINK_PAUSE => Content::Pause(Pause::Link(u16::from_be_bytes(rest.take(FAULT)?))),
        PRIORITY_PAUSE => {
            let body: [u8; 18] = rest.take(FAULT)?;
            let quanta = |n: usize| (body[1] >> n & 1 == 1).then(|| be16(&body, 2 + 2 * n));
            Content::Pause(Pause::Priorities(std::array::from_fn(quanta)))
        }
        _ => Content::Other,
    })
}

//! UDP and TCP.

use railsight_model::Transport;

use super::bytes::{be16, be32};
use super::{Bytes, Content, Flaw, Fragment, Layer, Next, Packet, Start, TunnelKind};

pub const ROCE_V2_PORT: u16 = 4791;
const VXLAN_PORT: u16 = 4789;

const IPV4: u8 = 4;
const TCP: u8 = 6;
const UDP: u8 = 17;
const IPV6: u8 = 41;
const GRE: u8 = 47;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ports {
    pub source: u16,
    pub destination: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TcpFlags(pub u8);

impl TcpFlags {
    pub const SYN: Self = Self(0x02);
    pub const RST: Self = Self(0x04);
    pub const ACK: Self = Self(0x10);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tcp<'a> {
    pub sequence: u32,
    pub acknowledged: u32,
    pub flags: TcpFlags,
    pub checksum: u16,
    pub payload: Bytes<'a>,
}

impl<'a> Packet<'a> {
    pub(super) fn read_protocol(&mut self, number: u8, rest: &mut Bytes<'a>) -> Next {
        if let (TCP | UDP, Some(ports)) = (number, rest.held.first_chunk::<4>()) {
            self.ports = Some(Ports { source: be16(ports, 0), destination: be16(ports, 2) });
        }
        match number {
            UDP => self.read_udp(rest),
            TCP => self.read_tcp(rest),
            GRE => self.read_gre(rest),
            IPV4 | IPV6 => Ok(self.enter(TunnelKind::IpInIp, Start::Ip, rest)),
            _ => Ok(Layer::End),
        }
    }

    fn read_udp(&mut self, rest: &mut Bytes<'a>) -> Next {
        let header: [u8; 8] = rest.take("no room for a UDP header")?;
        let is_fragment = self.ip.is_some_and(|ip| ip.fragment == Some(Fragment::First));
        match usize::from(be16(&header, 4)).checked_sub(8) {
            Some(length) if length <= rest.length || is_fragment => {
                *rest = rest.with_length(length);
            }
            _ => return Err(Flaw::Malformed("the length in a UDP header is impossible")),
        }
        match be16(&header, 2) {
            ROCE_V2_PORT => self.read_bth(Transport::RoceV2, rest),
            VXLAN_PORT => self.read_vxlan(rest),
            _ => {
                self.content = Content::Udp(*rest);
                Ok(Layer::End)
            }
        }
    }

    fn read_tcp(&mut self, rest: &mut Bytes<'a>) -> Next {
        const FAULT: &str = "the length of a TCP header is impossible";
        let header: [u8; 20] = rest.take("no room for a TCP header")?;
        let words = usize::from(header[12] >> 4).checked_sub(5).ok_or(Flaw::Malformed(FAULT))?;
        rest.skip(words * 4, FAULT)?;
        self.content = Content::Tcp(Tcp {
            sequence: be32(&header, 4),
            acknowledged: be32(&header, 8),
            flags: TcpFlags(header[13]),
            checksum: be16(&header, 16),
            payload: *rest,
        });
        Ok(Layer::End)
    }
}

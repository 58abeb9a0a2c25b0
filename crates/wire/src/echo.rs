//! The datagram of the UDP probe, which its target sends back with a few fields changed.
//!
//! | bytes | field |
//! | --- | --- |
//! | 4 | `RSU?` in a request, `RSU!` in a reply |
//! | 16 | a tag that only holders of the probe key can make for this target |
//! | 8 | a number by which the prober knows the probe |
//! | 4 | in a reply, the nanoseconds for which the target held the request |
//! | 1 | its [`Purpose`] |
//! | 1 | in a reply, the TTL with which the request arrived |
//! | 2 | in a reply to [`Purpose::Gauge`], the MTU of the target's interface |
//! | any | padding up to the probe's size |

use std::time::Duration;

pub const HEADER_BYTES: usize = 36;
/// Requests and replies both start with it, so what is left tells how many routers they passed.
pub const FIRST_TTL: u8 = 64;
const REQUEST: [u8; 4] = *b"RSU?";
const REPLY: [u8; 4] = *b"RSU!";

pub type Tag = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Probe = 0,
    /// A probe that also asks how large the next may be.
    Gauge = 1,
    /// Fills the MTU. Its reply is cut to what fits the way back.
    Large = 2,
    /// Stands in for the reply to a large one, if a router has refused that by ICMP for its size.
    TooBig = 3,
    /// Comes before a trace. The tag of its reply is a ticket to have the way back traced.
    Knock = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Echo {
    pub tag: Tag,
    pub number: u64,
    /// None in a request.
    pub held: Option<Duration>,
    pub purpose: Purpose,
    /// 0 if unknown.
    pub arrival_ttl: u8,
    /// 0 if unknown.
    pub mtu_bytes: u16,
}

impl Echo {
    pub fn request(purpose: Purpose, tag: Tag, number: u64) -> Self {
        Self { tag, number, held: None, purpose, arrival_ttl: 0, mtu_bytes: 0 }
    }

    pub fn decode(datagram: &[u8]) -> Option<Self> {
        let (magic, rest) = datagram.split_first_chunk()?;
        let (&tag, rest) = rest.split_first_chunk()?;
        let (&number, rest) = rest.split_first_chunk()?;
        let (&nanos, rest) = rest.split_first_chunk()?;
        let &[purpose, arrival_ttl, mtu @ ..] = rest.first_chunk::<4>()?;
        let held = match *magic {
            REQUEST => None,
            REPLY => Some(Duration::from_nanos(u32::from_be_bytes(nanos).into())),
            _ => return None,
        };
        // What a later release adds is still echoed.
        let purpose = [Purpose::Gauge, Purpose::Large, Purpose::TooBig, Purpose::Knock]
            .into_iter()
            .find(|&known| known as u8 == purpose)
            .unwrap_or(Purpose::Probe);
        let (number, mtu_bytes) = (u64::from_be_bytes(number), u16::from_be_bytes(mtu));
        Some(Self { tag, number, held, purpose, arrival_ttl, mtu_bytes })
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let nanos = self.held.map_or(0, |held| held.as_nanos().try_into().unwrap_or(u32::MAX));
        let mut header = [0; HEADER_BYTES];
        header[..4].copy_from_slice(if self.held.is_some() { &REPLY } else { &REQUEST });
        header[4..20].copy_from_slice(&self.tag);
        header[20..28].copy_from_slice(&self.number.to_be_bytes());
        header[28..32].copy_from_slice(&nanos.to_be_bytes());
        header[32..34].copy_from_slice(&[self.purpose as u8, self.arrival_ttl]);
        header[34..].copy_from_slice(&self.mtu_bytes.to_be_bytes());
        header
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Agents of different releases probe each other.
    #[test]
    fn the_fields_lie_where_the_table_has_them() {
        let request = Echo::request(Purpose::Large, [9; 16], 0x0102);
        let held = Some(Duration::from_nanos(0x0304));
        let reply = Echo { held, arrival_ttl: 61, mtu_bytes: 0x0506, ..request };
        let rest = [0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 2, 61, 5, 6];
        assert_eq!(reply.encode()[..], [&b"RSU!"[..], &[9; 16], &rest].concat());
    }

    #[test]
    fn only_a_whole_header_reads_back() {
        let request = Echo::request(Purpose::Gauge, [9; 16], u64::MAX - 1);
        let held = Some(Duration::from_micros(7));
        for echo in [request, Echo { held, arrival_ttl: 61, mtu_bytes: 9000, ..request }] {
            let header = echo.encode();
            assert_eq!(Echo::decode(&[&header[..], b"padding"].concat()), Some(echo));
            assert!((0..HEADER_BYTES).all(|length| Echo::decode(&header[..length]).is_none()));
        }
        assert_eq!(Echo::decode(&[0; 64]), None);
    }
}

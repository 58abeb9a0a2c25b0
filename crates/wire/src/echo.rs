//! The datagram of the UDP probe, which its target sends back with two fields changed.
//!
//! | bytes | field |
//! | --- | --- |
//! | 4 | `RSU?` in a request, `RSU!` in a reply |
//! | 16 | a tag that only holders of the probe key can make for this target |
//! | 8 | a number by which the prober knows the probe |
//! | 4 | in a reply, the nanoseconds for which the target held the request |
//! | any | padding up to the probe's size |

use std::time::Duration;

pub const HEADER_BYTES: usize = 32;
const REQUEST: [u8; 4] = *b"RSU?";
const REPLY: [u8; 4] = *b"RSU!";

pub type Tag = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Echo {
    pub tag: Tag,
    pub number: u64,
    /// None in a request.
    pub held: Option<Duration>,
}

impl Echo {
    pub fn decode(datagram: &[u8]) -> Option<Self> {
        let (magic, rest) = datagram.split_first_chunk()?;
        let (&tag, rest) = rest.split_first_chunk()?;
        let (&number, rest) = rest.split_first_chunk()?;
        let nanos = u32::from_be_bytes(*rest.first_chunk()?);
        let held = match *magic {
            REQUEST => None,
            REPLY => Some(Duration::from_nanos(nanos.into())),
            _ => return None,
        };
        Some(Self { tag, number: u64::from_be_bytes(number), held })
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let nanos = self.held.map_or(0, |held| held.as_nanos().try_into().unwrap_or(u32::MAX));
        let mut header = [0; HEADER_BYTES];
        header[..4].copy_from_slice(if self.held.is_some() { &REPLY } else { &REQUEST });
        header[4..20].copy_from_slice(&self.tag);
        header[20..28].copy_from_slice(&self.number.to_be_bytes());
        header[28..].copy_from_slice(&nanos.to_be_bytes());
        header
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_header_reads_back() {
        for held in [None, Some(Duration::from_micros(7))] {
            let echo = Echo { tag: [9; 16], number: u64::MAX - 1, held };
            let header = echo.encode();
            assert_eq!(Echo::decode(&[&header[..], b"padding"].concat()), Some(echo));
            assert!((0..HEADER_BYTES).all(|length| Echo::decode(&header[..length]).is_none()));
        }
        assert_eq!(Echo::decode(&[0; 64]), None);
    }
}

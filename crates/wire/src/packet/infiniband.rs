//! InfiniBand's link and transport headers. RoCE carries the same transport.

use std::fmt;

use railsight_model::{Lid, Pkey, Transport};

use super::bytes::{be16, be24, be32};
use super::opcode::Extensions;
use super::{Bytes, Content, Flaw, Layer, Next, Opcode, Packet};

const ICRC_BYTES: usize = 4;

/// The local route header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lrh {
    pub source: Lid,
    pub destination: Lid,
}

/// A queue pair's number, of 24 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Qpn(pub u32);

impl fmt::Display for Qpn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A packet sequence number. It has 24 bits and wraps, so it has no order but [`Psn::since`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Psn(pub u32);

impl Psn {
    /// How far it is ahead of `other`, the short way round.
    #[inline]
    pub fn since(self, other: Self) -> i32 {
        (self.0.wrapping_sub(other.0) << 8).cast_signed() >> 8
    }

    #[inline]
    pub fn plus(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count) & 0xff_ffff)
    }
}

/// The base transport header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bth {
    pub opcode: Opcode,
    pub pkey: Pkey,
    /// Forward notice of congestion, as native InfiniBand gives it.
    pub fecn: bool,
    pub destination: Qpn,
    pub wants_ack: bool,
    pub psn: Psn,
}

/// The datagram extended header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deth {
    pub source: Qpn,
}

/// The RDMA extended header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reth {
    /// Of the whole message.
    pub length: u32,
}

/// The ACK extended header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aeth {
    pub syndrome: Syndrome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syndrome {
    Ack,
    Nak(Nak),
    Reserved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nak {
    /// A packet was lost, or overtaken.
    Sequence,
    /// RNR: the receiver had posted no buffer.
    ReceiverNotReady,
    InvalidRequest,
    RemoteAccess,
    RemoteOperation,
    InvalidRdRequest,
}

impl From<u8> for Syndrome {
    fn from(byte: u8) -> Self {
        match (byte >> 5 & 3, byte & 0x1f) {
            (0, _) => Self::Ack,
            (1, _) => Self::Nak(Nak::ReceiverNotReady),
            (3, 0) => Self::Nak(Nak::Sequence),
            (3, 1) => Self::Nak(Nak::InvalidRequest),
            (3, 2) => Self::Nak(Nak::RemoteAccess),
            (3, 3) => Self::Nak(Nak::RemoteOperation),
            (3, 4) => Self::Nak(Nak::InvalidRdRequest),
            _ => Self::Reserved,
        }
    }
}

/// An extended header is None if the opcode has none, or if it was cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rdma<'a> {
    pub transport: Transport,
    pub bth: Bth,
    pub deth: Option<Deth>,
    pub reth: Option<Reth>,
    pub aeth: Option<Aeth>,
    /// Without its padding and the CRC.
    pub payload: Bytes<'a>,
}

impl<'a> Rdma<'a> {
    fn read_extensions(&mut self, padding: usize, rest: &mut Bytes<'a>) -> Result<(), Flaw> {
        const FAULT: &str = "an RDMA packet is too short for its opcode";
        let extensions @ Extensions { before_deth, deth, before_reth, reth, aeth, .. } =
            self.bth.opcode.extensions();
        let overhead = extensions.bytes() + padding + ICRC_BYTES;
        let length = rest.length.checked_sub(overhead).ok_or(Flaw::Malformed(FAULT))?;
        self.payload = rest.after(extensions.bytes()).with_length(length);

        rest.skip(before_deth, FAULT)?;
        if deth {
            let header: [u8; 8] = rest.take(FAULT)?;
            self.deth = Some(Deth { source: Qpn(be24(&header, 5)) });
        }
        rest.skip(before_reth, FAULT)?;
        if reth {
            let header: [u8; 16] = rest.take(FAULT)?;
            self.reth = Some(Reth { length: be32(&header, 12) });
        }
        if aeth {
            let header: [u8; 4] = rest.take(FAULT)?;
            self.aeth = Some(Aeth { syndrome: header[0].into() });
        }
        Ok(())
    }
}

impl<'a> Packet<'a> {
    pub(super) fn read_lrh(&mut self, rest: &mut Bytes<'a>) -> Next {
        const FAULT: &str = "no room for a local route header";
        let header: [u8; 8] = rest.take(FAULT)?;
        self.lrh = Some(Lrh { source: Lid(be16(&header, 6)), destination: Lid(be16(&header, 2)) });
        let words = usize::from(be16(&header, 4) & 0x7ff);
        self.limit(rest, words.checked_sub(2).ok_or(Flaw::Malformed(FAULT))? * 4);
        match header[1] & 3 {
            2 => self.read_bth(Transport::InfiniBand, rest),
            3 => self.read_grh(Transport::InfiniBand, rest),
            // Raw packets, which have no transport.
            _ => Ok(Layer::End),
        }
    }

    pub(super) fn read_bth(&mut self, transport: Transport, rest: &mut Bytes<'a>) -> Next {
        let header: [u8; 12] = rest.take("no room for a base transport header")?;
        let bth = Bth {
            opcode: Opcode(header[0]),
            pkey: Pkey(be16(&header, 2)),
            fecn: header[4] & 0x80 != 0,
            destination: Qpn(be24(&header, 5)),
            wants_ack: header[8] & 0x80 != 0,
            psn: Psn(be24(&header, 9)),
        };
        let (deth, reth, aeth, payload) = Default::default();
        let mut rdma = Rdma { transport, bth, deth, reth, aeth, payload };
        let read = rdma.read_extensions((header[1] >> 4 & 3).into(), rest);
        self.content = Content::Rdma(rdma);
        read.map(|()| Layer::End)
    }
}

//! The id by which the ranks of a communicator find each other.

use std::fmt;
use std::str::FromStr;

use railsight_model::{ParseError, text};

use crate::sys::NCCL_UNIQUE_ID_BYTES;

/// Written in hexadecimal. What it holds is NCCL's own affair, and changes between releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommunicatorId(pub(crate) [u8; NCCL_UNIQUE_ID_BYTES]);

impl fmt::Display for CommunicatorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::hex(&self.0))
    }
}

impl FromStr for CommunicatorId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || ParseError::new(text, "a communicator id of 256 hexadecimal digits");
        if text.len() != 2 * NCCL_UNIQUE_ID_BYTES {
            return Err(invalid());
        }
        let digit = |byte: u8| char::from(byte).to_digit(16).ok_or_else(invalid);
        let mut id = [0; NCCL_UNIQUE_ID_BYTES];
        for (byte, &[high, low]) in id.iter_mut().zip(text.as_bytes().as_chunks().0) {
            *byte = (digit(high)? << 4 | digit(low)?) as u8;
        }
        Ok(Self(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_ids_in_hexadecimal_are_read() {
        let id = CommunicatorId(std::array::from_fn(|index| (index * 2) as u8));
        assert_eq!(id.to_string().parse(), Ok(id));
        for bad in
            [String::new(), "00".repeat(127), "00".repeat(129), "+1".repeat(128), "é".repeat(128)]
        {
            assert!(bad.parse::<CommunicatorId>().is_err(), "{bad}");
        }
    }
}

//! Attributes as the specification's tables give them: fields at bit offsets in big-endian bytes.

use std::net::Ipv6Addr;

use railsight_model::ib::{Key, Lifetime, PortNumber};
use railsight_model::{Gid, Guid, Lid, Pkey};

/// A value that fits a field of at most 128 bits.
pub trait Field: Sized {
    fn from_bits(bits: u128) -> Self;
    fn to_bits(self) -> u128;

    #[inline]
    fn read(bytes: &[u8], offset: usize, length: usize) -> Self {
        let (span, shift, mask) = place(offset, length);
        Self::from_bits(word(&bytes[span]) >> shift & mask)
    }

    #[inline]
    fn write(self, bytes: &mut [u8], offset: usize, length: usize) {
        let (span, shift, mask) = place(offset, length);
        let bytes = &mut bytes[span];
        let word = word(bytes) & !(mask << shift) | (self.to_bits() & mask) << shift;
        bytes.copy_from_slice(&word.to_be_bytes()[16 - bytes.len()..]);
    }
}

/// The bytes that a field touches, the number of bits after it in the last of them, and its mask.
#[inline]
fn place(offset: usize, length: usize) -> (std::ops::Range<usize>, usize, u128) {
    let end = (offset + length).div_ceil(8);
    (offset / 8..end, end * 8 - offset - length, u128::MAX >> (128 - length))
}

#[inline]
fn word(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

macro_rules! integer_fields {
    ($($type:ty),+) => {$(
        impl Field for $type {
            fn from_bits(bits: u128) -> Self {
                bits as Self
            }

            fn to_bits(self) -> u128 {
                self.into()
            }
        }
    )+};
}
integer_fields!(u8, u16, u32, u64);

/// Lets a wrapper around one integer be a field.
macro_rules! wrapper_fields {
    ($($type:ty),+) => {$(
        impl $crate::mad::Field for $type {
            fn from_bits(bits: u128) -> Self {
                Self($crate::mad::Field::from_bits(bits))
            }

            fn to_bits(self) -> u128 {
                $crate::mad::Field::to_bits(self.0)
            }
        }
    )+};
}
pub(super) use wrapper_fields;
wrapper_fields!(Gid, Guid, Key, Lid, Lifetime, Pkey, PortNumber);

impl Field for bool {
    fn from_bits(bits: u128) -> Self {
        bits != 0
    }

    fn to_bits(self) -> u128 {
        self.into()
    }
}

impl Field for Ipv6Addr {
    fn from_bits(bits: u128) -> Self {
        bits.into()
    }

    fn to_bits(self) -> u128 {
        self.into()
    }
}

/// Declares a getter and a setter for each field: `getter, setter: Type = bit offset, bit length;`.
macro_rules! fields {
    ($($(#[$meta:meta])* $get:ident, $set:ident: $type:ty = $offset:literal, $length:literal;)*) => {$(
        $(#[$meta])*
        #[inline]
        pub fn $get(&self) -> $type {
            $crate::mad::Field::read(&self.0, $offset, $length)
        }

        #[inline]
        pub fn $set(&mut self, value: $type) -> &mut Self {
            $crate::mad::Field::write(value, &mut self.0, $offset, $length);
            self
        }
    )*};
}
pub(super) use fields;

/// Declares an attribute that wraps its bytes, so that the fields we do not know survive a rewrite.
macro_rules! attribute {
    ($(#[$meta:meta])* pub struct $name:ident[$bytes:literal] {
        $($(#[$field_meta:meta])* $get:ident, $set:ident: $type:ty = $offset:literal, $length:literal;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub [u8; $bytes]);

        impl $name {
            $crate::mad::layout::fields! {
                $($(#[$field_meta])* $get, $set: $type = $offset, $length;)*
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self([0; $bytes])
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($get), &self.$get()))*.finish()
            }
        }
    };
}
pub(super) use attribute;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_straddles_bytes_leaves_its_neighbours_alone() {
        let mut bytes = [0xff; 4];
        0x123_u16.write(&mut bytes, 6, 12);
        assert_eq!(bytes, [0xfc, 0x48, 0xff, 0xff]);
        assert_eq!(u16::read(&bytes, 6, 12), 0x123);
    }

    #[test]
    fn a_value_too_wide_for_its_field_is_cut() {
        let mut bytes = [0; 1];
        0xff_u8.write(&mut bytes, 2, 3);
        assert_eq!(bytes, [0b0011_1000]);
    }
}

//! What all records have in common: a request names some of their components, and leaves the rest open.

use std::ops::{BitOr, Sub};

use crate::mad::AttributeId;
use crate::mad::layout::wrapper_fields;

/// A component mask. Bit n stands for the nth field of a record, reserved fields included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Components(pub u64);
wrapper_fields!(Components);

impl Components {
    pub const NONE: Self = Self(0);

    pub fn has(self, all: Self) -> bool {
        self.0 & all.0 == all.0
    }
}

impl BitOr for Components {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Components {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

pub trait Record: Copy + Default {
    const ID: AttributeId;
    /// With the padding to a multiple of eight.
    const BYTES: usize = size_of::<Self>();
    /// Of each component in turn, in bits.
    const WIDTHS: &[usize];
    const ALL: Components = Components((1 << Self::WIDTHS.len()) - 1);

    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];

    /// Ignores bytes that are left over, and takes those that are missing as zeros.
    fn from_bytes(bytes: &[u8]) -> Self {
        let mut record = Self::default();
        let length = bytes.len().min(Self::BYTES);
        record.bytes_mut()[..length].copy_from_slice(&bytes[..length]);
        record
    }
}

/// Makes a record of an attribute: its id, the widths of its components, and the numbers of those with names.
macro_rules! record {
    ($name:ident = $id:literal, $widths:expr $(, $component:ident = $bit:literal)* $(,)?) => {
        impl $crate::mad::sa::Record for $name {
            const ID: $crate::mad::AttributeId = $crate::mad::AttributeId($id);
            const WIDTHS: &[usize] = &$widths;

            fn bytes(&self) -> &[u8] {
                &self.0
            }

            fn bytes_mut(&mut self) -> &mut [u8] {
                &mut self.0
            }
        }

        impl $name {
            $(pub const $component: $crate::mad::sa::Components = $crate::mad::sa::Components(1 << $bit);)*
        }
    };
}
pub(super) use record;

/// Declares a getter and a setter for each attribute inside a record: `getter, setter: Type = bytes;`.
macro_rules! embedded {
    ($name:ident { $($get:ident, $set:ident: $type:ident = $bytes:expr;)+ }) => {
        impl $name {$(
            pub fn $get(&self) -> $type {
                let bytes = &self.0[$bytes];
                $type(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
            }

            pub fn $set(&mut self, value: &$type) -> &mut Self {
                let bytes = &mut self.0[$bytes];
                bytes.copy_from_slice(&value.0[..bytes.len()]);
                self
            }
        )+}
    };
}
pub(super) use embedded;

/// Some components of a record, to compare others with.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<R> {
    wanted: R,
    /// Ones in the components that count.
    mask: R,
}

impl<R: Record> Pattern<R> {
    pub fn new(mut wanted: R, components: Components) -> Self {
        let mut mask = R::default();
        let mut offset = 0;
        for (number, &width) in R::WIDTHS.iter().enumerate() {
            if components.has(Components(1 << number)) {
                for bit in offset..offset + width {
                    mask.bytes_mut()[bit / 8] |= 0x80 >> (bit % 8);
                }
            }
            offset += width;
        }
        wanted.bytes_mut().iter_mut().zip(mask.bytes()).for_each(|(byte, mask)| *byte &= mask);
        Self { wanted, mask }
    }

    /// The record with zeros in the components that do not count.
    pub fn wanted(&self) -> R {
        self.wanted
    }

    pub fn matches(&self, record: &R) -> bool {
        let masked = record.bytes().iter().zip(self.mask.bytes()).map(|(byte, mask)| byte & mask);
        masked.eq(self.wanted.bytes().iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::super::*;

    /// The first bit and the width of what one component covers.
    fn place<R: Record>(component: Components) -> (usize, usize) {
        let covered = Pattern::new(R::from_bytes(&[0xff; 200]), component).wanted();
        let bits = || (0..R::BYTES * 8).filter(|n| covered.bytes()[n / 8] & 0x80 >> (n % 8) != 0);
        (bits().next().unwrap(), bits().count())
    }

    fn last<R: Record>() -> (usize, usize) {
        assert_eq!(R::BYTES % 8, 0);
        place::<R>(Components(1 << (R::WIDTHS.len() - 1)))
    }

    /// The figures are the offsets and mask bits of `ib_types.h`.
    #[test]
    fn components_lie_where_the_c_header_has_them() {
        assert_eq!(place::<PathRecord>(PathRecord::PKEY), (50 * 8, 16));
        assert_eq!(place::<PathRecord>(PathRecord::LIFETIME), (56 * 8 + 2, 6));
        assert_eq!(place::<MemberRecord>(MemberRecord::JOIN_STATE), (48 * 8 + 4, 4));
        assert_eq!(place::<PortInfoRecord>(PortInfoRecord::CAPABILITIES), (24 * 8, 32));
        assert_eq!(place::<PortInfoRecord>(PortInfoRecord::SECOND_CAPABILITIES), (64 * 8, 16));
        assert_eq!(place::<NodeRecord>(NodeRecord::PORT_GUID), (24 * 8, 64));
        assert_eq!(place::<ServiceRecord>(ServiceRecord::KEY), (32 * 8, 128));
        assert_eq!(last::<NodeRecord>(), (44 * 8, 512));
        assert_eq!(last::<PortInfoRecord>(), (67 * 8 + 3, 5));
        assert_eq!(last::<ServiceRecord>(), (168 * 8, 64));
        assert_eq!(last::<InformRecord>(), (57 * 8, 24));
        assert_eq!(last::<SmInfoRecord>(), (24 * 8 + 4, 4));
        assert_eq!(last::<SwitchInfoRecord>(), (22 * 8, 16));
        assert_eq!(last::<LinkRecord>(), (4 * 8, 16));
        assert_eq!(last::<ForwardingRecord>(), (8 * 8, 512));
        assert_eq!(last::<PkeyRecord>(), (8 * 8, 512));
        assert_eq!(last::<GuidRecord>(), (64 * 8, 64));
    }

    #[test]
    fn a_pattern_compares_only_its_components() {
        let wanted = *PathRecord::default().set_service_level(3).set_qos_class(9);
        let pattern = Pattern::new(wanted, PathRecord::SERVICE_LEVEL);
        assert!(pattern.matches(PathRecord::default().set_service_level(3).set_qos_class(1)));
        assert!(!pattern.matches(PathRecord::default().set_service_level(2).set_qos_class(9)));
    }
}

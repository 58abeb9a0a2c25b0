//! The C interface, under the C names.
//!
//! `tests/abi.rs` reads `verbs.rs` and `cm.rs` with its own versions of the two macros below, and
//! compares every value, size and offset with the system's headers.

#![allow(non_camel_case_types)]

const _: () = assert!(size_of::<usize>() == 8, "the C structures are declared for 64-bit targets");

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)+) => {
        $(pub(crate) const $name: $type = $value;)+
    };
}

/// Declares a C structure: the `whole` of it, or only the `head` or `tail` of one that the library
/// allocates or that grows between releases.
///
/// A field that starts with `_` stands for members that we do not use. `as` gives the C path of a
/// member of a union or an inner structure.
macro_rules! structures {
    ($($(#[$meta:meta])* $part:ident $name:ident {
        $($field:ident $(as $path:literal)?: $type:ty,)+
    })+) => {$(
        $(#[$meta])*
        #[repr(C)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is an integer, a raw pointer or an optional function, or is
                // made of those, and zero is valid for each.
                unsafe { std::mem::zeroed() }
            }
        }
    )+};
}

mod cm;
mod library;
mod verbs;

pub(crate) use cm::*;
pub(crate) use library::{Cm, Verbs};
pub(crate) use verbs::*;

//! The C interfaces, under the C names.
//!
//! `tests/abi.rs` reads the three modules with its own versions of their macros, and compares
//! every type, value, layout and prototype with NVIDIA's headers.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use std::ffi::{CStr, OsStr, c_char};

use libloading::Library;

use crate::Error;

macro_rules! types {
    ($($name:ident = $type:ty;)+) => {
        $(pub(crate) type $name = $type;)+
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)+) => {
        $(pub(crate) const $name: $type = $value;)+
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty,)+ })+) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is an integer or an array of them.
                unsafe { std::mem::zeroed() }
            }
        }
    )+};
}

/// Declares a library's functions by the names it exports, which carry a version where the header
/// maps the plain name to one.
macro_rules! library {
    ($name:ident { $(fn $function:ident($($argument:ty),*) -> $result:ty;)+ }) => {
        pub(crate) struct $name {
            $(pub(crate) $function: unsafe extern "C" fn($($argument),*) -> $result,)+
            _library: libloading::Library,
        }

        impl $name {
            pub(crate) fn open(file: &std::ffi::OsStr) -> Result<Self, crate::Error> {
                let library = super::open(file)?;
                let lacks = |symbol| crate::Error::NoSymbol { file: file.into(), symbol };
                Ok(Self {
                    // SAFETY: the signature is that of the library's header, and the library stays
                    // loaded for as long as the pointers beside it exist.
                    $($function: *unsafe { library.get(stringify!($function)) }
                        .map_err(|_| lacks(stringify!($function)))?,)+
                    _library: library,
                })
            }
        }
    };
}

/// Calls a function of NCCL or of the driver, and has that library check the answer.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr),*)) => {
        $library.check(stringify!($function), ($library.$function)($($argument),*))
    };
}
pub(crate) use call;

mod cuda;
mod nccl;
mod nvml;

pub(crate) use cuda::*;
pub(crate) use nccl::*;
pub(crate) use nvml::*;

fn open(file: &OsStr) -> Result<Library, Error> {
    // SAFETY: the initialisers of NVIDIA's libraries ask nothing of us.
    unsafe { Library::new(file) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
        Error::NoLibrary { cause }
    })
}

/// # Safety
///
/// `text` is null or ends with a zero.
pub(crate) unsafe fn c_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: by the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

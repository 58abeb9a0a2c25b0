//! Compares the C declarations of `src/sys` with NVIDIA's headers, by compiling a program that
//! asserts each of them. Needs a C compiler, and the headers that scripts/install-test-tools fetches.

#![allow(dead_code, non_camel_case_types, non_snake_case)]

use std::io::Write;
use std::process::{Command, Stdio};

/// In place of each declaration, these macros give C conditions that hold if it is right.
macro_rules! types {
    ($($name:ident = $type:ty;)+) => {
        $(type $name = $type;)+

        pub(crate) fn types() -> Vec<String> {
            vec![$(crate::alias(stringify!($name), stringify!($type))),+]
        }
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)+) => {
        $(#[allow(non_upper_case_globals)] const $name: $type = $value;)+

        pub(crate) fn values() -> Vec<String> {
            vec![$(format!("{} == {}", stringify!($name), $name)),+]
        }
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty,)+ })+) => {
        $(#[repr(C)] struct $name { $($field: $type,)+ })+

        pub(crate) fn layouts() -> Vec<String> {
            vec![$(
                format!("sizeof({}) == {}", stringify!($name), size_of::<$name>()),
                format!("_Alignof({}) == {}", stringify!($name), align_of::<$name>()),
                $(crate::field(
                    stringify!($name),
                    stringify!($field),
                    std::mem::offset_of!($name, $field),
                    size_of::<$type>(),
                ),)+
            )+]
        }
    };
}

macro_rules! library {
    ($name:ident { $(fn $function:ident($($argument:ty),*) -> $result:ty;)+ }) => {
        pub(crate) fn prototypes() -> Vec<String> {
            $($(let _: $argument;)* let _: $result;)+
            vec![$(crate::prototype(
                stringify!($function),
                &[$(stringify!($argument)),*],
                stringify!($result),
            )),+]
        }
    };
}

#[path = "../src/sys/cuda.rs"]
mod cuda;
#[path = "../src/sys/nccl.rs"]
mod nccl;
#[path = "../src/sys/nvml.rs"]
mod nvml;

const LAB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/gpu");
const PRELUDE: &str = r#"
#include <stddef.h>
#include "nvidia.h"
#define CHECK(...) _Static_assert(__VA_ARGS__, #__VA_ARGS__);
#define SAME __builtin_types_compatible_p
#define QUOTE(name) #name
#define EXPANDED(name) QUOTE(name)
"#;

fn c_type(rust: &str) -> String {
    if let Some(target) = rust.strip_prefix("*mut ") {
        return format!("{} *", c_type(target));
    }
    if let Some(target) = rust.strip_prefix("*const ") {
        return format!("{} const *", c_type(target));
    }
    match rust {
        "usize" => "size_t",
        "c_uint" => "unsigned",
        "c_ulonglong" => "unsigned long long",
        other => other.trim_start_matches("c_"),
    }
    .into()
}

/// A handle may point to anything.
fn alias(name: &str, rust: &str) -> String {
    match rust {
        "*mut c_void" => {
            format!("__builtin_classify_type(({name})0) == __builtin_classify_type(NULL)")
        }
        _ => format!("SAME({name}, {})", c_type(rust)),
    }
}

fn field(structure: &str, field: &str, offset: usize, size: usize) -> String {
    format!(
        "offsetof({structure}, {field}) == {offset} && sizeof((({structure} *)0)->{field}) == {size}"
    )
}

/// A name that the header replaces with a longer one is not the symbol that C programs call.
fn prototype(name: &str, arguments: &[&str], result: &str) -> String {
    let arguments = match arguments {
        [] => "void".into(),
        some => Vec::from_iter(some.iter().map(|argument| c_type(argument))).join(", "),
    };
    let signature = format!("SAME(typeof({name}), {} ({arguments}))", c_type(result));
    format!("{signature} && sizeof EXPANDED({name}) == sizeof \"{name}\"")
}

/// The compiler's complaints, unless every condition holds.
fn compile(conditions: &[String]) -> Result<(), String> {
    let fetched = Command::new(format!("{LAB}/fetch-headers")).stderr(Stdio::inherit()).output();
    let headers = String::from_utf8(fetched.expect("a script that runs").stdout).expect("a path");
    let checks: String = conditions.iter().map(|text| format!("CHECK({text})\n")).collect();
    let mut source = tempfile::Builder::new().suffix(".c").tempfile().expect("a temporary file");
    write!(source, "{PRELUDE}{checks}").expect("room for the program");
    let output = Command::new("cc")
        .args(["-fsyntax-only", "-I", LAB, "-isystem", headers.trim()])
        .arg(source.path())
        .stdin(Stdio::null())
        .output()
        .expect("a C compiler named cc");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[test]
fn every_type_constant_layout_and_prototype_matches_the_headers() {
    let conditions = [
        [cuda::types(), cuda::values(), cuda::prototypes()].concat(),
        [nccl::types(), nccl::values(), nccl::layouts(), nccl::prototypes()].concat(),
        [nvml::types(), nvml::values(), nvml::layouts(), nvml::prototypes()].concat(),
    ];
    if let Err(complaints) = compile(&conditions.concat()) {
        panic!("{complaints}");
    }
}

#[test]
fn an_old_symbol_a_wrong_argument_and_a_wrong_type_are_caught() {
    let complaints = compile(&[
        prototype("cuMemFree", &["CUdeviceptr"], "CUresult"),
        prototype("cuMemFree_v2", &["c_uint"], "CUresult"),
        alias("CUdevice", "c_uint"),
        alias("CUdeviceptr", "*mut c_void"),
        field("nvmlPciInfo_t", "bus", 16, 4),
    ]);
    let complaints = complaints.unwrap_err();
    assert_eq!(complaints.matches("static assertion failed").count(), 5, "{complaints}");
}

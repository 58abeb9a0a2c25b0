//! Compares the C declarations of `src/sys` with the system's headers, by compiling a program that
//! asserts each of them. Needs a C compiler and the headers of libibverbs and librdmacm.

#![allow(dead_code, non_camel_case_types)]

use std::io::Write;
use std::process::{Command, Stdio};

/// In place of each constant, a C condition that holds if its value is right.
macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)+) => {
        pub(crate) fn values() -> Vec<String> {
            vec![$(format!("{} == {}", stringify!($name), { let value: $type = $value; value })),+]
        }
    };
}

/// Beside each structure, C conditions that hold if its layout is right.
macro_rules! structures {
    ($($(#[$meta:meta])* $part:ident $name:ident {
        $($field:ident $(as $path:literal)?: $type:ty,)+
    })+) => {
        $($(#[$meta])* #[repr(C)] pub(crate) struct $name { $($field: $type,)+ })+

        pub(crate) fn layouts() -> Vec<crate::Layout> {
            vec![$(crate::Layout {
                part: stringify!($part),
                name: stringify!($name),
                size: size_of::<$name>(),
                alignment: align_of::<$name>(),
                fields: vec![$(crate::Field {
                    path: [$($path,)? stringify!($field)][0],
                    offset: std::mem::offset_of!($name, $field),
                    size: size_of::<$type>(),
                }),+],
            }),+]
        }
    };
}

#[path = "../src/sys/cm.rs"]
mod cm;
#[path = "../src/sys/verbs.rs"]
mod verbs;

const PRELUDE: &str = "
#include <stddef.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#define CHECK(...) _Static_assert(__VA_ARGS__, #__VA_ARGS__);
";

struct Layout {
    part: &'static str,
    name: &'static str,
    size: usize,
    alignment: usize,
    fields: Vec<Field>,
}

struct Field {
    path: &'static str,
    offset: usize,
    size: usize,
}

impl Layout {
    fn conditions(&self) -> Vec<String> {
        let Self { part, name, size, alignment, fields } = self;
        let c_type = format!("struct {name}");
        let (relation, start) = match *part {
            "whole" => ("==", "0".to_owned()),
            "head" => (">=", "0".to_owned()),
            "tail" => (">=", format!("sizeof({c_type}) - {size}")),
            other => panic!("{other} is not a part of a structure"),
        };
        let mut conditions = vec![
            format!("sizeof({c_type}) {relation} {size}"),
            format!("_Alignof({c_type}) == {alignment}"),
        ];
        for Field { path, offset, size } in fields.iter().filter(|f| !f.path.starts_with('_')) {
            conditions.push(format!("offsetof({c_type}, {path}) == {start} + {offset}"));
            conditions.push(format!("sizeof((({c_type} *)0)->{path}) == {size}"));
        }
        conditions
    }
}

/// The compiler's complaints, unless every condition holds.
fn compile(conditions: &[String]) -> Result<(), String> {
    let checks: String = conditions.iter().map(|text| format!("CHECK({text})\n")).collect();
    let mut source = tempfile::Builder::new().suffix(".c").tempfile().expect("a temporary file");
    write!(source, "{PRELUDE}{checks}").expect("room for the program");
    let output = Command::new("cc")
        .arg("-fsyntax-only")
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
fn every_constant_size_and_offset_matches_the_headers() {
    let layouts = verbs::layouts().into_iter().chain(cm::layouts());
    let mut conditions: Vec<_> = layouts.flat_map(|layout| layout.conditions()).collect();
    conditions.extend(verbs::values().into_iter().chain(cm::values()));
    if let Err(complaints) = compile(&conditions) {
        panic!("{complaints}\n(The headers come with libibverbs-dev and librdmacm-dev.)");
    }
}

#[test]
fn a_misplaced_field_is_caught() {
    let fields = vec![Field { path: "lkey", offset: 8, size: 4 }];
    let layout = Layout { part: "whole", name: "ibv_sge", size: 16, alignment: 8, fields };
    assert!(compile(&layout.conditions()).unwrap_err().contains("offsetof(struct ibv_sge, lkey)"));
}

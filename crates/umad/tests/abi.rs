//! Compares `src/abi.rs` with the kernel's header, by compiling a program that asserts each number.

use std::io::Write;
use std::mem::offset_of;
use std::process::Command;

#[expect(dead_code)]
#[path = "../src/abi.rs"]
mod abi;

use abi::{Header, Registration};

/// C conditions that hold if a structure has the size and the offsets of its namesake.
macro_rules! layout {
    ($type:ty = $name:literal: $($($path:ident).+),+) => {
        [
            format!("sizeof(struct {}) == {}", $name, size_of::<$type>()),
            $(format!(
                "offsetof(struct {}, {}) == {}",
                $name,
                [$(stringify!($path)),+].last().unwrap(),
                offset_of!($type, $($path).+),
            )),+
        ]
    };
}

/// The compiler's complaints, unless every condition holds.
fn compile(conditions: &[String]) -> Result<(), String> {
    let mut source = tempfile::Builder::new().suffix(".c").tempfile().expect("a temporary file");
    let mut program = "#include <stddef.h>\n#include <rdma/ib_user_mad.h>\n".to_owned();
    program.extend(conditions.iter().map(|text| format!("_Static_assert({text}, \"{text}\");\n")));
    source.write_all(program.as_bytes()).expect("room for the program");
    let output = Command::new("cc").arg("-fsyntax-only").arg(source.path()).output();
    let output = output.expect("a C compiler named cc");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[test]
fn every_request_size_and_offset_matches_the_header() {
    let mut conditions = vec![
        format!("IB_USER_MAD_REGISTER_AGENT == {}", abi::REGISTER_AGENT as u32),
        format!("IB_USER_MAD_UNREGISTER_AGENT == {}", abi::UNREGISTER_AGENT as u32),
        format!("IB_USER_MAD_ENABLE_PKEY == {}", abi::ENABLE_PKEY as u32),
        format!("sizeof(struct ib_user_mad_hdr_old) == {}", Header::OLD_BYTES),
    ];
    conditions.extend(layout!(Registration = "ib_user_mad_reg_req":
        id, method_mask, qpn, mgmt_class, mgmt_class_version, oui, rmpp_version));
    conditions.extend(layout!(Header = "ib_user_mad_hdr":
        id, status, timeout_ms, retries, length, qpn, qkey, lid, sl, path_bits, global.grh_present,
        global.gid_index, global.hop_limit, global.traffic_class, global.gid, global.flow_label,
        pkey_index, reserved));
    if let Err(complaints) = compile(&conditions) {
        panic!("{complaints}\n(The header comes with linux-libc-dev.)");
    }
}

#[test]
fn a_structure_of_the_wrong_size_is_caught() {
    let complaints = compile(&layout!(Header = "ib_user_mad_hdr_old": id)).unwrap_err();
    assert!(complaints.contains("sizeof(struct ib_user_mad_hdr_old) == 64"), "{complaints}");
}

//! The rows of a walk as a JSON tree, which a vendor file's rules can read.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use async_snmp::{Oid, Value, VarBind};
use railsight_ethernet::Odometer;
use serde_json::Map;

use crate::assemble::value::colon_hex;

/// Each number of an OID is one step down the tree.
pub(super) fn tree(
    rows: Vec<VarBind>,
    odometers: &BTreeMap<Oid, Odometer>,
    advanced: &mut BTreeMap<Oid, Odometer>,
) -> serde_json::Value {
    let mut root = serde_json::Value::Null;
    for VarBind { oid, value, .. } in rows {
        let leaf = match value {
            Value::Integer(number) => number.into(),
            Value::Gauge32(it) | Value::UInteger32(it) | Value::TimeTicks(it) => it.into(),
            Value::Counter64(number) => number.into(),
            Value::Counter32(raw) => {
                let last = odometers.get(&oid).copied();
                let mut odometer = last.unwrap_or(Odometer::starting_at(raw.into()));
                let total = odometer.advance(raw.into(), 32);
                advanced.insert(oid.clone(), odometer);
                total.into()
            }
            Value::OctetString(bytes) => text(&bytes).into(),
            Value::IpAddress(octets) => Ipv4Addr::from(octets).to_string().into(),
            _ => continue,
        };
        *oid.arcs().iter().fold(&mut root, |node, arc| {
            if !node.is_object() {
                *node = Map::new().into();
            }
            &mut node[arc.to_string()]
        }) = leaf;
    }
    root
}

/// Some agents end text with a NUL. Six bytes may be an address, which must keep all of them.
fn text(bytes: &[u8]) -> String {
    let may_be_mac = bytes.len() == 6;
    let trimmed = bytes.strip_suffix(b"\0").filter(|_| !may_be_mac).unwrap_or(bytes);
    match str::from_utf8(trimmed) {
        Ok(text) if may_be_mac && text.trim() != text => colon_hex(bytes),
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => colon_hex(bytes),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_32_bit_counter_rises_through_its_wrap() {
        let mut odometers = BTreeMap::new();
        let trees = [u32::MAX - 1, 3].map(|raw| {
            let row = VarBind::new(Oid::from_slice(&[1, 3]), Value::Counter32(raw));
            tree(vec![row], &std::mem::take(&mut odometers), &mut odometers)
        });
        assert_eq!(trees[1], json!({ "1": { "3": (1_u64 << 32) + 3 } }));
    }
}

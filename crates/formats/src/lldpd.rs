//! What `lldpcli show neighbors` prints with `-f json` or `-f json0`.
//!
//! `json0` wraps every element in an array and every text in `{"value": …}`. `json` drops an array
//! of one, drops `value` where it stands alone, and files an element that has a name under that name.

use railsight_wire::lldp::{Advertisement, Heard, PortId, Sender};
use serde_json::Value;

use crate::number;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("lldpcli's output is not JSON: {0}")]
    Json(serde_json::Error),
    #[error("lldpcli's output has no `lldp` key")]
    NotNeighbours,
}

/// The neighbours in either format, sorted. An entry without a chassis or a port is passed over.
/// lldpcli prints what each advertises only when asked for `details`.
pub fn heard(output: &str) -> Result<Vec<Heard>, Error> {
    let output = output.trim_start_matches('\u{feff}');
    let document: Value = serde_json::from_str(output).map_err(Error::Json)?;
    document.get("lldp").ok_or(Error::NotNeighbours)?;
    let mut neighbours: Vec<_> = children(&document, "lldp")
        .flat_map(|lldp| children(lldp, "interface"))
        .flat_map(|interface| named(interface, "chassis"))
        .filter_map(|(name, entry)| Some(Heard::new(&sender(entry)?, name?)))
        .collect();
    neighbours.sort_by(|a, b| a.neighbour.cmp(&b.neighbour));
    Ok(neighbours)
}

fn sender(entry: &Value) -> Option<Sender> {
    let (name, chassis) = named(children(entry, "chassis").next()?, "id").pop()?;
    let port = children(entry, "port").next()?;
    let kind = children(port, "id").find_map(|id| text(id, "type"));
    Some(Sender {
        chassis_id: text(chassis, "id").unwrap_or_default().into(),
        port_id: port_id(kind.unwrap_or_default(), text(port, "id").unwrap_or_default()),
        port_description: text(port, "descr").map(Into::into),
        system_name: name.map(Into::into),
        management_ips: texts(chassis, "mgmt-ip").filter_map(|ip| ip.parse().ok()).collect(),
        advertisement: advertisement(entry, port),
    })
}

/// `kind` is lldpd's word for the subtype.
pub(crate) fn port_id(kind: &str, id: &str) -> PortId {
    match kind {
        "ifname" | "ifalias" | "local" => PortId::Name(id.into()),
        _ => PortId::Opaque(id.into()),
    }
}

/// lldpd knows nothing of DCBX, and prints its TLVs in parts: `00,80,C2`, `11` and `08,08`.
pub(crate) fn tlv(oui: &str, subtype: &str, value: &str) -> Option<Vec<u8>> {
    let bytes = |list: &str| list.split(',').map(number::hex).collect::<Option<Vec<u8>>>();
    Some([bytes(oui)?, vec![subtype.parse().ok()?], bytes(value)?].concat())
}

fn advertisement(entry: &Value, port: &Value) -> Advertisement {
    let whole = |it: &Value| tlv(text(it, "oui")?, text(it, "subtype")?, text(it, "value")?);
    let max_frame_bytes = text(port, "mfs").and_then(|size| size.parse().ok());
    let mut advertisement = Advertisement { max_frame_bytes, ..Advertisement::default() };
    let unknown = children(entry, "unknown-tlvs").flat_map(|all| children(all, "unknown-tlv"));
    unknown.filter_map(whole).for_each(|tlv| advertisement.add(&tlv));
    advertisement
}

/// The elements in `value` with their names. Each is known by having the child `marker`, which
/// tells a chassis without a name from a chassis that is called `id`.
fn named<'a>(value: &'a Value, marker: &str) -> Vec<(Option<&'a str>, &'a Value)> {
    let members = value.as_object().into_iter().flatten();
    let filed: Vec<_> = members
        .filter(|(_, element)| element.get(marker).is_some())
        .map(|(name, element)| (Some(name.as_str()), element))
        .collect();
    if filed.is_empty() { vec![(text(value, "name"), value)] } else { filed }
}

fn children<'a>(parent: &'a Value, key: &str) -> std::slice::Iter<'a, Value> {
    match parent.get(key) {
        Some(Value::Array(children)) => children.iter(),
        Some(child) => std::slice::from_ref(child).iter(),
        None => [].iter(),
    }
}

fn texts<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a str> {
    children(parent, key).filter_map(|child| child.get("value").unwrap_or(child).as_str())
}

fn text<'a>(parent: &'a Value, key: &str) -> Option<&'a str> {
    texts(parent, key).next()
}

#[cfg(test)]
mod tests {
    use std::fs::read_to_string;
    use std::path::Path;

    use railsight_model::Neighbour;
    use serde_json::json;

    use super::*;

    const CRATE: &str = env!("CARGO_MANIFEST_DIR");

    fn neighbours(output: &str) -> Result<Vec<Neighbour>, Error> {
        Ok(heard(output)?.into_iter().map(|heard| heard.neighbour).collect())
    }

    fn recorded(count: usize, format: &str) -> String {
        read_to_string(format!("{CRATE}/fixtures/lldpd/neighbors-{count}.{format}.json")).unwrap()
    }

    fn leaf(number: usize) -> Neighbour {
        Neighbour {
            interface: format!("rail{}", number - 1),
            switch: Some(format!("leaf{number}")),
            chassis_id: format!("02:77:00:ff:0{number}:01"),
            port: format!("swp{number}"),
            description: Some(format!("swp{number}")),
            management_ip: format!("192.0.2.{number}").parse().ok(),
        }
    }

    #[test]
    fn both_formats_give_the_same_none_one_or_two_neighbours() {
        for format in ["json", "json0"] {
            for count in 0..=2 {
                let expected: Vec<_> = (1..=count).map(leaf).collect();
                assert_eq!(neighbours(&recorded(count, format)).unwrap(), expected, "{format}");
            }
        }
    }

    #[test]
    fn a_file_that_has_been_through_windows_reads_the_same() {
        let output = format!("\u{feff}{}", recorded(1, "json").replace('\n', "\r\n"));
        assert_eq!(neighbours(&output).unwrap(), [leaf(1)]);
    }

    #[test]
    fn a_chassis_may_have_any_name_or_none() {
        let switch = |chassis: Value| {
            let port = json!({"id": {"type": "ifname", "value": "swp1"}});
            let output =
                json!({"lldp": {"interface": {"eth0": {"chassis": chassis, "port": port}}}});
            let found = neighbours(&output.to_string()).unwrap().remove(0);
            assert_eq!(found.chassis_id, "c1");
            found.switch
        };
        let id = json!({"type": "local", "value": "c1"});
        assert_eq!(switch(json!({"id": id})), None);
        assert_eq!(switch(json!({"id": id, "descr": "a switch"})), None);
        assert_eq!(switch(json!([{"id": [id]}])), None);
        assert_eq!(switch(json!({"id": {"id": id}})).as_deref(), Some("id"));
    }

    #[test]
    fn other_output_is_an_error_and_a_broken_entry_costs_only_itself() {
        assert!(matches!(neighbours(""), Err(Error::Json(_))));
        assert!(matches!(neighbours("[1]"), Err(Error::NotNeighbours)));
        let broken = recorded(2, "json0").replacen("\"port\"", "\"trop\"", 1);
        assert_eq!(neighbours(&broken).unwrap(), [leaf(2)]);
    }

    #[test]
    fn real_switches_are_read() {
        let corpus = Path::new(CRATE).join("../../../shared/corpus/host");
        if !corpus.exists() {
            return eprintln!("skipped: there is no ../shared");
        }
        let output = read_to_string(corpus.join("lldpctl-h3c-two-ports.json")).unwrap();
        let cable = |n: Neighbour| format!("{} {} {}", n.interface, n.switch.unwrap(), n.port);
        let cables: Vec<_> = neighbours(&output).unwrap().into_iter().map(cable).collect();
        assert_eq!(
            cables,
            ["ens14f0np0 mgmt-sw1 Twenty-FiveGigE1/0/16", "eth0 leaf1 FourHundredGigE1/0/98"]
        );
    }
}

//! The console's own URLs.

use std::fmt::{self, Display};

use railsight_model::{DeviceRef, FindingId, NodeName, PathId, Subject};
use url::form_urlencoded;

use crate::map::port_or_address;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Href {
    path: String,
    query: Vec<(String, String)>,
}

impl Href {
    pub(crate) fn to(path: impl Into<String>) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    /// An empty value, as a form sends for a field that was left blank, counts as none.
    pub(crate) fn parse(path: &str, query: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(query).filter(|(_, value)| !value.trim().is_empty());
        Self { path: path.into(), query: pairs.map(|(k, v)| (k.into(), v.into())).collect() }
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn pairs(&self) -> &[(String, String)] {
        &self.query
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub(crate) fn with(self, key: &str, value: impl Display) -> Self {
        self.with_any(key, Some(value))
    }

    pub(crate) fn with_any(mut self, key: &str, value: Option<impl Display>) -> Self {
        self.query.retain(|(known, _)| known != key);
        self.query.extend(value.map(|value| (key.into(), value.to_string())));
        self
    }

    pub(crate) fn without(self, key: &str) -> Self {
        self.with_any(key, None::<&str>)
    }

    pub(crate) fn finding(id: FindingId) -> Self {
        Self::to(format!("/findings/{id}"))
    }

    pub(crate) fn host(node: &NodeName) -> Self {
        Self::to(format!("/hosts/{node}"))
    }

    pub(crate) fn of_path(id: PathId) -> Self {
        Self::to(format!("/paths/{id}"))
    }

    /// A switch's name is any text, which a path could not hold.
    pub(crate) fn switch(id: impl Display) -> Self {
        Self::to("/switch").with("id", id)
    }

    /// Of a switch, a router, or an adapter without an agent.
    pub(crate) fn device(device: &DeviceRef) -> Option<Self> {
        device_id(device).map(Self::switch)
    }

    pub(crate) fn host_cable(node: &NodeName, port: impl Display) -> Self {
        Self::to("/link").with("host", node).with("port", port)
    }

    pub(crate) fn switch_cable(switch: impl Display, port: impl Display) -> Self {
        Self::to("/link").with("switch", switch).with("port", port)
    }

    /// By the first end that says enough.
    pub(crate) fn cable(ends: &[DeviceRef]) -> Option<Self> {
        let by_port =
            |end: &DeviceRef| Some(Self::switch_cable(device_id(end)?, port_or_address(end)?));
        let by_switches = || {
            let [near, far] = [ends.first()?, ends.get(1)?].map(device_id);
            Some(Self::to("/link").with("switch", near?).with("to", far?))
        };
        ends.iter().filter(|end| end.node.is_none()).find_map(by_port).or_else(by_switches)
    }

    /// The page of the thing that a finding is about.
    pub(crate) fn subject(subject: &Subject) -> Option<Self> {
        match subject {
            Subject::Host { node } => Some(Self::host(node)),
            Subject::Nic(port) => Some(Self::host_cable(&port.node, &port.nic)),
            Subject::Rail { rail } => Some(Self::to("/topology").with("rail", rail)),
            Subject::Pair { nodes } => Some(Self::pair(nodes.first()?, nodes.get(1)?)),
            Subject::Class { .. } | Subject::Pipeline => Some(Self::to("/bandwidth")),
            Subject::Link { ends } => Self::cable(ends),
            Subject::Device(device) => match (&device.switch, &device.port) {
                (Some(_), Some(_)) => Self::cable(std::slice::from_ref(device)),
                _ => Self::device(device),
            },
            Subject::Subnet { .. } => Some(Self::to("/topology/subnets")),
            Subject::Switch { switch } => Some(Self::switch(switch)),
            Subject::SwitchPort { switch, port, .. } => Some(Self::switch_cable(switch, port)),
            Subject::Traffic { .. } => Some(Self::to("/traffic").with("worst", "first")),
            Subject::Path { .. } | Subject::File { .. } | Subject::Other => None,
        }
    }

    /// Between two addresses, with or without their ports.
    pub(crate) fn conversation(from: impl Display, to: impl Display) -> Self {
        Self::to("/traffic/conversation").with("endpoint", from).with("peer", to)
    }

    pub(crate) fn pair(a: &NodeName, b: &NodeName) -> Self {
        Self::to("/bandwidth/pair").with("a", a).with("b", b)
    }
}

/// InfiniBand's descriptions need not be unique, so a GUID comes first.
fn device_id(device: &DeviceRef) -> Option<String> {
    let guid = device.guid.map(|guid| format!("0x{guid}"));
    guid.or_else(|| device.switch.clone()).or_else(|| Some(device.address?.to_string()))
}

impl Display for Href {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if !self.query.is_empty() {
            let mut query = form_urlencoded::Serializer::new(String::new());
            write!(f, "?{}", query.extend_pairs(&self.query).finish())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_way_through_a_url() {
        let name = "a&b=c #/../?\"<é>\u{202e}+%41";
        let url = Href::switch(name).to_string();
        let (path, query) = url.split_once('?').unwrap();
        assert!(query.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"<>#&".contains(&byte)));
        assert_eq!(Href::parse(path, query.as_bytes()).get("id"), Some(name));
    }
}

//! Finding things by name, address or GUID.

use std::net::IpAddr;

use maud::html;
use railsight_api::CongestionQuery;
use railsight_model::{FindingId, Guid, Nic, text};

use crate::href::Href;
use crate::parts::table::{Cell, Table};
use crate::view::{Detour, Page, Shown, View};

struct Hit {
    name: String,
    kind: String,
    /// What of it matched, where that is not its name.
    by: Option<String>,
    href: Href,
    is_exact: bool,
}

/// What was typed, in each of the ways in which it can be meant.
struct Needle {
    typed: String,
    /// In lower case.
    text: String,
    address: Option<IpAddr>,
    /// Its hexadecimal digits, if it could be part of a GUID or a MAC address.
    digits: Option<String>,
}

impl Needle {
    fn new(typed: &str) -> Self {
        let text = typed.trim().to_lowercase();
        let digits = text.trim_start_matches("0x").replace([':', '-'], "");
        let is_hex = digits.len() >= 4 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let address = text.split('/').next().and_then(|it| it.parse().ok());
        Self { address, digits: is_hex.then_some(digits), text, typed: typed.into() }
    }

    /// Each of these gives whether the match is exact, if there is one.
    fn name(&self, name: &str) -> Option<bool> {
        name.to_lowercase().contains(&self.text).then_some(name.len() == self.text.len())
    }

    fn address(&self, address: IpAddr) -> Option<(String, bool)> {
        let is_part =
            || self.text.contains(['.', ':']) && address.to_string().starts_with(&self.text);
        let is_exact = self.address == Some(address);
        (is_exact || is_part()).then(|| (address.to_string(), is_exact))
    }

    fn guid(&self, guid: Guid) -> Option<(String, bool)> {
        let (digits, whole) = (self.digits.as_ref()?, guid.to_string());
        let is_exact = whole.trim_start_matches('0') == digits.trim_start_matches('0');
        whole.contains(digits).then(|| (format!("0x{whole}"), is_exact))
    }

    fn nic(&self, nic: &Nic) -> Option<(String, bool)> {
        let guids = nic.rdma.iter().flat_map(|port| [port.guid(), port.node_guid]).flatten();
        let gids = nic.rdma.iter().flat_map(|port| &port.gids).filter(|_| self.text.contains(':'));
        let addresses =
            nic.addresses.iter().map(|it| it.ip.addr()).chain(gids.map(|it| it.gid.0.into()));
        addresses
            .filter_map(|it| self.address(it))
            .chain(guids.filter_map(|it| self.guid(it)))
            .max_by_key(|it| it.1)
    }

    /// What a NIC has heard of its switch by LLDP.
    fn neighbour(&self, nic: &Nic) -> Option<(String, (String, bool))> {
        nic.neighbours.iter().find_map(|it| {
            let is_chassis =
                |digits: &String| it.chassis_id.to_lowercase().replace([':', '-'], "") == *digits;
            let chassis = || {
                self.digits
                    .as_ref()
                    .filter(|digits| is_chassis(digits))
                    .map(|_| (it.chassis_id.clone(), true))
            };
            let matched = it.management_ip.and_then(|ip| self.address(ip)).or_else(chassis)?;
            Some((it.switch.clone().unwrap_or_else(|| it.chassis_id.clone()), matched))
        })
    }
}

pub(super) fn page(view: &View) -> Shown {
    let typed = view.text("q").unwrap_or_default();
    let mut hits = if typed.is_empty() { Vec::new() } else { search(view, &Needle::new(typed)) };
    let mut seen = std::collections::HashSet::new();
    hits.sort_by_key(|hit| !hit.is_exact);
    hits.retain(|hit| seen.insert(hit.href.to_string()));
    if let [only] = Vec::from_iter(hits.iter().filter(|hit| hit.is_exact))[..] {
        return Err(Detour::Moved(only.href.clone()));
    }
    let body = html! {
        header.heading { h1 { "Search" @if !typed.is_empty() { ": " (text::excerpt(typed)) } } }
        (Table::new("hits", "Found", hits)
            .first(50)
            .column("Name", |it| Cell::link(&it.name, it.href.clone()))
            .column("Kind", |it| Cell::text(&it.kind))
            .column("Matched by", |it| Cell::text(it.by.as_deref().unwrap_or("its name")))
            .show(
                view,
                "Nothing was found. Try part of a host's or a switch's name, an IP address, a \
                    GUID, or a finding's id such as `F12`.",
            ))
    };
    Ok(Page { title: "Search".into(), section: None, body })
}

fn search(view: &View, needle: &Needle) -> Vec<Hit> {
    let (map, mut hits) = (view.map(), Vec::new());
    let mut add = |name: &str, kind: &str, href, (by, is_exact): (Option<String>, bool)| {
        hits.push(Hit { name: name.into(), kind: kind.into(), by, href, is_exact });
    };
    let (named, by) = (|is_exact| (None, is_exact), |(by, is_exact)| (Some(by), is_exact));
    if let Some(id) = needle.text.parse::<FindingId>().ok().filter(|_| needle.text.starts_with('f'))
        && let Ok(finding) = view.wait(view.desk.finding(id))
    {
        add(&finding.diagnosis.summary, "finding", Href::finding(id), (Some(id.to_string()), true));
    }
    // A port or a link, as findings print them: `gpu7 eth5`, `leaf1[6]`, `a p1 ↔ b p2`.
    let port = needle.typed.split('↔').next().unwrap_or_default().trim().trim_end_matches(']');
    if let Some(cable) = map.cable_named(&port.replace('[', " "))
        && let Some(href) = map.cable_href(cable)
    {
        add(&map.cable_name(cable), "link", href, named(true));
    }
    let hosts = view.desk.status().hosts.into_iter().map(|host| host.node);
    for node in hosts.chain(view.desk.benched_hosts()) {
        if let Some(is_exact) = needle.name(node.as_str()) {
            add(node.as_str(), "host", Href::host(&node), named(is_exact));
        }
    }
    for device in map.devices().into_iter().map(|it| &map[it]).filter(|it| it.node.is_none()) {
        let matched = needle
            .name(&device.name)
            .map(named)
            .or_else(|| needle.guid(device.reference.guid?).map(by));
        if let Some((href, matched)) = device.href().zip(matched) {
            add(&device.name, &device.role(), href, matched);
        }
    }
    let switches = view.desk.congestion(&CongestionQuery::default(), 0).map(|it| it.switches);
    for switch in switches.unwrap_or_default() {
        if let Some(is_exact) = needle.name(&switch.name) {
            let href = map.switch(&switch.name).and_then(|it| map[it].href());
            add(
                &switch.name,
                "switch",
                href.unwrap_or_else(|| Href::switch(&switch.name)),
                named(is_exact),
            );
        }
    }
    for (node, nic) in
        view.desk.nics(|nic| needle.nic(nic).is_some() || needle.neighbour(nic).is_some())
    {
        if let Some(matched) = needle.nic(&nic) {
            add(
                &format!("{node} {}", nic.label()),
                "NIC",
                Href::host_cable(&node, &nic.name),
                by(matched),
            );
        }
        if let Some((switch, matched)) = needle.neighbour(&nic) {
            let href = map.switch(&switch).and_then(|it| map[it].href());
            add(&switch, "switch", href.unwrap_or_else(|| Href::switch(&switch)), by(matched));
        }
    }
    for cable in map.cables().filter(|&it| map[it].ends[0].nic.is_none()) {
        let matched = map[cable].ends.iter().find_map(|end| needle.address(end.device.address?));
        if let Some((matched, href)) = matched.and_then(|it| Some((it, map.cable_href(cable)?))) {
            add(&map.cable_name(cable), "link", href, by(matched));
        }
    }
    hits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guids_and_addresses_are_found_however_tools_print_them() {
        let guid = Guid(0x0002_c903_00a1_b2c3);
        for typed in ["0x0002C90300A1B2C3", "0002:c903:00a1:b2c3", "0x2c90300a1b2c3 "] {
            assert_eq!(Needle::new(typed).guid(guid).map(|it| it.1), Some(true), "{typed}");
        }
        assert_eq!(Needle::new("a1b2c3").guid(guid).map(|it| it.1), Some(false));
        assert_eq!(Needle::new("a1b2c4").guid(guid), None);
        let is_exact = |typed, address: &str| {
            Needle::new(typed).address(address.parse().unwrap()).map(|it| it.1)
        };
        assert_eq!(is_exact("FD00:0::01", "fd00::1"), Some(true));
        assert_eq!(is_exact("10.1.0.1/24", "10.1.0.1"), Some(true));
        assert_eq!(is_exact("10.1.0.1", "10.1.0.17"), Some(false));
        assert_eq!(is_exact("10", "10.1.0.17"), None);
    }
}

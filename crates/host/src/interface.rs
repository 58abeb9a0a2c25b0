//! The host's interfaces and their IP addresses.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::{fs, io};

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::{InterfaceFlags, if_nametoindex};
use nix::sys::socket::SockaddrStorage;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub index: u32,
    pub addresses: Vec<IpNet>,
}

/// Every interface, up or not, in the order of their indexes.
pub fn interfaces() -> io::Result<Vec<Interface>> {
    Ok(gather(getifaddrs()?))
}

/// The address that others most likely reach this host on: that of the default route's interface,
/// or else the first global address of an interface that is up. Sends nothing.
pub fn primary_address() -> Option<IpAddr> {
    let running = |entry: &InterfaceAddress| entry.flags.contains(InterfaceFlags::IFF_RUNNING);
    let table = |name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    choose_primary(
        &gather(getifaddrs().ok()?.filter(running)),
        &table("route"),
        &table("ipv6_route"),
    )
}

fn gather(entries: impl Iterator<Item = InterfaceAddress>) -> Vec<Interface> {
    let mut by_name = BTreeMap::<String, Vec<IpNet>>::new();
    for entry in entries {
        // No interface has a colon in its name: `eth0:1` is a label on one of eth0's addresses.
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        by_name.entry(name.into()).or_default().extend(prefixed_address(&entry));
    }
    let mut interfaces: Vec<_> = by_name
        .into_iter()
        .filter_map(|(name, addresses)| {
            Some(Interface { index: if_nametoindex(name.as_str()).ok()?, name, addresses })
        })
        .collect();
    interfaces.sort_by_key(|interface| interface.index);
    interfaces
}

fn prefixed_address(entry: &InterfaceAddress) -> Option<IpNet> {
    let ip = |address: SockaddrStorage| match address.as_sockaddr_in() {
        Some(ipv4) => Some(IpAddr::from(ipv4.ip())),
        None => address.as_sockaddr_in6().map(|ipv6| ipv6.ip().into()),
    };
    IpNet::with_netmask(ip(entry.address?)?, ip(entry.netmask?)?).ok()
}

fn choose_primary(up: &[Interface], ipv4_routes: &str, ipv6_routes: &str) -> Option<IpAddr> {
    let routed = |routes| {
        let holder = |name| up.iter().find(|interface| interface.name == name);
        default_interfaces(routes).into_iter().filter_map(holder).flat_map(global_addresses)
    };
    routed(ipv4_routes)
        .find(IpAddr::is_ipv4)
        .or_else(|| routed(ipv6_routes).find(IpAddr::is_ipv6))
        .or_else(|| up.iter().flat_map(global_addresses).min_by_key(IpAddr::is_ipv6))
}

fn global_addresses(interface: &Interface) -> impl Iterator<Item = IpAddr> {
    interface.addresses.iter().map(IpNet::addr).filter(|ip| match ip {
        IpAddr::V4(ip) => !ip.is_loopback() && !ip.is_link_local(),
        IpAddr::V6(ip) => !ip.is_loopback() && !ip.is_unicast_link_local(),
    })
}

/// The interfaces of the default routes in either family's table, the preferred one first.
fn default_interfaces(routes: &str) -> Vec<&str> {
    let default = |line| {
        let columns: Vec<_> = str::split_whitespace(line).collect();
        let (name, flags, metric) = match columns[..] {
            [name, _, _, flags, _, _, metric, "00000000", _, _, _] => (name, flags, metric.parse()),
            [_, "00", _, _, _, metric, _, _, flags, name] => {
                (name, flags, u32::from_str_radix(metric, 16))
            }
            _ => return None,
        };
        let rejects = u32::from_str_radix(flags, 16).ok()? & u32::from(libc::RTF_REJECT) != 0;
        (!rejects).then_some((metric.ok()?, name))
    };
    let mut defaults: Vec<_> = routes.lines().filter_map(default).collect();
    defaults.sort_unstable();
    defaults.into_iter().map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const IPV4_ROUTES: &str = "\
Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT
rail0\t00000000\t0100010A\t0003\t0\t0\t600\t00000000\t0\t0\t0
eno1\t00000000\t010200C0\t0003\t0\t0\t100\t00000000\t0\t0\t0
rail0\t0000010A\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0\t0\t0
";

    fn ipv6_default(metric: u32, flags: u32, name: &str) -> String {
        let any = "0".repeat(32);
        format!("{any} 00 {any} 00 {any} {metric:08x} 00000001 00000000 {flags:08x} {name:>8}\n")
    }

    fn primary(ipv4_routes: &str, ipv6_routes: &str) -> String {
        let interface = |name: &str, addresses: &[&str]| Interface {
            name: name.into(),
            index: 0,
            addresses: addresses.iter().map(|ip| ip.parse().unwrap()).collect(),
        };
        let up = [
            interface("lo", &["127.0.0.1/8", "::1/128", "fd00::9/128"]),
            interface("rail0", &["169.254.0.7/16", "10.1.0.7/24"]),
            interface("eno1", &["192.0.2.7/24", "fe80::7/64", "2001:db8::7/64"]),
        ];
        choose_primary(&up, ipv4_routes, ipv6_routes).unwrap().to_string()
    }

    #[test]
    fn the_cheapest_default_route_picks_the_address() {
        assert_eq!(primary(IPV4_ROUTES, ""), "192.0.2.7");
        let routes = ipv6_default(1, 0x0020_0200, "lo") + &ipv6_default(1024, 3, "eno1");
        assert_eq!(primary("", &routes), "2001:db8::7");
    }

    #[test]
    fn without_a_default_route_the_first_global_address_serves() {
        assert_eq!(primary("", &ipv6_default(u32::MAX, 0x0020_0200, "lo")), "10.1.0.7");
    }
}

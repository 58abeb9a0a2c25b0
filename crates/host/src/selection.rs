//! Which network a NIC is probed on, and with which of its addresses.

use ipnet::IpNet;
use railsight_model::{Address, Network, NicFilter};

/// The operator's NIC filters. Storage is tested first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub gpu: Option<NicFilter>,
    pub storage: Option<NicFilter>,
}

/// One of a NIC's interfaces, as a filter sees it.
pub(crate) struct Candidate {
    /// None for an RDMA port that has no interface.
    pub(crate) interface: Option<String>,
    /// All that it answers to: its own name, those of the interfaces under it, and the device's.
    pub(crate) names: Vec<String>,
    pub(crate) ips: Vec<IpNet>,
}

impl Selection {
    /// The network of the first filter that takes any of a NIC's `candidates`, and the addresses
    /// that it takes, best first.
    pub(crate) fn claim(&self, candidates: &[Candidate]) -> Option<(Network, Vec<Address>)> {
        [(Network::Storage, &self.storage), (Network::Gpu, &self.gpu)]
            .into_iter()
            .find_map(|(network, filter)| Some((network, taken(filter.as_ref()?, candidates)?)))
    }
}

fn taken(filter: &NicFilter, candidates: &[Candidate]) -> Option<Vec<Address>> {
    let matches = |candidate: &Candidate, ips: &[_]| {
        filter.matches(&candidate.names.iter().map(String::as_str).collect::<Vec<_>>(), ips)
    };
    let addresses = addresses_where(candidates, |candidate, ip| matches(candidate, &[ip.addr()]));
    let by_name = || candidates.iter().any(|candidate| matches(candidate, &[]));
    (!addresses.is_empty() || by_name()).then_some(addresses)
}

/// Best first: IPv4, then global IPv6, then link-local.
pub(crate) fn addresses_where(
    candidates: &[Candidate],
    keep: impl Fn(&Candidate, &IpNet) -> bool,
) -> Vec<Address> {
    let mut addresses = Vec::new();
    for candidate in candidates {
        let Some(interface) = &candidate.interface else { continue };
        let kept = candidate.ips.iter().filter(|ip| keep(candidate, ip));
        addresses.extend(kept.map(|&ip| Address { ip, interface: interface.clone() }));
    }
    addresses.sort_by_key(|address| (address.is_link_local(), address.ip.addr().is_ipv6()));
    addresses
}

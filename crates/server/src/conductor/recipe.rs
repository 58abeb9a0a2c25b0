//! What a pass measures, and the jobs that follow from that for one pair.

use railsight_api::{Pairing, PassRequest};
use railsight_model::{
    ByteSize, Collective, Host, Job, JobEnd, JobId, LinkState, Network, Nic, Period, RailName,
    Requirement, Route, Site, Stream, Test, Transport,
};

use super::budget::Tariff;
use super::cohort::Method;
use crate::BandwidthPolicy;
use crate::fleet::{Fleet, Refusal, check_requirement};

const MAX_NCCL_SIZE: u64 = 64 << 30;
const MAX_STREAM_SIZE: u64 = 64 << 20;
/// `ib_write_bw`'s default, and a size at which any NIC is at its best.
const STREAM_SIZES: [u64; 2] = [64 << 10, 1 << 20];
const STREAM_BYTES_BETWEEN_PROVIDERS: u64 = 256 << 20;
const STREAM_BYTES_UNMETERED: u64 = 1 << 42;
/// Pairs start some milliseconds apart, so across the bisection they send for longer.
const BISECTION_DWELLS: u32 = 5;
const MAX_DEADLINE: Period = Period::from_secs(3600);

pub(super) struct Recipe {
    /// None: whatever each host does best.
    pub asked: Vec<Collective>,
    pub pairing: Pairing,
    pub preflight: Option<Requirement>,
    pub scheduled: bool,
    per_rail: bool,
    min_size: Option<u64>,
    max_size: Option<u64>,
}

impl Recipe {
    pub(super) fn scheduled(policy: &BandwidthPolicy) -> Self {
        let (asked, pairing, preflight, min_size, max_size) = Default::default();
        Self {
            asked,
            pairing,
            preflight,
            scheduled: true,
            per_rail: policy.per_rail,
            min_size,
            max_size,
        }
    }

    pub(super) fn new(request: &PassRequest) -> Result<Self, Refusal> {
        let mut recipe = Self {
            asked: request.collectives.clone(),
            pairing: request.pairing,
            preflight: request.preflight.clone(),
            scheduled: false,
            per_rail: request.per_rail,
            min_size: request.min_size_bytes,
            max_size: request.max_size_bytes,
        };
        if let Some(requirement) = &request.preflight {
            check_requirement("preflight", requirement)?;
            let size = requirement
                .size_bytes
                .or(requirement.collective.is_nccl().then_some(Requirement::USUAL_SIZE));
            (recipe.min_size, recipe.max_size) = (size, size);
            recipe.asked = vec![requirement.collective];
            recipe.per_rail |= requirement.rail.is_some();
        }
        recipe.asked.sort();
        recipe.asked.dedup();
        recipe.check().map_err(Refusal::Invalid)?;
        Ok(recipe)
    }

    fn check(&self) -> Result<(), String> {
        let is_stream = matches!(self.asked[..], [Collective::RdmaWrite | Collective::TcpStream]);
        if !is_stream
            && let Some(odd) = self.asked.iter().find(|asked| !Collective::RUNNABLE.contains(asked))
        {
            return Err(format!(
                "collectives: agents cannot run {odd} here. They run any of {}, or one of rdma_write and tcp_stream",
                Collective::RUNNABLE.map(Collective::as_str).join(", ")
            ));
        }
        let most = if is_stream { MAX_STREAM_SIZE } else { MAX_NCCL_SIZE };
        for (field, size) in [("min_size_bytes", self.min_size), ("max_size_bytes", self.max_size)]
        {
            if size.is_some_and(|size| !(1..=most).contains(&size)) {
                return Err(format!("{field}: must be from 1 to {}", ByteSize(most)));
            }
        }
        if self.min_size.zip(self.max_size).is_some_and(|(min, max)| min > max) {
            return Err("min_size_bytes: larger than max_size_bytes".into());
        }
        Ok(())
    }

    /// The first is the one that the rounds are steered by.
    pub(super) fn collectives(&self, method: Method, policy: &BandwidthPolicy) -> Vec<Collective> {
        match method {
            Method::Nccl(_) if self.asked.is_empty() => policy.collectives.clone(),
            Method::Nccl(_) => self.asked.clone(),
            Method::Rdma => vec![Collective::RdmaWrite],
            Method::Tcp => vec![Collective::TcpStream],
        }
    }

    fn sizes(&self, method: Method, tariff: Tariff, policy: &BandwidthPolicy) -> Vec<u64> {
        let is_nccl = matches!(method, Method::Nccl(_));
        let (usual_min, usual_max) = match (is_nccl, self.pairing) {
            (true, Pairing::Bisection) => (policy.max_size.0, policy.max_size.0),
            (true, _) if tariff.between_providers => {
                (policy.min_size.0, policy.max_size.min(policy.max_size_between_providers).0)
            }
            (true, _) => (policy.min_size.0, policy.max_size.0),
            (false, Pairing::Bisection) => (STREAM_SIZES[0], STREAM_SIZES[0]),
            (false, _) if self.min_size.or(self.max_size).is_none() => return STREAM_SIZES.into(),
            (false, _) => STREAM_SIZES.into(),
        };
        let max = self.max_size.unwrap_or(usual_max.max(self.min_size.unwrap_or(0)));
        let max = if is_nccl { max } else { max.min(MAX_STREAM_SIZE) };
        let min = self.min_size.unwrap_or(usual_min).min(max);
        std::iter::successors(Some(min), |size| Some(size * 2))
            .take_while(|&size| size <= max)
            .collect()
    }

    /// Empty if the two share no route, or lack the rail or the ranks. The jobs' ids are left for the caller to give.
    pub(super) fn jobs(
        &self,
        fleet: &Fleet,
        method: Method,
        hosts @ [a, b]: [&Host; 2],
    ) -> Vec<Job> {
        let (policy, tariff) = (&fleet.policy().bandwidth, tariff(hosts));
        let sizes_bytes = self.sizes(method, tariff, policy);
        let job = |[lead, follower]: [(&Host, Option<&Nic>); 2], test, rail, deadline: Period| {
            let end = |(host, nic): (&Host, Option<&Nic>)| JobEnd {
                node: host.name.clone(),
                contact: host.inventory.contact.clone(),
                nic: nic.map(|nic| nic.name.clone()),
            };
            let (sizes_bytes, deadline) = (sizes_bytes.clone(), deadline.min(MAX_DEADLINE));
            Job {
                id: JobId(0),
                lead: end(lead),
                follower: end(follower),
                test,
                rail,
                sizes_bytes,
                deadline,
                scheduled: self.scheduled,
            }
        };
        let only_rail = self.preflight.as_ref().and_then(|requirement| requirement.rail.as_ref());
        let mut lanes = lanes(fleet, method, hosts);
        lanes.retain(|lane| only_rail.is_none() || lane.rail.as_ref() == only_rail);

        if let Method::Nccl(runner) = method {
            let collectives = self.collectives(method, policy);
            let deadline = Period(policy.deadline.0 * collectives.len() as u32);
            let test = |ranks_per_node| Test::Nccl {
                runner,
                collectives: collectives.clone(),
                ranks_per_node,
            };
            if self.per_rail {
                let on_rail = |Lane { rail, nics, .. }| {
                    job([(a, Some(nics[0])), (b, Some(nics[1]))], test(1), rail, deadline)
                };
                return lanes.into_iter().map(on_rail).collect();
            }
            let gpus = a.inventory.gpus.len().min(b.inventory.gpus.len()).max(1) as u32;
            let asked_ranks = self.preflight.as_ref().and_then(|requirement| requirement.ranks);
            if asked_ranks.is_some_and(|ranks| ranks % 2 == 1 || ranks > 2 * gpus) {
                return Vec::new();
            }
            return vec![job(
                [(a, None), (b, None)],
                test(asked_ranks.map_or(gpus, |ranks| ranks / 2)),
                None,
                deadline,
            )];
        }

        let dwell = Period(
            policy.stream_time.0
                * if self.pairing == Pairing::Bisection { BISECTION_DWELLS } else { 1 },
        );
        let deadline = Period(policy.deadline.0 + dwell.0 * sizes_bytes.len() as u32);
        let max_bytes_per_size = if tariff.between_providers {
            STREAM_BYTES_BETWEEN_PROVIDERS
        } else {
            STREAM_BYTES_UNMETERED
        };
        // A host with one NIC is that NIC, whatever its rail is called at each site.
        let is_whole_node =
            hosts.iter().all(|host| usable_nics(host).count() == 1) && only_rail.is_none();
        let both_ways = |Lane { rail, nics, routes }| {
            let (there, rail) =
                ([(a, Some(nics[0])), (b, Some(nics[1]))], rail.filter(|_| !is_whole_node));
            let stream = |route| Test::Stream(Stream { route, dwell, max_bytes_per_size });
            [
                job(there, stream(routes[0]), rail.clone(), deadline),
                job([there[1], there[0]], stream(routes[1]), rail, deadline),
            ]
        };
        lanes.into_iter().flat_map(both_ways).collect()
    }
}

pub(super) fn tariff(hosts: [&Host; 2]) -> Tariff {
    let [a, b] = hosts.map(|host| Site::of(&host.inventory).provider);
    Tariff {
        gpus: hosts.iter().map(|host| host.inventory.gpus.len()).sum(),
        between_providers: a != b,
    }
}

/// One NIC of each host, and the way there and back.
struct Lane<'a> {
    rail: Option<RailName>,
    nics: [&'a Nic; 2],
    routes: [Route; 2],
}

fn usable_nics(host: &Host) -> impl Iterator<Item = &Nic> {
    host.probed_nics().filter(|nic| nic.network == Some(Network::Gpu) && nic.state == LinkState::Up)
}

/// One for each rail that the two share. If they share none, any one that works.
fn lanes<'a>(fleet: &Fleet, method: Method, hosts @ [a, b]: [&'a Host; 2]) -> Vec<Lane<'a>> {
    let route =
        |from: &Nic, to: &Nic| {
            let probed = Route::between(from, to, &fleet.policy().probes);
            match method {
                Method::Nccl(_) => probed,
                Method::Rdma => probed.filter(|route| route.transport.is_rdma()),
                Method::Tcp => probed
                    .filter(|route| route.target_ip.is_some())
                    .map(|route| Route { transport: Transport::Udp, pkey: None, ..route }),
            }
        };
    let lane = |rail: Option<&RailName>, nics @ [x, y]: [&'a Nic; 2]| {
        Some(Lane { rail: rail.cloned(), nics, routes: [route(x, y)?, route(y, x)?] })
    };
    let on_rails = |host: &'a Host| {
        usable_nics(host)
            .map(|nic| (fleet.layout().rails.get(&host.nic_id(nic)), nic))
            .collect::<Vec<_>>()
    };
    let (ours, theirs) = (on_rails(a), on_rails(b));
    let mut lanes: Vec<Lane> = Vec::new();
    for &(rail, nic) in ours.iter().filter(|(rail, _)| rail.is_some()) {
        if !lanes.iter().any(|lane| lane.rail.as_ref() == rail) {
            lanes.extend(
                theirs
                    .iter()
                    .filter(|(other, _)| *other == rail)
                    .find_map(|&(_, peer)| lane(rail, [nic, peer])),
            );
        }
    }
    if lanes.is_empty() {
        let mut any =
            ours.iter().flat_map(|&(_, nic)| theirs.iter().map(move |&(_, peer)| [nic, peer]));
        lanes.extend(any.find_map(|nics| lane(None, nics)));
    }
    if lanes.is_empty() && method == Method::Tcp {
        lanes.extend(between_agents(hosts));
    }
    lanes
}

/// TCP can always go where the agents reach each other.
fn between_agents([a, b]: [&Host; 2]) -> Option<Lane<'_>> {
    let towards = |host: &Host| {
        let target_ip = Some(*host.inventory.contact.addresses.first()?);
        Some(Route { transport: Transport::Udp, source_ip: None, target_ip, pkey: None })
    };
    Some(Lane {
        rail: None,
        nics: [usable_nics(a).next()?, usable_nics(b).next()?],
        routes: [towards(b)?, towards(a)?],
    })
}

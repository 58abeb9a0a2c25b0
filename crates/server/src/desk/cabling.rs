//! Every cable that is known, whether LLDP, a trace, a switch or a sweep told of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;

use railsight_analysis::ib::watch::Watch;
use railsight_model::ib::{PortId, SubnetId};
use railsight_model::{
    DeviceRef, Guid, Host, LinkCoverage, LinkState, Nic, NicId, PortLabel, RailName,
};

use super::Desk;
use super::usage::{Meters, Usage};
use crate::fleet::Fleet;

pub struct Cabling {
    pub cables: Vec<Cable>,
    /// The name that a switch reports under, by its name here, where the two differ.
    pub aliases: HashMap<String, String>,
    /// A router without a name has an address at each cable. This gives the one that it goes by.
    pub routers: HashMap<IpAddr, IpAddr>,
}

#[derive(Clone, Debug, Default)]
pub struct Cable {
    /// A host's or an adapter's comes first.
    pub ends: [CableEnd; 2],
    /// Of a NIC that is in the plan.
    pub rail: Option<RailName>,
    pub subnet: Option<SubnetId>,
    pub is_down: bool,
    pub rate_gbit_per_s: Option<f64>,
    /// Between switches: how many paths are known to cross it, in its worse direction.
    pub paths: Option<usize>,
}

/// One that is not known is all empty.
#[derive(Clone, Debug, Default)]
pub struct CableEnd {
    pub device: DeviceRef,
    /// Where an agent has this port.
    pub nic: Option<NicId>,
    pub usage: Option<Usage>,
}

/// The ports that hold one partition key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partition {
    pub number: u16,
    pub full_members: Vec<String>,
    pub limited_members: Vec<String>,
}

impl Desk {
    pub fn cabling(&self) -> Cabling {
        let (picture, mut names) =
            (self.handle.ethernet.picture(), self.handle.fleet().heard_switches());
        names.meet(&picture.scene);
        let meters = Meters::new(&picture, &names);

        let fleet = self.handle.fleet();
        let (swept, ethernet): (Vec<_>, Vec<_>) =
            fleet.atlas().links().into_iter().partition(|link| link.ends[0].guid.is_some());
        let nics = || {
            let hosts = fleet.present_hosts();
            hosts.flat_map(|host| host.inventory.nics.iter().map(move |nic| (host, nic)))
        };
        let guid = |nic: &Nic| nic.rdma.as_ref()?.guid();
        let mut sweeps = Sweeps {
            fleet: &fleet,
            nics: nics().filter_map(|(host, nic)| Some((guid(nic)?, (host, nic)))).collect(),
            paths: swept.iter().flat_map(paths_by_end).collect(),
            met: HashSet::new(),
        };
        let mut cables = Vec::new();
        for (watch, status) in fleet.watches().iter().zip(fleet.subnet_list(self.now())) {
            sweeps.add(watch, status.stale, &mut cables);
        }
        let is_unswept = |nic: &Nic| guid(nic).is_none_or(|guid| !sweeps.met.contains(&guid));
        for (host, nic) in nics().filter(|(_, nic)| nic.network.is_some() && is_unswept(nic)) {
            cables.extend(of_nic(&fleet, host, nic, &meters));
        }
        let routers = fleet.atlas().routers();
        drop(fleet);
        cables.extend(ethernet.into_iter().map(|link| between_switches(link, &meters)));
        Cabling { cables, aliases: meters.aliases, routers }
    }

    /// As the latest sweep read them from the adapters' ports.
    pub fn partitions(&self, subnet: SubnetId) -> Vec<Partition> {
        let watches = self.handle.fleet().watches();
        let mut partitions = BTreeMap::<_, Partition>::new();
        for watch in watches.iter().filter(|watch| watch.record.id == subnet) {
            let snapshot = &watch.record.snapshot;
            for (port, status) in &snapshot.ports {
                let node = &snapshot.topology[port.node];
                for key in status.pkeys.iter().flatten().filter(|_| !node.is_switch()) {
                    let partition = partitions.entry(key.partition()).or_default();
                    partition.number = key.partition();
                    match key.is_full() {
                        true => partition.full_members.push(node.name()),
                        false => partition.limited_members.push(node.name()),
                    }
                }
            }
        }
        partitions.into_values().collect()
    }
}

fn host_end(host: &Host, nic: &Nic, port: &str, usage: Option<Usage>) -> CableEnd {
    let device = DeviceRef {
        node: Some(host.name.to_string()),
        port: Some(PortLabel::Name(port.into())),
        address: nic.addresses.first().map(|address| address.ip.addr()),
        ..DeviceRef::default()
    };
    CableEnd { device, nic: Some(host.nic_id(nic)), usage }
}

/// A bond has several.
fn of_nic(fleet: &Fleet, host: &Host, nic: &Nic, meters: &Meters) -> Vec<Cable> {
    let cable = |interface: &str, far: DeviceRef| {
        let near_meter = meters.of_nic(host, nic, interface);
        let far_meter =
            near_meter.and_then(|near| meters.peer(near)).or_else(|| meter(&far, meters));
        let [near_usage, usage] = [near_meter, far_meter].map(|port| meters.usage(port?));
        Cable {
            ends: [
                host_end(host, nic, interface, near_usage),
                CableEnd { device: far, nic: None, usage },
            ],
            rail: fleet.layout().rails.get(&host.nic_id(nic)).cloned(),
            is_down: nic.state != LinkState::Up,
            rate_gbit_per_s: nic.rate_gbit_per_s,
            ..Cable::default()
        }
    };
    if nic.neighbours.is_empty() {
        let first_router = fleet.atlas().leaf_of(&host.nic_id(nic));
        return vec![cable(nic.label(), first_router.unwrap_or_default())];
    }
    let cables = nic.neighbours.iter().map(|neighbour| {
        let far = DeviceRef {
            switch: Some(neighbour.switch.as_ref().unwrap_or(&neighbour.chassis_id).clone()),
            port: Some(PortLabel::Name(neighbour.port.clone())),
            ..DeviceRef::default()
        };
        cable(if nic.neighbours.len() > 1 { &neighbour.interface } else { nic.label() }, far)
    });
    cables.collect()
}

fn meter(end: &DeviceRef, meters: &Meters) -> Option<railsight_ethernet::PortIndex> {
    match (&end.switch, &end.port) {
        (Some(switch), Some(PortLabel::Name(port))) => meters.of_switch(switch, port),
        _ => None,
    }
}

fn between_switches(LinkCoverage { ends, paths, .. }: LinkCoverage, meters: &Meters) -> Cable {
    let mut rate_gbit_per_s = None;
    let ends = ends.map(|device| {
        let port = meter(&device, meters);
        rate_gbit_per_s = rate_gbit_per_s.or_else(|| meters.rate_gbit_per_s(port?));
        CableEnd { device, nic: None, usage: port.and_then(|port| meters.usage(port)) }
    });
    Cable { ends, rate_gbit_per_s, paths: paths.into_iter().min(), ..Cable::default() }
}

type Socket = (Option<Guid>, Option<PortLabel>);

fn paths_by_end(link: &LinkCoverage) -> [(Socket, usize); 2] {
    link.ends.each_ref().map(|end| ((end.guid, end.port.clone()), link.paths[0].min(link.paths[1])))
}

/// Turns the subnets' sweeps into cables.
struct Sweeps<'a> {
    fleet: &'a Fleet,
    /// By their ports' GUIDs.
    nics: HashMap<Guid, (&'a Host, &'a Nic)>,
    paths: HashMap<Socket, usize>,
    met: HashSet<Guid>,
}

impl Sweeps<'_> {
    fn add(&mut self, watch: &Watch, is_stale: bool, cables: &mut Vec<Cable>) {
        let (subnet, topology) = (Some(watch.record.id), &watch.record.snapshot.topology);
        for (near, far) in topology.links() {
            let ends = [near, far].map(|port: PortId| {
                let usage = watch.activity.get(&port).filter(|_| !is_stale).map(Usage::from);
                self.end(DeviceRef::port(topology, port), topology[port].guid, usage)
            });
            let rate = topology[near].rate.map(|rate| f64::from(rate.megabits()) / 1e3);
            cables.push(Cable { subnet, rate_gbit_per_s: rate, ..self.cable(ends) });
        }
        for lost in &watch.record.lost {
            let ends = lost.cable.ends.each_ref();
            let ends = ends.map(|end| self.end(end.reference(), end.port_guid, None));
            cables.push(Cable { subnet, is_down: true, ..self.cable(ends) });
        }
    }

    fn end(&mut self, device: DeviceRef, port: Option<Guid>, usage: Option<Usage>) -> CableEnd {
        let Some((host, nic)) = port.and_then(|port| self.nics.get(&port)) else {
            return CableEnd { device, nic: None, usage };
        };
        self.met.extend(port);
        let mut end = host_end(host, nic, nic.label(), usage);
        end.device.guid = device.guid;
        end
    }

    fn cable(&self, mut ends: [CableEnd; 2]) -> Cable {
        ends.sort_by_key(|end| end.device.switch.is_some());
        let near = &ends[0];
        Cable {
            rail: near.nic.as_ref().and_then(|nic| self.fleet.layout().rails.get(nic)).cloned(),
            paths: self.paths.get(&(near.device.guid, near.device.port.clone())).copied(),
            ends,
            ..Cable::default()
        }
    }
}

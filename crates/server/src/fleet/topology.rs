//! Gathers the leaf groups and the cables between switches, under one name for each switch.

use std::collections::{HashMap, HashSet};

use railsight_api::{HostMode, Topology};
use railsight_model::{DeviceRef, Fabric, Host, Neighbour, Network, Nic};

use super::Fleet;
use crate::hierarchy;

impl Fleet {
    pub(crate) fn topology(&self) -> Topology {
        let present = self.records.values().filter(|it| it.service.mode != HostMode::Retired);
        let fabric: Fabric = present.map(|record| self.cabled(&record.host)).collect();
        let groups = railsight_plan::layout(&fabric, &self.policy.plan).groups;

        let nics = || fabric.hosts.values().flat_map(|host| &host.inventory.nics);
        let leaves = |network| -> HashSet<&str> {
            nics().filter(|nic| nic.network == Some(network)).flat_map(Nic::leaves).collect()
        };
        let storage_only = &leaves(Network::Storage) - &leaves(Network::Gpu);
        let heard: HashMap<&str, &String> = nics()
            .flat_map(|nic| &nic.neighbours)
            .filter_map(|leaf| Some((leaf.chassis_id.as_str(), leaf.switch.as_ref()?)))
            .collect();

        let (links, routers) = (self.atlas().links(), self.atlas().routers());
        // Unmanaged InfiniBand switches all have one description.
        let mut guids = HashMap::<_, HashSet<_>>::new();
        for end in links.iter().flat_map(|link| &link.ends) {
            guids.entry(&end.switch).or_default().extend(end.guid);
        }
        let name = |end: &DeviceRef| {
            let Some(guid) = end.guid.map(|guid| format!("0x{guid}")) else {
                let router = end.address.map(|it| routers.get(&it).unwrap_or(&it).to_string());
                return end.switch.clone().or(router);
            };
            let own = end.switch.as_ref().filter(|_| guids[&end.switch].len() == 1);
            Some(heard.get(guid.as_str()).copied().or(own).cloned().unwrap_or(guid))
        };
        let cables: Vec<_> = links
            .iter()
            .filter_map(|link| Some([name(&link.ends[0])?, name(&link.ends[1])?]))
            .filter(|ends| !ends.iter().any(|end| storage_only.contains(end.as_str())))
            .collect();
        hierarchy::build(groups.into_values().collect(), &cables)
    }

    /// With all that is known of its leaves. Where it hears none, its first routers stand in.
    fn cabled(&self, reported: &Host) -> Host {
        let planned = self.fabric.hosts.get(&reported.name).cloned();
        let mut host = planned.unwrap_or_else(|| self.with_cables(reported.clone()));
        let on_gpu_network = host.probed_nics().filter(|nic| nic.network == Some(Network::Gpu));
        let hears_a_leaf = on_gpu_network.flat_map(Nic::leaves).count() > 0;
        for nic in host.inventory.nics.iter_mut().filter(|_| !hears_a_leaf) {
            let Some(router) = self.atlas().leaf_of(&reported.nic_id(nic)) else { continue };
            let switch = router.switch.or(router.address.map(|address| address.to_string()));
            nic.neighbours.push(Neighbour { switch, ..Neighbour::default() });
        }
        host
    }
}

//! The map cut into one band for each rail: its NICs, their leaves, and the switches above those.
//! A switch that serves several rails is in the band of each.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use railsight_model::text;

use super::{CableIx, DeviceIx, Map, Spot};

/// What to draw. Each part narrows it further.
#[derive(Default)]
pub(crate) struct Selection {
    pub hosts: Option<HashSet<DeviceIx>>,
    pub leaf: Option<DeviceIx>,
    pub band: Option<String>,
    /// Only the bands that have one of these, if any are given.
    pub around: Vec<Spot>,
}

pub(crate) struct Band {
    pub name: String,
    /// Each with its hosts' cables, in the order of the hosts' names.
    pub leaves: Vec<(DeviceIx, Vec<CableIx>)>,
    /// The spines, and then each tier above them.
    pub tiers: Vec<Vec<DeviceIx>>,
    pub trunks: Vec<CableIx>,
}

impl Band {
    fn has(&self, spot: Spot, map: &Map) -> bool {
        let mut cables = self.leaves.iter().flat_map(|(_, cables)| cables).chain(&self.trunks);
        match spot {
            Spot::Cable(wanted) => cables.any(|&cable| cable == wanted),
            Spot::Device(device) => cables.any(|&cable| map.ends(cable).contains(&device)),
        }
    }
}

impl Map {
    /// Hosts' cables by their band. Adapters without an agent go with their subnet's rail, if it has
    /// just one.
    fn access(&self) -> BTreeMap<(Vec<u8>, String), Vec<CableIx>> {
        let mut by_kind = HashMap::<_, Vec<_>>::new();
        for cable in self.cables().filter(|&cable| !self[self.ends(cable)[0]].is_switch) {
            by_kind.entry((self[cable].subnet, self[cable].rail.as_ref())).or_default().push(cable);
        }
        let kinds = Vec::from_iter(by_kind.keys().copied());
        let mut access = BTreeMap::<_, Vec<_>>::new();
        for ((subnet, rail), cables) in by_kind {
            let rails =
                Vec::from_iter(kinds.iter().filter(|it| it.0 == subnet).filter_map(|it| it.1));
            let name = match (rail, subnet, &rails[..]) {
                (Some(rail), ..) | (None, Some(_), &[rail]) => rail.to_string(),
                (None, Some(subnet), _) => format!("subnet {subnet}"),
                (None, None, _) => "not in the plan".into(),
            };
            access.entry((text::natural_key(&name), name)).or_default().extend(cables);
        }
        access
    }

    pub(crate) fn band_names(&self) -> Vec<String> {
        self.access().into_keys().map(|(_, name)| name).collect()
    }

    pub(crate) fn bands(&self, selection: &Selection) -> Vec<Band> {
        let Selection { hosts, leaf, band, around } = selection;
        let named = self
            .access()
            .into_iter()
            .filter(|((_, name), _)| band.as_ref().is_none_or(|it| it == name));
        let bands = named.map(|((_, name), mut cables)| {
            cables.retain(|&cable| {
                let [host, switch] = self.ends(cable);
                hosts.as_ref().is_none_or(|it| it.contains(&host))
                    && leaf.is_none_or(|it| it == switch)
            });
            self.band(name, cables)
        });
        let is_wanted =
            |band: &Band| around.is_empty() || around.iter().any(|&it| band.has(it, self));
        bands.filter(|band| !band.leaves.is_empty() && is_wanted(band)).collect()
    }

    pub(crate) fn switches_in(&self, selection: &Selection) -> HashSet<DeviceIx> {
        let switches =
            |band: Band| band.leaves.into_iter().map(|(leaf, _)| leaf).chain(band.tiers.concat());
        self.bands(selection).into_iter().flat_map(switches).collect()
    }

    fn band(&self, name: String, mut access: Vec<CableIx>) -> Band {
        access.sort_by_key(|&cable| (self[self.ends(cable)[0]].rank, cable));
        let (mut leaves, mut places) = (Vec::<(DeviceIx, Vec<CableIx>)>::new(), HashMap::new());
        for cable in access {
            let leaf = self.ends(cable)[1];
            let place = *places.entry(leaf).or_insert(leaves.len());
            match leaves.get_mut(place) {
                Some((_, cables)) => cables.push(cable),
                None => leaves.push((leaf, vec![cable])),
            }
        }
        let (mut tiers, mut trunks) = (Vec::new(), Vec::new());
        let mut row = Vec::from_iter(leaves.iter().map(|(leaf, _)| *leaf));
        loop {
            let (mut above, beside) =
                (BTreeSet::new(), HashSet::<_>::from_iter(row.iter().copied()));
            for &switch in row.iter().filter(|&&it| self[it].is_switch) {
                for &cable in &self[switch].cables {
                    let far = self.far(cable, switch);
                    if self[far].tier > self[switch].tier {
                        above.insert((self[far].rank, far));
                        trunks.push(cable);
                    } else if switch < far && beside.contains(&far) {
                        trunks.push(cable);
                    }
                }
            }
            if above.is_empty() {
                return Band { name, leaves, tiers, trunks };
            }
            row = above.into_iter().map(|(_, switch)| switch).collect();
            tiers.push(row.clone());
        }
    }
}

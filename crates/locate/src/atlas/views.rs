//! The atlas as readers are shown it.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use railsight_model::{Certainty, Course, DeviceRef, Leg, LinkCoverage, NicId, PathId, Subject};

use super::{Atlas, Itinerary, Step};
use crate::part::{CableIx, GapIx, Lane};

impl Atlas {
    pub fn course(&self, path: PathId) -> Course {
        let Some(itinerary) = self.itineraries.get(&path) else { return Course::default() };
        let legs = |steps: &[Step]| steps.iter().map(|&step| self.leg(step)).collect();
        let [out, back] = self.ways(itinerary).map(legs);
        Course { certainty: self.certainty(path), out, back }
    }

    /// That of its least certain step.
    pub fn certainty(&self, path: PathId) -> Certainty {
        let Some(itinerary) = self.itineraries.get(&path) else { return Certainty::Unknown };
        let of_gap = |gap: GapIx| match self.gap(gap).is_sprayed {
            true => Certainty::Sprayed,
            false if self.may_have_routes(gap) => Certainty::Candidates,
            false => Certainty::Unknown,
        };
        self.gaps_of(itinerary).map(of_gap).max().unwrap_or(Certainty::Exact)
    }

    fn gaps_of(&self, itinerary: &Itinerary) -> impl Iterator<Item = GapIx> + use<'_> {
        self.ways(itinerary).into_iter().flatten().filter_map(|step| match step {
            Step::Gap(gap) => Some(*gap),
            Step::Lane(_) => None,
        })
    }

    fn leg(&self, step: Step) -> Leg {
        let ([from, to], candidates) = match step {
            Step::Lane(lane) => (self.ends(lane).map(Some), 1),
            Step::Gap(gap) => {
                (self.gap(gap).ends.map(|end| Some(self.device(end?))), self.routes(gap).len())
            }
        };
        let known = |end: Option<DeviceRef>| end.filter(|end| *end != DeviceRef::default());
        Leg { from: known(from), to: known(to), candidates }
    }

    /// Every cable that is known between switches.
    pub fn links(&self) -> Vec<LinkCoverage> {
        self.links_among(self.graph.cables())
    }

    /// For each address of a router that has no name, the one that the router goes by.
    pub fn routers(&self) -> HashMap<IpAddr, IpAddr> {
        let nameless = self.graph.switches.iter().filter(|switch| switch.name.is_none());
        let addresses = nameless.flat_map(|router| {
            let least = router.addresses.iter().min();
            router.addresses.iter().filter_map(move |&address| Some((address, *least?)))
        });
        addresses.collect()
    }

    /// Those from the leaves of `nics` that no path is known to cross, in one direction or both.
    pub fn unprobed_uplinks(&self, nics: impl Iterator<Item = NicId>) -> Vec<LinkCoverage> {
        let leaves: BTreeSet<_> =
            nics.filter_map(|nic| self.seat(self.find_nic(&nic)?).leaf).collect();
        let lanes = leaves.into_iter().flat_map(|leaf| &self.graph[leaf].lanes);
        let unprobed = lanes.filter(|&&lane| self.loads_of(lane).contains(&0));
        self.links_among(unprobed.map(|lane| lane.cable()).collect::<BTreeSet<_>>().into_iter())
    }

    fn loads_of(&self, up: Lane) -> [usize; 2] {
        [up, up.reversed()].map(|lane| self.loads[lane.index()] as usize)
    }

    fn links_among(&self, cables: impl Iterator<Item = CableIx>) -> Vec<LinkCoverage> {
        let rails = self.graph.switches.iter().map(|switch| {
            let mut rails = switch.nics.iter().map(|&nic| self.seat(nic).rail);
            rails.next().filter(|&first| rails.all(|rail| rail == first))
        });
        let rails: Vec<_> = rails.collect();
        let link = |up: Lane| LinkCoverage {
            ends: self.ends(up),
            rail: rails[self.graph.start(up).switch.index()]
                .map(|it| self.rails[it.index()].clone()),
            paths: self.loads_of(up),
        };
        cables.map(|cable| link(self.upward(cable))).collect()
    }

    /// Those that are known to put probes on it, in the order of their ids.
    pub fn paths_across(&self, subject: &Subject) -> Vec<PathId> {
        let part = self.find(subject);
        let crosses = |(&path, itinerary): (&PathId, &Itinerary)| {
            let is_across = match subject {
                Subject::Path { ends } => itinerary.ends.iter().all(|&nic| {
                    let id = &self.seat(nic).id;
                    ends.iter().any(|end| (&end.node, &end.nic) == (&id.node, &id.nic))
                }),
                _ => self.leads_across(itinerary, part?),
            };
            is_across.then_some(path)
        };
        let mut paths: Vec<_> = self.itineraries.iter().filter_map(crosses).collect();
        paths.sort_unstable();
        paths
    }

    /// The cables that lead on from the NIC's leaf. A job's own flows may take any of them.
    pub fn links_from(&self, nic: &NicId) -> Vec<[DeviceRef; 2]> {
        let leaf = self.find_nic(nic).and_then(|nic| self.seat(nic).leaf);
        let lanes = leaf.into_iter().flat_map(|leaf| &self.graph[leaf].lanes);
        lanes.map(|&lane| self.ends(lane)).collect()
    }

    /// Those that the path is known to cross.
    pub fn cables_of(&self, path: PathId) -> BTreeSet<CableIx> {
        let itinerary = self.itineraries.get(&path);
        itinerary.into_iter().flat_map(|it| self.lanes(it)).map(Lane::cable).collect()
    }
}

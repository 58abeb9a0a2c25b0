//! Bandwidth passes on a made-up fleet, where some hosts and pairs are slow.

use std::collections::{BTreeMap, BTreeSet};

use railsight_model::Islands;
use railsight_plan::rounds::{
    Ends, KnownPair, PairState, Situation, bisection, max_rounds, next_round,
};

#[derive(Default)]
struct Fleet {
    sites: Vec<usize>,
    slow_hosts: Vec<usize>,
    slow_pairs: Vec<Ends>,
    known: BTreeMap<Ends, (PairState, u8)>,
}

impl Fleet {
    fn new(hosts: usize) -> Self {
        Self { sites: vec![0; hosts], ..Self::default() }
    }

    /// Runs a pass to its end, and returns its rounds.
    fn pass(&mut self) -> Vec<Vec<Ends>> {
        let (hosts, mut rounds) = (self.sites.len(), Vec::new());
        loop {
            let round = next_round(Situation {
                sites: &self.sites,
                pairs: self
                    .known
                    .iter()
                    .map(|(&ends, &(state, tries))| KnownPair { ends, state, tries })
                    .collect(),
                islands: Islands::new(hosts),
                outside_peers: vec![0; hosts],
                can_pair: &|_| true,
            });
            if round.is_empty() {
                return rounds;
            }
            assert_eq!(
                round.iter().flatten().collect::<BTreeSet<_>>().len(),
                2 * round.len(),
                "a host is in two pairs"
            );
            for &ends in &round {
                let is_bad = self.slow_pairs.contains(&ends)
                    || ends.iter().any(|end| self.slow_hosts.contains(end));
                let tries = self.known.get(&ends).map_or(0, |known| known.1) + 1;
                self.known
                    .insert(ends, (if is_bad { PairState::Bad } else { PairState::Good }, tries));
            }
            rounds.push(round);
            assert!(rounds.len() <= max_rounds(hosts), "{hosts} hosts take too many rounds");
        }
    }

    fn let_a_day_pass(&mut self) {
        for (state, tries) in self.known.values_mut() {
            (*state, *tries) =
                (PairState::Due { doubtful: *state == PairState::Bad, age_seconds: 86_400 }, 0);
        }
    }

    fn peers(&self, host: usize, wanted: PairState) -> usize {
        self.known
            .iter()
            .filter(|(ends, (state, _))| ends.contains(&host) && *state == wanted)
            .count()
    }

    #[track_caller]
    fn assert_only_the_slow_hosts_stand_out(&self) {
        let mut islands = Islands::new(self.sites.len());
        let good = self.known.iter().filter(|(_, (state, _))| *state == PairState::Good);
        good.for_each(|(&ends, _)| _ = islands.join(ends));
        let sound = (0..self.sites.len()).filter(|host| !self.slow_hosts.contains(host));
        assert_eq!(
            sound.map(|host| islands.find(host)).collect::<BTreeSet<_>>().len(),
            1,
            "{:?}",
            self.known
        );
        assert!(self.slow_hosts.iter().all(|&host| self.peers(host, PairState::Bad) >= 2));
    }
}

#[test]
fn a_slow_host_is_singled_out_in_a_few_rounds_wherever_it_stands() {
    for hosts in (5..40).chain([511, 4096]) {
        for slow in (0..hosts).step_by(1 + hosts / 4) {
            let mut fleet = Fleet { slow_hosts: vec![slow], ..Fleet::new(hosts) };
            let rounds = fleet.pass();
            fleet.assert_only_the_slow_hosts_stand_out();
            assert!(
                rounds.len() <= 5 && fleet.known.len() <= hosts + 5,
                "{hosts}, {slow}: {} rounds",
                rounds.len()
            );
        }
    }
}

#[test]
fn slow_hosts_side_by_side_do_not_cut_the_others_off() {
    let mut fleet = Fleet { slow_hosts: vec![0, 7, 8, 9, 11, 30], ..Fleet::new(64) };
    fleet.pass();
    fleet.assert_only_the_slow_hosts_stand_out();
}

#[test]
fn a_slow_pair_of_good_hosts_is_run_three_times() {
    let mut fleet = Fleet { slow_pairs: vec![[2, 3]], ..Fleet::new(10) };
    fleet.pass();
    fleet.assert_only_the_slow_hosts_stand_out();
    assert_eq!(fleet.known[&[2, 3]], (PairState::Bad, 3));
}

#[test]
fn the_same_pairs_are_measured_night_after_night_so_that_none_is_left_to_go_stale() {
    let mut fleet = Fleet::new(101);
    fleet.pass();
    let first: Vec<_> = fleet.known.keys().copied().collect();
    fleet.let_a_day_pass();
    assert!(fleet.pass().len() <= 3);
    assert!(
        fleet.known.keys().eq(&first)
            && fleet.known.values().all(|known| *known == (PairState::Good, 1))
    );
}

#[test]
fn the_doubtful_come_first_and_then_the_stalest() {
    let mut fleet = Fleet::new(6);
    for (host, age_seconds) in [10, 60, 20, 30, 50, 40].into_iter().enumerate() {
        let ends = if host == 5 { [0, 5] } else { [host, host + 1] };
        fleet.known.insert(ends, (PairState::Due { doubtful: host == 3, age_seconds }, 0));
    }
    assert_eq!(fleet.pass()[0], [[3, 4], [1, 2], [0, 5]]);
}

#[test]
fn two_sites_are_joined_by_one_pair_since_traffic_between_them_is_dear() {
    let mut fleet = Fleet { sites: (0..31).map(|host| host / 10).collect(), ..Fleet::default() };
    fleet.pass();
    fleet.assert_only_the_slow_hosts_stand_out();
    let between =
        fleet.known.keys().map(|ends| ends.map(|end| fleet.sites[end])).filter(|[a, b]| a != b);
    let mut between: Vec<_> = between.collect();
    between.sort();
    assert_eq!(between, [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]);
}

#[test]
fn the_bisection_pairs_opposites() {
    assert_eq!(bisection(5), [[0, 3], [1, 4]]);
}

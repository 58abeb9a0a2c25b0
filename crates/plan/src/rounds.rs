//! Which pairs of hosts to test for bandwidth next.
//!
//! A round is a set of disjoint pairs. Two rounds close a ring through each site, which measures
//! every host with two peers and lets the other pairs be inferred. A host that did badly with both
//! is then tried with hosts that did well. So the rounds that it takes to name a slow host do not
//! grow with the fleet, and the pairs grow only as the hosts do.

use std::collections::{BTreeMap, HashSet};

use railsight_model::Islands;

/// How many peers each host is measured with, at least.
const PEERS: usize = 2;
/// A host that did badly with so many peers, and well with none, is the slow one.
const PEERS_TO_CONVICT: usize = 3;
/// A bad pair of good hosts is run so often in all, to tell a fault from a bad moment.
const TRIES_TO_CONFIRM: u8 = 3;
/// How far to look for a partner, which keeps a round's cost linear.
const LOOKAHEAD: usize = 64;

/// Hosts are indexes. Those near each other in the fabric should have indexes near each other, so that
/// few pairs of a round share a link between switches.
pub type Ends = [usize; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairState {
    /// Recent enough, and at or above its floor.
    Good,
    /// Recent enough, and below its floor or failed.
    Bad,
    /// To be measured, or measured again.
    Due { doubtful: bool, age_seconds: u64 },
}

#[derive(Clone, Copy, Debug)]
pub struct KnownPair {
    pub ends: Ends,
    pub state: PairState,
    /// How often this pass has run it.
    pub tries: u8,
}

pub struct Situation<'a> {
    /// For each host, a number that hosts of one site share.
    pub sites: &'a [usize],
    pub pairs: Vec<KnownPair>,
    /// The hosts that good figures join through hosts outside this pass.
    pub islands: Islands,
    /// For each host, how many hosts outside this pass it has a good figure with.
    pub outside_peers: Vec<usize>,
    /// False for two hosts that share no route, or that no budget is left for.
    pub can_pair: &'a dyn Fn(Ends) -> bool,
}

/// The most rounds that a pass over so many hosts may take.
pub fn max_rounds(hosts: usize) -> usize {
    hosts.max(1).next_power_of_two().ilog2() as usize + 5
}

/// Most needed first, so that a budget cuts off the end. Empty when nothing is left to learn.
pub fn next_round(situation: Situation) -> Vec<Ends> {
    let mut round = Round::new(situation);
    round.question_suspects();
    round.confirm_bad_pairs();
    round.refresh(|doubtful| doubtful);
    round.join_within_sites();
    round.join_sites();
    round.refresh(|_| true);
    round.add_peers();
    round.chosen
}

/// Each host of the first half with its opposite in the second.
pub fn bisection(hosts: usize) -> Vec<Ends> {
    (0..hosts / 2).map(|host| [host, host + hosts.div_ceil(2)]).collect()
}

#[derive(Clone, Copy, Default)]
struct Host {
    good: usize,
    bad: usize,
    /// Pairs that are due, or in this round.
    coming: usize,
    is_taken: bool,
}

impl Host {
    fn is_suspect(self) -> bool {
        self.good == 0 && self.bad > 0
    }

    fn is_convicted(self) -> bool {
        self.good == 0 && self.bad >= PEERS_TO_CONVICT
    }
}

struct Round<'a> {
    sites: &'a [usize],
    can_pair: &'a dyn Fn(Ends) -> bool,
    pairs: Vec<KnownPair>,
    /// The lesser first.
    known: HashSet<Ends>,
    hosts: Vec<Host>,
    /// By good pairs, and by those that are coming and not in doubt.
    islands: Islands,
    chosen: Vec<Ends>,
}

fn sorted([a, b]: Ends) -> Ends {
    [a.min(b), a.max(b)]
}

impl<'a> Round<'a> {
    fn new(
        Situation { sites, mut pairs, mut islands, outside_peers, can_pair }: Situation<'a>,
    ) -> Self {
        let mut hosts: Vec<_> =
            outside_peers.into_iter().map(|good| Host { good, ..Host::default() }).collect();
        for pair in &pairs {
            let is_coming = pair.tries == 0 && matches!(pair.state, PairState::Due { .. });
            for end in pair.ends {
                hosts[end].good += usize::from(pair.state == PairState::Good);
                hosts[end].bad += usize::from(pair.state == PairState::Bad);
                hosts[end].coming += usize::from(is_coming);
            }
            if pair.state == PairState::Good
                || is_coming && matches!(pair.state, PairState::Due { doubtful: false, .. })
            {
                islands.join(pair.ends);
            }
        }
        pairs.sort_by_key(|pair| match pair.state {
            PairState::Due { age_seconds, .. } => u64::MAX - age_seconds,
            _ => 0,
        });
        let known = pairs.iter().map(|pair| sorted(pair.ends)).collect();
        Self { sites, can_pair, pairs, known, hosts, islands, chosen: Vec::new() }
    }

    fn take(&mut self, ends: Ends) -> bool {
        let is_free = ends.iter().all(|&end| !self.hosts[end].is_taken) && (self.can_pair)(ends);
        if is_free {
            ends.iter().for_each(|&end| self.hosts[end].is_taken = true);
            self.chosen.push(sorted(ends));
        }
        is_free
    }

    /// Takes a pair that has no figure.
    fn take_new(&mut self, ends: Ends) -> bool {
        let is_taken = ends[0] != ends[1] && !self.known.contains(&sorted(ends)) && self.take(ends);
        if is_taken {
            self.islands.join(ends);
            ends.iter().for_each(|&end| self.hosts[end].coming += 1);
        }
        is_taken
    }

    /// Pairs `host` with the nearest free one that `suits`.
    fn take_near(&mut self, host: usize, suits: impl Fn(&mut Self, usize) -> bool) -> bool {
        let near = (1..=LOOKAHEAD)
            .flat_map(|step| [host.checked_add(step), host.checked_sub(step)])
            .flatten();
        let hosts = self.hosts.len();
        !self.hosts[host].is_taken
            && near
                .filter(|&other| other < hosts)
                .any(|other| suits(self, other) && self.take_new([host, other]))
    }

    /// A slow pair does not say which end is slow. A pair with a good host does.
    fn question_suspects(&mut self) {
        let sites = self.sites;
        for host in 0..self.hosts.len() {
            // Its partner of a first bad pair is most likely innocent, and any second peer will show it.
            let Host { bad, .. } = self.hosts[host];
            if self.hosts[host].is_suspect() && bad >= PEERS && !self.hosts[host].is_convicted() {
                self.take_near(host, |round, other| {
                    round.hosts[other].good > 0 && sites[other] == sites[host]
                });
            }
        }
    }

    fn confirm_bad_pairs(&mut self) {
        for index in 0..self.pairs.len() {
            let KnownPair { ends, state, tries } = self.pairs[index];
            let are_good = ends.iter().all(|&end| self.hosts[end].good > 0);
            if state == PairState::Bad && (1..TRIES_TO_CONFIRM).contains(&tries) && are_good {
                self.take(ends);
            }
        }
    }

    /// The stalest first.
    fn refresh(&mut self, wanted: impl Fn(bool) -> bool) {
        for index in 0..self.pairs.len() {
            if let KnownPair { ends, state: PairState::Due { doubtful, .. }, tries: 0 } =
                self.pairs[index]
                && wanted(doubtful)
            {
                self.take(ends);
            }
        }
    }

    fn may_join(&self, host: usize) -> bool {
        let host = self.hosts[host];
        !host.is_taken && !host.is_convicted()
    }

    fn join_within_sites(&mut self) {
        let mut waiting: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for host in 0..self.hosts.len() {
            if !self.may_join(host) {
                continue;
            }
            let waiting = waiting.entry(self.sites[host]).or_default();
            let partner = (0..waiting.len()).rev().take(LOOKAHEAD).find(|&at| {
                self.islands.find(waiting[at]) != self.islands.find(host)
                    && self.take_new([waiting[at], host])
            });
            match partner {
                Some(at) => drop(waiting.remove(at)),
                None => waiting.push(host),
            }
        }
    }

    /// Nothing is inferred between two sites until one pair of theirs has been measured.
    fn join_sites(&mut self) {
        let sites = self.sites;
        let will_serve = |pair: &&KnownPair| {
            let is_sound = |end: &usize| !self.hosts[*end].is_convicted();
            (pair.tries == 0 || !matches!(pair.state, PairState::Due { .. }))
                && pair.ends.iter().all(is_sound)
        };
        let ends = self
            .pairs
            .iter()
            .filter(will_serve)
            .map(|pair| pair.ends)
            .chain(self.chosen.iter().copied());
        let joined: HashSet<_> = ends.map(|ends| sorted(ends.map(|end| sites[end]))).collect();
        let mut free: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for host in (0..self.hosts.len()).filter(|&host| self.may_join(host)) {
            free.entry(sites[host]).or_default().push(host);
        }
        let mut free: Vec<_> = free.into_iter().collect();
        while let Some((site, mut hosts)) = free.pop() {
            for (other_site, others) in free.iter_mut().rev() {
                let Some(&host) = hosts.last() else { break };
                if !joined.contains(&sorted([site, *other_site]))
                    && let Some(&other) = others.last()
                    && self.take_new([host, other])
                {
                    hosts.pop();
                    others.pop();
                }
            }
        }
    }

    fn add_peers(&mut self) {
        let sites = self.sites;
        let lacks_peers = |host: Host| host.good + host.bad + host.coming < PEERS;
        for host in 0..self.hosts.len() {
            if lacks_peers(self.hosts[host]) {
                let _any = self.take_near(host, |round, other| {
                    sites[other] == sites[host] && lacks_peers(round.hosts[other])
                }) || self.take_near(host, |round, other| {
                    sites[other] == sites[host] && round.may_join(other)
                });
            }
        }
    }
}

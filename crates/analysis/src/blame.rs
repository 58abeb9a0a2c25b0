//! From bad paths to the NICs at fault.
//!
//! A path has two ends, and either may be the cause. A NIC is blamed when most of its peers have
//! trouble with it, and at least one of those peers gets on with most others.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use railsight_model::NicId;

use crate::verdict::Verdict;

/// Above a half, because a NIC may have half of its peers beyond one faulty spine.
const SHARE_OF_PEERS: f64 = 0.6;

pub(crate) struct Blame<'a> {
    /// Each with the bad paths that it explains.
    pub culprits: Vec<(&'a NicId, Vec<&'a Verdict<'a>>)>,
    /// Bad paths that no NIC explains.
    pub unexplained: Vec<&'a Verdict<'a>>,
    /// Paths that are good, and touch no culprit.
    pub good: Vec<&'a Verdict<'a>>,
}

/// How many of the paths between two NICs are bad.
#[derive(Default)]
struct Tally {
    bad: usize,
    all: usize,
}

impl Tally {
    fn is_bad(&self) -> bool {
        self.bad * 2 >= self.all
    }
}

pub(crate) fn ends<'a>(verdict: &Verdict<'a>) -> [&'a NicId; 2] {
    [&verdict.path.source, &verdict.path.target]
}

pub(crate) fn blame<'a>(
    verdicts: Vec<&'a Verdict<'a>>,
    is_bad: impl Fn(&Verdict) -> bool,
) -> Blame<'a> {
    let suspects: HashSet<_> =
        verdicts.iter().filter(|v| is_bad(v)).flat_map(|v| ends(v)).collect();
    let mut peers: BTreeMap<&NicId, BTreeMap<&NicId, Tally>> = BTreeMap::new();
    for verdict in &verdicts {
        let [source, target] = ends(verdict);
        for (nic, peer) in [(source, target), (target, source)] {
            if suspects.contains(nic) {
                let tally = peers.entry(nic).or_default().entry(peer).or_default();
                tally.all += 1;
                tally.bad += usize::from(is_bad(verdict));
            }
        }
    }

    // Worst first: once a NIC is blamed, its peers' trouble with it no longer counts against them.
    let mut order: Vec<_> = peers.keys().copied().collect();
    order.sort_by_cached_key(|nic| {
        let bad = peers[nic].values().filter(|tally| tally.is_bad()).count();
        (peers[nic].len() - bad, Reverse(bad))
    });
    let mut blamed = BTreeSet::new();
    for nic in order {
        // How many of a NIC's peers are bad and good, leaving out the blamed and the one on trial.
        let standing = |of: &NicId| {
            let others =
                peers[of].iter().filter(|(peer, _)| **peer != nic && !blamed.contains(*peer));
            let bad = others.clone().filter(|(_, tally)| tally.is_bad()).count();
            (bad, others.count() - bad)
        };
        let is_witness = |peer| matches!(standing(peer), (bad, good) if good >= bad.max(1));
        let has_witness = peers[nic].iter().any(|(peer, tally)| tally.is_bad() && is_witness(peer));
        let (bad, good) = standing(nic);
        if bad >= 2 && bad as f64 >= SHARE_OF_PEERS * (bad + good) as f64 && has_witness {
            blamed.insert(nic);
        }
    }

    let mut culprits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let (mut unexplained, mut good) = (Vec::new(), Vec::new());
    for verdict in verdicts {
        let guilty: Vec<_> = ends(verdict).into_iter().filter(|nic| blamed.contains(nic)).collect();
        match (is_bad(verdict), guilty.is_empty()) {
            (true, true) => unexplained.push(verdict),
            (true, false) => {
                guilty.into_iter().for_each(|nic| culprits.entry(nic).or_default().push(verdict))
            }
            (false, true) => good.push(verdict),
            (false, false) => {}
        }
    }
    Blame { culprits: culprits.into_iter().collect(), unexplained, good }
}

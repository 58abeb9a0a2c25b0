//! Unifabric's simplest strategy: on each rail, hosts pair up by name and the earlier one probes.

use crate::draft::Draft;
use crate::hosts::{limited_with_full, neighbours};

pub(crate) fn connect(draft: &mut Draft) {
    for domains in draft.rails() {
        let full = domains.iter().flat_map(|domain| neighbours(&domain.members));
        let limited = domains.iter().flat_map(|domain| limited_with_full(domain, 1));
        for (a, b) in full.chain(limited) {
            if draft.is_either_idle(a, b) {
                let (earlier, later) = if a.host < b.host { (a, b) } else { (b, a) };
                draft.connect(earlier, later);
            }
        }
    }
}

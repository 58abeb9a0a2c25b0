//! Mistakes in `partitions.conf`.

use std::collections::HashMap;

use railsight_formats::partitions;
use railsight_model::ib::{Membership, Partition, Who};
use railsight_model::text::{excerpt, list};
use railsight_model::{Diagnosis, FindingKind, Pkey};

use super::{diagnoses, warning};

/// Worst first, and with the reader's warnings among them. `file` is the name to report.
pub fn lint_partitions(file: &str, conf: &partitions::Reading) -> Vec<Diagnosis> {
    let name = |partition: &Partition| {
        let line = conf.lines.get(&partition.key).and_then(|lines| lines.first());
        let line = line.map(|line| format!(" on line {line}")).unwrap_or_default();
        format!("{}={}{line}", excerpt(&partition.name), partition.key)
    };
    let (default, others): (Vec<_>, Vec<_>) =
        conf.partitions.0.iter().partition(|partition| partition.key == Pkey::DEFAULT);
    let open = default.into_iter().find(|_| isolates_nothing(conf));
    let mut mistakes = Vec::from_iter(open.map(|default| {
        let others = list(others.iter().map(|&other| name(other)));
        warning(
            "The partitions isolate nothing: hosts are full members of the default partition",
            format!("They all talk through {}, in spite of {others}", name(default)),
            "If they are meant to isolate, write `Default=0x7fff : ALL=limited, SELF=full ;`, \
             after moving IPoIB and storage to partitions of their own.",
        )
    }));
    mistakes.extend(others.iter().filter_map(|partition| {
        let (why, action) = why_silent(conf, partition)?;
        Some(warning(format!("Nobody can talk in partition {}", name(partition)), why, action))
    }));
    mistakes.extend(conf.warnings.iter().map(|remark| {
        warning("A rule does not do what it seems to", remark, "Correct that line.")
    }));
    diagnoses(file, FindingKind::PartitionMistake, mistakes)
}

pub(crate) fn isolates_nothing(conf: &partitions::Reading) -> bool {
    matches!(&conf.partitions.0[..], [default, _, ..] if is_open_to_hosts(default))
}

/// Of several entries that cover a port, the last counts.
fn is_open_to_hosts(partition: &Partition) -> bool {
    let last = partition.members.iter().rfind(|m| matches!(m.who, Who::All | Who::Adapters));
    last.is_some_and(|member| member.membership != Membership::Limited)
}

/// Why nobody can talk in `partition`, and what to do.
pub(crate) fn why_silent(
    conf: &partitions::Reading,
    partition: &Partition,
) -> Option<(&'static str, &'static str)> {
    let last_rule = conf.lines.iter().max_by_key(|(_, lines)| lines.last());
    if conf.cut_off.is_some() && last_rule.is_some_and(|(&key, _)| key == partition.key) {
        return None;
    }
    let since_all = partition.members.iter().rposition(|member| member.who == Who::All);
    let members = partition.members.iter().skip(since_all.unwrap_or(0));
    let members: HashMap<_, _> = members.map(|member| (member.who, member.membership)).collect();
    if members.is_empty() {
        Some(("It has no members", "List its ports after the `:`, or remove it."))
    } else if members.values().all(|&membership| membership == Membership::Limited) {
        let why = "All its members are limited, and a limited member reaches only full ones";
        Some((why, "Add `defmember=full` before the `:`, or `=full` after some members."))
    } else if members.len() == 1 && members.keys().all(|who| matches!(who, Who::Port(_))) {
        Some(("It has one port only", "Add the ports that this one should reach."))
    } else {
        None
    }
}

//! OpenSM's `partitions.conf`, as opensm(8) gives its grammar and OpenSM 3.3.23 resolves it.
//!
//! ```text
//! Default=0x7fff, ipoib, mtu=5 : ALL, SELF=full ;
//! Storage=0x80, defmember=full :
//!     mgid=ff12::1, sl=1
//!     0x0002c90200493108, ALL_ROUTERS=limited ;
//! ```
//!
//! Where OpenSM opens the whole fabric because a file is bad or empty, [`read`] fails.

mod groups;
mod rules;
mod salvage;

use std::collections::{BTreeMap, HashMap};

use railsight_model::Pkey;
use railsight_model::ib::{Member, Membership, Partition, Partitions, Who};
use railsight_model::text::excerpt;

use self::groups::Groups;
use self::rules::Rule;
use crate::Remark;
use crate::remark::Warnings;

#[derive(Debug)]
pub struct Reading {
    /// The default partition first, and the others in the file's order.
    pub partitions: Partitions,
    /// Where each rule of a partition begins. The default partition may have none.
    pub lines: BTreeMap<Pkey, Vec<usize>>,
    pub warnings: Vec<Remark>,
    /// The lines that [`review`] took for a banner, a greeting or the like.
    pub skipped_lines: Vec<usize>,
    /// Where [`review`] found the last rule unfinished.
    pub cut_off: Option<Remark>,
}

/// For a manager to run with: every line must be right.
pub fn read(text: &str) -> Result<Reading, Remark> {
    Ok(merge(text, Warnings::default())?.finish(true))
}

/// For a copy that may be cut off, or have other text around it. A faulty rule is still an error.
pub fn review(text: &str) -> Result<Reading, Remark> {
    let mut warnings = Warnings::default();
    let salvage::Salvage { text, skipped_lines, cut_off } = salvage::salvage(text, &mut warnings);
    let merged = merge(&text, warnings).map_err(|error| match (error.line, &cut_off) {
        (None, Some(cut_off)) => cut_off.clone(),
        _ => error,
    })?;
    let reading = merged.finish(cut_off.is_none());
    Ok(Reading { skipped_lines, cut_off, ..reading })
}

fn merge(text: &str, mut warnings: Warnings) -> Result<Merged, Remark> {
    let rules = rules::read(text, &mut warnings)?;
    if rules.is_empty() {
        let open = "`Default=0x7fff, ipoib : ALL=full ;`";
        return Err(Remark::general(format!(
            "there is no rule in it: {open} leaves the fabric open"
        )));
    }
    let mut merged = Merged::new(warnings);
    rules.into_iter().try_for_each(|rule| merged.add(rule))?;
    Ok(merged)
}

struct Merged {
    partitions: Vec<Partition>,
    by_key: HashMap<Pkey, usize>,
    by_name: HashMap<String, Pkey>,
    /// The keys that were given to rules without one, in rising order.
    generated: Vec<Pkey>,
    lines: BTreeMap<Pkey, Vec<usize>>,
    groups: Groups,
    warnings: Warnings,
}

impl Merged {
    /// Every file follows an unwritten `Default=0x7fff : ALL=limited, SELF=full ;`.
    fn new(warnings: Warnings) -> Self {
        let mut merged = Self {
            partitions: Vec::new(),
            by_key: HashMap::new(),
            by_name: HashMap::new(),
            generated: Vec::new(),
            lines: BTreeMap::new(),
            groups: Groups::default(),
            warnings,
        };
        let default = merged.index("Default", Pkey::DEFAULT);
        merged.partitions[default].members = vec![
            Member { who: Who::All, membership: Membership::Limited },
            Member { who: Who::Manager, membership: Membership::Full },
        ];
        merged
    }

    fn index(&mut self, name: &str, key: Pkey) -> usize {
        *self.by_key.entry(key).or_insert_with(|| {
            self.by_name.entry(name.into()).or_insert(key);
            let (name, members, groups) = (name.into(), Vec::new(), Vec::new());
            self.partitions.push(Partition { name, key, first_in_table: false, members, groups });
            self.partitions.len() - 1
        })
    }

    fn add(&mut self, rule: Rule) -> Result<(), Remark> {
        let key = self.key(&rule)?;
        let index = self.index(&rule.name, key);
        let (partition, lines) = (&mut self.partitions[index], self.lines.entry(key).or_default());
        if let Some(first) = lines.first() {
            if rule.key.is_some()
                && rule.name != partition.name
                && self.generated.binary_search(&key).is_ok()
            {
                let other = excerpt(&partition.name);
                let cause =
                    format!("this joins `{other}` of line {first}, which was given key {key}");
                self.warnings.at(rule.line, cause);
            }
            if rule.first_in_table != partition.first_in_table {
                let cause =
                    format!("`indx0` applies to all of {key}, but to single rules in OpenSM");
                self.warnings.at(rule.line, cause);
            }
        }
        lines.push(rule.line);
        partition.first_in_table |= rule.first_in_table;
        partition.members.extend(&rule.members);
        self.groups.add(&rule, partition, &mut self.warnings)
    }

    /// A rule without a key joins the partition of its name, or else takes the lowest free key.
    fn key(&mut self, rule: &Rule) -> Result<Pkey, Remark> {
        let named = self.by_name.get(&rule.name).copied().filter(|_| !rule.name.is_empty());
        if let Some(key) = rule.key.or(named) {
            return Ok(key);
        }
        let first = self.generated.last().map_or(1, |last| last.0 + 1);
        let free = (first..Pkey::DEFAULT.0).map(Pkey).find(|key| !self.by_key.contains_key(key));
        self.generated.extend(free);
        free.ok_or_else(|| Remark::at(rule.line, "every partition key is taken"))
    }

    fn finish(mut self, is_whole: bool) -> Reading {
        // opensm(8) says that the manager's port stays a full member. In OpenSM it does not.
        let mut latest_first = self.partitions[0].members.iter().rev();
        let deciding = latest_first.find(|member| {
            matches!(member.who, Who::All | Who::Manager)
                || member.membership != Membership::Limited
        });
        if is_whole
            && deciding.is_some_and(|member| member.membership == Membership::Limited)
            && let Some(&line) = self.lines.get(&Pkey::DEFAULT).and_then(|lines| lines.last())
        {
            let cause =
                "under OpenSM this cuts limited members off from the manager: add `SELF=full`";
            self.warnings.at(line, cause);
        }
        let (partitions, warnings) = (Partitions(self.partitions), self.warnings.into_vec());
        Reading {
            partitions,
            lines: self.lines,
            warnings,
            skipped_lines: Vec::new(),
            cut_off: None,
        }
    }
}

//! The list of ranks that opens a run.

use std::collections::{BTreeMap, BTreeSet};

use crate::transcript::quotation;

pub(super) struct Device {
    pub rank: u32,
    pub group: u32,
    pub host: Option<String>,
    pub model: String,
}

impl Device {
    /// `Rank 0 Group 0 Pid 7 on gpu1 device 0 [0x07] NVIDIA A100`. Older releases have fewer parts.
    pub(super) fn read(words: &[&str]) -> Option<Self> {
        let words =
            &words[words.iter().position(|word| word.trim_start_matches('#') == "Rank")?..];
        let address = words.iter().position(|word| word.starts_with('['))?;
        let (parts, model) = (&words[1..address], &words[address + 1..]);
        let after = |label| parts.windows(2).find(|pair| pair[0] == label).map(|pair| pair[1]);
        after("device")?;
        Some(Self {
            rank: parts.first()?.parse().ok()?,
            group: after("Group").and_then(|group| group.parse().ok()).unwrap_or(0),
            host: after("on").map(String::from),
            model: model.join(" "),
        })
    }
}

#[derive(Default)]
pub(super) struct Devices {
    by_rank: BTreeMap<u32, Device>,
    hosts: BTreeSet<String>,
    /// For a list that has only the first rank of each process.
    pub ranks_per_process: Option<u32>,
}

impl Devices {
    pub(super) fn add(&mut self, device: Device) {
        self.hosts.extend(device.host.clone());
        self.by_rank.insert(device.rank, device);
    }

    pub(super) fn has_host(&self, name: &str) -> bool {
        self.hosts.contains(name)
    }

    /// Told by the highest rank, since people cut the middle out of long lists.
    pub(super) fn ranks(&self) -> Option<u32> {
        let listed = self.by_rank.last_key_value()?.0.checked_add(1)?;
        listed.checked_next_multiple_of(self.ranks_per_process.unwrap_or(1))
    }

    pub(super) fn groups(&self) -> u32 {
        let groups: BTreeSet<_> = self.by_rank.values().map(|device| device.group).collect();
        groups.len().max(1) as u32
    }

    pub(super) fn hosts(&self) -> Vec<String> {
        let group = self.by_rank.values().next().map(|first| first.group);
        let members = self.by_rank.values().filter(|device| Some(device.group) == group);
        let mut seen = BTreeSet::new();
        let hosts = members.filter_map(|device| device.host.as_deref());
        hosts.filter(|&host| seen.insert(host)).map(quotation).collect()
    }

    pub(super) fn model(&self) -> Option<String> {
        let mut models = self.by_rank.values().map(|device| &device.model);
        let first = models.next().filter(|model| !model.is_empty())?;
        models.all(|model| model == first).then(|| quotation(first))
    }
}
